"""The squared error in S of a line network whose coefficients are linear in the weights."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.line.data import Samples
from rfann_cli.models.line_network import LineNetwork
from rfann_cli.training.budget import DeadlineExceeded, check_deadline
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.levenberg_marquardt import LevenbergMarquardt

OPTIMIZER = LevenbergMarquardt(damping=0.1)
MAX_CACHED_VALUES = 60_000_000  # of the Jacobians that are kept for the chord steps
NEGLIGIBLE_LOSS = 2e-10  # an RMS error of 0.001% of full scale
STALL_COUNT = 2  # successive steps that gain less than the tolerance


class LinearMap(NamedTuple):
    """Each weight w adds features[d, w] times itself to offsets[d, indices[w]], for design d."""

    offsets: Array
    indices: Array
    features: Array

    def compute_coefficients(self, weights: Array) -> Array:
        coefficients = self.offsets.copy()
        np.add.at(coefficients.T, self.indices, (self.features * weights).T)
        return coefficients

    def project_gradient(self, gradients: Array) -> Array:
        """Map each design's gradient in its coefficients to the total one in the weights."""
        return np.asarray(np.sum(gradients[:, self.indices] * self.features, axis=0))

    def project_matrix(self, blocks: Array) -> Array:
        """Map each design's J'J in its coefficients to the total one in the weights."""
        matrix = np.zeros((len(self.indices),) * 2)
        for block, features in zip(blocks, self.features, strict=True):
            used = np.flatnonzero(features)
            indices, factors = self.indices[used], features[used]
            matrix[np.ix_(used, used)] += block[indices][:, indices] * np.outer(factors, factors)
        return matrix


class Linearization(NamedTuple):
    """The loss near each design's coefficients, to second order."""

    loss: float
    gradients: Array
    """(designs, coefficients)"""
    blocks: Array
    """(designs, coefficients, coefficients)"""


def compute_residuals(network: LineNetwork, coefficients: Array, samples: Samples) -> Array:
    """Return one design's complex residuals, as (entries, frequencies)."""
    (response,) = network.compute_response(coefficients[None], samples.s[None], samples.excitations)
    return np.asarray(np.subtract(response[:, *samples.entries].T, samples.values, order="C"))


def find_roots(network: LineNetwork) -> Array:
    """Return whether each coefficient acts through its square."""
    is_root = np.zeros(network.coefficient_count, bool)
    lines, elements = network.split_coefficients(is_root)
    lines[:, network.modes.slices.series] = lines[:, network.modes.slices.shunt] = True
    elements[:] = network.is_squared
    return is_root


def find_delays(network: LineNetwork) -> Array:
    """Return the indices of each line's delay, and of its phase if any: (lines, 1 or 2)."""
    lines, _ = network.split_coefficients(np.arange(network.coefficient_count))
    return lines[:, : network.modes.slices.phase.stop]


