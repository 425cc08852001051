"""ngspice's `wrdata`, which repeats the scale, and gives both parts of a vector the same name."""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.raw_blocks import RawBlock
from rfann_cli.io.formats.spice_vectors import apply_port_impedances, parse_vector_label
from rfann_cli.io.formats.sweeps import add_outer_sweep, number_sweeps
from rfann_cli.io.formats.text_table.plain import parse_table, read_comments
from rfann_cli.io.labels import LabeledColumn, parse_label
from rfann_cli.io.source_file import SourceFile

_MAX_TITLE_LINES = 20
_NUMBER = r"-?\d\.\d{6,}e[-+]\d+"
_NAMED_ROW = re.compile(rf"(?m)^[ \t]*([^\W\d].*)\n\s*{_NUMBER}(?:[ \t]+{_NUMBER})++[ \t]*$")
_UNNAMED_ROW = re.compile(rf"(?=[ -])(?: *{_NUMBER} ){{2,}}+\n")
"""The padding, which includes a space at the end, distinguishes it from other programs' tables."""


def matches(head: str) -> bool:
    if _UNNAMED_ROW.match(head):
        return True
    match = _NAMED_ROW.search("\n".join(head.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]))
    if not match:
        return False
    names = match[1].split()
    return len(set(names)) < len(names) and len(match[0].split()) == 2 * len(names)


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    """Return the scale once, and each vector as one real or complex column."""
    read_comments(source, text)
    first_row = _UNNAMED_ROW.match(text)
    if first_row and len(source.options.columns) == len(first_row[0].split()):
        names = source.options.columns
        if len(set(names)) == len(names):
            return list(parse_table(source, text))
    blocks = []
    for block in _parse_cells(source, text, first_row[0] if first_row else ""):
        columns = apply_port_impedances(source, list(_merge_named(source, block)))
        block = block._replace(columns=columns, input_count=int(len(block.line_numbers) > 1))
        blocks.append(add_outer_sweep(source, block, number_sweeps(columns[0][1])))
    return blocks


def _parse_cells(source: SourceFile, text: str, first_row: str) -> Iterator[RawBlock]:
    """Yield the table. Without a header, the option `columns` names the scale and each vector."""
    options, width = source.options, len(first_row.split())
    if not first_row or len(options.columns) == width:
        yield from parse_table(source, text)
        return
    source.options = options.model_copy(
        update={"columns": [f"column {n + 1}" for n in range(width)]}
    )
    blocks = list(parse_table(source, text))
    source.options = options
    for block in blocks:
        cells = [values for _, values in block.columns]
        widths = _measure_vectors(cells)
        if not widths or len(options.columns) != 1 + len(widths):
            vectors = f", or the scale and each of the {len(widths)} vectors" if widths else ""
            raise source.make_error(
                1,
                "this is ngspice's wrdata without a header; put `set wr_vecnames` before wrdata, "
                f"or name the {width} cells of a row{vectors} as columns",
            )
        scale, *names = options.columns
        headings = [
            each for name, n in zip(names, widths, strict=True) for each in [scale, *[name] * n]
        ]
        yield block._replace(columns=list(zip(map(parse_label, headings), cells, strict=True)))


def _measure_vectors(cells: list[Array]) -> list[int]:
    """Return the number of parts of each vector; empty unless each follows a copy of the scale."""
    is_scale = [np.array_equal(values, cells[0]) for values in cells] + [True, False, False]
    widths, index = [], 0
    while index < len(cells):
        widths.append(1 if is_scale[index + 2] else 2)
        index += 1 + widths[-1]
        if not is_scale[index]:
            return []
    return widths


def _merge_named(source: SourceFile, block: RawBlock) -> Iterator[LabeledColumn]:
    scale_label, scale = block.columns[0]
    yield scale_label._replace(unit="Hz") if scale_label.text == "frequency" else scale_label, scale
    for heading, group in groupby(block.columns[1:], lambda column: column[0].text):
        parts = [values for _, values in group]
        if heading == scale_label.text:
            if not np.array_equal(parts[0], scale):
                raise source.make_error(
                    block.header_line,
                    f"the vectors differ in {heading}; write each to its own file",
                )
        elif len(parts) == 2 and parts[0].dtype == parts[1].dtype == float:
            yield parse_vector_label(heading, is_complex=True), parts[0] + 1j * parts[1]
        else:
            yield from ((parse_label(heading), values) for values in parts)
