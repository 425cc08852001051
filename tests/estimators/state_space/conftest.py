import numpy as np
import pytest

from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.models.circuit import Circuit


@pytest.fixture(scope="session")
def create_random_map():
    """Return a random map from two inputs to a two-port with two resonators."""

    def create(form="passive", neuron_count=2, varies_state_couplings_only=False):
        rng = np.random.default_rng(0)
        circuit = Circuit(
            ports=2, resonators=2, passive=form == "passive", reciprocal=form != "nonreciprocal"
        )
        output_layer = rng.normal(size=(3 + neuron_count, circuit.coefficient_count))
        hidden_layer = rng.normal(size=(3, neuron_count))
        unmasked = CoefficientMap(circuit, output_layer, hidden_layer, varies_state_couplings_only)
        return unmasked.with_weights(unmasked.weights)

    return create


@pytest.fixture(scope="session")
def simulate_sweeps():
    """Return the exact response of a coefficient map at `s`, for three designs."""

    def simulate(coefficient_map, s):
        designs, s = np.random.default_rng(1).uniform(-1, 1, (3, 2)), np.tile(s, (3, 1))
        entry_indices, gains = ([0, 1, 0], [0, 0, 1]), np.array([1.0, 2, 3])
        coefficients = coefficient_map.compute_coefficients(designs)
        values = coefficient_map.circuit.compute_response(coefficients, s)[:, *entry_indices]
        return Sweeps(designs, s, values, np.ones(s.shape), gains, entry_indices)

    return simulate
