"""Touchstone and MDIF exports, read back by rfann and by scikit-rf."""

import numpy as np
import pytest
import skrf

import rfann_cli as rfann
from rfann_cli.data.column_names import NOISE_COLUMNS
from rfann_cli.data.table import Table
from rfann_cli.graph import Graph, affine
from rfann_cli.io import artifacts
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports

S_COLUMNS = [f"S{entry}_{part}" for entry in (11, 12, 21, 22) for part in ("re", "im")]


def make_linear_model(inputs, outputs):
    weights = np.random.default_rng(0).uniform(0.01, 0.1, (len(outputs), len(inputs)))
    return Model(
        inputs=[Column(name=name, low=1, high=2) for name in inputs],
        outputs=[Column(name=name, low=0, high=1) for name in outputs],
        graph=Graph.trace(lambda x: affine(x, weights), len(inputs)),
    )


def assert_round_trip(path, model, row_count):
    rfann.import_files([path], output=path.with_name("imported.h5"))
    table = artifacts.read_table(path.with_name("imported.h5"))
    assert len(table) == row_count
    for name, values in model.predict(table.columns).items():
        np.testing.assert_allclose(table[name], values, rtol=1e-12, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("port_count", [1, 2, 3, 10])
def test_mdif_round_trips_design_sweep(make_state_space, export, port_count):
    model = make_state_space(port_count, passive=False)
    path = export(model, "mdif", "a.mdf", at=["freq=1e8:1e9:4", "w=0.1,0.5,0.9"])
    assert_round_trip(path, model, 12)
    if port_count < 10:
        network = skrf.io.Mdif(str(path)).to_networkset()[1]
        expected = ports.to_matrices(Table(model.predict({"w": 0.5, "freq": network.f})))
        np.testing.assert_allclose(network.s, expected, rtol=1e-12)


def test_mdif_round_trips_generic_outputs(export):
    model = make_linear_model(["vg", "vd"], ["id", "ig"])
    assert_round_trip(export(model, "mdif", "a.mdf", at=["vg=1,2", "vd=1:2:5"]), model, 10)


@pytest.mark.parametrize(("file_format", "name"), [("touchstone", "a.s2p"), ("mdif", "a.mdf")])
def test_noise_parameters_round_trip(export, file_format, name):
    model = make_linear_model(["freq", "w"], [*S_COLUMNS, *NOISE_COLUMNS])
    assert_round_trip(export(model, file_format, name, at=["w=1.5"]), model, 201)


def test_touchstone_completes_reciprocal_entry(make_state_space, export):
    model = make_state_space(outputs=[name for name in S_COLUMNS if "12" not in name])
    s = skrf.Network(export(model, "touchstone", "a.s2p", at=["w=0.5"])).s
    np.testing.assert_array_equal(s[:, 0, 1], s[:, 1, 0])


def test_waveform_model_is_rejected(recurrent_model, export):
    with pytest.raises(rfann.RfannError, match="rfann predict"):
        export(recurrent_model, "mdif", "net")
