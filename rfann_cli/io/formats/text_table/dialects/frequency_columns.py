"""Tables with one row for each design, and one column for each frequency."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.io.formats.raw_blocks import RawBlock, check_cell_count
from rfann_cli.io.formats.text_table.cells import NumberFormat, is_number, parse_cell
from rfann_cli.io.formats.text_table.plain import parse_table, read_comments
from rfann_cli.io.formats.text_table.tokenizer import SEPARATORS, is_comment, split_cells
from rfann_cli.io.formats.text_table.trace_numbers import remove_trace_numbers
from rfann_cli.io.labels import Label, make_column_names, parse_label
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import parse_value

_MIN_FREQUENCY_COUNT = 3
_MAX_TITLE_LINES = 20
_FREQUENCY = re.compile(
    r"(?i)(?:^|[ _@(\[:=,;\t\"-])(?<!\d_)(\d+(?:[.,p]\d+)?(?:e[-+]?\d+)?)[ _]?([kMGT]?Hz)(?![a-z/])"
)
_FREQUENCY_AFTER_ENTRY = re.compile(r"(?i)(?<=\b[syz]\d\d)_(?=\d)")
_CONNECTIVE = re.compile(r"(?i)(?:[ _]+at|[ _,]+f(?:req)?)?[ _@:=,]*$")


class _NumericHeader(NamedTuple):
    line_index: int
    separator: str
    names: list[str]
    frequencies: list[tuple[float, str | None]]
    """The value and the unit of each heading after `names`."""


def matches(head: str) -> bool:
    lines = _sample_lines(head.split("\n", 500))
    has_named_frequencies = any(
        line.lower().count("hz") >= _MIN_FREQUENCY_COUNT
        and len(_FREQUENCY.findall(_FREQUENCY_AFTER_ENTRY.sub(" ", line))) >= _MIN_FREQUENCY_COUNT
        for line in lines.values()
    )
    return has_named_frequencies or _find_numeric_header(lines) is not None


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    """Return a row for each frequency of each design, unless the headings are no such sweep."""
    read_comments(source, text)
    lines, quantity = text.split("\n", 500), source.options.wide
    header = (
        None
        if source.options.columns
        else _find_numeric_header(_sample_lines(lines), bool(quantity))
    )
    if header:
        lines[header.line_index] = _format_header(source, header)
        text = "\n".join(lines)
    blocks = list(parse_table(source, text))
    if quantity is not False:
        blocks = [_unpivot_block(source, block) for block in blocks]
    return remove_trace_numbers(source, blocks, is_cst=False)


def _sample_lines(lines: list[str]) -> dict[int, str]:
    """Return the first lines that are not comments, by index."""
    numbered = ((index, line) for index, line in enumerate(lines[:500]) if not is_comment(line))
    return dict(islice(numbered, _MAX_TITLE_LINES))


def _find_numeric_header(lines: dict[int, str], is_expected: bool = False) -> _NumericHeader | None:
    """Return the table's first row, if it has names and then increasing numbers.

    Unless `is_expected`, the next row must have a number under a name, unlike a row label.
    """
    for separator in SEPARATORS:
        rows = [
            (index, split_cells(line, separator))
            for index, line in lines.items()
            if separator in line
        ]
        width = max((len(cells) for _, cells in rows), default=0)
        rows = [(index, cells) for index, cells in rows if 2 * sum(map(bool, cells)) > width]
        if width < _MIN_FREQUENCY_COUNT or len(rows) < 2:
            continue
        (line_index, cells), (_, next_cells) = rows[:2]
        cells = [cell.strip() for cell in cells]
        while not cells[-1] and len(cells) > 1:
            cells.pop()
        name_count = next((i for i, cell in enumerate(cells) if is_number(cell)), len(cells))
        names, frequencies = cells[:name_count], list(_parse_frequencies(cells[name_count:]))
        if not _MIN_FREQUENCY_COUNT <= len(frequencies) == len(cells) - name_count:
            continue
        is_increasing = all(0 <= a < b for (a, _), (b, _) in pairwise(frequencies))
        has_parameter = any(
            name and is_number(cell) for name, cell in zip(names, next_cells, strict=False)
        )
        if is_increasing and (is_expected or has_parameter):
            return _NumericHeader(line_index, separator, names, frequencies)
    return None


def _parse_frequencies(cells: list[str]) -> Iterator[tuple[float, str | None]]:
    for cell in cells:
        try:
            value, unit = parse_cell(cell, NumberFormat("," if "," in cell else "."))
        except ValueError:
            return
        if isinstance(value, float) and unit in (None, "", "Hz"):
            yield value, unit


def _format_header(source: SourceFile, header: _NumericHeader) -> str:
    """Return the header with the quantity and the unit from the options in each heading."""
    quantity, user_unit = source.options.wide, source.get_unit(FREQUENCY)
    has_units = all(unit is not None for _, unit in header.frequencies)
    is_in_hertz = has_units or (not user_unit and header.frequencies[-1][0] >= 1e6)
    if not quantity or not (user_unit or is_in_hertz):
        raise source.make_error(
            header.line_index + 1,
            "this header seems to have one column per frequency; name the quantity in those "
            "columns and give the headings' unit, as in --wide S11_db --unit freq=GHz "
            "(in a config, wide and units)",
        )
    headings = [
        f"{quantity} @ {value!r} {user_unit if unit is None and user_unit else 'Hz'}"
        for value, unit in header.frequencies
    ]
    return header.separator.join(f'"{name}"' for name in [*header.names, *headings])


def _split_frequency(heading: str) -> tuple[str, float] | None:
    """Return the quantity and the frequency in Hz of a `heading` such as `S11_dB_2.4GHz`."""
    heading = _FREQUENCY_AFTER_ENTRY.sub(" ", heading)
    match = _FREQUENCY.search(heading)
    frequency = match and parse_value(f"{re.sub('[,pP]', '.', match[1])} {match[2]}")
    if not match or not frequency:
        return None
    before, after = heading[: match.start()], heading[match.end() :]
    if match[0][0] in "([":
        after = after[1:]
    return (_CONNECTIVE.sub("", before[-300:]) + after).strip(" _:"), frequency.value


def _unpivot_block(source: SourceFile, block: RawBlock) -> RawBlock:
    sweeps = defaultdict[str, dict[float, int]](dict)
    names = make_column_names([label for label, _ in block.columns])
    for index, (label, values) in enumerate(block.columns):
        parts = None if label.variation or values.dtype == object else _split_frequency(label.text)
        if parts and parts[0] and sweeps[parts[0]].setdefault(parts[1], index) != index:
            raise source.make_error(block.header_line, f"two columns are named {label.text}")
    sweeps_by_name = {n: each for n, each in sweeps.items() if len(each) >= _MIN_FREQUENCY_COUNT}
    frequencies = sorted({frequency for each in sweeps_by_name.values() for frequency in each})
    swept_indices = {index for each in sweeps_by_name.values() for index in each.values()}
    # A config that names a column by its frequency needs the table as it is.
    is_named = any(names[index] in source.used_columns for index in swept_indices)
    if not frequencies or is_named or FREQUENCY in names:
        return block
    count, design_count = len(frequencies), len(block.line_numbers)
    check_cell_count(source, count * design_count * (len(names) - len(swept_indices) + len(sweeps)))
    columns = [
        (label, values.repeat(count))
        for index, (label, values) in enumerate(block.columns)
        if index not in swept_indices
    ]
    # The columns before the sweep are the parameters, and any after it are further results.
    parameter_count = min(swept_indices) or len(columns)
    source.metadata_names |= {label.stem for label, values in columns if values.dtype == object}
    sweep = Label(FREQUENCY, FREQUENCY, unit="Hz"), np.tile(frequencies, design_count)
    columns.insert(parameter_count, sweep)
    for heading, indices in sweeps_by_name.items():
        members, label = list(indices.values()), parse_label(heading)
        label = label._replace(unit=label.unit or block.columns[members[0]][0].unit)
        absent = np.full(design_count, np.nan)
        cells = [block.columns[indices[f]][1] if f in indices else absent for f in frequencies]
        columns.append((label, np.stack(cells, 1).ravel()))
        if errors := [
            source.cell_errors[names[i]] for i in members if names[i] in source.cell_errors
        ]:
            source.cell_errors[make_column_names([label])[0]] = min(errors)
    source.add_note(f"read the columns for {count} frequencies as a sweep of {FREQUENCY}")
    line_numbers = block.line_numbers.repeat(count)
    return RawBlock(block.header_line, columns, line_numbers, block.variables, parameter_count + 1)
