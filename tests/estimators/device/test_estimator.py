"""Training a device with default settings."""

import numpy as np
import pytest
from random_devices import simulate_mosfet
from transistors import GRID, INPUTS, OUTPUTS, simulate_fet, write_csv

import rfann_cli as rfann
from rfann_cli.data.table import Subset
from rfann_cli.estimators.device.bias_lines import hold_out_bias_lines
from rfann_cli.estimators.device.terminals import complete_device
from rfann_cli.models.device_settings import Device

VG, VD = (axis.ravel() for axis in np.mgrid[0:1.2:25j, 0:1.2:7j])


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Curves with a noise of 1 nA, whose true output conductance is zero in saturation."""
    path = tmp_path_factory.mktemp("noisy_mosfet") / "iv.csv"
    noise = np.random.default_rng(0).normal(0, 1e-9, len(VG))
    write_csv(path, {"vg": VG, "vd": VD, "id": simulate_mosfet(VG, VD, 0 * VG)["id"] + noise})
    sections = {"device": "fet", "model": {"effort": 0.1}, "split": {"by": ["vd"]}}
    return {"data": str(path), "inputs": ["vg", "vd"], "outputs": ["id"]} | sections


@pytest.fixture(scope="module")
def run_directory(config, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    rfann.run(config, folder=directory, threads=1)
    return directory


def test_current_is_accurate_down_to_its_noise_and_never_falls(run_directory):
    model = rfann.load(run_directory / "model.h5")
    vg, vd = np.random.default_rng(0).uniform([[0], [0.2]], 1.2, (2, 5000))
    expected = simulate_mosfet(vg, vd, 0 * vg)["id"]
    errors = (model.predict(vg=vg, vd=vd)["id"] - expected) / (expected + 1e-7)
    assert np.sqrt(np.mean(errors**2)) < 0.03
    assert np.mean(model.derivatives(vg=vg, vd=vd)["did_dvd"] < 0) < 0.002


def test_figures_reach_results_limits_and_header(config, run_directory, tmp_path):
    limits = [
        {"outputs": "vth", "max_worst_error": "20 mV"},
        {"outputs": "gm_id", "max_relative_error": 1e-6},
    ]
    results = rfann.test(config | {"test": {"limits": limits}}, folder=run_directory)
    assert [check["met"] for check in results["limits"]] == [True, False]
    assert {"id", "gm/Id", "Threshold"} <= {each["figure"] for each in results["figures"]}
    rfann.export(run_directory / "model.h5", to="spice", output=tmp_path / "fet.sub")
    header = (tmp_path / "fet.sub").read_text().replace("\n* ", " ")
    assert "values: id" in header
    assert "negative output conductance" in header


def test_warm_start_keeps_the_baseline_of_its_model(config, run_directory, tmp_path):
    write_csv(
        tmp_path / "more.csv", simulate_mosfet(VG[VG > 0.7], VD[VG > 0.7] * 0.9, 0 * VG[VG > 0.7])
    )
    train = {"start_from": str(run_directory / "model.h5"), "max_epochs": 1}
    rfann.train(config | {"data": str(tmp_path / "more.csv"), "train": train}, folder=tmp_path)
    first, second = (rfann.load(each / "model.h5") for each in (run_directory, tmp_path))
    assert first.transform_constants == second.transform_constants


def test_whole_inner_lines_of_the_coarsest_voltage_are_held_out():
    table = simulate_fet(*GRID)
    device = complete_device(Device(), table, INPUTS, OUTPUTS)
    split = hold_out_bias_lines(device, table, INPUTS, seed=0)
    (level,) = np.unique(split.select_subsets(Subset.TEST)["vgs"])
    assert 0.4 < level < 1.2
    assert level not in split.select_subsets(Subset.TRAINING)["vgs"]
    assert hold_out_bias_lines(device, split, INPUTS, seed=1) is split


def test_text_input_is_a_parameter_of_the_device():
    corner = np.resize(["ss", "tt", "ff"], len(VG))
    current = simulate_mosfet(VG, VD, 0 * VG)["id"] * np.where(corner == "tt", 2, 1)
    columns, inputs = {"vg": VG, "vd": VD, "corner": corner, "id": current}, ["vg", "vd", "corner"]
    sections = {"device": "fet", "train": {"max_epochs": 1}, "split": {"by": inputs}}
    model = rfann.fit(columns, inputs=inputs, outputs=["id"], **sections)
    slow, typical = model.predict(vg=1, vd=1, corner=["ss", "tt"])["id"]
    assert typical / slow == pytest.approx(2, rel=0.2)
