"""Levenberg-Marquardt with geodesic acceleration.

The step v solves (J'J + damping I) v = -J'r, which assumes that the residuals r are linear in v. In
a curved valley that holds only for short steps. Chord iterations correct for the nonlinearity:

    v -= (J'J + damping I)^-1 (J' r(w + v) + damping v)

The first correction is geodesic acceleration, and each further one adds an order. They reuse J and
the factorization, so they are cheap, and they allow a much lower damping.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.gauss_newton import factorize_damped_matrix
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import Optimizer, PositiveNumber, Step
from rfann_cli.utils.errors import SettingError

MAX_WEIGHT_COUNT = 6000  # J'J then takes 300 MB, and its copies as much again
MAX_DAMPING_ATTEMPTS = 12
MAX_CHORD_ITERATIONS = 6
CHORD_ITERATION_COST = 1.5  # in gradient evaluations


class LevenbergMarquardt(Optimizer):
    method: Literal["levenberg-marquardt"] = "levenberg-marquardt"
    damping: PositiveNumber = 10.0
    """The initial damping, as a multiple of the loss; it adapts at each step."""

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        weight_count = len(weights)
        if weight_count > MAX_WEIGHT_COUNT:
            raise SettingError(
                "train.method",
                f"{weight_count:,} weights exceed the limit of {MAX_WEIGHT_COUNT:,} for "
                f"{self.method}; use auto or adam",
            )
        # The cost of computing and factorizing J'J, in gradient evaluations.
        matrix_cost = (
            3 + weight_count / 25 + weight_count**2 / (50 * max(objective.sample_count, 500))
        )
        damping = 0.0
        while True:
            loss, gradient, matrix = objective.compute_normal_equations(weights)
            damping = damping or min(1e-2 * matrix.diagonal().max(), self.damping * loss)
            gradient_count = matrix_cost
            for attempt in range(MAX_DAMPING_ATTEMPTS):
                step = _compute_accelerated_step(objective, weights, gradient, matrix, damping)
                gradient_count += step.gradient_count
                if step.loss < loss:
                    break
                damping *= 2 * 2**attempt
            else:
                return
            if attempt == 0:
                damping /= 3
            weights = step.weights
            yield step._replace(gradient_count=gradient_count)


def _compute_accelerated_step(
    objective: Objective, weights: Array, gradient: Array, matrix: Array, damping: float
) -> Step:
    """Return the last chord iterate that improved on the one before.

    `gradient` and `matrix` are J'r and J'J at `weights`. The loss is infinite if the damped matrix
    is not positive definite.
    """
    best, delta = Step(weights, np.inf), np.zeros_like(weights)
    if (solver := factorize_damped_matrix(matrix, damping)) is None:
        return best
    for iteration in range(1, MAX_CHORD_ITERATIONS + 1):
        delta = delta - solver(gradient + damping * delta)
        loss, chord_gradient = objective.compute_chord_gradient(weights, weights + delta)
        if not loss < best.loss:
            break
        best = Step(weights + delta, loss, CHORD_ITERATION_COST * iteration)
        if chord_gradient is None:
            break
        gradient = chord_gradient
    return best
