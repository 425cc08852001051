"""The optimizer interface, and the mini-batch loop and random perturbations that several use."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.utils.settings import Number, Settings

UNTRAINED_ERROR = 0.04  # weights with a larger RMS error, over the range, count as untrained
MAX_BATCHES_PER_STEP = 100  # so that the limits are checked during a pass over a million rows
MIN_BATCH_COST = 200  # in rows; a smaller batch takes about as long as one of this size
MAX_PERTURBATION = 2.0

PositiveNumber = Annotated[Number, Field(gt=0)]
UpdateRule = Generator[Array, Array]
"""Yields the weights at which it needs a gradient, and is sent that gradient."""


class Step(NamedTuple):
    weights: Array
    """The optimizer does not modify this array afterwards."""
    loss: float
    """On the rows that the step used."""
    gradient_count: float = 1.0
    """The step's approximate cost, in gradient evaluations on all rows."""


# Frozen settings that generate steps. The limits are left to `Trainer`.
class Optimizer(Settings):
    method: str
    epochs: PositiveInt | None = None
    """The step count of this stage; by default it ends after a fraction of the budget."""

    @abstractmethod
    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        """Yield the steps that minimize `objective` from `weights`, until convergence."""


def draw_perturbations(scales: Array, rng: np.random.Generator) -> Array:
    """Return clipped Cauchy noise with these `scales`. Its heavy tails escape local minima."""
    return np.clip(scales * rng.standard_cauchy(scales.shape), -MAX_PERTURBATION, MAX_PERTURBATION)


def generate_minibatch_steps(
    objective: Objective, rng: np.random.Generator, batch_size: int, update_rule: UpdateRule
) -> Iterator[Step]:
    """Apply `update_rule` to mini-batches, and yield a step for each pass over the rows."""
    row_count = objective.sample_count
    batch_size, weights = min(batch_size, row_count), next(update_rule)
    batch_count = min(row_count // batch_size, MAX_BATCHES_PER_STEP)
    gradient_count = batch_count * min(1, max(batch_size, MIN_BATCH_COST) / row_count)
    batches = objective.generate_batches(batch_size, rng)
    while True:
        total_loss = 0.0
        for _ in range(batch_count):
            loss, gradient = next(batches).compute_gradient(weights)
            weights, total_loss = update_rule.send(gradient), total_loss + loss
        yield Step(weights, total_loss / batch_count, gradient_count)
