"""The manifest: a table with a column of file names and a column for each parameter."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfann_cli.data.options import normalize_option, sort_options
from rfann_cli.io.columns import check_unique_names, convert_column_to_si
from rfann_cli.io.decoding import read_text_chunks
from rfann_cli.io.formats.text_table.cells import NumberFormat, is_number
from rfann_cli.io.formats.text_table.layout import Layout, detect_layout
from rfann_cli.io.formats.text_table.rows import RowParser
from rfann_cli.io.formats.text_table.tokenizer import WHITESPACE, is_comment, split_cells
from rfann_cli.io.labels import parse_label
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.text_columns import keep_text_column
from rfann_cli.io.value_parsing import Quantity
from rfann_cli.utils.errors import RfannError

Parameters = dict[str, Quantity | str]


class Manifest(NamedTuple):
    source: SourceFile
    entries: dict[Path, Parameters]
    """The parameters of each listed file."""

    def match_paths(self, paths: Collection[Path]) -> dict[Path, Parameters]:
        """Return the parameters of each of `paths`. Raises if one is not listed."""
        by_resolved_path = {path.resolve(): entry for path, entry in self.entries.items()}
        has_unique_names = len({path.name for path in paths}) == len(paths)
        matches = {}
        for path in paths:
            entry = by_resolved_path.get(path.resolve())
            if entry is None and has_unique_names:
                # A name without a directory matches the file of that name in any directory.
                entry = self.entries.get(self.source.path.parent / path.name)
            if entry is None:
                raise RfannError(f"{path}: the manifest {self.source.path} does not list it")
            matches[path] = entry
        return matches


def read_manifest(path: Path, options: ReadOptions, used_columns: Collection[str] = ()) -> Manifest:
    """Read the manifest at `path`. Its file names are relative to its own directory."""
    source = SourceFile(path, options, used_columns)
    text = "".join(read_text_chunks(source))
    layout = _detect_text_layout(text) or detect_layout(source, text)
    parser = RowParser(source, layout, layout.numeric_indices)
    rows = parser.split_rows(text.split("\n", layout.data_line - 1)[-1], layout.data_line)
    named_indices = [index for index, label in enumerate(layout.labels) if label.text]
    text_indices = [index for index in named_indices if index not in layout.numeric_indices]
    if not text_indices or len(named_indices) < 2:
        raise source.make_error(
            layout.header_line, "a manifest needs a column of files, and of values"
        )
    path_index = next(
        (index for index in text_indices if re.search("(?i)file|path", parser.names[index])),
        text_indices[0],
    )
    named_indices.remove(path_index)
    check_unique_names(source, layout.header_line, [parser.names[i] for i in named_indices])

    [(raw_columns, line_numbers)] = parser.parse_chunks([text])
    columns: dict[int, Sequence[Quantity | str]] = {
        index: [normalize_option(cells[index]) for cells in rows.values()] for index in text_indices
    }
    for index, values in zip(layout.numeric_indices, raw_columns, strict=True):
        name = parser.names[index]
        si_values, unit = convert_column_to_si(source, name, parser.get_label(index), values)
        columns[index] = [Quantity(float(value.real), unit) for value in si_values]
        is_invalid = ~np.isfinite(values) | np.iscomplex(values)
        if is_invalid.any():
            raise source.make_error(
                line_numbers[is_invalid.argmax()], f"{name} is empty or not a number"
            )
    for index in sorted(set(text_indices) - {path_index}):
        name, texts = parser.names[index], list(map(str, columns[index]))
        distinct = sort_options(texts)
        if not keep_text_column(source, name, distinct, all(texts) and len(distinct) < len(texts)):
            named_indices.remove(index)
        elif not all(texts):
            raise source.make_error(list(rows)[texts.index("")], f"{name} is empty")
    entries: dict[Path, Parameters] = {}
    for row, (line_number, cells) in enumerate(rows.items()):
        listed_path = path.parent / cells[path_index].strip().replace("\\", "/")
        if listed_path in entries:
            raise source.make_error(line_number, f"{listed_path.name} is listed twice")
        entries[listed_path] = {parser.names[index]: columns[index][row] for index in named_indices}
    return Manifest(source, entries)


def _detect_text_layout(text: str) -> Layout | None:
    """Return the layout of a manifest that has no number, which `detect_layout` relies on."""
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if not is_comment(line)}
    if not lines or any(map(is_number, re.split(r"[\s,;|\"]+", " ".join(lines.values())))):
        return None
    header_line = min(lines)
    separator = next((mark for mark in "\t;|," if mark in lines[header_line]), WHITESPACE)
    cells = split_cells(lines[header_line], separator)
    return Layout(
        separator=separator,
        labels=list(map(parse_label, cells)),
        numeric_indices=[],
        number_format=NumberFormat(),
        header_cells=cells,
        header_line=header_line,
        data_line=header_line + 1,
        text_indices=list(range(len(cells))),
        unnamed_indices=[],
        titles={},
    )
