"""A line search for the weak Wolfe conditions, by bracketing and quadratic interpolation.

With f(a) the loss at step length a, the conditions are

    f(a) < f(0) + c1 a f'(0)  (sufficient decrease),    f'(a) >= c2 f'(0)  (curvature).
"""

from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective

MAX_ITERATIONS = 20
DECREASE_TOLERANCE = 1e-4  # c1


class Point(NamedTuple):
    weights: Array
    loss: float
    gradient: Array


class LineSearchResult(NamedTuple):
    point: Point
    step_length: float
    """As a multiple of the search direction."""
    gradient_count: int


def evaluate_point(objective: Objective, weights: Array) -> Point:
    return Point(weights, *objective.compute_gradient(weights))


def find_wolfe_step(
    objective: Objective, start: Point, direction: Array, curvature_tolerance: float = 0.9
) -> LineSearchResult | None:
    """Search from `start` along `direction`, with c2 = `curvature_tolerance`; None on failure."""
    derivative = float(start.gradient @ direction)
    if not derivative < 0:
        return None
    low, high, length = 0.0, np.inf, 1.0
    for iteration in range(1, MAX_ITERATIONS + 1):
        point = evaluate_point(objective, start.weights + length * direction)
        if not point.loss < start.loss + DECREASE_TOLERANCE * length * derivative:
            high = length
            quadratic_term = point.loss - start.loss - derivative * length
            minimizer = 0.0
            if np.isfinite(quadratic_term):
                minimizer = -derivative * length**2 / (2 * quadratic_term)
            length = float(np.clip(minimizer, 0.9 * low + 0.1 * high, (low + high) / 2))
        elif point.gradient @ direction < curvature_tolerance * derivative:
            low = length
            length = min(3 * low, (low + high) / 2)
        else:
            return LineSearchResult(point, length, iteration)
    return None
