"""Columns that only label rows or designs: counters, serial numbers and time stamps."""

import re
from collections.abc import Sequence

import numpy as np

from rfann_cli.data.table import Array, Table, varies_within_groups
from rfann_cli.io.inference import dependence, patterns

_LABEL_NAME = re.compile(
    r"(?i)(#|no|nr|num|idx|index|row|run|trial|repeat|iter(ation)?|sample|case|design|point|job"
    r"|seed|serial|s/?n|dut|date(time)?|time[ _]?stamp|elapsed([ _]time)?|unnamed: \d+)"
    r"([ _]?(#|no|nr|num|number|id|idx|index))?\.?"
)
_MAX_INTEGER = 1e13
"""Above Unix time in milliseconds, and below concentrations such as a doping."""
_MAX_RELATIVE_SPAN = 0.01
"""Dates and serial numbers span a small fraction of their magnitude."""


def is_counter_name(name: str) -> bool:
    """Whether `name` is that of a counter. It decides where the values are ambiguous."""
    return bool(_LABEL_NAME.fullmatch(name))


def _is_consecutive(values: Array) -> bool:
    """Whether the distinct values are consecutive integers, apart from deleted rows."""
    return _is_integer(values) and bool(np.median(np.diff(np.unique(values))) == 1)


def find_counters(table: Table, candidates: Sequence[str], replicated: Sequence[str]) -> list[str]:
    """Return the `candidates` that label rows. `replicated` names the columns that repeat."""
    label_candidates = dict.fromkeys(
        n for n in candidates if _resembles_label(table, n, n == candidates[0])
    )
    if not label_candidates:
        return []
    others = [name for name in table.columns if name not in label_candidates][
        : dependence.MAX_PREDICTORS
    ]
    parameters = [name for name in replicated if name not in label_candidates]
    group = table.label_groups(parameters)
    return [
        n
        for n in label_candidates
        if is_counter_name(n) or not _is_parameter(table, n, others, group)
    ]


def _is_integer(values: Array) -> bool:
    """Whether all are integers, and not merely large numbers that were rounded, such as 1.2e17."""
    is_exact = (values == np.rint(values)).all() and abs(values).max() < _MAX_INTEGER
    return bool(is_exact and (values % 1000).any())


def _has_large_offset(values: Array) -> bool:
    return bool(values.min() > 1e4 and np.ptp(values) < _MAX_RELATIVE_SPAN * values.min())


def _resembles_label(table: Table, name: str, is_first: bool) -> bool:
    """Whether the column `name` has the unit and values of a counter, serial number or time."""
    if table.get_unit(name) not in ("", "s"):
        return False
    values = table[name][patterns.find_run_starts(table[name])]
    is_integer, is_increasing = _is_integer(values), bool((np.diff(values) > 0).all())
    if is_counter_name(name):
        return is_integer or is_increasing
    if is_integer and np.ptp(values) < 2:
        return False
    if _is_consecutive(values):
        # A counter may restart in each file or sweep, and the rows may have been shuffled.
        restarts = (np.diff(values) == 1) | (values[1:] == values.min())
        return bool(restarts.all()) or len(np.unique(values)) == len(values)
    if len(values) < dependence.MIN_ROWS:
        return False
    if is_increasing:
        is_elapsed_time = is_first and not patterns.is_progression(values)
        return is_integer or is_elapsed_time or _has_large_offset(values)
    return is_integer and values.min() > 1e4 and len(np.unique(values)) == len(values)


def _is_parameter(table: Table, name: str, others: list[str], group: Array) -> bool:
    """Whether a column that resembles a label is a quantity, such as a number of turns.

    `group` numbers the settings of the replicated columns that do not resemble labels.
    """
    values = table[name]
    value_group = table.label_groups([name])
    has_repeats = value_group.max() < len(table) - 1
    if has_repeats and varies_within_groups(values, group):
        # It completes a grid, unless it numbers scattered rows anew in each file.
        return patterns.is_replicated(values) and (
            len(patterns.find_run_starts(values)) <= len(values) / 2
            or _is_inner_sweep(table, others, np.diff(values) > 0)
        )
    rows = np.unique(values, return_index=True)[1]
    # The columns that are functions of this one.
    dependents = [
        table[other][rows]
        for other in others
        if not varies_within_groups(table[other], value_group)
    ]
    dependents = [dependent for dependent in dependents if np.ptp(dependent)]
    if len(dependents) < (1 if has_repeats else 2):
        return True
    is_identifier = _is_consecutive(values) or _has_large_offset(values)
    if not has_repeats and group.any() and (is_identifier or _is_integer(values)):
        # No sweep runs on from one design into the next.
        return False
    if not has_repeats and group.max() == len(table) - 1:
        return False
    if _is_only_sweep(dependents):
        return True
    if is_identifier:
        return False
    sample = dependence.sample_rows(len(rows))
    dependents = [dependent[sample] for dependent in dependents]
    if dependence.compute_explained_variance(values[rows][sample], dependents) > 0.5:
        return True
    # A sorted input of little influence is not predictable either, but leaves a residual.
    is_sorted = bool((np.diff(values) >= 0).all())
    return (
        is_sorted and dependence.compute_explained_variance(dependents[-1], dependents[:-1]) < 0.995
    )


def _is_inner_sweep(table: Table, others: list[str], is_increasing: Array) -> bool:
    """Whether a column's increasing runs are sweeps, as opposed to row numbers that restart.

    They are if one of the columns `others` is constant within every run, or if all are smooth.
    `is_increasing[k]` says whether the column increases from row k to row k + 1.
    """
    steps = [np.diff(table[other])[is_increasing] for other in others]
    return any(not step.any() for step in steps) or all(
        patterns.is_smooth(table[other], is_increasing) for other in others
    )


def _is_only_sweep(dependents: list[Array]) -> bool:
    """Whether a column is the only candidate for the swept input of its `dependents`.

    `dependents` are the columns that are functions of it, sorted by its value. All must be smooth,
    and none may resemble a sweep itself: monotonic, and either a progression or of few digits.
    """
    same_group = np.ones(len(dependents[0]) - 1, bool)
    if not all(patterns.is_smooth(dependent, same_group) for dependent in dependents):
        return False
    digit_counts = [patterns.count_digits(dependent) for dependent in dependents]
    return not any(
        patterns.is_monotonic(dependent)
        and (patterns.is_progression(dependent) or digit_count <= max(2, max(digit_counts) - 2))
        for dependent, digit_count in zip(dependents, digit_counts, strict=True)
    )
