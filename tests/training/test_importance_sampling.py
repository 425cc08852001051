import numpy as np
import pytest

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.training.importance_sampling import sample_by_leverage


def test_sample_by_leverage_is_unbiased_and_includes_high_leverage_rows(build_problem, rng):
    """Five rows determine the weight of the input `rare`, and their residuals are ordinary."""
    x, is_rare = rng.uniform(-1, 1, 2000), np.arange(2000) < 5
    problem = build_problem({"x": x, "rare": 1.0 * is_rare}, {"y": x + rng.normal(0, 0.1, 2000)})
    objective = problem.build_objective(Mlp(hidden=()).build_network(problem, rng), problem.table)
    weights = np.linalg.lstsq(np.c_[objective.inputs.T, np.ones(2000)], objective.targets[0])[0]
    samples = [
        sample_by_leverage(objective, objective.sample(100, rng), weights, rng) for _ in range(30)
    ]
    assert {sample.sample_count for sample in samples} == {100}
    rare_counts = [np.sum(sample.inputs[1] > 0) for sample in samples]
    assert np.mean(rare_counts) > 4.5  # uniform sampling gives 0.25
    losses = [sample.compute_loss(weights) for sample in samples]
    assert np.mean(losses) == pytest.approx(objective.compute_loss(weights), rel=0.05)
