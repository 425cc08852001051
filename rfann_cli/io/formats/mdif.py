"""Reading MDIF in ADS's or AWR's dialect: `VAR` lines, then blocks with a `%` line of headings."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, format_part_names
from rfann_cli.data.table import Array, Table
from rfann_cli.io.columns import build_network_table
from rfann_cli.io.formats.comments import parse_parameters
from rfann_cli.io.formats.mdif_fields import (
    MAX_UNWRAPPED_WIDTH,
    TYPE_SUFFIX,
    parse_field,
    parse_fields,
)
from rfann_cli.io.formats.mdif_template import read_template, split_template
from rfann_cli.io.formats.numeric_lines import FLOAT_TOKEN, NumericLines
from rfann_cli.io.formats.option_line import (
    NOISE_RECORD_WIDTH,
    OptionLine,
    merge_noise_table,
    parse_option_line,
)
from rfann_cli.io.labels import parse_label
from rfann_cli.io.networks import check_hybrid_port_count, renormalize_matrices, select_block_names
from rfann_cli.io.source_file import DataBlock, Parameter, SourceFile
from rfann_cli.io.value_parsing import Quantity
from rfann_cli.rf.conversions import pair_to_complex
from rfann_cli.rf.ports import from_matrices
from rfann_cli.rf.renormalization import convert_normalized_to_s

_VARIABLE = re.compile(rf"(?i:VAR)\s+([^\s=]+?){TYPE_SUFFIX}?\s*=(.*)")
_ATTRIBUTE = re.compile(
    rf'(?<![^\s#])([^\s=#(]++){TYPE_SUFFIX}?\s*=\s*("[^"]*"|.+?(?=\s+\S+\s*=|$))'
)
_X_PARAMETER_METADATA = ("xparamattributes", "xparamportdata")
_COMMENT = re.compile(r'("[^"]*")|!.*')
_ENTRY_HEADING = re.compile(r"n(?:([1-9])([1-9])|([1-9]\d{0,5})_([1-9]\d{0,5}))x")
_S_HEADING = re.compile(r"(?i)\bS[(\[]\d")
_OPTION_WRAPPER = re.compile(r"(?i)^#\s*(AC\s*)?\(|\)$|\bFC\s+1(\.0*)?\s+0(\.0*)?(?![\d.])")
"""Options may be enclosed in `( )` or `AC( )`, with `FC 1 0` for no frequency conversion."""
_NOISE_HEADINGS = ["f", "nfmin", "n11x", "n11y", "rn"]


@dataclass
class _Block:
    """The lines from BEGIN to END, with the variables that were set before them."""

    name: str
    line_number: int
    variables: dict[str, Parameter]
    text_variables: dict[str, str]
    """The text of each variable; empty for a numeric one."""
    option_line: OptionLine | None = None
    headings: list[str] = field(default_factory=list)
    has_wrapped_headings: bool = False
    data_lines: NumericLines = field(default_factory=NumericLines)

    def require_data(self, source: SourceFile) -> None:
        if not self.headings or not self.data_lines.line_numbers:
            raise source.make_error(
                self.line_number, "this block has no % line of column names, or no data"
            )

    def parse_records(self, source: SourceFile, width: int) -> tuple[Array, Array]:
        """Return a (records, `width`) array, and the line number of each record."""
        self.require_data(source)
        allow_wrapping = self.has_wrapped_headings or width > MAX_UNWRAPPED_WIDTH
        return self.data_lines.parse(source).to_records(source, width, allow_wrapping)


def read_mdif(source: SourceFile, text: str) -> list[DataBlock]:
    """Return the blocks of an MDIF file. A noise block is merged into the network before it."""
    text, template = split_template(text)
    blocks = [block for block in _scan_blocks(source, text) if not _read_metadata(source, block)]
    blocks = _select_blocks(source, blocks)
    _check_variables(source, blocks)
    results: list[DataBlock] = []
    for block in blocks:
        source.declare_inputs(*block.variables)
        if block.name.upper() == "NDATA":
            table = _build_noise_table(source, block)
            is_same_design = results and results[-1].variables == block.variables
            if is_same_design and FREQUENCY in results[-1].table:
                table = merge_noise_table(results.pop().table, table)
        else:
            if block.option_line:
                table = _build_acdata_table(source, block, block.option_line)
            else:
                table = _build_generic_table(source, block)
            source.declare_inputs(*table.swept)
        results.append(DataBlock(table, block.variables))
    if template:
        results.append(read_template(source, template, text.count("\n") + 1))
    return results


def _read_metadata(source: SourceFile, block: _Block) -> bool:
    """Return whether `block` describes the other blocks. AWR's header gives them parameters."""
    if block.name.lower() in _X_PARAMETER_METADATA:
        source.add_note(f"skipped the X-parameter block {block.name}")
        return True
    if block.name.upper() != "HEADER" or len(block.data_lines.texts) != 1:
        return False
    table = _build_generic_table(source, block)
    for name in table.columns:
        if name.lower() != "index" and name not in table.options:
            source.parameters[name] = Quantity(float(table[name][0]), table.get_unit(name) or None)
    return True


