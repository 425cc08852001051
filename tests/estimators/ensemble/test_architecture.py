import numpy as np
import pytest

from rfann_cli.estimators.ensemble.architecture import Architecture, find_reciprocal_outputs
from rfann_cli.estimators.ensemble.heads import HEADS
from rfann_cli.graph import Graph
from rfann_cli.models.scaling import unscale_node


def test_transposed_outputs_are_tied_only_for_reciprocal_data(build_problem, build_sweeps, rng):
    x = build_sweeps(5, 5)
    s21 = np.exp(-1j * x["w"] * x["freq"] / 1e9)
    assert not find_reciprocal_outputs(build_problem(x, {"S12": 0.99 * s21, "S21": s21}))
    problem = build_problem(x, {"S12": s21 * (1 + 1e-4), "gain": x["w"], "S21": s21})
    assert find_reciprocal_outputs(problem) == {"S12_re": "S21_re", "S12_im": "S21_im"}
    y = problem.build_model(Architecture((4,), "quotient").build_network(problem, rng)).predict(x)
    np.testing.assert_allclose(y["S12_re"], y["S21_re"], atol=1e-12)
    np.testing.assert_allclose(y["S12_im"], y["S21_im"], atol=1e-12)


@pytest.mark.parametrize("head", HEADS)
def test_outputs_are_finite_far_outside_the_input_range(build_problem, build_sweeps, rng, head):
    x = build_sweeps(5, 5, band=(1e7, 1e10))
    outputs = {"S11": np.exp(1j * x["w"]), "S21_db": -x["w"], "constant": 0 * x["w"]}
    problem = build_problem(x, outputs)
    network = Architecture((4, 4), head).build_network(problem, rng)
    model = problem.build_model(network.with_weights(rng.normal(0, 5, network.parameter_count)))
    assert np.isfinite(model.evaluate(rng.normal(0, 1, (2, 500)) * [[10], [1e11]])).all()


def test_quotient_head_is_a_complex_division(build_problem, rng):
    x = np.linspace(0, 1, 5)
    outputs = build_problem({"x": x}, {"S11": x + 1j * x}).outputs
    graph = Graph.trace(lambda last_layer: HEADS["quotient"].build_outputs(last_layer, outputs), 4)
    values = rng.uniform(-1, 1, (4, 20))
    expected = (values[0] + 1j * values[1]) / (1 + 0.2 * (values[2] + 1j * values[3]))
    real, imaginary = graph.evaluate(values)
    np.testing.assert_allclose(real + 1j * imaginary, expected, rtol=2e-4)


def test_polar_head_rotates_an_amplitude_relative_to_the_largest_part(build_problem, rng):
    x = np.linspace(0, 1, 5)
    problem = build_problem({"x": x}, {"S11": 0.5 * x - 0.2j * x, "S21": x + 4j * x})
    values = rng.uniform(-1, 1, (6, 20))
    graph = Graph.trace(
        lambda y: unscale_node(problem.outputs, HEADS["polar"].build_outputs(y, problem.outputs)), 6
    )
    expected = [[0.5], [4]] * (1 + values[:2] + 1j * values[2:4]) * np.exp(3j * values[4:])
    parts = graph.evaluate(values)
    np.testing.assert_allclose(parts[::2] + 1j * parts[1::2], expected, atol=1e-12)
