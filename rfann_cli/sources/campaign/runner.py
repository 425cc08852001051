"""Simulating one design: its working directories, its retries and its files in the cache."""

import itertools
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from rfann_cli.data.table import Table
from rfann_cli.sources.cache import get_results_directory
from rfann_cli.sources.cache.dependencies import Dependency, require_unchanged
from rfann_cli.sources.campaign.processes import SimulationError, Supervisor
from rfann_cli.sources.campaign.validation import Check, find_defect
from rfann_cli.sources.designs import Design
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import atomic_write

LOG_NAME = "run.log"

_LOG_TAIL_BYTES = 400


class Failure(NamedTuple):
    reason: str
    log_path: Path


@dataclass(frozen=True)
class RunOptions:
    timeout: float | None
    """In seconds, for each attempt."""
    retry_count: int
    thread_count: int | None
    """The threads of each simulation, or None for all cores of the cluster's worker."""
    skipped_checks: Collection[Check]


@dataclass(frozen=True)
class Runner(ABC):
    """Simulates any design of one setup. It is pickled to run on a cluster's worker."""

    cache_directory: Path
    result_suffix: str
    uses_sweep: bool
    """Whether the simulator receives the sweep points."""
    options: RunOptions
    needs_calling_thread: ClassVar[bool] = False
    """Whether the designs must run one by one, in the thread that runs the campaign."""

    @abstractmethod
    def run_attempt(self, design: Design, work_directory: Path, supervisor: Supervisor) -> Path:
        """Simulate in `work_directory`; return the result file or raise SimulationError."""

    @abstractmethod
    def read_result(self, path: Path) -> Table:
        """Return the result file at `path` as a table in SI units."""

    def simulate_design(
        self, key: str, design: Design, dependencies: Sequence[Dependency], supervisor: Supervisor
    ) -> Table | Failure:
        """Simulate `design` with retries, and cache its result under `key` before returning it."""
        # A cluster repeats the tasks of a lost worker, even those that had finished.
        if self.get_result_path(key).exists():
            return self.read_cached_result(self.get_result_path(key))
        attempt_count, was_repeated = 0, False
        while attempt_count <= self.options.retry_count:
            attempt_count += 1
            signatures = require_unchanged(dependencies)
            work_directory = self._create_work_directory(key)
            log_path = work_directory / LOG_NAME
            try:
                result_path = self.run_attempt(design, work_directory, supervisor)
                result = self._read_new_result(result_path)
            except SimulationError as error:
                failure = Failure(append_last_log_line(str(error), log_path), log_path)
                continue
            # A file that was rewritten may have had another content while the solver read it.
            if require_unchanged(dependencies) != signatures and not was_repeated:
                attempt_count, was_repeated = attempt_count - 1, True
                continue
            defect = self.find_defect(design, result)
            cached_path = self._get_rejected_path(key) if defect else self.get_result_path(key)
            with atomic_write(cached_path) as temporary_path:
                shutil.copyfile(result_path, temporary_path)
            if not defect:
                return result
            failure = Failure(defect, log_path)
        return failure

    def find_defect(self, design: Design, result: Table) -> str | None:
        return find_defect(design, result, self.uses_sweep, self.options.skipped_checks)

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables of a simulation, which limit its threads."""
        # The libraries fall back on OMP_NUM_THREADS, so the user's value of it applies to all.
        if "OMP_NUM_THREADS" in os.environ:
            return dict(os.environ)
        thread_count = self.options.thread_count or concurrency.get_core_count()
        return concurrency.get_thread_environment(thread_count) | dict(os.environ)

    def get_result_path(self, key: str) -> Path:
        """Return the path at which the result of `key` is cached, unless it was rejected."""
        return get_results_directory(self.cache_directory) / f"{key}{self.result_suffix}"

    def find_result(self, key: str) -> Path | None:
        """Return the cached result file of `key`, whether it passed validation or not."""
        paths = (self.get_result_path(key), self._get_rejected_path(key))
        return next(filter(Path.exists, paths), None)

    def find_log(self, key: str) -> Path:
        """Return the log of the last attempt at `key`, or the cache directory if there is none."""
        log_paths = (directory / LOG_NAME for directory in self._iterate_work_directories(key))
        return [self.cache_directory, *itertools.takewhile(Path.exists, log_paths)][-1]

    def read_cached_result(self, path: Path) -> Table:
        try:
            return self.read_result(path)
        except RfannError as error:
            remedy = f"if the cached result {path.name} is damaged, delete it to simulate it again"
            raise RfannError(f"{error}; {remedy}") from error

    def import_result(self, key: str, other_cache_directory: Path) -> None:
        """Copy the result of `key` from another cache, if it is there and readable."""
        target_path = self.get_result_path(key)
        source_path = get_results_directory(other_cache_directory) / target_path.name
        if source_path.exists():
            with suppress(RfannError), atomic_write(target_path) as temporary_path:
                self.read_result(source_path)
                shutil.copyfile(source_path, temporary_path)

    def reject_result(self, key: str) -> None:
        _move_if_exists(self.get_result_path(key), self._get_rejected_path(key))

    def restore_result(self, key: str) -> None:
        """Undo `reject_result`, unless `key` has an accepted result."""
        if not self.get_result_path(key).exists():
            _move_if_exists(self._get_rejected_path(key), self.get_result_path(key))

    def _get_rejected_path(self, key: str) -> Path:
        return self.cache_directory / "rejected" / f"{key}{self.result_suffix}"

    def _read_new_result(self, path: Path) -> Table:
        try:
            return self.read_result(path)
        except RfannError as error:
            raise SimulationError(str(error).replace(f"{path.parent}{os.sep}", "")) from error

    def _iterate_work_directories(self, key: str) -> Iterator[Path]:
        """Yield the working directory of attempt 1, 2, ... at `key`, without end."""
        return (self.cache_directory / "work" / f"{key}-{number}" for number in itertools.count(1))

    def _create_work_directory(self, key: str) -> Path:
        """Return a new directory, so that an attempt cannot read or overwrite an earlier one's."""
        directories = self._iterate_work_directories(key)
        while True:
            directory = next(directories)
            with suppress(FileExistsError):
                directory.mkdir(parents=True)
                return directory


def append_last_log_line(message: str, log_path: Path) -> str:
    """Return `message` and the last line of the log, if any, which usually states the error."""
    if not log_path.exists():
        return message
    with log_path.open("rb") as file:
        file.seek(max(0, log_path.stat().st_size - _LOG_TAIL_BYTES))
        lines = file.read().decode(errors="replace").strip().splitlines()
    if not lines:
        return message
    return f"{message}: {''.join(filter(str.isprintable, lines[-1].strip()))}"


def _move_if_exists(source_path: Path, target_path: Path) -> None:
    target_path.parent.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        source_path.replace(target_path)
