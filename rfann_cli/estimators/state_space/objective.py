"""The squared error in S of a circuit whose coefficients depend on the design.

J'J is summed over each design's frequencies in the circuit's coefficients, and then transformed to
the weights, so the cost of that transformation is independent of the number of frequencies. J'J
only preconditions the step, so it uses decimated sweeps; the loss and gradient use every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.models.circuit import Fields
from rfann_cli.training.budget import check_deadline
from rfann_cli.training.objective import Objective

BLOCK_ROWS = 2048
GAUSS_NEWTON_ROWS = 2000  # the target size of the decimated sweeps
MAX_ARRAY_SIZE = 20_000_000  # elements in any buffer that grows with the number of designs


@dataclass(frozen=True, eq=False)
class CircuitObjective(Objective):
    """A sample is one design."""

    coefficient_map: CoefficientMap
    """Only its structure is used; each method takes the weights."""
    sweeps: Sweeps
    l2_strength: Array | float = 0.0
    """Adds l2_strength * weight^2 / 2 to the loss, for each weight."""
    _field_cache: dict[bytes, list[Fields]] = field(default_factory=dict, init=False)

    @property
    def sample_count(self) -> int:
        return len(self.sweeps)

    def take(self, rows: Array) -> Self:
        return replace(self, sweeps=self.sweeps[rows])

    def compute_residuals(self, weights: Array) -> Array:
        """Return the weighted complex residuals, as (designs, entries, frequencies)."""
        circuit = self.coefficient_map.circuit
        blocks = _iterate_blocks(self.coefficient_map.with_weights(weights), self.sweeps)
        return np.vstack(
            [
                block.compute_residuals(circuit.compute_response(coefficients, block.s))
                for block, coefficients in blocks
            ]
        )

    def compute_loss(self, weights: Array) -> float:
        return self._sum_loss(weights, self.compute_residuals(weights))

    def compute_gradient(self, weights: Array) -> tuple[float, Array]:
        return self.compute_chord_gradient(weights, weights)

    def compute_chord_gradient(self, base: Array, weights: Array) -> tuple[float, Array]:
        residuals = self.compute_residuals(weights)
        system_gradients = self._compute_system_gradients(base, residuals)
        base_map = self.coefficient_map.with_weights(base)
        gradient = base_map.compute_vjp(self.sweeps.designs, system_gradients)
        return self._sum_loss(weights, residuals), gradient + self.l2_strength * weights

    def compute_normal_equations(self, weights: Array) -> tuple[float, Array, Array]:
        coefficient_map = self.coefficient_map.with_weights(weights)
        circuit, residuals = coefficient_map.circuit, self.compute_residuals(weights)
        system_gradients = self._compute_system_gradients(weights, residuals)
        # The term L L' of W has a second derivative; J'J alone overshoots where L tends to zero.
        loss_rows = circuit.loss_indices.rows
        hessian_diagonals = 2 * np.maximum(system_gradients[:, loss_rows, loss_rows], 0)
        loss_indices = np.arange(len(circuit.transpose_signs), circuit.coefficient_count)
        matrix = np.zeros((len(weights),) * 2)
        batch_size = max(1, MAX_ARRAY_SIZE // circuit.coefficient_count**2)
        for start in range(0, self.sample_count, batch_size):
            sweeps = self._decimated_sweeps[start : start + batch_size]
            blocks = self._compute_gauss_newton_blocks(coefficient_map, sweeps)
            blocks[:, loss_indices, loss_indices] += hessian_diagonals[start : start + batch_size]
            coefficient_map.accumulate_gauss_newton(sweeps.designs, blocks, matrix)
        matrix[np.diag_indices_from(matrix)] += self.l2_strength
        gradient = coefficient_map.compute_vjp(self.sweeps.designs, system_gradients)
        return self._sum_loss(weights, residuals), gradient + self.l2_strength * weights, matrix

    @cached_property
    def _residual_count(self) -> float:
        return self.sweeps.residual_count

    @cached_property
    def _decimated_sweeps(self) -> Sweeps:
        min_count = 4 * self.coefficient_map.circuit.resonators + 8
        point_count = np.clip(GAUSS_NEWTON_ROWS // self.sample_count, min_count, 3 * min_count)
        return self.sweeps.decimate(int(point_count))

    def _sum_loss(self, weights: Array, residuals: Array) -> float:
        mean_square = np.vdot(residuals, residuals).real / self._residual_count
        return float(mean_square + weights @ (self.l2_strength * weights)) / 2

    def _solve_fields(self, weights: Array) -> Iterator[Fields]:
        """Yield each block's fields. The latest are cached, if small, for the chord steps."""
        circuit, key = self.coefficient_map.circuit, weights.tobytes()
        blocks = _iterate_blocks(self.coefficient_map.with_weights(weights), self.sweeps)
        fields = (circuit.solve_fields(coefficients, block.s) for block, coefficients in blocks)
        if 4 * self.sweeps.s.size * circuit.dimension * circuit.ports > MAX_ARRAY_SIZE:
            return fields
        if key not in self._field_cache:
            self._field_cache.clear()
            self._field_cache[key] = list(fields)
        return iter(self._field_cache[key])

    def _compute_system_gradients(self, base: Array, residuals: Array) -> Array:
        """Return the gradient in each design's system matrix W, with the Jacobian at `base`."""
        cotangents = (residuals * self.sweeps.residual_scale).conj() / self._residual_count
        gradients = []
        for _, left, right in self._solve_fields(base):
            block, cotangents = cotangents[: len(left)], cotangents[len(left) :]
            weighted_right, flat_shape = np.zeros_like(right), (*right.shape[:2], -1)
            for entry, (row, column) in enumerate(zip(*self.sweeps.entry_indices, strict=True)):
                weighted_right[:, :, row] += block[:, None, entry] * right[:, :, column]
            gradients.append(
                (left.reshape(flat_shape) @ weighted_right.reshape(flat_shape).mT).real
            )
        return np.vstack(gradients)

    def _compute_gauss_newton_blocks(
        self, coefficient_map: CoefficientMap, sweeps: Sweeps
    ) -> Array:
        """Return each design's J'J, as (designs, coefficients, coefficients)."""
        circuit, (entry_rows, entry_columns) = coefficient_map.circuit, sweeps.entry_indices
        # dS = left' dW right, and dW = dX + dL L' + L dL'. So an entry of L acts as a coupling to
        # a row of L' times the fields; those rows are appended to the fields.
        rows = np.append(circuit.coupling_indices.rows, circuit.loss_indices.rows)
        columns = np.append(
            circuit.coupling_indices.columns, circuit.dimension + circuit.loss_indices.columns
        )
        matrices = np.empty((len(sweeps), circuit.coefficient_count, circuit.coefficient_count))
        output_matrices = iter(matrices)
        for block, coefficients in _iterate_blocks(coefficient_map, sweeps):
            _, lefts, rights = circuit.solve_fields(coefficients, block.s)
            scale = block.residual_scale / np.sqrt(self._residual_count)
            lefts, rights = lefts[:, :, entry_rows] * scale[:, None], rights[:, :, entry_columns]
            _, loss_factors = circuit.unpack_coefficients(coefficients)
            for *fields, loss_factor in zip(lefts, rights, loss_factors, strict=True):
                left, right = (_append_loss_rows(x, loss_factor) for x in fields)
                jacobian = (left[columns] * right[rows]).view(float)
                jacobian[: len(circuit.transpose_signs)] *= circuit.transpose_signs[:, None]
                jacobian += (left[rows] * right[columns]).view(float)
                np.matmul(jacobian, jacobian.T, out=next(output_matrices))
        return matrices


def _append_loss_rows(fields: Array, loss_factor: Array) -> Array:
    """Return [fields; L' fields], with the entries and frequencies flattened to one axis."""
    real_view = np.ascontiguousarray(fields).reshape(len(fields), -1).view(float)
    return np.vstack([real_view, loss_factor.T @ real_view]).view(complex)


def _iterate_blocks(
    coefficient_map: CoefficientMap, sweeps: Sweeps
) -> Iterator[tuple[Sweeps, Array]]:
    """Yield the sweeps and coefficients of as many designs at a time as have BLOCK_ROWS rows."""
    coefficients = coefficient_map.compute_coefficients(sweeps.designs)
    design_count = max(1, BLOCK_ROWS // sweeps.s.shape[1])
    for start in range(0, len(sweeps), design_count):
        check_deadline()
        yield sweeps[start : start + design_count], coefficients[start : start + design_count]
