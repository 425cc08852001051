"""Choosing the next designs on one source. `points` are normalized, as (designs, variables)."""

from dataclasses import dataclass

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.search.acquisition import Acquisition
from rfann_cli.design.search.process import Process
from rfann_cli.design.search.state import MAX_SAMPLE_COUNT, MIN_DISTANCE, SearchState
from rfann_cli.design.search.trials import Proposal, Purpose
from rfann_cli.design.search.trust_region import INITIAL_RADIUS

_CANDIDATE_COUNT = 256
_START_CANDIDATE_COUNT = 64  # from which the starts of the acquisition are selected
_CONSTRAINED_CANDIDATE_COUNT = 16_384  # in the whole space, if the constraints allow few designs
_PROMISING_FRACTION = 0.2  # of the candidates, among which exploration chooses
_MAX_FAILURE_COUNT = 2  # of steps, before an exploration
_STALL_ALLOWANCE = 4  # trials without a significant improvement, beyond one for each variable
_GLOBAL_OPTIMISM = 2.0  # in standard errors


@dataclass(frozen=True, eq=False)
class Proposer:
    state: SearchState
    rng: np.random.Generator

    def propose_designs(self, count: int) -> list[Proposal]:
        """Return up to `count` designs; none if the search has ended."""
        state = self.state
        if state.is_met:
            return []
        if state.needs_initial_designs:
            return self._propose_initial_designs(count)
        region = state.regions[-1]
        is_stalled = region.stall_count > state.variable_count + _STALL_ALLOWANCE
        if is_stalled and not state.is_feasible:
            return self._propose_global_designs(Purpose.RESTART, count)
        acquisition = self._build_acquisition(*region.bounds)
        optima = self._find_new_optima(acquisition)
        if state.is_feasible and (is_stalled or not self._has_gain(acquisition, optima[:1])):
            # Before it ends, the search tries any optimistic gain in the whole space.
            purposes = [trial.proposal.purpose for trial in state.trials[-region.stall_count :]]
            if region.stall_count > 1 and Purpose.GLOBAL in purposes:
                return []
            return self._propose_global_designs(Purpose.GLOBAL, count)
        is_step = region.failure_count < _MAX_FAILURE_COUNT or count > 1
        proposals = self._build_batch(
            optima[: int(is_step)], Purpose.STEP, acquisition, optima, count
        )
        return proposals or self._propose_global_designs(Purpose.RESTART, count)

    def _has_gain(self, acquisition: Acquisition, optima: Array) -> bool:
        best_cost = self.state.costs[self.state.best_index]
        return len(optima) > 0 and self.state.is_significant(
            acquisition.compute_costs(optima)[0], best_cost
        )

    def _propose_initial_designs(self, count: int) -> list[Proposal]:
        """Return the start, and then the designs about the best that add the most information."""
        state = self.state
        # Without any result, the search widens until it leaves the designs that fail.
        radius = INITIAL_RADIUS * (1 if state.has_result.any() else 1 + len(state.trials) / 2)
        center = state.regions[-1].center
        lower, upper = (center - radius).clip(0), (center + radius).clip(max=1)
        vertices = np.where(self.rng.random((_CANDIDATE_COUNT, len(center))) < 0.5, lower, upper)
        candidates = self._select_allowed(state.problem.space.round_coordinates(vertices))
        if len(np.unique(candidates, axis=0)) < count:
            candidates = self._select_allowed(self._draw_points(0, 1, _CONSTRAINED_CANDIDATE_COUNT))
        start = self._select_allowed(state.problem.start[None])
        points = self._select_informative(start, candidates[:_CANDIDATE_COUNT], count)
        return [self._build_proposal(point, Purpose.INITIAL) for point in points]

    def _propose_global_designs(self, purpose: Purpose, count: int) -> list[Proposal]:
        """Return the optimistic optimum; for a restart, away from the earlier trust regions."""
        size = self.state.variable_count
        acquisition = self._build_acquisition(np.zeros(size), np.ones(size), _GLOBAL_OPTIMISM)
        optima = self._find_new_optima(acquisition)
        is_informed = len(self.state.trials) > size + 2
        if (
            purpose == Purpose.GLOBAL
            and is_informed
            and not self._has_gain(acquisition, optima[:1])
        ):
            return []
        candidates = np.vstack([optima, self._rank_candidates(acquisition, optima[:0])])
        if purpose == Purpose.RESTART:
            centers = np.array([region.center for region in self.state.regions])
            distances = np.abs(candidates[:, None] - centers).max(axis=2).min(axis=1)
            candidates = candidates[np.argsort(distances < INITIAL_RADIUS, kind="stable")]
        return self._build_batch(candidates[:1], purpose, acquisition, optima, count)

    def _build_batch(
        self, chosen: Array, purpose: Purpose, acquisition: Acquisition, optima: Array, count: int
    ) -> list[Proposal]:
        """Return `chosen`, and then the promising designs that are the most uncertain."""
        points = chosen
        if len(chosen) < count:
            candidates = self._rank_candidates(acquisition, optima)
            promising = candidates[: max(count, int(_PROMISING_FRACTION * len(candidates)))]
            points = self._select_informative(chosen, promising, count)
        return [
            self._build_proposal(point, purpose if index < len(chosen) else Purpose.EXPLORATION)
            for index, point in enumerate(points)
        ]

    def _rank_candidates(self, acquisition: Acquisition, optima: Array) -> Array:
        """Return `optima` and random new designs in the box, in order of predicted cost."""
        points = self._draw_points(acquisition.lower, acquisition.upper, _CANDIDATE_COUNT)
        if not len(candidates := self._select_allowed(np.vstack([optima, points]))):
            return candidates
        return candidates[np.argsort(acquisition.compute_costs(candidates))]

    def _select_informative(self, chosen: Array, candidates: Array, count: int) -> Array:
        """Extend `chosen` to `count` points, by the candidate with the most variance each time."""
        state = self.state
        for point in chosen:
            candidates = _remove_point(candidates, point)
        while len(chosen) < count and len(candidates):
            index = 0
            if len(known := np.vstack([state.points, chosen])[-MAX_SAMPLE_COUNT:]):
                process = Process.from_prior(state.compute_features(known))
                index = int(process.compute_deviations(state.compute_features(candidates)).argmax())
            chosen = np.vstack([chosen, candidates[index]])
            candidates = _remove_point(candidates, chosen[-1])
        return chosen

    def _build_acquisition(self, lower: Array, upper: Array, optimism: float = 0) -> Acquisition:
        state, space = self.state, self.state.problem.space
        lower, upper = space.include_neighbors(state.regions[-1].center, lower, upper)
        return Acquisition(state, lower, upper, optimism)

    def _find_new_optima(self, acquisition: Acquisition) -> Array:
        points = self._draw_points(acquisition.lower, acquisition.upper, _START_CANDIDATE_COUNT)
        optima = acquisition.find_optima(np.vstack([self.state.regions[-1].center, points]))
        return optima[self.state.is_new(optima)]

    def _draw_points(self, lower: Array | float, upper: Array | float, count: int) -> Array:
        points = self.rng.uniform(lower, upper, (count, self.state.variable_count))
        return self.state.problem.space.round_coordinates(points)

    def _select_allowed(self, points: Array) -> Array:
        is_feasible = (self.state.compute_violations(points) <= 0).all(axis=1)
        return points[is_feasible & self.state.is_new(points)]

    def _build_proposal(self, point: Array, purpose: Purpose) -> Proposal:
        state, space, predictions = self.state, self.state.problem.space, None
        design = space.round_discrete(space.build_designs(point[:, None]))[:, 0]
        if state.problem.is_allowed(rounded := space.round_digits(design)):
            design = rounded
        if purpose != Purpose.INITIAL:
            predictions = state.predict_worst_margins(design)
        return Proposal(design, purpose, state.is_coarse, predictions)


def _remove_point(points: Array, point: Array) -> Array:
    return np.asarray(points[np.abs(points - point).max(axis=1) > MIN_DISTANCE])
