"""Values that stand for "no result", such as -9999 or 9.9e37, found from one column alone."""

import re

import numpy as np

from rfann_cli.data.table import Array

GAP_RATIO = 10.0  # distance from the other values, over their range
MAX_TAIL_RATIO = 1e3
MIN_DISTINCT_COUNT = 8  # fewer values are levels of a grid, whose spacing is arbitrary
MAX_FRACTION = 0.1  # of the rows; distant values that are more frequent must repeat exactly
_CODE = re.compile(r"-?9\.90*e\+01|-?9\.(99+0*|99250*)e.*|-?9\.9\d*e\+37|.*e\+([3-9]\d|\d{3})")


def is_sentinel_code(value: float) -> bool:
    """Whether `value` is a conventional code: a run of nines, SCPI's 9.9e37, or an overflow."""
    return bool(_CODE.fullmatch(f"{value:.6e}"))


def find_sentinels(values: Array, repeated_gap_ratio: float = GAP_RATIO) -> Array:
    """Return a mask of the `values` that are separated from all others by a wide gap.

    An exactly repeated value may fill any fraction of the rows if its gap exceeds
    `repeated_gap_ratio`, or a smaller gap if it is a conventional code. NaN is ignored.
    """
    ordered = np.sort(values[np.isfinite(values)])
    if len(ordered) < 3 or _has_no_wide_gap(ordered):
        return np.zeros(len(values), bool)
    low, high = _find_bounds(ordered, repeated_gap_ratio)
    mask: Array = (values < low) | (values > high)
    return mask


def _has_no_wide_gap(ordered: Array) -> bool:
    """Return whether no gap is as wide as the middle half of the values, and of the distinct ones.

    A sentinel's gap is wider than that. This is ten times faster than the search, and most
    columns pass.
    """
    gaps = np.diff(ordered)
    levels = np.append(ordered[0], ordered[1:][gaps > 0])
    spans = (each[-1 - len(each) // 4] - each[len(each) // 4] for each in (ordered, levels))
    return len(levels) >= MIN_DISTINCT_COUNT and bool(gaps.max() < min(spans))


def _find_bounds(ordered: Array, repeated_gap_ratio: float) -> tuple[float, float]:
    """Remove sentinels from both ends of `ordered`, and return the extremes of the remainder."""
    while True:
        upper_count = _count_upper_sentinels(ordered, repeated_gap_ratio)
        remainder = ordered[: len(ordered) - upper_count]
        remainder = remainder[_count_upper_sentinels(-remainder[::-1], repeated_gap_ratio) :]
        if len(remainder) == len(ordered):
            return ordered[0], ordered[-1]
        ordered = remainder


def _count_upper_sentinels(ordered: Array, repeated_gap_ratio: float) -> int:
    """Return how many of the largest values in the ascending array `ordered` are sentinels."""
    levels = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    if len(levels) < 2:
        return 0
    largest, bottom = levels[-2], _get_lower_bound(levels[:-1])
    is_distant = levels[-1] - largest > max(largest - bottom, abs(largest))
    if is_distant and is_sentinel_code(levels[-1]):
        level_count = 1
    else:
        # Among the distinct values, a repeated one counts once, however many rows it fills.
        level_count = _count_beyond_gap(levels, repeated_gap_ratio)
    if level_count:
        return int(np.count_nonzero(ordered >= levels[-level_count]))
    return _count_beyond_gap(ordered, GAP_RATIO)


def _get_lower_bound(ordered: Array) -> float:
    """Return the start of the range of `ordered`, above any sentinels at its lower end."""
    tail_count = max(1, int(MAX_FRACTION * len(ordered)))
    return float(ordered[min(tail_count, (len(ordered) - 1) // 2)])


def _count_beyond_gap(ordered: Array, gap_ratio: float) -> int:
    """Return how many values lie above a wide gap in the top `MAX_FRACTION` of `ordered`."""
    count, bottom = len(ordered), _get_lower_bound(ordered)
    tail_count = max(1, int(MAX_FRACTION * count))
    last = np.arange(count - tail_count - 1, count - 1)  # candidates for the last valid index
    spans, gaps = ordered[last] - bottom, ordered[last + 1] - ordered[last]
    # A real peak has skirts, so the remaining values already have a long tail on that side.
    cores = ordered[3 * last // 4] - bottom
    tail_ratios = np.clip(spans / np.maximum(2 * cores, spans / MAX_TAIL_RATIO + 1e-300), 1, None)
    magnitudes: Array = np.abs(ordered[last])
    scales = np.maximum(spans * tail_ratios, magnitudes)
    for index in last[gaps > gap_ratio * scales]:
        if np.count_nonzero(np.diff(ordered[: index + 1])) + 1 >= MIN_DISTINCT_COUNT:
            return int(count - 1 - index)
    return 0
