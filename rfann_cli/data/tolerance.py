"""Merges values that differ only by rounding or readback noise.

Distances are fractions of each column's range, on a logarithmic axis if the column is positive.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rfann_cli.data.table import Array, Table

TOLERANCES = np.geomspace(0.04, 1e-6, 14)
# A few values may lie close together by chance, so wide clusters need more of them as evidence.
MAX_CLUSTER_WIDTH, MAX_WIDTH_PER_MERGED_VALUE = 0.1, 0.003
# Noise leaves tight clusters, whose number hardly changes from one tolerance to the next.
MIN_STABILITY = 0.6
MAX_RELATIVE_NOISE = 0.05  # RMS, as a fraction of the spacing between clusters
MIN_NOISY_FRACTION = 0.6  # of the clusters, which must hold more than one point
MAX_DUPLICATE_DISTANCE = 1e-3
COINCIDENCE_PROBABILITY = 0.01  # that any two independent designs are taken for duplicates
MIN_IRREGULAR_LEVELS = 5
MAX_GRIDS = 6
MAX_OUTPUT_CHANGE = 0.03  # of an output's range, between rows whose inputs differ only by noise


def snap_designs(table: Table, names: Sequence[str]) -> Table:
    """Return `table` with each design's values in the columns `names` replaced by their mean."""
    names = [name for name in names if np.ptp(table[name])]
    if not names:
        return table
    points, point_index = _find_distinct_rows(table, names)
    designs, design_index = _find_distinct_rows(remove_noise(points, names), names)
    distance = (COINCIDENCE_PROBABILITY / len(designs) ** 2) ** (1 / len(names)) / 4
    labels = _label_clusters(_normalize(designs), min(distance, MAX_DUPLICATE_DISTANCE))
    if labels.max() + 1 == len(points):
        return table
    return _average_clusters(table, names, labels[design_index][point_index])


def changes_outputs(
    table: Table, snapped: Table, inputs: Sequence[str], outputs: Sequence[str]
) -> bool:
    """Whether rows that `snapped` makes equal in `inputs` typically differ in an output.

    The differences between their inputs are then real, however small.
    """
    original = table.label_groups(inputs)
    points, index = _find_distinct_rows(snapped.assign({"": original}), inputs, ["", *outputs])
    is_merged = points[""][index] != original
    for name in outputs:
        changes = np.abs(table[name] - points[name][index])[is_merged]
        changes = changes[np.isfinite(changes)]
        if len(changes):
            output_range = np.ptp(np.nanquantile(table[name], [0.01, 0.99]))
            if np.median(changes) > MAX_OUTPUT_CHANGE * output_range:
                return True
    return False


def remove_noise(table: Table, names: Sequence[str]) -> Table:
    """Return `table` with one value for each cluster of noisy values in the columns `names`."""
    names = [name for name in names if name not in table.options]
    # With many designs the clusters overlap in each column, but not in all columns together.
    irregular = [name for name in names if is_irregular(table[name])]
    if len(irregular) > 1:
        table = _merge_clusters(table, irregular)
    for name in names:
        table = _merge_clusters(table, [name])
    return table


def is_irregular(values: Array) -> bool:
    """Whether the distinct `values` lie on no linear or logarithmic grid, as in a random sample."""
    levels = np.unique(values)
    if len(levels) < MIN_IRREGULAR_LEVELS:
        return False
    for axis in [levels, np.log(levels)] if levels[0] > 0 else [levels]:
        steps = np.diff(axis)
        if np.mean(np.isclose(steps[1:], steps[:-1], rtol=0.02, atol=0)) > 0.5:
            return False
    return True


def _merge_clusters(table: Table, names: Sequence[str]) -> Table:
    points, point_index = _find_distinct_rows(table, names)
    labels = _find_noise_clusters(_normalize(points)) if len(points) > 2 else None
    return table if labels is None else _average_clusters(table, names, labels[point_index])


