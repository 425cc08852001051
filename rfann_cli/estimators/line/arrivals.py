"""Delays measured from impulse responses, which need no unwrapped phase and no fit."""

from typing import NamedTuple

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.table import Array
from rfann_cli.estimators.line.data import LineData

BINS_PER_STEP, MAX_BIN_COUNT = 4, 2**15  # of the uniform grid onto which a sweep is rounded
OVERSAMPLING = 4  # time points per period of the bandwidth
PRECURSOR_FRACTION = 0.05  # of the alias period, which counts as negative time
MAX_INSPECTED_DESIGNS = 12
EARLY_ENERGY_FRACTION = 0.15  # a filter reflects more than this at once, in its stopbands
MAX_LUMPED_TURNS = 8.0  # across the band; a lumped circuit needs too many states for more
# The coherence of a transmission that is a pure delay, and of a long one with loss or dispersion.
MIN_PURE_COHERENCE, MIN_LONG_COHERENCE = 0.8, 0.45
MIN_THROUGH_POWER = 0.05
BASIS_TRIAL_COUNT = 20


class Arrival(NamedTuple):
    """The strongest term a exp(-j phase - j (w - center) delay) in each of several sweeps."""

    delay: Array
    phase: Array
    coherence: Array
    """The fraction of the sweep's energy that the term explains."""


def get_frequency_step(omega: Array) -> float:
    return float(np.median(np.diff(omega)))


def compute_impulse_response(omega: Array, traces: Array) -> tuple[Array, Array]:
    """Return times in one alias period, and mean(trace exp(j w time)) as (traces, times)."""
    bandwidth, step = float(np.ptp(omega)), get_frequency_step(omega)
    is_uniform = np.allclose(np.diff(omega), step, rtol=0.01, atol=0)
    bin_width = (
        bandwidth / (len(omega) - 1)
        if is_uniform
        else max(step / BINS_PER_STEP, bandwidth / MAX_BIN_COUNT)
    )
    bins = np.round((omega - omega[0]) / bin_width).astype(int)
    size = 2 ** int(np.ceil(np.log2(OVERSAMPLING * bins[-1])))
    spectrum = np.zeros((len(traces), size), complex)
    np.add.at(spectrum, (slice(None), bins), traces)
    count = round(size * min(1, bin_width / step))
    indices = np.arange(count) - int(PRECURSOR_FRACTION * count) - 1
    times = 2 * np.pi * indices / (size * bin_width)
    response = np.fft.ifft(spectrum, norm="forward")[:, indices] / len(omega)
    return times, response * np.exp(1j * omega[0] * times)


def find_arrivals(omega: Array, traces: Array, center: float) -> Arrival:
    """Return the highest peak in the impulse response of each of `traces`."""
    times, response = compute_impulse_response(omega, traces)
    delays = _locate_peaks(times, abs(response))
    amplitudes = np.mean(traces * np.exp(1j * np.outer(delays, omega - center)), axis=1)
    energies = np.mean(abs(traces) ** 2, axis=1) + np.finfo(float).tiny
    return Arrival(delays, -np.angle(amplitudes), abs(amplitudes) ** 2 / energies)


def _locate_peaks(times: Array, envelopes: Array) -> Array:
    """Return the time of each row's highest value, refined with a parabola."""
    peaks = np.argmax(envelopes, axis=1).clip(1, len(times) - 2)
    before, peak, after = np.take_along_axis(envelopes, peaks[:, None] + [-1, 0, 1], axis=1).T
    curvatures = np.maximum(2 * peak - before - after, np.finfo(float).tiny)
    offsets = np.clip((after - before) / 2, -curvatures, curvatures) / curvatures
    return np.asarray(times[peaks] + offsets * (times[1] - times[0]))


