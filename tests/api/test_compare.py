"""`compare`, and `test` on data files. The expected errors are computed from `predict`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rfann_cli as rfann

RELEASED = Path(__file__).parents[1] / "released/format-1"


def build_data(w):
    return {"w [mm]": w, "y": np.sin(3 * w)}


SEEN, UNSEEN = np.linspace(1, 2, 21), np.linspace(1.013, 1.987, 8)
SETTINGS = {"inputs": ["w"], "outputs": ["y"], "split": {"test": 0}, "threads": 1}


@pytest.fixture(scope="module")
def models():
    """An accurate model, and a poor one whose training range is narrower."""
    poor = {"model": {"hidden": [1]}, "train": {"max_epochs": 5}}
    return [
        rfann.fit(build_data(SEEN), model="kriging", **SETTINGS),
        rfann.fit(build_data(SEEN[:11]), **poor, **SETTINGS),
    ]


@pytest.fixture
def files(cli, models):
    for name, model in zip(("good.h5", "poor.h5"), models, strict=True):
        model.save(name)
    pd.DataFrame(build_data(np.r_[SEEN[15:], UNSEEN])).to_csv("data.csv", index=False)


def compute_rms_error(model, output_range):
    errors = model.predict(w=UNSEEN * 1e-3)["y"] - np.sin(3 * UNSEEN)
    return np.sqrt(np.mean(errors**2)) / output_range


def test_models_are_compared_on_rows_that_none_has_seen_and_on_one_range(cli, models, files):
    comparison = json.loads(cli("compare good.h5 poor.h5 --data data.csv --json").stdout)
    assert (comparison["rows"], comparison["seen_rows"]) == (len(UNSEEN), 6)
    columns = [model.outputs[0] for model in models]
    output_range = max(c.high for c in columns) - min(c.low for c in columns)
    for model, results in zip(models, comparison["models"], strict=True):
        assert results["rms_error"] == pytest.approx(compute_rms_error(model, output_range), 1e-4)
    assert comparison["models"][1]["outside_rows"] >= 4

    in_memory = rfann.compare(models, data=pd.read_csv("data.csv"))
    assert in_memory["models"][1] == comparison["models"][1] | {"name": "model 2"}


def test_text_marks_the_smaller_error(cli, files):
    text = cli("compare poor.h5 good.h5 --data data.csv").stdout
    [line] = [line for line in text.splitlines() if line.startswith("All outputs, RMS")]
    assert (line.count("*"), line.rstrip()[-1]) == (1, "*")
    assert "Left out 6 rows" in text


def test_training_rows_alone_are_compared_with_a_warning(models, caplog):
    assert rfann.compare(*models, data=build_data(SEEN))["tested_on"] == "training"
    assert "optimistic" in caplog.text


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        ({"x": UNSEEN, "y": UNSEEN}, "model 1: the data has no 'w'"),
        ({"w [mm]": UNSEEN, "z": UNSEEN}, "model 1: .*'y'"),
        ({"w": UNSEEN, "y": UNSEEN}, "far from the training range.*--unit w=mm"),
        ({"w [V]": UNSEEN, "y": UNSEEN}, "is in V, but w is in m"),
    ],
)
def test_data_that_does_not_fit_a_model_is_refused(models, data, pattern):
    with pytest.raises(rfann.RfannError, match=pattern):
        rfann.compare(*models, data=data)


@pytest.mark.parametrize("name", ["device", "recurrent", "state-space"])
def test_every_form_of_model_has_no_error_on_its_own_predictions(name):
    model = rfann.load(RELEASED / f"{name}.h5")
    inputs = {c.name: np.linspace(0.99 * c.low + 0.01 * c.high, c.high, 40) for c in model.inputs}
    if model.has_memory:
        inputs["time"] = model.step * np.arange(40)
    data = inputs | model.predict(inputs)
    if model.get_device():
        freq = np.full(40, 1e9)
        s = model.predict_s_parameters(inputs, freq)
        data = inputs | {"id": data["id"], "freq": freq, "S": s}
    [results] = rfann.compare(model, data=data)["models"]
    assert results["worst_error"] < 1e-9
    assert ("worst_s_error" in results) == (not model.has_memory)


def test_test_takes_a_data_file_or_a_table_and_follows_its_changes(cli, models, files):
    Path("a.yaml").write_text(
        "{data: absent.csv, inputs: [w], outputs: [y], test: {max_rms_error: 1%}}"
    )
    results = json.loads(cli("test a.yaml -i data.csv -i poor.h5 --json", status=3).stdout)
    [column] = models[1].outputs
    assert results["rows"] == 6 + len(UNSEEN)

    results = rfann.test("a.yaml", inputs=[models[1], build_data(UNSEEN)])
    expected = compute_rms_error(models[1], column.high - column.low)
    assert results["rms_error"] == pytest.approx(expected)

    cli("test a.yaml -i good.h5 -i data.csv")
    pd.DataFrame({"w [mm]": UNSEEN, "y": UNSEEN}).to_csv("data.csv", index=False)
    cli("test a.yaml -i good.h5 -i data.csv", status=3)
