"""`optimize` and `yield` on trained models, and with a simulator in the loop."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Subset
from rfann_cli.io import artifacts

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "configs"
PEAK_SIMULATOR = """\
import numpy as np

def solve(a, b):
    with open({log_path!r}, "a") as log:
        log.write(f"{{a!r}} {{b!r}}\\n")
    return {{"y": a + np.exp(-30 * ((a - 0.7) ** 2 + (b - 0.3) ** 2))}}
"""
pytestmark = pytest.mark.usefixtures("cli")  # which changes to an empty directory


@pytest.fixture
def peak_config(tmp_path):
    """A config whose simulator has one narrow peak, and logs each call to `calls.txt`."""
    (tmp_path / "peak.py").write_text(PEAK_SIMULATOR.format(log_path=str(tmp_path / "calls.txt")))
    return {
        "inputs": {"a": [0, 1], "b": [0, 1]},
        "outputs": ["y"],
        "sample": {"count": 20},
        "generate": {"function": "peak.py:solve", "parallel": 1},
        "model": {"kind": "mlp", "hidden": [8]},
        "train": {"max_epochs": 150},
    }


def optimize_goal(model, goal):
    return rfann.optimize(model, {"goals": [goal], "starts": 4})


def test_model_file_retains_config_ranges_and_discrete_values():
    inputs = {
        "diameter": {"range": [200, 300], "unit": "um", "margin": "10%", "log": True},
        "turns": {"range": [2, 4], "integer": True},
        "width": {"values": ["8 um", "10 um"]},
        "spacing": "3 um",
        "freq": {"range": ["1 GHz", "2 GHz"], "sweep": 3},
    }
    config = {"inputs": inputs, "outputs": ["L"], "generate": {"component": "spiral"}}
    model = rfann.train(config | {"model": {"hidden": [4]}, "train": {"max_epochs": 100}})
    expected = {"diameter": 300e-6, "turns": 4, "width": 8e-6}
    assert optimize_goal(model, "maximise L at 1 GHz")["design"] == pytest.approx(expected)


def test_simulator_loop_converges_without_repeating_a_simulation(peak_config):
    spec = {"goals": ["y between 1.299 and 1.301"], "design": {"b": 0.3}}
    spec |= {"starts": 2, "max_simulations": 8}
    result = rfann.optimize(peak_config, spec)
    a = result["design"]["a"]
    assert result["confirmed"]
    assert result["simulations"] > 1
    expected = a + np.exp(-30 * (a - 0.7) ** 2)
    assert result["goals"][0]["simulated"]["value"] == pytest.approx(expected)
    assert rfann.optimize(peak_config, spec)["design"] == result["design"]
    calls = Path("calls.txt").read_text().splitlines()
    assert len(set(calls)) == len(calls) == 20 + result["simulations"]


def test_single_network_uncertainty_is_largest_validation_error(peak_config):
    path = rfann.train(peak_config | {"sample": {"count": 30}})
    rows = artifacts.read_table(path.with_name("split.h5")).select_subsets(Subset.VALIDATION)
    max_error = abs(rfann.load(path).predict(rows.columns)["y"] - rows["y"]).max()
    result = optimize_goal(path, "maximise y")
    assert result["goals"][0]["uncertainty"] == pytest.approx(max_error, rel=1e-4)
    assert optimize_goal(shutil.copy(path, "standalone.h5"), "maximise y") == result


@pytest.mark.skipif(not shutil.which("nec2c"), reason="nec2c is not installed")
def test_nec2c_confirms_optimized_antenna(cli):
    overrides = ["sample.count=16", "sample.test_count=0", "inputs.freq.sweep=11", "starts=2"]
    overrides += ["train.max_epochs=400", "model={kind: mlp, hidden: [10]}"]
    command = ["optimize", CONFIGS / "yagi.yaml", CONFIGS / "yagi/spec.yaml"]
    command += [f"--set={override}" for override in overrides]
    assert "confirms" in cli(command).stdout
    assert json.loads(cli([*command, "--json"]).stdout)["confirmed"]


def test_filter_yield_matches_component_and_increases_with_centering():
    overrides = {"sample.count": 30, "model": {"kind": "mlp", "hidden": [12, 12]}}
    overrides |= {"train.max_epochs": 1500, "trials": 3000, "points": 11, "starts": 1}
    result = rfann.estimate_yield(
        CONFIGS / "filter.yaml", CONFIGS / "filter/spec.yaml", center=True, overrides=overrides
    )
    benchmark = runpy.run_path(str(ROOT / "benchmarks/designing.py"))
    for estimate in (result["before"], result):
        low, high = estimate["interval"]
        expected = benchmark["compute_reference_yield"](
            estimate["design"], trial_count=20_000, band_point_count=11
        )
        assert low < expected < high
    assert result["interval"][0] > result["before"]["interval"][1]
