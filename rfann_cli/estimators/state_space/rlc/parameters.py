"""An RLC network's coefficients as functions of parameters in which a power law is linear.

The first entry of each column of F, and each t, has its logarithm as a parameter. Every other entry
is a plain parameter times a scale. The scale of a row is the square root of its capacitance or
inductance, and a lossy column has its own factor. So the plain parameters are coupling factors,
which do not change when a part is made larger.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.rlc.topology import label_conductors
from rfann_cli.graph import Node
from rfann_cli.models.rlc_network import RlcNetwork

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DENSE_PORTS = 8  # with more, J'J is approximated by a block for each pair of conductors
ROOT_EXPONENT = 0.5  # a relaxation's scale has t^0.5, halfway between its L and its R


class ParameterKey(NamedTuple):
    """Identifies a parameter among networks of different orders."""

    term: str
    row: int | None
    """Among the nodes or the branches; None for the t of a relaxation."""
    column: int
    """Within the term."""


class Block(NamedTuple):
    """The parameters that couple two conductors, and the entries of S that they mainly affect."""

    indices: Array
    entry_rows: Array
    entry_columns: Array


@dataclass(frozen=True, eq=False)
class Parameterization:
    """Parameters have the order of the coefficients. Arrays of both are (designs, count)."""

    network: RlcNetwork
    resistances: tuple[float, ...] = ()
    """If given, the fixed DC resistance of each of the network's branches, over the reference."""

    @cached_property
    def keys(self) -> list[ParameterKey]:
        network = self.network
        names = [(term.name, index) for term in network.terms for index in range(term.width)]
        rows = network.factor_indices.rows
        local_indices = np.where(rows < network.node_count, rows, rows - network.node_count)
        local_rows = [*local_indices.tolist(), *[None] * (len(self.columns) - len(rows))]
        return [
            ParameterKey(names[column][0], row, names[column][1])
            for row, column in zip(local_rows, self.columns, strict=True)
        ]

    @cached_property
    def columns(self) -> Array:
        """The column of F that each parameter belongs to."""
        network = self.network
        relaxations = np.arange(network.first_relaxation, len(network.pivot_rows))
        return np.append(network.factor_indices.columns, relaxations)

    @cached_property
    def is_logarithm(self) -> Array:
        return np.array([key.row in (None, key.column) for key in self.keys])

    @property
    def is_dense(self) -> bool:
        """Whether J'J is one block, and so exact. Otherwise each step costs far more."""
        return len(self.blocks) == 1

    @cached_property
    def groups(self) -> Array:
        """The conductor of each unknown. With few ports, all count as one."""
        network = self.network
        ports = label_conductors(network.ports, network.branches) * (
            network.ports > MAX_DENSE_PORTS
        )
        resonators = np.arange(network.resonators) % (ports.max() + 1)
        branches = ports[[plus - 1 for plus, _ in network.branches]]
        return np.concatenate([ports, resonators, branches, resonators])

    @cached_property
    def group_pairs(self) -> Array:
        """The conductors of each parameter's row and column, as (2, parameters)."""
        pivot_rows = self.network.pivot_rows[self.columns]
        rows = np.append(self.network.factor_indices.rows, pivot_rows[self.network.entry_count :])
        return np.sort(self.groups[np.array([rows, pivot_rows])], axis=0)

    @cached_property
    def blocks(self) -> list[Block]:
        rows, columns = np.tril_indices(self.network.ports)
        entry_pairs = np.sort(self.groups[np.array([rows, columns])], axis=0)
        blocks = []
        for pair in np.unique(self.group_pairs, axis=1).T[..., None]:
            indices = np.flatnonzero((self.group_pairs == pair).all(axis=0))
            is_affected = (entry_pairs == pair).all(axis=0)
            blocks.append(Block(indices, rows[is_affected], columns[is_affected]))
        return blocks

    @cached_property
    def scale_matrix(self) -> csr_array:
        """Maps the parameters to the logarithm of each coefficient's scale."""
        from scipy.sparse import csr_array

        indices, exponents = self._scale_terms
        count = len(self.keys)
        rows = np.tile(np.arange(count), len(indices))
        return csr_array((exponents.ravel(), (rows, indices.ravel())), shape=(count, count))

    def compute_scales(self, parameters: Array) -> Array:
        """Return each coefficient's scale, which is 0 if it is fixed."""
        is_free, _ = self._fixed_values
        scales: Array = np.exp(parameters @ self.scale_matrix.T) * is_free
        return scales

    def compute_coefficients(self, parameters: Array) -> Array:
        factors = np.where(self.is_logarithm, 1, parameters)
        coefficients: Array = factors * self.compute_scales(parameters) + self._fixed_values[1]
        return coefficients

    def build_coefficients(self, parameters: Node) -> Node:
        """Return `compute_coefficients` as part of a graph."""
        first, *others = (
            parameters[indices] * exponents
            for indices, exponents in zip(*self._scale_terms, strict=True)
        )
        is_free, values = self._fixed_values
        factors = parameters * (is_free & ~self.is_logarithm) + (is_free & self.is_logarithm)
        return factors * sum(others, first).apply("exp") + values

    def compute_parameters(self, coefficients: Array) -> Array:
        """Invert `compute_coefficients`."""
        from scipy.sparse.linalg import splu

        logarithms, parameters = np.flatnonzero(self.is_logarithm), np.zeros_like(coefficients)
        solver = splu(self.scale_matrix[logarithms][:, logarithms].tocsc())
        parameters[:, logarithms] = solver.solve(np.log(coefficients[:, logarithms]).T).T
        factors = coefficients / np.exp(parameters @ self.scale_matrix.T)
        return np.where(self.is_logarithm, parameters, factors)

    @cached_property
    def _scale_terms(self) -> tuple[Array, Array]:
        """The parameters whose multiples add up to a log scale, and the factors, as (3, count)."""
        network, columns = self.network, self.columns
        pivots, indices = np.flatnonzero(self.is_logarithm), np.arange(len(columns))
        is_entry, is_relaxation = indices < network.entry_count, columns >= network.first_relaxation
        by_row = np.append(pivots[network.factor_indices.rows], indices[~is_entry])
        roots = is_relaxation * (network.entry_count + columns - network.first_relaxation)
        exponents = [
            np.ones(len(columns)),
            is_entry & (columns >= network.dimension),
            ROOT_EXPONENT * (is_entry & is_relaxation),
        ]
        return np.array([by_row, pivots[columns], roots]), np.array(exponents)

    @cached_property
    def _fixed_values(self) -> tuple[Array, Array]:
        """Whether each coefficient is free, and its value if it is not."""
        is_free, values = np.ones(len(self.keys), bool), np.zeros(len(self.keys))
        for index, (term, row, column) in enumerate(self.keys):
            if term == "R" and row is not None and row < len(self.resistances):
                is_free[index] = False
                values[index] = np.sqrt(self.resistances[row]) * (row == column)
        return is_free, values
