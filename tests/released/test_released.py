"""Artifacts of released formats. Never regenerate them: every release must read them as is."""

import json
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli import models
from rfann_cli.io import artifacts

DIRECTORY = Path(__file__).parent / "format-1"


EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
EXPECTED_BY_MODEL_PATH = {
    path.with_name(f"{name}.h5"): expected
    for path in sorted(DIRECTORY.parent.glob("*/expected.json"))
    for name, expected in json.loads(path.read_text()).items()
    if "outputs" in expected
}


@pytest.mark.parametrize("path", EXPECTED_BY_MODEL_PATH, ids=lambda path: path.stem)
def test_model_predictions_are_unchanged(path):
    model, expected = rfann.load(path), EXPECTED_BY_MODEL_PATH[path]
    predicted = model.predict(expected["inputs"])
    assert list(predicted) == list(expected["outputs"])
    for output, values in expected["outputs"].items():
        np.testing.assert_allclose(predicted[output], values, 1e-7, 1e-7 * np.abs(values).max())
    for output, ends in expected.get("interval", {}).items():
        np.testing.assert_allclose(model.interval(expected["inputs"])[output], ends, 1e-7)


def test_every_model_form_has_a_released_artifact():
    assert {rfann.info(path)["form"] for path in EXPECTED_BY_MODEL_PATH} == set(models.FORMS)


@pytest.mark.parametrize("kind", [name for name in EXPECTED if "outputs" not in EXPECTED[name]])
def test_table_values_are_unchanged(kind):
    path = DIRECTORY / f"{kind}.h5"
    table = artifacts.read_table(path)
    assert (rfann.info(path)["kind"], len(table)) == (kind, EXPECTED[kind]["rows"])
    sums = {name: values.sum() for name, values in table.columns.items()}
    assert sums == pytest.approx(EXPECTED[kind]["sums"], rel=1e-12, abs=0)


@pytest.mark.parametrize("data", ["data", "split", "scaled"])
def test_test_stage_accepts_released_artifacts(data, tmp_path):
    inputs = [DIRECTORY / "mlp.h5", DIRECTORY / f"{data}.h5"]
    results = rfann.test(DIRECTORY / "line.yaml", inputs=inputs, output=tmp_path / "test.h5")
    expected = rfann.info(DIRECTORY / "test.h5")["results"]
    assert results["rms_error"] == pytest.approx(expected["rms_error"])
