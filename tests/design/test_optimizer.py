import json
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann


def optimize_goals(model, *goals, **entries):
    return rfann.optimize(model, {"goals": list(goals), "starts": 4} | entries)


def test_optimum_lies_on_active_constraint(exact_model):
    result = optimize_goals(exact_model, "maximise sum", "radius2 below 2")
    assert result["met"]
    assert result["design"] == pytest.approx({"a": 1, "b": 1}, abs=2e-3)


def test_global_minimum_is_preferred_to_local_minimum(exact_model):
    design = optimize_goals(exact_model, "minimise double_well")["design"]
    assert design["a"] == pytest.approx(np.roots([4, 0, -4, 0.3]).min(), abs=1e-3)


def test_minimax_design_equalizes_band_edges(exact_model):
    result = optimize_goals(exact_model, "|S11| below -10 dB from 1 to 1.4 GHz")
    assert result["design"] == pytest.approx({"a": 1.2, "b": 0}, abs=1e-3)
    assert result["goals"][0]["margin"] == pytest.approx(10, abs=1e-3)


def test_guard_band_equals_model_uncertainty(uncertain_model):
    goal = optimize_goals(uncertain_model, "maximise sum", "radius2 below 2")["goals"][1]
    assert (goal["margin"], goal["uncertainty"]) == pytest.approx((0.05, 0.05), rel=1e-3)


def test_design_obeys_listed_values_and_range(exact_model):
    vary = {"a": {"values": [-1, 0.4, 1.9]}, "b": [-1, 0.5]}
    result = optimize_goals(exact_model, "maximise sum", "radius2 < 2", vary=vary)
    assert result["design"] == {"a": 0.4, "b": 0.5}


def test_continuous_variable_is_reoptimized_after_rounding(exact_model):
    vary = {"a": {"range": [-2, 2], "integer": True}}
    result = optimize_goals(exact_model, "maximise sum", "radius2 < 3", vary=vary)
    assert result["design"] == pytest.approx({"a": 1, "b": 2**0.5}, abs=5e-3)


def test_infeasible_goal_exits_with_3_and_stays_in_training_range(cli, exact_model):
    Path("spec.yaml").write_text("goals: sum above 5")
    result = json.loads(cli(f"optimize {exact_model} spec.yaml --json", status=3).stdout)
    assert result["design"] == pytest.approx({"a": 2, "b": 2})
    assert "MISSED -1" in cli(f"optimize {exact_model} spec.yaml --set starts=1", status=3).stdout