@dataclass(frozen=True, eq=False)
class LineObjective(Objective):
    """A sample is one design."""

    network: LineNetwork
    samples: Sequence[Samples]
    linear_map: LinearMap
    l2_strength: Array | float = 0.0
    """Adds l2_strength * weight^2 / 2 to the loss, for each weight."""
    _jacobian_cache: dict[bytes, list[Array]] = field(default_factory=dict, init=False)

    @property
    def sample_count(self) -> int:
        return len(self.samples)

    def take(self, rows: Array) -> Self:
        offsets, indices, features = self.linear_map
        linear_map = LinearMap(offsets[rows], indices, features[rows])
        return replace(self, samples=[self.samples[row] for row in rows], linear_map=linear_map)

    def compute_loss(self, weights: Array) -> float:
        return self._sum_loss(self._compute_residuals(weights)) + self._compute_penalty(weights)

    def compute_gradient(self, weights: Array) -> tuple[float, Array]:
        return self.compute_normal_equations(weights)[:2]

    def compute_chord_gradient(self, base: Array, weights: Array) -> tuple[float, Array | None]:
        residuals = self._compute_residuals(weights)
        loss = self._sum_loss(residuals) + self._compute_penalty(weights)
        if not (jacobians := self._jacobian_cache.get(base.tobytes())):
            return loss, None
        gradients = (
            np.array(list(map(np.matmul, jacobians, residuals, strict=True))) / self._residual_count
        )
        return loss, self.linear_map.project_gradient(gradients) + self.l2_strength * weights

    def compute_normal_equations(self, weights: Array) -> tuple[float, Array, Array]:
        self._jacobian_cache.clear()
        jacobians: list[Array] | None = None
        if self._residual_count * self.network.coefficient_count <= MAX_CACHED_VALUES:
            jacobians = self._jacobian_cache[weights.tobytes()] = []
        coefficients = self.linear_map.compute_coefficients(weights)
        loss, gradients, blocks = self.linearize(coefficients, jacobians)
        matrix = self.linear_map.project_matrix(blocks)
        matrix[np.diag_indices_from(matrix)] += self.l2_strength
        gradient = self.linear_map.project_gradient(gradients) + self.l2_strength * weights
        return loss + self._compute_penalty(weights), gradient, matrix

    def linearize(self, coefficients: Array, jacobians: list[Array] | None = None) -> Linearization:
        """Return the data loss near `coefficients`, and append each Jacobian to `jacobians`."""
        network, residuals = self.network, []
        gradients, blocks = (
            np.empty_like(coefficients),
            np.empty((*coefficients.shape, coefficients.shape[1])),
        )
        for index, (row, samples) in enumerate(zip(coefficients, self.samples, strict=True)):
            check_deadline()
            fields = network.solve_fields(row[None], samples.s[None], samples.excitations)
            (response,) = network.get_response(fields, samples.excitations)
            residual = np.subtract(response[:, *samples.entries].T, samples.values, order="C")
            residuals.append(residual.view(float).ravel())
            jacobian = network.compute_jacobian(row, samples.s, fields, samples.entries)
            jacobian = jacobian.reshape(len(row), -1).view(float)
            gradients[index], blocks[index] = jacobian @ residuals[-1], jacobian @ jacobian.T
            if jacobians is not None:
                jacobians.append(jacobian)
        # A square has a second derivative; J'J alone overshoots where its root tends to zero.
        roots = np.flatnonzero(find_roots(network))
        values = coefficients[:, roots]
        blocks[:, roots, roots] += np.maximum(gradients[:, roots] * values, 0) / (values**2 + 1e-30)
        blocks /= self._residual_count
        return Linearization(self._sum_loss(residuals), gradients / self._residual_count, blocks)

    def minimize(self, weights: Array, max_steps: int, tolerance: float) -> Array:
        """Return better weights; stop once steps gain less than `tolerance`."""
        loss, stall_count, step_count = np.inf, 0, 0
        with suppress(DeadlineExceeded):
            for step in OPTIMIZER.generate_steps(self, weights, np.random.default_rng(0)):
                stall_count = stall_count + 1 if step.loss > (1 - tolerance) * loss else 0
                weights, loss, step_count = step.weights, step.loss, step_count + 1
                if step_count == max_steps or stall_count == STALL_COUNT or loss < NEGLIGIBLE_LOSS:
                    break
        self._jacobian_cache.clear()
        return weights

    @cached_property
    def _residual_count(self) -> int:
        return 2 * sum(samples.values.size for samples in self.samples)

    def _compute_residuals(self, weights: Array) -> list[Array]:
        pairs = zip(self.linear_map.compute_coefficients(weights), self.samples, strict=True)
        return [compute_residuals(self.network, *pair).view(float).ravel() for pair in pairs]

    def _sum_loss(self, residuals: list[Array]) -> float:
        return float(sum(residual @ residual for residual in residuals)) / (
            2 * self._residual_count
        )

    def _compute_penalty(self, weights: Array) -> float:
        return float(weights @ (self.l2_strength * weights)) / 2
