"""The inputs of a plain table: its replicated columns, then a sweep, then sampled columns."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, ColumnName, is_network_column
from rfann_cli.data.table import Array, Table, varies_within_groups
from rfann_cli.io.inference import dependence, patterns
from rfann_cli.io.inference.counters import find_counters, is_counter_name
from rfann_cli.io.inference.relevance import find_irrelevant_inputs, find_solver_statistics
from rfann_cli.io.inference.scattered import find_sampled_inputs

_MIN_DISTINCT_FRACTION = 0.9
"""Inputs identify the rows if this fraction of them is distinct: sweeps may cross or overlap."""
_UNPROVEN_INPUT = "it distinguishes no further designs, so it may be an input or a result"


def infer_inputs(
    table: Table, declared: Sequence[str], names: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the evidence for each input among `names`, and the reason for each ignored column.

    `declared` names the columns that are known to be inputs.
    """
    candidates = [name for name in names if not is_network_column(name)]
    if not candidates:
        return {}, {}
    table = Table(
        {name: _impute_non_finite(table[name]) for name in (*declared, *names)}, table.units
    )
    replicated = [name for name in candidates if patterns.is_replicated(table[name])]
    swept = [name for name in declared if patterns.is_replicated(table[name])]
    counters = find_counters(table, candidates, [*swept, *replicated])
    if len(candidates) == len(names) < len(counters) + 2:
        # Without these columns, an input or an output would be missing.
        counters = list(filter(is_counter_name, counters))
    ignored = dict.fromkeys(counters, "guessed to be a counter, serial number or time stamp")
    statistics = find_solver_statistics(table, candidates, [*swept, *replicated])
    if len(declared) + len(names) >= len({*counters, *statistics}) + 2:
        ignored |= dict.fromkeys(statistics, "guessed to be a solver's statistic")
    excluded = {*ignored}
    names = [name for name in names if name not in excluded]
    replicated = [name for name in replicated if name not in excluded]
    # Forms of complex quantities, such as gain_db, at the end of the table are outputs.
    trailing_outputs = takewhile(lambda name: ColumnName.parse(name).form, reversed(names[1:]))
    excluded |= {*replicated, *trailing_outputs}
    remaining = [name for name in candidates if name not in excluded]

    parameters, unproven = _select_parameters(table, declared, replicated, names)
    if len(parameters) + len(unproven) < len(names):  # otherwise they are the only outputs
        ignored |= dict.fromkeys(unproven, _UNPROVEN_INPUT)
        names = [name for name in names if name not in ignored]
    if parameters and len(parameters) == len(names):
        parameters.remove(max(reversed(parameters), key=lambda name: table.count_groups([name])))
    evidence = dict.fromkeys(parameters, "values that repeat as in a sweep")
    group = table.label_groups([*declared, *evidence])
    is_scattered = FREQUENCY in declared and not _is_swept(table, FREQUENCY, [*declared, *evidence])
    if remaining and (is_scattered or group.max() + 1 < _MIN_DISTINCT_FRACTION * len(table)):
        same_group = group[1:] == group[:-1]
        if len(names) > len(evidence) + 1 and (sweep := _find_sweep(table, remaining, same_group)):
            evidence[sweep] = "sorted like a sweep"
            remaining = [n for n in remaining if not patterns.is_smooth(table[n], same_group)]
            remaining = [name for name in remaining if name != sweep]
        if remaining:
            has_outputs = len(evidence) + len(remaining) < len(names)
            sampled = find_sampled_inputs(table, [*declared, *evidence], remaining, has_outputs)
            evidence |= dict.fromkeys(sampled, "not predictable from other inputs")
    irrelevant = find_irrelevant_inputs(table, declared, list(evidence), names)
    ignored |= dict.fromkeys(irrelevant, _UNPROVEN_INPUT)
    return {n: evidence[n] for n in names if n in evidence and n not in ignored}, ignored


def _is_swept(table: Table, name: str, inputs: list[str]) -> bool:
    """Whether the input `name` is swept for each setting of the other `inputs`."""
    group = table.label_groups(other for other in inputs if other != name)
    values = table[name]
    return patterns.is_replicated(values) or patterns.is_smooth(values, group[1:] == group[:-1])


def _impute_non_finite(values: Array) -> Array:
    """Return `values` with each non-finite value replaced by the minimum, or by 0 if lower."""
    is_finite = np.isfinite(values)
    return (
        values if is_finite.all() else np.where(is_finite, values, values[is_finite].min(initial=0))
    )


