import numpy as np
import pytest

from rfann_cli.graph import tanh


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("extreme", [9e11, -9e11, -2e13, 1e30, -1e30, np.inf, -np.inf, np.nan])
def test_fast_tanh_is_within_three_epsilons(dtype, extreme, monkeypatch):
    monkeypatch.setattr(tanh, "_is_numpy_tanh_slow", lambda: True)
    x = np.append(np.linspace(-25, 25, 100_003), extreme).astype(dtype)
    out = x.copy()
    tanh.build_tanh_call(out, lambda: np.empty((2, len(x))))()
    np.testing.assert_allclose(out, np.tanh(x), rtol=0, atol=3 * np.finfo(dtype).eps)
