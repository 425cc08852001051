"""Selecting a topology on one design, and continuing its fit to every other design.

The error has a local minimum for each turn of phase, so every fit starts from measured delays.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.line.candidates import Chain, Layout, Peak
from rfann_cli.estimators.line.data import Samples
from rfann_cli.estimators.line.objective import (
    LinearMap,
    LineObjective,
    compute_residuals,
    find_delays,
    find_roots,
)
from rfann_cli.estimators.line.topology import Topology
from rfann_cli.models.line_network import LineNetwork
from rfann_cli.training.budget import DeadlineExceeded, get_active_budget

TARGET_LOSS = 8e-8  # an RMS error of 0.02% of full scale, at which a network stops growing
# The factors by which the loss must fall: to adopt a larger network, and to try a larger one still.
MIN_GAIN, MIN_STEP_GAIN = 1.6, 1.15
COEFFICIENT_PENALTY = 0.015  # on log(loss), for each coefficient
ALL_PASS_PENALTY = 0.5  # a section passes the edges of a pulse early, so other elements come first
MAX_GROWTH_STEPS, MAX_ROUGH_FAILURES, MAX_BEATEN_STEPS = 16, 2, 3
ROUGH_LOSS = 2e-4  # an error of 1%; above it, one more element may not help until another joins it
MAX_RELEASE_LOSS = 1e-2  # up to which freeing a star's feeds is tried
TRIAL_STEPS, FULL_STEPS, CONTINUATION_STEPS = 12, 40, 10
BAND_FRACTIONS = (0.15, 0.4)  # the lower parts of a band from DC, which are fitted first
OUTLIER_RATIO = 6.0  # of a design's loss to the median
PROXIMITY = 3e-5  # the L2 strength that keeps the redundant coefficients of a fit at their start
ATTEMPT_COUNT = 3


class DesignFit(NamedTuple):
    topology: Topology
    loss: float

    @property
    def score(self) -> float:
        loss = max(self.loss, TARGET_LOSS / 4)
        penalty = ALL_PASS_PENALTY * self.topology.modes.all_pass_count
        return float(np.log(loss) + penalty + COEFFICIENT_PENALTY * len(self.topology.coefficients))


def compute_loss(network: LineNetwork, coefficients: Array, samples: Samples) -> float:
    loss = float(np.mean(abs(compute_residuals(network, coefficients, samples)) ** 2)) / 4
    return loss if np.isfinite(loss) else np.inf


def fit_design(
    network: LineNetwork,
    start: Array,
    samples: Samples,
    max_steps: int,
    l2_strength: float = 1e-12,
    free_indices: Array | None = None,
) -> tuple[Array, float]:
    """Return one design's coefficients and loss. `l2_strength` ties its elements to `start`."""
    indices = np.arange(len(start)) if free_indices is None else free_indices
    strengths = l2_strength * ~np.isin(indices, find_delays(network))
    linear_map = LinearMap(start[None], indices, np.ones((1, len(indices))))
    objective = LineObjective(network, [samples], linear_map, strengths)
    changes = objective.minimize(np.zeros(len(indices)), max_steps, tolerance=0.03)
    (coefficients,) = linear_map.compute_coefficients(changes)
    coefficients = np.where(find_roots(network), abs(coefficients), coefficients)
    return coefficients, compute_loss(network, coefficients, samples)


def select_first_design(layout: Layout) -> int:
    """Return the most central of the longer designs, whose loss and dispersion show best."""
    delays, designs = layout.arrivals.delay.sum(axis=1), layout.data.scaled_designs
    distances = np.linalg.norm(designs - designs.mean(axis=0), axis=1)
    return int(np.argmin(np.where(delays >= np.quantile(delays, 0.6), distances, np.inf)))


