"""Extracting a device's series elements and low-frequency dispersion from its S-parameters.

Series elements: with the right ones de-embedded, Y = G + j w C holds at each bias up to the highest
frequency. They are fitted so that this circuit's S-parameters match the data at all biases at once.

Dispersion: self-heating and traps make the derivatives at RF differ from those of the DC curves.
One current fitted to both would match neither, or would oscillate between the biases.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.column_names import format_derivative_name
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.estimators.device.data import (
    MIN_QUADRATIC_FIT_FREQUENCIES,
    BiasSweep,
    SmallSignalData,
    label_biases,
    list_bias_sweeps,
)
from rfann_cli.estimators.device.symmetry import infer_symmetry
from rfann_cli.estimators.device.terminals import S_PARAMETERS, complete_device
from rfann_cli.models.device_settings import Device, Thermal
from rfann_cli.utils.progress import log
from rfann_cli.utils.units import format_quantity

MAX_FITTED_BIASES = 24
MAX_RESIDUAL_RATIO = 0.8  # the residual norm with series elements, over that without
TOLERANCE = 3e-4  # on a residual norm, and on an impedance relative to the reference
INITIAL_IMPEDANCE = 0.02  # relative to the reference
MAX_DISSIPATED_FRACTION = 0.9  # of the DC power; at 1 the intrinsic device would be a source
DISSIPATION_PENALTY = 10
MIN_CURRENT_FRACTION = 0.05  # of the largest current; well above an instrument's offset

DEFAULT_TIME_CONSTANT = 1e-6  # seconds; the data only bounds it, between DC and its frequencies
MAX_DERIVATIVE_MISMATCH = 0.05
MIN_DISPERSION_BIASES = 10

MAX_VALIDATION_DERIVATIVE_RATIO = 1.1  # over the largest derivative in the training rows


def deembed_device(
    device: Device,
    table: Table,
    inputs: Sequence[str],
    outputs: Sequence[str],
    group_columns: Sequence[str],
) -> tuple[Device, Table]:
    """Return `device` with its parasitics and symmetry, and `table` with matching derivatives.

    `table` comes from `prepare_device_data` and is already split, since no test row may affect the
    result. Validation designs with extreme derivatives move to the training set.
    """
    device = configured = complete_device(device, table, inputs, outputs)
    if S_PARAMETERS in outputs:
        device, table = _extract_parasitics(device, table, inputs)
        _log_parasitics(device, configured)
    device = infer_symmetry(
        device, table.select_subsets(Subset.TRAINING, Subset.VALIDATION), inputs
    )
    return device, _move_steep_designs_to_training(device, table, group_columns)


def _extract_parasitics(
    device: Device, table: Table, inputs: Sequence[str]
) -> tuple[Device, Table]:
    """Fit the series elements and dispersion that `device` leaves unset, without test rows."""
    subsets = Subset.TRAINING, Subset.VALIDATION
    if not (device.resistances or device.inductances):
        device = _fit_series_elements(device, table.select_subsets(*subsets), inputs)
    small_signal = SmallSignalData.extract(device, table, label_biases(table, inputs))
    table = small_signal.assign_derivatives(device, table)
    if device.dispersion is None:
        mismatch = _compute_derivative_mismatch(device, table.select_subsets(*subsets), inputs)
        if mismatch > MAX_DERIVATIVE_MISMATCH:
            thermal = device.thermal or Thermal()
            time_constant = (thermal.resistance or 0) * (thermal.capacitance or 0)
            device = device.model_copy(
                update={"dispersion": time_constant or DEFAULT_TIME_CONSTANT}
            )
            table = small_signal.assign_derivatives(device, table)  # G is now of the RF currents
    return device, table


def _log_parasitics(extracted: Device, configured: Device) -> None:
    def format_elements(values: dict[str, float], unit: str) -> str:
        return ", ".join(f"{name}: {format_quantity(x, unit, 3)}" for name, x in values.items())

    resistances, inductances = extracted.resistances, extracted.inductances
    if (resistances, inductances) != (configured.resistances, configured.inductances):
        log.info(
            "The S-parameters give resistances: {%s}, inductances: {%s}.",
            format_elements(resistances, "ohm"),
            format_elements(inductances, "H"),
        )
    if extracted.dispersion != configured.dispersion:
        log.info(
            "The DC curves and the S-parameters have different derivatives, as with self-heating "
            "or traps, so each is fitted. The time constant is assumed to be %s; set "
            "device.dispersion to change it.",
            format_quantity(extracted.dispersion or 0, "s"),
        )


def _fit_series_elements(device: Device, table: Table, inputs: Sequence[str]) -> Device:
    """Return `device` with least-squares series R and L, if they reduce the residual enough."""
    from scipy.optimize import least_squares

    sweeps = [
        sweep
        for sweep in list_bias_sweeps(table, table.label_groups(inputs))
        if len(sweep.frequencies) >= MIN_QUADRATIC_FIT_FREQUENCIES
    ]
    if not sweeps:
        return device
    order = np.random.default_rng(0).permutation(len(sweeps))
    sweeps = [sweeps[index] for index in order[:MAX_FITTED_BIASES]]
    measured = np.concatenate([sweep.s for sweep in sweeps])
    residual_scale = (measured.std(axis=0) + TOLERANCE) * np.sqrt(measured.size)
    # In a one-port, an element at the common terminal is equivalent to one at the port.
    terminals = (
        [*device.ports, device.common_terminal] if len(device.ports) > 1 else list(device.ports)
    )
    max_angular_frequency = 2 * np.pi * max(sweep.frequencies.max() for sweep in sweeps)
    element_units = table.reference / np.array([[1], [max_angular_frequency]])
    currents = _normalize_port_currents(device, table)

    def build_device(impedances: Array) -> Device:
        """`impedances` are each terminal's R, then its w_max L, relative to the reference."""
        resistances, inductances = (
            {terminal: value for terminal, value in zip(terminals, values, strict=True) if value}
            for values in (impedances.reshape(2, -1) * element_units).tolist()
        )
        return device.model_copy(update={"resistances": resistances, "inductances": inductances})

    def compute_residuals(impedances: Array) -> Array:
        candidate = build_device(impedances)
        predicted = np.concatenate([_predict_quasi_static(candidate, sweep) for sweep in sweeps])
        residuals = (predicted - measured) / residual_scale
        voltage_drops = candidate.compute_series_impedance(0).real @ currents
        dissipated_fraction = float((currents * voltage_drops).sum(axis=0).max(initial=0))
        penalty = DISSIPATION_PENALTY * max(0, dissipated_fraction - MAX_DISSIPATED_FRACTION)
        return np.r_[residuals.real.ravel(), residuals.imag.ravel(), penalty]

    zeros = np.zeros(2 * len(terminals))
    if (baseline_norm := np.linalg.norm(compute_residuals(zeros))) < TOLERANCE:
        return device
    solution = least_squares(
        compute_residuals, zeros + INITIAL_IMPEDANCE, bounds=(0, np.inf), ftol=1e-3, max_nfev=40
    )
    if np.linalg.norm(solution.fun) > MAX_RESIDUAL_RATIO * baseline_norm:
        return device
    return build_device(np.where(solution.x > TOLERANCE, solution.x, 0))


