"""Building a table from named arrays of any shape, as MATLAB and NumPy files hold."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations, islice

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.options import is_text
from rfann_cli.data.table import Array
from rfann_cli.io.formats.raw_blocks import RawBlock, build_blocks, check_cell_count
from rfann_cli.io.formats.selection import select_tables
from rfann_cli.io.formatting import format_list
from rfann_cli.io.labels import Label, LabeledColumn, parse_complex_label, parse_label
from rfann_cli.io.source_file import MAX_COLUMNS, DataBlock, SourceFile

_MATRIX_NAME = re.compile(r"(?i)([syz])(_?(par(am(eter)?)?s?|mat(rix)?))?")
_REFERENCE_NAME = re.compile(r"(?i)z_?(0|ref)")
_Shape = tuple[int, ...]


def read_arrays(
    source: SourceFile, arrays: Mapping[str, Array], is_column_major: bool = False
) -> list[DataBlock]:
    """Return `arrays` as one block, with a row for each element of the largest.

    Smaller arrays are repeated along the axes that they lack. A complex S, Y or Z holds matrices
    in its last two axes or, if `is_column_major`, preferably in its first two.
    """
    source.row_noun = "row"
    columns = list(_label_arrays(source, arrays, is_column_major))
    if any(label.kind for label, _ in columns):
        columns = list(_resolve_network_variables(source, columns))
    columns = _split_matrices(source, columns)
    shape = _select_shape(source, columns)
    aligned = [(label, _align_axes(source, label, values, shape)) for label, values in columns]
    if skipped_names := [label.text for label, values in aligned if values is None]:
        source.add_warning(
            f"skipped {format_list(skipped_names)}, whose shapes do not fit {shape}; "
            f"--table {skipped_names[0]} (in a config, table) reads those of another shape"
        )
    columns = [(label, values) for label, values in aligned if values is not None]
    check_cell_count(source, math.prod(shape) * len(columns))
    # The frequency is the innermost sweep in every other format, so its axis goes last.
    frequency_shapes = [values.shape for label, values in columns if label.stem == FREQUENCY]
    order = np.argsort(np.array(frequency_shapes[0]) > 1, stable=True) if frequency_shapes else None
    columns = [
        (label, np.broadcast_to(values, shape).transpose(order).flatten())
        for label, values in columns
    ]
    return build_blocks(source, [RawBlock(0, columns, 1 + np.arange(math.prod(shape)), {})])


def _label_arrays(
    source: SourceFile, arrays: Mapping[str, Array], is_column_major: bool
) -> Iterator[LabeledColumn]:
    """Yield the arrays of numbers or text without their axes of length 1, and matrices by entry."""
    for name, values in arrays.items():
        if values.dtype.kind == "S":
            values = np.strings.decode(values, "utf-8", "replace")
        if not values.size or not (is_text(values) or values.dtype.kind in "biufc"):
            source.add_note(f"skipped {name}, which holds neither numbers nor text")
        elif is_text(values):
            yield Label(name, name), values.squeeze()
        elif values.dtype.kind != "c":
            yield parse_label(name), np.asarray(values, float).squeeze()
        else:
            yield from _label_complex(source, name, np.asarray(values, complex), is_column_major)


def _label_complex(
    source: SourceFile, name: str, values: Array, is_column_major: bool
) -> Iterator[LabeledColumn]:
    match = _MATRIX_NAME.fullmatch(name)
    if match and values.ndim > 2:
        is_leading, is_trailing = (len(set(s)) == 1 for s in (values.shape[:2], values.shape[-2:]))
        if is_leading and (is_column_major or not is_trailing):
            values = np.moveaxis(values, (0, 1), (-2, -1))
        if is_leading or is_trailing:
            kind = match[1].upper()
            source.check_port_count(None, values.shape[-1])
            for row, column in np.ndindex(values.shape[-2:]):
                yield Label(name, kind, (row, column), kind), values[..., row, column].squeeze()
            return
    yield parse_complex_label(name), values.squeeze()


def _resolve_network_variables(
    source: SourceFile, columns: list[LabeledColumn]
) -> Iterator[LabeledColumn]:
    """Yield `columns` with `f` as the frequency, and apply `z0` as the reference impedance."""
    has_frequency = any(label.stem == FREQUENCY for label, _ in columns)
    for label, values in columns:
        if _REFERENCE_NAME.fullmatch(label.text) and not is_text(values):
            impedance = values.flat[0]
            if (values != impedance.real).any() or not 0 < impedance.real < np.inf:
                raise source.make_error(
                    None,
                    f"{label.text} is not one positive impedance for all ports; renormalize the "
                    f"S-parameters, or rename {label.text} if it is not their reference",
                )
            source.set_file_reference(float(impedance.real))
        elif label.stem in ("f", "F") and not has_frequency:
            yield label._replace(stem=FREQUENCY), values
        else:
            yield label, values


def _split_matrices(source: SourceFile, columns: list[LabeledColumn]) -> list[LabeledColumn]:
    """Replace each two-dimensional array that is a table, and not a grid, by its columns."""
    shapes = {values.shape for _, values in columns if not is_text(values)}
    shape_counts = Counter(length for shape in shapes for length in set(shape))
    array_counts = Counter(values.shape for _, values in columns)
    grid_shapes = {
        values.shape
        for _, values in columns
        if values.ndim == 2 and array_counts[values.shape] > 1 and _is_grid_coordinate(values)
    }
    name_lists = {
        values.size: values for _, values in columns if values.ndim == 1 and is_text(values)
    }
    name_lists = {n: names for n, names in name_lists.items() if len(set(names.tolist())) == n}
    results, used_lists = [], []
    for label, values in columns:
        is_table = values.ndim == 2 and values.shape not in grid_shapes and not is_text(values)
        # An axis holds columns if no array of another shape has its length.
        axes = [axis for axis in (1, 0) if is_table and shape_counts[values.shape[axis]] == 1]
        if not axes:
            results.append((label, values))
            continue
        vectors = np.moveaxis(values, min(axes, key=values.shape.__getitem__), 0)
        if len(results) + len(vectors) > MAX_COLUMNS:
            raise source.make_error(None, f"rfann reads up to {MAX_COLUMNS:,} columns")
        names = [f"{label.text}_{index + 1}" for index in range(len(vectors))]
        labels = [Label(name, name) for name in names]
        if len(vectors) in name_lists:
            used_lists.append(name_lists.pop(len(vectors)))
            labels = [parse_label(str(name)) for name in used_lists[-1]]
        results += zip(labels, vectors, strict=True)
    results = [each for each in results if not any(each[1] is names for names in used_lists)]
    return _apply_user_names(source, results)


def _apply_user_names(source: SourceFile, columns: list[LabeledColumn]) -> list[LabeledColumn]:
    names = source.options.columns
    if not names or set(names) <= {label.text for label, _ in columns}:
        return columns
    if len(names) != len(columns):
        raise source.make_error(
            None,
            f"columns has {len(names)} names, but the file has {len(columns)} columns: "
            f"{format_list(label.text for label, _ in columns)}",
        )
    return [(parse_label(name), values) for name, (_, values) in zip(names, columns, strict=True)]


def _is_grid_coordinate(values: Array) -> bool:
    """Return whether the matrix `values` is constant along an axis, as `meshgrid` returns."""
    return bool((values == values[:1]).all() or (values == values[:, :1]).all())


def _select_shape(source: SourceFile, columns: list[LabeledColumn]) -> _Shape:
    """Return the shape of the array that `table` names, or else of most numbers that are used."""
    shapes = {label.text: values.shape for label, values in columns if not is_text(values)}
    if not shapes:
        raise source.make_error(None, "holds no data: no variable has numbers")
    if source.options.table:
        shapes = {name: shapes[name] for name in select_tables(source, shapes, "arrays")}
    used_shapes = [shape for name, shape in shapes.items() if source.is_column_used(name)]
    counts = Counter(used_shapes or shapes.values())
    return max(counts, key=lambda shape: (len(shape), counts[shape] * math.prod(shape)))


def _align_axes(source: SourceFile, label: Label, values: Array, shape: _Shape) -> Array | None:
    """Return `values` with new axes, so that they broadcast to `shape`; None if they cannot."""
    candidates = [index for index, length in enumerate(shape) if length in values.shape]
    matches = (
        axes
        for axes in combinations(candidates, values.ndim)
        if tuple(shape[axis] for axis in axes) == values.shape
    )
    match list(islice(matches, 2)):
        case []:
            return values.T if values.ndim == 2 and values.T.shape == shape else None
        case [axes]:
            return values.reshape([n if axis in axes else 1 for axis, n in enumerate(shape)])
    raise source.make_error(
        None,
        f"{label.text} has the shape {values.shape}, which fits several axes of {shape}; "
        "save it with that whole shape, as meshgrid and ndgrid return it",
    )
