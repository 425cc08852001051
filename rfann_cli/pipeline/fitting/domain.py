"""Fitting each output's domain to the rows that a model was trained on."""

from collections.abc import Iterator, Sequence

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, concatenate
from rfann_cli.estimators.device.data import ZERO_VOLTAGE_TOLERANCE
from rfann_cli.estimators.domain import empty_regions
from rfann_cli.estimators.domain.quadric_search import compute_surprisal
from rfann_cli.models.base import RANGE_TOLERANCE, Model
from rfann_cli.models.domain import Axis, ExcludedRegion
from rfann_cli.models.scaling import Column, is_more_even_in_log
from rfann_cli.pipeline import added_designs
from rfann_cli.utils.units import format_quantity

_RANGE_SURPRISAL = 7.0  # outputs that are missing at random exceed this once in a thousand
_MAX_LISTED_NAMES = 4


def fit_excluded_regions(
    model: Model, table: Table, group_columns: Sequence[str]
) -> tuple[ExcludedRegion, ...]:
    """Return the parts of the input ranges of `model` that `table` does not support."""
    rng = np.random.default_rng(0)
    regions = list(_fit_failed_regions(model, table, rng))
    if model.has_memory:  # its outputs depend on the past, not on one row
        return tuple(regions)
    for outputs, has_data in _group_outputs(model, table):
        output_text = "" if len(outputs) == len(model.outputs) else f" for {_join_names(outputs)}"
        rows = table if has_data.all() else table.take(has_data)
        for column in model.inputs:
            regions += _fit_output_range(model, column, table, has_data, outputs)
            if not column.values:  # nothing lies between listed values
                regions += _fit_gaps(column, rows, outputs, output_text)
        regions += _fit_holes(model, rows, group_columns, outputs, output_text, rng)
    return tuple(regions)


def _group_outputs(model: Model, table: Table) -> Iterator[tuple[tuple[str, ...], Array]]:
    """Yield the outputs that have data in the same rows, with the mask of those rows."""
    masks = {
        name: np.isfinite(table[name]) if name in table else np.zeros(len(table), bool)
        for name in model.output_names
    }
    if device := model.get_device():
        for derivative, (name, _) in device.find_derivative_columns(table).items():
            masks[name] |= np.isfinite(table[derivative])  # a charge may have no other data
        if device.channel_current:  # it is zero at zero voltage, so those readings were removed
            voltage = np.abs(
                device.get_branch_voltage_weights(device.channel_current)
                @ table.to_matrix(device.voltages)
            )
            masks[device.channel_current] |= voltage <= ZERO_VOLTAGE_TOLERANCE * voltage.max()
    groups: dict[bytes, list[str]] = {}
    for name, has_data in masks.items():
        groups.setdefault((has_data | ~has_data.any()).tobytes(), []).append(name)
    for mask, names in groups.items():
        yield tuple(names), np.frombuffer(mask, bool)


def _fit_output_range(
    model: Model, column: Column, table: Table, has_data: Array, outputs: tuple[str, ...]
) -> Iterator[ExcludedRegion]:
    """Yield the ends of an input's range that only the data of other outputs reaches."""
    values = table[column.name]
    low, high = values[has_data].min(), values[has_data].max()
    tolerance = RANGE_TOLERANCE * max(abs(low), abs(high))
    counts = np.array([np.sum(values < low - tolerance), np.sum(values > high + tolerance)])
    surprisal = compute_surprisal(counts, int(np.sum(~has_data)), int(has_data.sum()))
    is_sweep = column.name in model.swept or column.name == FREQUENCY
    is_limited = surprisal > (0 if is_sweep else _RANGE_SURPRISAL)
    if is_limited.any():
        axis = Axis(name=column.name, low=values.min(), high=values.max())
        lower, upper = axis.normalize(np.array([low - tolerance, high + tolerance]))
        yield ExcludedRegion(
            description=f"outside {column.name} = {_format_interval(low, high, column)}, "
            f"where {_join_names(outputs)} {'has' if len(outputs) == 1 else 'have'} training data",
            outputs=outputs,
            axes=(axis,),
            quadrics=np.array([[-1, 0, lower], [1, 0, -upper]])[is_limited].tolist(),
        )


