"""Adam: each update is the gradient's first moment over the square root of its second moment.

The moments are exponential moving averages that start at zero, so they are divided by 1 - decay^t.
The learning rate decays as 1 / sqrt(t), which reduces the mini-batch noise in a run of any length.
"""

import itertools
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import (
    Optimizer,
    PositiveNumber,
    Step,
    UpdateRule,
    generate_minibatch_steps,
)

FIRST_MOMENT_DECAY, SECOND_MOMENT_DECAY = 0.9, 0.999
RATE_DECAY_UPDATE_COUNT = 1000  # the time constant of the learning rate's decay


class Adam(Optimizer):
    method: Literal["adam"] = "adam"
    batch: PositiveInt = 256
    """The number of rows in a mini-batch."""
    learning_rate: PositiveNumber = 0.01
    """The approximate change of each weight in one of the first updates."""

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        objective = objective.to_float32() or objective
        return generate_minibatch_steps(objective, rng, self.batch, self._generate_updates(weights))

    def _generate_updates(self, weights: Array) -> UpdateRule:
        first_moment, second_moment = np.zeros_like(weights), np.zeros_like(weights)
        for t in itertools.count(1):
            gradient = yield weights
            first_moment += (1 - FIRST_MOMENT_DECAY) * (gradient - first_moment)
            second_moment += (1 - SECOND_MOMENT_DECAY) * (gradient * gradient - second_moment)
            rate = self.learning_rate / (1 + t / RATE_DECAY_UPDATE_COUNT) ** 0.5
            bias_correction = (1 - SECOND_MOMENT_DECAY**t) ** 0.5 / (1 - FIRST_MOMENT_DECAY**t)
            update = rate * bias_correction * first_moment / (np.sqrt(second_moment) + 1e-12)
            weights = weights - update
