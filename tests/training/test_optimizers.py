"""Each optimizer on problems with known solutions."""

import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.graph import Graph, dense, parameters
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.budget import Budget
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.objective import Objective, loss_to_rms_error
from rfann_cli.training.optimizers.lbfgs import CorrectionHistory
from rfann_cli.training.optimizers.line_search import Point, evaluate_point, find_wolfe_step
from rfann_cli.training.regularization import BayesianRegularization
from rfann_cli.training.settings import AnyOptimizer, TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import SettingError

METHODS = [optimizer.model_fields["method"].default for optimizer in AnyOptimizer.__args__]
CONVERGENT_METHODS = ["auto", "quasi-newton", "levenberg-marquardt", "conjugate-gradient"]


def fit_weights(objective, weights, gradient_count, **section):
    settings = TrainingSettings.model_validate(section)
    return Trainer(settings, budget=Budget(gradient_count=gradient_count)).fit(objective, weights)


def compute_error(objective, weights):
    return loss_to_rms_error(objective.compute_loss(weights))


def build_mlp_problem(hidden, row_count=200, noise=0.0):
    """Return the objective and initial weights of an MLP on a smooth function of two inputs."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2, row_count))
    y = np.array([np.sin(2 * x[0]) * x[1], np.exp(x[0] - 1) - x[1] ** 2])
    graph = Graph.trace(lambda x: Mlp(hidden=hidden).build_layers(x, 2, rng), 2)
    return GraphObjective(graph, x, y + rng.normal(0, noise, y.shape)), graph.weights


class Rosenbrock(Objective):
    """Implements only the abstract methods."""

    sample_count = 1

    def take(self, rows):
        return self

    def compute_loss(self, weights):
        return self.compute_normal_equations(weights)[0]

    def compute_gradient(self, weights):
        return self.compute_normal_equations(weights)[:2]

    def compute_normal_equations(self, weights):
        x, y = weights
        residuals = np.array([10 * (y - x * x), 1 - x])
        jacobian = np.array([[-20 * x, 10], [-1, 0]])
        return residuals @ residuals / 2, jacobian.T @ residuals, jacobian.T @ jacobian


@pytest.mark.parametrize("method", METHODS)
def test_linear_fit_reaches_the_least_squares_solution(rng, method):
    x = rng.uniform(-1, 1, (2, 60))
    y = 0.5 * x[:1] - 0.3 * x[1:] + 0.2 + rng.normal(0, 0.05, 60)
    expected = np.linalg.lstsq(np.vstack([x, np.ones(60)]).T, y[0])[0]
    graph = Graph.trace(lambda x: dense(x, np.zeros((1, 3))), 2)
    result = fit_weights(GraphObjective(graph, x, y), graph.weights, 1500, method=method)
    is_convergent = method in CONVERGENT_METHODS
    np.testing.assert_allclose(result.weights, expected, atol=1e-6 if is_convergent else 0.01)
    assert result.stop_reason is StopReason.CONVERGED or not is_convergent


@pytest.mark.parametrize("method", CONVERGENT_METHODS)
def test_rosenbrock_function_is_minimized(method):
    result = fit_weights(Rosenbrock(), np.array([-1.2, 1]), 5000, method=method)
    np.testing.assert_allclose(result.weights, [1, 1], atol=1e-6)
    assert result.stop_reason is StopReason.CONVERGED


@pytest.mark.parametrize(
    ("section", "max_error"),
    [
        ({"method": "auto"}, 5e-4),
        ({"method": "levenberg-marquardt"}, 5e-4),
        ({"method": "quasi-newton"}, 1e-3),
        ({"method": "conjugate-gradient"}, 0.02),
        ({"method": "adam"}, 0.02),
        ({"method": "backprop"}, 0.02),
        ({"method": "backprop", "batch": "all"}, 0.05),
        ({"method": "backprop", "batch": "online"}, 0.14),
        ({"method": "annealing"}, 0.1),
        ({"method": "genetic"}, 0.14),
        ({"method": ["genetic", "quasi-newton"]}, 2e-3),
        ({"method": ["annealing", "adam", "auto"]}, 1e-3),
    ],
    ids=str,
)
def test_mlp_fit_is_accurate_and_deterministic(section, max_error):
    objective, weights = build_mlp_problem(16)
    first, second = (fit_weights(objective, weights, 1500, **section) for _ in range(2))
    assert compute_error(objective, weights) > 1.5 * max_error
    assert compute_error(objective, first.weights) < max_error
    np.testing.assert_array_equal(first.weights, second.weights)


@pytest.mark.parametrize("method", ["annealing", "genetic"])
def test_global_method_escapes_a_local_minimum(method):
    x = np.linspace(-10, 10, 200)[None]
    graph = Graph.trace(lambda x: (x * parameters(x, [1.45])).apply("sin"), 1)
    objective = GraphObjective(graph, x, np.sin(2.2 * x))
    local_result = fit_weights(objective, graph.weights, 500, method="quasi-newton")
    assert abs(local_result.weights[0] - 2.2) > 0.5
    result = fit_weights(objective, graph.weights, 2000, method=[method, "quasi-newton"])
    assert result.weights == pytest.approx([2.2])


@pytest.mark.parametrize(
    ("hidden", "row_count", "gradient_count", "max_error"),
    [
        pytest.param((6, 6), 20_000, 60, 1e-3, id="Levenberg-Marquardt"),
        pytest.param((24, 24), 5000, 600, 1e-4, id="preconditioned L-BFGS"),
        pytest.param((3, 600), 200, 600, 0.05, id="layer without eigenbasis"),
        pytest.param((60, 60), 500, 500, 3e-3, id="no Gauss-Newton matrix"),
    ],
)
def test_auto_is_accurate_at_each_network_size(hidden, row_count, gradient_count, max_error):
    objective, weights = build_mlp_problem(hidden, row_count)
    result = fit_weights(objective, weights, gradient_count)
    assert compute_error(objective, result.weights) < max_error


def test_auto_converges_on_all_rows_of_noisy_data():
    objective, weights = build_mlp_problem(2, row_count=4000, noise=0.1)
    objective = BayesianRegularization(objective, 0.05, weights)  # makes the minimizer finite
    result = fit_weights(objective, weights, 5000)
    assert result.stop_reason is StopReason.CONVERGED
    assert np.abs(objective.compute_gradient(result.weights)[1]).max() < 1e-7


def test_auto_improves_trained_weights():
    objective, weights = build_mlp_problem((24, 24), 500)
    trained = fit_weights(objective, weights, 1500)
    assert fit_weights(objective, trained.weights, 300).loss < trained.loss


def test_auto_recovers_from_a_step_outside_the_domain_of_a_formula():
    x = np.linspace(0, 1, 50)[None]
    graph = Graph.trace(lambda x: (x + parameters(x, [0.003])).apply("log"), 1)
    result = fit_weights(GraphObjective(graph, x, np.log(x + 1e-4)), graph.weights, 1000)
    assert result.weights == pytest.approx([1e-4])


@pytest.mark.parametrize("method", ["auto", "quasi-newton"])
def test_peak_memory_is_bounded_for_a_large_network(method):
    objective, weights = build_mlp_problem((160, 160, 160))
    tracemalloc.start()
    result = fit_weights(objective, weights, 60, method=method)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(weights) > 50_000
    assert peak_bytes < 60e6
    assert result.loss < objective.compute_loss(weights) / 10


def test_levenberg_marquardt_rejects_too_many_weights():
    with pytest.raises(SettingError, match=r"train\.method: .*6,000.*auto"):
        fit_weights(*build_mlp_problem((160, 160, 160)), 10, method="levenberg-marquardt")


@pytest.mark.parametrize("method", METHODS)
def test_weights_with_zero_loss_are_unchanged(method):
    objective, weights = build_mlp_problem(3)
    objective = replace(objective, targets=objective.graph.evaluate(objective.inputs))
    result = fit_weights(objective, weights, 50, method=method)
    np.testing.assert_array_equal(result.weights, weights)


@given(x=st.floats(-2, 0.5), y=st.floats(-2, 2), tolerance=st.sampled_from([0.1, 0.9]))
def test_line_search_satisfies_the_wolfe_conditions(x, y, tolerance):
    start = evaluate_point(Rosenbrock(), np.array([x, y]))
    direction = -start.gradient
    derivative = start.gradient @ direction
    end, length, _ = find_wolfe_step(Rosenbrock(), start, direction, tolerance)
    np.testing.assert_array_equal(end.weights, start.weights + length * direction)
    assert end.loss < start.loss + 1e-4 * length * derivative
    assert end.gradient @ direction >= tolerance * derivative
    assert find_wolfe_step(Rosenbrock(), start, -direction) is None


def test_lbfgs_direction_matches_dense_bfgs_on_the_latest_pairs(rng):
    hessian, identity = np.cov(rng.normal(size=(9, 30))), np.eye(9)
    points = [Point(weights, 0.0, hessian @ weights) for weights in rng.normal(size=(12, 9))]
    history, steps = CorrectionHistory(4, 9), []
    for start, end in itertools.pairwise(points):
        history.add_pair(start, end)
        steps.append(end.weights - start.weights)
        inverse = 0.3 * identity
        for s in steps[-4:]:
            projection = identity - np.outer(s, hessian @ s) / (s @ hessian @ s)
            inverse = projection @ inverse @ projection.T + np.outer(s, s) / (s @ hessian @ s)
        direction = history.compute_direction(end.gradient, 0.3)
        np.testing.assert_allclose(direction, -inverse @ end.gradient, atol=1e-12)