def _predict_quasi_static(device: Device, sweep: BiasSweep) -> Array:
    """Return the S-parameters of the sweep's own G + j w C inside the device's series elements."""
    conductance, capacitance = sweep.compute_intrinsic_matrices(device)
    admittance = conductance + 2j * np.pi * sweep.frequencies[:, None, None] * capacitance
    return device.compute_s_parameters(
        admittance, np.eye(len(conductance)), sweep.frequencies, sweep.reference_impedance
    )


def _normalize_port_currents(device: Device, table: Table) -> Array:
    """Return i = port currents / sqrt(DC power), as (ports, rows with a significant current).

    So i' R i is the fraction of a row's DC power that series resistances R dissipate.
    """
    currents = np.nan_to_num(table.to_matrix(device.currents))
    power = device.compute_power(
        {**table.columns, **dict(zip(device.currents, currents, strict=True))}
    )
    magnitude = abs(currents).max(axis=0)
    is_significant = (magnitude > MIN_CURRENT_FRACTION * magnitude.max()) & (power > 0)
    incidence = device.build_incidence_matrix(device.currents.values(), device.ports)
    normalized: Array = incidence @ currents[:, is_significant] / np.sqrt(power[is_significant])
    return normalized


def _compute_derivative_mismatch(device: Device, table: Table, inputs: Sequence[str]) -> float:
    """Return the fraction of the DC currents' changes that the RF derivatives do not explain.

    Each bias is paired with its nearest neighbor. The change between them is explained as far as it
    lies between the linear predictions from the derivatives at either one.
    """
    from scipy.spatial import KDTree

    voltage_names, bias_labels = device.port_voltages, table.label_groups(inputs)
    capacitance_name = format_derivative_name(next(iter(device.charges)), voltage_names[0])
    rows = np.flatnonzero(np.isfinite(table[capacitance_name]))
    if len(rows) < MIN_DISPERSION_BIASES:
        return 0.0
    voltages = table.to_matrix(voltage_names).T[rows]
    groups = table.label_groups(name for name in inputs if name not in voltage_names)[rows]
    # Biases that differ in any input other than the port voltages are placed far apart.
    points = np.c_[voltages / (np.ptp(voltages, axis=0) + 1e-12), 10 * groups]
    neighbors = KDTree(points).query(points, k=[2])[1][:, 0]
    voltage_changes = voltages[neighbors] - voltages
    unexplained_change, total_change = 0.0, 1e-300
    for name in device.currents:
        current_by_bias = np.full(bias_labels.max() + 1, np.nan)
        has_value = np.isfinite(table[name])
        current_by_bias[bias_labels[has_value]] = table[name][has_value]
        currents = current_by_bias[bias_labels[rows]]
        changes = np.where(groups[neighbors] == groups, currents[neighbors] - currents, np.nan)
        derivative_names = [format_derivative_name(name, voltage) for voltage in voltage_names]
        gradients = table.to_matrix(derivative_names).T[rows]
        predictions = [(g * voltage_changes).sum(axis=1) for g in (gradients, gradients[neighbors])]
        low, high = np.sort(predictions, axis=0)
        unexplained_change += np.nansum(abs(changes - np.clip(changes, low, high)))
        total_change += np.nansum(abs(changes))
    return unexplained_change / total_change


def _move_steep_designs_to_training(
    device: Device, table: Table, group_columns: Sequence[str]
) -> Table:
    """Move validation designs whose derivatives exceed all those in training, unless all do.

    Derivatives rise sharply in a corner of the biases, such as a channel fully on at 0 V. A
    validation design further into that corner than any training design cannot be predicted. Its
    error would dominate the validation loss, and so stop training long before convergence.
    """
    subsets, design_labels = table.get_subsets(), table.label_groups(group_columns)
    derivatives = table.to_matrix(device.find_derivative_columns(table))
    magnitudes = np.nan_to_num(abs(derivatives)).reshape(-1, len(table))
    maxima = magnitudes.max(axis=1, where=subsets == Subset.TRAINING, initial=0, keepdims=True)
    is_validation = subsets == Subset.VALIDATION
    is_steep = is_validation & (magnitudes > MAX_VALIDATION_DERIVATIVE_RATIO * maxima).any(axis=0)
    is_moved = is_validation & np.isin(design_labels, design_labels[is_steep])
    if np.array_equal(is_moved, is_validation):
        return table
    return replace(table, subsets=np.where(is_moved, Subset.TRAINING, subsets).astype(np.int8))
