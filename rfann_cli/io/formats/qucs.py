"""Reading a Qucs or Qucs-S data set: `<indep>` sweeps, and `<dep>` vectors over them."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.numeric_lines import NumericLines, check_count, parse_count
from rfann_cli.io.formats.raw_blocks import RawBlock, build_blocks, check_cell_count
from rfann_cli.io.formats.selection import select_tables
from rfann_cli.io.formats.spice_vectors import apply_port_impedances, parse_vector_label
from rfann_cli.io.formatting import format_list
from rfann_cli.io.labels import Label, LabeledColumn
from rfann_cli.io.source_file import DataBlock, SourceFile

SIGNATURE = r"<Qucs Dataset"
_TAG = re.compile(r"(?m)^[ \t]*<(/?)(indep|dep)\b(.*)>")
_FREQUENCY_NAMES = ("frequency", "acfrequency", "hbfrequency")


class _Vector(NamedTuple):
    name: str
    line_number: int
    axes: tuple[str, ...]
    """The sweeps that the vector depends on, fastest first. An `<indep>` has none."""
    values: Array


def read_qucs(source: SourceFile, text: str) -> list[DataBlock]:
    """Return the vectors of one analysis, with a row for each combination of its sweeps."""
    vectors = {vector.name: vector for vector in _scan_vectors(source, text)}
    if not vectors:
        return []
    for vector in vectors.values():
        if missing := [a for a in vector.axes if a not in vectors or vectors[a].axes]:
            raise source.make_error(vector.line_number, f"there is no <indep> named {missing[0]}")
        if len(set(vector.axes)) < len(vector.axes) or len(vector.axes) > 30:
            raise source.make_error(vector.line_number, "a sweep is repeated, or there are over 30")
        if vector.axes:
            count = math.prod(len(vectors[axis].values) for axis in vector.axes)
            check_count(source, vector.line_number, "values", count, len(vector.values))
    all_axes: dict[frozenset[str], tuple[str, ...]] = {}
    for vector in vectors.values():
        if vector.axes:
            all_axes.setdefault(frozenset(vector.axes), vector.axes)
    analyses = {
        ",".join(axes): axes
        for key, axes in all_axes.items()
        if not any(key < other for other in all_axes)
    }
    selected = [analyses[name] for name in select_tables(source, analyses, "analyses, by sweep")]
    return build_blocks(source, [_build_block(source, vectors, axes) for axes in selected or [()]])


def _scan_vectors(source: SourceFile, text: str) -> Iterator[_Vector]:
    tags, line_number, offset = _TAG.finditer(text), 1, 0
    for tag in tags:
        line_number += text.count("\n", offset, tag.start())
        offset, end_tag = tag.start(), next(tags, None)
        name, *arguments = tag[3].split() or [""]
        if tag[1] or not arguments:
            raise source.make_error(line_number, f"{tag[0][:40]!r} does not start a vector")
        if end_tag is None or not end_tag[1]:
            raise source.make_error(line_number, f"{name} has no end tag; the file is truncated")
        values = _parse_values(source, line_number, text[tag.end() : end_tag.start()])
        if tag[2] == "indep":
            count = parse_count(source, line_number, arguments[0])
            check_count(source, line_number, "values", count, len(values))
        yield _Vector(name, line_number, tuple(arguments) if tag[2] == "dep" else (), values)


def _parse_values(source: SourceFile, line_number: int, text: str) -> Array:
    """Return one value for each line, such as `+1.5e-01-j2.5e-01`. Qucs omits `+j0`."""
    # Qucs-S writes a negative imaginary part as +j-2.5e-01.
    text = text.replace("+j", " ").replace("-j", " -").replace(" --", " ")
    values, counts, line_numbers = NumericLines([text], [line_number]).parse(source)
    if not len(counts) or counts.max() > 2:
        location = line_numbers[counts.argmax()] if len(counts) else line_number
        raise source.make_error(location, "one number was expected on each line")
    ends = np.cumsum(counts)
    if len(values) == len(counts):
        return values
    return values[ends - counts] + 1j * np.where(counts == 2, values[ends - 1], 0)


def _build_block(
    source: SourceFile, vectors: dict[str, _Vector], axes: tuple[str, ...]
) -> RawBlock:
    shape = [len(vectors[axis].values) for axis in reversed(axes)]
    row_count = math.prod(shape)
    members = [
        vector
        for vector in vectors.values()
        if vector.name not in axes
        if set(vector.axes) <= set(axes) and (vector.axes or len(vector.values) == 1)
    ]
    if skipped_names := vectors.keys() - {*axes, *(vector.name for vector in members)}:
        source.add_note(f"skipped {format_list(sorted(skipped_names))}, which have other sweeps")
    check_cell_count(source, row_count * (len(axes) + len(members)))
    indices = dict(
        zip(reversed(axes), np.indices(shape).reshape(len(axes), row_count), strict=True)
    )
    columns: list[LabeledColumn] = [
        (_label_axis(axis), vectors[axis].values.real[rows]) for axis, rows in indices.items()
    ]
    for vector in members:
        rows = np.zeros(row_count, int)
        for axis in reversed(vector.axes):
            rows = rows * len(vectors[axis].values) + indices[axis]
        values, label = vector.values[rows], parse_vector_label(vector.name, is_complex=True)
        if label.kind and not label.form:
            values = values.astype(complex)
        elif not values.imag.any():
            values = values.real
        columns.append((label, values))
    source.row_noun = "point"
    columns = apply_port_impedances(source, columns)
    return RawBlock(0, columns, 1 + np.arange(row_count), {}, input_count=len(axes))


def _label_axis(name: str) -> Label:
    if name in _FREQUENCY_NAMES:
        return parse_vector_label("frequency [Hz]", is_complex=False)
    return Label(name, name, unit="s" if name == "time" else None)
