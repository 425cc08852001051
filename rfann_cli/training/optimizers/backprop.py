"""Back-propagation: gradient descent with momentum.

    velocity = momentum * velocity - learning_rate * gradient,    weights += velocity

The gradient is that of one row (online), of a mini-batch or of all rows. Momentum amplifies a
constant gradient by 1 / (1 - momentum), and damps one that oscillates.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import (
    Optimizer,
    PositiveNumber,
    Step,
    UpdateRule,
    generate_minibatch_steps,
)
from rfann_cli.utils.settings import Number


class Backprop(Optimizer):
    method: Literal["backprop"] = "backprop"
    batch: PositiveInt | Literal["online", "all"] = 32
    """The rows in a mini-batch: a number, `online` for one, or `all`."""
    learning_rate: PositiveNumber | None = None
    """The factor on the gradient; by default 0.1, and less for batches below 32 rows."""
    momentum: Annotated[Number, Field(ge=0, lt=1)] = 0.9
    """The fraction of each update that is added to the next."""

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        named_sizes = {"online": 1, "all": objective.sample_count}
        batch_size = named_sizes[self.batch] if isinstance(self.batch, str) else self.batch
        learning_rate = self.learning_rate or 0.1 * min(1, batch_size / 32) ** 0.75
        update_rule = self._generate_updates(weights, learning_rate)
        return generate_minibatch_steps(objective, rng, batch_size, update_rule)

    def _generate_updates(self, weights: Array, learning_rate: float) -> UpdateRule:
        velocity = np.zeros_like(weights)
        while True:
            gradient = yield weights
            velocity = self.momentum * velocity - learning_rate * gradient
            weights = weights + velocity
