"""A campaign: simulating many designs concurrently, until all are done or too many have failed."""

import itertools
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from rfann_cli.data.table import Table
from rfann_cli.sources.cache.dependencies import Dependency
from rfann_cli.sources.campaign.processes import Supervisor
from rfann_cli.sources.campaign.runner import Failure, Runner
from rfann_cli.sources.campaign.validation import (
    OutputSelector,
    are_identical_curves,
    compare_results,
)
from rfann_cli.sources.designs import Design
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.files import write_text
from rfann_cli.utils.progress import log, report_progress

_MAX_INITIAL_FAILURES = 5
_MAX_IDENTICAL_CURVES = 10
_MAX_PRINTED_FAILURES = 5
_POLL_SECONDS = 0.2  # on Windows, Ctrl-C does not interrupt a wait


class CampaignError(RfannError):
    """Too many designs have failed."""


@dataclass
class Campaign:
    """The state of one campaign. Every mapping is indexed by the design's cache key."""

    runner: Runner
    designs: Mapping[str, Design]
    """They are simulated in the order of their keys, which is pseudorandom."""
    dependencies: Mapping[str, Sequence[Dependency]]
    """The files that must not change during each design's simulation."""
    max_concurrency: int | None
    """None for one simulation per core or cluster worker."""
    max_failure_fraction: float
    failure_log: Path
    output_selector: OutputSelector
    tables: dict[str, Table] = field(default_factory=dict)
    """The valid results, each joined to its design's inputs."""
    raw_results: dict[str, tuple[Design, Table]] = field(default_factory=dict)
    """The designs in `tables`, each with the selected columns as the solver wrote them."""
    failures: dict[str, Failure] = field(default_factory=dict)

    def run(self, previous_keys: Collection[str] | None = None) -> None:
        """Fill `tables` and `failures`, simulating the designs that have no valid cached result.

        `previous_keys` are the designs that an earlier campaign completed. If they are passed, no
        failed design is retried.
        """
        uncached_keys = self._read_cached_results()
        if previous_keys is None:
            # A failure whose result is still accepted, having a wrong sweep, waits to be deleted.
            rejected_keys = [
                key for key in self.failures if not self.runner.get_result_path(key).exists()
            ]
            pending_keys = sorted([*uncached_keys, *rejected_keys])
            for key in rejected_keys:
                del self.failures[key]
        else:
            pending_keys = [key for key in uncached_keys if key in previous_keys]
            for key in set(uncached_keys).difference(previous_keys):
                self.failures[key] = Failure("failed earlier", self.runner.find_log(key))
        log.log(
            logging.INFO if len(self.designs) > 1 else logging.DEBUG,
            "Designs: %d, of which %d are cached and %d to simulate.",
            len(self.designs),
            len(self.tables),
            len(pending_keys),
        )
        try:
            if pending_keys:
                self._simulate_designs(pending_keys)
                self._reject_results(self._compare_results())
        finally:
            self._write_failure_log()
        if stop_reason := self._get_stop_reason(pending_keys):
            raise CampaignError(f"{stop_reason}:\n{self._summarize_failures()}")
        if self.failures:
            log.warning(
                "%d of %d designs failed and are excluded:\n%s",
                len(self.failures),
                len(self.designs),
                self._summarize_failures(),
            )

    def _read_cached_results(self) -> list[str]:
        """Record and validate the cached results, and return the keys that have none."""
        uncached_keys, defects = [], {}
        for key in sorted(self.designs):
            if not (path := self.runner.find_result(key)):
                uncached_keys.append(key)
                continue
            result = self.runner.read_cached_result(path)
            if defect := self.runner.find_defect(self.designs[key], result):
                defects[key] = defect
            else:
                self._record_result(key, result)
        self._reject_results(defects | self._compare_results())
        for key in self.tables:
            self.runner.restore_result(key)
        return uncached_keys

    def _simulate_designs(self, keys: Sequence[str]) -> None:
        start_time = time.monotonic()
        max_concurrency = self.max_concurrency or concurrency.get_worker_count()
        executor_context: AbstractContextManager[Executor] = concurrency.open_executor(
            threads=max_concurrency
        )
        if self.runner.needs_calling_thread:
            max_concurrency, executor_context = 1, concurrency.InlineExecutor()
        queue = itertools.takewhile(lambda _: not self._get_stop_reason(keys), keys)
        report_progress("simulate", 0, len(keys))
        with (
            executor_context as executor,
            closing(Supervisor()) as supervisor,
        ):

            def submit_design(key: str) -> Future[Table | Failure]:
                design, dependencies = self.designs[key], self.dependencies[key]
                return executor.submit(
                    self.runner.simulate_design, key, design, dependencies, supervisor
                )

            outcomes = _map_unordered(submit_design, queue, max_concurrency)
            for done_count, (key, outcome) in enumerate(outcomes, 1):
                if isinstance(outcome, Failure):
                    self.failures[key] = outcome
                else:
                    self._record_result(key, outcome)
                self._reject_identical_curves()
                self._report_progress(done_count, len(keys), time.monotonic() - start_time)

    def _report_progress(self, done_count: int, total_count: int, elapsed_seconds: float) -> None:
        remaining_seconds = elapsed_seconds / done_count * (total_count - done_count)
        status = f"{timedelta(seconds=round(remaining_seconds))} left"
        if self.failures:
            status += f", {len(self.failures)} failed"
        report_progress("simulate", done_count, total_count, status)

    def _record_result(self, key: str, result: Table) -> None:
        design = self.designs[key]
        try:
            self.tables[key] = design.join_result(result, self.runner.uses_sweep)
            self.raw_results[key] = design, self.output_selector.select_columns(design, result)
        except SettingError as error:
            # If other results matched the config's inputs, the error is this design's alone.
            path = self.runner.find_result(key) or self.runner.get_result_path(key)
            if not self.tables:
                remedy = f"if only this simulation is wrong, delete {path}"
                raise SettingError(error.key, f"{error.problem} ({remedy})") from None
            self.failures[key] = Failure(f"{error} (delete this result to simulate it again)", path)

    def _compare_results(self) -> dict[str, str]:
        return compare_results(self.raw_results, self.runner.options.skipped_checks)

    def _reject_results(self, defects: Mapping[str, str]) -> None:
        for key, defect in defects.items():
            self.tables.pop(key, None)
            self.raw_results.pop(key, None)
            self.failures[key] = Failure(defect, self.runner.find_log(key))
            self.runner.reject_result(key)

    def _reject_identical_curves(self) -> None:
        """Detect a solver that ignores its inputs before it has simulated every design."""
        results = self.raw_results
        if len(results) == _MAX_IDENTICAL_CURVES and are_identical_curves(results):
            self._reject_results(self._compare_results())

    def _get_stop_reason(self, pending_keys: Sequence[str]) -> str | None:
        # The first to start, not the first to finish, since failures often finish soonest.
        first_keys = pending_keys[:_MAX_INITIAL_FAILURES]
        if first_keys and not self.tables and all(key in self.failures for key in first_keys):
            if len(self.failures) == len(self.designs):
                return "every design failed"
            if self.max_failure_fraction < 1:
                return f"the first {len(first_keys)} designs all failed"
        if len(self.failures) > self.max_failure_fraction * len(self.designs):
            return (
                f"{len(self.failures)} of {len(self.designs)} designs failed, more than "
                f"generate.max_failures allows ({self.max_failure_fraction:.0%}); finished results "
                "are cached"
            )
        return None

    def _format_failures(self) -> list[str]:
        return [
            f"  {self.designs[key]}: {failure.reason}\n    log: {failure.log_path}"
            for key, failure in sorted(self.failures.items())
        ]

    def _summarize_failures(self) -> str:
        entries = self._format_failures()[:_MAX_PRINTED_FAILURES]
        return "\n".join([*entries, f"  all are listed in {self.failure_log}"])

    def _write_failure_log(self) -> None:
        if self.failures:
            write_text(self.failure_log, "\n".join(self._format_failures()) + "\n")
        else:
            self.failure_log.unlink(missing_ok=True)


def _map_unordered[Result](
    submit: Callable[[str], Future[Result]], keys: Iterator[str], max_concurrency: int
) -> Iterator[tuple[str, Result]]:
    """Yield each key and its result on completion, with at most `max_concurrency` submitted.

    `Executor.map` yields in input order, so one slow simulation would leave the other workers idle.
    """
    running: dict[Future[Result], str] = {}
    while True:
        for key in itertools.islice(keys, max_concurrency - len(running)):
            running[submit(key)] = key
        if not running:
            return
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            yield running.pop(future), future.result()
