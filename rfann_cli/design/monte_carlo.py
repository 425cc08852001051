"""Monte Carlo yield: the fraction of trials, drawn from the tolerances, that meet all goals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.response import Response, WorstCase
from rfann_cli.utils.progress import report_progress

BLOCK_TRIAL_COUNT = 16_384
PILOT_TRIAL_COUNT = 1000
_COARSE_POINT_COUNT = 13
_SAFETY_FACTOR = 2.0
_TAIL_FRACTION = 0.05
_MAX_STANDARD_DEVIATIONS = 3.0


@dataclass(frozen=True)
class ToleranceDistribution:
    """The distribution of one input about its nominal value: normal or uniform."""

    index: int
    """The index among the model's inputs."""
    scale: float
    """The standard deviation of a normal distribution, or the half-width of a uniform one."""
    is_normal: bool
    is_relative: bool
    """Whether `scale` is a fraction of the nominal value."""
    loadings: tuple[float, ...] = ()
    """Its row of a square root of the correlation matrix; empty if there are no correlations."""

    @property
    def max_deviation(self) -> float:
        """The largest deviation; for a normal distribution, the largest that is likely."""
        return self.scale * (_MAX_STANDARD_DEVIATIONS if self.is_normal else 1)


@dataclass(frozen=True, eq=False)
class Perturbations:
    """Random deviations that apply to any nominal design. Each array is (inputs, trials)."""

    factors: Array
    offsets: Array

    def perturb_design(self, nominal: Array) -> Array:
        """Return the trials `nominal * factors + offsets`, as (inputs, trials)."""
        return nominal[:, None] * self.factors + self.offsets


def draw_perturbations(
    tolerances: Sequence[ToleranceDistribution],
    input_count: int,
    trial_count: int,
    rng: np.random.Generator,
) -> Perturbations:
    from scipy.special import erf

    factors, offsets = np.ones((input_count, trial_count)), np.zeros((input_count, trial_count))
    is_correlated = any(tolerance.loadings for tolerance in tolerances)
    normals = rng.standard_normal((len(tolerances) * is_correlated, trial_count))
    for tolerance in tolerances:
        if is_correlated:  # a Gaussian copula
            scores = np.array(tolerance.loadings) @ normals
            deviations = tolerance.scale * (scores if tolerance.is_normal else erf(scores / 2**0.5))
        elif tolerance.is_normal:
            deviations = tolerance.scale * rng.standard_normal(trial_count)
        else:
            deviations = tolerance.scale * rng.uniform(-1, 1, trial_count)
        if tolerance.is_relative:
            factors[tolerance.index] += deviations
        else:
            offsets[tolerance.index] += deviations
    return Perturbations(factors, offsets)


class TrialResults(NamedTuple):
    """Boolean arrays of the shape (goals, trials)."""

    is_met: Array
    is_certain: Array
    """Whether the magnitude of the margin is at least the model's uncertainty."""
    is_outside: Array
    """Whether the trial is outside the model's domain."""

    @property
    def pass_fraction(self) -> float:
        return float(self.is_met.all(axis=0).mean())


@dataclass(frozen=True, eq=False)
class TrialEvaluator:
    """Evaluates trials on a coarse grid of each band, and on the full grid only where necessary.

    Most trials pass or fail by so much that a few points decide. Pilot trials, evaluated on both
    grids, show by how much the coarse grid can overestimate a margin, and how uncertain the model
    is. A trial whose coarse margin is within _SAFETY_FACTOR times those amounts of zero gets the
    full grid. So do the trials in the distribution's tail, which the pilot samples too sparsely.
    """

    full: Response
    coarse: Response
    lower_thresholds: Array
    upper_thresholds: Array
    """The coarse margins between which a trial gets the full grid, each as (goals, 1)."""

    @classmethod
    def from_pilot(cls, response: Response, pilot_trials: Array) -> Self:
        """Calibrate the thresholds on `pilot_trials`, which are (inputs, trials)."""
        coarse = response.subsample_points(_COARSE_POINT_COUNT)
        cases = response.find_worst_cases(pilot_trials)
        with np.errstate(invalid="ignore"):
            errors = coarse.compute_margins(pilot_trials) - [case.margin for case in cases]
        max_error, max_uncertainty = (
            np.nan_to_num(values).max(axis=1, keepdims=True)
            for values in (errors, _compute_uncertainties(response, cases))
        )
        lower_thresholds = -_SAFETY_FACTOR * max_uncertainty
        upper_thresholds = _SAFETY_FACTOR * (max_error + max_uncertainty)
        return cls(response, coarse, lower_thresholds, upper_thresholds)

    def evaluate_trials(self, trials: Array) -> TrialResults:
        """Return the result of each goal for `trials`, which are (inputs, trials)."""
        coarse_cases = self.coarse.find_worst_cases(trials)
        margins = np.array([case.margin for case in coarse_cases])
        uncertainties = np.zeros_like(margins)
        is_excluded = self.coarse.find_excluded(trials)
        is_marginal = (margins > self.lower_thresholds) & (margins < self.upper_thresholds)
        needs_full_grid = is_marginal.any(axis=0) | _is_in_tail(trials)
        if needs_full_grid.any():
            cases = self.full.find_worst_cases(trials[:, needs_full_grid])
            margins[:, needs_full_grid] = [case.margin for case in cases]
            is_excluded[:, needs_full_grid] = self.full.find_excluded(trials[:, needs_full_grid])
            uncertainties[:, needs_full_grid] = _compute_uncertainties(self.full, cases)
        is_out_of_range = []
        for case in coarse_cases:
            masks = self.full.model.outside(self.full.name_inputs(case.inputs))
            is_out_of_range.append(np.any(list(masks.values()), axis=0))
        return TrialResults(
            is_met=margins >= 0,
            is_certain=np.abs(margins) >= uncertainties,
            is_outside=is_excluded | is_out_of_range,
        )


