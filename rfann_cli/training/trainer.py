"""The training loop: validation, best weights, stopping, checkpoints and progress."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.training_info import StopReason, TrainingInfo
from rfann_cli.training.budget import UNLIMITED, Budget, DeadlineExceeded
from rfann_cli.training.checkpoint import Checkpoint
from rfann_cli.training.objective import Objective, loss_to_rms_error
from rfann_cli.training.optimizers.base import UNTRAINED_ERROR, Step
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.utils import concurrency, progress
from rfann_cli.utils.errors import RfannError

DEFAULT_GRADIENT_COUNT = 10_000
DEFAULT_PRODUCT_COUNT = 2e11  # gradients times rows times weights: about a minute on one core
EARLY_STAGE_GRADIENT_COUNT = 1000
MIN_PLATEAU_GRADIENT_COUNT = 1000
MAX_MONITORED_ROWS = 50_000  # enough to rank two weight vectors
GRADIENTS_PER_EVALUATION = 30  # on the monitored rows
IMPROVEMENT_RATIO = 0.99  # a loss improves if it is below this fraction of the last improvement
DIVERGENCE_RATIO = 1e6  # times the initial loss, or times 1 if that is larger
GRACE_SECONDS = 0.2  # by which a step may exceed the deadline


@dataclass
class TrainingResult:
    """The best weights of a fit so far, and the state needed to resume it."""

    weights: Array
    loss: float
    """On the validation rows if there are any, else on the training rows."""
    epochs: int = 0
    gradient_count: float = 0.0
    stage_index: int = 0
    stop_reason: StopReason | None = None
    history: list[tuple[float, ...]] = field(default_factory=list)
    """For each evaluation: epoch, seconds, RMS training error and RMS validation error."""

    def extend(self, later: Self) -> Self:
        """Return the result of this fit followed by the `later` one."""
        history = [(self.epochs + epoch, *values) for epoch, *values in later.history]
        return replace(
            later,
            epochs=self.epochs + later.epochs,
            gradient_count=self.gradient_count + later.gradient_count,
            history=self.history + history,
        )

    def to_training_info(self) -> TrainingInfo:
        return TrainingInfo(
            epochs=self.epochs,
            stop_reason=self.stop_reason or StopReason.CONVERGED,
            history=np.array(self.history),
        )


def _start_clock() -> float:
    """Return the time once LAPACK is loaded, since its import is no part of a fit."""
    concurrency.load_lapack()
    return time.time()


@dataclass(frozen=True)
class Trainer:
    """Runs fits under one `train:` section and one budget. It can be sent to a worker process."""

    settings: TrainingSettings = field(default_factory=TrainingSettings)
    seed: int = 0
    budget: Budget = UNLIMITED
    """Its deadline is at most `settings.max_seconds` after `start_time`."""
    start_time: float = field(default_factory=_start_clock)
    checkpoint_directory: Path | None = None
    progress_label: str | None = "Training"
    """The task name under which progress is reported; None for no reports."""
    early_stopping: bool = True
    """If False, the validation loss is only recorded, and the last weights are returned."""

    def __post_init__(self) -> None:
        deadline = self.start_time + (self.settings.max_seconds or math.inf)
        if deadline < self.budget.deadline:
            object.__setattr__(self, "budget", replace(self.budget, deadline=deadline))

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings.model_copy(update=settings))

    def with_gradient_count(self, gradient_count: float) -> Self:
        return replace(self, budget=replace(self.budget, gradient_count=gradient_count))

    def split_budget(self, fraction: float) -> Self:
        """Return a trainer for a phase that may use `fraction` of the remaining budget."""
        return replace(self, budget=self.budget.split(fraction))

    def create_rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def get_gradient_limit(self, objective: Objective, weights: Array) -> float:
        """Return the gradient evaluations allowed to one fit; a default if nothing limits it."""
        limits = self.budget.deadline, self.budget.gradient_count
        if self.settings.max_epochs or min(limits) < math.inf:
            return self.budget.gradient_count
        product_count = objective.sample_count * max(len(weights), 1)
        return min(DEFAULT_GRADIENT_COUNT, DEFAULT_PRODUCT_COUNT / product_count)

    def find_nearest_limit(
        self, epochs: int, gradient_count: float, elapsed_seconds: float = 0.0
    ) -> tuple[float, StopReason]:
        """Return the largest used fraction of any limit, and that limit. At 1, a fit stops."""
        seconds_left = self.budget.seconds_left
        time_used = elapsed_seconds / (elapsed_seconds + seconds_left) if seconds_left > 0 else 1.0
        return max(
            (time_used, StopReason.MAX_SECONDS),
            (epochs / (self.settings.max_epochs or math.inf), StopReason.MAX_EPOCHS),
            (gradient_count / self.budget.gradient_count, StopReason.COMPUTE_BUDGET),
            key=lambda limit: limit[0],
        )

    def fit(
        self, objective: Objective, weights: Array, validation: Objective | None = None
    ) -> TrainingResult:
        """Minimize `objective` from `weights`, or resume the same fit from its checkpoint."""
        concurrency.load_lapack()
        trainer = self.with_gradient_count(self.get_gradient_limit(objective, weights))
        with concurrency.single_threaded_blas, np.errstate(all="ignore"):
            return _TrainingLoop(trainer, objective, weights, validation).run()


class _TrainingLoop:
    """The state of one call of `Trainer.fit`."""

    def __init__(
        self, trainer: Trainer, objective: Objective, weights: Array, validation: Objective | None
    ) -> None:
        self.trainer, self.settings, self.objective = trainer, trainer.settings, objective
        self.has_validation, self.start_time = validation is not None, time.time()
        self.monitor = (validation or objective).sample(MAX_MONITORED_ROWS, trainer.create_rng())
        self.initial_loss = self.monitor.compute_loss(weights)
        if not np.isfinite(self.initial_loss):
            raise RfannError("the untrained model is not finite on the data; check `scale`")
        self.checkpoint = Checkpoint(
            trainer.checkpoint_directory,
            weights,
            self.initial_loss,
            self.settings,
            trainer.seed,
            trainer.budget.gradient_count,
            trainer.early_stopping,
        )
        state = self.checkpoint.load() or {"weights": weights, "loss": self.initial_loss}
        self.result = TrainingResult(**state)
        self.pending_step: Step | None = None
        """The latest step, if it has not been evaluated on the monitored rows."""
        self.stage_reached_epochs = False
        """Whether the latest stage ended at its own `epochs` limit."""

    def run(self) -> TrainingResult:
        result, label = self.result, self.trainer.progress_label
        try:
            reason = result.stop_reason = StopReason(result.stop_reason or self._optimize())
        finally:
            self.checkpoint.save(vars(result))
        if label:
            progress.report_progress(label, 1, 1, f"stopped {reason.message}")
        if reason is StopReason.DIVERGED:
            self._report_divergence()
        elif label and reason is StopReason.MAX_SECONDS and not result.epochs:
            progress.log.warning("no step finished within the time limit; raise train.max_seconds")
        return result

    def _optimize(self) -> StopReason:
        """Iterate until the deadline, then evaluate the last step and test for divergence."""
        result = self.result
        deadline = max(self.trainer.budget.deadline, time.time()) + GRACE_SECONDS
        try:
            with Budget(deadline).activate():
                reason = self._iterate() if len(result.weights) else StopReason.CONVERGED
        except DeadlineExceeded:
            reason = StopReason.MAX_SECONDS
        if self.pending_step or not result.history:
            self._evaluate(self.pending_step or Step(result.weights, result.loss))
        _, _, training_error, _ = result.history[-1]
        has_grown = training_error > max(2 * loss_to_rms_error(self.initial_loss), 1)
        return StopReason.DIVERGED if has_grown and result.loss == self.initial_loss else reason

    def _iterate(self) -> StopReason:
        result, settings = self.result, self.settings
        last_improvement, next_evaluation = replace(result), 0.0
        for step in self._generate_steps():
            if not step.loss < DIVERGENCE_RATIO * max(self.initial_loss, 1):
                return StopReason.DIVERGED
            result.epochs += 1
            result.gradient_count += step.gradient_count
            self.pending_step = step
            used_fraction, limit = self._find_nearest_limit()
            if used_fraction >= 1:
                return limit
            if result.gradient_count < next_evaluation:
                continue
            # Evaluations take a few per cent of the time at first, and less as progress slows.
            monitored_fraction = min(1, self.monitor.sample_count / self.objective.sample_count)
            interval = GRADIENTS_PER_EVALUATION * monitored_fraction
            next_evaluation = result.gradient_count + max(interval, result.gradient_count / 100)
            self._evaluate(step)
            self.checkpoint.save_if_due(vars(result))
            if settings.target_error and loss_to_rms_error(result.loss) <= settings.target_error:
                return StopReason.TARGET_ERROR
            is_last_stage = result.stage_index == len(settings.stages) - 1
            if result.loss < IMPROVEMENT_RATIO * last_improvement.loss or not is_last_stage:
                last_improvement = replace(result)
            elif self.has_validation and self._has_plateaued(last_improvement):
                return StopReason.EARLY_STOPPING
        return StopReason.MAX_EPOCHS if self.stage_reached_epochs else StopReason.CONVERGED

    def _generate_steps(self) -> Iterator[Step]:
        """Yield the steps of each stage. A stage starts from the lowest training loss so far."""
        result, stages = self.result, self.settings.stages
        rng, weights, min_loss = self.trainer.create_rng(), result.weights, np.inf
        for index in range(result.stage_index, len(stages)):
            optimizer, result.stage_index, start = stages[index], index, replace(result)
            runs_to_end = index == len(stages) - 1 or optimizer.epochs
            budget_fraction = (index + 1) / (2 * len(stages))
            steps = optimizer.generate_steps(self.objective, weights, rng)
            for step in itertools.islice(steps, optimizer.epochs):
                if step.loss < min_loss:
                    weights, min_loss = step.weights, step.loss
                yield step
                if not runs_to_end and (
                    result.gradient_count - start.gradient_count >= EARLY_STAGE_GRADIENT_COUNT
                    or self._find_nearest_limit()[0] >= budget_fraction
                ):
                    break
            self.stage_reached_epochs = result.epochs - start.epochs == optimizer.epochs

    def _find_nearest_limit(self) -> tuple[float, StopReason]:
        result, elapsed_seconds = self.result, time.time() - self.start_time
        return self.trainer.find_nearest_limit(
            result.epochs, result.gradient_count, elapsed_seconds
        )

    def _evaluate(self, step: Step) -> None:
        """Record the loss of `step` on the monitored rows, and keep its weights if best."""
        result, loss = self.result, self.monitor.compute_loss(step.weights)
        if loss < result.loss or (self.has_validation and not self.trainer.early_stopping):
            result.weights, result.loss = step.weights, loss
        seconds, self.pending_step = time.time() - self.trainer.start_time, None
        training_error = loss_to_rms_error(step.loss if self.has_validation else loss)
        result.history.append((result.epochs, seconds, training_error, loss_to_rms_error(loss)))
        if label := self.trainer.progress_label:
            message = f"epoch {result.epochs}, error {100 * loss_to_rms_error(result.loss):.3g}%"
            progress.report_progress(label, min(self._find_nearest_limit()[0], 0.999), 1, message)

    def _has_plateaued(self, last_improvement: TrainingResult) -> bool:
        if self.settings.patience:
            return self.result.epochs - last_improvement.epochs >= self.settings.patience
        monitored_fraction = min(1, MAX_MONITORED_ROWS / self.objective.sample_count)
        plateau = self.result.gradient_count - last_improvement.gradient_count
        return self.trainer.early_stopping and plateau >= max(
            MIN_PLATEAU_GRADIENT_COUNT * monitored_fraction, last_improvement.gradient_count / 2
        )

    def _report_divergence(self) -> None:
        remedy, loss = "lower train.learning_rate, or use `method: auto`", self.result.loss
        if loss_to_rms_error(loss) > UNTRAINED_ERROR and loss > self.initial_loss / 2:
            raise RfannError(f"training diverged before the loss had decreased; {remedy}")
        progress.log.warning("training diverged, so the best earlier weights are used; %s", remedy)