def _select_parameters(
    table: Table, declared: Sequence[str], replicated: list[str], names: list[str]
) -> tuple[list[str], list[str]]:
    """Return the `replicated` columns that are inputs, and those that may be inputs or results.

    The rest are results that are constant along a sweep. An unproven column is safer left out: the
    inputs still identify every design, whereas a result cannot be supplied at prediction.
    """
    unproven = []
    first_rows = {name: np.unique(table[name], return_index=True)[1] for name in replicated}
    leading = set(takewhile(lambda name: name in first_rows or name == FREQUENCY, names))
    selected, group = list(declared), table.label_groups(declared)
    combination_count = float(np.prod([float(table.count_groups([name])) for name in declared]))
    # Results are visited last: they have more digits and more levels than their parameters.
    digit_counts = {n: patterns.count_digits(table[n][rows]) for n, rows in first_rows.items()}
    long_digit_count = min(digit_counts.values(), default=0) + 4
    sort_keys = {
        name: (
            digit_count >= long_digit_count,
            name not in leading,
            len(first_rows[name]),
            not patterns.is_progression(table[name][first_rows[name]]),
            digit_count,
        )
        for name, digit_count in digit_counts.items()
    }
    for name in sorted(replicated, key=sort_keys.__getitem__):
        if varies_within_groups(table[name], group):
            group = patterns.refine_groups(group, table[name])
            combination_count *= len(first_rows[name])
        else:
            is_full_grid = combination_count == group.max() + 1
            if _is_derived(table, name, first_rows[name], selected, name in leading, is_full_grid):
                continue
            if not _is_independent(table, name, first_rows[name], selected):
                unproven.append(name)
                continue
        selected.append(name)
    return selected[len(declared) :], unproven


def _is_independent(table: Table, name: str, rows: Array, inputs: list[str]) -> bool:
    """Whether a column has enough values to show that it was sampled independently of `inputs`.

    `rows` has one row for each value of the column `name`, in ascending order of the values.
    """
    return len(rows) >= dependence.MIN_ROWS and not any(
        patterns.is_monotonic(table[other][rows]) for other in inputs
    )


def _is_derived(
    table: Table, name: str, rows: Array, inputs: list[str], is_leading: bool, is_full_grid: bool
) -> bool:
    """Whether a column that `inputs` determine is a result, not one more dimension of the designs.

    `rows` has one row for each value of the column `name`. `is_leading` says that only replicated
    columns precede it, and `is_full_grid` that `inputs` occur in all their combinations.
    """
    values = table[name]
    determining_input = next(
        (
            n
            for n in inputs[: dependence.MAX_PREDICTORS]
            if not varies_within_groups(values, table.label_groups([n]))
        ),
        None,
    )
    if determining_input is None and is_full_grid:
        return True
    digit_count = patterns.count_digits(values[rows])
    if determining_input and len(rows) < dependence.MIN_ROWS:
        extra_digits = digit_count - patterns.count_digits(table[determining_input])
        return extra_digits >= (4 if is_leading else 2)
    rows = rows[dependence.sample_rows(len(rows))]
    predictors = [table[other][rows] for other in inputs[: dependence.MAX_PREDICTORS]]
    explained_variance = dependence.compute_explained_variance(values[rows], predictors)
    # Dimensions that are scaled from a design formula are nearly, but not exactly, dependent.
    is_longest = all(patterns.count_digits(other) < digit_count for other in predictors)
    if is_longest:
        return explained_variance > 0.9
    return explained_variance > (0.9999 if is_leading else 0.99)


def _find_sweep(table: Table, names: list[str], same_group: Array) -> str | None:
    """Return the column that is swept within each group. Results may be monotonic too."""
    monotonic = [name for name in names if patterns.is_monotonic(table[name], same_group)]
    if not monotonic or same_group.mean() < 0.5:
        return None
    first_group = slice(1 + int(np.argmin(np.r_[same_group, False])))
    progressions = [name for name in monotonic if patterns.is_progression(table[name][first_group])]
    if FREQUENCY in monotonic and not (progressions or same_group.all()):
        return FREQUENCY
    smooth_count = sum(patterns.is_smooth(table[name], same_group) for name in names)
    if not progressions and 2 * smooth_count <= len(names) and same_group.all():
        # Scattered rows may have been sorted by a result.
        return None
    names = progressions or monotonic
    digit_counts = {name: patterns.count_digits(table[name]) for name in names}
    shortest = min(names, key=digit_counts.__getitem__)
    # Typed values are short, but so are rounded results, so the first column is preferred.
    return shortest if digit_counts[shortest] <= digit_counts[names[0]] - 3 else names[0]
