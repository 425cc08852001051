"""Cadence ViVA's VCSV: six header lines, then an X and a Y column for each trace."""

import re
from itertools import zip_longest

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.io.formats.comments import parse_parameters
from rfann_cli.io.formats.raw_blocks import RawBlock, merge_curves
from rfann_cli.io.formats.text_table.column_parser import parse_column
from rfann_cli.io.formats.text_table.tokenizer import split_rows
from rfann_cli.io.labels import Label, parse_complex_label, parse_label
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import parse_unit

_SIGNATURE = re.compile(r"(?m)^[ \t]*;Version, *\d")
_PARAMETER_LIST = re.compile(r"(.+) \(([^\s=()]+=[^()]*)\)")
"""As in `Iout (w=1e-06|temp=27)`."""
_LEAF_VALUE = re.compile(r'leafValue\( *(.+?)((?: "[^"]+" [^\s?]+)+) *\)(?: \(\S*\))?')
"""As in `leafValue( VT("/out") "w" 1e-06 "temp" 27 )`."""
_NAMES_BY_UNIT = {"s": "time", "Hz": FREQUENCY}


def matches(head: str) -> bool:
    return ";Version" in head and bool(_SIGNATURE.search(head))


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    """Return the traces, with those of equal parameters and X values in one block."""
    match = _SIGNATURE.search(text)
    assert match
    header_line = text.count("\n", 0, match.start()) + 1
    header = re.compile(r"(?:\s*;.*\n){1,6}").match(text, match.start())
    header_text = header[0] if header else ""
    fields = [
        re.split(r", *;", line.strip(", \t").removeprefix(";"))
        for line in header_text.split("\n")[1:]
        if line.strip()
    ]
    if len(fields) != 5 or len(set(map(len, fields))) != 1:
        raise source.make_error(header_line, "six header lines must describe every trace")
    titles, _, types, axis_names, units = fields
    widths = [_count_cells(source, header_line + 3, each) for each in types]
    first_line = header_line + header_text.count("\n")
    rows = dict(split_rows(text[match.start() + len(header_text) :], ",", first_line))
    for line_number, cells in rows.items():
        if len(cells) < sum(widths) or any(map(str.strip, cells[sum(widths) :])):
            raise source.make_error(
                line_number, f"{sum(widths)} cells expected, {len(cells)} found"
            )
    if not rows:
        raise source.make_error(None, "holds no data")
    cell_columns, all_lines = zip_longest(*rows.values()), np.array(list(rows))
    blocks = []
    for title, axis_name, unit, width in zip(titles, axis_names, units, widths, strict=True):
        name, assignments = _split_parameters(title.strip(", "))
        labels = _label_cells(name, axis_name, unit, width)
        trace = [next(cell_columns) for _ in labels]
        # A trace with fewer points than the others is padded with empty cells.
        count = len(all_lines)
        while count and not any(cells[count - 1].strip() for cells in trace):
            count -= 1
        columns = [
            parse_column(source, label, cells[:count], all_lines[:count])
            for label, cells in zip(labels, trace, strict=True)
        ]
        if any(values.dtype == object for _, values in columns):
            raise source.make_error(first_line, f"the trace {name} has text in place of numbers")
        if count:
            variables = parse_parameters(source, assignments, keep_text=True)
            blocks.append(RawBlock(header_line, columns, all_lines[:count], variables, 1))
    return merge_curves(blocks)


def _count_cells(source: SourceFile, line_number: int, types: str) -> int:
    """Return the number of cells of a trace whose X and Y have the `types`, such as `Re, Re`."""
    y_type = types.strip(", ").partition(",")[2].strip()
    if y_type.lower() == "re":
        return 2
    if re.fullmatch(r"(?i)(complex|c[mo]?pl?x)? ?(ri|re,? ?im)?", y_type) and y_type:
        return 3
    raise source.make_error(
        line_number, f"the trace type {y_type[:40]!r} is not known; export real and imaginary parts"
    )


def _split_parameters(title: str) -> tuple[str, list[tuple[str, str]]]:
    if len(title) < 2000 and (match := _LEAF_VALUE.fullmatch(title)):
        return match[1], re.findall(r'"([^"]+)" "?([^\s"]+)', match[2])
    if match := _PARAMETER_LIST.fullmatch(title):
        return match[1], re.findall(r"([^\s|,=]+)=([^|,]*)", match[2])
    return title, []


def _label_cells(name: str, axis_names: str, units: str, width: int) -> list[Label]:
    """Return the labels of X and of Y, or of X and the two parts of Y."""
    x_unit, y_unit, *_ = [unit.strip() or None for unit in f"{units},".split(",")]
    x_name = axis_names.rpartition(",")[0].strip()
    # For a family of curves, ViVA may write the trace's own title in place of the sweep's name.
    if x_name in ("", name) or "(" in x_name:
        x_name = _NAMES_BY_UNIT.get((parse_unit(x_unit or "") or (1, ""))[1], "x")
    x_label = parse_label(x_name)._replace(unit=x_unit)
    if width == 2:
        return [x_label, parse_label(name)._replace(unit=y_unit)]
    y_label = parse_complex_label(name)
    return [x_label, *(y_label._replace(form=form, unit=y_unit) for form in ("re", "im"))]
