"""The error of an RLC network at each design, relative to the power that the design absorbs.

The residual is T' (S - data) T, with T = (1 - S*S + floor)^(-1/2). For a one-port that is the error
of Z over twice its resistance, so the small losses that determine Q are not hidden by a large
reactance. With a floor of 1, it is nearly the plain error in S.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.rlc.parameters import Block, Parameterization
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.models.rlc_network import RlcFields
from rfann_cli.utils import concurrency

MAX_CHUNK_SIZE = 200_000  # elements of the largest array for one chunk of designs
REACTIVE_EXPONENT = 0.25
_TAKAGI_SHIFT = 1e-9  # a singular value of 0 would leave the pairing of eigenvectors undefined
ROUNDING_ERROR = 1e-6  # of J'J in single precision, relative to its diagonal


class Point(NamedTuple):
    """The objective at one value of the parameters."""

    parameters: Array
    """(designs, parameters)"""
    solution: Array
    """Of the network, in single precision."""
    residuals: Array
    """(designs, frequencies, ports, ports)"""
    loss: float
    """The sum over designs of their mean squared error."""


@dataclass(frozen=True, eq=False)
class RlcObjective:
    parameterization: Parameterization
    s: Array
    """(designs, frequencies)"""
    targets: Array
    """(designs, frequencies, ports, ports), as are the other arrays."""
    transforms: Array
    weights: Array
    """The factor on the real and imaginary part of each transformed error, along one more axis."""

    @classmethod
    def build(cls, parameterization: Parameterization, sweeps: Sweeps, floor: float) -> Self:
        """Return the objective on `sweeps`, which hold the lower triangle of S."""
        targets, identity = sweeps.to_matrices(sweeps.values), np.eye(sweeps.port_count)
        row_weights = sweeps.sample_weight / sweeps.sample_weight.sum(axis=1).mean() / len(identity)
        weights = np.sqrt(row_weights)[..., None, None, None] * np.ones((*identity.shape, 2), "f4")
        modes, magnitudes = _factorize_takagi(targets)
        powers = (1 - magnitudes**2).clip(0) + floor
        transforms = modes.conj() / np.sqrt(powers)[..., None, :]
        if sweeps.entry_weight is not None:  # T would mix the entries that the user weights apart
            weights *= np.sqrt(sweeps.to_matrices(sweeps.entry_weight))[..., None]
            transforms = np.broadcast_to(identity + 0j, targets.shape)
        elif not parameterization.is_dense:  # the blocks need a T that keeps the ports apart
            transforms = transforms @ modes.mT
        else:
            factors = powers.clip(max=1) ** REACTIVE_EXPONENT
            weights[..., 1] *= factors[..., None] * factors[..., None, :]
        return cls(parameterization, sweeps.s, targets, transforms, weights.astype(np.float32))

    def evaluate(self, parameters: Array) -> Point:
        network = self.parameterization.network
        coefficients = self.parameterization.compute_coefficients(parameters)

        def solve_chunk(designs: slice) -> tuple[Array, ...]:
            solution = network.solve(coefficients[designs], self.s[designs])
            response = 2 * solution[:, : network.ports].swapaxes(1, 2) - np.eye(network.ports)
            transforms = self.transforms[designs]
            errors = transforms.mT @ (response - self.targets[designs]) @ transforms
            return solution.astype(np.complex64), _apply_weights(errors, self.weights[designs])

        size = self.s.shape[1] * network.dimension**2
        solution, residuals = map_designs(solve_chunk, len(parameters), size)
        return Point(parameters, solution, residuals, float(np.vdot(residuals, residuals).real))


class Linearization:
    """The Jacobian J of the residuals at one point, in single precision."""

    def __init__(self, objective: RlcObjective, point: Point) -> None:
        self.parameterization, self.weights = objective.parameterization, objective.weights
        self.network = self.parameterization.network
        scales = self.parameterization.compute_scales(point.parameters)
        self.own_derivatives = scales * ~self.parameterization.is_logarithm
        self.free_coefficients = self.own_derivatives * point.parameters + (
            scales * self.parameterization.is_logarithm
        )
        transformed = np.empty_like(point.solution)
        transforms = objective.transforms.astype(np.complex64)
        np.matmul(point.solution.swapaxes(1, 2), transforms, out=transformed.swapaxes(1, 2))
        coefficients = self.parameterization.compute_coefficients(point.parameters)
        self.fields = self.network.compute_fields(coefficients, objective.s, transformed)

    @cached_property
    def block_matrices(self) -> list[Array]:
        """J'J in each of the parameterization's blocks, as (designs, count, count)."""
        return [self._compute_block_matrix(block) for block in self.parameterization.blocks]

    def apply_transpose(self, residuals: Array) -> Array:
        """Return J' `residuals`, as (designs, parameters)."""
        cotangent = _apply_weights(residuals, self.weights).astype(np.complex64)
        return self._compute_vjp(lambda designs, _: cotangent[designs])

    def multiply(self, step: Array) -> Array:
        """Return J'J `step`."""
        if self.parameterization.is_dense:
            return multiply_by_design(self.block_matrices[0], step)
        log_scales = step @ self.parameterization.scale_matrix.T
        change = (self.own_derivatives * step + self.free_coefficients * log_scales).astype("f4")
        return self._compute_vjp(
            lambda designs, fields: _apply_weights(
                self.network.compute_jvp(fields, change[designs]), self.weights[designs] ** 2
            )
        )

    def _compute_vjp(self, get_cotangent: Callable[[slice, RlcFields], Array]) -> Array:
        def compute_chunk(designs: slice) -> tuple[Array, ...]:
            fields = RlcFields(*(array[designs] for array in self.fields))
            return (self.network.compute_vjp(fields, get_cotangent(designs, fields)),)

        (gradient,) = map_designs(compute_chunk, len(self.weights), self.fields.projection[0].size)
        by_scale = (self.free_coefficients * gradient) @ self.parameterization.scale_matrix
        return np.asarray(self.own_derivatives * gradient + by_scale)

    def _compute_block_matrix(self, block: Block) -> Array:
        """An entry (i, c) of F adds gain_c (z_i y_c' + y_c z_i') to dS, where y = F'z."""
        network, (indices, first, second) = self.network, block
        entries = indices[indices < network.entry_count]
        rows, row_indices = np.unique(network.factor_indices.rows[entries], return_inverse=True)
        columns, by_column = np.unique(self.parameterization.columns[indices], return_inverse=True)
        entry_columns, root_columns = np.split(by_column, [len(entries)])
        relaxations = columns[root_columns] - network.first_relaxation
        logarithms = np.flatnonzero(self.parameterization.is_logarithm[indices])
        exponents = self.parameterization.scale_matrix[indices][:, indices[logarithms]].toarray()
        multiplicities = np.where(first == second, 1, np.sqrt(2)).astype(np.float32)

        def compute_chunk(designs: slice) -> tuple[Array, ...]:
            solution, projection, gains, gain_derivatives = (a[designs] for a in self.fields)
            weights = self.weights[designs][:, :, first, second] * multiplicities[:, None]
            z, y = solution.take(rows, 1), projection.take(columns, 1)
            z_first, z_second = z.take(first, 3), z.take(second, 3)
            y_first, y_second = y.take(first, 3), y.take(second, 3)
            roots = y_first[:, root_columns] * y_second[:, root_columns]
            roots *= gain_derivatives[:, relaxations, :, None]
            gains = gains[:, columns, :, None]
            couplings = z_first.take(row_indices, 1) * (y_second * gains).take(entry_columns, 1)
            couplings += z_second.take(row_indices, 1) * (y_first * gains).take(entry_columns, 1)
            jacobian = np.hstack([couplings, roots]).reshape(len(z), len(indices), -1).view("f4")
            jacobian *= weights.reshape(len(z), 1, -1)
            chain = exponents.T * self.free_coefficients[designs, None, indices]
            by_logarithm = chain.astype(np.float32) @ jacobian
            jacobian *= self.own_derivatives[designs, indices, None].astype(np.float32)
            jacobian[:, logarithms] = by_logarithm
            matrix = jacobian @ jacobian.mT
            matrix[:, *np.diag_indices(len(indices))] *= 1 + ROUNDING_ERROR
            return (matrix,)

        size = len(indices) * len(first) * self.weights.shape[1]
        return map_designs(compute_chunk, len(self.weights), size)[0]


