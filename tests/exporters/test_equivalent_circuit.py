"""The equivalent circuits of state-space, device and dynamic models, in circuit simulators."""

import numpy as np
import pytest
import skrf

from rfann_cli import RfannError
from rfann_cli.data.table import Table
from rfann_cli.estimators.device import prepare_device_data
from rfann_cli.exporters.equivalent_circuit import build_equivalent_circuit
from rfann_cli.graph import Graph, concat
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Column
from rfann_cli.models.waveform import DynamicModel
from rfann_cli.rf import ports

FREQUENCIES = np.linspace(1e8, 1e9, 10)
THERMAL_ENERGY = 1.380649e-23 * 300.15
TERMINATED_TWO_PORT = "v1 in 0 {}\nr1 in a 50\nr2 b 0 50 noisy=0\nx1 a b 0 net w=0.3"
FET_FREQUENCIES = np.linspace(1e9, 1e10, 10)
BIAS = {"w": 1.5, "vgs": 0.8, "vds": 0.9}
PARASITICS = {"resistances": {"g": 5, "d": 3, "s": 2}, "inductances": {"g": 2e-10, "s": 5e-11}}


def simulate_s_parameters(ngspice, circuit, frequencies):
    """Return the S-parameters of a two-port `circuit`, as (frequencies, 2, 2)."""
    analysis = f"sp lin {len(frequencies)} {frequencies[0]} {frequencies[-1]}"
    vectors = ngspice(circuit, analysis, "s_1_1 s_1_2 s_2_1 s_2_2")
    return (vectors[1::2] + 1j * vectors[2::2]).T.reshape(-1, 2, 2)


def predict_s_parameters(model, frequencies):
    return ports.to_matrices(Table(model.predict({"w": 0.3, "freq": np.atleast_1d(frequencies)})))


def compute_thermal_noise(model):
    """Return k T R (1 - |S22|^2): the noise at port 2, with port 1 terminated at the same T."""
    return THERMAL_ENERGY * 50 * (1 - abs(predict_s_parameters(model, FREQUENCIES)[:, 1, 1]) ** 2)


@pytest.mark.parametrize("passive", [True, False, "rlc"])
@pytest.mark.parametrize("inputs", [("freq",), ("freq", "w")])
def test_state_space_s_parameters_in_ngspice(make_state_space, export, ngspice, passive, inputs):
    model = make_state_space(2, passive, inputs, reference=75)
    export(model, "spice", "net.sub", at={"w": 0.3} if "w" in inputs else {})
    circuit = "v1 a 0 dc 1 ac 1 portnum 1 z0 75\nv2 b 0 dc 0 ac 0 portnum 2 z0 75\nx1 a b 0 net"
    actual = simulate_s_parameters(ngspice, circuit, FREQUENCIES)
    np.testing.assert_allclose(actual, predict_s_parameters(model, FREQUENCIES), atol=1e-9)


@pytest.mark.parametrize("passive", [True, False, "rlc"])
def test_state_space_dc_is_relative_to_ref_pin(make_state_space, export, ngspice, passive):
    export(model := make_state_space(2, passive), "spice", "net.sub")
    circuit = "v0 ref 0 5\nv1 in ref 2\nr1 in a 50\nr2 b ref 50\nx1 a b ref net w=0.3"
    v1, v2, ground_current = ngspice(circuit, "op", "v(a,ref) v(b,ref) i(v0)")[1:, 0]
    expected = predict_s_parameters(model, 0)[0, :, 0].real
    np.testing.assert_allclose([v1 - 1, v2], expected, atol=1e-9)
    assert abs(ground_current) < 1e-12


@pytest.mark.parametrize("passive", [True, False, "rlc"])
def test_state_space_transient_reaches_steady_state(make_state_space, export, ngspice, passive):
    export(model := make_state_space(2, passive), "spice", "net.sub")
    circuit = TERMINATED_TWO_PORT.format("sin(2 2 3e8)")
    time, v2 = ngspice(circuit, "tran 5p 200n 190n 5p", "b", options="")
    dc, ac = predict_s_parameters(model, [0, 3e8])[:, 1, 0]
    np.testing.assert_allclose(v2, dc.real + (ac * np.exp(2j * np.pi * 3e8 * time)).imag, atol=2e-4)


@pytest.mark.parametrize("passive", [True, "rlc"])
def test_passive_state_space_has_thermal_noise(make_state_space, export, ngspice, passive):
    export(model := make_state_space(2, passive), "spice", "net.sub")
    analysis = "noise v(b) v1 lin 10 1e8 1e9\nsetplot noise1"
    noise = ngspice(TERMINATED_TWO_PORT.format("0 ac 1"), analysis, "onoise_spectrum")[1]
    np.testing.assert_allclose(noise**2, compute_thermal_noise(model), rtol=1e-5)


