import numpy as np
import pytest
import skrf

from rfann_cli.rf import conversions


@pytest.mark.parametrize(
    ("waves", "s_def"), [("travelling", "traveling"), ("power", "power"), ("pseudo", "pseudo")]
)
def test_wave_definitions_match_scikit_rf(waves, s_def):
    s = np.random.default_rng(0).normal(0, 0.3, (4, 2, 2, 2)).view(complex)[..., 0]
    impedance = np.tile([40 + 15j, 75 - 20j], (4, 1))
    z = conversions.state_to_matrices(conversions.matrices_to_state(s, "S", impedance, waves), "Z")
    np.testing.assert_allclose(z, skrf.network.s2z(s, impedance, s_def), rtol=1e-8)


def test_singular_row_is_nan():
    open_and_load = np.array([[[1.0]], [[0.0]]])
    z = conversions.convert_parameters(open_and_load, "S", "Z", 50)
    np.testing.assert_allclose(z.ravel(), [np.nan, 50])