@dataclass(frozen=True, eq=False)
class MonteCarloYield:
    """The yield of one nominal design. The same `seed` gives the same perturbations."""

    response: Response
    nominal: Array
    tolerances: Sequence[ToleranceDistribution]
    seed: int

    def estimate_yield(self, trial_count: int) -> dict[str, Any]:
        """Return the yield and its 95% interval, with the keys that `--json` prints.

        `sampling_interval` covers the sampling error alone. `interval` also counts as undecided
        the trials whose margin is within the model's uncertainty, or that are outside its domain.
        """
        rng = np.random.default_rng(self.seed)
        totals = np.zeros(4 + len(self.response.targets), int)
        for start in range(0, trial_count, BLOCK_TRIAL_COUNT):
            block_size = min(BLOCK_TRIAL_COUNT, trial_count - start)
            trials = self._draw_trials(block_size, rng)
            is_met, is_certain, is_outside = self._evaluator.evaluate_trials(trials)
            is_certain &= ~is_outside
            passes = is_met.all(axis=0)
            certainly_passes = (is_met & is_certain).all(axis=0)
            possibly_passes = (is_met | ~is_certain).all(axis=0)
            masks = [passes, certainly_passes, possibly_passes, is_outside.any(axis=0), *is_met]
            totals += np.sum(masks, axis=1)
            report_progress("Trials", start + block_size, trial_count)
        pass_count, min_pass_count, max_pass_count, outside_count, *goal_counts = totals.tolist()
        return {
            "yield": pass_count / trial_count,
            "interval": [
                compute_wilson_interval(min_pass_count, trial_count)[0],
                compute_wilson_interval(max_pass_count, trial_count)[1],
            ],
            "sampling_interval": compute_wilson_interval(pass_count, trial_count),
            "trials": trial_count,
            "outside": outside_count / trial_count,
            "goal_yields": [count / trial_count for count in goal_counts],
        }

    def compute_tolerance_gains(self, trial_count: int) -> list[float]:
        """Return the increase in yield from removing each tolerance, all on the same trials."""
        trials = self._draw_trials(trial_count, np.random.default_rng(self.seed))
        baseline, gains = self._evaluator.evaluate_trials(trials).pass_fraction, []
        for tolerance in self.tolerances:
            modified = trials.copy()
            modified[tolerance.index] = self.nominal[tolerance.index]
            gains.append(self._evaluator.evaluate_trials(modified).pass_fraction - baseline)
        return gains

    @cached_property
    def _evaluator(self) -> TrialEvaluator:
        pilot_trials = self._draw_trials(PILOT_TRIAL_COUNT, np.random.default_rng(self.seed))
        return TrialEvaluator.from_pilot(self.response, pilot_trials)

    def _draw_trials(self, trial_count: int, rng: np.random.Generator) -> Array:
        perturbations = draw_perturbations(self.tolerances, len(self.nominal), trial_count, rng)
        return perturbations.perturb_design(self.nominal)


def compute_wilson_interval(success_count: int, trial_count: int) -> list[float]:
    """Return the 95% Wilson score interval of a proportion, which is valid near 0 and 1 too."""
    from scipy.stats import binomtest

    return list(map(float, binomtest(success_count, trial_count).proportion_ci(method="wilson")))


def _is_in_tail(trials: Array) -> Array:
    """Mark the _TAIL_FRACTION of `trials` that is farthest from the mean, after standardizing."""
    varying = trials[np.ptp(trials, axis=1) > 0]
    distances = np.linalg.norm((varying.T - varying.mean(axis=1)) / varying.std(axis=1), axis=1)
    return np.asarray(distances > np.quantile(distances, 1 - _TAIL_FRACTION))


def _compute_uncertainties(response: Response, cases: list[WorstCase]) -> Array:
    """Return the uncertainty at each worst case, as (goals, trials); 0 if the model has none."""
    uncertainties = np.zeros((len(cases), len(cases[0].margin)))
    for row, target, case in zip(uncertainties, response.targets, cases, strict=True):
        if (uncertainty := response.compute_uncertainty(target, case)) is not None:
            row[:] = uncertainty
    return uncertainties