@pytest.mark.parametrize("passive", [True, False, "rlc"])
def test_state_space_branches_in_verilogae(make_state_space, verilogae, passive):
    model = make_state_space(1, passive, resonator_count=1)
    circuit = build_equivalent_circuit(model)
    voltages = np.random.default_rng(0).normal(size=(len(circuit.probes), 4))
    names = [
        f"br_nn_node{plus}" if minus is None else f"br_{plus}{minus}"
        for plus, minus in circuit.probes
    ]
    actual = verilogae(model, dict(zip(names, voltages, strict=True)), {"w": 0.3})
    expected = circuit.graph.evaluate(np.vstack([[0.3] * 4, voltages]))
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("passive", [True, False, "rlc"])
def test_state_space_analyses_in_vacask(make_state_space, export, vacask, passive):
    export(model := make_state_space(2, passive), "verilog-a", "net.va")
    circuit = (
        'v1 (in 0) vsource type="sine" dc=2 sinedc=2 ampl=2 freq=3e8 mag=2\n'
        "r1 (in a) resistor r=50\nr2 (b 0) resistor r=50\nx1 (a b 0) net w=0.3"
    )
    s = predict_s_parameters(model, FREQUENCIES)
    dc, ac = predict_s_parameters(model, [0, 3e8])[:, 1, 0]
    assert vacask(circuit, "op")["b"] == pytest.approx(dc.real, abs=1e-9)
    sweep = 'from=1e8 to=1e9 mode="lin" points=9'
    np.testing.assert_allclose(vacask(circuit, f"ac {sweep}")["b"], s[:, 1, 0], atol=1e-9)
    transient = vacask(circuit, "tran step=5p maxstep=5p start=190n stop=200n", options="")
    sine = (ac * np.exp(2j * np.pi * 3e8 * transient["time"])).imag
    np.testing.assert_allclose(transient["b"], dc.real + sine, atol=2e-4)
    if passive:
        noise = vacask(circuit, f'noise out="b" in="v1" {sweep}')["onoise"]
        load_noise = THERMAL_ENERGY * 50 * abs(1 + s[:, 1, 1]) ** 2
        np.testing.assert_allclose(noise, compute_thermal_noise(model) + load_noise, rtol=1e-5)


@pytest.mark.parametrize("file_format", ["spice", "verilog-a"])
def test_state_space_requires_dc_and_full_matrix(make_state_space, export, file_format):
    with pytest.raises(RfannError, match=r"model\.dc"):
        export(make_state_space(dc_known=False), file_format, "net")
    with pytest.raises(RfannError, match=r"outputs: \[S\]"):
        export(make_state_space(outputs=["S21_re", "S21_im"]), file_format, "net")


@pytest.fixture
def fet():
    def compute_outputs(x):
        w, vgs, vds = x[0], x[1], x[2]
        overdrive = (vgs * 3 - 1).apply("softplus")
        currents = [overdrive * (vds * 2).apply("tanh") * 0.01, (vgs * 2).apply("sinh") * 1e-5]
        charges = [(overdrive + vgs - vds * 0.2) * 1e-13, (vds - overdrive * 0.3) * 5e-14]
        return concat(currents + charges) * w

    return DeviceModel(
        inputs=[Column(name=name, low=0, high=2) for name in BIAS],
        outputs=[Column(name=name, low=0, high=1) for name in ("id", "ig", "qg", "qd")],
        graph=Graph.trace(compute_outputs, 3),
        device=Device(
            terminals=("d", "g", "s"),
            ports=("g", "d"),
            voltages={"vgs": ("g", "s"), "vds": ("d", "s")},
            currents={"id": ("d", "s"), "ig": ("g", "s")},
            charges={"qg": ("g", "s"), "qd": ("d", "s")},
            **PARASITICS,
        ),
    )


@pytest.fixture
def simulated_fet_s(fet, export, ngspice):
    export(fet, "spice", "net.sub")
    dc = fet.predict(BIAS)  # these currents flow through the ports' 50 ohm
    circuit = f"v1 g 0 dc {0.8 + 50 * dc['ig']} ac 1 portnum 1 z0 50\nx1 d g 0 net w=1.5\n"
    circuit += f"v2 d 0 dc {0.9 + 50 * dc['id']} ac 0 portnum 2 z0 50"
    return simulate_s_parameters(ngspice, circuit, FET_FREQUENCIES)


@pytest.mark.parametrize("multiplier", [1, 3])
def test_device_dc_curves_in_ngspice(fet, export, ngspice, multiplier):
    export(fet, "spice", "net.sub")
    circuit = f"vs s 0 1\nvg g s 0.8\nvd d s 0\nx1 d g s net w=1.5 m={multiplier}"
    vds, drain_current, gate_current = ngspice(circuit, "dc vd -1 2 0.25", "i(vd) i(vg)")
    expected = fet.predict(BIAS | {"vds": vds})
    np.testing.assert_allclose(-drain_current, multiplier * expected["id"], rtol=1e-6, atol=1e-14)
    np.testing.assert_allclose(-gate_current, multiplier * expected["ig"], rtol=1e-6)


