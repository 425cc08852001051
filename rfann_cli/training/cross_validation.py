"""Grouped cross-validation: the rows of one design are always in the same fold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.splitting import shuffle_groups
from rfann_cli.data.table import Array, Subset, Table, split_rows_by_group
from rfann_cli.models.base import Model
from rfann_cli.training.problem import Problem
from rfann_cli.training.warm_start import find_seen_rows

FOLD_FRACTION = 0.125  # of the designs
MIN_DESIGN_COUNT = 4  # with fewer designs, rows are held out instead
MAX_VALIDATION_ROWS = 3000


class ValidatedModel(NamedTuple):
    model: Model
    residuals: Array
    """(outputs, rows): scaled prediction minus data while the row was held out, or else NaN."""


def compute_design_error(problem: Problem, model: Model, rows: Table) -> float:
    """Return the mean of each design's RMS error, which one irregular design cannot dominate."""
    outputs, predicted = problem.outputs, model.predict_table(rows)
    residuals = problem.scale_columns(outputs, predicted) - problem.scale_columns(outputs, rows)
    designs = split_rows_by_group(rows.label_groups(problem.group_columns))
    return float(np.mean([problem.compute_rms_error(residuals[:, each]) for each in designs]))


@dataclass(frozen=True)
class GroupKFold:
    """Disjoint folds of a problem's designs. Fold 0 starts with its validation designs."""

    problem: Problem
    seed: int

    @property
    def holds_out_designs(self) -> bool:
        """If False, the folds guide training, but their errors do not apply to new designs."""
        return self.problem.design_count >= MIN_DESIGN_COUNT

    @cached_property
    def groups(self) -> Array:
        """The group index of each row. Groups are held out in the order of their indices."""
        problem, table = self.problem, self.problem.table
        input_names = [column.name for column in problem.inputs]
        groups = table.label_groups(
            problem.group_columns if self.holds_out_designs else input_names
        )
        order = shuffle_groups(table, input_names, groups, np.random.default_rng(self.seed))
        priority = np.ones(len(order))
        priority[groups[table.get_subsets() == Subset.VALIDATION]] = 0
        priority[groups[self._is_seen]] = 2
        return np.argsort(order[np.argsort(priority[order], kind="stable")])[groups]

    @cached_property
    def group_count(self) -> int:
        """The number of groups that may be held out: those new to any warm-start model."""
        return int(self.groups[~self._is_seen].max(initial=-1)) + 1

    @cached_property
    def fold_size(self) -> int:
        """The number of groups in one fold."""
        return max(1, round(FOLD_FRACTION * self.group_count))

    @cached_property
    def fold_indices(self) -> Array:
        """The fold of each row. Groups that fill no whole fold are in further, smaller ones."""
        return self.groups // self.fold_size

    def get_fold(self, fold_index: int) -> Problem:
        """Return the problem with that fold as its validation rows."""
        return self._build_problem(*self.split_rows(fold_index))

    def sample_fold(self, fold_index: int, max_rows: int, rng: np.random.Generator) -> Problem:
        """Return `get_fold(fold_index)` with at most `max_rows` random training rows."""
        training, validation = self.split_rows(fold_index)
        # All networks get the same validation rows, so that their errors are comparable.
        validation = np.random.default_rng(self.seed).permutation(validation)
        return self._build_problem(
            rng.permutation(training)[:max_rows], validation[:MAX_VALIDATION_ROWS]
        )

    def sample_training_set(self, max_rows: int, rng: np.random.Generator) -> Problem:
        """Return the problem with at most `max_rows` rows of all designs, and none held out."""
        return self._build_problem(rng.permutation(len(self.groups))[:max_rows], np.arange(0))

    @cached_property
    def _is_seen(self) -> Array:
        model, table = self.problem.warm_start, self.problem.table
        return find_seen_rows(model, table) if model else np.zeros(len(table), bool)

    def split_rows(self, fold_index: int) -> tuple[Array, Array]:
        """Return the indices of the training rows and of the validation rows."""
        fold_count = self.group_count // self.fold_size
        is_held_out = self.fold_indices == fold_index % fold_count
        return np.flatnonzero(~is_held_out | is_held_out.all()), np.flatnonzero(is_held_out)

    def _build_problem(self, training: Array, validation: Array) -> Problem:
        table = self.problem.table.take(np.concatenate([np.sort(training), np.sort(validation)]))
        subsets = np.repeat([Subset.TRAINING, Subset.VALIDATION], [len(training), len(validation)])
        return replace(self.problem, table=replace(table, subsets=subsets))
