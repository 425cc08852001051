"""The typed columns of a generic MDIF block, whose cells may be text or have suffixes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.numeric_lines import NumericLines, ParsedLines, parse_floats
from rfann_cli.io.formats.text_table.column_parser import parse_column
from rfann_cli.io.labels import Label, LabeledColumn, parse_label
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import parse_unit
from rfann_cli.rf.conversions import pair_to_complex
from rfann_cli.utils.errors import RfannError

TYPE_SUFFIX = r"(?i:\((real|int|integer|complex|string|bool|boolean|[0-4])\))"
MAX_UNWRAPPED_WIDTH = 9
"""A record with more numbers may continue on further lines, even under a single % line."""
_TOKEN = re.compile(r'"[^"]*"|\S+')


class Field(NamedTuple):
    label: Label
    width: int
    """The number of cells: two for a complex value."""
    is_text: bool


def parse_field(heading: str) -> Field:
    """Return the field of a `heading` such as `S[1,1](complex)` or `vg(1)`."""
    match = re.fullmatch(rf"(.+?){TYPE_SUFFIX}?", heading)
    assert match
    type_name = (match[2] or "").lower()
    width = 2 if type_name in ("complex", "3") else 1
    return Field(parse_label(match[1]), width, type_name in ("string", "2"))


def parse_fields(
    source: SourceFile, fields: Sequence[Field], lines: NumericLines, allow_wrapping: bool
) -> tuple[list[LabeledColumn], Array]:
    """Return a column for each of `fields`, and the line number of each record."""
    width = sum(field.width for field in fields)
    allow_wrapping = allow_wrapping or width > MAX_UNWRAPPED_WIDTH
    parsed = None
    with suppress(RfannError):  # the slower parser accepts more, and reports any error
        parsed = lines.parse(source)
    has_text = any(field.is_text for field in fields)
    tokens = parsed or _split_tokens(lines, has_text)
    records, line_numbers = tokens.to_records(source, width, allow_wrapping)
    if parsed:
        return list(combine_cells(fields, records)), line_numbers
    cells, columns = iter(records.T), []
    for field in fields:
        parts = [
            _parse_cells(source, field, next(cells).tolist(), line_numbers)
            for _ in range(field.width)
        ]
        label, values = parts[0]
        columns.append((label, values + 1j * parts[1][1] if parts[1:] else values))
    return columns, line_numbers


def combine_cells(fields: Sequence[Field], records: Array) -> Iterator[LabeledColumn]:
    """Yield the column of each of `fields` in the numeric (records, cells) array `records`."""
    cells = iter(records.T)
    for label, width, _ in fields:
        yield label, pair_to_complex(next(cells), next(cells), "ri") if width == 2 else next(cells)


def _split_tokens(lines: NumericLines, has_text: bool) -> ParsedLines:
    """Return the cells as strings. Unless `has_text`, a unit such as GHz joins its number."""
    rows = []
    for text in lines.texts:
        row: list[str] = []
        for token in _TOKEN.findall(text):
            if row and not has_text and token.isalpha() and parse_unit(token):
                row[-1] += token
            else:
                row.append(token.strip('"'))
        rows.append(row)
    tokens = np.array([token for row in rows for token in row], object)
    return ParsedLines(tokens, np.array(list(map(len, rows))), np.array(lines.line_numbers))


def _parse_cells(
    source: SourceFile, field: Field, cells: list[str], line_numbers: Array
) -> LabeledColumn:
    if field.is_text:
        return Label(field.label.text, field.label.text), np.array(cells, object)
    label, values = parse_column(source, field.label, cells, line_numbers, is_spice=True)
    # Cells that resemble no number are an error, as is a comma, which MDIF does not allow.
    for line_number, cell in zip(line_numbers, cells, strict=True):
        if "," in cell or (values.dtype == object and field.width == 2):
            parse_floats(source, line_number, cell)
    return label, values
