"""Parsing and formatting numbers with Arrow, which is several times faster than NumPy at both.

Buffers are wrapped directly, since Arrow's own converters import pandas wherever it is installed.
"""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pyarrow

from rfann_cli.data.table import Array


def parse_numbers(text: str) -> tuple[Array, Array]:
    """Return the space-separated numbers in `text`, and how many each line has.

    Raises ValueError if any token is not a number.
    """
    characters = np.frombuffer(f" {text}\n".encode("ascii"), np.uint8)
    is_newline = characters == ord("\n")
    is_space = is_newline | (characters == ord(" ")) | (characters == ord("\t"))
    offsets = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
    # The runs of spaces between tokens become null elements, so that nothing is copied.
    validity = bytes([0b01010101]) * (len(offsets) // 8 + 1)
    tokens = _wrap_buffers(pyarrow.large_string(), len(offsets) - 1, validity, offsets, characters)
    values = np.frombuffer(tokens.cast(pyarrow.float64()).buffers()[1], float, len(tokens))[::2]
    cumulative_counts = np.searchsorted(offsets, np.flatnonzero(is_newline), "right") // 2
    return values.copy(), np.diff(cumulative_counts, prepend=0)


def parse_csv_columns(
    text: str,
    separator: str,
    decimal_mark: str,
    column_count: int,
    indices: Sequence[int],
    text_indices: Container[int] = (),
) -> list[Array]:
    """Return the columns at `indices` of a table without a header. An empty cell is NaN.

    Those at `text_indices` are strings. Raises ValueError unless the others hold plain
    numbers and each row has `column_count` cells.
    """
    from pyarrow import csv

    all_names = map(str, range(column_count))
    names = [str(index) for index in indices]
    table = csv.read_csv(
        pyarrow.py_buffer(text.encode()),
        csv.ReadOptions(use_threads=False, block_size=1 << 26, column_names=all_names),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(
            column_types={
                str(index): pyarrow.string() if index in text_indices else pyarrow.float64()
                for index in indices
            },
            include_columns=names,
            decimal_point=decimal_mark,
        ),
    )
    return [np.concatenate([_to_numpy(chunk) for chunk in table[name].chunks]) for name in names]


def format_csv_rows(columns: Sequence[Array]) -> memoryview:
    """Return `columns` as CSV rows, in the fewest digits that round-trip. NaN is an empty cell."""
    from pyarrow import csv

    arrays = [_from_numpy(values) for values in columns]
    batch = pyarrow.RecordBatch.from_arrays(arrays, [str(index) for index in range(len(arrays))])
    stream = pyarrow.BufferOutputStream()
    csv.write_csv(batch, stream, csv.WriteOptions(include_header=False))
    return memoryview(stream.getvalue())


def _from_numpy(values: Array) -> Any:
    """Return `values` as an Arrow array, with null for NaN."""
    if values.dtype == object:
        texts = [text.encode() for text in values]
        offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
        validity = np.packbits(values != "", bitorder="little")
        return _wrap_buffers(pyarrow.large_string(), len(texts), validity, offsets, b"".join(texts))
    values = np.ascontiguousarray(values, float)
    validity = np.packbits(~np.isnan(values), bitorder="little")
    return _wrap_buffers(pyarrow.float64(), len(values), validity, values)


def _to_numpy(array: Any) -> Array:
    """Return the values of the Arrow `array`, with NaN for null."""
    if array.type == pyarrow.string():
        return np.array(array.to_pylist(), object)
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, float)[rows].copy()
    if array.null_count:
        validity_bits = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
        values[validity_bits[rows] == 0] = np.nan
    return values


def _wrap_buffers(data_type: Any, length: int, *buffers: Any) -> Any:
    return pyarrow.Array.from_buffers(data_type, length, list(map(pyarrow.py_buffer, buffers)))
