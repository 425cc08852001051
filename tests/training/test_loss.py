"""The effect of each `loss:` setting on a fitted MLP."""

import numpy as np
import pytest

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.training.budget import Budget
from rfann_cli.training.loss import Loss
from rfann_cli.training.trainer import Trainer


def fit_mlp(problem, hidden):
    return Mlp(hidden=hidden).fit(problem, Trainer(budget=Budget(gradient_count=2000)))


def compute_sine_error(model):
    x = np.linspace(-0.9, 0.9, 200)
    return np.sqrt(np.mean((model.predict({"x": x})["y"] - np.sin(3 * x)) ** 2))


def test_bayesian_regularization_prevents_overfitting(build_problem, rng):
    x = np.linspace(-1, 1, 40)
    data = {"x": x}, {"y": np.sin(3 * x) + rng.normal(0, 0.1, 40)}
    regularized = fit_mlp(build_problem(*data, loss=Loss(regularisation="bayesian")), (20,))
    unregularized = fit_mlp(build_problem(*data), (20,))
    assert compute_sine_error(regularized) < 0.05 < compute_sine_error(unregularized)


def test_l2_regularization_of_a_linear_model_matches_ridge_regression(build_problem, rng):
    x = rng.uniform(-1, 1, 50)
    problem = build_problem({"x": x}, {"y": x**3}, loss=Loss(regularisation=0.1))
    basis = np.vstack([problem.scale_columns(problem.inputs, problem.table), np.ones(50)])
    (y,) = problem.scale_columns(problem.outputs, problem.table)
    expected = np.linalg.solve(basis @ basis.T / 50 + 0.1 * np.eye(2), basis @ y / 50)
    np.testing.assert_allclose(fit_mlp(problem, ()).graph.weights, expected, atol=1e-6)


def test_huber_loss_is_robust_to_outliers(build_problem):
    x = np.linspace(-1, 1, 100)
    data = {"x": x}, {"y": np.sin(3 * x) + 2 * (np.arange(100) % 17 == 8)}
    robust = fit_mlp(build_problem(*data, loss=Loss(huber="0.2%")), (3,))
    least_squares = fit_mlp(build_problem(*data), (3,))
    assert compute_sine_error(robust) < compute_sine_error(least_squares) / 10


def test_weight_rules_select_outputs_and_bands_and_multiply(build_problem):
    freq = np.array([1e9, 2e9, 3e9])
    rules = [
        {"outputs": "S", "weight": 2},
        {"outputs": "S21", "band": ["2 GHz", 3e9], "weight": 5},
    ]
    outputs = {"S11": 1j * freq + freq, "S21": 1j * freq + freq, "S21_db": freq}
    problem = build_problem({"freq": freq}, outputs, loss=Loss(weights=rules))
    expected = [[2, 2, 2]] * 2 + [[2, 10, 10]] * 2 + [[1, 1, 1]]
    np.testing.assert_allclose(problem.compute_sample_weight(problem.table), expected)


@pytest.mark.parametrize(
    ("input_name", "rule", "expected"),
    [
        ("x", "{outputs: z, weight: 2}", "'z'"),
        ("x", "{band: [1, 2], weight: 2}", "freq"),
        ("freq", "{band: [1, 2], weight: 2}", "1 Hz to 2 Hz"),
        ("x", "{weight: 0}", "weight is 0"),
    ],
)
def test_ineffective_weight_rule_is_rejected(cli, tmp_path, input_name, rule, expected):
    x = np.linspace(1e9, 2e9, 20)
    header = f"{input_name},y"
    np.savetxt("data.csv", np.c_[x, np.sin(x / 1e9)], delimiter=",", header=header, comments="")
    config = f"data: data.csv\ninputs: [{input_name}]\noutputs: [y]\nloss: {{weights: [{rule}]}}"
    (tmp_path / "c.yaml").write_text(config)
    output = cli("train c.yaml", status=2).output
    assert "loss.weights" in output
    assert expected in output
