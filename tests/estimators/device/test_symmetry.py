"""Inferring polarity and symmetry from the data."""

import numpy as np
import pytest
from random_devices import simulate_mosfet

from rfann_cli.data.table import Table
from rfann_cli.estimators.device import deembed_device, prepare_device_data
from rfann_cli.models.device_settings import Device
from rfann_cli.utils.errors import SettingError

VG, VD = (axis.ravel() for axis in np.mgrid[0:1.5:16j, -0.6:1.2:19j])


def infer_device(columns, outputs=("id",), inputs=("vg", "vd"), **settings):
    table, _ = prepare_device_data(Device(**settings), Table(columns), inputs, outputs)
    return deembed_device(Device(**settings), table, inputs, outputs, inputs)[0]


@pytest.mark.parametrize(("sign", "polarity"), [(1, "n"), (-1, "p")])
@pytest.mark.parametrize(("reverse_gain", "is_symmetric"), [(1, True), (0.7, False)])
def test_reverse_currents_decide_symmetry(sign, polarity, reverse_gain, is_symmetric):
    forward = simulate_mosfet(VG - np.minimum(VD, 0), abs(VD), 0 * VG)["id"]
    current = np.where(VD < 0, -reverse_gain * forward, forward)
    device = infer_device({"vg": sign * VG, "vd": sign * VD, "id": sign * current})
    assert (device.polarity, device.symmetric) == (polarity, is_symmetric)


@pytest.mark.parametrize(("gate_drain_factor", "symmetric"), [(1, True), (0.5, "currents")])
def test_capacitances_at_zero_volts_decide_the_symmetry_of_charges(gate_drain_factor, symmetric):
    columns = simulate_mosfet(VG, abs(VD).round(9), -VG[::-1])
    columns["dqg_dvd"] *= gate_drain_factor
    device = infer_device(columns, ["id", "qg", "qd", "qb"], ["vg", "vd", "vb"])
    assert device.symmetric == symmetric


def test_config_overrides_symmetry_unless_a_charge_is_missing():
    columns = simulate_mosfet(VG, abs(VD), 0 * VG)
    assert infer_device(columns, symmetric=False).symmetric is False
    with pytest.raises(SettingError, match="symmetric: currents"):
        infer_device(columns, ["id", "qg"], symmetric=True)