def _apply_weights(values: Array, weights: Array) -> Array:
    """Multiply the real and imaginary parts of `values` by the last axis of `weights`."""
    parts = np.ascontiguousarray(values)[..., None].view(values.real.dtype)
    return np.asarray((parts * weights).view(values.dtype)[..., 0])


def _factorize_takagi(matrices: Array) -> tuple[Array, Array]:
    """Return a unitary U and singular values d of symmetric `matrices` = U diag(d) U'."""
    size = matrices.shape[-1]
    matrices = matrices + _TAKAGI_SHIFT * np.eye(size)
    real, imaginary = matrices.real, matrices.imag
    values, vectors = np.linalg.eigh(np.block([[real, imaginary], [imaginary, -real]]))
    return vectors[..., :size, size:] + 1j * vectors[..., size:, size:], values[..., size:]


def multiply_by_design(matrices: Array, vectors: Array) -> Array:
    """Multiply (designs, n, n) by (designs, n), in the precision of `matrices`."""
    return np.asarray(np.matvec(matrices, vectors.astype(matrices.dtype)))


def map_designs(
    function: Callable[[slice], tuple[Array, ...]], design_count: int, size: int
) -> list[Array]:
    """Apply `function` to chunks of designs that have `size` elements each; join the results."""
    step = max(1, MAX_CHUNK_SIZE // size)
    if step >= design_count:
        return list(function(np.s_[:]))
    chunks = [np.s_[start : start + step] for start in range(0, design_count, step)]
    results = zip(*concurrency.parallel_map(function, chunks), strict=True)
    return [np.concatenate(arrays) for arrays in results]
