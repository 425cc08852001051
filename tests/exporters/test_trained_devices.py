"""Trained device models in circuit simulators."""

import json
import shutil

import numpy as np
import pytest
from transistors import (
    GRID,
    INPUTS,
    OUTPUTS,
    WIDE_VOLTAGES,
    build_untrained_network,
    simulate_fet,
    write_csv,
)

import rfann_cli as rfann
from rfann_cli.estimators.ensemble.aggregation import aggregate_networks
from rfann_cli.rf import ports


@pytest.fixture(scope="module")
def self_heating_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("self_heating_model")
    write_csv(directory / "a.csv", simulate_fet(*GRID, 5, (6, 0, 0)).columns)
    config = {
        "data": str(directory / "a.csv"),
        "inputs": INPUTS,
        "outputs": OUTPUTS,
        "device": "fet",
    }
    training = {"model": {"effort": 0.1}, "split": {"by": INPUTS}}
    assert rfann.run(config | training, folder=directory, threads=1)["rms_error"] < 0.01
    return rfann.load(directory / "model.h5")


def test_channel_current_is_zero_at_zero_volts_despite_an_offset(
    run_device, cases, tmp_path, export, ngspice, verilogae
):
    case_directory = cases / "export-id-at-vds0"
    shutil.copy(case_directory / "iv.csv", tmp_path)
    model, _ = run_device(None)
    checks = json.loads((case_directory / "expected.json").read_text())["checks"]
    assert WIDE_VOLTAGES.max() == checks["finite_for_abs_v_up_to"]
    vgs, vds = (grid.ravel() for grid in np.meshgrid(WIDE_VOLTAGES, WIDE_VOLTAGES))
    predicted = model.predict({"vgs": vgs, "vds": vds})["id"]
    in_verilog_a = verilogae(model, {"br_gs": vgs, "br_ds": vds}, {})[0]
    for current in predicted, in_verilog_a:
        assert np.isfinite(current).all()
        assert (current[vds == 0] == checks["id_at_vds_0"]).all()
        assert (current * vds >= 0).all()
    np.testing.assert_allclose(in_verilog_a, predicted, rtol=1e-9)
    assert not model.outside({"vgs": 0.7, "vds": 0})["vds"]
    text = export(model, "spice", "net.sub").read_text()
    assert "DC only" in text
    assert "shot and channel noise" in text
    vds, drain = ngspice("vg g 0 0.7\nvd d 0 0\nx1 d g 0 net", "dc vd -100 100 0.5", "i(vd)")
    np.testing.assert_allclose(-drain, model.predict({"vgs": 0.7, "vds": vds})["id"], 1e-6, 1e-18)


def test_ensemble_converges_from_a_zero_initial_guess(export, ngspice):
    """It divides by the sum of the aggregation weights, which must not start at zero."""
    problem, network = build_untrained_network(3, "asinh")
    perturbations = np.random.default_rng(0).normal(0, 0.02, (4, network.parameter_count))
    model = problem.build_model(
        aggregate_networks([network.with_weights(network.weights + n) for n in perturbations], 0.03)
    )
    export(model, "spice", "net.sub")
    for volts in 0.4, 0.8, 1.1:
        current = model.predict({"vgs": volts, "vds": volts})["id"]
        solution = ngspice(f"i1 0 g {current}\nx1 g g 0 net", "op", "g", options="")[1, 0]
        assert model.predict({"vgs": solution, "vds": solution})["id"] == pytest.approx(
            current, rel=0.01
        )


def test_diode_converges_from_a_zero_initial_guess(run_device, export, ngspice):
    v = np.linspace(-2, 0.7, 136)
    data = {"v": v, "i": 1e-12 * np.expm1(v / 0.03) + 1e-10 * v, "cj": 1e-12 / np.sqrt(1 - v / 0.9)}
    device = {"kind": "diode", "slopes": {"cj": ["q", "v"]}}
    scale = {"i": {"kind": "asinh", "floor": 1e-11}}
    model, _ = run_device(data, inputs=["v"], outputs=["i", "q"], device=device, scale=scale)
    charge = np.ptp(model.predict({"v": [-2, 0.7]})["q"])
    assert charge == pytest.approx(1.8e-12 * np.ptp(np.sqrt(1 - v / 0.9)), rel=0.003, abs=0)
    export(model, "spice", "net.sub")
    for volts in -50, 1, 5, 500:
        a = ngspice(f"v1 in 0 {volts}\nr1 in a 1k\nx1 a 0 net", "op", "a", options="")[1, 0]
        assert model.predict({"v": a})["i"] == pytest.approx((volts - a) / 1e3, rel=0.02, abs=1e-9)


def test_self_heating_model_matches_dc_curves_and_s_parameters(self_heating_model):
    data = simulate_fet(np.full(3, 1.0), np.full(3, 2.4), np.array([2e9, 7e9, 15e9]), 5, (6, 0, 0))
    np.testing.assert_allclose(
        self_heating_model.predict(data.columns)["id"], data["id"], rtol=0.01
    )
    s = self_heating_model.predict_s_parameters(data.columns, data["freq"])
    np.testing.assert_allclose(s, ports.to_matrices(data), atol=0.02)


def test_dispersive_s21_in_spice_matches_the_model(self_heating_model, export, ngspice):
    export(self_heating_model, "spice", "net.sub")
    bias, freq = {"vgs": 1.0, "vds": 2.4}, np.geomspace(1e3, 1e10, 8)
    circuit = "x1 d g 0 net\nv1 g 0 dc 1 ac 1 portnum 1 z0 50\n"
    circuit += f"v2 d 0 dc {2.4 + 50 * self_heating_model.predict(bias)['id']} ac 0 portnum 2 z0 50"
    _, real, imaginary = ngspice(circuit, "sp dec 1 1e3 1e10", "s_2_1")
    s21 = self_heating_model.predict_s_parameters(bias, freq)[:, 1, 0]
    np.testing.assert_allclose(real + 1j * imaginary, s21, atol=1e-5)
    derivatives = self_heating_model.derivatives(bias)
    assert s21[0].real == pytest.approx(
        -100 * derivatives["did_dvgs"] / (1 + 50 * derivatives["did_dvds"]), 0.01
    )
    assert abs(s21[0]) < 0.9 * abs(s21[5])
