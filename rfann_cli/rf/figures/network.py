"""The entries of a network's matrices as quantities: S, Y, Z, H, G and their mixed modes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

from rfann_cli.formula.tree import Call, Expression, Number
from rfann_cli.rf import conversions, ports
from rfann_cli.rf.figures.definitions import GROUND, Pairs
from rfann_cli.rf.figures.quantity import Quantity

_MATRIX_NAME = re.compile(
    r"(?P<matrix>S[dcs]{2}|[YZ]dd|[SYZHG])(?:([1-9])([1-9])|([1-9]\d*)_([1-9]\d*))?"
)
_HYBRID_UNITS = {"H11": "ohm", "H22": "S", "G11": "S", "G22": "ohm"}
Entries = dict[tuple[int, int], Quantity]
"""By row and column, counted from 0."""


def parse_matrix_name(name: str) -> tuple[str, tuple[int, ...]] | None:
    """Return the matrix and the indices that `name` has: `Sdd21` gives ('Sdd', (1, 0))."""
    if not (match := _MATRIX_NAME.fullmatch(name)):
        return None
    return match["matrix"], tuple(int(port) - 1 for port in match.groups()[1:] if port)


@dataclass(eq=False)
class Network:
    """The network parameters in a table. Its methods raise ValueError for what the table lacks.

    In a mixed-mode name, the `pairs` are numbered from 1, and the remaining ports follow them.
    Zdd and Ydd are converted from Sdd, so the common modes and the remaining ports are matched.
    """

    stored: Mapping[str, Entries]
    """The complex entries that the table has, by matrix."""
    reference: float
    declared_pairs: Pairs
    _entries: dict[tuple[str, int, int, bool], Quantity] = field(default_factory=dict)
    _conversions: dict[tuple[str, bool], Expression] = field(default_factory=dict)

    @cached_property
    def letter(self) -> str:
        """The matrix from which the others are converted, or '' if there is none."""
        return next((letter for letter in "SYZHG" if letter in self.stored), "")

    @cached_property
    def port_count(self) -> int:
        return 1 + max(map(max, self.stored.get(self.letter, ())), default=-1)

    @property
    def pairs(self) -> Pairs:
        """The declared pairs; without any, the ports of a two-port are its one pair."""
        return self.declared_pairs or (((1, 2),) if self.port_count == 2 else ())

    def list_entries(self, matrix: str) -> dict[str, tuple[int, int]]:
        """Return the names and indices of the stored entries of `matrix`, or else of all."""
        indices = list(self.stored.get(matrix, ()))
        if not indices and self.letter:
            modes = matrix[1:] or "  "
            rows, columns = (self._list_modes(mode) for mode in modes)
            indices = [(row, column) for row in rows for column in columns]
        count = self.port_count if len(matrix) == 1 else 1 + max(map(max, indices), default=0)
        return {ports.format_entry_name(matrix, *index, count): index for index in indices}

    def get_entry(self, matrix: str, row: int, column: int, reciprocal: bool) -> Quantity | None:
        """Return an entry; None if `matrix` has no such index, or the table no network.

        With `reciprocal`, an entry that the table lacks is taken from the transposed position.
        """
        stored = self.stored.get(matrix, {})
        if entry := stored.get((row, column)):
            return entry
        if matrix == self.letter:
            return stored.get((column, row)) if reciprocal and matrix in "SYZ" else None
        modes = matrix[1:] or "  "
        if row not in self._list_modes(modes[0]) or column not in self._list_modes(modes[1]):
            return None
        if (key := (matrix, row, column, reciprocal)) not in self._entries:
            self._entries[key] = self._build_entry(*key)
        return self._entries[key]

    def require_pairs(self, name: str) -> None:
        """Require that there are pairs, which the quantity `name` needs, and that they exist."""
        if not self.pairs:
            raise ValueError(
                f"{name} needs `pairs`, the ports of each differential pair or winding, "
                "as in pairs: [[1, 2], [3, 4]]"
            )
        if (port := max(map(max, self.pairs))) > self.port_count:
            raise ValueError(f"`pairs` names port {port}, but the data ends at {self.port_count}")

    def _build_entry(self, matrix: str, row: int, column: int, reciprocal: bool) -> Quantity:
        if matrix[0] != "S" or matrix == "S":
            indices = Number(float(row)), Number(float(column))
            tree = Call("entry", (self._convert_matrix(matrix, reciprocal), *indices))
            unit = _HYBRID_UNITS.get(f"{matrix}{row + 1}{column + 1}")
            return Quantity(tree, unit or conversions.UNITS.get(matrix[0], ""), is_complex=True)
        terms: list[Expression] = [
            Call("*", (Number(row_weight * weight), self._require_entry("S", i, j, True)))
            for i, row_weight in self._list_modes(matrix[1])[row].items()
            for j, weight in self._list_modes(matrix[2])[column].items()
        ]
        return Quantity(reduce(lambda a, b: Call("+", (a, b)), terms), is_complex=True)

    def _list_modes(self, mode: str) -> dict[int, dict[int, float]]:
        """Return the weight of each port's wave in each wave of `mode`: d, c, s or ' ' (none)."""
        if mode == " " or not self.letter:
            return {port: {port: 1.0} for port in range(self.port_count)}
        self.require_pairs("a mixed-mode parameter")
        if mode == "s":
            paired = {port - 1 for pair in self.pairs for port in pair}
            others = [port for port in range(self.port_count) if port not in paired]
            return {index: {port: 1.0} for index, port in enumerate(others, len(self.pairs))}
        weight, sign = 0.5**0.5, -1 if mode == "d" else 1
        return {
            index: {positive - 1: 1.0}
            if negative == GROUND
            else {positive - 1: weight, negative - 1: sign * weight}
            for index, (positive, negative) in enumerate(self.pairs)
            if negative != GROUND or mode == "d"
        }

    def _convert_matrix(self, matrix: str, reciprocal: bool) -> Expression:
        if (matrix, reciprocal) in self._conversions:
            return self._conversions[matrix, reciprocal]
        source, references = self.letter, [self.reference] * self.port_count
        if matrix.endswith("dd"):
            source = "Sdd"
            references = [self.reference * (1 if n == GROUND else 2) for _, n in self.pairs]
        elif self.port_count != 2 and {matrix, source} & {"H", "G"}:
            raise ValueError(f"H and G parameters need two ports; the data has {self.port_count}")
        indices = range(len(references))
        entries = [self._require_entry(source, i, j, reciprocal) for i in indices for j in indices]
        arguments = (*(Number(float(each)) for each in references), *entries)
        call = self._conversions[matrix, reciprocal] = Call(
            f"{source[0]}_to_{matrix[0]}", arguments
        )
        return call

    def _require_entry(self, matrix: str, row: int, column: int, reciprocal: bool) -> Expression:
        if entry := self.get_entry(matrix, row, column, reciprocal):
            return entry.tree
        name = ports.format_entry_name(matrix, row, column, self.port_count)
        raise ValueError(f"this needs the whole {matrix} matrix, and the data lacks {name}")