def _scan_blocks(source: SourceFile, text: str) -> Iterator[_Block]:
    variables: dict[str, Parameter] = {}
    text_variables: dict[str, str] = {}
    block = None
    unterminated_line_number = 0
    for line_number, line in enumerate(text.split("\n"), 1):
        line = (_COMMENT.sub(r"\1", line) if "!" in line else line).strip()
        keyword = line.split(maxsplit=1)[0].upper() if line[:1].isalpha() else ""
        if not line or keyword == "REM":
            continue
        if block is None and (match := _VARIABLE.fullmatch(line)):
            name, value = match[1].strip('"'), match[3].strip(' \t"')
            variables.pop(name, None)
            variables |= _parse_variable(source, name, value)
            text_variables[name] = value if isinstance(variables.get(name), str) else ""
            unterminated_line_number = line_number
        elif block is None and keyword == "BEGIN":
            block = _Block(line[5:].strip(), line_number, dict(variables), dict(text_variables))
            unterminated_line_number = line_number
        elif block is None:
            raise source.make_error(line_number, f"VAR or BEGIN was expected, not {line[:40]!r}")
        elif keyword == "END":
            yield block
            block, unterminated_line_number = None, 0
        elif keyword in ("VAR", "BEGIN"):
            raise source.make_error(block.line_number, "this block has no END")
        elif line[0] == "%" and not block.data_lines.line_numbers:
            block.has_wrapped_headings = bool(block.headings)
            block.headings += line[1:].split()
        elif line[0] == "#" and "=" in line and len(line) < 10_000:
            # An attribute is as likely a result or a remark as an independent variable.
            for name, _, value in _ATTRIBUTE.findall(line):
                source.metadata_names.add(name)
                block.variables |= _parse_variable(source, name, value)
        elif line[0] == "#" and not block.data_lines.line_numbers:
            options = _OPTION_WRAPPER.sub("", line)
            block.option_line = parse_option_line(source, line_number, options)
        else:
            block.data_lines.append(line_number, line)
    if unterminated_line_number:
        raise source.make_error(unterminated_line_number, "no END follows; the file is truncated")


def _parse_variable(source: SourceFile, name: str, text: str) -> dict[str, Parameter]:
    """Return a number, a text, or the two parts of a complex number."""
    if len(parts := text.split()) == 2 and all(map(FLOAT_TOKEN.fullmatch, parts)):
        return parse_parameters(source, zip(format_part_names(name), parts, strict=True))
    parameters = parse_parameters(source, [(name, text)], keep_text=True)
    if isinstance(parameters.get(name), str):
        source.metadata_names.add(name)  # it may be a date or a file name
    return parameters


def _check_variables(source: SourceFile, blocks: list[_Block]) -> None:
    """Raise if a block lacks a variable that a later one with the same name and headings has."""
    first_blocks: dict[tuple[str, ...], _Block] = {}
    for block in blocks:
        first = first_blocks.setdefault((block.name, *block.headings), block)
        if missing := block.text_variables.keys() - first.text_variables.keys():
            raise source.make_error(
                first.line_number,
                f"this block has no value for {min(missing)}, unlike that at line "
                f"{block.line_number}; add a VAR line before it",
            )


def _select_blocks(source: SourceFile, blocks: list[_Block]) -> list[_Block]:
    """Return `blocks` without the data sets that the `network` option does not select.

    A data set is named by its text variables, such as a process corner, or else by its block name.
    """
    assignments = {item for block in blocks for item in block.text_variables.items()}
    value_counts = Counter(name for name, _ in assignments)
    varying_names = sorted(name for name, count in value_counts.items() if count > 1)
    set_names: dict[int, str] = {}
    for index, block in enumerate(blocks):
        if varying_names:
            texts = [block.text_variables.get(name, "") for name in varying_names]
            set_names[index] = "/".join(texts)
        elif _S_HEADING.search(" ".join(block.headings)):
            set_names[index] = block.name
    candidates = [(name, blocks[index].variables) for index, name in set_names.items()]
    excluded_names = set(set_names.values()) - select_block_names(source, candidates)
    return [
        block for index, block in enumerate(blocks) if set_names.get(index) not in excluded_names
    ]


