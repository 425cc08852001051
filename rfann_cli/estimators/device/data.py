"""A device's training data: values of currents and charges, and their derivatives by voltage.

A row may give any subset of these, with NaN for the rest. The S-parameters at a bias give the
intrinsic admittance Y = G + j w C, where G and C are derivatives of the currents and the charges.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, NOISE_COLUMNS, format_derivative_name
from rfann_cli.data.table import Array, Subset, Table, split_rows_by_group
from rfann_cli.estimators.device.terminals import NOISE, S_PARAMETERS, complete_device
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.models.device_settings import Device
from rfann_cli.rf import ports
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log

ZERO_VOLTAGE_TOLERANCE = (
    1e-9  # relative to the largest voltage; a sweep through zero leaves a rounding error
)
MIN_QUADRATIC_FIT_FREQUENCIES = 4  # at one bias


def prepare_device_data(
    device: Device, table: Table, inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[Table, list[str]]:
    """Return the usable rows with derivative columns, and the branches that have values in them."""
    device = complete_device(device, table, inputs, outputs)
    table = derive_outputs(table, list(device.currents))[0]
    table = table.assign(
        {format_derivative_name(*pair): table[name] for name, pair in device.slopes.items()}
    )
    missing = np.full(len(table), np.nan)
    table = table.assign({name: missing for name in device.charges if name not in table})
    if S_PARAMETERS in outputs:
        table = derive_outputs(table, [S_PARAMETERS])[0]
        bias_labels = label_biases(table, inputs)
        table = SmallSignalData.extract(device, table, bias_labels).assign_derivatives(
            device, table
        )
        table = _mask_repeated_readings(table, bias_labels, list(device.currents))
    if device.channel_current:
        table = _mask_zero_voltage_readings(device, device.channel_current, table)
    _check_branches_have_data(device, table)

    branches = [*device.currents, *device.charges]
    target_names = [*branches, *device.find_derivative_columns(table)]
    is_usable = np.isfinite(table.to_matrix(target_names)).any(axis=0)
    if S_PARAMETERS in outputs:
        is_usable |= np.isfinite(table["S11_re"])
    if NOISE in outputs:
        table = derive_outputs(table, [NOISE])[0]
        is_usable |= find_noise_rows(table)
    else:  # so that noise parameters in the table mean that they are to be fitted
        table = table.select(name for name in table.columns if name not in NOISE_COLUMNS)
    table = table.take(np.flatnonzero(is_usable))
    for name in inputs:
        if missing_count := int(np.sum(~np.isfinite(table[name]))):
            raise RfannError(f"input {name} is missing in {missing_count} of {len(table)} rows")
    test_rows = table.select_subsets(Subset.TEST)
    if len(test_rows) and np.isnan(test_rows.to_matrix(device.currents)).all():
        raise SettingError("data.test_files", "they contain no current to test on; add DC curves")
    return table, [name for name in branches if np.isfinite(table[name]).any()]


def find_zero_voltage_readings(device: Device, table: Table) -> Array:
    """Return a mask of the rows that have the channel's current at 0 V, which is only an offset."""
    if (name := device.channel_current) is None or name not in table:
        return np.zeros(len(table), bool)
    voltage = abs(device.get_branch_voltage_weights(name) @ table.to_matrix(device.voltages))
    is_zero: Array = voltage <= ZERO_VOLTAGE_TOLERANCE * np.nanmax(voltage)
    return is_zero & np.isfinite(table[name])


def find_noise_rows(table: Table) -> Array:
    """Return a mask of the rows that have all noise parameters, above 0 Hz."""
    if not all(name in table for name in (*NOISE_COLUMNS, FREQUENCY)):
        return np.zeros(len(table), bool)
    has_values = np.isfinite(table.to_matrix(NOISE_COLUMNS)).all(axis=0)
    return np.asarray(has_values & (table[FREQUENCY] > 0) & (table["rn"] > 0))


def label_biases(table: Table, inputs: Sequence[str]) -> Array:
    """Return each row's bias label. Test rows never share a label with other rows."""
    return table.assign({"": table.get_subsets() == Subset.TEST}).label_groups([*inputs, ""])


class BiasSweep(NamedTuple):
    """The S-parameters at one bias."""

    first_row: int
    """The index in the table of the sweep's first row."""
    frequencies: Array
    s: Array
    """(frequencies, ports, ports)"""
    reference_impedance: float

    def compute_intrinsic_matrices(self, device: Device) -> tuple[Array, Array]:
        """Return G and C of Y = G + j w C, with the series elements of `device` de-embedded."""
        identity = np.eye(len(device.ports))
        current = (identity - self.s) / self.reference_impedance
        voltage = identity + self.s - device.compute_series_impedance(self.frequencies) @ current
        return _fit_quasi_static(self.frequencies, current @ np.linalg.pinv(voltage))


def list_bias_sweeps(table: Table, bias_labels: Array) -> list[BiasSweep]:
    """Return a sweep for each bias, of its rows that have a complete S matrix above 0 Hz."""
    s, frequencies = ports.to_matrices(table), table[FREQUENCY]
    usable = np.flatnonzero(np.isfinite(s).all(axis=(1, 2)) & (frequencies > 0))
    if not len(usable):
        return []
    groups = (usable[indices] for indices in split_rows_by_group(bias_labels[usable]))
    return [BiasSweep(rows[0], frequencies[rows], s[rows], table.reference) for rows in groups]


