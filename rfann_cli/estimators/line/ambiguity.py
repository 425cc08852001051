"""Unwrapping a phase that turns many times between designs, by integer least squares.

The true phase is Gaussian a priori: a linear function of given features, plus noise. Designs are
taken in the order of their conditional variance, and a beam search keeps the most probable turns.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array

BEAM_WIDTH = 300
MAX_TURN_COUNT = 30  # on either side of a design's conditional mean
OFFSET_DEVIATION = 30.0  # in rad; the phase has an unknown constant
NOISE_DEVIATIONS = (0.03, 0.2, 0.6)  # in rad
# The phase delay differs from the group delay by these fractions: on average, and among designs.
INDEX_DEVIATIONS = [(0.003, 0.0), (0.3, 0.0), (0.3, 0.003), (0.3, 0.03)]
ALIAS_LOG_RATIO = 4.0  # a solution within this of the best one is not excluded by the data


class Unwrapping(NamedTuple):
    phases: Array
    evidence: float
    """The log of the data's probability, over that of random phases."""
    is_aliased: bool
    """Whether other turns explain the data as well, as they do on a regular grid of designs."""


def unwrap_line_phases(
    phases: Array, period: float, group_phases: Array, designs: Array
) -> Unwrapping:
    """Unwrap (lines, designs) `phases`, which are known up to multiples of `period`.

    The other lines are unwrapped relative to the first, since a difference has fewer turns.
    """
    first = _unwrap_line_phase(phases[0], period, group_phases[0], designs)
    others = [
        _unwrap_line_phase(phase - phases[0], period, group - group_phases[0], designs)
        for phase, group in zip(phases[1:], group_phases[1:], strict=True)
    ]
    return Unwrapping(
        first.phases + np.array([0 * first.phases, *(each.phases for each in others)]),
        min(each.evidence for each in [first, *others]),
        any(each.is_aliased for each in [first, *others]),
    )


def _unwrap_line_phase(
    phases: Array, period: float, group_phases: Array, designs: Array
) -> Unwrapping:
    """Unwrap `phases`, which without dispersion are `group_phases` plus a constant."""

    def generate_features() -> Iterator[Array]:
        shapes = list_shapes(designs, 0.3)
        for mean_deviation, shape_deviation in INDEX_DEVIATIONS:
            varying = shape_deviation * group_phases[:, None] * shapes
            yield np.c_[mean_deviation * group_phases, varying, 0.3 * shapes]

    result = unwrap_phases(phases - group_phases, period, generate_features())
    return result._replace(phases=result.phases + group_phases)


def list_shapes(designs: Array, curvature: float) -> Array:
    """Return the scaled inputs, and their products in pairs times `curvature`, as columns."""
    pairs = itertools.combinations_with_replacement(designs.T, 2)
    return np.column_stack([designs, *(curvature * first * second for first, second in pairs)])


def unwrap_phases(phases: Array, period: float, priors: Iterable[Array]) -> Unwrapping:
    """Return the most probable result of all `priors`: features with standard normal weights."""
    covariances = [
        features @ features.T + OFFSET_DEVIATION**2 + noise**2 * np.eye(len(phases))
        for features in priors
        for noise in NOISE_DEVIATIONS
    ]
    results = [_search_turns(phases, period, covariance) for covariance in covariances]
    return max(results, key=lambda result: result.evidence)


def _search_turns(phases: Array, period: float, covariance: Array) -> Unwrapping:
    count = len(phases)
    # Each row is a hypothesis: the phases of the designs that are done, and the others' means.
    means, costs, is_pending = np.zeros((1, count)), np.zeros(1), np.ones(count, bool)
    for step in range(count):
        index = np.argmin(np.where(is_pending, covariance.diagonal(), np.inf))
        variance, is_pending[index] = covariance[index, index], False
        reach = min(int(3 * np.sqrt(variance) / period) + 1, MAX_TURN_COUNT) if step else 0
        nearest = (phases[index] - means[:, index] + period / 2) % period - period / 2
        errors = nearest[:, None] + period * np.arange(-reach, reach + 1)
        totals = costs[:, None]
        if step:  # the first design only fixes the constant
            totals = totals + (errors**2 / variance + np.log(2 * np.pi * variance / period**2)) / 2
        kept = np.argsort(totals, axis=None)[:BEAM_WIDTH]
        gains = covariance[index] / variance
        means = means[kept // errors.shape[1]] + np.outer(errors.flat[kept], gains)
        costs = totals.flat[kept]
        explained: Array = np.outer(gains, gains * variance)
        covariance = covariance - explained
    turns = np.round((means - phases) / period)
    rivals = turns[costs < costs[0] + ALIAS_LOG_RATIO] - turns[0]
    is_aliased = bool(np.any(np.ptp(rivals, axis=1) > 0))
    return Unwrapping(phases + period * turns[0], -float(costs[0]), is_aliased)
