"""One invocation of the search on a run: resuming, simulating, recording and reporting progress."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.design.search.history import History
from rfann_cli.design.search.problem import SearchProblem
from rfann_cli.design.search.search import Search
from rfann_cli.design.search.trials import Proposal, Purpose
from rfann_cli.pipeline import added_designs
from rfann_cli.pipeline.refinement import run_extension
from rfann_cli.pipeline.refinement.search_journal import (
    Entry,
    compute_spec_digest,
    read_journal,
    write_journal,
)
from rfann_cli.pipeline.refinement.search_problem import ResultIndex, select_run_inputs
from rfann_cli.pipeline.runs import Run
from rfann_cli.sampling import expand_sweeps
from rfann_cli.sources import Simulator
from rfann_cli.sources.cache.keys import compute_digest
from rfann_cli.sources.simulator import FAILURE_LOG
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.progress import log

Stop = Literal["met", "converged", "budget", "proposed"]
MAX_INITIAL_FAILURES = 5  # in a row, before any result


@dataclass(eq=False)
class SearchSession:
    run: Run
    problem: SearchProblem
    data: Table | None
    """The results of the config's sample, or of its files."""
    is_pareto: bool = False
    journal: list[Entry] = field(default_factory=list)
    proposal_path: Path | None = None
    """The file of the designs that the user is to simulate, once it has been written."""

    _results: dict[Entry, tuple[Array, list[Table]]] = field(default_factory=dict)
    """The simulated design and the results of each entry that is not yet in the history."""

    def __post_init__(self) -> None:
        self.history = History(self.problem)
        self.journal = self._read_valid_entries()

    @property
    def entries(self) -> list[Entry]:
        """The journal's entries for this spec."""
        return [entry for entry in self.journal if entry.spec == self._spec_digest]

    @property
    def run_count(self) -> int:
        """The number of fine solver runs for this spec."""
        return self.count_runs(before_stage=math.inf)

    def count_runs(self, before_stage: float) -> int:
        entries = [entry for entry in self.entries if entry.stage < before_stage]
        return sum(not entry.is_coarse for entry in entries) * self.problem.corner_count

    def load_trials(self) -> None:
        """Add the results in the data, and then the journal's, to the history."""
        unmatched = self._match_data() if self.data else []
        for design, results in unmatched:
            self.history.add_trial(Proposal(design, Purpose.INITIAL), results, stage=None)
        if self.run.config.generate:
            self._simulate_entries(self.journal)
        for entry in self.journal:
            self._record_trial(entry, is_new=False)
        if self.journal:
            log.info("Resuming after %d designs.", len(self.journal))

    def run_stage(self, search: Search, stage: int, max_run_count: int) -> Stop:
        """Continue `search` until it ends, or `run_count` would exceed `max_run_count`."""
        self.history.fill_search(search, stage)
        if any(entry.stage > stage for entry in self.entries):
            return "converged"
        while True:
            allowed_count = (max_run_count - self.run_count) // self.problem.corner_count
            batch_size = min(self._get_batch_size(search), max(allowed_count, 1))
            if not (proposals := search.propose_designs(batch_size)):
                return "met" if search.build_state().is_met else "converged"
            if allowed_count < 1:
                return "budget"
            if not self.run.config.generate:
                self._write_proposals(proposals, stage)
                return "proposed"
            self.simulate_proposals(proposals, stage)
            self.history.fill_search(search, stage)

    def simulate_proposals(self, proposals: Sequence[Proposal], stage: int = 0) -> None:
        entries = self._append_entries(proposals, stage)
        self._simulate_entries(entries)
        for entry in entries:
            self._record_trial(entry, is_new=True)
        # The solver's own outputs are known only now, and are no longer taken for its inputs.
        setups = self._compute_setups()
        for entry in self.journal:
            entry.setup = setups[entry.is_coarse]
        write_journal(self.run.directory, self.journal)
        entries = [entry for entry in self.journal if entry.is_coarse == entries[0].is_coarse]
        if len(entries) >= MAX_INITIAL_FAILURES and all(entry.has_failed for entry in entries):
            raise RfannError(
                f"the first {len(entries)} {'coarse ' * entries[0].is_coarse}designs all failed; "
                f"see the warnings above, and {self.run.directory / FAILURE_LOG}"
            )

    def add_designs_to_run(self) -> None:
        """Make the fine results training data of the run's next model."""
        designs = [
            self._decode_design(entry)
            for entry in self.entries
            if not (entry.is_coarse or entry.has_failed)
        ]
        if designs and self.run.config.generate:
            run_extension.record_new_designs(self.run, self._list_runs(designs))

    @cached_property
    def _spec_digest(self) -> str:
        return compute_spec_digest(self.problem.study.spec, self.is_pareto)

    def _get_batch_size(self, search: Search) -> int:
        source, run_count = self.run.config.generate, self.problem.study.spec.batch
        if not run_count and isinstance(source, Simulator):
            worker_count = concurrency.get_worker_count() if concurrency.is_on_cluster() else 1
            run_count = source.parallel or worker_count
        if not (run_count or source):
            state = search.build_state()
            return max(state.initial_count - len(state.usable_trials), 1)
        return max((run_count or 1) // self.problem.corner_count, 1)

    def _compute_setups(self) -> list[str]:
        """Return what the fine and the coarse results depend on, besides their designs."""
        config = self.run.config
        if not config.generate:
            return [str(len(self.data or ()))] * 2
        run_inputs = select_run_inputs(config, self.problem)
        inputs = [
            f"{name} {name in run_inputs or entry.model_dump_json()}"
            for name, entry in sorted(config.ranges.items())
        ]
        start = self.problem.space.from_normalized(self.problem.start)
        samples, setups = expand_sweeps(config.ranges, self._list_runs([start])), []
        for source in config.generate, config.generate.coarse and config.generate.coarse.source:
            parts = list(inputs)
            if isinstance(source, Simulator):
                parts.append(source.compute_setup_digest())
                parts.append(source.compute_revision(samples, self.run.directory))
            setups.append(compute_digest(parts))
        return setups

    def _read_valid_entries(self) -> list[Entry]:
        """Return the entries whose results would cost no new solver run, and those under way."""
        entries, setups = read_journal(self.run.directory), self._compute_setups()
        source = self.run.config.generate
        if not source:  # without any new result, the last designs are proposed again
            entries = [entry for entry in entries if entry.setup != setups[0]]
        else:
            entries = [entry for entry in entries if entry.setup == setups[entry.is_coarse]]
            # If everything failed, the cause was not the designs.
            sources = {entry.is_coarse for entry in entries if not entry.has_failed}
            sources &= {False, bool(source.coarse)}
            entries = [entry for entry in entries if entry.is_coarse in sources]
        return [entry for entry in entries if np.isfinite(self._decode_design(entry)).all()]

    def _match_data(self) -> list[tuple[Array, list[Table]]]:
        """Assign each entry its design in the data, and return the other designs with results."""
        assert self.data
        index, problem = ResultIndex(self.data, self.problem), self.problem
        designs = list(index.list_designs())
        # A solver's data has the journal's own designs, once they have been added to the run.
        tolerance = 0 if self.run.config.generate else added_designs.MATCH_TOLERANCE
        for entry in (entry for entry in self.journal if not entry.is_coarse):
            design = self._decode_design(entry)
            features = problem.compute_features(np.transpose([design, *designs]))
            distances = np.abs(features[1:] - features[0]).max(axis=1, initial=0)
            if distances.min(initial=1) <= tolerance:
                design = designs.pop(int(distances.argmin()))
                self._results[entry] = design, index.find_results(design)
        return [(design, index.find_results(design)) for design in designs]

    def _append_entries(self, proposals: Sequence[Proposal], stage: int) -> list[Entry]:
        setups = self._compute_setups()
        entries = [
            Entry(
                self.problem.study.describe_design(design),
                purpose,
                is_coarse,
                None if predictions is None or self.is_pareto else predictions.tolist(),
                self._spec_digest,
                stage,
                setups[is_coarse],
            )
            for design, purpose, is_coarse, predictions in proposals
        ]
        self.journal += entries
        write_journal(self.run.directory, self.journal)
        return entries

    def _simulate_entries(self, entries: Sequence[Entry]) -> None:
        for is_coarse in (True, False):
            selected = [e for e in entries if e.is_coarse == is_coarse and not e.has_failed]
            if designs := list(map(self._decode_design, selected)):
                table = run_extension.simulate_designs(
                    self.run, self._list_runs(designs), is_coarse
                )
                index = ResultIndex(table, self.problem)
                for entry, design in zip(selected, designs, strict=True):
                    self._results[entry] = design, index.find_results(design)

    def _record_trial(self, entry: Entry, is_new: bool) -> None:
        design, results = self._results.pop(entry, (self._decode_design(entry), []))
        is_own = entry.spec == self._spec_digest
        predictions = np.array(entry.predictions) if is_own and entry.predictions else None
        proposal = Proposal(design, Purpose(entry.purpose), entry.is_coarse, predictions)
        record = self.history.add_trial(proposal, results, entry.stage if is_own else None)
        entry.has_failed = not results
        if is_new:
            log.info("%s", self.history.format_progress(record))

    def _write_proposals(self, proposals: Sequence[Proposal], stage: int) -> None:
        run_extension.refuse_edited_proposal(self.run)
        inputs = select_run_inputs(self.run.config, self.problem)
        runs = self._list_runs([proposal.design for proposal in proposals])
        self.proposal_path = run_extension.write_proposal(self.run, inputs, runs)
        entries = self._append_entries(proposals, stage)
        del self.journal[-len(entries) :]  # they have not been simulated

    def _decode_design(self, entry: Entry) -> Array:
        """Return the design of `entry`, with NaN for an input or option that no longer exists."""
        model, design = self.problem.study.model, self.problem.space.base.copy()
        for index in self.problem.design_indices:
            column = model.inputs[index]
            design[index] = added_designs.encode_value(
                entry.design.get(column.name), column.options
            )
        return design

    def _list_runs(self, designs: Sequence[Array]) -> Array:
        """Return the distinct solver runs of `designs`, as (runs, inputs that a run takes)."""
        model = self.problem.study.model
        names = select_run_inputs(self.run.config, self.problem)
        runs = self.problem.list_runs(np.transpose(designs)).T.reshape(-1, len(model.inputs))
        runs = runs[:, [model.input_names.index(name) for name in names]]
        return runs[np.sort(np.unique(runs, axis=0, return_index=True)[1])]
