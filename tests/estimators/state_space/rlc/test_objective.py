import numpy as np
import pytest

from rfann_cli.estimators.state_space.rlc import parameters as parameters_module
from rfann_cli.estimators.state_space.rlc.objective import Linearization, RlcObjective
from rfann_cli.estimators.state_space.rlc.parameters import Parameterization
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.graph import Graph
from rfann_cli.models.rlc_network import RlcNetwork

NETWORK = RlcNetwork(
    ports=3, branches=((2, 1), (3, 0)), resonators=2, series_terms=1, shunt_terms=1
)


def build_sweeps(matrices, s):
    entry_indices = np.tril_indices(matrices.shape[1])
    values = matrices[:, *entry_indices]
    gains = np.ones(values.shape[1])
    return Sweeps(np.zeros((len(s), 0)), s, values, np.ones(s.shape), gains, entry_indices)


@pytest.mark.parametrize("max_dense_ports", [8, 2])
@pytest.mark.parametrize("resistances", [(), (0.1, 0.2)])
def test_linearization_matches_finite_differences(monkeypatch, rng, max_dense_ports, resistances):
    monkeypatch.setattr(parameters_module, "MAX_DENSE_PORTS", max_dense_ports)
    layout, s = Parameterization(NETWORK, resistances), np.tile(1j * np.linspace(0, 2, 6), (2, 1))
    true, start, step = rng.normal(0, 0.4, (3, 2, NETWORK.coefficient_count))
    sweeps = build_sweeps(NETWORK.compute_response(layout.compute_coefficients(true), s), s)
    objective = RlcObjective.build(layout, sweeps, 0.01)
    assert layout.is_dense == (max_dense_ports == 8)
    assert objective.evaluate(true).loss < 1e-20

    point = objective.evaluate(start)
    jacobian = Linearization(objective, point)
    after, before = (objective.evaluate(start + sign * 1e-6 * step) for sign in (1, -1))
    change = (after.residuals - before.residuals) / 2e-6
    slope = np.vdot(jacobian.apply_transpose(point.residuals), step)
    assert slope == pytest.approx((after.loss - before.loss) / 4e-6, rel=1e-4)
    expected = jacobian.apply_transpose(change)
    np.testing.assert_allclose(jacobian.multiply(step), expected, atol=1e-4 * abs(expected).max())


def test_error_of_a_coil_is_relative_to_its_resistance():
    network = RlcNetwork(ports=1, branches=((1, 0),), resonators=0, series_terms=0, shunt_terms=0)
    layout, s = Parameterization(network), np.array([[1j]])
    for resistance in (0.01, 0.1):
        parameters = layout.compute_parameters(np.sqrt([[1e-12, 1, 1.02 * resistance]]))
        impedance = np.full((1, 1, 1, 1), resistance + 1j)
        sweeps = build_sweeps((impedance - 1) / (impedance + 1), s)
        loss = RlcObjective.build(layout, sweeps, 1e-9).evaluate(parameters).loss
        assert np.sqrt(loss) == pytest.approx(0.01, rel=0.02)


@pytest.mark.parametrize("resistances", [(), (0.1, 0.2)])
def test_graph_and_inverse_agree_with_the_coefficients(rng, resistances):
    layout = Parameterization(NETWORK, resistances)
    parameters = rng.normal(size=(3, NETWORK.coefficient_count))
    coefficients = layout.compute_coefficients(parameters)
    graph = Graph.trace(layout.build_coefficients, NETWORK.coefficient_count)
    np.testing.assert_allclose(graph.evaluate(parameters.T).T, coefficients)
    restored = layout.compute_coefficients(layout.compute_parameters(coefficients))
    np.testing.assert_allclose(restored, coefficients)
