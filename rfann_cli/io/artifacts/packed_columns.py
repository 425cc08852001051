"""The columns of a wide table as the rows of one matrix.

HDF5 takes about 2 ms to write, check and read a dataset, and 40 ports make 3,200 columns.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import h5py
import numpy as np

from rfann_cli.data.table import Array

MAX_UNPACKED_COLUMNS = 1000
_BATCH_COLUMNS = 64  # written at once; all of them would double the memory
_MARKER = "packed"


class PackedColumn(NamedTuple):
    """One row of the matrix, with the part of a dataset's interface that reading a column needs."""

    matrix: h5py.Dataset | Array
    row: int
    attrs: Mapping[str, Any]

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1])

    def read(self, rows: slice) -> Array:
        return np.asarray(self.matrix[self.row, rows], float)


def write_packed(
    group: h5py.Group,
    columns: Mapping[str, Array],
    attributes: Mapping[str, Mapping[str, str]],
    chunk_size: int,
) -> None:
    """Store `columns` of equal length in `group`, with the `attributes` of each."""
    row_count = len(next(iter(columns.values())))
    chunks = (1, min(row_count, chunk_size)) if row_count else True
    matrix = group.create_dataset(
        "values", (len(columns), row_count), float, chunks=chunks, fletcher32=True
    )
    vectors = list(columns.values())
    for start in range(0, len(vectors), _BATCH_COLUMNS):
        batch = slice(start, start + _BATCH_COLUMNS)
        matrix[batch] = np.array(vectors[batch])
    group["columns"] = json.dumps([{"name": name, **attributes[name]} for name in columns])
    group.attrs[_MARKER] = True


def is_packed(group: h5py.Group) -> bool:
    return _MARKER in group.attrs


def open_packed(group: h5py.Group, preload: bool = False) -> dict[str, PackedColumn]:
    """Return the columns in `group`. With `preload`, the whole matrix is read at once."""
    matrix, records = group["values"], json.loads(group["columns"][()])
    if matrix.ndim != 2 or len(matrix) != len(records):
        raise ValueError(f"{group.name}: its matrix does not match its list of columns")
    matrix = matrix[()] if preload else matrix
    return {record["name"]: PackedColumn(matrix, row, record) for row, record in enumerate(records)}
