"""Uniform lines between lumped elements: a network that is passive for any coefficients.

The unknowns are node voltages v, ports first, and branch currents i. In units of the reference
impedance, and with the incident waves a at the ports,

    (G + s C) v + T' i = 2 a - v at the ports, else 0
    T v - (R + s L) i = the line's voltage at a branch that is a line's end, else 0.

T holds ideal transformers, which give the lines their impedances and mode patterns. G, C, R and L
are sums of elements whose values are squares, so they are positive semidefinite. At a line's end
the unknown is the wave w into the line, with i = w - S w and v = w + S w, which is always finite.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from rfann_cli.data.table import Array
from rfann_cli.models.line_modes import LEAK, Modes
from rfann_cli.models.training_info import STORED_MODEL_CONFIG

FIXED = -1
"""The element of a stamp whose value is 1."""


class Stamp(NamedTuple):
    """Adds factor * s^order * (the element's value) at (row, column) and at (column, row)."""

    element: int
    order: int
    row: int
    column: int
    factor: float


class Fields(NamedTuple):
    """The solution for each of k excitations, where a port's voltage is half its true value."""

    unknowns: Array
    """v and i, as (..., frequencies, dimension, k)."""
    waves: Array
    """The sum and the difference of the waves into each line: (2, ..., frequencies, lines, k)."""


class LineNetwork(BaseModel):
    """The coefficients are those of each line, and then one for each lumped element."""

    model_config = STORED_MODEL_CONFIG

    port_count: int
    modes: Modes
    is_branch: tuple[bool, ...]
    """Whether each unknown is a branch current, rather than a node voltage."""
    line_ends: tuple[tuple[int, int], ...]
    is_squared: tuple[bool, ...]
    """Whether each element's value is the square of its coefficient, or the coefficient itself."""
    stamps: tuple[Stamp, ...]

    @property
    def dimension(self) -> int:
        return len(self.is_branch)

    @property
    def line_count(self) -> int:
        return len(self.line_ends)

    @property
    def coefficient_count(self) -> int:
        return self.line_count * self.modes.coefficient_count + len(self.is_squared)

    @cached_property
    def stamp_columns(self) -> list[Array]:
        """Each field of `stamps` as an array."""
        return [np.array(column) for column in zip(*self.stamps, strict=True)]

    @cached_property
    def stamp_map(self) -> Any:
        """The sparse map from [the elements' values, 1] to flattened (orders, rows, columns)."""
        from scipy.sparse import csr_array

        elements, orders, rows, columns, factors = self.stamp_columns
        size, value_count = self.dimension, len(self.is_squared) + 1
        indices = np.r_[
            (orders * size + rows) * size + columns, (orders * size + columns) * size + rows
        ]
        entries = np.tile(factors, 2), (indices, np.tile(elements % value_count, 2))
        return csr_array(entries, shape=(2 * size**2, value_count))

    @cached_property
    def fixed_diagonal(self) -> Array:
        """The ports' terminations, and a leak that keeps the equations regular at DC."""
        diagonal: Array = np.where(self.is_branch, -LEAK, LEAK)
        diagonal[: self.port_count] += 1
        return diagonal

    def split_coefficients(self, coefficients: Array) -> tuple[Array, Array]:
        """Return views of the lines' (..., lines, count) and of the elements' coefficients."""
        count = self.line_count * self.modes.coefficient_count
        lines = coefficients[..., :count].reshape(*coefficients.shape[:-1], self.line_count, -1)
        return lines, coefficients[..., count:]

    def list_entries(self, order: int) -> tuple[Array, Array, Array]:
        """Return the rows and columns of the lumped matrix's nonzero terms of that `order` in s.

        The third result maps [the elements' values, 1] to those terms.
        """
        size = self.dimension
        matrix = self.stamp_map[order * size**2 : (order + 1) * size**2].toarray()
        matrix[:: size + 1, FIXED] += 0 if order else self.fixed_diagonal
        indices = np.flatnonzero(matrix.any(axis=1))
        return indices // size, indices % size, matrix[indices]

    def compute_response(self, coefficients: Array, s: Array, excitations: Array) -> Array:
        """Return E' S E for the real `excitations` E, as (designs, frequencies, k, k).

        `coefficients` is (designs, coefficients), `s` (designs, frequencies), and E broadcasts to
        (designs, frequencies, ports, k).
        """
        return self.get_response(self.solve_fields(coefficients, s, excitations), excitations)

    def get_response(self, fields: Fields, excitations: Array) -> Array:
        voltages = fields.unknowns[..., : self.port_count, :]
        return np.asarray(excitations.mT @ (2 * voltages - excitations))

    def solve_fields(self, coefficients: Array, s: Array, excitations: Array) -> Fields:
        lines, elements = self.split_coefficients(coefficients)
        constant, slope = self._assemble(np.where(self.is_squared, elements**2, elements), 1.0)
        matrix = s[..., None, None] * slope + (constant + np.diag(self.fixed_diagonal))
        even, odd = self.modes.compute_reflections(lines, s[:, None]).mT
        reflection, transmission = np.tile((even + odd) / 2, 2), np.tile((even - odd) / 2, 2)
        ends, opposites = np.ravel(self.line_ends, "F"), np.ravel(np.fliplr(self.line_ends), "F")
        matrix[..., ends] = (
            matrix[..., ends] * (1 - reflection[..., None, :])
            - matrix[..., opposites] * transmission[..., None, :]
        )
        matrix[..., ends, ends] -= 1 + reflection
        matrix[..., ends, opposites] -= transmission
        sources = np.zeros((*s.shape, self.dimension, excitations.shape[-1]), complex)
        sources[..., : self.port_count, :] = excitations
        unknowns = np.linalg.solve(matrix, sources)
        waves, opposite_waves = unknowns[..., ends, :], unknowns[..., opposites, :]
        unknowns[..., ends, :] -= (
            reflection[..., None] * waves + transmission[..., None] * opposite_waves
        )
        first, second = np.split(waves, 2, axis=-2)
        return Fields(unknowns, np.array([first + second, first - second]))

    def compute_jacobian(
        self, coefficients: Array, s: Array, fields: Fields, entries: tuple[Array, Array]
    ) -> Array:
        """Return d(response[entries])/d(coefficients) of one design: (count, entries, frequencies).

        Only `fields` has an axis for that design. For the system matrix K, dS = -2 U' dK U.
        """
        lines, elements = self.split_coefficients(coefficients)
        derivatives = self.modes.differentiate_reflections(lines, s[None])[:, :, :-1, None]
        waves = fields.waves[:, 0].transpose(0, 2, 3, 1)
        products = (2 * waves[:, :, entries[0]] * waves[:, :, entries[1]])[:, :, None]
        by_line = derivatives[0] * products[0] + derivatives[1] * products[1]
        _, orders, rows, columns, _ = self.stamp_columns
        left, right = (fields.unknowns[0].transpose(1, 2, 0)[:, indices] for indices in entries)
        by_stamp = left[rows] * right[columns] + left[columns] * right[rows]
        by_stamp[orders == 1] *= s
        by_element = (self._stamp_sums @ by_stamp.reshape(len(rows), -1).view(float))[:-1]
        by_element *= -2 * np.where(self.is_squared, 2 * elements, 1)[:, None]
        shape = -1, len(entries[0]), len(s)
        return np.vstack([by_line.reshape(shape), by_element.view(complex).reshape(shape)])

    def compute_tangent(
        self, coefficients: Array, s: Array, fields: Fields, direction: Array, s_change: complex
    ) -> Array:
        """Return the response's derivative along `direction`, with s changing by `s_change`."""
        lines, elements = self.split_coefficients(coefficients)
        line_changes, element_changes = self.split_coefficients(direction)
        constant, slope = self._assemble(
            np.where(self.is_squared, 2 * elements, 1) * element_changes, 0.0
        )
        _, storage = self._assemble(np.where(self.is_squared, elements**2, elements), 1.0)
        matrix = constant + s[..., None, None] * slope + s_change * storage
        derivatives = self.modes.differentiate_reflections(lines, s[:, None])
        changes = np.einsum("mdlcf,dlc->mdfl", derivatives[..., :-1, :], line_changes)
        changes += s_change * derivatives[..., -1, :].mT
        by_lines = (fields.waves.mT @ (changes[..., None] * fields.waves)).sum(axis=0)
        return np.asarray(2 * (by_lines - fields.unknowns.mT @ matrix @ fields.unknowns))

    @cached_property
    def _stamp_sums(self) -> Any:
        """The sparse map from stamps to their elements; its last row has the fixed stamps."""
        from scipy.sparse import csr_array

        elements, *_, factors = self.stamp_columns
        shape = len(self.is_squared) + 1, len(elements)
        return csr_array((factors, (elements % shape[0], np.arange(shape[1]))), shape=shape)

    def _assemble(self, values: Array, fixed_value: float) -> Array:
        """Return the terms of order 0 and 1 in s, as (2, designs, 1, dimension, dimension)."""
        flat = self.stamp_map @ np.vstack([values.T, np.full(len(values), fixed_value)])
        matrices = flat.reshape(2, self.dimension, self.dimension, len(values))
        return np.moveaxis(matrices, -1, 1)[:, :, None]
