import numpy as np
import pytest

from rfann_cli.graph import Graph
from rfann_cli.training.figure_loss import add_figure_targets, scale_gradients
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.loss import Loss
from rfann_cli.utils.errors import SettingError

FREQ = np.linspace(1e9, 5e9, 41)
IMPEDANCE = 2 + 2j * np.pi * FREQ * 2e-9
REFLECTION = (IMPEDANCE - 50) / (IMPEDANCE + 50)


def build_coil_problem(build_problem, rule):
    return build_problem({"freq": FREQ}, {"S11": REFLECTION}, loss=Loss(weights=[rule]))


def test_linearized_figure_gives_the_relative_error_in_its_band(build_problem):
    problem = build_coil_problem(build_problem, {"outputs": "Q", "band": [2e9, 3e9], "weight": 4})
    residual = 1e-6 * (1 - 2j)
    z = 50 * (1 + REFLECTION + residual) / (1 - REFLECTION - residual)
    expected = 2 * (z.imag / z.real / (IMPEDANCE.imag / 2) - 1) * (FREQ >= 2e9) * (FREQ <= 3e9)
    [gradient] = problem.linearize_figures(problem.table)
    np.testing.assert_allclose([residual.real, residual.imag] @ gradient, expected, 0.02)
    is_weighted = (problem.compute_sample_weight(problem.table) > 1).all(axis=0)
    np.testing.assert_array_equal(is_weighted, expected != 0)


def test_weight_on_a_sweep_figure_is_refused(build_problem):
    problem = build_coil_problem(build_problem, {"outputs": "srf", "weight": 1})
    with pytest.raises(SettingError, match="whole sweep"):
        problem.compute_sample_weight(problem.table)


def test_network_loss_includes_the_squared_relative_error_of_the_figure(build_problem):
    problem = build_coil_problem(build_problem, {"outputs": "Q", "weight": 1})
    z = 2.002 + 2j * np.pi * FREQ * 2e-9  # Q is 0.1% too low
    predicted = problem.table.assign({"S11": (z - 50) / (z + 50)})
    lookup = Graph.trace(lambda x: x, 2)
    plain = GraphObjective(
        lookup, *(problem.scale_columns(problem.outputs, t) for t in (predicted, problem.table))
    )
    gradients = problem.linearize_figures(problem.table)
    objective = add_figure_targets(
        plain, scale_gradients(gradients, problem.outputs, problem.table)
    )
    figure_loss = 3 * objective.compute_loss(np.empty(0)) - 2 * plain.compute_loss(np.empty(0))
    assert figure_loss == pytest.approx((2 * 0.001) ** 2 / 2, 0.02)
