"""Network matrices as table columns. An entry is named `S21`, or `S1_10` from ten ports up."""

import re
from collections.abc import Iterable

import numpy as np

from rfann_cli.data.column_names import find_complex_quantities
from rfann_cli.data.table import Array, Table

_ENTRY = re.compile(r"([SYZHG])(?:([1-9])([1-9])|([1-9]\d*)_([1-9]\d*))")


def format_entry_name(letter: str, row: int, column: int, port_count: int) -> str:
    """Return the name of an entry of the matrix `letter`. `row` and `column` count from 0."""
    separator = "_" if port_count >= 10 else ""
    return f"{letter}{row + 1}{separator}{column + 1}"


def find_entries(names: Iterable[str], letter: str = "S") -> dict[str, tuple[int, int]]:
    """Map each entry of the matrix `letter` that has both parts in `names` to its (row, column).

    For example, `["S21_re", "S21_im"]` gives `{"S21": (1, 0)}`.
    """
    entries = {}
    for match in map(_ENTRY.fullmatch, find_complex_quantities(names)):
        if match and match[1] == letter:
            row, column = (int(port) - 1 for port in match.groups()[1:] if port)
            entries[match[0]] = row, column
    return entries


def to_matrices(table: Table, letter: str = "S", reciprocal: bool = False) -> Array:
    """Return the matrix `letter` as a complex (rows, ports, ports) array, NaN for missing entries.

    With `reciprocal`, a missing entry (i, j) is taken from (j, i).
    """
    entries = find_entries(table.columns, letter)
    port_count = 1 + max(map(max, entries.values()), default=-1)
    matrices = np.full((len(table), port_count, port_count), np.nan, complex)
    for name, (row, column) in entries.items():
        matrices[:, row, column] = table.get_complex(name)
    if reciprocal:
        return np.where(np.isnan(matrices), matrices.mT, matrices)
    return matrices


def from_matrices(matrices: Array, letter: str = "S") -> dict[str, Array]:
    """Return the entries of (rows, ports, ports) `matrices` by name, for `Table.assign`."""
    port_count = matrices.shape[-1]
    return {
        format_entry_name(letter, row, column, port_count): matrices[:, row, column]
        for row, column in np.ndindex(port_count, port_count)
    }
