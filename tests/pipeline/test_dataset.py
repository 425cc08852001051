import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Subset
from rfann_cli.io import artifacts


def test_split_is_by_design_and_scaling_by_training_rows(cli, write_config, cases):
    config = write_config(cases / "split-by-design/d.csv", "L, freq", "S11", "split: {test: 0.2}")
    cli(["scale", config])
    assert artifacts.read_metadata(Path("runs/c/scaled.h5"))["design_by"] == ["L"]
    table = artifacts.read_table(Path("runs/c/scaled.h5"))
    test_rows, training_rows = (
        table.select_subsets(Subset.TEST),
        table.select_subsets(Subset.TRAINING),
    )
    assert (len(test_rows), len(set(test_rows["L"]))) == (8, 1)
    assert test_rows["L"][0] not in table.select_subsets(Subset.TRAINING, Subset.VALIDATION)["L"]
    output = artifacts.read_tree(Path("runs/c/scaled.h5"))["scaling"][-1]
    assert (output["low"], output["high"]) == (
        training_rows["S11_im"].min(),
        training_rows["S11_im"].max(),
    )


def test_constant_column_is_reported_and_scaled_to_finite_values(cli, write_config, cases):
    config = write_config(cases / "train-constant-column/d.csv", "w, vs", "y")
    assert "vs is constant" in cli(["train", config]).stderr
    with h5py.File("runs/c/scaled.h5") as file:
        assert file["scaled/w"][()].tolist() == [-1, 0, 1]
        assert np.isfinite(file["scaled/vs"][()]).all()
    assert rfann.load("runs/c/model.h5").outside({"w": 2, "vs": 1}) == {"w": False, "vs": True}


def test_duplicate_points_are_reported_and_share_a_subset(cli, write_config, cases):
    warnings = cli(["split", write_config(cases / "train-duplicates/d.csv", "w", "y")]).stderr
    assert "1 exact duplicate" in warnings
    assert "w=2 conflicting outputs" in warnings
    table = artifacts.read_table(Path("runs/c/split.h5"))
    assert len(set(zip(table["w"], table.subsets, strict=True))) == 3


def test_log_scale_refuses_signed_values_and_asinh_accepts_them(cli, write_config, cases):
    directory = cases / "train-log-nonpositive"
    config = write_config(directory / "d.csv", "vg, vd", "id", "scale: {id: log}")
    message = cli(["scale", config], status=1).stderr
    assert all(word in message for word in ["id", "2 values <= 0", "asinh"])
    cli(["train", config, "--set", "scale.id={kind: asinh, floor: 1 nA}"])
    (column,) = rfann.load("runs/c/model.h5").outputs
    expected = json.loads((directory / "expected.json").read_text())["checks"]["asinh_id_over_1e-9"]
    assert column.apply_transform(np.array([0, -4e-10, 2e-7, 1.5e-4])) == pytest.approx(expected)


def test_non_finite_rows_are_refused(cli, write_config, cases):
    message = cli(["train", write_config(cases / "train-nan-row/d.csv", "w", "y")], status=1).stderr
    assert all(word in message for word in ["column y", "3 non-finite", "line 3"]), message


def test_inputs_match_columns_in_another_case(cli, write_config):
    Path("d.csv").write_text("W,Y\n1,1\n2,4\n3,9\n")
    assert rfann.load(rfann.train(write_config("d.csv", "w", "Y"))).input_names == ["w"]


def test_phase_output_is_unwrapped_before_training(line_config):
    overrides = ["inputs.length.range=[20, 30]", "inputs.freq.range=[1GHz, 9GHz]"]
    results = rfann.test(line_config, overrides=[*overrides, "outputs=[S21_deg]"])
    (column,) = rfann.load("runs/line/model.h5").outputs
    assert column.high - column.low > 360
    assert results["worst_error"] < 0.01
