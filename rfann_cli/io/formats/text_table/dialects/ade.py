"""The Detail view of Cadence's ADE: a row for each output, and a column for each corner."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfann_cli.data.options import is_text
from rfann_cli.io.formats.raw_blocks import RawBlock, check_cell_count
from rfann_cli.io.formats.text_table.column_parser import parse_column
from rfann_cli.io.formats.text_table.tokenizer import split_rows
from rfann_cli.io.formatting import format_list
from rfann_cli.io.labels import Label, LabeledColumn, parse_label
from rfann_cli.io.source_file import SourceFile

_HEADER = re.compile(
    r'(?m)^[ "]*(?:Point[ ",;\t]+)?Test"? *([,;\t]) *"?Output\b.*(?:Nominal|Pass/Fail)'
)
_SUMMARY_HEADINGS = {"", "Point", "Test", "Output", "Spec", "Weight", "Pass/Fail", "Min", "Max"}
_SUMMARY_HEADINGS |= {"Mean", "Median", "Std Dev"}
_ASSIGNMENT = re.compile(r"(?<![^\s,;=])([^\s,;=]++) *= *([^\s,;]+)")
_Rows = dict[int, list[str]]


class _Point(NamedTuple):
    """One combination of the swept design variables."""

    line_number: int
    parameters: dict[str, str]
    outputs: dict[tuple[str, str], tuple[int, list[str]]]
    """By test and output name, the line number and the cell of each corner."""


def matches(head: str) -> bool:
    return "Output" in head and bool(_HEADER.search(head))


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    """Return one row for each point in each corner that has results."""
    match = _HEADER.search(text)
    assert match
    header_line = text.count("\n", 0, match.end()) + 1
    rows = {n: [cell.strip() for cell in cells] for n, cells in split_rows(text, match[1])}
    header = rows.get(header_line, [])
    if "Test" not in header or "Output" not in header:
        raise source.make_error(header_line, "the headings Test and Output were expected")
    corners = [index for index, name in enumerate(header) if name not in _SUMMARY_HEADINGS]
    if "Nominal" in header and "Min" not in header:  # the layout for a single corner
        corners = [header.index("Nominal")]
    points = list(_scan_points(source, rows, header_line, corners))
    # A corner that did not run, often Nominal, has only empty cells.
    runs = [
        (point, position)
        for point in points
        for position in range(len(corners))
        if any(cells[position] for _, cells in point.outputs.values())
    ]
    if not runs:
        raise source.make_error(header_line, "holds no data: no output has a value")
    line_numbers = [point.line_number for point, _ in runs]
    names = dict.fromkeys(name for point in points for name in point.parameters)
    cells_by_input = {name: [point.parameters.get(name, "") for point, _ in runs] for name in names}
    for name, cells in _find_corner_parameters(rows, header_line, corners):
        # A value that a corner sets overrides that of the point.
        defaults = cells_by_input.get(name, [""] * len(runs))
        values = [cells[p] or default for (_, p), default in zip(runs, defaults, strict=True)]
        if any(values):
            cells_by_input[name] = values
    if len({position for _, position in runs}) > 1:
        cells_by_input.setdefault("corner", [header[corners[position]] for _, position in runs])
        source.metadata_names.add("corner")
    inputs = [
        parse_column(source, Label(name, name), cells, line_numbers, is_spice=True)
        for name, cells in cells_by_input.items()
    ]
    columns = [*inputs, *_parse_outputs(source, runs)]
    return [RawBlock(header_line, columns, np.array(line_numbers), {}, len(inputs), is_sweep=False)]


def _scan_points(
    source: SourceFile, rows: _Rows, header_line: int, corners: list[int]
) -> Iterator[_Point]:
    header = rows[header_line]
    test_index, output_index = header.index("Test"), header.index("Output")
    min_width = max([output_index, *corners]) + 1
    point, point_number = None, ""
    for line_number, cells in rows.items():
        if line_number <= header_line or cells == header or cells[0].startswith(("#", "`")):
            continue
        if cells[0].startswith("Parameters:"):
            assignments = _ASSIGNMENT.findall(",".join(cells).removeprefix("Parameters:"))
            point_number = ""
            yield (point := _Point(line_number, dict(assignments), {}))
            continue
        if len(cells) < min_width:
            raise source.make_error(line_number, f"{min_width} cells expected, {len(cells)} found")
        number = cells[0] if header[0] == "Point" else ""
        if point is None or point_number not in ("", number):
            yield (point := _Point(line_number, {}, {}))
        point_number, key = number, (cells[test_index], cells[output_index])
        results = [cells[index] for index in corners]
        if any(results) and point.outputs.setdefault(key, (line_number, results))[1] != results:
            raise source.make_error(line_number, f"the output {key[1]} is repeated in this point")


def _find_corner_parameters(
    rows: _Rows, header_line: int, corners: list[int]
) -> Iterator[tuple[str, list[str]]]:
    """Yield each name under `Parameter`, above the header, with its cell in each corner."""
    name_index = None
    for line_number, cells in rows.items():
        if line_number >= header_line:
            return
        cells = cells + [""] * len(rows[header_line])
        if name_index is not None and cells[name_index]:
            yield cells[name_index], [cells[index] for index in corners]
        elif "Parameter" in cells:
            name_index = cells.index("Parameter")


def _parse_outputs(source: SourceFile, runs: list[tuple[_Point, int]]) -> list[LabeledColumn]:
    keys = dict.fromkeys(key for point, _ in runs for key in point.outputs)
    check_cell_count(source, len(keys) * len(runs))
    name_counts = Counter(name for _, name in keys)
    columns, skipped_names = [], []
    for test, name in keys:
        entries = [(point.outputs.get((test, name)), point, position) for point, position in runs]
        cells = [entry[1][position] if entry else "" for entry, _, position in entries]
        line_numbers = [entry[0] if entry else point.line_number for entry, point, _ in entries]
        label = parse_label(name) if name_counts[name] == 1 else Label(name, f"{test}.{name}")
        label, values = parse_column(source, label, cells, line_numbers, is_spice=True)
        if is_text(values):
            skipped_names.append(name)
        else:
            columns.append((label, values))
    if skipped_names:
        source.add_warning(f"skipped {format_list(skipped_names)}, with no number in most points")
    return columns
