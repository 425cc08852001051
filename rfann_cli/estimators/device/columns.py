"""The scaling of a device's outputs."""

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.models.device_settings import Device, TerminalPair
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import SettingError

FLOOR_TO_NOISE_RATIO = 100  # a current is fitted relatively where its noise is below 1%
MAX_FLOOR_FRACTION = 0.01  # of the largest current


def fit_output_columns(device: Device, problem: Problem, max_power: float) -> tuple[Column, ...]:
    """Return the currents, the charges, and any RF currents and heat coefficients."""
    training_rows, measured = problem.training, {column.name: column for column in problem.outputs}
    pairs = device.find_derivative_columns(training_rows)
    currents = [
        _fit_current_column(device, measured[name], training_rows, name in problem.fixed_scales)
        for name in device.currents
    ]
    charges = [
        measured[name].model_copy(update={"unit": "C"})
        if name in measured
        else _estimate_charge_column(name, pairs, training_rows)
        for name in device.charges
    ]
    rf_currents = [
        column.model_copy(update={"name": name})
        for name, column in zip(device.rf_to_dc_currents, currents, strict=False)
    ]
    heat_coefficients = [
        Column.fit(
            name, f"{c.unit}/W", np.array([-1, 1]) * (c.high - c.low) / 2 / max_power, Scale()
        )
        for name, c in zip(device.heat_coefficients, currents + charges, strict=False)
    ]
    return (*currents, *charges, *rf_currents, *heat_coefficients)


def _fit_current_column(device: Device, column: Column, rows: Table, is_fixed: bool) -> Column:
    """Return `column` on an asinh scale whose floor is above the noise, unless a scale `is_fixed`.

    A logarithm becomes an asinh too, since a current is zero without bias.
    """
    name, current = column.name, rows[column.name]
    if is_fixed and column.transform != "log":
        return column.model_copy(update={"unit": "A"})
    if is_fixed:
        return Column.fit(name, "A", current, Scale(kind="asinh", floor=column.low / 10))
    floor, noise = Column.fit(name, "A", current, Scale(kind="asinh")).floor, 0.0
    if name == device.channel_current:  # readings against the voltage are noise
        voltage = device.get_branch_voltage_weights(name) @ rows.to_matrix(device.voltages)
        opposing = abs(current[voltage * current < 0])
        noise = float(np.median(opposing)) if len(opposing) > 2 else 0.0
    peak = max(abs(column.low), abs(column.high)) or 1.0
    floor = min(max(floor, FLOOR_TO_NOISE_RATIO * noise), MAX_FLOOR_FRACTION * peak)
    return Column.fit(name, "A", current, Scale(kind="asinh", floor=float(f"{floor:.1g}")))


def _estimate_charge_column(name: str, pairs: dict[str, TerminalPair], rows: Table) -> Column:
    """Return the column of a charge without values, with range sum(mean |dq/dv| * range of v).

    `pairs` has the (output, voltage) of each derivative column.
    """
    span = sum(
        np.nanmean(abs(rows[derivative])) * np.ptp(rows[voltage])
        for derivative, (output, voltage) in pairs.items()
        if output == name
    )
    if not span:
        raise SettingError("outputs", f"no training row gives {name} or a derivative of it")
    return Column.fit(name, "C", np.array([-span, span]) / 2, Scale())
