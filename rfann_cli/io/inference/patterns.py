"""Patterns in the values of one column that show how they were produced."""

import numpy as np

from rfann_cli.data.table import Array, Table

_MAX_DIGITS = 10
_DIGIT_SAMPLE_SIZE = 50


def find_run_starts(values: Array) -> Array:
    """Return the index of the first row of each run of equal values."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])


def refine_groups(group: Array, values: Array) -> Array:
    """Return group numbers for the rows that agree in both `group` and `values`."""
    return Table({"group": group, "values": values}).label_groups(["group", "values"])


def is_replicated(values: Array) -> bool:
    """Whether values repeat as those of a sweep do: in runs, or equally often."""
    run_lengths = np.diff(find_run_starts(values), append=len(values))
    if np.mean(run_lengths > 1) > 0.9:
        return True
    counts = np.unique(values, return_counts=True)[1]
    # Each count is a multiple of the sweep's length, beyond what chance would give.
    if len(counts) * np.log(np.gcd.reduce(counts)) > np.log(1000):
        return True
    modal_count = np.bincount(counts).argmax()
    # One interrupted sweep leaves some values one occurrence short.
    tolerance = int(counts.min() > 2)
    return bool(modal_count > 1 and np.mean(abs(counts - modal_count) <= tolerance) > 0.8)


def is_progression(values: Array) -> bool:
    """Whether the distinct values have equal steps or ratios, at least in long segments."""
    levels = np.unique(values)
    scales = [levels, np.log(levels)] if levels[0] > 0 else [levels]
    return len(levels) > 2 and any(
        np.mean(np.isclose(steps[1:], steps[:-1], rtol=1e-3, atol=0)) > 0.7
        for steps in map(np.diff, scales)
    )


def is_monotonic(values: Array, same_group: Array | slice = slice(None)) -> bool:
    """Whether `values` strictly rise, or strictly fall, over the steps in `same_group`."""
    steps = np.diff(values)[same_group]
    return bool((steps > 0).all() or (steps < 0).all())


def is_smooth(values: Array, same_group: Array) -> bool:
    """Whether consecutive rows of a group seldom change direction. Random values do in 2 of 3."""
    steps: Array = np.diff(values)
    directions = np.sign(steps)
    reversals = (directions[1:] * directions[:-1] < 0)[same_group[1:] & same_group[:-1]]
    return len(reversals) > 0 and bool(reversals.mean() < 0.3)


def count_digits(values: Array) -> int:
    """Return the number of significant digits that the longest of a sample of `values` has."""
    sample = values[:: 1 + len(values) // _DIGIT_SAMPLE_SIZE]
    mantissas = (f"{abs(value):.{_MAX_DIGITS - 1}e}".partition("e")[0] for value in sample)
    return max(len(mantissa.replace(".", "").rstrip("0")) for mantissa in mantissas)
