"""Detecting regions of the input box that have no samples, or only failed simulations.

Arrays are (axes, points), normalized to -1..1. A quadric q contains the point u if
q @ [u, u^2, 1] > 0. See `quadric_search` for the significance test, and the term *probe*.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.domain.quadric_search import (
    TIE_TOLERANCE,
    Subspace,
    compute_surprisal,
    list_subspaces,
    propose_quadrics,
)
from rfann_cli.models.domain import expand_features

Regions = dict[Subspace, Array]
"""The quadrics of each subspace, as (quadrics, features)."""

MAX_SAMPLE_COUNT = 2048
_PROBE_COUNT = 2048
_CELL_COUNT = 64  # along an axis; points that share a cell count as one sample
_PROBE_CELL_WIDTH = 8  # in cells; each occupied span of this width gets equally many probes
# Significance levels, as minus the logarithm of the probability of a false detection.
_DEPENDENCE_SURPRISAL = math.log(300)
_ADDITIONAL_REGION_SURPRISAL = math.log(10)  # once a subspace is known not to be filled
_FAILURE_SURPRISAL = math.log(50)
_MARGIN_RANK = 6  # a margin is the distance from the outermost point to the one of this rank
_MIN_MARGIN = 0.02  # in normalized coordinates
_MIN_NEW_FRACTION = 0.004  # of the probes; a quadric that excludes fewer is not worth storing
# Limits for recognizing the checkerboard pattern of a projected Sobol sample.
_MIN_CHECKERBOARD_AXIS_COUNT = 7
_MAX_CHECKERBOARD_FRACTION = 0.35
_MAX_MEDIAN_DISCREPANCY = 0.08  # that of random samples is 0.12
_MAX_DISCREPANCY = 0.25
_GAP_NEIGHBOR_COUNT = 8  # on each side of a gap, for the local spacing
_MIN_GAP_RATIO = 12  # a gap's width over that spacing
_MIN_GAP_WIDTH = 0.2


def find_failed_regions(points: Array, failures: Array, rng: np.random.Generator) -> Regions:
    """Return the regions that contain significantly many `failures` and none of `points`.

    Each boundary lies midway between the nearest point and the nearest enclosed failure.
    """
    regions: Regions = {}
    unexplained = np.ones(failures.shape[1], bool)
    candidates = []
    for subspace, subspace_penalty in list_subspaces(len(points), min_size=1):
        axes = list(subspace)
        quadrics, penalties = propose_quadrics(points[axes], failures[axes], rng)
        depths = quadrics @ expand_features(failures[axes])
        enclosed = depths > TIE_TOLERANCE
        surprisal = compute_surprisal(enclosed.sum(axis=1), failures.shape[1], points.shape[1])
        excess = surprisal - penalties - subspace_penalty - _FAILURE_SURPRISAL
        for index in np.flatnonzero((excess > 0) & (enclosed.sum(axis=1) > 1)):
            quadrics[index, -1] -= depths[index, enclosed[index]].min() / 2
            candidates.append((excess[index], subspace, quadrics[index], enclosed[index]))
    for _, subspace, quadric, mask in sorted(candidates, key=lambda candidate: -candidate[0]):
        if (mask & unexplained).any():
            unexplained &= ~mask
            regions[subspace] = np.vstack([*regions.get(subspace, ()), quadric])
    return regions


def find_gaps(values: Array) -> Iterator[tuple[float, float]]:
    """Yield each interval without `values` whose two sides are densely sampled."""
    levels = np.unique(values)
    starts = np.flatnonzero(np.diff(_compute_cells(levels, 2 * _CELL_COUNT), prepend=-1))
    count = _GAP_NEIGHBOR_COUNT
    for index in range(count + 1, len(starts) - count):
        low, high = levels[starts[index] - 1], levels[starts[index]]
        lower_neighbor, upper_neighbor = levels[starts[[index - 1 - count, index + count]]]
        spacing = max(low - lower_neighbor, upper_neighbor - high) / count
        if high - low > max(_MIN_GAP_RATIO * spacing, _MIN_GAP_WIDTH):
            yield low + 2 * spacing, high - 2 * spacing


@dataclass(frozen=True, eq=False)
class HoleSearch:
    """Finds the combinations of inputs that are missing from a sample."""

    points: Array
    """Every data point. No region contains one."""
    sample: Array
    """At most MAX_SAMPLE_COUNT of the points, chosen without regard to the outputs."""
    design_axes: frozenset[int]
    """The axes whose values identify a design."""
    design_count: int
    """The number of designs in `sample`."""
    rng: np.random.Generator

    def find_regions(self) -> Regions:
        """Return the significantly empty regions, searching the smaller subspaces first."""
        regions: Regions = {}
        for subspace, penalty in list_subspaces(len(self.points), min_size=2):
            if len(quadrics := self._search_subspace(subspace, penalty, regions)):
                regions[subspace] = quadrics
        return regions

    def _search_subspace(self, subspace: Subspace, penalty: float, known: Regions) -> Array:
        """Return the quadrics in `subspace` that are significantly empty and extend `known`.

        `penalty` is the Bonferroni correction for the number of subspaces of this size.
        """
        axes, sample_count = list(subspace), self._count_independent_samples(subspace)
        sample, probes = self.sample[axes], self._probes[axes]
        quadrics, penalties = propose_quadrics(sample, probes, self.rng)
        enclosed = quadrics @ expand_features(probes) > TIE_TOLERANCE
        surprisal = compute_surprisal(enclosed.sum(axis=1), _PROBE_COUNT, sample_count)
        significant = surprisal - penalties > penalty + _DEPENDENCE_SURPRISAL
        if significant.any() and self._is_stratified(subspace):
            significant &= enclosed.mean(axis=1) > _MAX_CHECKERBOARD_FRACTION
        if not significant.any():
            return quadrics[:0]

        margins = self._compute_margins(quadrics, subspace, sample_count)
        # Data points with some coordinates changed show what a quadric adds to the known ones.
        neighbors = self.sample[:, self.rng.integers(self.sample.shape[1], size=_PROBE_COUNT)]
        neighbors[axes] = np.where(self.rng.random(probes.shape) < 0.6, probes, neighbors[axes])
        neighbors = neighbors[:, ~_is_excluded(neighbors, known)]
        covered = quadrics @ expand_features(neighbors[axes]) > margins[:, None]
        nested = {key: value for key, value in known.items() if set(key) < set(subspace)}
        remaining, selected = ~_is_excluded(self._probes, nested), list[Array]()
        features = expand_features(self.points[axes])
        threshold = penalty + _DEPENDENCE_SURPRISAL if nested else _ADDITIONAL_REGION_SURPRISAL
        while True:  # greedy set cover: select the quadric that excludes the most new neighbors
            counts = enclosed[:, remaining].sum(axis=1)
            surprisal = compute_surprisal(counts, int(remaining.sum()), sample_count)
            gains = covered.sum(axis=1) * (surprisal - penalties > threshold)
            if gains[best := gains.argmax()] < _MIN_NEW_FRACTION * _PROBE_COUNT:
                return np.array(selected)
            quadric = quadrics[best].copy()
            quadric[-1] -= (quadric @ features).max() + margins[best]
            selected.append(quadric)
            covered, remaining = covered[:, ~covered[best]], remaining & ~enclosed[best]

    def _is_stratified(self, subspace: Subspace) -> bool:
        """Return whether `subspace` may be a projection of a Sobol sample of many inputs.

        Such a projection can be a checkerboard, although the sample fills its box. Unlike a
        missing corner, a checkerboard leaves the values of each axis evenly distributed.
        """
        design_count = np.unique(self.sample[list(subspace)], axis=1).shape[1]
        discrepancies = {
            axis: _compute_discrepancy(levels)
            for axis, levels in enumerate(map(np.unique, self.sample))
            if len(levels) == design_count
        }
        return (
            len(discrepancies) >= _MIN_CHECKERBOARD_AXIS_COUNT
            and float(np.median(list(discrepancies.values()))) < _MAX_MEDIAN_DISCREPANCY
            and all(discrepancies.get(axis, math.inf) < _MAX_DISCREPANCY for axis in subspace)
        )

    def _compute_margins(self, quadrics: Array, subspace: Subspace, sample_count: int) -> Array:
        """Return the offset of each quadric that leaves space for new data beyond the sample.

        It is the difference in depth between the outermost point and the next few.
        """
        points = self.sample[list(subspace)][:, self._find_distinct_points(subspace)]
        depths = quadrics @ expand_features(points)
        rank = min(_MARGIN_RANK * points.shape[1] // sample_count, points.shape[1] - 1)
        linear, square = np.split(quadrics[:, :-1], 2, axis=1)
        gradients = linear + 2 * square * points.T[depths.argmax(axis=1)]
        ranked_depths = -np.partition(-depths, rank, axis=1)[:, rank]
        return np.asarray(
            np.maximum(-ranked_depths, _MIN_MARGIN * np.linalg.norm(gradients, axis=1))
        )

    def _count_independent_samples(self, subspace: Subspace) -> int:
        """Return the effective sample size. The repeats of a design in a sweep do not count."""
        counts = [len(self._find_distinct_points(subspace))]
        if len(self.design_axes.intersection(subspace)) > 1:
            counts.append(self.design_count)
        counts += [self._pair_counts[pair] for pair in combinations(subspace, 2)]
        return min(counts)

    @cached_property
    def _pair_counts(self) -> dict[Subspace, int]:
        """The occupied cell count of each pair of axes; the sample size for a full grid."""
        level_counts, counts = [len(np.unique(cells)) for cells in self._cells], {}
        for pair in combinations(range(len(self._cells)), 2):
            count = len(self._find_distinct_points(pair))
            is_full = count == math.prod(level_counts[axis] for axis in pair)
            counts[tuple(pair)] = self.sample.shape[1] if is_full else count
        return counts

    def _find_distinct_points(self, subspace: Subspace) -> Array:
        """Return the index of one sample point in each occupied cell."""
        keys = np.ascontiguousarray(self._cells[list(subspace)].T).view(f"V{len(subspace)}")
        return np.unique(keys, return_index=True)[1]

    @cached_property
    def _cells(self) -> Array:
        return _compute_cells(self.sample, _CELL_COUNT).astype(np.uint8)

    @cached_property
    def _probes(self) -> Array:
        """Independent draws of each axis's own values, so that none falls between grid levels."""
        probes = []
        for values, cells in zip(self.sample, self._cells // _PROBE_CELL_WIDTH, strict=True):
            weights = 1 / np.bincount(cells)[cells]
            probes.append(self.rng.choice(values, _PROBE_COUNT, p=weights / weights.sum()))
        return np.array(probes)


def _compute_cells(values: Array, cell_count: int) -> Array:
    """Return the index of the nearest of `cell_count` evenly spaced levels on -1..1."""
    return np.asarray(np.rint((values + 1) / 2 * (cell_count - 1)), int)


def _compute_discrepancy(levels: Array) -> float:
    """Return the Cramer-von Mises distance of sorted `levels` from a uniform distribution."""
    return float(np.sum((levels - np.linspace(-1, 1, len(levels))) ** 2) / 4)


def _is_excluded(points: Array, regions: Regions) -> Array:
    """Return a mask of the `points` that lie in any of `regions`."""
    excluded = np.zeros(points.shape[1], bool)
    for subspace, quadrics in regions.items():
        excluded |= (quadrics @ expand_features(points[list(subspace)]) > 0).any(axis=0)
    return excluded
