"""Levenberg-Marquardt on the parameters of all designs at once, under a Gaussian prior.

Each design has its own parameters, and only the prior couples them. So the normal equations are
solved by conjugate gradients, preconditioned by two inverses that are cheap: that of each design's
own block, and that of the whole matrix as if all designs had the same J'J.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.rlc.objective import (
    Linearization,
    Point,
    RlcObjective,
    map_designs,
    multiply_by_design,
)
from rfann_cli.training.budget import Budget

MAX_DAMPING_ATTEMPTS, CHORD_ITERATIONS, BLOCK_CHORD_ITERATIONS = 6, 3, 2
INITIAL_DAMPING = 0.03
MAX_CG_ITERATIONS, CG_TOLERANCE = 15, 1e-2  # of the squared residual
MIN_IMPROVEMENT, MAX_STALLED_STEPS = 0.02, 2
MIN_LOSS = 1e-12  # for each design; below it, single precision gives no descent direction


class Prior(NamedTuple):
    """Each parameter has the same covariance among the designs."""

    mean: Array
    """(parameters,)"""
    precision: Array
    """(designs, designs)"""
    ratio: float
    """The penalty over the loss, which makes the prior's strength independent of their scales."""
    max_loss: float = np.inf
    """A higher loss does not make the prior stronger."""

    def compute_penalty(self, parameters: Array) -> float:
        return float(np.vdot(parameters - self.mean, self.precision @ (parameters - self.mean)))


def minimize_loss(
    objective: RlcObjective, parameters: Array, prior: Prior, max_steps: int, budget: Budget
) -> tuple[Point, int]:
    """Return the last point and the number of steps, which end early once they gain little."""
    with np.errstate(all="ignore"):
        points = [objective.evaluate(parameters)]
        step_count = 0
        for point in islice(
            _generate_points(objective, points.pop(), prior, budget), max_steps + 1
        ):
            points, step_count = [point], step_count + 1
    return points[0], step_count - 1


def _generate_points(
    objective: RlcObjective, point: Point, prior: Prior, budget: Budget
) -> Iterator[Point]:
    """Yield `point`, and then the result of each step."""
    design_count, stalled_count = len(point.parameters), 0
    damping, spectrum = INITIAL_DAMPING * point.loss / design_count, np.linalg.eigh(prior.precision)
    max_loss = prior.max_loss
    yield point
    while stalled_count < MAX_STALLED_STEPS and point.loss > MIN_LOSS * design_count:
        if budget.is_expired:
            return
        # Near the prior's mean, the penalty is too small to set the strength by.
        penalty = prior.compute_penalty(point.parameters)
        max_loss = min(max_loss, point.loss)
        strength = prior.ratio * max_loss / max(penalty, point.parameters.size)
        cost, jacobian = point.loss + strength * penalty, Linearization(objective, point)
        for attempt in range(MAX_DAMPING_ATTEMPTS):
            system = _NormalEquations(jacobian, prior, spectrum, strength, damping, budget)
            trial, trial_cost = _take_step(objective, point, system)
            if trial_cost < cost:
                break
            if budget.is_expired:
                return
            damping *= 4 * 2**attempt
        else:
            return
        damping /= 1 if attempt else 4
        stalled_count = stalled_count + 1 if trial_cost > (1 - MIN_IMPROVEMENT) * cost else 0
        del jacobian, system  # their matrices are most of the memory
        yield (point := trial)


def _take_step(
    objective: RlcObjective, start: Point, system: _NormalEquations
) -> tuple[Point, float]:
    """Return the best of the chord iterations from `start`, and its loss plus penalty."""
    prior, best, min_cost = system.prior, start, np.inf
    for _ in range(
        CHORD_ITERATIONS if objective.parameterization.is_dense else BLOCK_CHORD_ITERATIONS
    ):
        gradient = system.jacobian.apply_transpose(best.residuals)
        gradient += system.strength * prior.precision @ (best.parameters - prior.mean)
        gradient += system.damping * (best.parameters - start.parameters)
        try:
            point = objective.evaluate(best.parameters - system.solve(gradient))
        except np.linalg.LinAlgError:
            break
        cost = point.loss + system.strength * prior.compute_penalty(point.parameters)
        if not cost < min_cost:
            break
        best, min_cost = point, cost
        if system.budget.is_expired:
            break
    return best, min_cost


@dataclass
class _NormalEquations:
    """J'J + damping + strength * the prior's precision."""

    jacobian: Linearization
    prior: Prior
    spectrum: tuple[Array, Array]
    """The eigenvalues and eigenvectors of the precision."""
    strength: float
    damping: float
    budget: Budget
    _inverses: list[tuple[Array, Array, Array]] | None = None

    def solve(self, residual: Array) -> Array:
        solution, direction = np.zeros_like(residual), self._precondition(residual)
        if len(residual) == 1 and self.jacobian.parameterization.is_dense:
            return direction
        norm = initial_norm = np.vdot(residual, direction)
        for _ in range(MAX_CG_ITERATIONS):
            product = self.jacobian.multiply(direction) + self.damping * direction
            product += self.strength * (self.prior.precision @ direction)
            length = norm / np.vdot(direction, product)
            solution, residual = solution + length * direction, residual - length * product
            preconditioned = self._precondition(residual)
            previous_norm, norm = norm, np.vdot(residual, preconditioned)
            if norm < CG_TOLERANCE * initial_norm or self.budget.is_expired:
                break
            direction = preconditioned + norm / previous_norm * direction
        return solution

    def _precondition(self, residual: Array) -> Array:
        self._inverses = self._inverses or list(map(self._invert, self.jacobian.block_matrices))
        result, (_, design_vectors) = np.empty_like(residual), self.spectrum
        blocks = self.jacobian.parameterization.blocks
        for block, (inverse, vectors, gains) in zip(blocks, self._inverses, strict=True):
            part = residual[:, block.indices]
            shared = design_vectors @ (design_vectors.T @ part @ vectors * gains) @ vectors.T
            result[:, block.indices] = multiply_by_design(inverse, part) + shared
        return result

    def _invert(self, matrices: Array) -> tuple[Array, Array, Array]:
        """Return each design's inverse, and the eigenvectors and gains of the shared inverse."""
        from scipy.linalg.lapack import dpotrf, dpotri

        shifts = self.damping + self.strength * self.prior.precision.diagonal()
        count = matrices.shape[1]

        def invert_chunk(designs: slice) -> tuple[Array, ...]:
            triangles = matrices[designs] + shifts[designs, None, None] * np.eye(count)
            for triangle in triangles:
                factor, failed = dpotrf(triangle.T, lower=True, overwrite_a=True)
                if failed:
                    raise np.linalg.LinAlgError
                dpotri(factor, lower=True, overwrite_c=True)
            return ((triangles + np.triu(triangles, 1).mT).astype(np.float32),)

        (inverse,) = map_designs(invert_chunk, len(matrices), count**2)
        if len(matrices) == 1:
            return inverse, np.zeros((count, 0)), np.zeros((1, 0))
        values, vectors = np.linalg.eigh(matrices.mean(axis=0, dtype=float))
        diagonal = values.clip(0) + self.damping + self.strength * self.spectrum[0][:, None]
        return inverse, vectors, 1 / diagonal
