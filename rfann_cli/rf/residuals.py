"""Residuals: predicted minus measured values, with phases compared modulo 360 degrees."""

from collections.abc import Callable

import numpy as np

from rfann_cli.data.column_names import ColumnName
from rfann_cli.data.table import Array
from rfann_cli.rf.phase import wrap_phase


def compute_residuals(name: str, predicted: Array, measured: Array) -> Array:
    """Return `predicted - measured` for the column `name`; for a phase, within +-180 degrees."""
    difference: Array = predicted - measured
    return wrap_phase(difference) if ColumnName.parse(name).is_phase else difference


def align_measured(name: str, predicted: Array, measured: Array) -> Array:
    """Return `measured`; a phase is shifted by whole turns to lie nearest to `predicted`."""
    if not ColumnName.parse(name).is_phase:
        return measured
    aligned: Array = predicted - compute_residuals(name, predicted, measured)
    return aligned


def compute_relative_residuals(
    name: str,
    predicted: Array,
    measured: Array,
    bounds: tuple[float, float],
    transform: Callable[[Array], Array] | None = None,
) -> Array:
    """Return (T(predicted) - T(measured)) / (T(high) - T(low)) where T(measured) is finite.

    `bounds` is the (low, high) training range of the column `name`, and T is `transform`, by
    default the identity. A constant column is normalized by its absolute value, or else by 1.
    """
    low, high = bounds
    if ColumnName.parse(name).is_phase:
        # A phase error is at most 180 degrees, so a range of many turns would pass any model.
        high = min(high, low + 360)
    measured, ends = align_measured(name, predicted, measured), np.array([low, high])
    if transform:
        with np.errstate(invalid="ignore", divide="ignore"):
            predicted, measured, ends = map(transform, (predicted, measured, ends))
    output_range = np.ptp(ends) or abs(ends[0]) or 1.0
    residuals: Array = (predicted - measured)[np.isfinite(measured)] / output_range
    return residuals
