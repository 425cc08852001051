"""A network of coupled resistors, inductors and capacitors that is passive for any coefficients.

The unknowns z are the node voltages, ports first, and then the branch currents. In units of the
reference impedance, with each port terminated and the incident waves a,

    M(s) z = 2 a at the ports,    M(s) = [[1 + Y(s), A], [A', -Z(s)]].

The incidence matrix A is constant. It holds the paths that conduct at DC, and joins the node and
the branch of each resonator. Y and Z are sums of terms h(s) f f' over the columns f of one factor
matrix F, where h is positive real:

    h = s                 the capacitance matrix in Y, and the inductance matrix in Z
    h = 1                 the resistance matrix in Z
    h = s / (1 + t^2 s)   a relaxation: substrate loss in Y, or eddy-current loss in Z

Y(0) = 0, so only the branches conduct at DC.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Node, concat, constant
from rfann_cli.models.circuit import Direction, Equations, MatrixIndices, SparseMatrix
from rfann_cli.utils.settings import Settings

MAX_BLOCK_SIZE = 250_000  # elements of M that are built at once


class Term(NamedTuple):
    """Consecutive columns of F, whose entries form a lower trapezoid."""

    name: str
    is_series: bool
    """Whether it is part of Z, and so has a row for each branch; else one for each node."""
    width: int


class RlcFields(NamedTuple):
    """The solution for each port's excitation, from which the derivatives of S follow."""

    solution: Array
    """z, as (designs, dimension, frequencies, ports)."""
    projection: Array
    """F' z, as (designs, columns, frequencies, ports)."""
    gains: Array
    """dS = the sum over columns of gain * z' d(f f') z, as (designs, columns, frequencies)."""
    gain_derivatives: Array
    """The derivative of each relaxation's gain by its t."""


