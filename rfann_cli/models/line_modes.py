"""Uniform lines, one for each propagating mode, that are causal and passive for any coefficients.

With impedances relative to that of the lossless line, a mode has the total immittances

    Z = delay (s + sum_k a_k^2 phi_k(s)),    Y = delay (s + sum_k b_k^2 psi_k(s)),

where each phi and psi is a positive sum of terms s / (s + pole), and so is positive real. The
line's S matrix is then multiplied by all-pass sections, for dispersion that no loss explains, and
in a band far from DC by a phase shifter. Neither has a magnitude above 1 in the right half-plane.

s is j at the highest frequency of the data, so a delay is the phase at that frequency, in rad.
The constants here give the stored coefficients their meaning, so they are part of the file format.
"""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.utils.settings import Settings

LEAK = 1e-9  # added to s, so that the line's impedance is finite at DC
MIN_DELAY = 1e-3
LOSS_POLES = np.r_[0, np.logspace(-5, 1, 13)]
"""The pole at 0 gives a constant: the resistance or conductance at DC."""
SHIFTER_POLES = np.tan(np.pi / 8 * np.array([1, 3]))
"""Relative to the band's center, where their all-pass functions are maximally near quadrature."""


def _build_loss_basis(exponents: list[float], poles: list[float]) -> Array:
    """Return weights on LOSS_POLES for a constant, power laws and single relaxations.

    Each row has a real part of 1 at s = j.
    """
    laws = np.c_[np.zeros(len(exponents)), LOSS_POLES[1:] ** np.c_[exponents]]
    # The last pole also supplies the in-band loss of all higher ones, a geometric series.
    laws[:, -1] /= 1 - (LOSS_POLES[-1] / LOSS_POLES[-2]) ** (np.array(exponents) - 2)
    weights = np.vstack([LOSS_POLES == 0, laws, np.isclose(LOSS_POLES, np.c_[poles])])
    return np.asarray(weights / (weights @ (1 / (1 + LOSS_POLES**2)))[:, None])


# The exponent 0.5 is the skin effect, and 1 a constant loss tangent. The rest corrects them.
SERIES_BASIS = _build_loss_basis([0.5, 0.75], [0.01, 0.1, 1])
SHUNT_BASIS = _build_loss_basis([1], [0.1, 1])


class ModeCoefficients[T](NamedTuple):
    """The parts of a line's coefficients, in their order."""

    delay: T
    phase: T
    """The total phase lag at the band's center; empty without a phase shifter."""
    series: T
    shunt: T
    widths: T
    """For each all-pass section, log(damping / half the bandwidth)."""
    detunings: T
    """For each all-pass section, (frequency - center) / half the bandwidth."""