def _fit_gaps(
    column: Column, rows: Table, outputs: tuple[str, ...], output_text: str
) -> Iterator[ExcludedRegion]:
    """Yield the intervals of one input that contain none of `rows`."""
    for axis in _fit_axes([column], rows):
        for low, high in empty_regions.find_gaps(axis.normalize(rows[axis.name])):
            interval = _format_interval(axis.denormalize(low), axis.denormalize(high), column)
            yield ExcludedRegion(
                description=f"in a gap of the training data{output_text}, {axis.name} = {interval}",
                outputs=outputs,
                axes=(axis,),
                quadrics=((low + high, -1, -low * high),),
            )


def _fit_holes(
    model: Model,
    rows: Table,
    group_columns: Sequence[str],
    outputs: tuple[str, ...],
    output_text: str,
    rng: np.random.Generator,
) -> Iterator[ExcludedRegion]:
    """Yield the regions of two or more inputs that contain none of `rows`."""
    # Adaptive sampling clusters its designs, beside which ordinary gaps would look like holes.
    initial_rows = np.flatnonzero(~added_designs.is_added(rows))
    if len(axes := _fit_axes(model.inputs, rows)) < 2 or not len(initial_rows):
        return
    points = _normalize_rows(axes, rows)
    indices = rng.permutation(initial_rows)[: empty_regions.MAX_SAMPLE_COUNT]
    design_axes = frozenset(index for index, axis in enumerate(axes) if axis.name in group_columns)
    design_count = (
        rows.select(group_columns).take(indices).count_groups(group_columns) if design_axes else 1
    )
    search = empty_regions.HoleSearch(points, points[:, indices], design_axes, design_count, rng)
    yield from _build_regions(
        search.find_regions(), axes, outputs, f"with no training data{output_text}"
    )


def _fit_failed_regions(
    model: Model, table: Table, rng: np.random.Generator
) -> Iterator[ExcludedRegion]:
    """Yield the regions in which simulations failed."""
    failed_tables = [
        Table(exclusion.points)
        for exclusion in table.exclusions
        if exclusion.reason == "failed_simulation" and exclusion.points
    ]
    columns = [
        column
        for column in model.bounded_inputs
        if failed_tables and all(column.name in failed for failed in failed_tables)
    ]
    if not (names := [column.name for column in columns]):
        return
    designs = table.select(names).take(np.unique(table.label_groups(names), return_index=True)[1])
    attempted = concatenate([designs, *(failed.select(names) for failed in failed_tables)])
    if axes := _fit_axes(columns, attempted):
        points, failures = np.split(_normalize_rows(axes, attempted), [len(designs)], axis=1)
        regions = empty_regions.find_failed_regions(points, failures, rng)
        outputs = tuple(model.output_names)
        yield from _build_regions(regions, axes, outputs, "where the simulations failed")


def _fit_axes(columns: Sequence[Column], rows: Table) -> list[Axis]:
    """Return an axis for each input that varies, on the scale that makes it more uniform."""
    axes = []
    for column in columns:
        if len(levels := np.unique(rows[column.name])) > 1:
            is_log = min(levels[0], column.low) > 0 and is_more_even_in_log(levels)
            axes.append(Axis(name=column.name, low=levels[0], high=levels[-1], log=is_log))
    return axes


def _normalize_rows(axes: Sequence[Axis], rows: Table) -> Array:
    return np.array([axis.normalize(rows[axis.name]) for axis in axes])


def _build_regions(
    regions: empty_regions.Regions, axes: Sequence[Axis], outputs: tuple[str, ...], cause: str
) -> Iterator[ExcludedRegion]:
    for subspace, quadrics in regions.items():
        region_axes = tuple(axes[index] for index in subspace)
        names = [axis.name for axis in region_axes]
        yield ExcludedRegion(
            description=f"in a region of {_join_names(names)} {cause}",
            outputs=outputs,
            axes=region_axes,
            quadrics=quadrics.tolist(),
        )


def _format_interval(low: float, high: float, column: Column) -> str:
    return f"{format_quantity(low, column.unit)} to {format_quantity(high, column.unit)}"


def _join_names(names: Sequence[str]) -> str:
    if len(names) > _MAX_LISTED_NAMES:
        names = [*names[: _MAX_LISTED_NAMES - 1], f"{len(names) - _MAX_LISTED_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
