"""Reading CITIfile: declared variables and arrays, then their values in row-major order."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.io.columns import build_network_table
from rfann_cli.io.formats.numeric_lines import NumericLines, check_count, parse_count, parse_floats
from rfann_cli.io.labels import LabeledColumn, parse_label
from rfann_cli.io.networks import select_block_names
from rfann_cli.io.source_file import DataBlock, SourceFile
from rfann_cli.io.value_parsing import Quantity
from rfann_cli.rf.conversions import pair_to_complex

_NUMBER_FORMATS = {"RI": "ri", "MAGANGLE": "ma", "MA": "ma", "DBANGLE": "db", "DB": "db", "MAG": ""}
_BEGIN_KEYWORDS = ("VAR_LIST_BEGIN", "SEG_LIST_BEGIN", "BEGIN")
_END_KEYWORDS = ("VAR_LIST_END", "SEG_LIST_END", "END")
_STATEMENT_KEYWORDS = ("VAR", "DATA", "CONSTANT", "SEG", *_BEGIN_KEYWORDS, *_END_KEYWORDS)
_RESERVED_CONSTANTS = ("NBR_OF_PORTS", "NORMALIZATION", "TIME")


class _ValueList(NamedTuple):
    line_number: int
    keyword: str
    """One of `_BEGIN_KEYWORDS`."""
    lines: NumericLines


@dataclass
class _Package:
    """The statements from one CITIFILE keyword to the next."""

    line_number: int
    name: str = ""
    constants: dict[str, Quantity] = field(default_factory=dict)
    variables: list[tuple[str, int]] = field(default_factory=list)
    """The name and point count of each VAR."""
    arrays: list[tuple[str, str]] = field(default_factory=list)
    """The name and number format of each DATA array. The format of a real array is empty."""
    value_lists: list[_ValueList] = field(default_factory=list)

    @property
    def has_s_parameters(self) -> bool:
        return any(parse_label(name).kind == "S" for name, _ in self.arrays)

    def parse_statement(self, source: SourceFile, line_number: int, line: str) -> None:
        keyword, *arguments = line.split()
        match keyword.upper(), arguments:
            case "VAR", [name, _, count]:
                self.variables.append((name, parse_count(source, line_number, count)))
            case "DATA", [name, notation] if notation.upper() in _NUMBER_FORMATS:
                heading = "S[1,1]" if name == "S" else name
                self.arrays.append((heading, _NUMBER_FORMATS[notation.upper()]))
            case "NAME", _:
                self.name = " ".join(arguments)
            case "CONSTANT", [name, *tokens]:
                text = "" if name in _RESERVED_CONSTANTS else " ".join(tokens)
                if quantity := source.parse_parameter(name, text):
                    self.constants[name] = quantity
            case word, _ if word.isidentifier() and word not in _STATEMENT_KEYWORDS:
                # The format's definition requires a reader to skip keywords that it does not know.
                source.add_note(f"skipped the unknown keyword {keyword[:40]}")
            case _:
                raise source.make_error(line_number, f"{line[:40]!r} is not a CITIfile statement")


def read_citi(source: SourceFile, text: str) -> list[DataBlock]:
    """Return one block for each package, except networks that the `network` option excludes."""
    packages = list(_scan_packages(source, text))
    networks = [(each.name, each.constants) for each in packages if each.has_s_parameters]
    excluded_names = {name for name, _ in networks} - select_block_names(source, networks)
    return [
        _build_block(source, package) for package in packages if package.name not in excluded_names
    ]


def _scan_packages(source: SourceFile, text: str) -> Iterator[_Package]:
    package, open_list = None, None
    for line_number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip()) or line.startswith(("#", "!", "COMMENT")):
            continue
        keyword = line.upper()
        if open_list is not None:
            if keyword in _END_KEYWORDS:
                open_list = None
            else:
                open_list.lines.append(line_number, line)
        elif keyword.startswith("CITIFILE"):
            if package:
                yield package
            package = _Package(line_number)
        elif package is None:
            raise source.make_error(line_number, "a CITIfile starts with the keyword CITIFILE")
        elif keyword in _BEGIN_KEYWORDS:
            open_list = _ValueList(line_number, keyword, NumericLines())
            package.value_lists.append(open_list)
        else:
            package.parse_statement(source, line_number, line)
    if open_list is not None:
        raise source.make_error(
            open_list.line_number, "this list has no end; the file is truncated"
        )
    if package:
        yield package


def _build_block(source: SourceFile, package: _Package) -> DataBlock:
    line_number = package.line_number
    axis_lists = [each for each in package.value_lists if each.keyword != "BEGIN"]
    data_lists = [each for each in package.value_lists if each.keyword == "BEGIN"]
    if not package.arrays or not package.variables:
        raise source.make_error(line_number, "holds no data: VAR or DATA is missing")
    check_count(source, line_number, "lists of VAR values", len(package.variables), len(axis_lists))
    check_count(source, line_number, "DATA arrays", len(package.arrays), len(data_lists))
    shape = [point_count for _, point_count in package.variables]
    data_columns = [
        (parse_label(name), _parse_array(source, name, number_format, values, math.prod(shape)))
        for (name, number_format), values in zip(package.arrays, data_lists, strict=True)
    ]
    axis_columns: list[LabeledColumn] = []
    for index, (name, point_count) in enumerate(package.variables):
        axis = _parse_axis(source, axis_lists[index], point_count)
        # np.meshgrid is limited to 32 dimensions.
        values = np.tile(axis.repeat(math.prod(shape[index + 1 :])), math.prod(shape[:index]))
        axis_columns.append((parse_label(name), values))
    line_numbers = np.array(data_lists[0].lines.line_numbers)
    table = build_network_table(source, line_number, axis_columns + data_columns, line_numbers)
    axis_names = tuple(table.columns)[: len(axis_columns)]
    source.declare_inputs(*package.constants, *axis_names)
    swept = (FREQUENCY,) if FREQUENCY in axis_names else axis_names[-1:]
    return DataBlock(replace(table, swept=swept), package.constants)


def _parse_array(
    source: SourceFile, name: str, number_format: str, value_list: _ValueList, point_count: int
) -> Array:
    """Return the (`point_count`,) values of the DATA array `name`."""
    line_number, _, lines = value_list
    check_count(source, line_number, f"values of {name}", point_count, len(lines.line_numbers))
    if not lines.line_numbers:
        raise source.make_error(line_number, "holds no data")
    if number_format:
        # A lone comma is retained, so that it is reported instead of skipped as an empty line.
        pairs = [text.replace(",", " ", 1).strip() or "," for text in lines.texts]
        records, _ = NumericLines(pairs, lines.line_numbers).parse(source).to_records(source, 2)
        values = pair_to_complex(records[:, 0], records[:, 1], number_format)
    else:
        values = _parse_real_values(source, lines)
    is_finite = np.isfinite(values)
    if source.options.non_finite == "refuse" and not is_finite.all():
        raise source.make_error(lines.line_numbers[is_finite.argmin()], f"{name} is not finite")
    return values


def _parse_axis(source: SourceFile, value_list: _ValueList, point_count: int) -> Array:
    """Return the (`point_count`,) values of a VAR, from a list of values or of linear segments."""
    list_start, keyword, lines = value_list
    if keyword == "VAR_LIST_BEGIN":
        check_count(source, list_start, "values", point_count, len(lines.line_numbers))
        return _parse_real_values(source, lines)
    segments = []
    for line_number, text in zip(lines.line_numbers, lines.texts, strict=True):
        if not (match := re.fullmatch(r"(?i)SEG\s+(\S+\s+\S+)\s+(\S+)", text)):
            raise source.make_error(line_number, "a segment is written as: SEG start stop count")
        start, stop = parse_floats(source, line_number, match[1])
        segments.append((start, stop, parse_count(source, line_number, match[2])))
    check_count(source, list_start, "values", point_count, sum(count for _, _, count in segments))
    return np.concatenate([np.linspace(start, stop, count) for start, stop, count in segments])


def _parse_real_values(source: SourceFile, lines: NumericLines) -> Array:
    records, _ = lines.parse(source).to_records(source, 1)
    return records[:, 0]
