"""Inferring a device's polarity, and whether its source and drain are interchangeable."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rfann_cli.data.column_names import format_derivative_name
from rfann_cli.data.table import Array, Table
from rfann_cli.models.device_settings import Device
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log

MIN_CURRENT_FRACTION = 0.01  # of the largest current; well above an instrument's noise
MAX_MISMATCH = 0.03  # relative, between a quantity and its mirror image
INTERPOLATION_ERROR_RATIO = 3  # a mismatch counts if it exceeds this many interpolation errors
MAX_COMPARED_ROWS = 300
NEIGHBORS_PER_INPUT = 5
ZERO_BIAS_FRACTION = 0.005  # of the largest voltage across the channel


def infer_symmetry(device: Device, table: Table, inputs: Sequence[str]) -> Device:
    """Return `device` with `polarity` and `symmetric` taken from `table`, where they are unset."""
    if not device.polarity:
        device = device.model_copy(update={"polarity": _infer_polarity(device, table, inputs)})
    if device.symmetric is True and build_charge_mirror(device) is None:
        raise SettingError(
            "device.symmetric",
            "the drain's charge is not among the outputs; add it, or set `symmetric: currents`",
        )
    if device.symmetric is not None:
        return device
    symmetric: bool | str = device.kind == "fet" and bool(device.main_current)
    if symmetric and _has_asymmetric_current(device, table, inputs):
        log.info("The reverse currents differ from the forward ones, so `symmetric` is false.")
        symmetric = False
    elif symmetric and _has_asymmetric_charges(device, table, inputs):
        log.info("The data's charges are not symmetric in source and drain; only its currents are.")
        symmetric = "currents"
    return device.model_copy(update={"symmetric": symmetric})


def build_charge_mirror(device: Device) -> Array | None:
    """Return P such that the charges q become P q if source and drain are exchanged.

    Return None if the device's charge branches cannot hold the exchanged charges.
    """
    pairs = list(device.charges.values())
    incidence = device.build_incidence_matrix(pairs, device.terminals)
    mirrored = device.build_incidence_matrix(map(device.mirror_pair, pairs), device.terminals)
    mirror: Array = (np.linalg.pinv(incidence) @ mirrored).round(9)
    return mirror if np.allclose(incidence @ mirror, mirrored) else None


def _infer_polarity(device: Device, table: Table, inputs: Sequence[str]) -> Literal["n", "p"]:
    """Return `n` if the main current rises with the control voltage, other inputs being equal."""
    name = device.main_current or next(iter(device.currents))
    rows = table.take(np.isfinite(table[name]))
    x = rows.to_matrix(inputs)
    control, voltage = (
        device.get_input_weights(p, inputs) @ x for p in (device.control, device.channel)
    )
    if device.kind == "diode":  # its largest current may be that of breakdown
        return "n" if voltage.max() > 0 else "p"
    # Against the mean of source and drain, so that reverse rows have the same trend.
    features = np.c_[control - voltage / 2, abs(voltage), np.ones(len(rows))]
    ranks = np.argsort(np.argsort(abs(rows[name]))).astype(float)
    return "n" if np.linalg.lstsq(features, ranks)[0][0] >= 0 else "p"


def _has_asymmetric_current(device: Device, table: Table, inputs: Sequence[str]) -> bool:
    """Return whether the reverse rows differ from the forward rows around their mirror images."""
    current = abs(table[device.main_current or ""])
    x = table.to_matrix(inputs)
    voltage = device.sign * device.get_input_weights(device.channel, inputs) @ x
    is_significant = (current > MIN_CURRENT_FRACTION * np.nanmax(current)) & (voltage != 0)
    x, voltage = x[:, is_significant], voltage[is_significant]
    log_conductance, is_forward = np.log(current[is_significant] / abs(voltage)), voltage > 0
    if is_forward.all() or is_forward.sum() <= NEIGHBORS_PER_INPUT * len(inputs):
        return False
    points = device.mirror_to_forward(x, inputs).T
    points = (points - points[is_forward].min(axis=0)) / (
        np.ptp(points[is_forward], axis=0) + 1e-30
    )
    is_comparable = ~is_forward & (abs(points - 0.5) <= 0.5 + 1e-9).all(axis=1)
    if not is_comparable.any():
        return False

    def compute_median_error(mask: Array, skipped_count: int) -> float:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(mask))[:MAX_COMPARED_ROWS]
        estimates = _interpolate_locally(
            points[is_forward], log_conductance[is_forward], points[rows], skipped_count
        )
        return float(np.median(abs(estimates - log_conductance[rows])))

    interpolation_error = compute_median_error(is_forward, 1)
    tolerance = max(MAX_MISMATCH, INTERPOLATION_ERROR_RATIO * interpolation_error)
    return compute_median_error(is_comparable, 0) > tolerance


def _interpolate_locally(points: Array, values: Array, queries: Array, skipped_count: int) -> Array:
    """Return a local quadratic regression at `queries`, without the nearest `skipped_count`."""
    from scipy.spatial import KDTree

    neighbor_count = NEIGHBORS_PER_INPUT * points.shape[1]
    ranks = range(1 + skipped_count, 1 + skipped_count + neighbor_count)
    neighbors = KDTree(points).query(queries, k=list(ranks))[1]
    offsets = points[neighbors] - queries[:, None]
    features = np.dstack([np.ones(neighbors.shape), offsets, offsets**2])
    estimates: Array = (np.linalg.pinv(features, 1e-6)[:, 0] * values[neighbors]).sum(axis=1)
    return estimates


def _has_asymmetric_charges(device: Device, table: Table, inputs: Sequence[str]) -> bool:
    """Return whether the capacitances at zero channel voltage differ from their mirror image.

    There q(v) = P q(M v) requires C = P C M. Any other bias can be fitted symmetrically.
    """
    if not device.charges:
        return False
    mirror = build_charge_mirror(device)
    names = [format_derivative_name(q, v) for q in device.charges for v in device.voltages]
    has_values = any(np.isfinite(table[name]).any() for name in device.charges)
    if mirror is None or has_values or not set(names) <= set(device.find_derivative_columns(table)):
        return True
    rows = table.take(np.isfinite(table.to_matrix(names)).all(axis=0))
    weights = device.get_input_weights(device.channel, list(device.voltages))
    voltage = abs(weights @ rows.to_matrix(device.voltages))
    rows = rows.take(voltage <= ZERO_BIAS_FRACTION * voltage.max(initial=0))
    if not len(rows):
        return False
    capacitance = rows.to_matrix(names).T.reshape(len(rows), len(device.charges), -1)
    direction = device.get_mirror_direction(list(device.voltages))
    mirrored = mirror @ capacitance @ (np.eye(len(weights)) - np.outer(direction, weights))
    mismatch = abs(mirrored - capacitance).max(axis=(1, 2)) / abs(capacitance).max(axis=(1, 2))
    return bool(np.median(mismatch) > 2 * MAX_MISMATCH)
