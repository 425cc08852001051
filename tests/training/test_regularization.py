import numpy as np
import pytest

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.training.regularization import (
    BayesianRegularization,
    L2Regularization,
    estimate_evidence_exponent,
)


@pytest.mark.parametrize("is_bayesian", [False, True])
def test_regularized_gradient_matches_finite_differences(build_problem, rng, is_bayesian):
    x = np.linspace(1, 2, 25)
    problem = build_problem({"x": x}, {"y": np.sin(x)})
    network = Mlp(hidden=(3,)).build_network(problem, rng)
    objective = problem.build_objective(network, problem.table)
    if is_bayesian:
        objective = BayesianRegularization(objective, 0.3, network.weights)
    else:
        objective = L2Regularization(objective, 0.3)
    weights, direction = rng.normal(size=(2, network.parameter_count))
    step = 1e-6 * direction
    expected = (objective.compute_loss(weights + step) - objective.compute_loss(weights - step)) / 2
    assert objective.compute_gradient(weights)[1] @ step == pytest.approx(expected, rel=1e-5)


def test_evidence_exponent_counts_two_effective_parameters_for_a_line(build_problem, rng):
    x = rng.uniform(-1, 1, 200)
    problem = build_problem({"x": x}, {"y": x + rng.normal(0, 0.01, 200)})
    objective = problem.build_objective(Mlp(hidden=()).build_network(problem, rng), problem.table)
    exponent = estimate_evidence_exponent(objective, np.array([1.0, 0]), 200)
    assert exponent == pytest.approx(2 / 198, rel=0.01)
