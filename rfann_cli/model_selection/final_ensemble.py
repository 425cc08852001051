"""Training the ensemble of the selected architecture.

Pairs of members are first trained with one fold held out, which selects the regularization and
estimates the error. Then all members continue on every design.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfann_cli.estimators.ensemble import ripple
from rfann_cli.estimators.ensemble.aggregation import compute_median_pairwise_distance
from rfann_cli.estimators.ensemble.fold_ensemble import FoldEnsemble
from rfann_cli.io.formatting import format_count
from rfann_cli.model_selection import cost
from rfann_cli.model_selection.ensemble_trainer import EnsembleTrainer
from rfann_cli.model_selection.members import (
    Member,
    compute_median_loss_ratio,
    requires_early_stopping,
)
from rfann_cli.model_selection.regularization_schedule import (
    MIN_GRADIENT_COUNT,
    RegularizationSchedule,
)

MIN_MEMBER_COUNT, MAX_MEMBER_COUNT = 4, 12  # unless `model.members` is set
# A member's gradient evaluations, relative to the estimate: before more members are added, and at
# most with the default effort.
TARGET_TRAINING_RATIO, MAX_TRAINING_RATIO = 1.4, 2
WARM_UP_FRACTION = 1 / 3  # of a member's gradient evaluations
# With this ratio of validation loss to training loss under a fixed L2 strength, the error comes
# from too few designs, and the final training is only a short refit.
DATA_LIMITED_LOSS_RATIO, REFIT_GRADIENT_COUNT = 2.0, 800
MAX_EVALUATION_ROWS = 30_000
DISTANCE_SCALE_RATIO = 3  # times the median distance, which members reach near the range's ends
RIPPLE_LOSS_RATIO = 0.9  # that a larger ripple correction must reach on the validation rows


class Ensemble(NamedTuple):
    members: list[Member]
    final: FoldEnsemble
    """The members after training on every design."""
    folds: list[FoldEnsemble]
    """Each fold's members, before they were trained on that fold."""


def count_affordable_members(trainer: EnsembleTrainer, parameter_count: int) -> int:
    """Return the even number of members that the remaining budget can train well."""
    member_cost = cost.estimate_training_cost(parameter_count, len(trainer.problem.table))
    pair_count = int(trainer.remaining_cost / (2 * TARGET_TRAINING_RATIO * member_cost))
    return int(np.clip(2 * pair_count, MIN_MEMBER_COUNT, MAX_MEMBER_COUNT))


def add_members(trainer: EnsembleTrainer, members: Sequence[Member], count: int) -> list[Member]:
    """Return `count` members, two for each fold: `members`, then new ones of their architecture."""
    fold_count, architecture = max(1, count // 2), members[0].architecture
    existing = list(members[:fold_count])
    indices = range(len(existing), count)
    return existing + [trainer.create_member(architecture, i % fold_count) for i in indices]


def train_ensemble(trainer: EnsembleTrainer, members: Sequence[Member], effort: float) -> Ensemble:
    """Spend the remaining budget on `members`: first on their folds, then on every design."""
    weight_count, table_rows = members[0].network.parameter_count, len(trainer.problem.table)
    member_budget = trainer.remaining_cost / len(members)
    # A surplus goes mostly to more steps, since few importance-sampled rows are enough.
    surplus = max(1, member_budget / cost.estimate_training_cost(weight_count, table_rows))
    row_count = min(table_rows, round(cost.estimate_required_rows(weight_count) * surplus**0.25))
    gradient_cost = cost.estimate_gradient_cost(weight_count, row_count)
    gradient_count = min(
        member_budget / gradient_cost,
        MAX_TRAINING_RATIO * max(1, effort) * cost.estimate_gradient_evaluations(weight_count),
    )
    members, gradient_count = _train_on_folds(trainer, members, gradient_count, row_count)
    gradient_count = min(gradient_count, trainer.remaining_cost / len(members) / gradient_cost)
    final_members = trainer.train_members(
        members, gradient_count, row_count, "training on every design", hold_out=False
    )
    rng = trainer.trainer.create_rng()
    folds = [
        FoldEnsemble(
            [member.network for member in members if member.fold_index == index],
            trainer.folds.sample_fold(index, MAX_EVALUATION_ROWS, rng),
        )
        for index in sorted({member.fold_index for member in members})
    ]
    scale = DISTANCE_SCALE_RATIO * float(np.median([_measure_distance(fold) for fold in folds]))
    problem = trainer.folds.sample_training_set(MAX_EVALUATION_ROWS, rng)
    final = FoldEnsemble([member.network for member in final_members], problem, scale)
    return Ensemble(final_members, final, [replace(f, distance_scale=scale) for f in folds])


def add_ripple_correction(ensemble: Ensemble, max_weights: float) -> Ensemble:
    """Return `ensemble` with the ripple correction that validates best, if any helps."""
    if not all(ripple.is_applicable(fold.problem) for fold in ensemble.folds):
        return ensemble
    best, problem = ensemble, ensemble.folds[0].problem
    for rank in sorted({min(rank, len(problem.outputs)) for rank in ripple.RANKS}):
        if ripple.count_parameters(problem, rank) <= max_weights:
            final, *folds = (replace(e, ripple_rank=rank) for e in (best.final, *best.folds))
            if _sum_losses(folds) < RIPPLE_LOSS_RATIO * _sum_losses(best.folds):
                best = Ensemble(ensemble.members, final, folds)
    return best


def _train_on_folds(
    trainer: EnsembleTrainer, members: Sequence[Member], gradient_count: float, row_count: int
) -> tuple[list[Member], float]:
    """Return the members after part of `gradient_count`, and the count for the final training."""
    problem = trainer.problem
    is_prescribed = (
        problem.loss.regularisation
        or problem.warm_start
        or requires_early_stopping(trainer.trainer.settings)
    )
    if is_prescribed or gradient_count < 2 * MIN_GRADIENT_COUNT:
        # The final training has no validation rows to stop it, and this regularization is
        # untested, so its length follows the length that was reached here.
        message = f"training {format_count(len(members), 'network')}"
        members = trainer.train_members(members, 2 / 3 * gradient_count, row_count, message)
        return members, float(np.median([member.gradient_count for member in members])) / 2
    warm_up_count = max(WARM_UP_FRACTION * gradient_count, MIN_GRADIENT_COUNT)
    schedule = RegularizationSchedule(trainer, warm_up_count, row_count)
    members = schedule.select_regularization(schedule.select_features(members))
    has_fixed_l2 = isinstance(members[0].regularization, float)
    if has_fixed_l2 and compute_median_loss_ratio(members) > DATA_LIMITED_LOSS_RATIO:
        return members, min(REFIT_GRADIENT_COUNT, gradient_count - warm_up_count)
    return members, gradient_count - warm_up_count


def _measure_distance(fold: FoldEnsemble) -> float:
    x = fold.problem.scale_columns(fold.problem.inputs, fold.problem.validation)
    return compute_median_pairwise_distance(fold.networks, x)


def _sum_losses(folds: Sequence[FoldEnsemble]) -> float:
    return sum(fold.validation_loss for fold in folds)
