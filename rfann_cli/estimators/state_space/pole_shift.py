"""Pole-shift continuation: the data at s + sigma, where every pole has sigma more damping.

If a model's sharp resonances do not overlap the data's, the gradient does not lead towards them.
With more damping they overlap, and sigma is then reduced step by step. The values off the frequency
axis come from a rational fit of each design (vector fitting, with complex poles).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.sweeps import Sweeps

POLE_RELOCATION_COUNT = 6
MIN_SHIFTED_POINTS = 24
TAPER_CORNER_FREQUENCY = 0.2  # in units of half the bandwidth


@dataclass(frozen=True, eq=False)
class PoleShift:
    sweeps: Sweeps
    pole_count: int

    @cached_property
    def rational_fits(self) -> list[tuple[Array, Array]]:
        """The poles and residues of each design."""
        designs = zip(self.sweeps.s, self.sweeps.values, self.sweeps.is_in_band, strict=True)
        return [
            _fit_poles(s[mask], values[:, mask], self.pole_count) for s, values, mask in designs
        ]

    def evaluate(self, sigma: float) -> Sweeps:
        """Return the sweeps at s + `sigma`, decimated to that resolution. DC is unchanged."""
        sweeps = self.sweeps.decimate(max(MIN_SHIFTED_POINTS, round(3 / sigma)))
        shifted_s = sweeps.s + sigma * compute_taper(sweeps.s.imag)
        shifted_values = [
            (_build_basis(s, poles) @ residues).T
            for s, (poles, residues) in zip(shifted_s, self.rational_fits, strict=True)
        ]
        values = np.where(sweeps.is_in_band[:, None], np.array(shifted_values), sweeps.values)
        return replace(sweeps, s=shifted_s, values=values)


def compute_taper(frequencies: Array) -> Array:
    """Return the factor on sigma. It is 0 at DC, to preserve the low decades of a wide band."""
    factors: Array = np.minimum(1, frequencies / TAPER_CORNER_FREQUENCY)
    return factors


def _fit_poles(s: Array, values: Array, pole_count: int) -> tuple[Array, Array]:
    """Vector-fit the (entries, frequencies) `values` with stable poles common to all entries.

    Return the poles, and the residues as (poles + 1, entries) with the constant term last.
    """
    pole_count = min(pole_count, len(s) // 2)
    poles = np.quantile(s.imag, (np.arange(pole_count) + 0.5) / max(pole_count, 1)) * 1j
    poles -= compute_taper(poles.imag) * np.ptp(s.imag) / (2 * pole_count + 1)
    for _ in range(POLE_RELOCATION_COUNT if pole_count else 0):
        basis = _build_basis(s, poles)
        q, weighted = np.linalg.qr(basis).Q, values[:, :, None] * basis
        projected = (weighted - q @ (q.conj().T @ weighted)).reshape(-1, pole_count + 1)
        weight_residues = np.linalg.lstsq(projected[:, :-1], -projected[:, -1])[0]
        zeros = np.linalg.eigvals(np.diag(poles) - weight_residues)
        poles = 1j * zeros.imag - np.maximum(abs(zeros.real), 1e-9)
    return poles, np.linalg.lstsq(_build_basis(s, poles), values.T)[0]


def _build_basis(s: Array, poles: Array) -> Array:
    """Return the partial fractions 1 / (s - pole) and a constant, as (frequencies, poles + 1)."""
    return np.column_stack([1 / (s[:, None] - poles), np.ones(len(s))])
