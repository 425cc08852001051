"""Formulas, sweep figures, constraints, discrete inputs and fronts, on models of closed forms."""

from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.graph import Graph, concat
from rfann_cli.models.constraints import Constraint
from rfann_cli.models.scaling import Column


@pytest.fixture
def coil_model():
    """y = w * turns on M6, and half of that on M5."""
    options = {"metal": ("M5", "M6")}
    units = {"w": "", "turns": "", "metal": ""}
    return rfann.Model(
        inputs=[
            Column(name="w", low=1, high=5),
            Column(name="turns", low=1, high=6, integer=True),
            Column(name="metal", low=0, high=1, values=(0, 1), options=options["metal"]),
        ],
        outputs=[Column(name="y", low=0, high=30)],
        graph=Graph.trace(lambda x: x[0] * x[1] * (x[2] + 1) * 0.5, 3),
        constraints=[Constraint.parse("w + 2 * turns <= 10.5", units, options, {})],
    )


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, {"w": 4.5, "turns": 3, "metal": "M6"}),
        ({"design": {"metal": "M5", "turns": 4}}, {"w": 2.5, "turns": 4, "metal": "M5"}),
        (
            {"vary": {"metal": {"values": ["M5"]}, "turns": [1.5, 2.5]}},
            {"w": 5, "turns": 2, "metal": "M5"},
        ),
    ],
)
def test_optimum_has_discrete_values_and_obeys_constraints(coil_model, spec, expected):
    result = rfann.optimize(coil_model, {"goals": ["maximise y"], "starts": 4} | spec)
    assert result["design"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"design": {"turns": 1.74}}, "whole numbers from 1 to 6"),
        ({"design": {"metal": "M7"}}, "M5 or M6, not 'M7'"),
        ({"design": {"w": 5, "turns": 6}}, "against the constraint"),
        ({"tolerances": {"turns": "5%"}}, "cannot deviate"),
        ({"correlations": [{"inputs": ["w", "y"], "coefficient": 0}]}, "y has no entry"),
        ({"corners": {"wide": {"w": 9}}}, "corners.wide.w"),
    ],
)
def test_value_that_does_not_exist_is_refused(coil_model, spec, message):
    defaults = {"goals": ["y above 3"], "tolerances": {"w": "1%"}, "starts": 1, "trials": 10}
    with pytest.raises(rfann.RfannError, match=message):
        rfann.estimate_yield(coil_model, defaults | spec)


def test_formula_goal_has_its_analytic_value_and_sensitivity(exact_model):
    spec = {"goals": ["maximise sum / max(radius2, 0.1) at 1 GHz"], "design": {"a": 1, "b": 0}}
    (goal,) = rfann.optimize(exact_model, spec)["goals"]
    assert goal["value"] == pytest.approx(1)
    assert goal["sensitivity"] == pytest.approx({"a": -1, "b": 1}, rel=1e-4)


def test_goal_on_a_figure_of_the_whole_sweep(exact_model):
    spec = {"goals": ["S11_dip_freq = 1.3 GHz +- 1 MHz"], "design": {"b": 0.4}, "starts": 1}
    result = rfann.optimize(exact_model, spec)
    assert result["design"]["a"] == pytest.approx(1.3, abs=1e-3)
    assert result["goals"][0]["at"] == {}


def test_uncertainty_near_a_null_is_the_error_towards_the_limit():
    model = rfann.Model(
        inputs=[Column(name="a", low=0, high=1)],
        outputs=[Column(name=name, low=-1, high=1) for name in ("S11_re", "S11_im")],
        graph=Graph.trace(lambda x: concat([x * 0.6, x * 0.8]), 1),
        spread=Graph.trace(lambda x: x[[0, 0]] * 0 + 0.03, 1),
    )
    result = rfann.optimize(model, {"goals": ["S11 below -20 dB"], "design": {"a": 0.01}})
    assert result["goals"][0]["uncertainty"] == pytest.approx(20 * np.log10(0.04 / 0.01))


def test_model_front_matches_closed_form(cli, exact_model):
    Path("spec.yaml").write_text(
        "goals: [maximise sum at 1 GHz, minimise radius2 at 1 GHz]\nstarts: 1\nfront_points: 5"
    )
    front = rfann.optimize(exact_model, "spec.yaml", pareto=True)["front"]
    sums, radii = np.transpose([[goal["value"] for goal in each["goals"]] for each in front])
    np.testing.assert_allclose(radii, [8, 6, 4, 2, 0], atol=0.02)
    np.testing.assert_allclose(sums**2 / 2, radii, atol=1e-3)
    assert "5 designs, on the model" in cli(f"optimize {exact_model} spec.yaml --pareto").stdout


@pytest.mark.parametrize("coefficient", [-1, 0.6])
def test_correlated_yield_at_corners_matches_normal_distribution(
    exact_model, yield_spec, coefficient
):
    from scipy.stats import norm

    yield_spec["tolerances"]["b"] = {"sigma": 0.05}
    yield_spec["correlations"] = [{"inputs": ["a", "b"], "coefficient": coefficient}]
    yield_spec["corners"] = {"low": {"a": "-10%"}, "high": {"a": 1, "b": {"shift": 0.02}}}
    result = rfann.estimate_yield(exact_model, yield_spec)
    sigma = np.sqrt(0.12**2 + 0.05**2 + 2 * coefficient * 0.12 * 0.05)
    estimates = [each["yield"] for each in (result, *result["corners"].values())]
    assert estimates == pytest.approx(norm.cdf(1.5, [1.4, 1.31, 1.52], sigma), abs=0.01)
    assert [corner["met"] for corner in result["corners"].values()] == [True, False]
