"""A query gives the value of y = 3 * gap[mm] + 1 or an error, whatever unit it is written in."""

import contextlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.utils.errors import RfannError

GAPS = np.linspace(0, 2, 41)


SECTIONS = {
    "unitless": "data.csv",
    "millimeters": "{files: data.csv, units: {gap: mm}}",
    "headerless": "{files: rows.txt, units: {gap: mm}, columns: [y, gap], decimal: comma, "
    "non_finite: drop}",
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("units")
    with contextlib.chdir(path):
        Path("data.csv").write_text("gap,y\n" + "".join(f"{g:g},{3 * g + 1:g}\n" for g in GAPS))
        rows = "".join(f"{3 * gap + 1:.3f};{gap:.3f}\n" for gap in GAPS)
        Path("rows.txt").write_text(rows.replace(".", ","))
        for name, section in SECTIONS.items():
            Path(f"{name}.yaml").write_text(
                f"data: {section}\ninputs: [gap]\noutputs: [y]\n"
                "model: {kind: mlp, hidden: [2]}\ntrain: {epochs: 30}\n"
            )
            rfann.train(f"{name}.yaml")
    return path


@pytest.fixture(autouse=True)
def _enter_directory(directory, monkeypatch):
    monkeypatch.chdir(directory)


def predict_y(model, text=None, **options):
    if text:
        Path("query.csv").write_text(text)
        options["input"] = "query.csv"
    return np.concatenate([block["y"] for block in rfann.predict(model, **options)])


def write_hdf5(value, **attributes):
    with h5py.File("query.h5", "w") as file:
        file.create_dataset("gap", data=[value]).attrs.update(attributes)
    return "query.h5"


@pytest.mark.parametrize(
    ("model", "query"),
    [
        ("unitless.yaml", {"at": ["gap=1.5"]}),
        ("unitless.yaml", {"text": "gap\n1.5\n"}),
        ("millimeters.yaml", {"at": ["gap=1.5mm"]}),
        ("millimeters.yaml", {"at": ["gap=0.0015"]}),
        ("millimeters.yaml", {"at": ["gap [mm]=1.5"]}),
        ("millimeters.yaml", {"at": {"gap [mm]": 1.5}}),
        ("millimeters.yaml", {"text": "gap\n1.5\n"}),
        ("millimeters.yaml", {"text": "gap [um]\n1500\n"}),
        ("millimeters.yaml", {"text": "gap [m]\n0.0015\n"}),
        ("millimeters.yaml", {"text": "gap\n1500um\n"}),
        ("runs/millimeters/model.h5", {"text": "gap\n0.0015\n"}),
        ("headerless.yaml", {"text": "9,000;1,500\n"}),
        ("headerless.yaml", {"text": "gap;y\n1,500;0,500\n"}),
        ("headerless.yaml", {"text": "9,000;1,500\n9,000;nan\n"}),
    ],
)
def test_query_is_converted_to_the_unit_of_the_input(model, query):
    assert predict_y(model, **query) == pytest.approx([5.5], abs=0.05)


@pytest.mark.parametrize(
    ("model", "query", "message"),
    [
        ("unitless.yaml", {"at": ["gap=1.5mm"]}, "had none in the training data"),
        ("unitless.yaml", {"at": ["gap=0:2mm:3"]}, "had none"),
        ("unitless.yaml", {"at": ["gap [mm]=1.5"]}, "had none"),
        ("unitless.yaml", {"text": "gap [mm]\n1.5\n"}, "query.csv, column gap: .* had none"),
        ("unitless.yaml", {"text": "gap,y\n1.5 mm,0\n"}, "had none"),
        ("millimeters.yaml", {"at": ["gap=1.5"]}, "1.5 m, far from .* 2 mm; write each"),
        ("millimeters.yaml", {"at": ["gap=1:2mm:3"]}, "far from"),
        ("millimeters.yaml", {"text": "gap\n0.0015\n"}, "only as SI values"),
        ("runs/millimeters/model.h5", {"input": "data.csv"}, "far from .* state the unit"),
        ("runs/millimeters/model.h5", {"text": "gap [GHz]\n1\n"}, "is in Hz, but gap is in m"),
    ],
)
def test_query_with_an_ambiguous_unit_is_refused(model, query, message):
    with pytest.raises(RfannError, match=message):
        predict_y(model, **query)


@pytest.mark.parametrize(
    "attributes", [{"unit": "um"}, {"units": "um"}, {"unit": np.bytes_(b"um")}]
)
def test_hdf5_unit_attribute_is_converted_or_refused(attributes):
    path = write_hdf5(1500.0, **attributes)
    assert predict_y("millimeters.yaml", input=path) == pytest.approx([5.5], abs=0.05)
    with pytest.raises(RfannError, match="had none"):
        predict_y("unitless.yaml", input=path)


def test_data_units_apply_to_hdf5_without_attribute():
    assert predict_y("millimeters.yaml", input=write_hdf5(1.5)) == pytest.approx([5.5], abs=0.05)


@pytest.mark.parametrize(
    ("name", "value", "message"), [("unitless", "1.5mm", "had none"), ("millimeters", "1.5", "far")]
)
def test_export_checks_units_too(name, value, message):
    with pytest.raises(RfannError, match=message):
        rfann.export(f"runs/{name}/model.h5", "verilog-a", "model.va", at=[f"gap={value}"])
