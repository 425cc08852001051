import numpy as np
import pytest

from rfann_cli.rf.time_domain import compute_step_response


@pytest.mark.parametrize("lowest_freq", [0, 1e7])
def test_step_response_of_delayed_rc_section(lowest_freq):
    freq = np.linspace(lowest_freq, 40e9, 801)
    s = 2j * np.pi * freq
    times, response = compute_step_response(freq, np.exp(-s * 1e-9) / (1 + s * 5e-10))
    np.testing.assert_allclose(
        response, 1 - np.exp(-np.maximum(times - 1e-9, 0) / 5e-10), atol=0.02
    )
