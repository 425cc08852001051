"""The denominator of a relative error."""

import numpy as np

from rfann_cli.data.table import Array

LOGARITHMIC_UNITS = ("dB", "dBm", "dBi", "deg")
"""A difference in these units is a ratio or an angle already, so it has no relative error."""
MIN_SCALE_FRACTION = 0.1
MAX_ROUNDING_ERROR = 1e-12


def compute_error_scale(values: Array) -> Array:
    """Return |values|; if they reach or cross zero, at least a tenth of their median magnitude."""
    magnitudes: Array = abs(values)
    finite = values[np.isfinite(values)]
    if not finite.any():
        return np.ones(values.shape)
    median = np.median(abs(finite[finite != 0]))
    crosses_zero = not np.iscomplexobj(finite) and finite.min() < 0 < finite.max()
    if crosses_zero or abs(finite).min() < MAX_ROUNDING_ERROR * median:
        magnitudes = np.maximum(magnitudes, MIN_SCALE_FRACTION * median)
    return magnitudes
