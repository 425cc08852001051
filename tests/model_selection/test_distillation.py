import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.model_selection import distillation
from rfann_cli.model_selection.auto import Automatic
from rfann_cli.training.trainer import Trainer


def evaluate_surface(a, b):
    return np.sin(2 * a) * np.exp(b)


@pytest.fixture
def problem(build_problem, rng):
    a, b = rng.uniform(-1, 1, (2, 300))
    return build_problem({"a": a, "b": b}, {"y": evaluate_surface(a, b) + rng.normal(0, 0.02, 300)})


def test_reported_deviation_is_that_from_the_teacher_at_new_points(problem, rng):
    teacher = Automatic(effort=0.005, kriging=False, members=4).fit(problem, Trainer())
    points = distillation.sample_domain(teacher, rng)
    student, deviation = distillation.distill_model(teacher, points, 9, Trainer())
    x = rng.uniform(-0.99, 0.99, (2, 4000))
    difference = student.evaluate(x) - teacher.evaluate(x)
    expected = np.sqrt(np.mean(difference**2)) / np.ptp(problem.table["y"])
    assert student.graph.parameter_count <= 9
    assert deviation == pytest.approx(expected, rel=0.15)
    assert student.training_info.held_out_error > deviation
    low, high = student.interval(a=x[0], b=x[1])["y"]
    assert np.mean((low < evaluate_surface(*x)) & (evaluate_surface(*x) < high)) > 0.9


def test_max_weights_gives_one_network_that_averages_out_the_noise(problem, rng):
    model = Automatic(effort=0.02, max_weights=60).fit(problem, Trainer())
    x = rng.uniform(-0.9, 0.9, (2, 500))
    assert model.graph.parameter_count <= 60
    assert "Distilled from" in model.training_info.selection_summary
    assert np.std(model.evaluate(x)[0] - evaluate_surface(*x)) < 0.012


def test_interpolated_points_stay_in_the_convex_hull_and_keep_two_level_inputs(build_problem, rng):
    a, level = rng.uniform(0, 1, 50), rng.integers(2, size=50).astype(float)
    problem = build_problem({"a": a, "b": 1 - a, "level": level}, {"y": a})
    points = distillation.interpolate_designs(problem, rng)
    np.testing.assert_allclose(points[0] + points[1], 1)
    assert set(points[2]) == {0, 1}
    assert len(np.unique(points[0])) > 1000


def test_circuit_export_of_a_large_model_is_distilled(problem, tmp_path, monkeypatch):
    monkeypatch.setattr(distillation, "SIMULATOR_MAX_WEIGHTS", 60)
    model = Automatic(effort=0.02, kriging=True).fit(problem, Trainer())
    small = rfann.export(model, "spice", tmp_path / "small.sub").read_text()
    whole = rfann.export(model, "spice", tmp_path / "whole.sub", max_weights=10**6).read_text()
    assert "Distilled from" in small
    assert "Distilled from" not in whole
    assert len(small) < len(whole) / 1.5
