"""How much each conductance and capacitance matters to the measured S-parameters."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table
from rfann_cli.models.device_settings import Device
from rfann_cli.rf import ports

RELATIVE_STEP = 1e-7  # of a finite difference
MIN_RANGE_FRACTION = 0.01  # of the widest range of any part of S


def compute_sensitivities(device: Device, table: Table, inputs: Sequence[str]) -> dict[str, Array]:
    """Return the RMS over each bias's sweep of dS / d(derivative), by derivative column.

    Each part of S counts as a fraction of its range. A row without that derivative from
    S-parameters has 0.
    """
    pairs = device.find_derivative_columns(table)
    if not (device.charges and FREQUENCY in table and ports.find_entries(table.columns)):
        return {}
    measured, labels = ports.to_matrices(table), table.label_groups(inputs)
    derivatives = {}
    for name, pair in pairs.items():
        by_bias, has_value = np.zeros(labels.max() + 1), np.isfinite(table[name])
        by_bias[labels[has_value]] = table[name][has_value]
        derivatives[pair] = by_bias[labels]
    has_s = np.isfinite(measured).all(axis=(1, 2)) & (table[FREQUENCY] > 0)
    if not has_s.any() or measured.shape[-1] != len(device.ports):
        return {}
    derivatives = {pair: values[has_s] for pair, values in derivatives.items()}

    def compute_parts(changes: dict[tuple[str, str], Array]) -> Array:
        s = device.convert_derivatives_to_s(
            derivatives | changes, table[FREQUENCY][has_s], table.reference
        )
        return np.hstack([s.real, s.imag]).reshape(len(s), -1)

    parts, counts = compute_parts({}), np.bincount(labels[has_s], minlength=labels.max() + 1)
    ranges = np.ptp(parts, axis=0)
    ranges = np.maximum(ranges, MIN_RANGE_FRACTION * ranges.max()) + 1e-30
    sensitivities = {}
    for name, pair in pairs.items():
        step = RELATIVE_STEP * abs(derivatives[pair]).max() + 1e-30
        slopes = (compute_parts({pair: derivatives[pair] + step}) - parts) / (step * ranges)
        sums = np.bincount(labels[has_s], np.sum(slopes**2, axis=1), len(counts))
        sensitivities[name] = np.sqrt(sums / np.maximum(counts, 1))[labels]
    return sensitivities
