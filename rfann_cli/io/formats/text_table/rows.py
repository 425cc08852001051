"""Parsing the rows of a text table into columns, one chunk of text at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.text_table.column_parser import ColumnParser
from rfann_cli.io.formats.text_table.layout import Layout
from rfann_cli.io.formats.text_table.tokenizer import (
    MULTIPLE_SPACES,
    WHITESPACE,
    is_comment,
    parse_assignment_line,
    split_cells,
)
from rfann_cli.io.labels import Label, make_column_names
from rfann_cli.io.source_file import SourceFile

_MIN_ARROW_LENGTH = 100_000
"""The chunk length above which Arrow's faster parser is tried."""
_SUMMARY_CELL = re.compile(r"(?i)\W*(grand total|totals?|sum|average|mean)\W*")

ParsedChunk = tuple[list[Array], Array]
"""The values of each requested column, and the line number of each row."""


class RowParser:
    """Parses the columns at `indices` of a table with a known `layout`."""

    def __init__(self, source: SourceFile, layout: Layout, indices: Sequence[int]) -> None:
        self.source, self.layout, self.indices = source, layout, indices
        self.names = make_column_names(layout.labels)
        self.assignments: dict[int, list[tuple[str, str]]] = {}
        """By line number, the `name = value` pairs above and among the rows."""
        self._column_parsers = {
            index: ColumnParser(
                source, self.names[index], layout.labels[index], layout.number_format
            )
            for index in indices
        }
        self._is_end_pending = False

    def parse_chunks(self, chunks: Iterable[str], line_number: int = 1) -> Iterator[ParsedChunk]:
        """Yield the rows of each of `chunks` that has any. The text starts at `line_number`."""
        for chunk in chunks:
            if (preamble_length := self.layout.data_line - line_number) > 0:
                *preamble, chunk = (chunk + "\n").split("\n", preamble_length)
                chunk = chunk.removesuffix("\n")
                for line in preamble:
                    self._parse_directive(line_number, line)
                    line_number += 1
            parsed = self._parse_with_arrow(chunk, line_number)
            columns, line_numbers = parsed or self._parse_by_cell(chunk, line_number)
            if len(line_numbers):
                yield columns, line_numbers
            line_number += chunk.count("\n")
        if self._is_end_pending:
            raise self.source.make_error(line_number, "BEGIN has no END; the file is truncated")

    def get_label(self, index: int) -> Label:
        """Return the label of column `index`, with the unit of its cells if it has none."""
        return self._column_parsers[index].get_label()

    def split_rows(self, chunk: str, first_line_number: int) -> dict[int, list[str]]:
        """Return the cells of each data row in `chunk`, by line number."""
        labels, rows = self.layout.labels, {}
        width = len(labels)
        min_width = max((index + 1 for index, label in enumerate(labels) if label.text), default=0)
        for line_number, line in enumerate(chunk.split("\n"), first_line_number):
            cells = split_cells(line, self.layout.separator)
            if not line[:1].isdigit() and not self._is_data_row(line_number, line, cells):
                continue
            if len(cells) != width:
                if len(cells) < min_width or any(cell.strip() for cell in cells[width:]):
                    raise self.source.make_error(
                        line_number, f"{min_width} cells expected, {len(cells)} found"
                    )
                cells = (cells + [""] * width)[:width]
            rows[line_number] = cells
        return rows

    def _is_data_row(self, line_number: int, line: str, cells: list[str]) -> bool:
        """Return whether `line` is a data row. A directive or a skipped comment is recorded."""
        source, layout = self.source, self.layout
        if not is_comment(line):
            if cells and _SUMMARY_CELL.fullmatch(cells[0]):
                raise source.make_error(line_number, f"'{cells[0]}' is a summary row; delete it")
            return cells != layout.header_cells
        if line.startswith("BEGIN"):
            raise source.make_error(
                line_number, "a second table starts here; give it a file of its own"
            )
        if self._parse_directive(line_number, line) or not re.search(r"\w", line):
            return False
        # A text cell such as '#3' does not start a comment.
        if 0 not in layout.numeric_indices and len(cells) == len(layout.labels) > 1:
            return True
        if "=" in line:
            source.add_warning("comments among the rows give values, which are not read")
        else:
            source.add_note("skipped the comment lines among the rows")
        return False

    def _parse_directive(self, line_number: int, line: str) -> bool:
        """Record assignments, or an analyzer's BEGIN or END. Return whether `line` is either."""
        if assignments := parse_assignment_line(line):
            self.assignments[line_number] = assignments
        elif delimiter := re.fullmatch(r'\s*"?(BEGIN|END)\b[ \w]*[",;\s]*', line):
            self._is_end_pending = delimiter[1] == "BEGIN"
        else:
            return False
        return True

    def _parse_with_arrow(self, chunk: str, first_line_number: int) -> ParsedChunk | None:
        """Parse a long `chunk` of complete rows of plain numbers. Return None for any other."""
        layout = self.layout
        is_delimited = layout.separator not in (WHITESPACE, MULTIPLE_SPACES)
        has_cell_units = any(parser.cell_unit for parser in self._column_parsers.values())
        if len(chunk) <= _MIN_ARROW_LENGTH or not is_delimited or has_cell_units:
            return None
        from rfann_cli.io import arrow

        text = chunk.rstrip("\n")
        line_numbers = first_line_number + np.arange(text.count("\n") + 1)
        last_line = text[text.rfind("\n") + 1 :]
        last_cells = split_cells(last_line, layout.separator)
        if not self._is_data_row(int(line_numbers[-1]), last_line, last_cells):
            return None
        # Arrow would accept a row that is commented out, if its first cell is not requested.
        if (0 not in self.indices or 0 in layout.text_indices) and re.search(
            r'(?m)^\s?"?[#!%/]', text
        ):
            return None
        decimal_mark = layout.number_format.decimal_mark
        with suppress(ValueError):
            columns = arrow.parse_csv_columns(
                text,
                layout.separator,
                decimal_mark,
                len(layout.labels),
                self.indices,
                layout.text_indices,
            )
            numbers = np.array([values for values in columns if values.dtype != object])
            has_empty_row = np.isnan(numbers).all(axis=0).any()
            if len(columns[0]) == len(line_numbers) and not has_empty_row:
                return columns, line_numbers
        return None

    def _parse_by_cell(self, chunk: str, first_line_number: int) -> ParsedChunk:
        rows = self.split_rows(chunk, first_line_number)
        columns = [
            self._parse_column(index, [cells[index] for cells in rows.values()], rows.keys())
            for index in self.indices
        ]
        return columns, np.array(list(rows), int)

    def _parse_column(self, index: int, cells: list[str], line_numbers: Iterable[int]) -> Array:
        if index in self.layout.text_indices:
            return np.array(cells, object)
        return self._column_parsers[index].parse_cells(cells, line_numbers)
