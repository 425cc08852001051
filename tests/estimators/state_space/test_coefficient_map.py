import numpy as np
import pytest

from rfann_cli.graph import Graph


def test_graph_matches_compute_coefficients(create_random_map):
    coefficient_map, designs = create_random_map(), np.array([[0.1, 0.7], [-2, 3]])
    graph = Graph.trace(coefficient_map.build_coefficients, 2)
    expected = coefficient_map.compute_coefficients(designs)
    np.testing.assert_allclose(graph.evaluate(designs.T).T, expected)


@pytest.mark.parametrize("form", ["passive", "stable", "nonreciprocal"])
def test_new_resonator_and_neurons_preserve_the_response(create_random_map, simulate_sweeps, form):
    original, rng, s = create_random_map(form), np.random.default_rng(0), 1j * np.linspace(0, 3, 14)
    extended = original.add_resonator(9.0, 1e-12, rng).add_neurons(3, rng)
    expected = simulate_sweeps(original, s).values
    np.testing.assert_allclose(simulate_sweeps(extended, s).values, expected, atol=1e-9)
