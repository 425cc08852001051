"""Fitting a device to values and derivatives, and extrapolating it to any voltage."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transistors import (
    VGS,
    WIDE_VOLTAGES,
    build_untrained_network,
    simulate_square_law,
    write_csv,
)

import rfann_cli as rfann
from rfann_cli.data.table import Subset
from rfann_cli.estimators.device.problem import HUBER


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["linear", "log", "asinh"]))
def test_extrapolation_is_monotonic_for_any_weights(seed, transform):
    problem, network = build_untrained_network(seed, transform)
    model, overshoots = problem.build_model(network), np.geomspace(0.15, 100, 50)[:, None]
    assert (model.derivatives(vgs=WIDE_VOLTAGES, vds=1.5 + overshoots)["did_dvds"] > 0).all()
    for vgs in 1.2 + overshoots, 0.2 - overshoots:
        gm = model.derivatives(vgs=vgs, vds=WIDE_VOLTAGES[WIDE_VOLTAGES > 0])["did_dvgs"]
        assert (gm > -1e-20).all()


def test_validation_loss_is_that_of_the_built_model():
    problem, network = build_untrained_network(0, "asinh")
    model, problem = problem.build_model(network), replace(problem, derivatives=[])
    rows = problem.table.take(problem.table["vds"] > 0)
    rows = replace(rows, subsets=np.full(len(rows), Subset.VALIDATION))
    (column,) = model.outputs
    errors = column.scale(model.predict(rows.columns)["id"]) - column.scale(rows["id"])
    expected = np.mean(HUBER**2 * (np.hypot(1, errors / HUBER) - 1))
    loss = problem.build_objective(network, rows).compute_loss(network.weights)
    assert loss == pytest.approx(expected, rel=1e-4)


def test_derivatives_compensate_for_missing_values(run_device, tmp_path):
    """The current is given at the lowest gate voltage alone."""
    data = simulate_square_law()
    write_csv(tmp_path / "derivatives.csv", {name: data[name] for name in data if name != "id"})
    values = {name: data[name][VGS < 0.3] for name in ("vgs", "vds", "id")}
    model, results = run_device(
        values, data="*.csv", split={"by": ["vds"], "validation": 0}, train={"max_epochs": 40}
    )
    np.testing.assert_allclose(model.predict(data)["id"], data["id"], atol=0.01 * data["id"].max())
    assert results["slopes"]["gm"]["worst_error"] < 0.01


def test_gm_and_gds_errors_are_computed_from_p_channel_curves(run_device, tmp_path):
    data = {name: -values for name, values in simulate_square_law().items() if name[0] != "g"}
    test_data = simulate_square_law(*(grid.ravel() for grid in np.mgrid[0.3:1.1:5j, 0.1:1.4:6j]))
    scaled_data = {"vgs": -test_data["vgs"], "vds": -test_data["vds"], "id": -1.1 * test_data["id"]}
    write_csv(tmp_path / "test.csv", scaled_data)
    _, results = run_device(
        data, data={"files": "iv.csv", "test_files": "test.csv"}, train={"max_epochs": 40}
    )
    for name in "gm", "gds":
        assert results["slopes"][name]["worst_error"] == pytest.approx(1 / 11, abs=0.005)


@pytest.mark.parametrize(
    ("config", "pattern"),
    [
        ({"outputs": ["id", "qg"]}, "outputs.* qg"),
        ({"inputs": ["vgs"]}, "inputs.* id "),
        ({"inputs": ["vds"]}, r"device\.voltages.* g,"),
        ({"outputs": ["id", "gain"]}, "outputs.*'gain'"),
        ({"device": {"currents": {"id": ["s", "d"]}}}, r"device\.currents.*\[d, s\]"),
        ({"device": {"resistances": {"gate": 1}}}, r"device\.resistances.*'gate'"),
        ({"device": {"voltages": {"vg": ["g", "s"]}}}, r"device\.voltages\.vg.*inputs"),
        ({"device": {"slopes": {"gm": ["id", "vg"]}}}, r"device\.slopes\.gm.*'vgs'"),
    ],
)
def test_invalid_config_error_names_the_key(run_device, config, pattern):
    with pytest.raises(rfann.UsageError, match=pattern):
        run_device(simulate_square_law(), **config)
