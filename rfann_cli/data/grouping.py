"""Infers which inputs identify a design, so that the split can keep its rows together.

Known sweeps are removed first, then the inputs that the table's structure shows to be swept. In
doubt an input is removed: too coarse a grouping makes a test harder, too fine a one makes it false.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, find_complex_inputs
from rfann_cli.data.quantities import (
    is_axis,
    is_condition,
    is_dimension,
    is_frequency,
    may_be_current,
)
from rfann_cli.data.table import Array, Table, varies_within_groups
from rfann_cli.data.tolerance import is_irregular, remove_noise

MIN_GROUPS = 10  # that must remain if the only evidence of a sweep is that it lies on a grid
MIN_REPETITION, MIN_CURVE_POINTS, MIN_DENSE_POINTS = 1.5, 4, 8  # points in an average group
MIN_SHARED_FRACTION = 0.75  # of a sweep's points in an average design, if all share one grid
MIN_RELATIVE_RANGE = 1e-3
MAX_JOINT_GROWTH = 1.5  # combinations per value, of two columns that vary together


def find_group_columns(
    table: Table, inputs: Sequence[str], sweeps: Collection[str] = ()
) -> tuple[str, ...]:
    """Return the `inputs` that identify a design in imported data, of which `sweeps` are swept."""
    group_columns = _infer_group_columns(table, inputs, sweeps)
    numeric = [name for name in inputs if name not in table.options]
    varies_by_number = any(np.ptp(table[name]) for name in group_columns if name in numeric)
    if varies_by_number or not 0 < len(numeric) < len(inputs):
        return group_columns
    # No model can predict an option that is held out, so each option needs several designs.
    within_option = _infer_group_columns(table, numeric, sweeps)
    return tuple(name for name in inputs if name in within_option or name not in numeric)


def _infer_group_columns(
    table: Table, inputs: Sequence[str], sweeps: Collection[str]
) -> tuple[str, ...]:
    varying = [name for name in inputs if np.ptp(table[name])]
    declared = {*sweeps, *table.swept}
    frequencies = {name for name in varying if is_frequency(table, name)}
    conditions = {name for name in varying if name in declared or is_condition(table, name)}
    parameters = [name for name in varying if name not in conditions]
    parameters = [name for name in parameters if not _is_nearly_constant(table[name])] or parameters
    if conditions and not frequencies and all(is_axis(table, name) for name in parameters):
        frequencies, parameters = set(parameters), []  # one part's response, along another axis
    has_frequency_sweep = bool(frequencies) or FREQUENCY in declared
    biases = [name for name in varying if name not in frequencies]
    table = remove_noise(table.select(inputs), parameters or biases)
    if parameters:
        candidates = parameters
    elif has_frequency_sweep:  # one part, with a frequency response at each bias
        return exclude_sweeps(table, inputs, frequencies)
    else:
        candidates = [name for name in biases if name not in declared] or biases
    has_sweep = table.count_groups(varying) >= 2 * table.count_groups(candidates)
    design = _remove_swept_factors(table, candidates, has_sweep)
    return exclude_sweeps(table, inputs, set(varying) - set(design))


def exclude_sweeps(table: Table, inputs: Sequence[str], sweeps: Collection[str]) -> tuple[str, ...]:
    """Return `inputs` without the `sweeps` that vary within a design, unless there is only one."""
    design = table.label_groups(name for name in inputs if name not in sweeps)
    if not design.any():
        return tuple(inputs)
    return tuple(
        name
        for name in inputs
        if not (name in sweeps and varies_within_groups(table[name], design))
    )


def _is_nearly_constant(values: Array) -> bool:
    """Whether `values` may be noisy readings of one value, which do not tell designs apart."""
    return bool(np.ptp(values) < MIN_RELATIVE_RANGE * np.abs(values).max())


@dataclass(frozen=True, eq=False)
class _Factor:
    """One column, or several that vary together, as those of scattered designs do."""

    table: Table
    names: tuple[str, ...]
    level_count: int

    @property
    def is_joint(self) -> bool:
        return len(self.names) > 1

    @property
    def is_dimension(self) -> bool:
        return any(is_dimension(self.table, name) for name in self.names)

    @property
    def is_axis(self) -> bool:
        return all(is_axis(self.table, n) or may_be_current(self.table, n) for n in self.names)

    @cached_property
    def is_scattered(self) -> bool:
        return self.is_joint or is_irregular(self.table[self.names[0]])

    @cached_property
    def is_inner_loop(self) -> bool:
        """True for all factors if the rows are shuffled."""
        return bool(np.mean(np.diff(self.table[self.names[0]]) != 0) > 0.4)


@dataclass(frozen=True)
class _Layout:
    """The factors that remain of a table."""

    count_groups: Callable[[tuple[str, ...]], int]
    factors: tuple[_Factor, ...]
    has_known_sweep: bool
    removed_count: int = 0

    def is_swept(self, factor: _Factor) -> bool:
        others = [other for other in self.factors if other is not factor]
        group_count = self.count_groups(_list_names(others))
        point_count = self.count_groups(_list_names(self.factors)) / group_count
        if not others or point_count < MIN_REPETITION:
            return False
        sweep_count = self.has_known_sweep + self.removed_count
        is_shared = point_count >= MIN_SHARED_FRACTION * factor.level_count
        is_dense = point_count >= MIN_DENSE_POINTS
        is_curve = is_dense and _has_most_levels(factor, others, ratio=2)
        leaves_enough = group_count >= MIN_GROUPS and sweep_count < 2
        # Scattered designs do not repeat by chance, so whatever varies within them is a sweep.
        has_joint = any(other.is_joint for other in others)
        has_scattered = any(other.is_scattered for other in others)
        has_dimension = any(other.is_dimension for other in others)

        if factor.is_dimension:  # swept only as a position is
            is_position = not sweep_count and is_shared and is_dense and (is_curve or has_scattered)
            return not factor.is_joint and (has_joint or is_position)
        if factor.is_axis and (is_shared or point_count >= MIN_CURVE_POINTS):
            return True
        if is_shared:
            is_needed = not self.has_known_sweep and (not sweep_count or has_dimension)
            is_long = point_count >= MIN_CURVE_POINTS
            return leaves_enough or is_curve or has_scattered or (is_needed and is_long)
        # Either a ragged sweep, or scattered designs that share a discrete parameter.
        if self.has_known_sweep:
            return group_count >= MIN_GROUPS and (is_dense or has_joint)
        return has_joint or (is_dense and (leaves_enough or has_dimension or not factor.is_joint))


def _remove_swept_factors(table: Table, names: Sequence[str], has_sweep: bool) -> list[str]:
    """Return `names` without the swept ones. `has_sweep` tells whether another input is swept."""
    layout = _Layout(cache(table.count_groups), tuple(_find_factors(table, names)), has_sweep)
    while sweep := next(filter(layout.is_swept, _sort_by_sweep_likelihood(layout.factors)), None):
        remaining = tuple(factor for factor in layout.factors if factor is not sweep)
        layout = replace(layout, factors=remaining, removed_count=layout.removed_count + 1)
    return list(_list_names(layout.factors))


def _find_factors(table: Table, names: Sequence[str]) -> list[_Factor]:
    counts = {name: table.count_groups([name]) for name in names}
    members = {name: {name} for name in names}
    for pair in find_complex_inputs(names).values():  # neither part is a sweep of the other
        members |= {name: set(pair) for name in pair}
    for a, b in combinations(names, 2):
        limit = MAX_JOINT_GROWTH * min(counts[a], counts[b])
        is_possible = b not in members[a] and max(counts[a], counts[b]) <= limit
        if is_possible and (len(table) <= limit or table.count_groups([a, b]) <= limit):
            joined = members[a] | members[b]
            members |= dict.fromkeys(joined, joined)
    groups = dict.fromkeys(tuple(n for n in names if n in members[name]) for name in names)
    return [_Factor(table, group, table.count_groups(group)) for group in groups]


def _sort_by_sweep_likelihood(factors: Sequence[_Factor]) -> list[_Factor]:
    """The likeliest sweep comes first; on equal evidence, that is the input listed last."""
    return sorted(
        factors,
        key=lambda factor: (
            not factor.is_axis,
            factor.is_dimension,
            not factor.is_inner_loop,
            factor.is_scattered,
            not _has_most_levels(factor, factors, ratio=4),
            -factors.index(factor),
        ),
    )


def _has_most_levels(factor: _Factor, factors: Iterable[_Factor], ratio: float) -> bool:
    return all(factor.level_count >= ratio * f.level_count for f in factors if f is not factor)


def _list_names(factors: Iterable[_Factor]) -> tuple[str, ...]:
    return tuple(name for factor in factors for name in factor.names)
