"""Training ensemble members in parallel, within the cost budget and the deadline of a search."""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.model_selection.cost import estimate_gradient_cost
from rfann_cli.model_selection.members import Member, TrainingJob
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.cross_validation import GroupKFold
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency, progress

CANDIDATES_PER_ROW = 10  # rows that importance sampling chooses among, for each that it takes
MIN_PARALLEL_COST = 6.0  # below this, starting worker processes costs more than they save
MIN_REMAINING_FRACTION = 0.1  # of the cost budget, that each later phase gets
TRAINING_TIME_FRACTION = 0.95  # of the time left; the rest is for assembling the model


@dataclass
class EnsembleTrainer:
    """A context manager, which owns the worker processes."""

    folds: GroupKFold
    trainer: Trainer
    cost_budget: float
    """The cost units of the whole search; see `cost`."""
    spent_cost: float = 0.0
    is_timed_out: bool = False
    _seeds: Iterator[int] = field(default_factory=itertools.count)
    _exit_stack: ExitStack = field(default_factory=ExitStack)
    _executor: Executor | None = None

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(concurrency.single_threaded_blas)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()
        if label := self.trainer.progress_label:
            progress.report_progress(label, 1, 1)

    @property
    def remaining_cost(self) -> float:
        return max(self.cost_budget - self.spent_cost, MIN_REMAINING_FRACTION * self.cost_budget)

    @property
    def problem(self) -> Problem:
        return self.folds.problem

    def limit_remaining_cost(self, cost: float) -> None:
        self.cost_budget = min(self.cost_budget, self.spent_cost + cost)

    def count_parameters(self, architecture: Architecture) -> int:
        return architecture.build_network(self.problem, self.trainer.create_rng()).parameter_count

    def create_member(self, architecture: Architecture, fold_index: int) -> Member:
        """Return an untrained member with a new seed."""
        seed = next(self._seeds)
        network = architecture.build_network(self.problem, self._create_rng(seed))
        regularization = self.problem.loss.regularisation or "bayesian"
        return Member(architecture, network, fold_index, seed, 0, regularization)

    def train_members(
        self,
        members: Sequence[Member],
        gradient_count: float,
        row_count: int,
        message: str,
        hold_out: bool = True,
    ) -> list[Member]:
        """Give each member `gradient_count` gradient evaluations on `row_count` sampled rows.

        With `hold_out`, a member's fold is used to score it. `message` describes the progress.
        """
        used_rows = min(row_count, len(self.problem.table))
        costs = [
            gradient_count * estimate_gradient_cost(member.network.parameter_count, used_rows)
            for member in members
        ]
        executor = self._get_executor()
        wave_count = math.ceil(len(members) / (concurrency.get_worker_count() if executor else 1))
        time_fraction = TRAINING_TIME_FRACTION * sum(costs) / max(self.remaining_cost, sum(costs))
        seconds = time_fraction * self.trainer.budget.seconds_left / wave_count
        trainer = replace(self.trainer, progress_label=None).with_gradient_count(gradient_count)
        jobs = [
            TrainingJob(
                member,
                self._sample_problem(member, CANDIDATES_PER_ROW * row_count, hold_out),
                trainer,
                row_count,
                self.problem.target_count,
                seconds,
            )
            for member in members
        ]
        trained = []
        self._report_progress(message)
        results = executor.map(TrainingJob.run, jobs) if executor else map(TrainingJob.run, jobs)
        for member, cost in zip(results, costs, strict=True):
            trained.append(member)
            self.spent_cost += cost
            self.is_timed_out |= member.stop_reason is StopReason.MAX_SECONDS
            self._report_progress(message)
        return trained

    def _sample_problem(self, member: Member, max_rows: int, hold_out: bool) -> Problem:
        rng = self._create_rng(member.seed)
        if hold_out:
            return self.folds.sample_fold(member.fold_index, max_rows, rng)
        return self.folds.sample_training_set(max_rows, rng)

    def _get_executor(self) -> Executor | None:
        """Return the worker processes, started on first use; None if they would not save time."""
        saves_time = concurrency.get_worker_count() > 1 and self.cost_budget > MIN_PARALLEL_COST
        if not self._executor and (saves_time or concurrency.is_on_cluster()):
            self._executor = self._exit_stack.enter_context(concurrency.open_executor())
        return self._executor

    def _create_rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([self.trainer.seed, seed])

    def _report_progress(self, message: str) -> None:
        if label := self.trainer.progress_label:
            fraction = min(self.spent_cost / self.cost_budget, 0.999)
            progress.report_progress(label, fraction, 1, message)
