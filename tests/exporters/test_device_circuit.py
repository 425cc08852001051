"""A device's temperature, heat and noise in circuit simulators."""

from dataclasses import replace

import numpy as np
import pytest
from random_devices import (
    build_bipolar_problem,
    build_device_problem,
    build_mosfet_problem,
    build_random_model,
)
from scipy.optimize import brentq
from transistors import GRID, INPUTS, OUTPUTS, simulate_fet

from rfann_cli.data.table import Table, concatenate
from rfann_cli.models.device_settings import Noise, Thermal
from rfann_cli.utils.errors import SettingError

BOLTZMANN, CHARGE = 1.380649e-23, 1.602177e-19
BIAS = {"vg": 1.0, "vd": 1.2, "vb": 0.0}
SUPPLIES = "vg g 0 1\nvd d 0 dc 1.2 ac 1\n"


@pytest.fixture(scope="module")
def mosfet_problem():
    return build_mosfet_problem(outputs=["id"])


def test_temperature_input_follows_the_circuit(mosfet_problem, export, ngspice, verilogae):
    model = build_random_model(mosfet_problem)
    export(model, "spice", "net.sub")
    temperature, current = ngspice(f"{SUPPLIES}x1 d g 0 0 net", "dc temp -20 100 60", "i(vd)")
    np.testing.assert_allclose(-current, model.predict(BIAS, temp=temperature)["id"], rtol=1e-5)
    compiled = verilogae(model, {"br_gs": 1.0, "br_ds": 1.2, "br_bs": 0.0}, {})[0]
    assert compiled == pytest.approx(model.predict(BIAS, temp=300 - 273.15)["id"], rel=1e-9)


@pytest.mark.parametrize("data_resistance", [0, 2e5, 5e5])
def test_power_heats_the_device_by_what_the_data_lacks(
    mosfet_problem, export, ngspice, data_resistance
):
    thermal = Thermal(resistance=5e5, capacitance=1e-12, data_resistance=data_resistance)
    model = build_random_model(mosfet_problem, thermal=thermal)
    export(model, "spice", "net.sub")

    def predict_power(temperature):
        return 1.2 * model.predict(BIAS, temp=temperature)["id"]

    excess_resistance = 5e5 - data_resistance
    power = predict_power(brentq(lambda t: 27 + excess_resistance * predict_power(t) - t, 0, 200))
    _, current, rise = ngspice(f"{SUPPLIES}x1 d g 0 0 heat net", "op", "i(vd) heat")[:, 0]
    assert (-1.2 * current, rise) == pytest.approx((power, 5e5 * power), rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({"thermal": {"resistance": 100}}, "data_resistance.*pulsed"),
        ({"thermal": {}, "temperature": False}, "several temperatures"),
        ({"temperature": "tamb"}, "no parameter 'tamb'"),
    ],
)
def test_incomplete_thermal_settings_are_refused(settings, pattern):
    with pytest.raises(SettingError, match=pattern):
        build_mosfet_problem(outputs=["id"], **settings)


def test_channel_has_thermal_noise_at_zero_volts(mosfet_problem, export, ngspice):
    model = build_random_model(mosfet_problem)
    export(model, "spice", "net.sub")
    circuit = "vg g 0 dc 1 ac 1\nx1 d g 0 0 net\n.temp 100"
    voltage = ngspice(circuit, "noise v(d) vg lin 2 1k 2k\nsetplot noise1", "onoise_spectrum")[1, 0]
    conductance = model.derivatives(BIAS | {"vd": 0}, temp=100)["did_dvd"]
    assert voltage**2 == pytest.approx(4 * BOLTZMANN * 373.15 / conductance, rel=1e-3, abs=0)


def test_forced_base_current_converges_with_shot_and_flicker_noise(export, ngspice):
    model = build_random_model(build_bipolar_problem(), scale=0.3, noise=Noise(kf=1e-13, af=1.2))
    export(model, "spice", "net.sub")
    vb = ngspice("i1 0 b 1u\nvc c 0 1\nx1 c b 0 net", "op", "b", options="")[1, 0]
    assert "stepping" not in ngspice.log
    assert model.predict(vb=vb, vc=1)["ib"] == pytest.approx(1e-6, rel=0.02)
    circuit = f"vb b 0 dc {vb} ac 1\nvc c 0 1\nx1 c b 0 net\nh1 out 0 vb 1\n.temp 100"
    freq, noise = ngspice(circuit, "noise v(out) vb dec 1 1 1e8\nsetplot noise1", "onoise_spectrum")
    np.testing.assert_allclose(noise**2, 2 * CHARGE * 1e-6 + 1e-13 * 1e-6**1.2 / freq, rtol=0.04)


def test_fitted_noise_parameters_give_the_noise_figure_in_spice(export, ngspice):
    problem = build_device_problem(simulate_fet(*GRID, resistances=(6, 2, 1)), INPUTS, OUTPUTS)
    bias = {"vgs": GRID[0], "vds": GRID[1]}
    original = build_random_model(problem, scale=0.3, noise=Noise(gamma=2, kf=1e-11))
    expected = original.predict_noise(bias, GRID[2])
    noise_rows = Table(bias | {"freq": GRID[2]} | expected)
    problem = replace(problem, table=concatenate([problem.table, noise_rows]))
    model = build_random_model(problem, scale=0.3)
    for name, values in model.predict_noise(bias, GRID[2]).items():
        np.testing.assert_allclose(values, expected[name], rtol=0.02, atol=0.02)
    assert "It has flicker noise" in export(model, "spice", "net.sub").read_text()

    circuit = "v1 in 0 dc 1 ac 1\nrs in g 80 noisy=0\nvd dc 0 2\nld dc d 1m\nx1 d g 0 net"
    noise = ngspice(circuit, "noise v(d) v1 lin 2 5g 6g\nsetplot noise1", "inoise_spectrum")[1, 0]
    nfmin_db, real, imaginary, rn = model.predict_noise({"vgs": 1, "vds": 2}, 5e9).values()
    optimum = (1 - real - 1j * imaginary) / (1 + real + 1j * imaginary) / 50
    factor = 10 ** (nfmin_db / 10) + rn * 80 * abs(1 / 80 - optimum) ** 2
    assert 1 + noise**2 / (4 * BOLTZMANN * 290 * 80) == pytest.approx(factor.item(), rel=1e-3)


def test_size_that_spans_decades_has_relative_limits(export):
    vg, vd, length = (axis.ravel() for axis in np.mgrid[0:1.2:5j, 0.1:1.2:4j, 0.15e-6:24e-6:3j])
    columns = {"vg": vg, "vd": vd, "l": length, "id": 1e-9 * vg**2 * np.tanh(vd) / length}
    model = build_random_model(build_device_problem(columns, ["vg", "vd", "l"], ["id"]))
    assert "from [1.19999e-07:3.00003e-05]" in export(model, "verilog-a", "net.va").read_text()
