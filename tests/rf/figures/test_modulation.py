import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.rf.figures import Evaluator, Resolver
from rfann_cli.rf.figures.modulation import compute_acpr, compute_evm

FREQ = np.fft.fftfreq(20_000)


def generate_noise(center, bandwidth, seed):
    """Return a signal of unit power with a flat spectrum in one band."""
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(FREQ)))
    signal = np.fft.ifft(phases * (abs(FREQ - center) < bandwidth / 2))
    return signal / signal.std()


@pytest.mark.parametrize("channel", [(), (0.18, 0.2)])
def test_acpr_is_that_of_the_worse_adjacent_channel(channel):
    x = generate_noise(0, 0.18, 0)
    y = x + 0.01 * generate_noise(-0.2, 0.18, 1) + 0.003 * generate_noise(0.2, 0.18, 2)
    assert compute_acpr(x, 7j * y, *channel) == pytest.approx(-40, abs=0.2)


def test_acpr_is_nan_without_room_for_an_adjacent_channel():
    x = generate_noise(0, 0.5, 0)
    assert np.isnan(compute_acpr(x, x))


def test_evm_ignores_gain_delay_and_out_of_band_power():
    x = generate_noise(0, 0.2, 0)
    y = x + 0.03 * generate_noise(0, 0.2, 1) + 0.1 * generate_noise(0.3, 0.2, 2)
    delayed = np.fft.ifft(np.fft.fft(y) * np.exp(-2j * np.pi * FREQ * 7.4))
    assert compute_evm(x, 5j * delayed) == pytest.approx(3, abs=0.1)


def test_named_figures_are_computed_for_each_waveform():
    x, distortion = generate_noise(0, 0.18, 0), generate_noise(0.2, 0.18, 1)
    y = np.r_[x + 0.01 * distortion, x + 0.1 * distortion]
    table = Table({"waveform": np.repeat([1, 2], len(x))}).assign({"x": np.tile(x, 2), "y": y})
    resolver = Resolver(dict.fromkeys(table.columns, ""), signals=list(table.columns)[1:])
    acpr = Evaluator(table).evaluate(resolver.resolve("acpr")["acpr"])
    np.testing.assert_allclose(acpr, np.repeat([-40, -20], len(x)), atol=0.2)
