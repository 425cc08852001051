"""Error metrics. A relative error is (predicted - measured) / (the output's training range)."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports
from rfann_cli.rf.residuals import align_measured, compute_relative_residuals, compute_residuals

STATISTICS = ("average", "rms", "worst")
Metrics = dict[str, float]
"""Values by name, such as `rms_error`. A metric that no row defines is absent."""


def compute_metrics(
    outputs: Sequence[Column], predicted: Table, measured: Table, floor_db: float
) -> Metrics:
    """Return the average, RMS and worst of each kind of error, over all `outputs` together.

    `*_error` is the relative error. If an output has a log or asinh transform, `scaled_*_error`
    is the relative error after the transforms. For complex S-parameters, `*_s_error` is
    |S_predicted - S_measured|, and `*_db_error` and `*_phase_error` are the magnitude in dB and
    the angle in degrees of S_predicted / S_measured, where |S_measured| exceeds `floor_db`.
    """
    errors = [_compute_relative_errors(column, predicted, measured) for column in outputs]
    metrics = summarize_errors(errors)
    if any(column.transform in ("log", "asinh") for column in outputs):
        errors = [
            _compute_relative_errors(column, predicted, measured, is_transformed=True)
            for column in outputs
        ]
        metrics |= summarize_errors(errors, "scaled_{}_error")
    entries = ports.find_entries(column.name for column in outputs)
    return metrics | _compute_s_parameter_metrics(list(entries), predicted, measured, floor_db)


def compute_correlation(name: str, predicted: Table, measured: Table) -> float | None:
    """Return Pearson's coefficient for the output `name`; None if either side is constant."""
    has_value = np.isfinite(measured[name])
    estimates = predicted[name][has_value]
    pair = estimates, align_measured(name, estimates, measured[name][has_value])
    if not has_value.any() or not all(map(np.ptp, pair)):
        return None
    return float(np.corrcoef(*pair)[0, 1])


def compute_nmse(names: Sequence[str], predicted: Table, measured: Table) -> float | None:
    """Return 10 log10(sum (y - d)^2 / sum (d - mean d)^2) in dB; None if the data d is constant.

    The sums run over all rows of the outputs `names`. Each output's mean is its DC bias.
    """
    signals = measured.to_matrix(names)
    signal_power = np.sum((signals - signals.mean(axis=1, keepdims=True)) ** 2)
    if not signal_power:
        return None
    error_power = sum(
        np.sum(compute_residuals(name, predicted[name], measured[name]) ** 2) for name in names
    )
    return float(10 * np.log10(max(error_power / signal_power, 1e-40)))


def summarize_errors(errors: Sequence[Array], name_template: str = "{}_error") -> Metrics:
    """Return the `STATISTICS` of the magnitudes of all `errors`; {} if there are none."""
    magnitudes = np.abs(np.concatenate([[], *errors]))
    if not len(magnitudes):
        return {}
    values = magnitudes.mean(), np.sqrt(np.mean(magnitudes**2)), magnitudes.max()
    return {
        name_template.format(statistic): float(value)
        for statistic, value in zip(STATISTICS, values, strict=True)
    }


def _compute_relative_errors(
    column: Column, predicted: Table, measured: Table, is_transformed: bool = False
) -> Array:
    """Return one output's errors in the rows that have it, optionally after its transform."""
    name, bounds = column.name, (column.low, column.high)
    transform = column.apply_transform if is_transformed else None
    return compute_relative_residuals(name, predicted[name], measured[name], bounds, transform)


def _compute_s_parameter_metrics(
    entries: Sequence[str], predicted: Table, measured: Table, floor_db: float
) -> Metrics:
    differences, ratios = [], []
    for entry in entries:
        estimates, targets = predicted.get_complex(entry), measured.get_complex(entry)
        has_value = np.isfinite(targets)
        estimates, targets = estimates[has_value], targets[has_value]
        is_above_floor = np.abs(targets) > 10 ** (floor_db / 20)
        differences.append(estimates - targets)
        ratios.append(estimates[is_above_floor] / targets[is_above_floor])
    db_errors = [20 * np.log10(np.maximum(abs(ratio), 1e-20)) for ratio in ratios]
    phase_errors = [np.angle(ratio, deg=True) for ratio in ratios]
    return (
        summarize_errors(differences, "{}_s_error")
        | summarize_errors(db_errors, "{}_db_error")
        | summarize_errors(phase_errors, "{}_phase_error")
    )
