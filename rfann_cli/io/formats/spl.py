"""Reading a load-pull sweep plan, `.spl`: a table of power sweeps for each frequency."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.io.formats.numeric_lines import FLOAT_TOKEN, NumericLines
from rfann_cli.io.formats.raw_blocks import RawBlock, build_blocks
from rfann_cli.io.formatting import format_count
from rfann_cli.io.labels import Label, LabeledColumn, parse_label
from rfann_cli.io.source_file import DataBlock, SourceFile
from rfann_cli.io.value_parsing import Quantity, parse_value

SIGNATURE = r"Number of Frequencies\s*=.*\n(?:.*\n){0,20}?[ \t]*VAR\s*=\s*<"
_REFLECTION = re.compile(r"(?i)gamma_(src|ld)\d+")
"""A column that takes two cells, the real and the imaginary part."""


@dataclass
class _Section:
    header_line: int
    headings: list[str]
    frequency: Quantity | None
    lines: NumericLines = field(default_factory=NumericLines)
    invalid_count: int = 0


def read_spl(source: SourceFile, text: str) -> list[DataBlock]:
    """Return the valid points. The reflections and the swept variables are the inputs."""
    sections = list(_scan_sections(source, text))
    if not sections:
        raise source.make_error(None, "has no line of column names that starts with 'valid'")
    preamble = "\n".join(text.split("\n", sections[0].header_line)[:-1])
    _check_point_count(source, preamble, sections)
    variables = tuple(name.lower() for name in re.findall(r"(?i)VAR\s*=\s*<([^<>]+)>", preamble))
    if invalid_count := sum(section.invalid_count for section in sections):
        source.add_note(f"skipped {format_count(invalid_count, 'point')} that are not valid")
    blocks = [_build_block(source, each, variables) for each in sections if each.lines.texts]
    return build_blocks(source, blocks)


def _scan_sections(source: SourceFile, text: str) -> Iterator[_Section]:
    section, frequency, headings = None, None, []
    for line_number, line in enumerate(text.split("\n"), 1):
        if not (line := line.partition("!")[0].strip()):
            continue
        first_token = line.split(maxsplit=1)[0]
        if match := re.fullmatch(r"(?i)freq\s*=(.*)", line):
            section, frequency = None, parse_value(match[1])
            if frequency is None or frequency.unit != "Hz":
                raise source.make_error(line_number, "a line such as 'Freq = 2 GHz' was expected")
        elif first_token.lower() == "valid":
            headings = line.split()[1:]
            yield (section := _Section(line_number, headings, frequency))
        elif headings and "=" not in line:
            if section is None:
                yield (section := _Section(line_number, headings, frequency))
            if first_token == "0":
                section.invalid_count += 1
            else:
                section.lines.append(line_number, line)


def _check_point_count(source: SourceFile, preamble: str, sections: list[_Section]) -> None:
    """Warn of missing points. Each numeric line has a frequency, then the length of each sweep."""
    rows = [line.split() for line in preamble.split("\n")]
    declared_count = sum(
        math.prod(map(float, row[1:]))
        for row in rows
        if len(row) > 1 and FLOAT_TOKEN.fullmatch(row[0]) and all(map(str.isdecimal, row[1:]))
    )
    actual_count = sum(len(each.lines.texts) + each.invalid_count for each in sections)
    if actual_count < declared_count:
        source.add_warning(
            f"{declared_count:.0f} points declared, {actual_count} found; "
            "the file is truncated, or some power sweeps stopped early"
        )


def _build_block(source: SourceFile, section: _Section, variables: tuple[str, ...]) -> RawBlock:
    width = (
        1 + len(section.headings) + sum(bool(_REFLECTION.fullmatch(h)) for h in section.headings)
    )
    records, line_numbers = section.lines.parse(source).to_records(source, width)
    cells = iter(records.T[1:])
    frequency: list[LabeledColumn] = []
    reflections, sweeps, results = [], [], []
    if section.frequency:
        values = np.full(len(records), section.frequency.value)
        frequency = [(Label(FREQUENCY, FREQUENCY, unit="Hz"), values)]
    for heading in section.headings:
        label = parse_label(heading)
        if _REFLECTION.fullmatch(heading):
            reflections += [(label._replace(form=form), next(cells)) for form in ("re", "im")]
        elif label.stem == FREQUENCY:
            column = label._replace(unit=label.unit or "GHz"), next(cells)
            frequency = frequency or [column]
        elif heading.lower().startswith(variables):
            sweeps.append((label, next(cells)))
        else:
            results.append((label, next(cells)))
    inputs = frequency + reflections + sweeps
    return RawBlock(section.header_line, inputs + results, line_numbers, {}, len(inputs))
