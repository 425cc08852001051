"""The Polak-Ribiere conjugate gradient method.

    direction = -g + beta * previous direction
    beta = max(0, g'(g - previous g) / |previous g|^2)

On a quadratic, with exact line searches, each direction preserves the minima along the earlier
ones. Otherwise beta falls to zero when progress stalls, which restarts the method.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import Optimizer, Step
from rfann_cli.training.optimizers.line_search import evaluate_point, find_wolfe_step

CURVATURE_TOLERANCE = 0.1  # this method needs more exact line searches than quasi-Newton does


class ConjugateGradient(Optimizer):
    method: Literal["conjugate-gradient"] = "conjugate-gradient"

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        point = evaluate_point(objective, weights)
        direction, initial_length, beta = -point.gradient, 1.0, 0.0
        while True:
            result = find_wolfe_step(
                objective, point, initial_length * direction, CURVATURE_TOLERANCE
            )
            if not result:
                if not beta:  # the direction was already that of steepest descent
                    return
                direction, beta = -point.gradient, 0.0
                continue
            previous_g, point = point.gradient, result.point
            g = point.gradient
            beta = max(0.0, g @ (g - previous_g) / (previous_g @ previous_g))
            # The next search starts at the length that gives the same first-order loss change.
            linear_change = result.step_length * initial_length * (direction @ previous_g)
            direction = beta * direction - g
            initial_length = abs(linear_change / (direction @ g))
            yield Step(point.weights, point.loss, result.gradient_count)
