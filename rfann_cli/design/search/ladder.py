"""The reflection of coupled resonators, as a continued fraction behind a delay.

    S(s) = exp(-j delay s) (c + b1 / (s - a1 - b2 / (s - a2 - ...)))

`s` is the normalized frequency, from -1 to 1. For a chain of resonators, a is each one's detuning
and b the square of each coupling. These follow a filter's dimensions almost linearly, whereas S
itself, its poles and its polynomials do not.

`curves` are (curves, entries, points): the reflection, and then transmissions with the same poles.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array

MAX_ORDER = 12
_MAX_STRUCTURE_COUNT = 3
_MAX_FIT_ERROR, _EXACT_FIT_ERROR = 0.05, 1e-4  # RMS, in S
_DELAY_OFFSETS = np.linspace(-1.5, 0.1, 9)  # from the smallest group delay at a sweep's ends
_ZOOM_COUNT = 3
_REWEIGHTING_COUNT = 3


class Structure(NamedTuple):
    order: int
    delay: float


class Ladder(NamedTuple):
    """The coefficients of several curves."""

    constants: Array
    """(curves,)"""
    detunings: Array
    """(curves, order)"""
    couplings: Array
    """(curves, order)"""

    def evaluate(self, s: Array) -> tuple[Array, Array]:
        """Return the continued fraction and its monic denominator, each as (curves, points)."""
        fraction = np.zeros((len(self.constants), len(s)), complex)
        denominator = np.ones_like(fraction)
        for detuning, coupling in zip(self.detunings.T[::-1], self.couplings.T[::-1], strict=True):
            divisor = s - detuning[:, None] - fraction
            fraction = coupling[:, None] / divisor
            denominator *= divisor
        return self.constants[:, None] + fraction, denominator


def normalize_frequency(freq: Array) -> Array:
    """Map ascending `freq` to -1..1: by the band-pass transform if it spans under two octaves."""
    s = freq - freq[0] * freq[-1] / freq if freq[-1] < 4 * freq[0] else freq
    return np.asarray(2 * (s - s[0]) / (s[-1] - s[0]) - 1)


def identify_structures(s: Array, curves: Array) -> Iterator[Structure]:
    """Yield the lowest orders that fit `curves`, each with the delay that fits them best."""
    ends = curves[:, 0, [1, -1]] / curves[:, 0, [0, -2]]
    max_delay = np.min(-np.angle(ends) / np.diff(s)[[0, -1]])
    structure_count = 0
    for order in range(1, min(MAX_ORDER, len(s) - 3) + 1):
        delays = max(max_delay, 0) + _DELAY_OFFSETS
        for _ in range(_ZOOM_COUNT):
            shifted = curves * np.exp(1j * np.outer(delays, s))[:, None, None]
            errors = _fit_denominators(s, shifted.reshape(-1, *curves.shape[1:]), order)[1]
            errors = errors.reshape(len(delays), -1).mean(axis=1)
            delay, error = delays[errors.argmin()], errors.min()
            if error > 2 * _MAX_FIT_ERROR:
                break
            delays = delay + (delays[1] - delays[0]) * np.linspace(-0.6, 0.6, 7)
        if error < _MAX_FIT_ERROR:
            yield Structure(order, float(delay))
            structure_count += 1
        if error < _EXACT_FIT_ERROR or structure_count == _MAX_STRUCTURE_COUNT:
            return


def fit_ladder(s: Array, curves: Array, order: int) -> Ladder:
    """Fit a rational function to each of `curves`, and expand it by Euclid's algorithm."""
    powers, upper = np.vander(s, order + 1), _fit_denominators(s, curves, order)[0]
    upper = upper / upper[:, :1]
    basis, triangle = np.linalg.qr(powers / (upper @ powers.T)[..., None])
    numerators = np.linalg.solve(triangle, basis.conj().mT @ curves[:, 0, :, None])[..., 0]
    lower = (numerators - numerators[:, :1] * upper)[:, 1:]
    detunings, couplings = np.empty((2, len(curves), order), complex)
    for index in range(order):
        couplings[:, index] = lower[:, 0]
        lower = lower / lower[:, :1]
        remainder = np.pad(lower[:, 1:], ((0, 0), (0, 1))) - upper[:, 1:]
        detunings[:, index] = remainder[:, 0]
        upper, lower = lower, (remainder - remainder[:, :1] * lower)[:, 1:]
    return Ladder(numerators[:, 0], detunings, couplings)


def _fit_denominators(s: Array, curves: Array, order: int) -> tuple[Array, Array]:
    """Return each curve's denominator, highest power first, and the RMS error of its fit.

    This is the Sanathanan-Koerner iteration, with numerators of the same order.
    """
    powers, weights = np.vander(s, order + 1), np.ones((len(curves), len(s)))
    for _ in range(_REWEIGHTING_COUNT):
        weighted_powers: Array = powers * weights[..., None]
        basis, triangle = np.linalg.qr(weighted_powers)
        products = curves[..., None] * basis[:, None]
        residuals = products - basis[:, None] @ (basis.mT[:, None] @ products)
        residuals = residuals.reshape(len(curves), -1, order + 1)
        eigenvalues, eigenvectors = np.linalg.eigh(residuals.conj().mT @ residuals)
        coefficients = np.linalg.solve(triangle, eigenvectors[..., :1])[..., 0]
        magnitudes = np.abs(coefficients @ powers.T)
        weights = 1 / np.maximum(magnitudes, 1e-9 * magnitudes.max(axis=1, keepdims=True))
    return coefficients, np.sqrt(np.abs(eigenvalues[:, 0]))
