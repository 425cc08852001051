"""The shipped configs, run on the real simulators where those are installed."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from rfann_cli.data.table import Subset
from rfann_cli.io.dispatch import read_file
from rfann_cli.utils.errors import RfannError

ROOT = Path(__file__).parents[2]
IS_INSTALLED = {
    "bjt": shutil.which("ngspice"),
    "yagi": shutil.which("nec2c"),
    "notch": shutil.which("openEMS"),
    "tcad-mesfet": importlib.util.find_spec("devsim"),
}


def simulate_first_design(project, name):
    config = yaml.safe_load((ROOT / f"configs/{name}.yaml").read_text())
    run_directory, project.directory = project.run_directory, ROOT / "configs"
    samples = project.draw_samples(config["inputs"], count=1, test_count=0)
    return project.create_source(**config["generate"]).simulate(samples, run_directory)


def read_sample_data(name):
    return read_file(ROOT / f"sample_data/{name}/train.csv")


@pytest.mark.parametrize("name", IS_INSTALLED)
def test_each_example_reproduces_its_sample_data(project, name):
    if not IS_INSTALLED[name]:
        pytest.skip("the simulator is not installed")
    simulated, shipped = (
        simulate_first_design(project, name).select_subsets(Subset.TRAINING),
        read_sample_data(name),
    )
    for column, values in simulated.columns.items():
        value_range = np.ptp(shipped[column])
        np.testing.assert_allclose(
            values, shipped[column][: len(simulated)], atol=2e-3 * value_range
        )


@pytest.mark.parametrize(("name", "package"), [("bjt", "ngspice"), ("yagi", "nec2c")])
def test_error_for_a_missing_simulator_names_its_package(project, monkeypatch, name, package):
    monkeypatch.setenv("PATH", str(project.directory))
    with pytest.raises(RfannError, match=f"apt-get install {package}"):
        simulate_first_design(project, name)


def test_notch_frequency_is_where_the_stub_is_a_quarter_wavelength():
    data = read_sample_data("notch")
    notch = data.take([np.abs(data.get_complex("S21"))[:71].argmin()])
    quarter_wavelength = 3e8 / np.sqrt(2.85) / notch["freq"] / 4
    assert notch["stub_length"] == pytest.approx(quarter_wavelength, rel=0.08)


def test_tcad_s21_agrees_with_the_transconductance():
    data = read_sample_data("tcad-mesfet")
    data = data.take(np.flatnonzero((data["freq"] == 2e9) & (data["vds"] == 5))[:4])
    transconductance = np.diff(data["id"]) / np.diff(data["vgs"])
    gain = np.abs(data.get_complex("S21"))
    np.testing.assert_allclose((gain[1:] + gain[:-1]) / 2, 2 * 50 * transconductance, rtol=0.1)
