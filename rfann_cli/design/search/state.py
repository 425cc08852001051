"""The state of the search on one source, fine or coarse: a function of the trials alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.optimizer import rank_margins
from rfann_cli.design.search.merit import Merit
from rfann_cli.design.search.problem import SearchProblem
from rfann_cli.design.search.surrogate import Samples, Surrogate
from rfann_cli.design.search.trials import Purpose, Trial
from rfann_cli.design.search.trust_region import TrustRegion

MAX_SAMPLE_COUNT = 120  # the surrogate is fitted to the designs nearest to the trust region
MIN_DISTANCE = 2e-5  # between two designs, in normalized coordinates
_MIN_RELATIVE_IMPROVEMENT = 0.1  # of the violations, that is significant
# An optimizer seeks out the surrogate's errors, so validation understates them, and their tails are
# heavy. With this fraction of the predicted change added, this many standard errors cover 95%.
_CHANGE_ERROR, _INTERVAL_FACTOR = 0.3, 4.0
_MIN_LOCAL_SCALE = 0.02  # as a fraction of the variation between all designs


@dataclass(frozen=True, eq=False)
class SearchState:
    problem: SearchProblem
    all_trials: Sequence[Trial]
    is_coarse: bool
    gain_tolerance: float
    """The smallest significant gain in an objective, as a fraction of its scale."""

    @cached_property
    def trials(self) -> list[Trial]:
        """The trials of this source that are in the design space."""
        return [
            trial
            for trial in self.all_trials
            if trial.proposal.is_coarse == self.is_coarse
            and self.problem.is_allowed(trial.proposal.design)
        ]

    @cached_property
    def usable_trials(self) -> list[Trial]:
        """The trials of either source that have a result, in the design space or not."""
        return [trial for trial in self.all_trials if trial.margins is not None]

    @property
    def variable_count(self) -> int:
        return len(self.problem.space.variables)

    @property
    def initial_count(self) -> int:
        """The number of results before the first step. The steps reveal the other directions."""
        return max(self.variable_count // 2 + 1, 2)

    @property
    def needs_initial_designs(self) -> bool:
        """Whether there are too few results for a step. Coarse ones count unless they mislead."""
        if not self.has_result.any() or len(self.usable_trials) < self.initial_count:
            return True
        own_count = sum(trial.proposal.is_coarse == self.is_coarse for trial in self.usable_trials)
        return (
            own_count <= self.initial_count
            and own_count < len(self.usable_trials)
            and not self.surrogate.uses_coarse_designs
        )

    @cached_property
    def points(self) -> Array:
        """The normalized coordinates, as (trials, variables)."""
        points = [self.problem.space.to_normalized(each.proposal.design) for each in self.trials]
        return np.reshape(points, (len(points), self.variable_count))

    @cached_property
    def has_result(self) -> Array:
        return np.array([trial.margins is not None for trial in self.trials], bool)

    @cached_property
    def merit(self) -> Merit:
        grid = self.problem.grid
        return Merit(np.array([bool(each.goal.limits) for each in grid.targets]), grid.row_goals)

    @cached_property
    def scales(self) -> Array:
        """The variation of each goal's margins between the designs.

        Until the limits are met, theirs is that of the better half. A limit that poor designs miss
        by far would otherwise count for too little near the end.
        """
        margins = np.array([trial.margins for trial in self.usable_trials])
        scales = self.merit.compute_variations(margins)
        if self.is_feasible:
            return scales
        order = np.argsort(self.merit.compute_costs(margins / scales[self.merit.row_goals]))
        better = margins[order[: max(self.initial_count // 2 + 1, len(order) // 2)]]
        local_scales = np.maximum(self.merit.compute_variations(better), _MIN_LOCAL_SCALE * scales)
        return np.where(self.merit.is_limit, local_scales, scales)

    @cached_property
    def costs(self) -> Array:
        """The cost of each trial; infinite if it has no result."""
        costs = np.full(len(self.trials), np.inf)
        if self.has_result.any():
            costs[self.has_result] = self.merit.compute_costs(self._margins)
        return costs

    @cached_property
    def best_index(self) -> int:
        """The trial with the best objectives of those that meet the limits, or else the nearest."""
        order = rank_margins(self.merit.find_worst_margins(self._margins).T, self.merit.is_limit)
        return int(np.flatnonzero(self.has_result)[order[0]])

    @cached_property
    def is_feasible(self) -> bool:
        """Whether any trial meets the limits."""
        return any(
            trial.margins is not None and (trial.margins[self.merit.is_limit_row] >= 0).all()
            for trial in self.trials
        )

    @property
    def is_met(self) -> bool:
        """Whether a trial meets the limits, and there is no objective to improve."""
        return self.is_feasible and not self.merit.has_objectives

    @cached_property
    def regions(self) -> list[TrustRegion]:
        """The trust region of each restart. The last is the current one."""
        regions = [TrustRegion(self.problem.start)]
        for trial, point, cost in zip(self.trials, self.points, self.costs, strict=True):
            purpose = trial.proposal.purpose
            if purpose in (Purpose.RESTART, Purpose.MODEL) and np.isfinite(cost):
                regions.append(TrustRegion(point))
            is_significant = np.isfinite(cost) and self.is_significant(cost, regions[-1].stall_cost)
            regions[-1].update(point, cost, purpose, is_significant)
        return regions

    @cached_property
    def surrogate(self) -> Surrogate:
        problem, trials = self.problem, self.usable_trials
        designs = np.transpose([trial.proposal.design for trial in trials])
        outputs = np.array([trial.outputs for trial in trials])
        z, center = (
            problem.compute_features(designs),
            self.compute_features(self.regions[-1].center[None]),
        )
        order = np.argsort(np.linalg.norm(z - center, axis=1), kind="stable")
        is_own = np.array([trials[index].proposal.is_coarse == self.is_coarse for index in order])
        own, others = order[is_own][:MAX_SAMPLE_COUNT], order[~is_own][: MAX_SAMPLE_COUNT // 2]
        subsets = [own] if len(own) > 2 or not len(others) else []
        subsets += [np.r_[own, others]] if len(others) else []
        samples = [Samples(designs[:, each], outputs[each], z[each], len(own)) for each in subsets]
        return Surrogate(problem.grid, samples, self.scales, problem.compute_features)

    def predict_worst_margins(self, design: Array) -> Array:
        """Return each goal's worst margin and the half-width of its 95% interval, as (2, goals)."""
        worst = self.merit.find_worst_margins(self.surrogate.predict_margins(design[:, None])[0])[0]
        offsets = self.points[self.has_result] - self.problem.space.to_normalized(design)
        nearest = self.merit.find_worst_margins(self._margins)[
            np.linalg.norm(offsets, axis=1).argmin()
        ]
        errors = np.hypot(
            self.surrogate.estimate_worst_errors(design), _CHANGE_ERROR * (worst - nearest)
        )
        return np.array([worst, _INTERVAL_FACTOR * errors]) * self.scales

    def is_significant(self, cost: float, previous_cost: float) -> bool:
        """Return whether `cost` is a significant improvement on `previous_cost`."""
        if self.merit.has_objectives:
            return cost < previous_cost - self.merit.convert_gain(self.gain_tolerance)
        return cost < (1 - _MIN_RELATIVE_IMPROVEMENT) * previous_cost

    def is_new(self, points: Array) -> Array:
        """Return whether each of `points` differs from every trial."""
        from scipy.spatial.distance import cdist

        distances = cdist(points, self.points, "chebyshev")
        return np.asarray(distances.min(axis=1, initial=1) > MIN_DISTANCE)

    def compute_features(self, points: Array) -> Array:
        return self.problem.compute_features(self.problem.space.build_designs(points.T))

    def compute_violations(self, points: Array) -> Array:
        """Return the inputs' constraints, and one against being nearest to a design that failed."""
        from scipy.spatial.distance import cdist

        violations = self.problem.compute_violations(self.problem.space.build_designs(points.T)).T
        if self.has_result.all() or not self.has_result.any():
            return np.asarray(violations)
        distances = cdist(points, self.points)
        to_success = distances[:, self.has_result].min(axis=1)
        return np.column_stack(
            [violations, to_success - distances[:, ~self.has_result].min(axis=1)]
        )

    @cached_property
    def _margins(self) -> Array:
        """The scaled margins of the trials that have a result."""
        margins = [trial.margins for trial in self.trials if trial.margins is not None]
        return np.asarray(margins / self.scales[self.merit.row_goals])
