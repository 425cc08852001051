"""ACPR and EVM of an amplifier, from one waveform of its complex input `x` and output `y`.

Frequencies are in cycles per sample.
"""

import numpy as np

from rfann_cli.data.table import Array

MIN_SAMPLE_COUNT = 128
MAX_SEGMENT_LENGTH = 4096
OCCUPIED_POWER_FRACTION = 0.99
SPACING_RATIO = 10 / 9  # channel spacing over occupied bandwidth, as in LTE
EQUALIZER_HALF_LENGTH = 2


def compute_acpr(x: Array, y: Array, bandwidth: float = 0, spacing: float = 0) -> float:
    """Return the power of `y` in the worse adjacent channel over that in the main one, in dB.

    The main channel is centred on the band that `x` occupies; if `bandwidth` is 0, it is that
    band. The result is NaN if an adjacent channel exceeds half the sample rate.
    """
    if len(x) < MIN_SAMPLE_COUNT:
        return np.nan
    center, occupied_bandwidth = _find_occupied_band(x)
    bandwidth = bandwidth or occupied_bandwidth
    spacing = spacing or SPACING_RATIO * bandwidth
    if abs(center) + spacing + bandwidth / 2 > 0.5:
        return np.nan
    lower, main, upper = (
        _compute_band_power(y, center + offset, bandwidth) for offset in (-spacing, 0, spacing)
    )
    return float(10 * np.log10(max(lower, upper) / main))


def compute_evm(x: Array, y: Array) -> float:
    """Return the RMS in-band error of `y`, in per cent, after a receiver's linear equalizer.

    The reference is `x` through the five-tap filter, at the delay of `y`, that fits `y` best.
    """
    from scipy.signal import correlate

    if len(x) < MIN_SAMPLE_COUNT:
        return np.nan
    delay = int(abs(correlate(y, x)).argmax()) - (len(x) - 1)
    delays = delay + np.arange(-EQUALIZER_HALF_LENGTH, EQUALIZER_HALF_LENGTH + 1)
    rows = np.arange(max(int(delays[-1]), 0), len(x) + min(int(delays[0]), 0))
    if len(rows) < MIN_SAMPLE_COUNT / 2:
        return np.nan
    delayed = x[rows[:, None] - delays]
    reference = delayed @ np.linalg.lstsq(delayed, y[rows])[0]
    band = _find_occupied_band(x)
    error_power = _compute_band_power(y[rows] - reference, *band)
    return float(100 * np.sqrt(error_power / _compute_band_power(reference, *band)))


def _compute_spectrum(signal: Array) -> tuple[Array, Array]:
    """Return ascending frequencies, and the power spectral density by Welch's method."""
    from scipy.signal import welch

    length = min(len(signal), MAX_SEGMENT_LENGTH)
    overlap = 3 * length // 4
    freq, density = welch(
        signal, 1, "blackmanharris", length, overlap, detrend=False, return_onesided=False
    )
    return np.fft.fftshift(freq), np.fft.fftshift(density)


def _find_occupied_band(x: Array) -> tuple[float, float]:
    """Return the centre and the width of the band that holds OCCUPIED_POWER_FRACTION of `x`."""
    freq, density = _compute_spectrum(x)
    tail = (1 - OCCUPIED_POWER_FRACTION) / 2
    low, high = np.interp(
        [tail, 1 - tail], (np.cumsum(density) - density / 2) / density.sum(), freq
    )
    return float(low + high) / 2, float(high - low)


def _compute_band_power(signal: Array, center: float, bandwidth: float) -> np.float64:
    freq, density = _compute_spectrum(signal)
    return np.float64(density[abs(freq - center) <= bandwidth / 2].sum() / len(freq))
