import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Subset, Table
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.training.warm_start import compute_design_digests, find_seen_rows, prepare_warm_start
from rfann_cli.utils.errors import SettingError

X = np.linspace(0, 1, 11)


def write_config(row_count, model, train):
    """Write c.yaml, and its data: the first `row_count` points of a fixed sequence."""
    x = np.random.default_rng(0).uniform(-1, 1, row_count)
    np.savetxt("data.csv", np.c_[x, np.sin(3 * x)], delimiter=",", header="x,y", comments="")
    config = f"data: data.csv\ninputs: [x]\noutputs: [y]\nmodel: {model}\ntrain: {train}\n"
    Path("c.yaml").write_text(config)


@pytest.fixture
def stored_model(build_problem, rng):
    """An untrained model that records the designs `X`, with the constant input `t`."""
    problem = build_problem({"x": X, "t": np.ones(11)}, {"y": X})
    info = TrainingInfo(group_columns=["x", "t"], design_digests=compute_design_digests(problem))
    return problem.build_model(Mlp(hidden=(2,)).build_network(problem, rng), info)


def test_find_seen_rows_ignores_rounding_errors_and_the_sign_of_zero(stored_model):
    table = Table({"x": np.array([-0.0, 0.3 * (1 + 1e-14), 0.3 * (1 + 1e-8)]), "t": np.ones(3)})
    assert find_seen_rows(stored_model, table).tolist() == [True, True, False]


def test_prepare_warm_start_reuses_the_scaling_and_holds_out_only_new_designs(
    build_problem, stored_model
):
    x = np.array([0.5, 2.0])
    problem = build_problem({"x": x, "t": np.ones(2)}, {"y": x})
    problem = replace(problem, table=replace(problem.table, subsets=np.full(2, Subset.VALIDATION)))
    prepared = prepare_warm_start(problem, stored_model)
    assert prepared.validation["x"].tolist() == [2.0]
    assert (prepared.inputs[0].gain, prepared.inputs[0].high) == (stored_model.inputs[0].gain, 2)


@pytest.mark.parametrize(
    ("inputs", "pattern"), [({"x": X, "u": X}, "x, t.*x, u"), ({"x": X, "t": X}, "t was constant")]
)
def test_incompatible_columns_are_rejected(build_problem, stored_model, inputs, pattern):
    with pytest.raises(SettingError, match=rf"train\.start_from: .*{pattern}"):
        prepare_warm_start(build_problem(inputs, {"y": X}), stored_model)


@pytest.mark.parametrize("model", ["{hidden: 5}", "{effort: 0.01}"])
def test_warm_start_keeps_accuracy_and_excludes_seen_test_rows(cli, model):
    write_config(40, model, "{max_epochs: 200}")
    cli("train c.yaml")
    shutil.copy("runs/c/model.h5", "old.h5")
    write_config(80, model, "{max_epochs: 2, start_from: old.h5}")
    result = cli("test c.yaml --json")
    x = np.linspace(-0.9, 0.9, 200)
    errors = rfann.load("runs/c/model.h5").predict({"x": x})["y"] - np.sin(3 * x)
    assert np.sqrt(np.mean(errors**2)) < 0.01
    excluded_count = 12 - json.loads(result.stdout)["designs"]  # 12 is 15% of the designs
    assert excluded_count > 0
    assert f"{excluded_count} test rows" in result.stderr


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("{hidden: 6}", "`model:`"),
        ("{hidden: 5, activation: arctan}", "`model:`"),
        ("auto", "`kind: auto`"),
    ],
)
def test_different_architecture_is_rejected(cli, model, expected):
    write_config(40, "{hidden: 5}", "{max_epochs: 50}")
    cli("train c.yaml")
    shutil.copy("runs/c/model.h5", "old.h5")
    write_config(80, model, "{start_from: old.h5}")
    output = cli("train c.yaml", status=2).output
    assert "train.start_from" in output
    assert expected in output
