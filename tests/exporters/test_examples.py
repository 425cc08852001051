"""The circuits of docs/guide/transistors.md, with less data and shorter training."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann

CONFIGS = Path(__file__).parents[2] / "configs"
pytestmark = pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")


def run_ngspice(deck_path):
    command = ["ngspice", "-n", "-b", deck_path.name]
    return subprocess.run(command, cwd=deck_path.parent, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def nmos_run_directory(tmp_path_factory):
    """Module-scoped, so that the transistor is trained only once."""
    return tmp_path_factory.mktemp("nmos")


@pytest.fixture
def nmos(shared, nmos_run_directory):
    overrides = [
        f"data.files={shared}/data/ihp-nmos/*W0[25]u0*.mdm",
        "model={hidden: [8, 8]}",
        "train.max_epochs=60",
        "split.test=0",
    ]
    config = CONFIGS / "ihp/nmos.yaml"
    return rfann.load(
        rfann.train(config, folder=nmos_run_directory, overrides=overrides, threads=1)
    )


def assert_kirchhoff_current_law(model, v_out, v_mirror, v_copy):
    """Check the node voltages of an inverter and a current mirror against the model's currents."""
    bias = {"vg": [0.6, v_mirror, v_mirror], "vd": [v_out, v_mirror, v_copy], "vb": 0}
    currents = model.predict(bias | {"w": 5e-6, "l": [0.13e-6, 5e-6, 5e-6]})["id"]
    expected = [(1.2 - v_out) / 3e3, 20e-6, (1.2 - v_copy) / 30e3]
    np.testing.assert_allclose(currents, expected, rtol=0.003)
    assert currents[2] == pytest.approx(20e-6, rel=0.05)


def test_measured_nmos_converges_in_ngspice_without_initial_guess(nmos, export, tmp_path):
    export(nmos, "spice", "sg13.sub")
    output = run_ngspice(Path(shutil.copy(CONFIGS / "ihp/circuits.cir", tmp_path)))
    assert_kirchhoff_current_law(nmos, *map(float, re.findall(r"v\(\w+\) = (\S+)", output)))


def test_measured_nmos_matches_model_in_verilogae(nmos, verilogae):
    vg, vd = np.random.default_rng(0).uniform(-1, 2, (2, 50))
    geometry = {"w": 3e-6, "l": 1e-6}
    actual = verilogae(nmos, {"br_gs": vg, "br_ds": vd, "br_bs": -0.3}, geometry)[0]
    expected = nmos.predict(geometry | {"vg": vg, "vd": vd, "vb": -0.3})["id"]
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_measured_nmos_converges_in_vacask_without_initial_guess(vacask, nmos, export):
    export(nmos, "verilog-a", "net.va")
    circuit = """
vdd (supply 0) vsource dc=1.2
vin (in 0) vsource dc=0.6
rload (supply out) resistor r=3k
x1 (out in 0 0) net w=5u l=0.13u
iref (supply mirror) isource dc=20u
x2 (mirror mirror 0 0) net w=5u l=5u
x3 (copy mirror 0 0) net w=5u l=5u
rcopy (supply copy) resistor r=30k
"""
    vectors = vacask(circuit, "op", options="")
    assert_kirchhoff_current_law(nmos, *(vectors[node][0] for node in ("out", "mirror", "copy")))


def test_amplifier_of_exported_models_matches_reference_gain_and_compression(tmp_path):
    shutil.copytree(CONFIGS / "amplifier", tmp_path, dirs_exist_ok=True)
    overrides_by_part = {
        "fet": ["sample={count: 120, test_count: 4}", "split.validation=0", "train.max_epochs=80"],
        "coil": ["model.effort=0.3"],
    }
    for part, overrides in overrides_by_part.items():
        config, path = CONFIGS / f"amplifier-{part}.yaml", tmp_path / f"{part}.sub"
        rfann.export(config, "spice", path, folder=tmp_path / part, overrides=overrides, threads=1)
    output = run_ngspice(tmp_path / "amplifier.cir")
    linear_gains = np.array(re.findall(r"small-signal gain: (\S+) (\S+)", output)[0], float)
    power_dbm, *gains = np.array(re.findall(r"gain at (\S+) dBm: (\S+) (\S+)", output), float).T
    compression = linear_gains[:, None] - gains
    assert (compression[:, -1] > 1).all()
    assert np.ptp(linear_gains) < 0.1
    assert np.ptp([np.interp(1, curve, power_dbm) for curve in compression]) < 0.3
