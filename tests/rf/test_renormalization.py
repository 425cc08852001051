import numpy as np
import pytest
import skrf

from rfann_cli.rf.renormalization import convert_normalized_to_s, renormalize_s_parameters

S = np.random.default_rng(0).normal(0, 0.3, (3, 2, 4)).view(complex)


@pytest.mark.parametrize(
    ("waves", "s_def"), [("travelling", "traveling"), ("power", "power"), ("pseudo", "pseudo")]
)
def test_renormalization_matches_scikit_rf(waves, s_def):
    impedances = np.tile([40 - 6j, 62 + 9j], (len(S), 1))
    expected = skrf.network.z2s(skrf.network.s2z(S, impedances, s_def), 75)
    np.testing.assert_allclose(renormalize_s_parameters(S, impedances, 75, waves), expected)


def test_normalized_z_is_scaled_by_each_port_resistance():
    resistances = np.array([25.0, 100.0])
    normalized = skrf.network.s2z(S) / np.sqrt(np.outer(resistances, resistances))
    np.testing.assert_allclose(convert_normalized_to_s(normalized, "Z", resistances, 50), S)