def count_delay_turns(data: LineData) -> float:
    """Return the turns of phase across the band that come from pure delay, in the longer designs.

    That is the time until a part of the response to a port has arrived anywhere. A filter has a
    group delay too, but it reflects at once. So does a mismatched line, which is recognized by a
    transmission that arrives as one pulse. In a narrow band, the turns among designs count too.
    """
    port, turns, pure_delays = int(np.argmax(data.is_known.sum(axis=0))), [], []
    for index in subsample_evenly(data.design_count, MAX_INSPECTED_DESIGNS):
        omega, matrices = data.get_sweep(index)
        traces, turns_per_delay = matrices[:, :, port].T, np.ptp(omega) / (2 * np.pi)
        times, response = compute_impulse_response(omega, traces)
        energy = np.cumsum(np.sum(abs(response) ** 2, axis=0))
        delay = times[np.searchsorted(energy, EARLY_ENERGY_FRACTION * energy[-1])]
        powers = np.mean(abs(traces) ** 2, axis=1) * (np.arange(len(traces)) != port)
        if powers.max() > MIN_THROUGH_POWER:
            (through,), _, (coherence,) = find_arrivals(omega, traces[[np.argmax(powers)]], 0.0)
            is_long = through * turns_per_delay > MAX_LUMPED_TURNS
            if coherence > (MIN_LONG_COHERENCE if is_long else MIN_PURE_COHERENCE):
                delay = through
                pure_delays.append(through)
        turns.append(delay * turns_per_delay)
    design_turns = np.ptp(pure_delays) / (2 * np.pi) if len(pure_delays) == len(turns) else 0
    return float(max(np.quantile(turns, 0.75), min(design_turns, MAX_LUMPED_TURNS)))


def find_line_ends(data: LineData) -> tuple[Array, Array] | None:
    """Return the ports at the near and the far end of each conductor, or None if there are none.

    The ends of a conductor have the strongest transmission. Ports are at opposite ends if their
    coupling arrives with that transmission, and not at once or after twice the delay.
    """
    energy, through_energy = np.zeros((2, data.port_count, data.port_count))
    for index in subsample_evenly(data.design_count, MAX_INSPECTED_DESIGNS):
        omega, matrices = data.get_sweep(index)
        off_diagonal = matrices * (1 - np.eye(data.port_count))
        design_energy = np.mean(abs(off_diagonal) ** 2, axis=0)
        row, column = np.unravel_index(np.argmax(design_energy), design_energy.shape)
        (delay,) = find_arrivals(omega, matrices[None, :, row, column], 0.0).delay
        lags = delay * np.linspace(0.8, 1.2, 41)
        response = np.tensordot(np.exp(1j * np.outer(lags, omega)), off_diagonal, 1) / len(omega)
        energy += design_energy
        through_energy += np.max(abs(response) ** 2, axis=0)
    pairs, remaining = [], energy.copy()
    while remaining.any():
        pair = np.unravel_index(np.argmax(remaining), remaining.shape)
        remaining[pair, :] = remaining[:, pair] = 0
        pairs.append(sorted(pair))
    if 2 * len(pairs) != data.port_count:
        return None
    first, second = np.array(sorted(pairs)).T
    across = through_energy[np.ix_(first, second)]
    alongside = through_energy[np.ix_(first, first)] + through_energy[np.ix_(second, second)]
    agreement, signs = across + across.T - alongside, np.eye(len(pairs))[0]
    while not signs.all():  # orient the conductor that is most strongly coupled to those done
        votes = agreement @ signs
        conductor = np.argmax(np.where(signs == 0, abs(votes), -1))
        signs[conductor] = 1 if votes[conductor] >= 0 else -1
    ends: Array = np.array([first, second])
    ends[:, signs < 0] = ends[::-1, signs < 0]
    return ends[0], ends[1]


def find_mode_patterns(data: LineData, near: Array, far: Array) -> Array:
    """Return the orthogonal (modes, conductors) matrix that best diagonalizes the transmission."""
    indices = subsample_evenly(data.design_count, MAX_INSPECTED_DESIGNS)
    blocks = np.vstack([data.get_sweep(index)[1][:, far][:, :, near] for index in indices])
    blocks = blocks[subsample_evenly(len(blocks), 500)]
    parts = np.vstack([blocks.real, blocks.imag])
    parts = (parts + parts.mT).reshape(len(parts), -1)
    rng, identity = np.random.default_rng(0), np.eye(len(near))
    mixtures = rng.normal(size=(BASIS_TRIAL_COUNT, len(parts))) @ parts
    bases = np.linalg.eigh(mixtures.reshape(-1, *identity.shape)).eigenvectors.mT

    def compute_diagonal_energy(basis: Array) -> float:
        return float(np.sum(abs(np.sum(basis @ blocks * basis, axis=-1)) ** 2))

    basis = max([identity, *bases], key=compute_diagonal_energy)
    # The smoothest pattern comes first, so a pair has its even mode and then its odd mode.
    return np.asarray(basis[np.argsort(np.sum(np.diff(basis) ** 2, axis=1), stable=True)])
