"""Self-scaled BFGS.

With step s and gradient change y, the inverse Hessian H is first multiplied by max(1, s'Bs / s'y),
where B is the inverse of H, and then gets the BFGS update. Without the scaling, H grows too slowly
along the low-curvature directions of a network's loss. If H would be too large, L-BFGS is used.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers import lbfgs
from rfann_cli.training.optimizers.base import Optimizer, Step
from rfann_cli.training.optimizers.line_search import evaluate_point, find_wolfe_step

MAX_DENSE_WEIGHT_COUNT = 3500  # H then takes 100 MB


class QuasiNewton(Optimizer):
    method: Literal["quasi-newton"] = "quasi-newton"

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        from scipy.linalg.blas import dsymv, dsyr2

        if len(weights) > MAX_DENSE_WEIGHT_COUNT:
            yield from lbfgs.generate_steps(objective, weights)
            return
        # H is stored as `scale * matrix`, so that scaling it takes constant time.
        matrix, scale = np.eye(len(weights), order="F"), 1.0
        point = evaluate_point(objective, weights)
        direction = -point.gradient
        while result := find_wolfe_step(objective, point, direction):
            # The names spell products: sbs is s'Bs, hg is H g, and so on.
            g = result.point.gradient
            s, y = result.step_length * direction, g - point.gradient
            sy, sbs = s @ y, -result.step_length * (s @ point.gradient)
            hg = dsymv(scale, matrix, g)
            factor = max(1.0, sbs / sy)
            hy, hg, scale = factor * (hg + direction), factor * hg, factor * scale
            # The BFGS update is H += s u' + u s'.
            u = (1 + y @ hy / sy) / (2 * sy) * s - hy / sy
            matrix = dsyr2(1 / scale, s, u, a=matrix, overwrite_a=True)
            direction = -(hg + s * (u @ g) + u * (s @ g))
            point = result.point
            yield Step(point.weights, point.loss, result.gradient_count)
