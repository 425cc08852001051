"""Wrapping and unwrapping phases in degrees. No smooth model can fit a jump of 360 degrees."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Array, Subset, Table

NEIGHBOR_COUNT = 8
MAX_ANCHORS = 30_000  # no model can fit a phase that this many curves do not resolve
MAX_EXACT_SEARCH_POINTS = 4000  # among more, a neighbour may be 3 times as far as the nearest


def wrap_phase(degrees: Array) -> Array:
    """Return `degrees - 360 round(degrees / 360)`, which lies within +-180 degrees."""
    return degrees - 360 * _count_turns(degrees)


def _count_turns(degrees: Array) -> Array:
    return np.round(degrees / 360)


def unwrap_phases(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], group_columns: Sequence[str]
) -> Table:
    """Return `table` with each phase in `outputs` unwrapped along sweeps, then across designs.

    `group_columns` are the `inputs` that identify a design. Test rows are neither used nor changed.
    """
    phase_names = [name for name in outputs if ColumnName.parse(name).is_phase]
    for rows, names in _group_columns_by_mask(table, phase_names):
        unwrapper = _SweepUnwrapper(table.select(inputs).take(rows), group_columns)
        for name in names:
            phases = table[name].copy()
            phases[rows] = unwrapper.unwrap(phases[rows])
            table = table.assign({name: phases})
    return table


def _group_columns_by_mask(table: Table, names: Iterable[str]) -> Iterator[tuple[Array, list[str]]]:
    """Yield each mask of finite, non-test rows with the columns that have it.

    Those columns share one neighbour search. Noise parameters have rows of their own.
    """
    names_by_mask: dict[bytes, list[str]] = {}
    for name in names:
        if (mask := np.isfinite(table[name]) & (table.get_subsets() != Subset.TEST)).any():
            names_by_mask.setdefault(mask.tobytes(), []).append(name)
    return ((np.frombuffer(mask, bool), names) for mask, names in names_by_mask.items())


class _SweepUnwrapper:
    """Unwraps along one swept input, on a curve for each combination of the other inputs."""

    def __init__(self, inputs: Table, group_columns: Sequence[str]) -> None:
        swept = set(inputs.columns) - set(group_columns)
        axis = sorted(swept, key=lambda name: (name != FREQUENCY, name))[:1]
        others = [name for name in inputs.columns if name not in axis]
        self.curves = inputs.label_groups(others)
        self.order = np.lexsort([*inputs.to_matrix(axis), self.curves])
        self.first_rows = self.order[np.flatnonzero(np.diff(self.curves[self.order], prepend=-1))]
        self.start_unwrapper = _ScatterUnwrapper(inputs.take(self.first_rows).to_matrix(others).T)

    def unwrap(self, phases: Array) -> Array:
        turns, first_phases = np.zeros(len(phases)), phases[self.first_rows]
        turns[self.order[1:]] = -np.cumsum(_count_turns(np.diff(phases[self.order])))
        starts = self.start_unwrapper.unwrap(wrap_phase(first_phases))
        turns += (_count_turns(starts - first_phases) - turns[self.first_rows])[self.curves]
        return phases + 360 * turns


class _ScatterUnwrapper:
    """Unwraps on scattered (points, inputs). Points that are no anchors follow the nearest one."""

    def __init__(self, points: Array) -> None:
        spans: Array = np.ptp(points, axis=0)
        spans[spans == 0] = 1
        self.points: Array = points / spans
        self.anchors = np.sort(np.random.default_rng(0).permutation(len(points))[:MAX_ANCHORS])

    def unwrap(self, phases: Array) -> Array:
        offsets = wrap_phase(phases - phases[0])
        if np.ptp(offsets) < 180:  # then the result is independent of the path
            return phases[0] + offsets
        anchor_phases = _unwrap_on_spanning_tree(self._anchor_neighbors, phases[self.anchors])
        return phases + 360 * _count_turns(anchor_phases[self._nearest_anchors] - phases)

    @cached_property
    def _anchor_neighbors(self) -> Array:
        count = min(len(self.anchors), NEIGHBOR_COUNT + 1)
        return self._find_nearest_anchors(self.points[self.anchors], count)

    @cached_property
    def _nearest_anchors(self) -> Array:
        if len(self.points) <= MAX_ANCHORS:
            return self.anchors
        return self._find_nearest_anchors(self.points, 1)

    def _find_nearest_anchors(self, points: Array, count: int) -> Any:
        from scipy.spatial import KDTree

        tolerance = 0 if len(points) <= MAX_EXACT_SEARCH_POINTS else 2
        return KDTree(self.points[self.anchors]).query(points, count, eps=tolerance)[1]


def _unwrap_on_spanning_tree(neighbors: Array, phases: Array) -> Array:
    """Unwrap `phases` along the minimum spanning tree of their wrapped differences.

    `neighbors` is (points, neighbours), and holds the indices of the points that edges may join.
    """
    from scipy.sparse import csgraph, csr_array

    count = len(phases)
    # An expensive edge from each point to its predecessor keeps the graph connected.
    neighbors = np.column_stack([neighbors, np.arange(count) - 1]) % count
    costs = 1 + np.abs(wrap_phase(phases[neighbors] - phases[:, None]))
    costs[:, -1] += 360
    sources = np.repeat(np.arange(count), neighbors.shape[1])
    edges = csr_array((costs.ravel(), (sources, neighbors.ravel())))
    order, parents = csgraph.breadth_first_order(csgraph.minimum_spanning_tree(edges), 0, False)
    steps, unwrapped = wrap_phase(phases - phases[parents % count]).tolist(), phases.tolist()
    for point in order[1:].tolist():
        unwrapped[point] = unwrapped[parents[point]] + steps[point]
    return np.array(unwrapped)
