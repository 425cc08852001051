import numpy as np
import pytest
import skrf
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.rf import mixed_mode
from rfann_cli.rf.conversions import matrices_to_state

MODES = [mixed_mode.Mode(kind, ports) for kind in "DC" for ports in [(0, 1), (2, 3)]]
"""In the order of scikit-rf's `se2gmm`."""


@given(st.permutations(range(4)))
def test_conversion_matches_scikit_rf_for_any_mode_order(order):
    s = np.random.default_rng(0).normal(0, 0.3, (3, 4, 8)).view(complex)
    network = skrf.Network(frequency=skrf.Frequency(1, 3, 3, unit="GHz"), s=s, z0=50)
    network.se2gmm(p=2)
    modes, mixed_s = [MODES[index] for index in order], network.s[:, order][:, :, order]
    impedances = mixed_mode.compute_mode_impedances(np.full(4, 50.0), modes)
    state = matrices_to_state(mixed_s, "S", impedances)
    np.testing.assert_allclose(mixed_mode.compute_single_ended_s(state, modes, 50), s)
    np.testing.assert_allclose(mixed_mode.compute_mixed_mode_s(state, modes, 50), mixed_s)


def test_pair_with_unequal_impedances_raises():
    with pytest.raises(ValueError, match="impedances"):
        mixed_mode.compute_mode_impedances(np.array([50, 75, 50, 50]), MODES)
