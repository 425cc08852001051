"""Reading IC-CAP's MDM: a header that declares the sweeps, then a block per outer sweep point."""

import math
import re
from dataclasses import dataclass, field, replace

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.io.columns import build_network_table
from rfann_cli.io.formats.numeric_lines import NumericLines, check_count, parse_count
from rfann_cli.io.labels import Label, parse_label
from rfann_cli.io.source_file import DataBlock, SourceFile
from rfann_cli.io.value_parsing import Quantity

_UNITS_BY_MODE = {"V": "V", "I": "A", "F": "Hz", "T": "s", "C": "F", "G": "S", "R": "ohm"}
_HEADER_SECTIONS = ("USER_INPUTS", "ICCAP_INPUTS", "ICCAP_OUTPUTS", "ICCAP_VALUES")
_POINT_COUNT_OFFSETS = {"LIN": 4, "LIST": 2, "LOG": 6}
"""By sweep type, the offset from its token to that of the point count."""
_SWEEP_TYPES = (*_POINT_COUNT_OFFSETS, "CON", "SYNC", "LSYNC")


@dataclass
class _Header:
    source: SourceFile
    modes: dict[str, str] = field(default_factory=dict)
    """IC-CAP's mode letter for each input and output, such as V for a voltage."""
    point_counts: dict[str, int | None] = field(default_factory=dict)
    """The length of each sweep; None where it is not declared."""
    constants: dict[str, Quantity] = field(default_factory=dict)

    def parse_line(self, section: str, line_number: int, line: str) -> None:
        name, *tokens = line.split()
        if section == "ICCAP_VALUES":
            quantity = self.source.parse_parameter(name, line.removeprefix(name), is_spice=True)
            if quantity is not None:
                self.source.parameters[name] = quantity
                self.source.metadata_names.add(name)
            return
        if not tokens or not section:
            raise self.source.make_error(
                line_number, f"{line[:40]!r} does not belong in the header"
            )
        self.modes[name] = "" if section == "USER_INPUTS" else tokens[0].upper()
        if section != "ICCAP_OUTPUTS":
            self._parse_input(line_number, name, tokens)

    def get_column_name(self, name: str) -> str:
        return FREQUENCY if self.modes.get(name) == "F" else name

    def parse_variable(self, line_number: int, name: str, text: str) -> Quantity:
        """Return the value `text` of the input `name`, with the unit of its mode."""
        if (quantity := self.source.parse_parameter(name, text, is_spice=True)) is None:
            raise self.source.make_error(
                line_number, f"the value of {name}, {text[:40]!r}, is not a number"
            )
        return Quantity(quantity.value, _UNITS_BY_MODE.get(self.modes.get(name, ""), quantity.unit))

    def parse_heading(self, heading: str) -> Label:
        """Return the label of `heading`, with the matrix kind or the unit of its mode."""
        label = parse_label(heading)
        stem = re.sub(r"^[RI]:|\(\d+,\d+\)$", "", heading)
        mode = self.modes.get(stem, "")
        if label.entry and mode in ("S", "Y", "Z", "H"):
            return label._replace(stem=stem, kind=mode)
        return label._replace(
            stem=self.get_column_name(stem), kind="", unit=_UNITS_BY_MODE.get(mode)
        )

    def _parse_input(self, line_number: int, name: str, tokens: list[str]) -> None:
        sweep_tokens = next(
            (tokens[index:] for index, token in enumerate(tokens) if token in _SWEEP_TYPES), [""]
        )
        sweep_type, column_name = sweep_tokens[0], self.get_column_name(name)
        if sweep_type == "CON" and len(sweep_tokens) > 1:
            self.constants[column_name] = self.parse_variable(line_number, name, sweep_tokens[1])
        elif not sweep_type.endswith("SYNC"):
            offset = _POINT_COUNT_OFFSETS.get(sweep_type, len(sweep_tokens))
            self.point_counts[column_name] = (
                parse_count(self.source, line_number, sweep_tokens[offset])
                if offset < len(sweep_tokens)
                else None
            )


def read_mdm(source: SourceFile, text: str) -> list[DataBlock]:
    """Return one block for each BEGIN_DB section of an MDM file."""
    header, blocks = _Header(source), []
    section, section_start = "", 0
    for line_number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip()) or line[0] == "!":
            continue
        if line in ("BEGIN_HEADER", "BEGIN_DB") and not section:
            section, section_start, header_section = line, line_number, ""
            variables, headings, data_lines = dict(header.constants), list[str](), NumericLines()
        elif section == "BEGIN_HEADER":
            if line == "END_HEADER":
                section = ""
            elif line in _HEADER_SECTIONS:
                header_section = line
            else:
                header.parse_line(header_section, line_number, line)
        elif not section:
            raise source.make_error(line_number, f"{line[:40]!r} is outside BEGIN_DB and END_DB")
        elif line == "END_DB":
            blocks.append(_build_block(header, section_start, variables, headings, data_lines))
            section = ""
        elif headings:
            data_lines.append(line_number, line)
        elif line[0] == "#":
            headings = line[1:].split()
        elif match := re.fullmatch(r"(?:ICCAP|USER)_VAR\s+(\S+)\s+(.+)", line):
            quantity = header.parse_variable(line_number, match[1], match[2])
            variables[header.get_column_name(match[1])] = quantity
        else:
            raise source.make_error(
                line_number, "a line of column names, starting with #, is missing"
            )
    if section:
        raise source.make_error(section_start, f"{section} has no end; the file is truncated")
    # A synchronized input is declared last, so that it is the one found to be redundant.
    source.declare_inputs(*header.point_counts)
    source.declare_inputs(*(name for block in blocks for name in block.variables))
    if blocks:
        outer_counts = [
            count for name, count in header.point_counts.items() if name not in blocks[0].table
        ]
        declared_count = None if None in outer_counts else math.prod(filter(None, outer_counts))
        check_count(source, section_start, "blocks", declared_count, len(blocks))
    return blocks


def _build_block(
    header: _Header,
    line_number: int,
    variables: dict[str, Quantity],
    headings: list[str],
    data_lines: NumericLines,
) -> DataBlock:
    source = header.source
    if not data_lines.line_numbers:
        raise source.make_error(line_number, "this block holds no data")
    records, line_numbers = data_lines.parse(source).to_records(source, len(headings))
    labels = [header.parse_heading(heading) for heading in headings]
    check_count(source, line_number, "rows", header.point_counts.get(labels[0].stem), len(records))
    columns = list(zip(labels, records.T, strict=True))
    table = build_network_table(source, line_number, columns, line_numbers)
    for name in header.point_counts:
        if name not in table and name not in variables:
            raise source.make_error(line_number, f"this block gives no value for {name}")
    return DataBlock(replace(table, swept=tuple(table.columns)[:1]), variables)
