"""Removing gross errors from a split table, before they affect the scaling or the fit."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from rfann_cli.data.column_names import ColumnName, format_part_names, has_complex_parts
from rfann_cli.data.grouping import find_group_columns
from rfann_cli.data.outliers import find_outliers
from rfann_cli.data.quantities import is_frequency
from rfann_cli.data.sentinels import GAP_RATIO, MAX_FRACTION, find_sentinels, is_sentinel_code
from rfann_cli.data.table import Array, Exclusion, Subset, Table, split_rows_by_group
from rfann_cli.io.formatting import format_count
from rfann_cli.models.scaling import Column, fit_columns
from rfann_cli.pipeline.preprocessing.selection import ROW_NUMBER, describe_row
from rfann_cli.utils.progress import log

MAX_DB = 400.0  # a null can be this deep in double precision, and no deeper
MAX_LISTED_ROWS = 10
INPUT_GAP_RATIO = 100.0  # for a frequent input value; the levels of a grid may be far apart
MAX_SATURATION = 99.0  # a supply rail, compliance limit or unit gain is smaller than this
SATURATING_UNITS = ("", "V", "A", "W")
MAX_SENTINEL_KIND_COUNT = 2  # more distinct values than this vary with the design
MIN_OVERFLOW = 1e15  # a distant output of this magnitude is never a physical value


def exclude_gross_errors(
    table: Table,
    inputs: Sequence[str],
    outputs: Sequence[str],
    declared_inputs: Collection[str] = (),
) -> Table:
    """Return `table` without its gross errors, which are recorded as an exclusion.

    The values of `declared_inputs` come from the config, so none of them is a sentinel.
    """
    if not (errors := find_gross_errors(table, inputs, outputs, declared_inputs)):
        return table
    exclusion = _build_exclusion(table, inputs, errors)
    log.warning("%s", exclusion.message)
    return table.take(np.delete(np.arange(len(table)), list(errors))).add_exclusion(exclusion)


def _build_exclusion(table: Table, inputs: Sequence[str], errors: dict[int, str]) -> Exclusion:
    lines = [
        f"Left out {format_count(len(errors), 'row')} with a gross error "
        "(`split.gross_errors: keep` keeps all rows):"
    ]
    for index, name in list(errors.items())[:MAX_LISTED_ROWS]:
        columns = [name] if name in table else format_part_names(name)
        row = describe_row(table, index, list(dict.fromkeys([*inputs, *columns])))
        lines.append(f"{name} in {row}")
    if len(errors) > MAX_LISTED_ROWS:
        lines.append(f"and {len(errors) - MAX_LISTED_ROWS:,} more, listed by `rfann test --json`")
    points = table.select([ROW_NUMBER, *inputs]).take(np.array(list(errors))).columns
    return Exclusion("gross_error", len(errors), "\n  ".join(lines), points)


def find_gross_errors(
    table: Table,
    inputs: Sequence[str],
    outputs: Sequence[str],
    declared_inputs: Collection[str] = (),
) -> dict[int, str]:
    """Map the index of each row that has a gross error to the column that has it."""
    table = table.select([*inputs, *outputs])
    is_test = table.get_subsets() == Subset.TEST
    # Test rows must not influence training. They are checked against the data alone, never a model.
    errors = _find_in_rows(table, np.flatnonzero(~is_test), inputs, outputs, declared_inputs)
    if is_test.any():
        rows = np.setdiff1d(np.arange(len(table)), list(errors), assume_unique=True)
        all_errors = _find_in_rows(table, rows, inputs, outputs, declared_inputs)
        errors |= {row: name for row, name in all_errors.items() if is_test[row]}
    return dict(sorted(errors.items()))


def _find_in_rows(
    table: Table,
    rows: Array,
    inputs: Sequence[str],
    outputs: Sequence[str],
    declared_inputs: Collection[str],
) -> dict[int, str]:
    """Search the row indices `rows` for sentinel values, and then the rest for outliers."""
    errors: dict[int, str] = {}
    subset = table.take(rows)
    for name in inputs:
        if name not in declared_inputs:
            errors |= dict.fromkeys(
                rows[_find_input_sentinels(subset, name, inputs)].tolist(), name
            )
    for name in outputs:
        errors |= dict.fromkeys(rows[_find_output_sentinels(subset, name, inputs)].tolist(), name)
    rows = np.setdiff1d(rows, list(errors), assume_unique=True)
    # The rows of one text option say nothing about those of another.
    option_labels = table.label_groups(name for name in inputs if name in table.options)
    for indices in split_rows_by_group(option_labels[rows]):
        errors |= _find_outlier_rows(table, rows[indices], inputs, outputs)
    return errors


def _find_outlier_rows(
    table: Table, rows: Array, inputs: Sequence[str], outputs: Sequence[str]
) -> dict[int, str]:
    errors: dict[int, str] = {}
    # Outputs that have values in the same rows share their neighbourhoods.
    names_by_mask = defaultdict(list)
    for name in outputs:
        names_by_mask[np.isfinite(table[name][rows]).tobytes()].append(name)
    for mask, names in names_by_mask.items():
        if not len(finite_rows := rows[np.frombuffer(mask, bool)]):
            continue
        finite_table = table.select([*inputs, *names]).take(finite_rows)
        columns = fit_columns(finite_table, inputs, names, {})
        input_columns, output_columns = columns[: len(inputs)], columns[len(inputs) :]
        points = np.transpose([column.scale(finite_table[column.name]) for column in input_columns])
        quantities = _get_representations(finite_table, output_columns)
        outliers = find_outliers(points, list(quantities.values()))
        for name, is_outlier in zip(quantities, outliers, strict=True):
            errors |= dict.fromkeys(finite_rows[is_outlier].tolist(), name)
    return errors


def _find_input_sentinels(table: Table, name: str, inputs: Sequence[str]) -> Array:
    """Return a mask of the distant values of the input `name`, except those most designs have."""
    values = table[name]
    mask = _find_distant_values(table, name, INPUT_GAP_RATIO)
    if not mask.any():
        return mask
    other_columns = [column for column in find_group_columns(table, inputs) if column != name]
    designs = table.label_groups(other_columns)
    if not designs.any() and not is_frequency(table, name) and name not in table.swept:
        return mask
    has_other_values = np.bincount(designs, ~mask) > 0
    suspect_rows = np.flatnonzero(mask)
    for indices in split_rows_by_group(values[suspect_rows]):
        rows = suspect_rows[indices]
        value = values[rows[0]]
        # 999 MHz is a possible setting, but -999 and 9.9e37 are failed readings in every design.
        is_failed_reading = is_sentinel_code(value) and not 0 < value < MIN_OVERFLOW
        design_count = has_other_values[np.unique(designs[rows])].sum()
        mask[rows] = is_failed_reading or 2 * design_count <= len(has_other_values)
    return mask


def _find_output_sentinels(table: Table, name: str, inputs: Sequence[str]) -> Array:
    """Return a mask of the distant values of the output `name`, except the physical ones."""
    values = table[name]
    mask = _find_distant_values(table, name, GAP_RATIO)
    if not mask.any():
        return mask
    is_physical = _find_saturation(values, mask, table.get_unit(name))
    group_columns = find_group_columns(table, inputs)
    for sweep in inputs:
        if sweep not in group_columns or is_frequency(table, sweep):
            is_physical |= _find_recurring_features(table, name, sweep, mask)
    # A value that marks a failure in one row marks a failure in all.
    failure_values = [
        value
        for value in np.unique(values[mask]).tolist()
        if is_sentinel_code(value) or abs(value) >= MIN_OVERFLOW
    ]
    return np.isin(values, [*failure_values, *values[mask & ~is_physical]])


def _find_distant_values(table: Table, name: str, repeated_gap_ratio: float) -> Array:
    """Return a mask of the values that look like sentinels, except nulls and floors in dB."""
    values = table[name]
    mask = find_sentinels(values, repeated_gap_ratio)
    if _is_decibels(table, name):
        rows = np.flatnonzero(mask & (values >= -MAX_DB) & (values < 0))
        mask[rows] = [is_sentinel_code(value) for value in values[rows].tolist()]
    return mask


def _find_saturation(values: Array, is_distant: Array, unit: str) -> Array:
    """Return a mask of the frequent values that may be a limit, such as a switch's supply rail."""
    levels, counts = np.unique(values[is_distant], return_counts=True)
    others = values[~is_distant & np.isfinite(values)]
    has_same_sign = np.where(levels > 0, others.max() >= 0, others.min() < 0)
    is_limit = (
        has_same_sign & (counts > MAX_FRACTION * len(values)) & (abs(levels) < MAX_SATURATION)
    )
    return np.isin(values, levels[is_limit & (unit in SATURATING_UNITS)])