@dataclass(frozen=True, eq=False)
class TopologySearch:
    """Greedy growth of a network that fits one design."""

    layout: Layout
    design_index: int
    samples: Samples
    rng: np.random.Generator

    def run(self, topology: Topology, rival_loss: float) -> DesignFit:
        """Return the best of the networks that result from adding the best extension repeatedly.

        If another search has reached a low `rival_loss`, this one gives up unless it soon fits too.
        """
        if isinstance(self.layout, Chain) and not self.layout.data.is_band_pass:
            for fraction in BAND_FRACTIONS:
                low_band = self.samples.truncate(max(round(fraction * len(self.samples.s)), 8))
                topology = self._fit(topology, TRIAL_STEPS, low_band).topology
        best = current = self._refine(DesignFit(topology, np.inf))
        failure_count = 0
        for step in range(MAX_GROWTH_STEPS):
            is_rough = current.loss > ROUGH_LOSS
            is_beaten = is_rough and rival_loss < ROUGH_LOSS and step >= MAX_BEATEN_STEPS
            has_stalled = failure_count > (MAX_ROUGH_FAILURES if is_rough else 0)
            if (
                best.loss < TARGET_LOSS
                or is_beaten
                or has_stalled
                or get_active_budget().is_expired
            ):
                break
            peak = self._find_peak(current.topology)
            extensions = self.layout.generate_extensions(
                current.topology, self.design_index, peak, self.rng
            )
            fits = [self._fit(each, TRIAL_STEPS, self.samples, is_rough) for each in extensions]
            # A junction that reflects almost nothing has no position that other designs share.
            trials = [
                fit
                for fit in fits
                if is_rough
                or fit.loss * MIN_GAIN < current.loss
                or fit.topology.sections == current.topology.sections
            ]
            extended = self._refine(min(trials, key=lambda trial: trial.score))
            failure_count = 0 if extended.loss * MIN_STEP_GAIN < current.loss else failure_count + 1
            current = extended
            if current.loss * MIN_GAIN < best.loss:
                best = current
        return best

    def _refine(self, start: DesignFit) -> DesignFit:
        """Fit to convergence. A star's feeds would absorb a large error, so they start fixed."""
        if start.topology.core_indices is not None and start.loss > ROUGH_LOSS:
            start = self._fit(start.topology, FULL_STEPS, self.samples, is_core_only=True)
            if start.loss > MAX_RELEASE_LOSS:
                return start
            released = self._fit(start.topology, FULL_STEPS, self.samples)
            return released if released.loss < ROUGH_LOSS else start
        return self._fit(start.topology, FULL_STEPS, self.samples)

    def _fit(
        self, topology: Topology, max_steps: int, samples: Samples, is_core_only: bool = False
    ) -> DesignFit:
        free_indices = topology.core_indices if is_core_only else None
        coefficients, loss = fit_design(
            topology.build_network(),
            topology.coefficients,
            samples,
            max_steps,
            free_indices=free_indices,
        )
        return DesignFit(topology.with_coefficients(coefficients), loss)

    def _find_peak(self, topology: Topology) -> Peak:
        residuals = compute_residuals(topology.build_network(), topology.coefficients, self.samples)
        squares, omega = np.sum(abs(residuals) ** 2, axis=0), self.samples.s.imag
        width = np.trapezoid(squares, omega) / (4 * squares.max())
        return Peak(omega[np.argmax(squares)], min(width, 0.3 * topology.modes.half_bandwidth))