class SmallSignalData(NamedTuple):
    """The intrinsic G and C, each (biases, ports, ports), at the biases that have S-parameters."""

    first_rows: list[int]
    conductance: Array
    capacitance: Array

    @classmethod
    def extract(cls, device: Device, table: Table, bias_labels: Array) -> Self:
        port_count = ports.to_matrices(table).shape[-1]
        has_all_ports = port_count == len(device.ports) == len(device.port_voltages)
        if not has_all_ports or FREQUENCY not in table:
            raise SettingError(
                "device.ports",
                f"the S-parameters need a {FREQUENCY} column, and for each of their {port_count} "
                "ports a terminal here and a voltage among the inputs",
            )
        if not (sweeps := list_bias_sweeps(table, bias_labels)):
            raise RfannError(
                "no row has a complete S matrix above 0 Hz, so no charge can be fitted"
            )
        matrices = np.array([sweep.compute_intrinsic_matrices(device) for sweep in sweeps])
        return cls([sweep.first_row for sweep in sweeps], matrices[:, 0], matrices[:, 1])

    def assign_derivatives(self, device: Device, table: Table) -> Table:
        """Return `table` with columns such as `dqg_dvd`, filled in the first row of each bias."""
        # G and C are derivatives by the intrinsic voltages; the inputs are the terminals' at DC.
        incidence = device.build_incidence_matrix(device.voltages.values(), device.ports)
        resistance = device.compute_series_impedance(0).real
        terminal_by_intrinsic = np.eye(len(device.ports)) + resistance @ self.conductance
        intrinsic_by_input = np.linalg.inv(
            incidence[:, incidence.any(axis=0)].T @ terminal_by_intrinsic
        )
        columns = {}
        for branches, matrices in [
            # S-parameters give no DC derivative. Without dispersion, the next entry overrides this.
            (device.currents, self.conductance * np.nan),
            (device.rf_currents, self.conductance),
            (device.charges, self.capacitance),
        ]:
            branch_incidence = device.build_incidence_matrix(branches.values(), device.ports)
            jacobians = np.linalg.pinv(branch_incidence) @ matrices @ intrinsic_by_input
            for output, gradients in zip(branches, np.moveaxis(jacobians, 0, -1), strict=True):
                for voltage, derivatives in zip(device.port_voltages, gradients, strict=True):
                    name = format_derivative_name(output, voltage)
                    values = table[name].copy() if name in table else np.full(len(table), np.nan)
                    values[self.first_rows] = derivatives
                    columns[name] = values
        unmeasured_names = [*device.rf_to_dc_currents, *device.heat_coefficients]
        return table.assign(columns | dict.fromkeys(unmeasured_names, np.full(len(table), np.nan)))


def _fit_quasi_static(frequencies: Array, admittance: Array) -> tuple[Array, Array]:
    """Return the least-squares G and C of `admittance` = G + j w C, (frequencies, ports, ports).

    Delays and channel resistance add relative terms in w^2, which are fitted and discarded. Higher
    terms grow with frequency, so the upper half of a long sweep is not used.
    """
    distinct = np.unique(frequencies)
    cutoff = distinct[: max(MIN_QUADRATIC_FIT_FREQUENCIES, len(distinct) // 2)][-1]
    is_used = frequencies <= cutoff
    w, entries = frequencies[is_used, None] / cutoff, admittance[is_used].reshape(is_used.sum(), -1)
    exponents = [0, 2] if len(distinct) >= MIN_QUADRATIC_FIT_FREQUENCIES else [0]
    even_basis, shape = w ** np.array(exponents), admittance.shape[1:]
    conductance = np.linalg.lstsq(even_basis, entries.real)[0][0]
    susceptance = np.linalg.lstsq(w * even_basis, entries.imag)[0][0]
    return conductance.reshape(shape), susceptance.reshape(shape) / (2 * np.pi * cutoff)


def _mask_repeated_readings(table: Table, bias_labels: Array, names: list[str]) -> Table:
    """Keep one DC reading of `names` per bias; an S-parameter file repeats it at each frequency."""
    is_repeated = np.isfinite(table[FREQUENCY])
    sweep_rows = np.flatnonzero(is_repeated)
    is_repeated[sweep_rows[np.unique(bias_labels[sweep_rows], return_index=True)[1]]] = False
    return table.assign({name: np.where(is_repeated, np.nan, table[name]) for name in names})


def _mask_zero_voltage_readings(device: Device, channel: str, table: Table) -> Table:
    """Check the sign of the `channel` current, and mask its readings at 0 V, which are offsets."""
    voltage = device.get_branch_voltage_weights(channel) @ table.to_matrix(device.voltages)
    current = table[channel]
    if np.nansum(voltage * current) < 0:
        plus, minus = device.currents[channel]
        raise SettingError(
            "device.currents",
            f"{channel} flows against the voltage from {plus} to {minus}; if it is measured out of "
            f"{plus}, set `currents: {{{channel}: [{minus}, {plus}]}}`",
        )
    is_offset = find_zero_voltage_readings(device, table)
    if is_offset.any():
        log.info("%s is zero at 0 V, so %d readings there are excluded.", channel, is_offset.sum())
    return table.assign({channel: np.where(is_offset, np.nan, current)})


def _check_branches_have_data(device: Device, table: Table) -> None:
    """Require a value of each current, and a value or a derivative of each charge."""
    for name in device.currents:
        if not np.isfinite(table[name]).any():
            raise SettingError("outputs", f"no row gives {name}")
    has_derivative = {output for output, _ in device.find_derivative_columns(table).values()}
    for name in device.charges:
        if name not in has_derivative and not np.isfinite(table[name]).any():
            raise SettingError(
                "outputs",
                f"no row gives {name}; for a charge, add S to the outputs or name capacitances in "
                "device.slopes",
            )
