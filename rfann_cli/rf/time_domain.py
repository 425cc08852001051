"""The step response of a sweep of one S-parameter."""

import numpy as np

from rfann_cli.data.table import Array

MIN_POINT_COUNT = 16
MAX_MISSING_STEPS = 2  # between DC and the lowest frequency; the response there is extrapolated


def can_compute_step_response(freq: Array) -> bool:
    """Return whether the ascending `freq` has enough points, from near DC."""
    return len(freq) >= MIN_POINT_COUNT and bool(
        freq[0] <= MAX_MISSING_STEPS * freq[-1] / len(freq)
    )


def compute_step_response(freq: Array, s: Array) -> tuple[Array, Array]:
    """Return times in seconds, and the response of `s` to a unit step at time 0.

    A Hann window to the highest frequency gives the step a rise time of about 1 / freq[-1]. The
    times span 1 / (the mean frequency step); a response that lasts longer wraps around.
    """
    grid = np.linspace(0, freq[-1], len(freq) + (freq[0] > 0))
    spectrum = np.interp(grid, freq, s) * np.cos(np.pi / 2 * grid / grid[-1]) ** 2
    impulse = np.fft.irfft(spectrum, 4 * len(grid))
    lead_count = 12  # the window spreads the edge over this many samples before time 0
    impulse = np.roll(impulse, lead_count)
    times = (np.arange(len(impulse)) - lead_count) / (len(impulse) * grid[1])
    return times, np.cumsum(impulse) - impulse / 2
