"""Figures through the commands, on a transformer whose elements are known."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import rfann_cli as rfann
from rfann_cli.data.table import Table
from rfann_cli.io.formats.csv_stream import write_csv
from rfann_cli.rf.conversions import convert_parameters
from rfann_cli.rf.ports import from_matrices

CONFIG = {
    "data": "train.csv",
    "inputs": ["size", "freq"],
    "outputs": ["S"],
    "pairs": [[1, 2], [3, 4]],
    "derive": {"ratio": "sqrt(L2 / L1)"},
    "model": "kriging",
}


def write_transformers(path, sizes):
    """The windings have `size` and 4 `size` nH, 2 ohm each, and k = 0.5."""
    size, freq = (a.ravel() for a in np.meshgrid(sizes, np.linspace(1e9, 3e9, 5), indexing="ij"))
    z = 2 * np.eye(2) + 2j * np.pi * (freq * size)[:, None, None] * [[1e-9, 1e-9], [1e-9, 4e-9]]
    incidence = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
    s = convert_parameters(incidence.T @ np.linalg.inv(z) @ incidence, "Y", "S", 50)
    lower_triangle = {name: v for name, v in from_matrices(s).items() if name[1] >= name[2]}
    write_csv(Path(path), [Table({"size": size, "freq": freq}).assign(lower_triangle)])


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("transformer")
    write_transformers(directory / "train.csv", np.linspace(1, 2, 21))
    (directory / "coil.yaml").write_text(yaml.safe_dump(CONFIG))
    rfann.train(directory / "coil.yaml", folder=directory / "runs/coil")
    return directory


@pytest.fixture
def cli(cli, trained_directory, monkeypatch):
    monkeypatch.chdir(trained_directory)
    return cli


def read_columns(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


def test_predict_derives_figures_formulas_and_their_derivatives(cli):
    options = "--derive L --derive k --derive ratio --derive x=R1*2 --derive Q1_peak --derivatives"
    output = cli(f"predict runs/coil/model.h5 --at size=1.5 --at freq=2GHz {options}").stdout
    expected = {"L1": 1.5e-9, "L2": 6e-9, "k": 0.5, "ratio": 2, "x": 4, "dL2_dsize": 4e-9}
    for name, value in (expected | {"Q1_peak": 2 * np.pi * 3 * 1.5 / 2}).items():
        assert read_columns(output)[name] == pytest.approx(value, rel=0.05, abs=0), name


def test_import_needs_pairs_for_the_inductance_of_four_ports(cli):
    assert "pairs" in cli("import train.csv --derive L", status=2).output
    cli("import train.csv --derive L --derive n=L2/L1 --pairs 1,2 --pairs 3,4 -o derived.csv")
    table = rfann.import_files("derived.csv")
    np.testing.assert_allclose([table["L1"] / table["size"] * 1e9, table["n"] / 4], 1)


def test_summary_fits_one_screen_and_full_lists_every_output(cli):
    summary = cli("test coil.yaml").stdout
    assert len(summary.splitlines()) < 20
    assert "transformer" in summary
    assert "S43_im" not in summary
    assert "S43_im" in cli("test coil.yaml --full").stdout


def test_limit_on_a_figure_applies_to_a_new_file(cli):
    write_transformers("measured.csv", [1.12, 1.33, 1.77])
    command = "test coil.yaml -i runs/coil/model.h5 -i measured.csv -o new.h5 --json --set"
    limits = "'test.limits=[{{outputs: Q, max_relative_error: {}}}]'"
    result = json.loads(cli(f"{command} {limits.format('20%')}").stdout)
    assert (result["designs"], result["verdict"], result["part"]) == (3, "good", "transformer")
    cli(f"{command} {limits.format('0.0001%')}", status=3)


def test_new_formula_reaches_the_model_without_training_again(cli):
    output = cli("train coil.yaml --set derive.total=L1+L2").output
    assert "not trained again" in output
    assert "total" in rfann.load("runs/coil/model.h5").definitions.derive
