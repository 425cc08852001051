"""Reading Touchstone 1.0, 1.1, 2.0 and 2.1, with the port impedances that HFSS adds as comments."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.io.formats.comments import parse_comment_parameters
from rfann_cli.io.formats.numeric_lines import (
    FLOAT_TOKEN,
    NumericLines,
    ParsedLines,
    check_count,
    parse_count,
    parse_floats,
)
from rfann_cli.io.formats.option_line import (
    NOISE_RECORD_WIDTH,
    OptionLine,
    merge_noise_table,
    parse_option_line,
    pop_impedances,
)
from rfann_cli.io.networks import check_hybrid_port_count, renormalize_matrices
from rfann_cli.io.source_file import MAX_PORTS, DataBlock, SourceFile
from rfann_cli.rf import conversions, mixed_mode
from rfann_cli.rf.conversions import WaveDefinition
from rfann_cli.rf.ports import format_entry_name, from_matrices
from rfann_cli.rf.renormalization import convert_normalized_to_s

SUFFIX = re.compile(r"\.[syzhg](\d{1,6})p", re.IGNORECASE)
"""The file suffix of version 1, which states the port count."""
_NOT_RENORMALIZED = re.compile(r"(?i)\s*(data is )?not renormali[sz]ed")
_PORT_IMPEDANCE = re.compile(r"(?i)\s*port impedance(.*)")
_LIST_KEYWORDS = ("reference", "mixed-mode order")
_CHOICE_KEYWORDS = {
    "version": ("2.0", "2.1"),
    "two-port data order": ("12_21", "21_12"),
    "matrix format": ("full", "lower", "upper"),
}
_COUNT_KEYWORDS = ("number of ports", "number of frequencies", "number of noise frequencies")
_SECTION_KEYWORDS = ("network data", "noise data", "begin information", "end information", "end")
_KEYWORDS = (*_LIST_KEYWORDS, *_CHOICE_KEYWORDS, *_COUNT_KEYWORDS, *_SECTION_KEYWORDS)


def read_touchstone(source: SourceFile, text: str) -> list[DataBlock]:
    """Return the one block of a Touchstone file: its S-parameters and any noise parameters."""
    sections = _Sections(source)
    sections.scan(text)
    option_line = sections.option_line
    if option_line is None or not sections.network_lines.line_numbers:
        raise source.make_error(None, "holds no data")
    if sections.keywords and sections.get_choice("version") is None:
        first_keyword = min(sections.keywords.values())
        raise source.make_error(first_keyword.line_number, "keywords need a [Version] line")
    source.parameters = parse_comment_parameters(source, sections.header_comments)

    network = sections.network_lines.parse(source)
    port_count = _determine_port_count(sections, network)
    noise = sections.noise_lines.parse(source) if sections.noise_lines.line_numbers else None
    ends_with_noise = network.value_counts[-1] == NOISE_RECORD_WIDTH
    if port_count == 2 and not sections.is_version_2 and ends_with_noise:
        network, noise = _split_noise_lines(network)
    table = _build_network_table(sections, option_line, network, port_count)

    sections.check_declared_count("noise frequencies", len(noise.line_numbers) if noise else 0)
    if noise:
        records, line_numbers = noise.to_records(source, NOISE_RECORD_WIDTH)
        if port_count != 2:
            raise source.make_error(line_numbers[0], "only a two-port can have noise data")
        noise_table = option_line.build_noise_table(
            source, records, line_numbers, is_rn_normalized=not sections.is_version_2
        )
        table = merge_noise_table(table, noise_table)
    return [DataBlock(table, {})]


class _Line(NamedTuple):
    line_number: int
    text: str


@dataclass
class _Sections:
    """The lines of a file, classified as option line, keywords, comments and data."""

    source: SourceFile
    option_line: OptionLine | None = None
    bare_resistance_line: int | None = None
    """The number of the option line, if its R has no value."""
    keywords: dict[str, _Line] = field(default_factory=dict)
    """The argument of each keyword, by its lowercase name."""
    comments: list[_Line] = field(default_factory=list)
    network_lines: NumericLines = field(default_factory=NumericLines)
    noise_lines: NumericLines = field(default_factory=NumericLines)

    @property
    def is_version_2(self) -> bool:
        return bool(self.keywords)

    @property
    def matrix_format(self) -> str:
        return self.get_choice("matrix format") or "full"

    @property
    def header_comments(self) -> list[str]:
        data_start = self.network_lines.line_numbers[0]
        return [text for line_number, text in self.comments if line_number < data_start]

    def scan(self, text: str) -> None:
        section = ""
        for line_number, line in _split_lines(text):
            if "!" in line:
                line, _, comment = line.partition("!")
                self.comments.append(_Line(line_number, comment))
            if not (line := line.strip()):
                continue
            if section == "network data" and line[0] not in "#[":
                self.network_lines.append(line_number, line)
            else:
                section = self._scan_line(section, line_number, line)

    def get_choice(self, keyword: str) -> str | None:
        """Return the validated, lowercase argument of `keyword`, or None if it is absent."""
        if keyword not in self.keywords:
            return None
        line_number, argument = self.keywords[keyword]
        choices = _CHOICE_KEYWORDS[keyword]
        if argument.lower() not in choices:
            raise self.source.make_error(line_number, f"[{keyword}] must be {' or '.join(choices)}")
        return argument.lower()

    def check_declared_count(self, noun: str, actual_count: int) -> None:
        """Raise if the keyword `[Number of <noun>]` is present and differs from `actual_count`."""
        if argument := self.keywords.get(f"number of {noun}"):
            declared_count = parse_count(self.source, *argument)
            check_count(self.source, argument.line_number, noun, declared_count, actual_count)

    def _scan_line(self, section: str, line_number: int, line: str) -> str:
        """Classify a `line` of `section`, and return the section of the next line."""
        source = self.source
        keyword, _, argument = line[1:].partition("]") if line[0] == "[" else ("", "", "")
        keyword = " ".join(keyword.lower().replace("_", " ").split())
        if section == "end":
            raise source.make_error(line_number, "there is more data after [End]")
        if section == "begin information":
            return "" if keyword == "end information" else section
        if line[0] == "[":
            if keyword not in _KEYWORDS or keyword in self.keywords:
                raise source.make_error(
                    line_number, f"the keyword [{keyword[:40]}] is unknown or repeated"
                )
            if keyword in _SECTION_KEYWORDS and argument.strip():
                raise source.make_error(line_number, f"[{keyword}] must stand alone on its line")
            self.keywords[keyword] = _Line(line_number, argument.strip())
            return keyword
        if line[0] == "#" and self.option_line is None:
            # scikit-rf writes R without a value where comments give the impedances.
            options, bare_count = re.subn(r"(?i)\sR$", "", line)
            self.bare_resistance_line = line_number if bare_count else None
            self.option_line = parse_option_line(source, line_number, options)
        elif line[0] == "#":
            source.add_warning(
                f"line {line_number}: ignored a second option line, as the format specifies"
            )
        elif section in _LIST_KEYWORDS:
            start, argument = self.keywords[section]
            if len(argument) > 100 * MAX_PORTS:
                raise source.make_error(
                    line_number, f"[{section}] does not end; is [Network Data] missing?"
                )
            self.keywords[section] = _Line(start, f"{argument} {line}")
        elif self.option_line is None:
            raise source.make_error(
                line_number, "an option line such as '# GHz S MA R 50' must come first"
            )
        elif section == "noise data":
            self.noise_lines.append(line_number, line)
        else:
            self.network_lines.append(line_number, line)
            return "network data"
        return section


def _split_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines. For speed, the numeric lines that end most files are one item."""
    end_keyword = re.search(r"(?i)\n\[end\]\s*$", text[-20:])
    data_end = len(text) - len(end_keyword[0] if end_keyword else "")
    last_marker = max(text.rfind(marker, 0, data_end) for marker in "!#[")
    data_start = text.find("\n", last_marker, data_end)
    if data_start < 0 or not text[data_start + 1 : data_start + 40].strip(" \t")[:1].isdigit():
        yield from enumerate(text.split("\n"), 1)
        return
    yield from enumerate([*text[:data_start].split("\n"), text[data_start + 1 : data_end]], 1)
    if data_end < len(text):
        yield from enumerate(text[data_end + 1 :].split("\n"), text.count("\n", 0, data_end) + 2)


