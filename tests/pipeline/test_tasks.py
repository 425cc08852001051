from pathlib import Path

import h5py
import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.io import artifacts
from rfann_cli.pipeline import tasks
from rfann_cli.pipeline.config import Config

FET_CONFIG = {
    "inputs": {
        "vgs": {"range": [-3, 0], "unit": "V"},
        "vds": {"range": [0, 6], "unit": "V"},
        "freq": {"range": ["1 GHz", "8 GHz"], "sweep": 5},
    },
    "outputs": ["id", "S"],
    "device": "fet",
    "sample": {"count": 12},
    "generate": {"component": "mesfet"},
    "model": {"hidden": [2]},
    "train": {"max_epochs": 2},
}


@pytest.mark.parametrize(
    ("sections", "expected_type"),
    [
        ({}, tasks.StaticTask),
        ({"device": "fet"}, tasks.DeviceTask),
        ({"model": "recurrent"}, tasks.WaveformTask),
    ],
)
def test_config_determines_the_task_type(sections, expected_type):
    config = Config.model_validate({"data": "d.csv", "inputs": "x", "outputs": "y", **sections})
    assert type(tasks.create_task(config)) is expected_type


def test_parasitics_are_extracted_once_unless_the_artifact_lacks_them(cli, monkeypatch):
    calls, deembed_device = [], tasks.deembed_device

    def record_call(*arguments):
        calls.append(arguments)
        return deembed_device(*arguments)

    monkeypatch.setattr(tasks, "deembed_device", record_call)
    expected = rfann.load(rfann.train(FET_CONFIG))
    assert len(calls) == 1
    assert expected.device.resistances

    with h5py.File("runs/config/scaled.h5", "r+") as file:
        del file.attrs["device"]  # as release 0.3.0 wrote it
    model = rfann.load(rfann.train(FET_CONFIG, inputs=["runs/config/scaled.h5"], output="m.h5"))
    assert len(calls) == 2
    assert model.device.resistances == expected.device.resistances
    assert np.array_equal(model.graph.weights, expected.graph.weights)


@pytest.mark.parametrize("value", ["not JSON", '{"kind": "valve"}'])
def test_invalid_stored_device_is_reported_as_damage(cli, value):
    with h5py.File(path := rfann.split(FET_CONFIG), "r+") as file:
        file.attrs["device"] = value
    with pytest.raises(artifacts.DamagedArtifactError, match="device"):
        rfann.scale(FET_CONFIG, inputs=[path], output=Path("scaled.h5"))
