import numpy as np
import pytest

from rfann_cli.estimators.state_space.objective import CircuitObjective

L2_STRENGTH = 0.01


def compute_central_differences(function, weights):
    steps = 1e-6 * np.eye(len(weights))
    return np.array([function(weights + step) - function(weights - step) for step in steps]) / 2e-6


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("form", ["passive", "stable", "nonreciprocal"])
@pytest.mark.parametrize(("neuron_count", "is_restricted"), [(0, True), (0, False), (2, False)])
def test_derivatives_match_finite_differences(
    create_random_map, simulate_sweeps, form, neuron_count, is_restricted
):
    coefficient_map = create_random_map(form, neuron_count, is_restricted)
    sweeps = simulate_sweeps(coefficient_map, 1j * np.linspace(0.1, 3, 14))
    objective = CircuitObjective(coefficient_map, sweeps, L2_STRENGTH)
    exact, perturbed = coefficient_map.weights, 1.1 * coefficient_map.weights
    jacobian = compute_central_differences(lambda w: objective.compute_residuals(w).ravel(), exact)
    residual_count = 2 * jacobian.shape[1]

    expected = (jacobian @ jacobian.conj().T).real / residual_count
    matrix = objective.compute_normal_equations(exact)[2]
    assert_close(matrix, expected + L2_STRENGTH * np.eye(len(exact)))

    expected = compute_central_differences(objective.compute_loss, perturbed)
    assert_close(objective.compute_gradient(perturbed)[1], expected)

    residuals = objective.compute_residuals(perturbed).ravel()
    expected = (jacobian @ residuals.conj()).real / residual_count + L2_STRENGTH * perturbed
    assert_close(objective.compute_chord_gradient(exact, perturbed)[1], expected)