def _determine_port_count(sections: _Sections, network: ParsedLines) -> int:
    """Return the declared port count, or the one that the first record's length implies."""
    source = sections.source
    suffix = SUFFIX.fullmatch(source.path.suffix)
    if argument := sections.keywords.get("number of ports"):
        port_count = parse_count(source, *argument)
    elif sections.is_version_2:
        raise source.make_error(None, "[Number of Ports] is missing")
    else:
        # Only the first line of a record, which has the frequency, holds an odd number of values.
        record_starts = np.flatnonzero(network.value_counts % 2)
        line_count = record_starts[1] if len(record_starts) > 1 else len(network.value_counts)
        width = int(network.value_counts[:line_count].sum())
        port_count = math.isqrt(width // 2)
        if suffix and (width != 1 + 2 * port_count**2 or not port_count):
            port_count = int(suffix[1])
    if suffix and int(suffix[1]) != port_count:
        raise source.make_error(
            network.line_numbers[0],
            f"wrong port count: the name says {suffix[1]} ports, but the data has {port_count}",
        )
    source.check_port_count(network.line_numbers[0], port_count)
    return port_count


def _split_noise_lines(lines: ParsedLines) -> tuple[ParsedLines, ParsedLines | None]:
    """Return the network lines of a version 1 file, and its trailing noise lines if any."""
    network_indices = np.flatnonzero(lines.value_counts != NOISE_RECORD_WIDTH)
    network_line_count = int(network_indices.max(initial=-1)) + 1
    network, noise = lines.split(network_line_count)
    # A truncated last record may also have five values, but its frequency exceeds the previous one.
    if not network_line_count or noise.values[0] > network.values[-network.value_counts[-1]]:
        return lines, None
    return network, noise


def _build_network_table(
    sections: _Sections, option_line: OptionLine, network: ParsedLines, port_count: int
) -> Table:
    source = sections.source
    is_full = sections.matrix_format == "full"
    entry_count = port_count**2 if is_full else port_count * (port_count + 1) // 2
    records, line_numbers = network.to_records(
        source, 1 + 2 * entry_count, allow_wrapping=sections.is_version_2 or port_count > 2
    )
    sections.check_declared_count("frequencies", len(records))
    odd_length_lines = network.line_numbers[network.value_counts % 2 == 1]
    if not sections.is_version_2 and len(odd_length_lines) != len(records):
        raise source.make_error(
            np.setxor1d(odd_length_lines, line_numbers)[0],
            "a number is missing from a pair, or a line from a record",
        )
    check_hybrid_port_count(source, None, option_line.kind, port_count)
    entries = option_line.to_complex(source, records[:, 1::2], records[:, 2::2], line_numbers)
    matrices = _arrange_matrices(sections, entries, port_count)
    impedances = _determine_port_impedances(sections, option_line, line_numbers, port_count)
    if mode_order := sections.keywords.get("mixed-mode order"):
        columns = _convert_mixed_mode(source, mode_order, option_line.kind, matrices, impedances)
    else:
        columns = from_matrices(_convert_to_s(sections, option_line, matrices, impedances))
    return option_line.build_table(source, records, line_numbers, columns)


def _arrange_matrices(sections: _Sections, entries: Array, port_count: int) -> Array:
    """Return (frequencies, ports, ports) matrices from (frequencies, entries) in file order."""
    matrix_format, order = sections.matrix_format, sections.get_choice("two-port data order")
    if matrix_format != "full":
        triangle_indices = np.tril_indices if matrix_format == "lower" else np.triu_indices
        rows, columns = triangle_indices(port_count)
        matrices = np.empty((len(entries), port_count, port_count), complex)
        matrices[:, rows, columns] = matrices[:, columns, rows] = entries
        return matrices
    if port_count == 2 and sections.is_version_2 and order is None:
        raise sections.source.make_error(
            None, "without [Two-Port Data Order], the order of S21 and S12 is ambiguous"
        )
    matrices = entries.reshape(-1, port_count, port_count)
    return matrices.mT if port_count == 2 and order != "12_21" else matrices


def _convert_to_s(
    sections: _Sections, option_line: OptionLine, matrices: Array, impedances: Array
) -> Array:
    """Return single-ended `matrices` as S-parameters at the `reference` option."""
    source, kind = sections.source, option_line.kind
    if kind == "S":
        return renormalize_matrices(source, matrices, impedances, _find_wave_definition(sections))
    source.add_note(f"{kind} parameters were converted to S-parameters")
    reference = source.options.reference
    if sections.is_version_2:
        return conversions.convert_parameters(matrices, kind, "S", reference)
    return convert_normalized_to_s(matrices, kind, np.array(option_line.resistances), reference)


def _find_wave_definition(sections: _Sections) -> WaveDefinition:
    """Return the definition that scikit-rf names in a comment, or else that of HFSS."""
    header = " ".join(sections.header_comments)
    definitions: list[WaveDefinition] = re.findall(r"\b(power|pseudo) definition", header)
    return definitions[0] if definitions else "travelling"


def _determine_port_impedances(
    sections: _Sections, option_line: OptionLine, record_lines: Array, port_count: int
) -> Array:
    """Return the (ports,) or (frequencies, ports) impedances that the data is referred to."""
    source, line_number, impedances = sections.source, None, option_line.resistances
    if "reference" in sections.keywords:
        line_number, argument = sections.keywords["reference"]
        tokens = argument.split()
        token_count = len(tokens)
        impedances = pop_impedances(source, line_number, tokens)
        check_count(source, line_number, "reference impedances", port_count, token_count)
    if not {len(impedances), len(option_line.resistances)} <= {1, port_count}:
        raise source.make_error(
            line_number, f"{len(impedances)} reference impedances for {port_count} ports"
        )
    comment_impedances = _parse_impedance_comments(sections, record_lines, port_count)
    if comment_impedances is not None:
        return comment_impedances
    if sections.bare_resistance_line and "reference" not in sections.keywords:
        raise source.make_error(
            sections.bare_resistance_line, "R has no value, and no comment gives port impedances"
        )
    # Such a file is referred to its ports' own impedances, regardless of its option line.
    notices = [comment for comment in sections.comments if _NOT_RENORMALIZED.match(comment.text)]
    if notices and option_line.kind == "S" and "reference" not in sections.keywords:
        if source.options.file_reference is None:
            raise source.make_error(
                notices[0].line_number,
                "the data is not renormalized, and no port impedance is given; export it "
                "renormalized or with its impedances, or give --file-reference (file_reference)",
            )
        impedances = (source.options.file_reference,)
    return np.broadcast_to(impedances, port_count)


def _parse_impedance_comments(
    sections: _Sections, record_lines: Array, port_count: int
) -> Array | None:
    """Return the (frequencies, ports) impedances in the comments after each record, if any."""
    source = sections.source
    values_by_line: dict[int, list[float]] = {}
    current_values = None
    for line_number, text in sections.comments:
        match = _PORT_IMPEDANCE.match(text) if line_number >= record_lines[0] else None
        tokens = (match[1] if match else text).split() if match or current_values else []
        if not tokens or not all(map(FLOAT_TOKEN.fullmatch, tokens)):
            current_values = None
        elif match:
            current_values = parse_floats(source, line_number, match[1])
            values_by_line[line_number] = current_values
        elif current_values:
            current_values.extend(parse_floats(source, line_number, text))
    if not values_by_line:
        return None
    record_indices = np.searchsorted(record_lines, list(values_by_line), "right") - 1
    comment_counts = np.bincount(record_indices, minlength=len(record_lines))
    if (comment_counts != 1).any():
        raise source.make_error(
            record_lines[(comment_counts != 1).argmax()],
            "each frequency needs one Port Impedance comment, as others have",
        )
    return np.array(
        [
            _to_port_impedances(source, line_number, values, port_count)
            for line_number, values in values_by_line.items()
        ]
    )


def _to_port_impedances(
    source: SourceFile, line_number: int, values: list[float], port_count: int
) -> Array:
    """Return (ports,) impedances from the (re, im) `values` of a vector or diagonal matrix."""
    if len(values) not in (2 * port_count, 2 * port_count**2):
        raise source.make_error(
            line_number, f"{2 * port_count} impedance numbers expected, {len(values)} found"
        )
    impedances = np.array(values).view(complex)
    if len(impedances) == port_count:
        return impedances
    matrix = impedances.reshape(port_count, port_count)
    if np.count_nonzero(matrix) > np.count_nonzero(matrix.diagonal()):
        raise source.make_error(
            line_number, "the port impedances are coupled; export renormalized data"
        )
    return matrix.diagonal()


def _convert_mixed_mode(
    source: SourceFile, mode_order: _Line, kind: str, matrices: Array, port_impedances: Array
) -> dict[str, Array]:
    """Return the single-ended and the mixed-mode S-parameters of `matrices`, by entry name."""
    modes = _parse_mode_order(source, mode_order, matrices.shape[-1])
    if kind in "HG":
        raise source.make_error(mode_order.line_number, "H and G parameters cannot be mixed-mode")
    try:
        mode_impedances = mixed_mode.compute_mode_impedances(port_impedances, modes)
    except ValueError as error:
        raise source.make_error(mode_order.line_number, str(error)) from None
    state = conversions.matrices_to_state(matrices, kind, mode_impedances)
    reference = source.options.reference
    columns = from_matrices(mixed_mode.compute_single_ended_s(state, modes, reference))
    mixed_s = mixed_mode.compute_mixed_mode_s(state, modes, reference)
    # A pair is one logical port. Logical ports are numbered in order of appearance.
    logical_ports = list(dict.fromkeys(min(mode.ports) for mode in modes))
    indices = [logical_ports.index(min(mode.ports)) for mode in modes]
    for row, column in np.ndindex(len(modes), len(modes)):
        prefix = "S" + (modes[row].kind + modes[column].kind).lower()
        name = format_entry_name(prefix, indices[row], indices[column], len(logical_ports))
        columns[name] = mixed_s[:, row, column]
    return columns


def _parse_mode_order(
    source: SourceFile, argument: _Line, port_count: int
) -> list[mixed_mode.Mode]:
    """Parse the `argument` of `[Mixed-Mode Order]`, such as `D1,2 C1,2 S3`."""
    tokens = re.sub(r",\s+", ",", argument.text.upper()).split()
    modes = []
    if all(re.fullmatch(r"[DC]\d{1,6},\d{1,6}|S\d{1,6}", token) for token in tokens):
        modes = [
            mixed_mode.Mode(token[0], tuple(int(port) - 1 for port in token[1:].split(",")))
            for token in tokens
        ]
    differential_pairs = sorted(sorted(mode.ports) for mode in modes if mode.kind == "D")
    common_pairs = sorted(sorted(mode.ports) for mode in modes if mode.kind == "C")
    covered_ports = sorted(port for mode in modes if mode.kind != "C" for port in mode.ports)
    if covered_ports != list(range(port_count)) or differential_pairs != common_pairs:
        raise source.make_error(
            argument.line_number, "the mixed-mode order must cover each port, with D and C pairs"
        )
    source.add_note(
        f"the data is mixed-mode ({' '.join(tokens)}): S11, S21, ... are its single-ended form, "
        "and Sdd11, Scd11, ... the file's modes"
    )
    return modes
