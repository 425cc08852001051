"""The search: the trials so far, and the choice of the next designs and their source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.design.search.problem import SearchProblem
from rfann_cli.design.search.proposer import Proposer
from rfann_cli.design.search.state import SearchState
from rfann_cli.design.search.trials import Proposal, Purpose, Trial

GAIN_TOLERANCE = 0.003  # of an objective's variation between the designs
# The coarse source may cost this fraction of the fine runs that it replaces, or of one that it
# checks, up to a number of runs for each.
_INITIAL_COARSE_COST, _MAX_INITIAL_COARSE_RATIO = 0.2, 6
_CHECK_COARSE_COST, _MAX_CHECK_COUNT = 0.4, 4


@dataclass(eq=False)
class Search:
    problem: SearchProblem
    seed: int = 0
    coarse_cost: float | None = None
    """The cost of a coarse run, relative to a fine one; None without a coarse source."""
    gain_tolerance: float = GAIN_TOLERANCE
    trials: list[Trial] = field(default_factory=list)

    def add_trial(self, proposal: Proposal, results: Sequence[Table]) -> None:
        """Record the solver's result at each corner of a design; none if a run failed."""
        trial = Trial(proposal)
        if results:
            self.problem = self.problem.resolve_goals(results[0])
            outputs, margins = self.problem.tabulate_results(proposal.design, results)
            if np.isfinite(outputs).all() and np.isfinite(margins).all():
                trial = Trial(proposal, outputs, margins)
        self.trials.append(trial)

    def build_state(self, is_coarse: bool = False) -> SearchState:
        return SearchState(self.problem, tuple(self.trials), is_coarse, self.gain_tolerance)

    def propose_designs(self, count: int) -> list[Proposal]:
        """Return up to `count` designs to simulate next; none if the search has ended."""
        fine, rng = self.build_state(), np.random.default_rng([self.seed, len(self.trials)])
        if not fine.variable_count:
            return [] if fine.trials else [Proposal(self.problem.space.base, Purpose.INITIAL)]
        if self.coarse_cost is None:
            return Proposer(fine, rng).propose_designs(count)
        coarse, cost = self.build_state(is_coarse=True), self.coarse_cost
        if not fine.trials:
            ratio = np.clip(_INITIAL_COARSE_COST / (cost + 1e-9), 1, _MAX_INITIAL_COARSE_RATIO)
            is_affordable = len(coarse.trials) < ratio * fine.initial_count
            if is_affordable and (proposals := Proposer(coarse, rng).propose_designs(count)):
                return proposals
            if coarse.has_result.any():
                return [Proposal(coarse.trials[coarse.best_index].proposal.design, Purpose.INITIAL)]
        proposals = Proposer(fine, rng).propose_designs(count)
        if proposals and proposals[0].purpose == Purpose.STEP and self._can_afford_check(cost):
            design = proposals[0].design
            is_new = coarse.is_new(self.problem.space.to_normalized(design)[None])[0]
            if is_new and fine.surrogate.uses_coarse_designs:
                return [Proposal(design, Purpose.EXPLORATION, is_coarse=True)]
        return proposals

    def _can_afford_check(self, cost: float) -> bool:
        """Return whether the next fine step may have one more coarse run before it."""
        check_count = [*(each.proposal.is_coarse for each in reversed(self.trials)), False].index(
            False
        )
        return check_count < _MAX_CHECK_COUNT and (check_count + 1) * cost <= _CHECK_COARSE_COST
