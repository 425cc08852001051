"""One network of an ensemble, and the job that trains it in a worker process."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rfann_cli.data.table import split_rows_by_group
from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.graph import Graph
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.objective import loss_to_rms_error
from rfann_cli.training.problem import Problem
from rfann_cli.training.regularization import Regularization
from rfann_cli.training.rounds import ObjectiveSchedule, fit_in_rounds
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency

MAX_SCORED_GROUPS = 20
EPSILON = 1e-30  # keeps ratios and logarithms of an exact fit's loss finite


@dataclass(frozen=True)
class Member:
    architecture: Architecture
    network: Graph
    fold_index: int
    seed: int
    """Seeds its initial weights and its sample of rows."""
    gradient_count: float = 0.0
    """The gradient evaluations spent on it so far."""
    regularization: Regularization = "bayesian"
    validation_error: float = np.inf
    """The mean of the RMS errors of its fold's designs, which one outlier cannot dominate."""
    warm_up_error: float = np.inf
    """Its validation error at the end of the L2 warm-up; infinite if it had none."""
    validation_loss_ratio: float = 1.0
    """Validation loss divided by training loss, and at least 1."""
    stop_reason: StopReason | None = None
    history: list[tuple[float, ...]] = field(default_factory=list)

    def is_overparameterized(self, target_count: int) -> bool:
        """Return whether it has enough weights to interpolate `target_count` noisy values."""
        return target_count < 2 * self.network.parameter_count


def compute_mean_error(members: Sequence[Member]) -> float:
    """Return the geometric mean of the validation errors, since folds differ by large factors."""
    return float(np.exp(np.mean(np.log([m.validation_error + EPSILON for m in members]))))


def compute_median_loss_ratio(members: Sequence[Member]) -> float:
    return float(np.median([member.validation_loss_ratio for member in members]))


def requires_early_stopping(settings: TrainingSettings) -> bool:
    """Return whether the user set `patience`, or chose an optimizer that may diverge."""
    return bool(settings.patience) or any(stage.method != "auto" for stage in settings.stages)


@dataclass(frozen=True)
class TrainingJob:
    member: Member
    problem: Problem
    trainer: Trainer
    row_count: int
    """The number of training rows that one round samples."""
    target_count: int
    """The number of target values in the whole data set."""
    max_seconds: float
    """From the start of the job, which may first wait for a worker."""

    def run(self) -> Member:
        """Return the member after training, with its scores on any validation rows."""
        concurrency.load_lapack()
        member, problem, network = self.member, self.problem, self.member.network
        trainer = replace(
            self.trainer,
            budget=self.trainer.budget.limit_seconds(self.max_seconds),
            early_stopping=self._needs_early_stopping(),
        )
        rng = np.random.default_rng([trainer.seed, member.seed, round(member.gradient_count)])
        objective = problem.build_objective(network, problem.training).precompute_features()
        held_out = problem.validation
        schedule = ObjectiveSchedule(
            objective, member.regularization, self.target_count, self.row_count, rng
        )
        validation = problem.build_objective(network, held_out) if len(held_out) else None
        result = fit_in_rounds(
            trainer, schedule, network.weights, validation, member.gradient_count
        )
        member = replace(
            member,
            network=network.with_weights(result.weights),
            gradient_count=member.gradient_count + result.gradient_count,
            stop_reason=result.stop_reason,
        )
        if validation is None:
            return member
        groups = held_out.label_groups(problem.group_columns) % MAX_SCORED_GROUPS
        group_losses = [
            problem.build_objective(network, held_out.take(rows)).compute_loss(result.weights)
            for rows in split_rows_by_group(groups)
        ]
        training_loss = objective.compute_loss(result.weights) + EPSILON
        prior_epochs = member.history[-1][0] if member.history else 0
        return replace(
            member,
            validation_error=float(np.mean([loss_to_rms_error(loss) for loss in group_losses])),
            validation_loss_ratio=max(1.0, validation.compute_loss(result.weights) / training_loss),
            history=member.history + [(prior_epochs + e, *row) for e, *row in result.history],
        )

    def _needs_early_stopping(self) -> bool:
        """The validation error often rises temporarily, so regularization is preferred."""
        member = self.member
        # After a warm-up its last weights are scored, as they are when no rows are held out.
        may_interpolate = (
            member.is_overparameterized(self.target_count) and member.warm_up_error == np.inf
        )
        return (
            member.regularization == "none"
            or may_interpolate
            or requires_early_stopping(self.trainer.settings)
        )