def _find_noise_clusters(points: Array) -> Array | None:
    """Label `points` at the tolerance that gives the most stable narrow clusters, if any does."""
    best_labels, best_stability = None, MIN_STABILITY
    for labels, finer_labels in pairwise(_label_clusters(points, each) for each in TOLERANCES):
        sizes = np.bincount(labels)
        stability = len(sizes) / (finer_labels.max() + 1)
        is_inside_noise = best_labels is not None and stability < MIN_STABILITY / 2
        if is_inside_noise or np.mean(sizes > 1) < MIN_NOISY_FRACTION:
            break
        if stability >= best_stability and _are_narrow(points, labels, sizes):
            best_labels, best_stability = labels, min(stability, 1)
    return best_labels


def _are_narrow(points: Array, labels: Array, sizes: Array) -> bool:
    """Whether the clusters are narrower than those that independent points form by chance."""
    dimension = points.shape[1]
    means = np.array([np.bincount(labels, axis) / sizes for axis in points.T]).T
    deviations = points - means[labels]
    width = 2 * np.abs(deviations).max()
    merged_count = (len(points) - len(sizes)) * dimension
    relative_noise = np.sqrt(np.mean(deviations**2)) * len(sizes) ** (1 / dimension)
    max_width = min(MAX_CLUSTER_WIDTH, MAX_WIDTH_PER_MERGED_VALUE * merged_count)
    return bool(width <= max_width and relative_noise <= MAX_RELATIVE_NOISE)


def _label_clusters(points: Array, tolerance: float) -> Array:
    """Single-linkage clustering of sorted `points`, which are (points, columns)."""
    if points.shape[1] == 1:
        return np.cumsum(np.diff(points[:, 0], prepend=points[0, 0]) > tolerance)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Points that share a cell of any of several shifted grids are linked. Unlike a search for
    # neighbours, this stays fast with many columns.
    multipliers = np.random.default_rng(0).integers(2**63, size=points.shape[1])
    links = []
    for shift in np.linspace(0, 1, min(points.shape[1] + 1, MAX_GRIDS), endpoint=False):
        cell_hashes = (points / (2 * tolerance) + shift).astype(np.int64) @ multipliers
        order = np.argsort(cell_hashes)
        repeats = np.flatnonzero(np.diff(cell_hashes[order]) == 0)
        links.append([order[repeats], order[repeats + 1]])
    pairs = np.hstack(links)
    adjacency = coo_array((np.ones(pairs.shape[1], bool), pairs), shape=(len(points), len(points)))
    labels: Array = connected_components(adjacency, directed=False)[1]
    return labels


def _find_distinct_rows(
    table: Table, names: Sequence[str], other_names: Sequence[str] = ()
) -> tuple[Table, Array]:
    """Return one row for each value of `names`, in sorted order, and each row's index in those."""
    index = table.label_groups(names)
    representatives = np.empty(index.max() + 1, int)
    representatives[index] = np.arange(len(index))
    return table.select([*names, *other_names]).take(representatives), index


def _normalize(table: Table) -> Array:
    axes = np.array([np.log(v) if v.min() > 0 else v for v in table.columns.values()]).T
    # Quantiles, so that one far value does not make all the others look alike.
    ranges = np.ptp(np.quantile(axes, [0.05, 0.95], axis=0, method="nearest"), axis=0)
    ranges = np.where(ranges, ranges, np.ptp(axes, axis=0))
    normalized: Array = (axes - axes.min(axis=0)) / np.where(ranges, ranges, 1)
    return normalized


def _average_clusters(table: Table, names: Sequence[str], labels: Array) -> Table:
    """The mean is taken of offsets from the minimum, so that equal values stay exact."""
    for name in names:
        minima = _compute_minima(table[name], labels)
        offsets = np.bincount(labels, table[name] - minima[labels]) / np.bincount(labels)
        table = table.assign({name: (minima + offsets)[labels]})
    return table


def _compute_minima(values: Array, labels: Array) -> Array:
    minima = np.full(labels.max() + 1, np.inf)
    np.minimum.at(minima, labels, values)
    return minima
