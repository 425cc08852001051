"""Streaming CSV files of any length, in blocks of rows."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rfann_cli.data.options import decode_text
from rfann_cli.data.table import Array, Table
from rfann_cli.io.columns import convert_column_to_si
from rfann_cli.io.decoding import read_text_chunks
from rfann_cli.io.formats.text_table.layout import Layout, detect_layout
from rfann_cli.io.formats.text_table.rows import RowParser
from rfann_cli.io.formats.text_table.tokenizer import join_multiline_cells
from rfann_cli.io.labels import make_column_names
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.source_file import SourceFile
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError, format_suggestion
from rfann_cli.utils.outputs import replace_output

_WRITE_BATCH_SIZE = 1 << 13
_FORMULA_PREFIXES = tuple("=+-@\t\r")


def read_blocks(
    path: Path, names: Sequence[str], options: ReadOptions | None = None
) -> Iterator[Table]:
    """Yield the columns `names` in SI units, in blocks of rows in file order.

    Each block's `units` has only the columns whose unit the file itself states.
    """
    source = SourceFile(path, options or ReadOptions())
    chunks = map(join_multiline_cells, read_text_chunks(source))
    first_chunk = next(chunks, "")
    layout = _detect_layout_for_names(source, first_chunk, names)
    header_names = make_column_names(layout.labels)
    indices = [_find_column_index(source, layout, header_names, name) for name in names]
    # Only the columns that the caller declares are text; in any other, text is an error.
    text_indices = [i for n, i in zip(names, indices, strict=True) if n in source.options.text]
    parser = RowParser(source, layout._replace(text_indices=text_indices), indices)
    for raw_columns, line_numbers in parser.parse_chunks(chain([first_chunk], chunks)):
        columns, units = {}, {}
        for name, index, values in zip(names, indices, raw_columns, strict=True):
            if index in text_indices:
                columns[name] = values
                is_empty = np.array([not cell.strip() for cell in values], bool)
                if is_empty.any() and source.options.non_finite == "refuse":
                    raise source.make_error(
                        line_numbers[is_empty.argmax()], f"column {name} is empty"
                    )
                continue
            label = parser.get_label(index)
            columns[name], unit = convert_column_to_si(source, name, label, values)
            if label.unit:
                units[name] = unit
            is_invalid = np.iscomplex(values)
            if source.options.non_finite == "refuse":
                is_invalid |= ~np.isfinite(columns[name])
            if is_invalid.any():
                message = f"column {name} is empty, complex or not finite"
                default_error = line_numbers[is_invalid.argmax()], message
                raise source.make_error(*source.cell_errors.get(header_names[index], default_error))
        yield Table({}, units).assign(columns)


def _detect_layout_for_names(source: SourceFile, text: str, names: Sequence[str]) -> Layout:
    """Return the layout. A header that has all `names` takes precedence over `options.columns`."""
    if source.options.columns:
        options = source.options.model_copy(update={"columns": ()})
        with suppress(RfannError):
            layout = detect_layout(SourceFile(source.path, options), text)
            if set(map(str.lower, names)) <= set(map(str.lower, make_column_names(layout.labels))):
                return layout
    return detect_layout(source, text)


def _find_column_index(
    source: SourceFile, layout: Layout, header_names: list[str], name: str
) -> int:
    """Return the index of `name` in `header_names`, or else of its case-insensitive match."""
    indices = [index for index, other in enumerate(header_names) if other == name] or [
        index for index, other in enumerate(header_names) if other.lower() == name.lower()
    ]
    if len(indices) > 1:
        raise source.make_error(layout.header_line, f"two columns are named {name}")
    if not indices:
        suggestion = format_suggestion(name, filter(None, header_names))
        raise source.make_error(layout.header_line, f"there is no column {name}; {suggestion}")
    return indices[0]


def write_csv(target: Path | BinaryIO, blocks: Iterable[Table]) -> None:
    """Write a header, then the rows of `blocks`. Numbers round-trip, and NaN is an empty cell."""
    from rfann_cli.io import arrow

    if isinstance(target, Path):
        with replace_output(target) as temporary_path, temporary_path.open("wb") as stream:
            write_csv(stream, blocks)
        return
    blocks = iter(blocks)
    if (first_block := next(blocks, None)) is None:
        return
    names = list(first_block.columns)
    target.write(_format_header(names))
    batches = (
        [_get_cells(block, name, slice(start, start + _WRITE_BATCH_SIZE)) for name in names]
        for block in chain([first_block], blocks)
        for start in range(0, len(block), _WRITE_BATCH_SIZE)
    )
    target.writelines(concurrency.parallel_map(arrow.format_csv_rows, batches))


def _get_cells(block: Table, name: str, rows: slice) -> Array:
    if name not in block.options:
        return block[name][rows]
    return decode_text(block[name][rows], list(map(_escape_formula, block.options[name])))


def _escape_formula(text: str) -> str:
    """A leading apostrophe prevents a spreadsheet from evaluating `text` as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text


def _format_header(names: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_escape_formula, names))
    return line.getvalue().encode()
