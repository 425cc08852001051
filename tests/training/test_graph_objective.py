import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.graph import Graph
from rfann_cli.training.budget import Budget, DeadlineExceeded
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.utils import concurrency


def build_objective(row_count, hidden=(9, 8), is_weighted=False, huber=None):
    """Return the objective of an MLP with two inputs and three outputs, on random data."""
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-1, 1, (2, row_count)), rng.uniform(-1, 1, (3, row_count))
    sample_weight = rng.uniform(0, 2, y.shape) if is_weighted else None
    graph = Graph.trace(lambda x: Mlp(hidden=hidden).build_layers(x, 3, rng), 2)
    return GraphObjective(graph, x, y, sample_weight, huber)


def compute_residuals(objective, weights):
    return objective.graph.with_weights(weights).evaluate(objective.inputs) - objective.targets


def compute_central_difference(function, weights, direction):
    return (function(weights + 1e-6 * direction) - function(weights - 1e-6 * direction)) / 2e-6


@pytest.mark.parametrize("row_count", [7, 6145], ids=["one block", "unequal blocks"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("huber", [None, 0.3])
def test_normal_equations_match_finite_differences(rng, row_count, is_weighted, huber):
    objective = build_objective(row_count, is_weighted=is_weighted, huber=huber)
    weights, sample_weight = objective.graph.weights, objective.sample_weight if is_weighted else 1
    direction, residuals = rng.normal(size=len(weights)), compute_residuals(objective, weights)
    root = np.sqrt(1 + (residuals / huber) ** 2) if huber else 1
    losses = huber**2 * (root - 1) if huber else residuals**2 / 2

    loss, gradient, matrix = objective.compute_normal_equations(weights)
    assert loss == pytest.approx(np.mean(sample_weight * losses), rel=1e-12)
    derivative = compute_central_difference(objective.compute_loss, weights, direction)
    assert gradient @ direction == pytest.approx(derivative, rel=1e-5)
    jvp = compute_central_difference(lambda w: compute_residuals(objective, w), weights, direction)
    expected = np.mean(sample_weight / root * jvp**2)
    assert direction @ matrix @ direction == pytest.approx(expected, rel=1e-6)

    float32_objective = objective.to_float32()
    float32_matrix = float32_objective.compute_gauss_newton_matrix(weights)
    assert float32_matrix.dtype == np.float32
    np.testing.assert_allclose(float32_matrix, matrix, atol=1e-5)
    np.testing.assert_allclose(float32_objective.compute_gradient(weights)[1], gradient, atol=1e-5)


def test_chord_gradient_uses_the_jacobian_at_the_base_point(rng):
    objective = build_objective(40)
    base = objective.graph.weights
    weights, direction = base + rng.normal(0, 0.3, (2, len(base)))
    loss, gradient = objective.compute_chord_gradient(base, weights)
    assert loss == objective.compute_loss(weights)
    jvp = compute_central_difference(lambda w: compute_residuals(objective, w), base, direction)
    expected = np.mean(jvp * compute_residuals(objective, weights))
    assert gradient @ direction == pytest.approx(expected, rel=1e-6)


def test_results_are_independent_of_the_core_count(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    objective, results = build_objective(20_000, hidden=(24, 24)).to_float32(), []
    weights = objective.graph.weights
    for core_count in (1, 3):
        monkeypatch.setattr(concurrency, "get_core_count", lambda count=core_count: count)
        matrix = objective.take(np.arange(1000)).compute_gauss_newton_matrix(weights)
        results.append([*objective.compute_gradient(weights), matrix])
    np.testing.assert_equal(*results)


def test_sample_by_residual_preserves_the_loss_with_rare_large_residuals(rng):
    objective = build_objective(4000)
    weights = objective.graph.weights
    noise = rng.normal(size=objective.targets.shape) * np.where(np.arange(4000) % 100, 0.01, 1)
    objective = replace(objective, targets=objective.graph.evaluate(objective.inputs) + noise)
    expected = objective.compute_loss(weights)
    for _ in range(5):
        sample = objective.sample_by_residual(500, weights, rng)
        assert sample.sample_count == 500
        assert sample.compute_loss(weights) == pytest.approx(expected, rel=0.02)


def test_peak_memory_is_independent_of_the_row_count():
    def measure_peak_bytes(row_count):
        objective = build_objective(row_count)
        tracemalloc.start()
        with concurrency.parallel_config(threads=1):
            objective.compute_normal_equations(objective.graph.weights)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(120_000) < 1.5 * measure_peak_bytes(12_000)


def test_one_pass_of_batches_contains_each_row_once(rng):
    objective = build_objective(12)
    batches = objective.generate_batches(4, rng)
    values = np.concatenate([next(batches).inputs[0] for _ in range(3)])
    assert sorted(values) == sorted(objective.inputs[0])


def test_expired_budget_interrupts_an_evaluation():
    objective = build_objective(10)
    with Budget(deadline=0).activate(), pytest.raises(DeadlineExceeded):
        objective.compute_loss(objective.graph.weights)
