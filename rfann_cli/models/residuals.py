"""The largest normalized residual over a model's outputs, for ranking rows."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.scaling import Column
from rfann_cli.rf.residuals import compute_residuals


def compute_max_errors(outputs: Sequence[Column], first: Array, second: Array) -> Array:
    """Return each row's largest |first - second| over the outputs, as a fraction of their range.

    `first` and `second` are (outputs, rows). An output scaled by log or asinh is also compared in
    that domain. Missing values and constant outputs are ignored.
    """
    max_errors = np.zeros(first.shape[1])
    for column, *pair in zip(outputs, first, second, strict=True):
        linear = (*pair, np.array([column.low, column.high]))
        with np.errstate(invalid="ignore", divide="ignore"):
            for a, b, bounds in (linear, map(column.apply_transform, linear)):
                errors = np.abs(compute_residuals(column.name, a, b)) / (np.ptp(bounds) or np.inf)
                max_errors = np.fmax(max_errors, errors)
    return max_errors
