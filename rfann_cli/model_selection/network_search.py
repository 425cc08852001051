"""The search among networks: select an architecture, then train an ensemble of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.ensemble import ripple
from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.estimators.ensemble.fold_ensemble import FoldEnsemble
from rfann_cli.estimators.ensemble.heads import HEADS, HeadName
from rfann_cli.estimators.intervals import calibrate_ensemble_interval
from rfann_cli.graph import Graph
from rfann_cli.model_selection import adaptive_sizing, cost, final_ensemble
from rfann_cli.model_selection.ensemble_trainer import EnsembleTrainer
from rfann_cli.model_selection.final_ensemble import Ensemble
from rfann_cli.model_selection.members import Member, compute_mean_error
from rfann_cli.model_selection.successive_halving import (
    Selection,
    list_hidden_sizes,
    select_architecture,
)
from rfann_cli.model_selection.summary import describe_ensemble
from rfann_cli.models.base import Model
from rfann_cli.models.training_info import EnsembleInfo, StopReason, TrainingInfo
from rfann_cli.training.cross_validation import GroupKFold
from rfann_cli.training.loss import Loss
from rfann_cli.training.objective import loss_to_rms_error
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.settings import Number, OneOrMore

FULL_COST_BUDGET, MIN_COST_BUDGET = 100.0, 14.5  # the first is a minute on two cores
COST_PER_SECOND = 0.8  # that one core is planned to deliver under a time limit
# A problem gets the full budget if it has this many rows, or this error after the selection.
FULL_BUDGET_ROW_COUNT, FULL_BUDGET_ERROR = 12_000, 0.004
# After this many gradient evaluations, the ensemble seldom lowers the error by more than this.
RELIABLE_GRADIENT_COUNT, MAX_EXPECTED_IMPROVEMENT = 1000, 3.0


class SearchResult(NamedTuple):
    model: Model
    summary: list[str]
    """What was selected and why, as config lines."""
    fold_ensembles: Sequence[FoldEnsemble]
    """The networks that were trained without each fold in turn."""


class NetworkSearch(Estimator):
    effort: Annotated[Number, Field(gt=0, le=1000)] = 1.0
    """Scales the compute budget: 0.1 for a quick fit, 10 for the best that the data allows."""
    sizing: Literal["race", "adaptive"] = "race"
    """`race` compares fixed sizes; `adaptive` adds and deletes neurons, starting from `hidden`."""
    hidden: Annotated[tuple[PositiveInt, ...], Field(min_length=1), OneOrMore] | None = None
    """The number of neurons in each hidden layer of a member."""
    head: HeadName | None = None
    """`quotient` and `polar` suit complex outputs, `magnitude` those in dB, and `linear` all."""
    members: Annotated[int, Field(ge=1, le=32)] | None = None
    """The number of networks in the ensemble."""
    max_weights: PositiveInt | None = None
    """The largest number of weights in the whole model, which bounds the size of its exports."""
    ripple: bool = True
    """Whether to correct ripple over frequency that all designs share, where that validates."""

    def get_cost_budget(self, trainer: Trainer) -> float:
        return min(FULL_COST_BUDGET * self.effort, _estimate_available_cost(trainer))

    def search_networks(
        self, folds: GroupKFold, trainer: Trainer, error_to_beat: float = np.inf
    ) -> SearchResult | None:
        """Return the best ensemble, or None once it clearly cannot reach `error_to_beat`."""
        problem = folds.problem
        budget = self.get_cost_budget(trainer)
        multiplier = cost.compute_cost_multiplier(len(problem.outputs))
        with EnsembleTrainer(folds, trainer, budget / multiplier) as ensemble_trainer:
            initialize = self._load_members if problem.warm_start else self._select_members
            members, errors = initialize(ensemble_trainer)
            is_reliable = members[0].gradient_count >= RELIABLE_GRADIENT_COUNT
            error = errors.get(members[0].architecture, 0)
            if is_reliable and error > MAX_EXPECTED_IMPROVEMENT * error_to_beat:
                return None
            ensemble = final_ensemble.train_ensemble(ensemble_trainer, members, self.effort)
        summary = list(describe_ensemble(problem, ensemble.members, len(errors)))
        return self._build_result(ensemble_trainer, ensemble, summary)

    def _select_members(self, trainer: EnsembleTrainer) -> Selection:
        """Select an architecture, fit the budget to its error, and create the members."""
        max_weights, row_count = self.max_weights or np.inf, len(trainer.problem.table)
        min_members = self.members or (final_ensemble.MIN_MEMBER_COUNT if max_weights > 1000 else 2)
        max_member_weights, is_adaptive = max_weights / min_members, self.sizing == "adaptive"
        architectures = self._list_architectures(trainer, max_member_weights)
        if is_adaptive:
            largest = int(min(max_member_weights, adaptive_sizing.EXPECTED_WEIGHT_COUNT))
        else:
            largest = max(map(trainer.count_parameters, architectures))
        max_fit_count = final_ensemble.MAX_MEMBER_COUNT * final_ensemble.MAX_TRAINING_RATIO
        self._limit_cost(trainer, max_fit_count * cost.estimate_training_cost(largest, row_count))
        # One round is too short to select from, unless adaptive sizing continues the training.
        members, errors = select_architecture(trainer, architectures, 1 if is_adaptive else 2)
        if is_adaptive:
            members, errors = adaptive_sizing.adapt_size(trainer, members, max_member_weights)
        error = compute_mean_error(members)
        difficulty = max(row_count / FULL_BUDGET_ROW_COUNT, error / FULL_BUDGET_ERROR) ** 2
        multiplier = cost.compute_cost_multiplier(len(trainer.problem.outputs))
        self._limit_cost(trainer, max(difficulty * FULL_COST_BUDGET / multiplier, MIN_COST_BUDGET))
        weight_count = members[0].network.parameter_count
        affordable_count = final_ensemble.count_affordable_members(trainer, weight_count)
        count = self.members or int(min(affordable_count, max_weights / weight_count))
        return Selection(final_ensemble.add_members(trainer, members, count), errors)

    def _list_architectures(
        self, trainer: EnsembleTrainer, max_member_weights: float
    ) -> list[Architecture]:
        outputs = trainer.problem.outputs
        heads = [name for name, head in HEADS.items() if head.select_outputs(outputs)]
        if self.head and self.head not in heads:
            raise SettingError("model.head", f"these outputs take only {' or '.join(heads)}")
        if self.hidden or self.sizing == "adaptive":
            sizes = [self.hidden or adaptive_sizing.INITIAL_HIDDEN]
        else:
            sizes = list_hidden_sizes(trainer, max_member_weights)
        heads = [self.head] if self.head else heads
        architectures = [Architecture(hidden, head) for hidden in sizes for head in heads]
        counts = {a: trainer.count_parameters(a) * (self.members or 1) for a in architectures}
        self._check_weight_count(min(counts.values()))
        return [a for a in architectures if counts[a] <= (self.max_weights or np.inf)]

    def _load_members(self, trainer: EnsembleTrainer) -> Selection:
        """Return the members of the `train.start_from` model."""
        problem = trainer.problem
        if not (stored := problem.warm_start and problem.warm_start.training_info.ensemble):
            raise SettingError("train.start_from", "that model is no ensemble from `kind: auto`")
        architecture = Architecture(tuple(stored.hidden), stored.head)
        networks = [Graph.from_tree(tree) for tree in stored.networks.values()]
        self._check_weight_count(sum(network.parameter_count for network in networks))
        weight_count, fold_count = networks[0].parameter_count, max(1, len(networks) // 2)
        member_cost = cost.estimate_training_cost(weight_count, len(problem.table))
        self._limit_cost(trainer, len(networks) * member_cost)
        gradient_count = cost.estimate_gradient_evaluations(weight_count)
        regularization = problem.loss.regularisation or stored.regularization
        members = [
            Member(architecture, network, i % fold_count, i, gradient_count, regularization)
            for i, network in enumerate(networks)
        ]
        return Selection(members, {})

    def _limit_cost(self, trainer: EnsembleTrainer, sufficient_cost: float) -> None:
        """Spend at most `sufficient_cost` more, or a multiple of it if `effort` is above 1."""
        trainer.limit_remaining_cost(sufficient_cost * max(self.effort, 1))

    def _check_weight_count(self, count: int) -> None:
        if count > (self.max_weights or np.inf):
            raise SettingError("model.max_weights", f"this model needs at least {count} weights")

    def _build_result(
        self, trainer: EnsembleTrainer, ensemble: Ensemble, summary: list[str]
    ) -> SearchResult:
        """Add the ripple correction, the intervals and the training record to `ensemble`."""
        problem, member = trainer.problem, ensemble.members[0]
        weight_count = sum(network.parameter_count for network in ensemble.final.networks)
        if self.ripple:
            spare_weights = (self.max_weights or 2 * weight_count + 2000) - weight_count
            ensemble = final_ensemble.add_ripple_correction(ensemble, spare_weights)
        _, final, folds = ensemble
        if final.ripple_rank is not None:
            weight_count += ripple.count_parameters(problem, final.ripple_rank)
            summary = [*summary, "# Ripple over frequency that all designs share is corrected."]
        unweighted = [replace(f, problem=replace(f.problem, loss=Loss())) for f in folds]
        error = loss_to_rms_error(float(np.mean([fold.validation_loss for fold in unweighted])))
        stop_reason = StopReason.MAX_SECONDS if trainer.is_timed_out else member.stop_reason
        info = TrainingInfo(
            stop_reason=stop_reason or StopReason.CONVERGED,
            history=np.array(member.history),
            is_fitted_on_validation=True,
            held_out_error=error,
            parameter_count=weight_count,
            ensemble=EnsembleInfo(
                hidden=list(member.architecture.hidden),
                head=member.architecture.head,
                regularization=member.regularization,
                networks={str(i): network.to_tree() for i, network in enumerate(final.networks)},
            ),
        )
        half_width = calibrate_ensemble_interval(
            final, folds, isinstance(member.regularization, float)
        )
        return SearchResult(
            problem.build_model(final.network, info).model_copy(update={"spread": half_width}),
            summary,
            folds,
        )


def _estimate_available_cost(trainer: Trainer) -> float:
    """Return the cost units before the deadline, rounded so that a rerun makes the same plan."""
    if not (max_seconds := trainer.settings.max_seconds):
        return np.inf
    remaining_fraction = max(round(trainer.budget.seconds_left / max_seconds, 1), 0.05)
    return COST_PER_SECOND * remaining_fraction * max_seconds * concurrency.get_worker_count()