class Modes(Settings):
    """The form that all lines of a network share."""

    lowest: float
    """The lowest frequency of the band, relative to the highest."""
    loss_scale: float
    """The factor on a^2 and b^2, such that 1 is about a neper for a typical delay."""
    has_shifter: bool = False
    all_pass_count: int = 0

    @property
    def center(self) -> float:
        return (1 + self.lowest) / 2

    @property
    def half_bandwidth(self) -> float:
        return (1 - self.lowest) / 2

    @cached_property
    def slices(self) -> ModeCoefficients[slice]:
        sizes = [1, self.has_shifter, len(SERIES_BASIS), len(SHUNT_BASIS)]
        ends = np.cumsum([0, *sizes, self.all_pass_count, self.all_pass_count]).tolist()
        return ModeCoefficients(*(slice(*pair) for pair in itertools.pairwise(ends)))

    @property
    def coefficient_count(self) -> int:
        return int(self.slices.detunings.stop)

    def split_coefficients(self, coefficients: Array) -> ModeCoefficients[Array]:
        return ModeCoefficients(*(coefficients[..., part] for part in self.slices))

    def compute_immittances(self, coefficients: Array, s: Array) -> tuple[Array, Array]:
        """Return Z and Y, for `coefficients` (..., coefficients) and `s` (..., frequencies)."""
        parts, s = self.split_coefficients(coefficients), s + LEAK
        delay, terms = np.hypot(parts.delay, MIN_DELAY), _compute_loss_terms(s)
        return (
            delay * (s + self._sum_losses(parts.series, SERIES_BASIS, terms)),
            delay * (s + self._sum_losses(parts.shunt, SHUNT_BASIS, terms)),
        )

    def compute_propagation(self, coefficients: Array, s: Array) -> tuple[Array, Array]:
        """Return the total propagation constant, with the filters' unwrapped phase, and Zc."""
        root_z, root_y = np.sqrt(self.compute_immittances(coefficients, s))
        poles, s_row = self._compute_all_pass_poles(coefficients), s[..., None, :]
        denominators: Array = (s_row - poles) * (s_row - poles.conj())
        lags: Array = np.angle(denominators)  # from 0 to pi for positive frequencies
        gamma = root_z * root_y + 2j * lags.sum(axis=-2)
        if self.has_shifter:
            parts = self.split_coefficients(coefficients)
            rotation = 1j * (parts.phase - self.center * parts.delay)
            gamma += rotation - np.log(self._compute_shifter(coefficients, s)[0] * np.exp(rotation))
        return gamma, root_z / root_y

    def compute_reflections(self, coefficients: Array, s: Array) -> Array:
        """Return S11 + S21 and S11 - S21 of each line, as (2, ..., frequencies)."""
        mismatch, transmission, _ = _solve_line(*self.compute_immittances(coefficients, s))
        poles = self._compute_all_pass_poles(coefficients)
        shifter, _, _ = self._compute_shifter(coefficients, s)
        factor = shifter * _compute_all_pass(poles, s[..., None, :])
        return np.asarray(factor * (mismatch + transmission) / (1 + mismatch * transmission))

    def differentiate_reflections(self, coefficients: Array, s: Array) -> Array:
        """Return the derivatives of `compute_reflections` by each coefficient and then by s.

        The result is (2, ..., coefficients + 1, frequencies).
        """
        parts, (z, y) = (
            self.split_coefficients(coefficients),
            self.compute_immittances(coefficients, s),
        )
        mismatch, transmission, gamma = _solve_line(z, y)
        poles, s_row = self._compute_all_pass_poles(coefficients), s[..., None, :]
        all_pass = _compute_all_pass(poles, s_row)
        shifter, shifter_by_angle, shifter_by_s = self._compute_shifter(coefficients, s)
        denominator = 1 + mismatch * transmission
        unshifted = all_pass * (mismatch + transmission) / denominator
        scale = shifter * all_pass * (1 - mismatch**2) / denominator**2
        by_log_gamma, by_log_impedance = (
            -scale * transmission * gamma,
            scale * (1 - transmission**2) / 2,
        )
        delay = np.hypot(parts.delay, MIN_DELAY)
        by_series = (by_log_gamma + by_log_impedance) * delay / (2 * z)
        by_shunt = (by_log_gamma - by_log_impedance) * delay / (2 * y)

        terms = _compute_loss_terms(s + LEAK)
        slopes = terms * (1 - terms) / (s_row + LEAK)
        by_pole, by_conjugate = (2 * s_row / (s_row**2 - q**2) for q in (poles, poles.conj()))
        all_pass_by_s = -np.sum(2 * poles / (s_row**2 - poles**2), axis=-2)
        all_pass_by_s -= np.sum(2 * poles.conj() / (s_row**2 - poles.conj() ** 2), axis=-2)
        reflections, by_angle = shifter * unshifted, unshifted * shifter_by_angle
        by_s = (
            by_series * (1 + self._sum_losses(parts.series, SERIES_BASIS, slopes))
            + by_shunt * (1 + self._sum_losses(parts.shunt, SHUNT_BASIS, slopes))
            + reflections * all_pass_by_s
            + unshifted * shifter_by_s
        )
        factor = 2 * self.loss_scale
        rows = [
            (by_log_gamma * parts.delay / delay**2 - self.center * by_angle)[..., None, :],
            *[by_angle[..., None, :]] * self.has_shifter,
            by_series[..., None, :] * (factor * parts.series[..., None] * (SERIES_BASIS @ terms)),
            by_shunt[..., None, :] * (factor * parts.shunt[..., None] * (SHUNT_BASIS @ terms)),
            reflections[..., None, :] * (by_pole + by_conjugate) * poles.real,
            reflections[..., None, :] * (by_pole - by_conjugate) * (1j * self.half_bandwidth),
            by_s[..., None, :],
        ]
        return np.concatenate(rows, axis=-2)

    def _sum_losses(self, roots: Array, basis: Array, terms: Array) -> Array:
        weights = self.loss_scale * roots**2 @ basis
        return np.asarray(weights[..., None, :] @ terms)[..., 0, :]

    def _compute_all_pass_poles(self, coefficients: Array) -> Array:
        """Return one pole of each section, as (..., sections, 1)."""
        parts = self.split_coefficients(coefficients)
        offsets = self.half_bandwidth * (1j * parts.detunings - np.exp(parts.widths))
        return np.asarray(1j * self.center + offsets)[..., None]

    def _compute_shifter(self, coefficients: Array, s: Array) -> tuple[Array, Array, Array]:
        """Return the phase shifter's response, and its derivatives by its angle and by s.

        With all-pass functions A and B in quadrature, the response is
        -A B cos(angle) + (B^2 - A^2) sin(angle) / 2, which is exp(-j angle) in the band.
        """
        if not self.has_shifter:
            return np.ones(1), np.zeros(1), np.zeros(1)
        parts, poles = self.split_coefficients(coefficients), self.center * SHIFTER_POLES
        angle = parts.phase - self.center * parts.delay
        a, b = ((pole - s) / (pole + s) for pole in poles)
        log_a_by_s, log_b_by_s = (2 * pole / (s**2 - pole**2) for pole in poles)
        in_phase, quadrature, cosine, sine = -a * b, (b**2 - a**2) / 2, np.cos(angle), np.sin(angle)
        return (
            cosine * in_phase + sine * quadrature,
            cosine * quadrature - sine * in_phase,
            cosine * in_phase * (log_a_by_s + log_b_by_s)
            + sine * (b**2 * log_b_by_s - a**2 * log_a_by_s),
        )


def _compute_loss_terms(s: Array) -> Array:
    """Return s / (s + pole), as (..., poles, frequencies)."""
    s_row: Array = s[..., None, :]
    poles: Array = LOSS_POLES[:, None]
    terms: Array = s_row / (s_row + poles)
    return terms


def _solve_line(z: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return the reflection coefficient of the line's impedance, +-exp(-gamma), and gamma."""
    root_z, root_y = np.sqrt(z), np.sqrt(y)
    gamma = root_z * root_y
    transmission = np.exp(-gamma)
    return (root_z - root_y) / (root_z + root_y), np.array([transmission, -transmission]), gamma


def _compute_all_pass(poles: Array, s: Array) -> Array:
    sections = (s + poles) * (s + poles.conj()) / ((s - poles) * (s - poles.conj()))
    return np.asarray(sections.prod(axis=-2))
