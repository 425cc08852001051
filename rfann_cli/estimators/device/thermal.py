"""Completing `device.thermal` from a trained model."""

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.estimators.device.parasitics import DEFAULT_TIME_CONSTANT
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_settings import Thermal
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log
from rfann_cli.utils.units import format_quantity


def complete_thermal(model: DeviceModel, rows: Table) -> DeviceModel:
    """Return `model` with every value of its thermal node. `rows` are the biases of the data."""
    device = model.device
    if not (thermal := device.thermal):
        return model
    data_resistance = thermal.data_resistance
    if data_resistance is None:
        data_resistance = _fit_resistance(model, rows) if device.dispersion else 0.0
        log.info(
            "The data gives a thermal resistance of %s.", format_quantity(data_resistance, "K/W", 3)
        )
    if not (resistance := thermal.resistance or data_resistance):
        raise SettingError("device.thermal.resistance", "the data shows no self-heating; give it")
    capacitance = thermal.capacitance or (device.dispersion or DEFAULT_TIME_CONSTANT) / resistance
    thermal = Thermal(
        resistance=resistance, capacitance=capacitance, data_resistance=data_resistance
    )
    return model.replace(device=device.model_copy(update={"thermal": thermal}))


def _fit_resistance(model: DeviceModel, rows: Table) -> float:
    """Return the least-squares R with which heating explains the main current's dispersion.

    For the ambient temperature T and the power P, the DC and RF conductances differ by
    d = R (dI/dT dP/dv - d dP/dT).
    """
    device = model.device
    name, temperature = device.main_current or next(iter(device.currents)), str(device.temperature)
    rf_name = next(rf for rf, dc in device.rf_to_dc_currents.items() if dc == name)
    x = rows.to_matrix(model.input_names)
    rf, dc = model.compute_derivatives_at(x, np.inf), model.compute_derivatives_at(x, 0.0)
    power = model.compute_power_derivatives(x)
    differences = np.array([(dc[name, v] - rf[rf_name, v]).real for v in device.port_voltages])
    heating = dc[name, temperature].real * np.array([power[v] for v in device.port_voltages])
    features = heating - differences * power[temperature]
    return max(0.0, float(np.sum(features * differences) / (np.sum(features**2) + 1e-300)))