def test_device_touchstone_matches_ngspice(fet, export, simulated_fet_s):
    path = export(fet, "touchstone", "a.s2p", at=BIAS | {"freq": FET_FREQUENCIES})
    np.testing.assert_allclose(skrf.Network(path).s, simulated_fet_s, atol=1e-6)


def test_device_derivatives_are_recovered_from_simulated_s(fet, simulated_fet_s):
    values = BIAS | fet.predict(BIAS)
    table = Table({name: np.full(10, values[name]) for name in [*BIAS, "id", "ig"]})
    table = table.assign(ports.from_matrices(simulated_fet_s) | {"freq": FET_FREQUENCIES})
    table, _ = prepare_device_data(Device(**PARASITICS), table, list(BIAS), ["id", "ig", "S"])
    for name, derivative in fet.derivatives(BIAS).items():
        if not name.endswith("_dw"):
            scale = 1e-13 if name.startswith("dq") else 1e-2
            assert np.nansum(table[name]) == pytest.approx(derivative, abs=1e-6 * scale), name


def test_device_transient_current_integrates_to_charge(fet, export, ngspice):
    intrinsic = fet.device.model_copy(update={"resistances": {}, "inductances": {}})
    export(fet.model_copy(update={"device": intrinsic}), "spice", "net.sub")
    circuit = "vg g 0 pwl(0 0 1n 1)\nx1 0 g 0 net w=1.5"
    time, gate_current = ngspice(circuit, "tran 1p 1n", "i(vg)", options="")
    expected = fet.predict(BIAS | {"vgs": time * 1e9, "vds": 0})
    charge = np.trapezoid(-gate_current - expected["ig"], time)
    assert charge == pytest.approx(np.ptp(expected["qg"]), rel=1e-4, abs=0)


def test_device_dc_and_y_parameters_in_vacask(fet, export, vacask):
    export(fet, "verilog-a", "net.va")
    circuit = "vg (g 0) vsource dc=0.8 mag=1\nvd (d 0) vsource dc=0.9\nx1 (d g 0) net w=1.5"
    assert -vacask(circuit, "op")["vd:flow(br)"] == pytest.approx(fet.predict(BIAS)["id"], rel=1e-6)
    vectors = vacask(circuit, 'ac from=1e9 to=1e10 mode="lin" points=9')
    y = skrf.network.s2y(fet.predict_s_parameters(BIAS, FET_FREQUENCIES))
    np.testing.assert_allclose(-vectors["vd:flow(br)"], y[:, 1, 0], rtol=1e-6)
    np.testing.assert_allclose(-vectors["vg:flow(br)"], y[:, 0, 0], rtol=1e-6)


@pytest.fixture
def dynamic_model():
    """A limiter followed by a low-pass filter."""
    return DynamicModel(
        inputs=[Column(name="time", low=0, high=1), Column(name="vin", low=-1, high=1)],
        outputs=[Column(name="vout", low=-1, high=1)],
        graph=Graph.trace(lambda x: concat([x[1] * 2, (x[0].apply("tanh") - x[1]) * 5e9]), 2),
        time="time",
        states=1,
    )


def assert_matches_sine_response(model, time, vout):
    samples = np.linspace(0, 2e-9, 2001)
    predicted = model.predict({"time": samples, "vin": 0.3 + np.sin(2 * np.pi * 1e9 * samples)})
    np.testing.assert_allclose(vout, np.interp(time, samples, predicted["vout"]), atol=1e-4)


def test_dynamic_transient_in_ngspice(dynamic_model, export, ngspice):
    export(dynamic_model, "spice", "net.sub")
    time, vout = ngspice("v1 a 0 sin(0.3 1 1e9)\nx1 a b net", "tran 1p 2n", "b", options="")
    assert_matches_sine_response(dynamic_model, time, vout)


def test_dynamic_transient_in_vacask(dynamic_model, export, vacask):
    export(dynamic_model, "verilog-a", "net.va")
    circuit = 'v1 (a 0) vsource type="sine" sinedc=0.3 ampl=1 freq=1e9\nx1 (a b) net'
    vectors = vacask(circuit, "tran step=1p maxstep=1p stop=2n", options="")
    assert_matches_sine_response(dynamic_model, vectors["time"], vectors["b"])


def test_discrete_time_model_is_rejected(recurrent_model, export):
    with pytest.raises(RfannError, match="kind: dynamic"):
        export(recurrent_model, "spice", "net")
