import numpy as np
import pytest
import skrf
from skrf.calibration.deembedding import Open, OpenShort, Short

from rfann_cli.rf.deembedding import deembed_open_short

FREQUENCY = skrf.Frequency(1, 5, 5, unit="GHz")


@pytest.mark.parametrize("method", [OpenShort, Open, Short])
def test_deembedding_matches_scikit_rf(method):
    s, s_open, s_short = np.random.default_rng(0).normal(0, 0.3, (3, 5, 2, 4)).view(complex)
    s_open, s_short = None if method is Short else s_open, None if method is Open else s_short
    device, *dummies = (
        skrf.Network(frequency=FREQUENCY, s=matrices, z0=75)
        for matrices in (s, s_open, s_short)
        if matrices is not None
    )
    expected = method(*dummies).deembed(device).s
    np.testing.assert_allclose(deembed_open_short(s, s_open, s_short, 75), expected, atol=1e-10)


def test_through_without_y_or_z_matrix_is_deembedded_exactly():
    through, identity = np.array([[[0, 1], [1, 0]]], complex), np.eye(2)[None]
    actual = deembed_open_short(through, identity, -identity, 50)
    np.testing.assert_allclose(actual, through, atol=1e-15)
