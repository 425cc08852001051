"""Every simulated design with its goals' outcomes: the results and progress of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.design import pareto
from rfann_cli.design.formatting import format_difference
from rfann_cli.design.optimizer import compute_scale, rank_margins
from rfann_cli.design.search.problem import SearchProblem
from rfann_cli.design.search.search import Search
from rfann_cli.design.search.trials import Proposal, Purpose
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.units import format_quantity

Results = dict[str, Any]
_SIMULATED_KEYS = ("value", "at", "margin", "met")


class Record(NamedTuple):
    proposal: Proposal
    results: Sequence[Table]
    outcomes: list[Results]
    """Each goal's, with the keys that `--json` prints; empty if the design failed."""
    stage: int | None
    """None if the design was not proposed for this spec."""
    number: int
    """Its number among this spec's designs from the same source; 0 if `stage` is None."""

    @property
    def is_met(self) -> bool:
        return bool(self.outcomes) and all(outcome["met"] for outcome in self.outcomes)


@dataclass(eq=False)
class History:
    problem: SearchProblem
    records: list[Record] = field(default_factory=list)

    def add_trial(self, proposal: Proposal, results: Sequence[Table], stage: int | None) -> Record:
        outcomes = []
        if results:
            self.problem = self.problem.resolve_goals(results[0])
            outcomes = self.problem.evaluate_goals(proposal.design, results)
        if not all(np.isfinite(outcome["value"]) for outcome in outcomes):
            outcomes = []
        number = 0
        if stage is not None:
            number = 1 + sum(
                each.number > 0 and each.proposal.is_coarse == proposal.is_coarse
                for each in self.records
            )
        self.records.append(Record(proposal, results, outcomes, stage, number))
        return self.records[-1]

    def fill_search(self, search: Search, stage: int) -> None:
        """Give `search` the records up to `stage` that it lacks. Others' steps are only data."""
        records = [record for record in self.records if (record.stage or 0) <= stage]
        for record in records[len(search.trials) :]:
            purpose = record.proposal.purpose if record.stage == stage else Purpose.INITIAL
            search.add_trial(record.proposal._replace(purpose=purpose), record.results)

    def list_gains(self, before_stage: int) -> Array:
        """Return the objectives of the earlier stages' designs that meet the limits."""
        records = self._list_feasible_records()
        return self._compute_gains([each for each in records if (each.stage or 0) < before_stage])

    def format_progress(self, record: Record) -> str:
        """Return one line with the number of `record`, its margins, and the best design so far."""
        label = f"{'Coarse run' if record.proposal.is_coarse else 'Run'} {record.number}"
        if not record.outcomes:
            return f"{label}: {'a goal has no value' if record.results else 'failed'}"
        line = f"{label}: {_format_outcomes(record.outcomes)}"
        if not (best := self._find_best(self.records, record.proposal.is_coarse)) or best is record:
            return f"{line}; the best so far"
        name = f"run {best.number}" if best.number else "an earlier design"
        return f"{line}; best is {name}: {_format_outcomes(best.outcomes)}"

    def confirm_design(self, design: Array, model_results: Results) -> Results | None:
        """Return `model_results` with the simulated outcomes, if `design` meets the goals."""
        record, indices = self.records[-1], self.problem.design_indices
        if not (record.is_met and np.array_equal(record.proposal.design[indices], design[indices])):
            return None
        goals = [
            goal | {"simulated": {key: outcome[key] for key in _SIMULATED_KEYS}}
            for goal, outcome in zip(model_results["goals"], record.outcomes, strict=True)
        ]
        history = self._describe_records()
        return model_results | {"met": True, "confirmed": True, "goals": goals, "history": history}

    def build_results(self, is_pareto: bool, is_pending: bool) -> Results:
        """Return the keys that `--json` prints. With `is_pending`, there need be no result yet."""
        study, best = self.problem.study, self._find_best(self.records, is_coarse=False)
        if not (self.records or is_pending) and study.model.constraints:
            raise self.problem.make_infeasible_error()
        if not (best or is_pending):
            raise RfannError(
                "no design within the ranges and constraints has given a value for every goal"
            )
        results = {
            "met": bool(best and best.is_met),
            "confirmed": bool(best and best.is_met),
            **(self._describe_design(best) if best else {"design": {}, "goals": []}),
            "units": {column.name: column.unit for column in study.model.inputs},
            "history": self._describe_records(),
            "coarse_simulations": self.problem.corner_count
            * sum(record.number > 0 and record.proposal.is_coarse for record in self.records),
        }
        if is_pareto:
            records = self._list_feasible_records()
            indices: Any = pareto.find_front(self._compute_gains(records)) if records else []
            results["front"] = [
                self._describe_design(records[i]) | {"confirmed": True} for i in indices
            ]
        return results

    def _list_valid_records(self, records: Sequence[Record], is_coarse: bool) -> list[Record]:
        return [
            record
            for record in records
            if record.outcomes
            and record.proposal.is_coarse == is_coarse
            and self.problem.is_allowed(record.proposal.design)
        ]

    def _list_feasible_records(self) -> list[Record]:
        return [each for each in self._list_valid_records(self.records, False) if each.is_met]

    def _compute_gains(self, records: Sequence[Record]) -> Array:
        directions = np.array([target.goal.direction for target in self.problem.grid.targets])
        values = [[outcome["value"] for outcome in record.outcomes] for record in records]
        return (np.reshape(values, (-1, len(directions))) * directions)[:, directions != 0]

    def _find_best(self, records: Sequence[Record], is_coarse: bool) -> Record | None:
        if not (records := self._list_valid_records(records, is_coarse)):
            return None
        return records[self._rank_records(records)[0]]

    def _rank_records(self, records: Sequence[Record]) -> Array:
        """Return indices in order of limit violation, and then of objectives or least margin."""
        is_limit = np.array([bool(target.goal.limits) for target in self.problem.grid.targets])
        margins = np.zeros((len(records), len(is_limit)))
        margins[:, ~is_limit] = self._compute_gains(records)
        margins[:, is_limit] = [
            [each["margin"] for each in record.outcomes if each["margin"] is not None]
            for record in records
        ]
        return rank_margins(
            margins.T / np.array([[compute_scale(row)] for row in margins.T]), is_limit
        )

    def _describe_design(self, record: Record) -> Results:
        goals = [
            outcome | {"simulated": {key: outcome[key] for key in _SIMULATED_KEYS}}
            for outcome in record.outcomes
        ]
        return {
            "design": self.problem.study.describe_design(record.proposal.design),
            "goals": goals,
        }

    def _describe_records(self) -> list[Results]:
        """Return the `history` key: this spec's designs, with what was predicted for each."""
        history = []
        for record in (record for record in self.records if record.number):
            design, purpose, is_coarse, predictions = record.proposal
            goals = [{key: each[key] for key in ("value", "margin")} for each in record.outcomes]
            if goals and predictions is not None:
                for goal, target, (margin, half_width) in zip(
                    goals, self.problem.grid.targets, predictions.T.tolist(), strict=True
                ):
                    predicted = margin * (target.goal.direction or 1)
                    goal |= {"predicted": predicted, "uncertainty": half_width}
            history.append(
                {
                    "number": record.number,
                    "source": "coarse" if is_coarse else "fine",
                    "purpose": str(purpose),
                    "design": self.problem.study.describe_design(design),
                    "failed": not record.outcomes,
                    "met": record.is_met,
                    "goals": goals,
                }
            )
        return history


def _format_outcomes(outcomes: Sequence[Results]) -> str:
    """Return the limits' margins, and then the objectives' values."""
    margins = [
        ("+" if outcome["met"] else "") + format_difference(outcome["margin"], outcome["unit"])
        for outcome in outcomes
        if outcome["margin"] is not None
    ]
    values = [
        format_quantity(each["value"], each["unit"]) for each in outcomes if each["margin"] is None
    ]
    parts = {"margin": margins, "objective": values}
    return ", ".join(
        f"{name}{'s' * (len(texts) > 1)} {', '.join(texts)}"
        for name, texts in parts.items()
        if texts
    )
