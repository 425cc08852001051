import numpy as np

from rfann_cli.estimators.state_space.objective import CircuitObjective
from rfann_cli.estimators.state_space.pole_shift import PoleShift


def test_shifted_data_equals_the_response_at_s_plus_sigma(create_random_map, simulate_sweeps):
    coefficient_map = create_random_map()
    sweeps = simulate_sweeps(coefficient_map, 1j * np.linspace(0.3, 3, 60))
    shifted = PoleShift(sweeps, pole_count=6).evaluate(sigma=0.2)
    assert (shifted.s.real[shifted.is_in_band] == 0.2).all()
    assert CircuitObjective(coefficient_map, shifted).compute_loss(coefficient_map.weights) < 1e-12
