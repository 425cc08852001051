"""A linear system that is stable, and optionally passive and reciprocal, for any coefficients.

One real matrix W defines it. With inputs u, outputs y and states x, ports first,

    [y; -s x] = W [u; x],    W = X + L L' + leak on the states' diagonal.

Each resonator has two states, a capacitor's voltage and an inductor's current. X is skew-symmetric
among the states, so their energy |x|^2 cannot increase. In the *passive* form u and y are port
voltages and currents and all of X is skew-symmetric, so the network generates no energy. In the
*stable* form u and y are the incident and reflected waves, and the ports' entries are free.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Node, affine, concat, constant
from rfann_cli.utils.settings import Settings

LEAK = 1e-9  # keeps every pole off the imaginary axis
MIN_MODAL_POINTS = 12  # frequencies from which an eigendecomposition is faster than solving


class MatrixIndices(NamedTuple):
    """The row and column of each of a list of coefficients."""

    rows: Array
    columns: Array


class SparseMatrix(NamedTuple):
    """The row, column and value of each entry that is not zero."""

    rows: Array
    columns: Array
    values: Node

    def multiply(self, vector: Node) -> dict[int, Node]:
        """Return the product with `vector`, for each row that has an entry."""
        products = self.values * vector[self.columns]
        terms = {row: products[self.rows == row] for row in np.unique(self.rows).tolist()}
        return {row: affine(node, np.ones(node.width)) for row, node in terms.items()}


class Equations(NamedTuple):
    """[y; 0] = (W + s E) [u; x] + L n, with the ports first and then the internal unknowns x."""

    size: int
    """The number of rows."""
    system: SparseMatrix
    """W"""
    storage: SparseMatrix
    """E"""
    noise: SparseMatrix
    """L, which is empty unless the circuit is passive. n are independent thermal sources."""


class Direction(NamedTuple):
    """A direction in which to differentiate S."""

    d_coefficients: Array
    """(designs, coefficients)"""
    ds: complex


class Fields(NamedTuple):
    """The response S, and the adjoint and direct solutions that give dS = left' dW right."""

    response: Array
    """(designs, ports, ports, frequencies)"""
    left: Array
    """(designs, dimension, ports, frequencies)"""
    right: Array
    """(designs, dimension, ports, frequencies)"""