def _find_recurring_features(table: Table, name: str, sweep: str, is_distant: Array) -> Array:
    """Return a mask of the distant values of `name` that most designs have at one `sweep` value.

    A feature varies from design to design, unlike a sentinel. It may be constant only at DC or at
    a spot value far from the rest of the sweep, where no neighbouring row contradicts it.
    """
    values, mask = table[name], np.zeros(len(table), bool)
    levels, labels = np.unique(table[sweep], return_inverse=True)
    if len(levels) < 2:
        return mask
    steps = np.diff(levels)
    gaps = np.minimum(np.r_[np.inf, steps], np.r_[steps, np.inf])
    is_isolated = (gaps > GAP_RATIO * np.median(steps)) | (
        (levels == 0) & is_frequency(table, sweep)
    )
    is_recurring = 2 * np.bincount(labels, is_distant) > np.bincount(labels, np.isfinite(values))
    for label in np.flatnonzero(is_recurring):
        rows = np.flatnonzero(is_distant & (labels == label))
        peers = values[rows]
        is_varying = len(np.unique(peers)) > MAX_SENTINEL_KIND_COUNT
        if is_varying or (is_isolated[label] and np.median(peers) > -MAX_SATURATION):
            mask[rows] = ~find_sentinels(peers)
    return mask


def _get_representations(table: Table, columns: Sequence[Column]) -> dict[str, list[Array]]:
    """Return each quantity as a model fits it, and in any other form in which it may be smooth."""
    quantities = {}
    for column in columns:
        name, values, parsed_name = column.name, table[column.name], ColumnName.parse(column.name)
        if parsed_name.is_complex_part and has_complex_parts(table, parsed_name.quantity):
            quantities[parsed_name.quantity] = [table.get_complex(parsed_name.quantity)]
        elif parsed_name.is_phase:
            quantities[name] = [np.exp(1j * np.radians(values))]
        elif _is_decibels(table, name):
            quantities[name] = [values, 10 ** (np.minimum(values, MAX_DB) / 10)]
        elif column.transform == "linear":
            quantities[name] = [values]
        else:
            quantities[name] = [column.apply_transform(values), values]
    return quantities


def _is_decibels(table: Table, name: str) -> bool:
    return table.get_unit(name).startswith("dB") or name.lower().endswith(("_db", "_dbm", "_dbi"))
