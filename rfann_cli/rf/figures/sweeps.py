"""The functions of a whole frequency sweep, such as `peak`, which formulas of figures may call.

Each takes (designs, frequencies) arrays: `freq` in ascending order, and then its arguments. A
reduction returns (designs,), with NaN if the sweep does not contain what it looks for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.rf.figures import modulation

MIN_SWEEP_POINTS = 2


@dataclass(frozen=True)
class SweepFunction:
    compute: Callable[..., Array]
    argument_count: int = 1
    is_reduction: bool = True
    """Whether it gives one value for each design, instead of one for each frequency."""
    is_over_samples: bool = False
    """Whether its sweep is a waveform's samples, in their order, instead of frequencies."""

    def check_types(self, *arguments: Array) -> float:
        """Stand in for the function, whose result is real. Most refuse complex values."""
        if self.is_reduction and not self.is_over_samples and any(map(np.iscomplexobj, arguments)):
            raise ValueError("a sweep function needs real values; apply db() or abs() first")
        return 1.0


def _take_points(values: Array, indices: Array) -> Array:
    """Return `values` at one index for each design, which is clipped to the sweep."""
    return values[np.arange(len(values)), indices.clip(0, values.shape[1] - 1)]


def _interpolate_peak(freq: Array, x: Array) -> tuple[Array, Array]:
    """Return the frequency and the value of the maximum of a parabola through three points.

    If the largest value is at an end of the sweep, they are NaN and that value.
    """
    index = x.argmax(axis=1)
    (f0, f1, f2), (x0, x1, x2) = (
        [_take_points(a, index + i) for i in (-1, 0, 1)] for a in (freq, x)
    )
    left_slope, right_slope = (x1 - x0) / (f1 - f0), (x2 - x1) / (f2 - f1)
    curvature = (right_slope - left_slope) / (f2 - f0)
    location = (f0 + f1) / 2 - left_slope / (2 * curvature)
    return location, np.where(np.isnan(location), x1, x1 - curvature * (location - f1) ** 2)


def _interpolate_zero(freq: Array, x: Array, is_candidate: Array, is_last: bool = False) -> Array:
    """Return the zero of `x` in the first (or last) interval for which `is_candidate` holds."""
    last_index = is_candidate.shape[1] - 1
    index = last_index - is_candidate[:, ::-1].argmax(1) if is_last else is_candidate.argmax(1)
    (f0, f1), (x0, x1) = ([_take_points(a, index + i) for i in (0, 1)] for a in (freq, x))
    return np.where(is_candidate.any(axis=1), f0 + (f1 - f0) * x0 / (x0 - x1), np.nan)


def _find_falling_zero(freq: Array, x: Array) -> Array:
    # At DC, the sign of a reactance is rounding error.
    return _interpolate_zero(freq, x, (x[:, :-1] > 0) & (x[:, 1:] <= 0) & (freq[:, :-1] > 0))


def _find_edge(freq: Array, x: Array, level: Array, is_upper: bool) -> Array:
    """Return the frequency nearest to the maximum, above or below it, at which `x` is `level`."""
    excess = x - level
    is_above_peak = np.arange(x.shape[1] - 1) >= x.argmax(axis=1, keepdims=True)
    is_crossing = (excess[:, :-1] > 0) != (excess[:, 1:] > 0)
    return _interpolate_zero(freq, excess, is_crossing & (is_above_peak == is_upper), not is_upper)


def _reduce_band(reduce: np.ufunc, freq: Array, x: Array, low: Array, high: Array) -> Array:
    is_in_band = (freq >= low) & (freq <= high)
    extreme: Array = reduce.reduce(np.where(is_in_band, x, np.nan), axis=1)
    return extreme


def _compute_group_delay(freq: Array, z: Array) -> Array:
    """Return -d(phase)/d(omega): the slope of each interval, interpolated to the sweep's points."""
    steps = np.diff(freq)
    slopes = -np.angle(z[:, 1:] * z[:, :-1].conj()) / (2 * np.pi * steps)
    weights = steps[:, 1:] / (steps[:, 1:] + steps[:, :-1])
    interior = weights * slopes[:, :-1] + (1 - weights) * slopes[:, 1:]
    return np.hstack([slopes[:, :1], interior, slopes[:, -1:]])


def _compute_acprs(_: Array, x: Array, y: Array, bandwidth: Array, spacing: Array) -> Array:
    return np.array(
        list(map(modulation.compute_acpr, x, y, bandwidth[:, 0], spacing[:, 0], strict=True))
    )


def _compute_evms(_: Array, x: Array, y: Array) -> Array:
    return np.array(list(map(modulation.compute_evm, x, y, strict=True)))


SWEEP_FUNCTIONS = {
    "peak": SweepFunction(lambda freq, x: _interpolate_peak(freq, x)[1]),
    "peak_freq": SweepFunction(lambda freq, x: _interpolate_peak(freq, x)[0]),
    "zero_freq": SweepFunction(_find_falling_zero),
    "lower_edge": SweepFunction(partial(_find_edge, is_upper=False), 2),
    "upper_edge": SweepFunction(partial(_find_edge, is_upper=True), 2),
    "band_max": SweepFunction(partial(_reduce_band, np.fmax), 3),
    "band_min": SweepFunction(partial(_reduce_band, np.fmin), 3),
    "delay": SweepFunction(_compute_group_delay, is_reduction=False),
    "acpr": SweepFunction(_compute_acprs, 4, is_over_samples=True),
    "evm": SweepFunction(_compute_evms, 2, is_over_samples=True),
}


class Sweeps:
    """The rows of a table as one sweep for each design. They may be in any order, or repeated."""

    def __init__(self, design_labels: Array, freq: Array) -> None:
        points = Table({"design": design_labels, "freq": np.nan_to_num(freq, nan=-1)})
        self._point_of_row = points.label_groups(points.columns)
        self._design_labels, self._freq = design_labels, freq

    def apply_function(self, function: SweepFunction, *arguments: Array) -> Array:
        """Return `function` for each row. A row whose first argument is not finite is skipped."""
        labels = self._design_labels
        columns = np.broadcast_arrays(self._freq, *arguments)
        usable_rows = np.flatnonzero(np.isfinite(columns[0]) & np.isfinite(columns[1]))
        rows = usable_rows[np.unique(self._point_of_row[usable_rows], return_index=True)[1]]
        keys = labels if function.is_reduction else self._point_of_row
        results = np.full(keys.max(initial=0) + 1, np.nan)
        sweep_lengths = np.bincount(labels[rows])[labels[rows]]
        for length in np.unique(sweep_lengths[sweep_lengths >= MIN_SWEEP_POINTS]):
            block = rows[sweep_lengths == length].reshape(-1, length)
            targets = keys[block[:, 0] if function.is_reduction else block]
            results[targets] = function.compute(*(column[block] for column in columns))
        return results[keys]
