"""Limited-memory BFGS, plain or preconditioned by J'J.

The inverse Hessian is an initial approximation plus the BFGS updates of the latest steps. A
network's Hessian eigenvalues span many decades, which the inverse of J'J approximates and a
multiple of the identity does not. As a preconditioner, J'J needs few rows and serves for many
steps. The updates supply what it omits: the other rows, and the residuals' second derivatives.
"""

from collections.abc import Iterator

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.gauss_newton import LinearSolver, factorize_damped_matrix
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import Step
from rfann_cli.training.optimizers.line_search import Point, evaluate_point, find_wolfe_step

HISTORY_SIZE = 40  # without a preconditioner
MIN_REFRESH_INTERVAL, MAX_REFRESH_INTERVAL = 20, 80  # steps between evaluations of J'J
RELATIVE_DAMPING = 0.1  # times the loss, so that it vanishes as J'J approaches the Hessian
MAX_FACTORIZATION_ATTEMPTS = 12
MATRIX_DECAY = 0.4  # of the exponential moving average of J'J, at each refresh
ROWS_PER_WEIGHT = 0.25  # for J'J
OVERRELAXATION = 1.3  # a step that exceeds the line minimum by this factor lengthens the next


def generate_steps(objective: Objective, weights: Array) -> Iterator[Step]:
    """Yield L-BFGS steps with the initial inverse Hessian (s'y / y'y) I."""
    point, scale = evaluate_point(objective, weights), 1.0
    history = CorrectionHistory(HISTORY_SIZE, len(weights))
    while result := find_wolfe_step(
        objective, point, history.compute_direction(point.gradient, scale)
    ):
        s, y = history.add_pair(point, result.point)
        point, scale = result.point, float(s @ y / (y @ y))
        yield Step(point.weights, point.loss, result.gradient_count)


def generate_preconditioned_steps(
    objective: Objective, weights: Array, rng: np.random.Generator
) -> Iterator[Step]:
    """Yield L-BFGS steps whose initial inverse Hessian is a multiple of the inverse of J'J."""
    weight_count, point, scale = len(weights), evaluate_point(objective, weights), 1.0
    row_count = min(objective.sample_count, round(ROWS_PER_WEIGHT * weight_count))
    # In gradient evaluations. Spending about twice this on the steps between refreshes is fastest.
    refresh_cost = (
        weight_count * (row_count / 12 + weight_count / 25) / max(objective.sample_count, 500)
    )
    refresh_interval = int(np.clip(2 * refresh_cost, MIN_REFRESH_INTERVAL, MAX_REFRESH_INTERVAL))
    matrix = objective.sample(2 * row_count, rng).compute_gauss_newton_matrix(weights)
    while True:
        preconditioner = _build_preconditioner(matrix, point.loss)
        history = CorrectionHistory(refresh_interval, weight_count)
        for step_index in range(refresh_interval):
            direction = history.compute_direction(point.gradient, scale, preconditioner)
            if not (result := find_wolfe_step(objective, point, direction)):
                break
            gradient_count = result.gradient_count + (0 if step_index else refresh_cost)
            yield Step(result.point.weights, result.point.loss, gradient_count)
            s, y = history.add_pair(point, result.point)
            # The sampled J'J is wrong by a factor, which the secant estimate of the minimum shows.
            optimal_length = -result.step_length * (s @ point.gradient) / (s @ y)
            scale *= min(max(OVERRELAXATION * optimal_length, 0.25), 4) ** 0.5
            point = result.point
        if not history.pair_count:
            return
        new_matrix = objective.sample(row_count, rng).compute_gauss_newton_matrix(point.weights)
        new_matrix *= 1 - MATRIX_DECAY
        matrix *= MATRIX_DECAY
        matrix += new_matrix


def _build_preconditioner(matrix: Array, loss: float) -> LinearSolver | None:
    """Factorize `matrix`, raising the damping until that succeeds; None if it never does."""
    for attempt in range(MAX_FACTORIZATION_ATTEMPTS):
        if solver := factorize_damped_matrix(matrix, RELATIVE_DAMPING * loss * 8**attempt):
            return solver
    return None


class CorrectionHistory:
    """A ring buffer of the latest steps s and gradient changes y, as the rows of S and Y.

    The two-loop recursion solves triangular systems with R, where R[i, j] = s[i]'y[j] if pair i is
    not newer than pair j. With the inverse of R stored, each loop is three matrix products.
    """

    def __init__(self, capacity: int, weight_count: int) -> None:
        self.s, self.y = np.empty((2, capacity, weight_count))
        self.r_diagonal, self.r_inverse = np.empty(capacity), np.zeros((capacity, capacity))
        self.pair_count = 0
        """The number of pairs ever added."""

    def add_pair(self, start: Point, end: Point) -> tuple[Array, Array]:
        """Store and return s and y of the step from `start` to `end`, replacing the oldest pair."""
        index, filled = self.pair_count % len(self.s), slice(self.pair_count + 1)
        s = np.subtract(end.weights, start.weights, self.s[index])
        y = np.subtract(end.gradient, start.gradient, self.y[index])
        r_inverse, r_column = self.r_inverse[filled, filled], self.s[filled] @ y
        r_inverse[index] = 0
        r_inverse[:, index] = r_inverse @ r_column / -r_column[index]
        r_inverse[index, index], self.r_diagonal[index] = 1 / r_column[index], r_column[index]
        self.pair_count += 1
        return s, y

    def compute_direction(
        self, gradient: Array, scale: float, preconditioner: LinearSolver | None = None
    ) -> Array:
        """Return -H gradient, for the initial inverse Hessian `scale` times `preconditioner`."""
        filled = slice(self.pair_count)
        s, y, r_inverse = self.s[filled], self.y[filled], self.r_inverse[filled, filled]
        alphas = r_inverse @ (s @ gradient)
        q = alphas @ y - gradient
        direction = scale * (preconditioner(q) if preconditioner else q)
        return direction - (self.r_diagonal[filled] * alphas + y @ direction) @ r_inverse @ s