class Continuation:
    """Fits each design from the nearest one that is done, so that all share one gauge."""

    def __init__(
        self, layout: Layout, first_index: int, first: DesignFit, samples: list[Samples]
    ) -> None:
        self.layout, self.topology, self.samples = layout, first.topology, samples
        self.network, designs = first.topology.build_network(), layout.data.scaled_designs
        self.delay_indices, self.first_index = find_delays(self.network), first_index
        self.distances = np.linalg.norm(designs[:, None] - designs, axis=-1)
        self.coefficients = np.tile(first.topology.coefficients, (len(designs), 1))
        self.losses = np.full(len(designs), np.inf)
        self.losses[first_index] = first.loss

    def run(self, report_progress: Callable[[float], None]) -> None:
        is_pending = np.arange(len(self.losses)) != self.first_index
        while is_pending.any():
            distances = self.distances[:, ~is_pending].min(axis=1)
            target = int(np.argmin(np.where(is_pending, distances, np.inf)))
            self._fit_target(target)
            is_pending[target] = False
            report_progress(1 - is_pending.mean())
        for outlier in np.flatnonzero(self.losses > self._get_outlier_loss()):
            self._fit_target(int(outlier))  # again, now that it has more neighbors

    def set_phases(self, phases: Array) -> None:
        """Adopt (designs, lines) `phases`, which differ from the fitted ones by half turns.

        Half a turn in one feed alone is equivalent to other signs in the core. The few designs
        whose core has such signs are fitted again.
        """
        indices = self.delay_indices[:, 1]
        changes: Array = phases - self.coefficients[:, indices]
        first: Array = changes[:, :1]
        differences: Array = changes - first
        cosines: Array = np.cos(differences)
        signs = np.sign(cosines)
        majority = np.where(signs.sum(axis=0) < 0, -1, 1)
        self.coefficients[:, indices] = phases + np.pi * (majority < 0)
        is_flipped = np.any(signs != majority, axis=1)
        for target in np.flatnonzero(is_flipped):
            source = np.argmin(np.where(is_flipped, np.inf, self.distances[target]))
            start = self._replace_delays(
                self.coefficients[source], self.coefficients[target, self.delay_indices]
            )
            self.coefficients[target], self.losses[target] = fit_design(
                self.network,
                start,
                self.samples[target],
                FULL_STEPS,
                PROXIMITY,
            )

    def _get_outlier_loss(self) -> float:
        return OUTLIER_RATIO * max(
            float(np.median(self.losses[np.isfinite(self.losses)])), TARGET_LOSS
        )

    def _fit_target(self, target: int) -> None:
        outlier_loss = self._get_outlier_loss()
        sources = np.flatnonzero(
            (self.losses <= outlier_loss) & (np.arange(len(self.losses)) != target)
        )
        sources = sources[np.argsort(self.distances[target, sources])]
        starts = [self._list_starts(int(source), target) for source in sources[:ATTEMPT_COUNT]]
        if not np.isfinite(self.losses[target]):
            self.coefficients[target] = starts[0][0]  # in case the deadline passes
        if get_active_budget().is_expired:
            return
        with suppress(DeadlineExceeded):
            for attempt, alternatives in enumerate(starts):
                if not attempt:
                    alternatives.extend(self._regress_starts(sources, target, alternatives))
                start = self._scan_delays(self._select_start(alternatives, target), target)
                steps = CONTINUATION_STEPS * (2 if attempt else 1)
                coefficients, loss = fit_design(
                    self.network, start, self.samples[target], steps, PROXIMITY
                )
                if loss < self.losses[target]:
                    self.coefficients[target], self.losses[target] = coefficients, loss
                if loss <= outlier_loss:
                    break

    def _list_starts(self, source: int, target: int) -> list[Array]:
        topology = self.topology.with_coefficients(self.coefficients[source])
        alternatives = self.layout.generate_delays(topology, source, target)
        return [self._replace_delays(self.coefficients[source], delays) for delays in alternatives]

    def _regress_starts(self, sources: Array, target: int, starts: list[Array]) -> list[Array]:
        """Return a linear extrapolation from the nearest `sources`, also with measured delays."""
        designs = self.layout.data.scaled_designs
        sources = sources[: 3 * (designs.shape[1] + 1)]
        if len(sources) < designs.shape[1] + 2:
            return []
        features = np.c_[np.ones(len(sources)), designs[sources] - designs[target]]
        prediction = np.linalg.lstsq(features, self.coefficients[sources], rcond=0.03)[0][0]
        measured = [
            self._replace_delays(prediction, start[self.delay_indices]) for start in starts[:2]
        ]
        return [prediction, *measured]

    def _scan_delays(self, start: Array, target: int) -> Array:
        for changes in self.layout.generate_delay_changes(self.topology):
            alternatives = (
                self._replace_delays(start, start[self.delay_indices] + change)
                for change in changes
            )
            start = self._select_start([start, *alternatives], target)
        return start

    def _select_start(self, starts: Iterable[Array], target: int) -> Array:
        return min(
            starts, key=lambda start: compute_loss(self.network, start, self.samples[target])
        )

    def _replace_delays(self, coefficients: Array, delays: Array) -> Array:
        result = coefficients.copy()
        result[self.delay_indices] = delays
        return result