def _build_generic_table(source: SourceFile, block: _Block) -> Table:
    """Return a block without an option line, whose headings give each column's type."""
    if any(_ENTRY_HEADING.fullmatch(heading.lower()) for heading in block.headings):
        raise source.make_error(
            block.line_number, "an option line such as '# GHz S MA R 50' is missing"
        )
    block.require_data(source)
    fields = [parse_field(heading) for heading in block.headings]
    columns, line_numbers = parse_fields(
        source, fields, block.data_lines, block.has_wrapped_headings
    )
    table = build_network_table(source, block.line_number, columns, line_numbers)
    return replace(table, swept=tuple(table.columns)[:1])


def _build_acdata_table(source: SourceFile, block: _Block, option_line: OptionLine) -> Table:
    """Return the S-parameters of a block with an option line."""
    block = replace(block, headings=list(_expand_entry_headings(block.headings)))
    records, line_numbers = block.parse_records(source, len(block.headings))
    x_indices, y_indices = _find_entry_indices(source, block)
    port_count = math.isqrt(len(x_indices))
    kind, resistances = option_line.kind, np.array(option_line.resistances)
    source.check_port_count(block.line_number, port_count)
    check_hybrid_port_count(source, block.line_number, kind, port_count)
    if len(resistances) not in (1, port_count):
        raise source.make_error(block.line_number, f"R needs one value or {port_count}")
    entries = option_line.to_complex(
        source, records[:, x_indices], records[:, y_indices], line_numbers
    )
    matrices = entries.reshape(-1, port_count, port_count)
    if kind == "S":
        s = renormalize_matrices(source, matrices, resistances, "power")
    else:
        if (resistances != 1).any():
            source.add_warning(f"read {kind} as normalized to R; for SI values, write R 1")
        s = convert_normalized_to_s(matrices, kind, resistances, source.options.reference)
    return option_line.build_table(source, records, line_numbers, from_matrices(s))


def _find_entry_indices(source: SourceFile, block: _Block) -> Array:
    """Return the (2, entries) record indices of each entry's x and y parts, in row-major order."""
    headings = [heading.lower() for heading in block.headings]
    indices_by_entry = {}
    for index, heading in enumerate(headings):
        y_heading = heading.removesuffix("x") + "y"
        if (match := _ENTRY_HEADING.fullmatch(heading)) and y_heading in headings:
            entry = tuple(int(port) for port in match.groups() if port)
            indices_by_entry[entry] = index, headings.index(y_heading)
    port_count = max(map(max, indices_by_entry), default=1)
    is_complete = len(headings) == 1 + 2 * len(indices_by_entry) == 1 + 2 * port_count**2
    if not (is_complete and re.fullmatch(rf"f(req)?{TYPE_SUFFIX}?", headings[0])):
        raise source.make_error(
            block.line_number, "the % line must name F and every entry: n11x n11y ..."
        )
    return np.array([indices_by_entry[entry] for entry in sorted(indices_by_entry)]).T


def _expand_entry_headings(headings: list[str]) -> Iterator[str]:
    """Yield `headings`, with one such as `S21` or `S[2,1](complex)` replaced by `n2_1x n2_1y`."""
    for heading in headings:
        label = parse_label(re.sub(f"{TYPE_SUFFIX}$", "", heading))
        if label.kind and label.entry and not label.form:
            row, column = label.entry
            yield from (f"n{row + 1}_{column + 1}{part}" for part in "xy")
        else:
            yield heading


def _build_noise_table(source: SourceFile, block: _Block) -> Table:
    records, line_numbers = block.parse_records(source, NOISE_RECORD_WIDTH)
    headings = [heading.lower() for heading in block.headings]
    if block.option_line is None or sorted(headings) != sorted(_NOISE_HEADINGS):
        raise source.make_error(
            block.line_number, "NDATA needs an option line and '% F nfmin n11x n11y rn'"
        )
    records = records[:, [headings.index(heading) for heading in _NOISE_HEADINGS]]
    gamma_opt = pair_to_complex(records[:, 2], records[:, 3], block.option_line.number_format)
    records[:, 2], records[:, 3] = np.abs(gamma_opt), np.angle(gamma_opt, deg=True)
    return block.option_line.build_noise_table(source, records, line_numbers)
