import io
from pathlib import Path

import h5py
import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.io import artifacts
from rfann_cli.io.dispatch import read_file


def parse_csv(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


@pytest.fixture
def model(line_config):
    return rfann.load(rfann.train(line_config, folder="."))


def test_rows_outside_the_range_are_flagged_or_fail(cli, write_config, cases):
    directory = cases / "predict-extrapolation"
    rfann.train(write_config(directory / "train.csv", "w, freq", "y"), folder=".")
    result = cli(["predict", "model.h5", directory / "query.csv"])
    assert parse_csv(result.stdout)["in_range"].tolist() == [1, 0, 0, 1]
    assert all(word in result.stderr for word in ["freq (", "w (", "training range"])
    cli(["predict", "model.h5", directory / "query.csv", "--strict", "-o", "out.csv"], status=1)
    assert not Path("out.csv").exists()


def test_grid_with_units_matches_the_python_api(cli, model):
    rows = parse_csv(cli("predict model.h5 --at length=3mm,4mm --at freq=1GHz:4GHz:4").stdout)
    expected = model.predict({"length": [[3e-3], [4e-3]], "freq": [1e9, 2e9, 3e9, 4e9]})
    assert rows["S21_im"] == pytest.approx(expected["S21_im"].ravel(), abs=1e-12)


def test_derivatives_match_finite_differences(cli, model):
    rows = parse_csv(cli("predict model.h5 --at length=3mm --at freq=2GHz --derivatives").stdout)
    neighbors = model.predict({"length": [3e-3 - 1e-8, 3e-3 + 1e-8], "freq": 2e9})["S21_re"]
    assert rows["dS21_re_dlength"] == pytest.approx(np.diff(neighbors)[0] / 2e-8, 1e-6)


def test_hdf5_streams_in_order_from_a_plain_file(cli, model):
    rng, rows = np.random.default_rng(0), artifacts.BLOCK_ROW_COUNT + 7
    inputs = {"freq": rng.uniform(1e9, 4e9, rows), "length": rng.uniform(2e-3, 6e-3, rows)}
    with h5py.File("in.h5", "w") as file:
        file.update(inputs)
    cli("predict model.h5 in.h5 -o out.h5")
    predictions = artifacts.read_table(Path("out.h5"))
    assert predictions["S21_re"] == pytest.approx(model.predict(inputs)["S21_re"], abs=1e-12)
    assert predictions.get_unit("length") == "m"


def test_config_names_the_input_and_output_files(cli, line_config):
    Path("q.csv").write_text("freq,note,length\n2e9,first,0.003\n")
    cli("predict line.yaml --set predict.input=q.csv")
    assert artifacts.read_table(Path("runs/line/predictions.h5"))["freq"].tolist() == [2e9]


def test_touchstone_output_matches_the_model(cli, line_config):
    cli("predict line.yaml --set outputs=S --at length=3mm --at freq=1GHz:4GHz:5 -o a.s2p")
    table = read_file(Path("a.s2p"))
    expected = rfann.load("runs/line/model.h5").predict({"length": 3e-3, "freq": table["freq"]})
    assert table["S21_im"] == pytest.approx(expected["S21_im"])


@pytest.mark.parametrize(
    ("arguments", "status", "expected_text"),
    [
        ("--at length=3mm", 2, "--at for each of freq"),
        ("--at lenght=3mm", 2, "did you mean 'length'"),
        ("--at length=3GHz --at freq=1", 2, "is in m"),
        ("--at length=3mm --at freq=1:2", 2, "START:STOP:POINTS"),
        ("--at length=1mm:2mm:99999 --at freq=1GHz:2GHz:99999", 2, "the limit is"),
        ("--at length=1 --at freq=1 -o model.h5", 2, "is an input too"),
        ("--at length=1 --at freq=1 -o out.xlsx", 2, ".csv"),
        ("missing.csv", 1, "missing.csv"),
    ],
)
def test_invalid_request_is_refused(cli, model, arguments, status, expected_text):
    assert expected_text in cli(f"predict model.h5 {arguments}", status).stderr


@pytest.mark.parametrize("values", ["1e999:2mm:3", "-1e308m:1e308m:3", "1mm,1e999"])
def test_non_finite_grid_is_refused(cli, line_config, values):
    command = f"predict {rfann.train(line_config)} --at length={values} --at freq=1e9"
    assert "must be finite" in cli(command, status=2).stderr


def test_uncertainty_is_refused_for_a_model_without_an_interval(cli, line_config):
    rfann.train(line_config, overrides=["split.validation=0"])
    assert rfann.load("runs/line/model.h5").spread is None
    command = "predict runs/line/model.h5 runs/line/samples.h5 --uncertainty"
    assert "no error estimate" in cli(command, status=1).stderr


def test_uncertainty_of_an_mlp_encloses_its_prediction(cli, model):
    rows = parse_csv(cli("predict model.h5 samples.h5 --uncertainty").stdout)
    assert np.all((rows["S21_re_low"] < rows["S21_re"]) & (rows["S21_re"] < rows["S21_re_high"]))