class Circuit(Settings):
    """The layout of W: the ports, the capacitors, the inductors. Coefficients fill X, then L."""

    ports: int
    resonators: int
    passive: bool
    reciprocal: bool = True
    reach: int = 16
    """A capacitor couples to the inductors of this many resonators, counting from its own."""

    @property
    def dimension(self) -> int:
        """The number of rows of W."""
        return self.ports + 2 * self.resonators

    @property
    def coefficient_count(self) -> int:
        return len(self.coupling_indices.rows) + len(self.loss_indices.rows)

    @cached_property
    def coupling_indices(self) -> MatrixIndices:
        """The free entries of X."""
        ports, first_inductor = self.ports, self.ports + self.resonators
        free = np.zeros((self.dimension, self.dimension), bool)
        # A rotation of the inductor states makes this block triangular, and leaves S unchanged.
        block = free[ports:first_inductor, first_inductor:]
        block[:] = np.triu(~block) & np.tril(~block, self.reach - 1)
        free[:ports, first_inductor if self.passive else 0 :] = True
        if self.reciprocal:
            return MatrixIndices(*np.nonzero(np.triu(free)))
        free[:, :ports] = True
        return MatrixIndices(*np.nonzero(free))

    @cached_property
    def transpose_signs(self) -> Array:
        """X[j, i] / X[i, j] for each coupling (i, j), or 0 if X[j, i] is not tied to it."""
        rows, columns = self.coupling_indices
        is_tied = (rows != columns) & (self.reciprocal | (np.minimum(rows, columns) >= self.ports))
        return is_tied * np.where(columns >= self.ports + self.resonators, -1.0, 1.0)

    @cached_property
    def loss_indices(self) -> MatrixIndices:
        """The free entries of L: the diagonal, and a column per port for radiation loss."""
        free = np.eye(self.dimension, dtype=bool)
        free[: self.ports + self.resonators, : self.ports] = True
        free[: self.ports] &= self.passive
        return MatrixIndices(*np.nonzero(np.tril(free)))

    @cached_property
    def leak(self) -> Array:
        return np.diag(LEAK * (np.arange(self.dimension) >= self.ports))

    def unpack_coefficients(self, coefficients: Array) -> tuple[Array, Array]:
        """Map (designs, coefficient_count) to X and L, each (designs, dimension, dimension)."""
        couplings, losses = np.split(coefficients, [len(self.transpose_signs)], axis=1)
        coupling, factor = np.zeros((2, len(coefficients), self.dimension, self.dimension))
        coupling[:, *self.coupling_indices[::-1]] = couplings * self.transpose_signs
        coupling[:, *self.coupling_indices] = couplings
        factor[:, *self.loss_indices] = losses
        return coupling, factor

    def compute_vjp(self, coefficients: Array, gradient: Array) -> Array:
        """Convert a `gradient` with respect to each design's W into one for its `coefficients`."""
        _, factor = self.unpack_coefficients(coefficients)
        couplings = (
            gradient[:, *self.coupling_indices]
            + gradient.mT[:, *self.coupling_indices] * self.transpose_signs
        )
        return np.hstack([couplings, ((gradient + gradient.mT) @ factor)[:, *self.loss_indices]])

    def compute_poles(self, coefficients: Array) -> Array:
        """Return the poles of S, as (designs, states)."""
        return -np.linalg.eigvals(self._build_scattering_system(coefficients)[0])

    def compute_response(self, coefficients: Array, s: Array) -> Array:
        """Return S as (designs, ports, ports, frequencies), at `s` as (designs, frequencies)."""
        a, b, c, d = self._build_scattering_system(coefficients)
        if s.shape[1] < MIN_MODAL_POINTS:
            return _multiply_by_design(c, _solve_resolvent(a, b, s)) + d[..., None]
        eigenvalues, eigenvectors = np.linalg.eig(a)
        residues = (c @ eigenvectors)[:, :, None] * np.linalg.solve(eigenvectors, b).mT[:, None]
        response: Array = residues.reshape(len(a), self.ports**2, -1) @ _compute_modal_responses(
            eigenvalues, s
        )
        return response.reshape(*d.shape, -1) + d[..., None]

    def solve_fields(self, coefficients: Array, s: Array) -> Fields:
        """Return the response at `s`, as (designs, frequencies), with its derivative's factors."""
        a, b, c, d = self._build_scattering_system(coefficients)
        if s.shape[1] < MIN_MODAL_POINTS:
            states, adjoints = _solve_resolvent(a, b, s), _solve_resolvent(a.mT, c.mT, s)
        else:
            eigenvalues, eigenvectors = np.linalg.eig(a)
            inverse = np.linalg.inv(eigenvectors)
            modal_responses = _compute_modal_responses(eigenvalues, s)[:, :, None]
            states = _multiply_by_design(eigenvectors, (inverse @ b)[..., None] * modal_responses)
            adjoints = _multiply_by_design(
                inverse.mT, (c @ eigenvectors).mT[..., None] * modal_responses
            )
        response = _multiply_by_design(c, states) + d[..., None]
        left = right = np.broadcast_to(np.eye(self.ports)[..., None], response.shape)
        if self.passive:
            left, right = -(response + left).swapaxes(1, 2), (response + right) / 2
        return Fields(response, np.hstack([left, adjoints]), np.hstack([right, states]))

    def compute_derivatives(
        self, coefficients: Array, s: Array, directions: list[Direction]
    ) -> Array:
        """Return dS along each direction, as (directions, designs, ports, ports, frequencies)."""
        _, left, right = self.solve_fields(coefficients, s)
        _, factor = self.unpack_coefficients(coefficients)
        derivatives = []
        for d_coefficients, ds in directions:
            d_coupling, d_factor = self.unpack_coefficients(d_coefficients)
            dw = d_coupling + d_factor @ factor.mT + factor @ d_factor.mT + ds * (self.leak > 0)
            derivatives.append(np.einsum("dipf,diqf->dpqf", left, _multiply_by_design(dw, right)))
        return np.array(derivatives)

    def build_equations(self, coefficients: Node) -> Equations:
        """Return W and L as sums and products of the coefficients, with no matrix inverse."""
        # Each entry of X and L is plus or minus one coefficient. Unpacking 1, 2, 3, ... therefore
        # gives that coefficient's signed ordinal, and 0 for a structural zero.
        ordinals = np.arange(1.0, self.coefficient_count + 1)
        coupling, factor = (
            matrix[0].astype(int) for matrix in self.unpack_coefficients(ordinals[None])
        )

        def build_entry(row: int, column: int) -> Node:
            terms = [constant(self.leak[row, column])] if self.leak[row, column] else []
            if ordinal := coupling[row, column]:
                terms.append(coefficients[abs(ordinal) - 1] * float(np.sign(ordinal)))
            for first, second in zip(factor[row], factor[column], strict=True):
                if first and second:
                    terms.append(coefficients[first - 1] * coefficients[second - 1])
            return sum(terms[1:], terms[0])

        rows, columns = np.nonzero(abs(coupling) + factor @ factor.T)
        sources = MatrixIndices(*np.nonzero(factor * self.passive))
        states = np.arange(self.ports, self.dimension)
        return Equations(
            self.dimension,
            SparseMatrix(rows, columns, concat(list(map(build_entry, rows, columns, strict=True)))),
            SparseMatrix(states, states, constant(np.ones(len(states)))),
            SparseMatrix(*sources, coefficients[factor[sources] - 1]),
        )

    def _build_scattering_system(self, coefficients: Array) -> tuple[Array, Array, Array, Array]:
        """Return (a, b, c, d) such that S = d - c (s + a)^-1 b."""
        coupling, factor = self.unpack_coefficients(coefficients)
        w, p = coupling + factor @ factor.mT + self.leak, self.ports
        a, b, c, d = w[:, p:, p:], w[:, p:, :p], w[:, :p, p:], w[:, :p, :p]
        if not self.passive:
            return a, b, c, d
        inverse = np.linalg.inv(np.eye(p) + d)  # S = 2 (1 + Y)^-1 - 1
        return a - b @ inverse @ c, b @ inverse, -2 * inverse @ c, 2 * inverse - np.eye(p)


def _compute_modal_responses(eigenvalues: Array, s: Array) -> Array:
    """Return -1 / (s + eigenvalue), as (designs, states, frequencies)."""
    with np.errstate(invalid="ignore"):
        modal_responses: Array = -1 / (eigenvalues[..., None] + s[:, None])
    return modal_responses


def _solve_resolvent(a: Array, b: Array, s: Array) -> Array:
    """Return -(s + a)^-1 b, as (designs, states, ports, frequencies)."""
    shifted = a[:, None] + s[..., None, None] * np.eye(a.shape[1])
    right: Array = -b[:, None]
    states: Array = np.linalg.solve(shifted, right)
    return np.moveaxis(states, 1, -1)


def _multiply_by_design(matrices: Array, values: Array) -> Array:
    """Multiply (designs, m, n) `matrices` by (designs, n, ...) `values`."""
    # `reshape` cannot infer a -1 if n is 0, as in a circuit without resonators.
    product: Array = matrices @ values.reshape(*values.shape[:2], math.prod(values.shape[2:]))
    return product.reshape(*matrices.shape[:2], *values.shape[2:])
