"""Reading the raw files of ngspice, LTspice and related simulators, in binary or as text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.numeric_lines import NumericLines, check_count, parse_count
from rfann_cli.io.formats.raw_blocks import RawBlock, build_blocks
from rfann_cli.io.formats.selection import select_tables
from rfann_cli.io.formats.spice_vectors import apply_port_impedances, parse_vector_label
from rfann_cli.io.formats.sweeps import add_outer_sweep, number_sweeps
from rfann_cli.io.formatting import format_list
from rfann_cli.io.labels import Label, LabeledColumn
from rfann_cli.io.source_file import DataBlock, SourceFile

_UNITS_BY_TYPE = {
    "time": "s",
    "frequency": "Hz",
    "voltage": "V",
    "current": "A",
    "device_current": "A",
    "subckt_current": "A",
    "decibel": "dB",
    "temp-sweep": "degC",
    "res-sweep": "ohm",
}
_VARIABLE = re.compile(r"\s*\d+\s+(\S[^\t]*?\t|\S+)\s*(\S*)(?:.*?\bdims=(\d{1,12})(?![\d,]))?.*")


class _Header(NamedTuple):
    name: str
    flags: list[str]
    command: str
    variables: list[tuple[str, str, int]]
    """The name, type and length of each vector. The first is the scale."""
    point_count: int

    @property
    def record_type(self) -> np.dtype:
        """The binary layout of one point."""
        if "complex" in self.flags:
            scale, other = "<f8" if "qspice" in self.command else "<c16", "<c16"
        else:
            is_single = "ltspice" in self.command and "double" not in self.flags
            scale, other = "<f8", "<f4" if is_single else "<f8"
        return np.dtype([("scale", scale), ("others", other, (len(self.variables) - 1,))])


class _Plot(NamedTuple):
    header: _Header
    vectors: list[Array]


def read_spice_raw(source: SourceFile) -> list[DataBlock]:
    """Return the plots of one analysis. If it ran several times, `run` numbers them."""
    plots = list(_scan_plots(source, source.path.read_bytes()))
    sweeps = [plot for plot in plots if plot.header.point_count > 1]
    # An operating point often precedes the sweep, and an integral follows a noise spectrum.
    candidates = plots if source.options.table or not sweeps else sweeps
    names = select_tables(source, dict.fromkeys(p.header.name for p in candidates), "plots")
    if other_names := dict.fromkeys(p.header.name for p in plots if p.header.name not in names):
        source.add_note(f"used {format_list(names)} and skipped {format_list(other_names)}")
    source.row_noun = "point"
    blocks = [_build_block(source, plot) for plot in plots if plot.header.name in names]
    if len(blocks) > 1:
        source.add_note(f"numbered the {len(blocks)} plots in the column run")
        blocks = [
            block.prepend_input((Label("run", "run"), np.full(len(block.line_numbers), number)))
            for number, block in enumerate(blocks, 1)
        ]
    return build_blocks(source, blocks)


def _scan_plots(source: SourceFile, content: bytes) -> Iterator[_Plot]:
    # LTspice writes UTF-16 without a byte-order mark.
    encoding = "utf-16-le" if b"\0" in content[:4] else "utf-8"
    gap = rb"\0" if encoding == "utf-16-le" else b""
    binary, values, title = (
        gap.join(bytes([code]) for code in word) + gap
        for word in (b"\nBinary:", b"\nValues:", b"\nTitle:")
    )
    data_marker = re.compile(rb"(?:(%b)|%b)(?:[ \r]%b)*\n%b" % (binary, values, gap, gap))
    title_marker = re.compile(title)
    offset, line_number = 0, 1
    while offset < len(content):
        if not (marker := data_marker.search(content, offset)):
            if content[offset:].strip(b"\0 \r\n\x1a"):
                raise source.make_error(
                    None, "has no Binary: or Values: line where a plot starts; it is damaged"
                )
            return
        header_text = content[offset : marker.end()].decode(encoding, "replace")
        header = _parse_header(source, line_number, header_text)
        line_number += header_text.count("\n")
        if marker[1]:
            offset = marker.end() + header.point_count * header.record_type.itemsize
            vectors = _parse_binary(source, header, memoryview(content)[marker.end() : offset])
        else:
            next_title = title_marker.search(content, marker.end())
            offset = next_title.start() if next_title else len(content)
            text = content[marker.end() : offset].decode(encoding, "replace")
            vectors = _parse_text(source, line_number, header, text)
            line_number += text.count("\n")
        yield _Plot(header, vectors)


def _parse_header(source: SourceFile, line_number: int, text: str) -> _Header:
    preamble, *variable_text = re.split(r"(?m)^Variables:", text, maxsplit=1)
    items = (line.partition(":") for line in preamble.split("\n"))
    fields = {key.strip().lower(): value.strip() for key, _, value in items}
    variable_count, point_count = (
        parse_count(source, line_number, fields.get(key, "")) if key in fields else 0
        for key in ("no. variables", "no. points")
    )
    if not variable_count or not point_count:
        raise source.make_error(
            line_number, "this plot declares no variables or no points; did the simulation finish?"
        )
    matches = map(_VARIABLE.fullmatch, "".join(variable_text).splitlines())
    variables = [(m[1].strip(), m[2].lower(), int(m[3] or point_count)) for m in matches if m]
    check_count(source, line_number, "variables", variable_count, len(variables))
    # Spectre names a plot as in "AC Analysis `ac': ...", and writes big-endian numbers.
    if "`" in fields.get("plotname", "") and "\nBinary:" in text:
        raise source.make_error(
            None, "is Spectre's nutbin format, which rfann does not read; use -format nutascii"
        )
    flags, command = fields.get("flags", "").lower().split(), fields.get("command", "").lower()
    return _Header(fields.get("plotname", ""), flags, command, variables, point_count)


def _parse_binary(source: SourceFile, header: _Header, content: memoryview) -> list[Array]:
    record_type, point_count = header.record_type, header.point_count
    check_count(source, 0, "points", point_count, len(content) // record_type.itemsize)
    if "fastaccess" in header.flags:
        scale = np.frombuffer(content, record_type["scale"], point_count)
        others = np.frombuffer(content[scale.nbytes :], record_type["others"].base)
        return [scale, *others.reshape(-1, point_count)]
    records = np.frombuffer(content, record_type)
    return [records["scale"], *records["others"].T]


def _parse_text(source: SourceFile, line_number: int, header: _Header, text: str) -> list[Array]:
    """Return the vectors of points that each consist of an index, then a value for each vector."""
    is_complex = "complex" in header.flags
    text = text.replace("\r", "")
    lines = NumericLines([text.replace(",", " ") if is_complex else text], [line_number])
    scale_width = 2 if header.record_type["scale"].kind == "c" else 1
    width = 1 + scale_width + (len(header.variables) - 1) * (2 if is_complex else 1)
    records, _ = lines.parse(source).to_records(source, width, allow_wrapping=True)
    check_count(source, line_number, "points", header.point_count, len(records))
    others = records[:, 1 + scale_width :].copy()
    return [records[:, 1], *(others.view(complex) if is_complex else others).T]


def _build_column(header: _Header, index: int, values: Array) -> LabeledColumn:
    name, kind, length = header.variables[index]
    is_complex = np.iscomplexobj(values) and index > 0
    label = parse_vector_label(name, is_complex)
    # A complex plot stores a real vector, such as one from `let`, with imaginary parts of zero.
    is_phasor = not label.form and (label.kind or name.lower().startswith(("v(", "i(")))
    is_complex = is_complex and bool(is_phasor or values.imag.any())
    values = values.astype(complex) if is_complex else values.real.astype(float)
    # ngspice pads a short vector with zeros. One of length 1 is a scalar, such as a maximum.
    values[length:] = values[0] if length == 1 else np.nan
    if kind == "time" and "ltspice" in header.command:
        values = np.abs(values)  # the sign bit is a flag of LTspice's compression
    return label._replace(unit=None if label.kind else _UNITS_BY_TYPE.get(kind)), values


def _build_block(source: SourceFile, plot: _Plot) -> RawBlock:
    header = plot.header
    columns = [_build_column(header, index, values) for index, values in enumerate(plot.vectors)]
    columns = apply_port_impedances(source, columns)
    block = RawBlock(0, columns, 1 + np.arange(header.point_count), {})
    if header.point_count == 1:
        return block
    block, sweep_indices = block._replace(input_count=1), number_sweeps(columns[0][1])
    if "stepped" in header.flags and (steps := _read_steps(source)):
        step_columns, sweep_indices = _expand_steps(source, steps, sweep_indices)
        for label, values in reversed(step_columns):
            # In a stepped operating point, the first stepped parameter is the scale.
            if label.stem.lower() != columns[0][0].stem.lower():
                block = block.prepend_input((label, values))
    elif "stepped" in header.flags and sweep_indices.any():
        source.add_warning(
            f"numbered the steps in the column step, since {source.path.stem}.log, "
            "which has their values, is missing or lists none"
        )
        return block.prepend_input((Label("step", "step"), 1.0 + sweep_indices))
    return add_outer_sweep(source, block, sweep_indices)


def _read_steps(source: SourceFile) -> list[dict[str, str]]:
    """Return the values in each `.step` line of the log that LTspice writes beside `source`."""
    log_path = source.path.with_name(re.sub(r"(\.op)?\.\w+$", "", source.path.name) + ".log")
    if not log_path.is_file():
        return []
    content = log_path.read_bytes()
    text = content.decode("utf-16-le" if b"\0" in content[:4] else "latin-1", "replace")
    # Read as Latin-1, the UTF-8 forms of the degree and micro signs start with this character.
    text = text.replace("\xc2", "")
    lines = re.findall(r"(?m)^(?:\d+ of \d+ steps:\s+)?\.step((?: +[^\s=]+=\S+)+)\s*$", text)
    return [dict(re.findall(r"([^\s=]+)=(\S+)", line)) for line in lines]


def _expand_steps(
    source: SourceFile, steps: list[dict[str, str]], sweep_indices: Array
) -> tuple[list[LabeledColumn], Array]:
    """Return each stepped parameter by point, and each point's sweep index within its step."""
    if len(steps) == len(sweep_indices):
        sweep_indices = np.arange(len(steps))
    sweep_count = int(sweep_indices[-1]) + 1
    if sweep_count % len(steps):
        raise source.make_error(
            None,
            f"has {sweep_count} sweeps, but its log file lists {len(steps)} steps; "
            "keep the log file of the same run beside it",
        )
    step_indices, inner_indices = np.divmod(sweep_indices, sweep_count // len(steps))
    columns = []
    for name in steps[0]:
        parsed = [source.parse_parameter(name, step.get(name, ""), is_spice=True) for step in steps]
        quantities = [quantity for quantity in parsed if quantity is not None]
        if len(quantities) < len(steps):
            raise source.make_error(None, f"in its log file, a value of {name} is not a number")
        values = np.array([quantity.value for quantity in quantities])
        columns.append((Label(name, name, unit=quantities[0].unit or None), values[step_indices]))
    return columns, inner_indices