class RlcNetwork(Settings):
    """The layout of M. Coefficients fill the columns of F, and then give each relaxation's t."""

    ports: int
    branches: tuple[tuple[int, int], ...]
    """The two ends of each path that conducts at DC: a port's number, or 0 for ground."""
    resonators: int
    series_terms: int
    """The number of relaxations for each of `branches`."""
    shunt_terms: int
    """The number of relaxations for each port."""
    passive: ClassVar[bool] = True
    reciprocal: ClassVar[bool] = True

    @property
    def node_count(self) -> int:
        return self.ports + self.resonators

    @property
    def branch_count(self) -> int:
        return len(self.branches) + self.resonators

    @property
    def dimension(self) -> int:
        """The number of rows of M and F."""
        return self.node_count + self.branch_count

    @cached_property
    def terms(self) -> list[Term]:
        """In this order, column k of F is the first that stores energy in unknown k."""
        return [
            Term("C", False, self.node_count),
            Term("L", True, self.branch_count),
            Term("R", True, self.branch_count),
            *(Term(f"Z{k}", True, len(self.branches)) for k in range(self.series_terms)),
            *(Term(f"Y{k}", False, self.ports) for k in range(self.shunt_terms)),
        ]

    @cached_property
    def pivot_rows(self) -> Array:
        """The first row of each column of F that has an entry."""
        return np.concatenate(
            [term.is_series * self.node_count + np.arange(term.width) for term in self.terms]
        )

    @property
    def first_relaxation(self) -> int:
        """The index of the first column of F that is a relaxation."""
        return self.dimension + self.branch_count

    @cached_property
    def factor_indices(self) -> MatrixIndices:
        """The free entries of F, column by column."""
        rows, pivots = np.arange(self.dimension), self.pivot_rows[:, None]
        is_free = (rows >= pivots) & ((rows < self.node_count) == (pivots < self.node_count))
        return MatrixIndices(*np.nonzero(is_free)[::-1])

    @property
    def entry_count(self) -> int:
        return len(self.factor_indices.rows)

    @property
    def coefficient_count(self) -> int:
        return self.entry_count + len(self.pivot_rows) - self.first_relaxation

    @cached_property
    def incidence(self) -> Array:
        """A, as (nodes, branches)."""
        plus, minus = np.array(self.branches, int).reshape(-1, 2).T
        numbers = np.arange(1, self.ports + 1)[:, None]
        matrix = np.zeros((self.node_count, self.branch_count))
        matrix[: self.ports, : len(plus)] = (numbers == plus) * 1.0 - (numbers == minus)
        matrix[self.ports :, len(plus) :] = np.eye(self.resonators)
        return matrix

    def unpack_coefficients(self, coefficients: Array) -> tuple[Array, Array]:
        """Map (designs, coefficient_count) to F, (designs, dimension, columns), and t."""
        shape = len(coefficients), self.dimension, len(self.pivot_rows)
        factor = np.zeros(shape, coefficients.dtype)
        factor[:, *self.factor_indices] = coefficients[:, : self.entry_count]
        return factor, coefficients[:, self.entry_count :]

    def compute_response(self, coefficients: Array, s: Array) -> Array:
        """Return S as (designs, ports, ports, frequencies), at `s` as (designs, frequencies)."""
        voltages = self.solve(coefficients, s, row_count=self.ports)
        response: Array = (2 * voltages - np.eye(self.ports)[:, None]).mT
        return response

    def solve(self, coefficients: Array, s: Array, row_count: int | None = None) -> Array:
        """Return the first rows of M^-1 at the ports, as (designs, rows, frequencies, ports)."""
        solution = np.empty((len(s), row_count or self.dimension, s.shape[1], self.ports), complex)
        point_count = max(1, MAX_BLOCK_SIZE // self.dimension**2)
        design_count = max(1, point_count // s.shape[1])
        excitation = np.eye(self.dimension, self.ports)
        for first in range(0, len(s), design_count):
            designs = np.s_[first : first + design_count]
            factor, roots = self.unpack_coefficients(coefficients[designs])
            signed = factor * self._signs
            storage, resistance = (
                signed[..., columns] @ factor[..., columns].mT
                for columns in (np.s_[: self.dimension], self._resistive_columns)
            )
            relaxations = np.s_[..., self.first_relaxation :]
            for start in range(0, s.shape[1], point_count):
                points = s[designs, start : start + point_count]
                gains = _compute_relaxation_gains(roots, points).mT
                right = np.multiply(gains[..., None], factor[relaxations].mT[:, None], order="C")
                matrix = (signed[relaxations][:, None] @ right.view(float)).view(complex)
                matrix += points[..., None, None] * storage[:, None]
                matrix += (resistance + self._constant_matrix)[:, None]
                block = np.linalg.solve(matrix, excitation)[:, :, :row_count]
                solution[designs, :, start : start + point_count] = block.swapaxes(1, 2)
        return solution

    def compute_fields(self, coefficients: Array, s: Array, solution: Array) -> RlcFields:
        """Return the fields of `solution`, in its precision."""
        factor, roots = self.unpack_coefficients(coefficients.astype(solution.real.dtype))
        relaxations = _compute_relaxation_gains(roots, s)
        gains = np.repeat(s[:, None], factor.shape[2], axis=1)
        gains[:, self._resistive_columns] = 1
        gains[:, self.first_relaxation :] = relaxations
        gains = (gains * -2 * self._signs[:, None]).astype(solution.dtype)
        derivatives = gains[:, self.first_relaxation :] * -2 * roots[..., None] * relaxations
        return RlcFields(
            solution, _project(factor, solution), gains, derivatives.astype(gains.dtype)
        )

    def compute_jvp(self, fields: RlcFields, d_coefficients: Array) -> Array:
        """Return dS for a change of the coefficients, as (designs, frequencies, ports, ports)."""
        d_factor, d_roots = self.unpack_coefficients(d_coefficients)
        left, relaxations = _project(d_factor, fields.solution), np.s_[:, self.first_relaxation :]
        left *= fields.gains[..., None]
        d_gains = fields.gain_derivatives * d_roots[..., None]
        left[relaxations] += d_gains[..., None] / 2 * fields.projection[relaxations]
        half = _contract_columns(left, fields.projection)
        return np.asarray(half + half.mT)

    def compute_vjp(self, fields: RlcFields, cotangent: Array) -> Array:
        """Return the transpose of `compute_jvp` applied to a symmetric complex `cotangent`."""
        products = (fields.projection.swapaxes(1, 2) @ cotangent.conj()).swapaxes(1, 2)
        relaxations = np.s_[:, self.first_relaxation :]
        powers = np.einsum("dcfp,dcfp->dcf", products[relaxations], fields.projection[relaxations])
        root_gradient = np.sum(powers * fields.gain_derivatives, axis=2).real
        weighted = np.multiply(products, fields.gains[..., None], order="C")
        factor_gradient = 2 * _flatten(fields.solution.conj()) @ _flatten(weighted).mT
        return np.hstack([factor_gradient[:, *self.factor_indices], root_gradient])

    def compute_derivatives(
        self, coefficients: Array, s: Array, directions: list[Direction]
    ) -> Array:
        """Return dS along each direction, as (directions, designs, ports, ports, frequencies)."""
        fields = self.compute_fields(coefficients, s, self.solve(coefficients, s))
        _, roots = self.unpack_coefficients(coefficients)
        slopes = np.ones_like(fields.gains)  # dh/ds
        slopes[:, self._resistive_columns] = 0
        slopes[:, self.first_relaxation :] = (1 + roots[..., None] ** 2 * s[:, None]) ** -2
        slopes *= -2 * self._signs[:, None]
        by_s = _contract_columns(fields.projection * slopes[..., None], fields.projection)
        derivatives = [self.compute_jvp(fields, change) + by_s * ds for change, ds in directions]
        return np.moveaxis(np.array(derivatives), 2, -1)

    def build_equations(self, coefficients: Node) -> Equations:
        """Return the equations in z and one more unknown y = h(s) f'z / s^k for each column f.

        k is 0 for a resistance, and else 1. So each entry of the equations is one coefficient.
        """
        rows, columns = self.factor_indices
        size = self.dimension + len(self.pivot_rows)
        entries, roots = coefficients[: self.entry_count], coefficients[self.entry_count :]
        outputs, unknowns = self.dimension + columns, np.arange(self.dimension, size)
        resistors, relaxations = (
            unknowns[self._resistive_columns],
            unknowns[self.first_relaxation :],
        )
        is_resistive = np.isin(outputs, resistors)
        nodes, branches = np.nonzero(self.incidence)
        signs, branches = self.incidence[nodes, branches], branches + self.node_count
        system = SparseMatrix(
            np.r_[nodes, branches, unknowns, outputs, rows[is_resistive]],
            np.r_[branches, nodes, unknowns, rows, outputs[is_resistive]],
            concat(
                [
                    constant(np.r_[signs, -signs, np.ones(len(unknowns))]),
                    -entries,
                    entries[is_resistive],
                ]
            ),
        )
        storage = SparseMatrix(
            np.r_[rows[~is_resistive], relaxations],
            np.r_[outputs[~is_resistive], relaxations],
            concat([entries[~is_resistive], roots * roots]),
        )
        sources = np.r_[resistors, relaxations]
        noise = SparseMatrix(sources, sources, concat([constant(np.ones(len(resistors))), roots]))
        return Equations(size, system, storage, noise)

    @property
    def _resistive_columns(self) -> slice:
        return slice(self.dimension, self.first_relaxation)

    @cached_property
    def _signs(self) -> Array:
        """The sign of each column's term in M."""
        return np.where(self.pivot_rows < self.node_count, 1.0, -1.0)

    @cached_property
    def _constant_matrix(self) -> Array:
        matrix = np.zeros((self.dimension, self.dimension))
        matrix[: self.node_count, self.node_count :] = self.incidence
        return matrix + matrix.T + np.diag(np.arange(self.dimension) < self.ports)


def _compute_relaxation_gains(roots: Array, s: Array) -> Array:
    """Return s / (1 + t^2 s), as (designs, relaxations, frequencies)."""
    with np.errstate(invalid="ignore"):
        gains: Array = s[:, None] / (1 + roots[..., None] ** 2 * s[:, None])
    return gains


def _flatten(fields: Array) -> Array:
    """View complex (designs, rows, frequencies, ports) as real (designs, rows, the rest)."""
    return fields.reshape(*fields.shape[:2], -1).view(fields.real.dtype)


def _project(factor: Array, solution: Array) -> Array:
    """Return F' z, as (designs, columns, frequencies, ports)."""
    product: Array = (factor.mT @ _flatten(solution)).view(solution.dtype)
    return product.reshape(*product.shape[:2], *solution.shape[2:])


def _contract_columns(left: Array, right: Array) -> Array:
    """Return left' right for each design and frequency."""
    product: Array = left.swapaxes(1, 2).mT @ right.swapaxes(1, 2)
    return product
