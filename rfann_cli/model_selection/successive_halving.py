"""Selecting an architecture by successive halving: the worse half is dropped after each round."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.model_selection.cost import estimate_gradient_cost, estimate_training_cost
from rfann_cli.model_selection.ensemble_trainer import EnsembleTrainer
from rfann_cli.model_selection.final_ensemble import MIN_MEMBER_COUNT
from rfann_cli.model_selection.members import Member, compute_mean_error, compute_median_loss_ratio

HIDDEN_SIZES = [(1,), (3,), (6,), (6, 6), (8,) * 3, (12,) * 4, (16,) * 4, (24,) * 4, (32,) * 4]
# Short rounds favor small networks, which converge sooner, so a small budget compares fewer sizes.
SIZE_COUNT, SMALL_BUDGET_SIZE_COUNT = 3, 2
# A size is tried if the budget can train this many members of it. With many designs, or a small
# budget, the size of the members matters more than their number.
TARGET_MEMBER_COUNT, LARGE_DATA_MEMBER_COUNT, LARGE_DESIGN_COUNT = 12, 3, 1000
MIN_MEMBER_COST = 4.0
MIN_SINGLE_FOLD_DESIGNS = 60  # with fewer designs, three folds are averaged
BUDGET_FRACTION = 0.2
ROWS_PER_ROUND, MAX_GRADIENTS_PER_ROUND = 1500, 450  # both times the round's number
SHARED_VARIANCE_FRACTION = 0.3  # of the members' overfitting error, which averaging cannot remove
LINEAR_HEAD_MARGIN = 1.3  # the errors are noisy, so a specialized head wins a close comparison


class Selection(NamedTuple):
    members: list[Member]
    """Partly trained members of the selected architecture."""
    errors: dict[Architecture, float]
    """Each candidate's validation error when it was last trained."""


def list_hidden_sizes(trainer: EnsembleTrainer, max_weights: float) -> list[tuple[int, ...]]:
    """Return the largest few HIDDEN_SIZES that the data determines and the budget can train."""
    row_count, budget = len(trainer.problem.table), trainer.cost_budget
    member_count = np.clip(budget / MIN_MEMBER_COST, MIN_MEMBER_COUNT, TARGET_MEMBER_COUNT)
    if trainer.folds.group_count >= LARGE_DESIGN_COUNT:
        member_count = LARGE_DATA_MEMBER_COUNT
    # Small networks all cost about the same, so even the least budget may choose among them.
    max_cost = max(budget / member_count, 2.5 * estimate_training_cost(0, row_count))
    max_weights = min(max_weights, 100 + 4 * trainer.problem.target_count)
    sizes = []
    for hidden in HIDDEN_SIZES:
        count = trainer.count_parameters(Architecture(hidden))
        if count <= max_weights and estimate_training_cost(count, row_count) <= max_cost:
            sizes.append(hidden)
    is_small_budget = budget < MIN_MEMBER_COST * TARGET_MEMBER_COUNT
    size_count = SMALL_BUDGET_SIZE_COUNT if is_small_budget else SIZE_COUNT
    return sizes[-size_count:] or HIDDEN_SIZES[:1]


def select_architecture(
    trainer: EnsembleTrainer, architectures: Sequence[Architecture], min_round_count: int
) -> Selection:
    """Train each architecture on the same folds, and return the best while rounds still help."""
    fold_count = 1 if trainer.folds.group_count >= MIN_SINGLE_FOLD_DESIGNS else 3
    candidates = [
        [trainer.create_member(architecture, index) for index in range(fold_count)]
        for architecture in architectures
    ]
    errors: dict[Architecture, float] = {}
    max_weights = max(members[0].network.parameter_count for members in candidates)
    round_count = max(min_round_count, int(np.log2(len(candidates))))
    for round_number in range(1, round_count + 1):
        members = [member for candidate in candidates for member in candidate]
        row_count = min(max(ROWS_PER_ROUND, max_weights) * round_number, len(trainer.problem.table))
        cost = sum(estimate_gradient_cost(m.network.parameter_count, row_count) for m in members)
        gradient_count = min(
            BUDGET_FRACTION * trainer.cost_budget / round_count / cost,
            MAX_GRADIENTS_PER_ROUND * round_number,
        )
        message = f"comparing {len(candidates)} networks"
        members = trainer.train_members(members, gradient_count, row_count, message)
        trained = [members[i : i + fold_count] for i in range(0, len(members), fold_count)]
        if compute_mean_error(members) > compute_mean_error([m for c in candidates for m in c]):
            break  # they overfit, so further rounds would rank them by chance
        errors |= {each[0].architecture: compute_mean_error(each) for each in trained}
        candidates = sorted(trained, key=_estimate_ensemble_error)[: (len(trained) + 1) // 2]
    return Selection(candidates[0], errors)


def _estimate_ensemble_error(members: Sequence[Member]) -> float:
    """Return the error of many such members, whose average removes part of their variance."""
    bias_fraction = 1 / compute_median_loss_ratio(members)
    remaining = bias_fraction + SHARED_VARIANCE_FRACTION * (1 - bias_fraction)
    margin = LINEAR_HEAD_MARGIN if members[0].architecture.head == "linear" else 1
    return margin * compute_mean_error(members) * float(np.sqrt(remaining))
