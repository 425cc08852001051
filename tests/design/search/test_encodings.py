import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rfann_cli.design.search import encodings, ladder

S = np.linspace(-1, 1, 41)


def compute_chain(detunings, couplings, delay):
    """Return S11 and S21 of coupled resonators, by inverting their coupling matrix."""
    matrix = np.diag(detunings) + np.diag(couplings, 1) + np.diag(couplings, -1)
    feeds = np.eye(len(detunings))[:, [0, -1]] * 0.25**0.5
    system = 1j * (S[:, None, None] * np.eye(len(matrix)) - matrix) + feeds @ feeds.T
    s = np.eye(2) - 2 * feeds.T @ np.linalg.solve(system, feeds)
    return s[:, :, 0].T * np.exp(-1j * delay * S)


@settings(max_examples=6)
@given(order=st.integers(2, 6), delay=st.floats(0, 4), seed=st.integers(0, 99))
def test_ladder_recovers_the_coupling_matrix_behind_a_delay(order, delay, seed):
    rng = np.random.default_rng(seed)
    detunings, couplings = rng.uniform(-0.1, 0.1, order), rng.uniform(0.2, 0.3, order - 1)
    curves = compute_chain(detunings, couplings, delay)[None]
    delays = dict(ladder.identify_structures(S, curves))
    assert delays[order] == pytest.approx(delay, abs=0.01)
    fit = ladder.fit_ladder(S, curves * np.exp(1j * delay * S), order)
    np.testing.assert_allclose(fit.detunings[0].real, detunings, atol=1e-5)
    np.testing.assert_allclose(fit.couplings[0, 1:], couplings**2, atol=1e-5)


def test_every_encoding_reproduces_the_simulated_responses(rng):
    chains = [compute_chain(rng.normal(0, 0.1, 3), [0.2, 0.3], 0.5) for _ in range(4)]
    responses = np.array(chains) + rng.normal(0, 1e-3, (4, 2, len(S)))
    candidates = list(encodings.list_complex_encodings(responses, ["S11", "S21"], ["S11"], S + 9))
    assert "ladder of order 3" in [each.name for each in candidates]
    for encoding in candidates:
        np.testing.assert_allclose(encoding.decode(encoding.targets), responses, atol=1e-9)
    for unit in ("dB", "H"):
        for encoding in encodings.list_real_encodings(values := rng.uniform(1, 30, (4, 3)), unit):
            np.testing.assert_allclose(encoding.decode(encoding.targets), values)
