"""Parsing a plain text table: titles and comments, one header, then rows."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.comments import parse_comment_parameters, parse_parameters
from rfann_cli.io.formats.raw_blocks import RawBlock
from rfann_cli.io.formats.text_table.layout import Layout, detect_layout, report_unnamed_columns
from rfann_cli.io.formats.text_table.rows import RowParser
from rfann_cli.io.formats.text_table.tokenizer import is_comment, join_multiline_cells
from rfann_cli.io.labels import Label, parse_label
from rfann_cli.io.source_file import Parameter, SourceFile
from rfann_cli.io.text_columns import select_text_indices
from rfann_cli.io.value_parsing import parse_value


def read_comments(source: SourceFile, text: str) -> None:
    """Add the parameters in the comments at the start of `text` to `source`."""
    comments = [line.lstrip("#!") for line in text[:100_000].split("\n", 500) if is_comment(line)]
    source.parameters |= parse_comment_parameters(source, comments)


def split_tables(text: str, delimiter: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the text of each table that `delimiter` starts."""
    line_number = 1
    offsets = [match.start() for match in delimiter.finditer(text)]
    for start, stop in pairwise([0, *offsets[1:], len(text)]):
        yield line_number, text[start:stop]
        line_number += text.count("\n", start, stop)


def parse_table(
    source: SourceFile, first_chunk: str, chunks: Iterable[str] = (), first_line_number: int = 1
) -> Iterator[RawBlock]:
    """Yield the rows under one header. Each line of assignments among them starts a new block."""
    first_chunk = join_multiline_cells(first_chunk)
    layout = detect_layout(source, first_chunk, first_line_number)
    if not layout.numeric_indices:
        raise source.make_error(layout.header_line, "holds no data: no named column has numbers")
    report_unnamed_columns(source, layout)
    _parse_title_parameters(source, layout)
    indices = sorted(
        layout.numeric_indices + select_text_indices(source, layout.labels, layout.text_indices)
    )
    parser = RowParser(source, layout, indices)
    all_chunks = chain([first_chunk], map(join_multiline_cells, chunks))
    parsed_chunks = list(parser.parse_chunks(all_chunks, first_line_number))
    if not parsed_chunks:
        raise source.make_error(None, "holds no data")
    columns = []
    for position, index in enumerate(indices):
        values = np.concatenate([chunk_columns[position] for chunk_columns, _ in parsed_chunks])
        label, name = parser.get_label(index), parser.names[index]
        is_required = name in source.cell_errors or name in source.used_columns
        if index in layout.text_indices:
            columns.append((Label(label.text, name), values))
        elif label.stem == "Ref.Imp.":
            _check_cst_reference(source, layout.header_line, label, values)
        elif np.isnan(values).all() and not is_required:
            source.add_warning(f"skipped the column {label.text}, which has no values")
        else:
            columns.append((label, values))
    if not columns:
        raise source.make_error(None, "holds no data")
    line_numbers = np.concatenate([chunk_lines for _, chunk_lines in parsed_chunks])
    for rows, variables in _split_at_assignments(source, parser.assignments, line_numbers):
        block_columns = [(label, values[rows]) for label, values in columns]
        yield RawBlock(layout.header_line, block_columns, line_numbers[rows], variables)


def _parse_title_parameters(source: SourceFile, layout: Layout) -> None:
    """Add rows such as `gap,0.4mm` or `gap,0.4,mm` directly above the header to the parameters.

    Such rows further up are candidate parameters, as free comments are.
    """
    column_stems = {label.stem.lower() for label in layout.labels}
    assignments = {}
    for line_number, cells in layout.titles.items():
        label = parse_label(cells[0] if cells else "")
        value = " ".join([*map(str.strip, cells[1:]), label.unit or ""]).strip()
        value = value.replace(layout.number_format.decimal_mark, ".")
        is_identifier = label.stem.lstrip("$").isidentifier()
        if is_identifier and label.stem.lower() not in column_stems and parse_value(value):
            assignments[line_number] = label.stem, value
    start = layout.header_line
    while start - 1 in assignments:
        start -= 1
    adjacent_assignments = [assignments.pop(n) for n in range(start, layout.header_line)]
    source.parameters |= parse_parameters(source, adjacent_assignments)
    source.candidate_parameters |= dict(assignments.values())
    if skipped_lines := [line_number for line_number in layout.titles if line_number < start]:
        source.add_note(
            f"skipped the text above the header, on lines {skipped_lines[0]} to {skipped_lines[-1]}"
            + (", except values that differ between files" if assignments else "")
        )


def _split_at_assignments(
    source: SourceFile, assignments: dict[int, list[tuple[str, str]]], line_numbers: Array
) -> Iterator[tuple[slice, dict[str, Parameter]]]:
    """Yield each range of rows with the variables that the `assignments` before it have set.

    Without assignments among the rows, there is one range and it has no variables.
    """
    row_count = len(line_numbers)
    updates_by_row: dict[int, dict[str, str]] = {0: {}}
    for line_number, pairs in sorted(assignments.items()):
        row = int(np.searchsorted(line_numbers, line_number))
        if new_names := [name for name, _ in pairs if row and name not in updates_by_row[0]]:
            if row < row_count:
                raise source.make_error(
                    line_number, f"{new_names[0]} is set here, but not for the rows above"
                )
        elif row == row_count:
            raise source.make_error(
                line_number, "no rows follow these settings; the file is truncated"
            )
        else:
            updates_by_row.setdefault(row, {}).update(pairs)
    if len(updates_by_row) == 1:
        yield slice(0, row_count), {}
        return
    variables: dict[str, str] = {}
    for start, stop in pairwise([*updates_by_row, row_count]):
        variables |= updates_by_row[start]
        yield slice(start, stop), parse_parameters(source, variables.items())


def _check_cst_reference(source: SourceFile, header_line: int, label: Label, values: Array) -> None:
    """Raise unless a `Ref.Imp.` column equals the expected reference impedance.

    It cannot be used to renormalize, which needs every port's impedance and every curve.
    """
    expected = source.options.file_reference or source.options.reference
    if not np.allclose(values, 0 if label.form == "im" else expected):
        raise source.make_error(
            header_line,
            f"Ref.Imp. is not {expected:g} ohm; set file_reference, or export as Touchstone",
        )
