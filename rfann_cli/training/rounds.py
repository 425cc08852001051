"""Training in rounds, between which the regularization and the sampled rows are updated."""

from contextlib import suppress

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.budget import DeadlineExceeded
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.importance_sampling import sample_by_leverage
from rfann_cli.training.objective import Objective
from rfann_cli.training.regularization import Regularization, regularize
from rfann_cli.training.trainer import Trainer, TrainingResult

FIRST_ROUND_GRADIENT_COUNT = 300.0
ROUND_GROWTH = 1.5  # a round's gradient count over that of all earlier rounds


class ObjectiveSchedule:
    """The objective of each round: `row_count` rows of `objective`, with `regularization`.

    `target_count` is the number of target values in the whole data set.
    """

    def __init__(
        self,
        objective: GraphObjective,
        regularization: Regularization,
        target_count: int,
        row_count: int,
        rng: np.random.Generator,
    ) -> None:
        self.objective, self.regularization = objective, regularization
        self.target_count, self.rng = target_count, rng
        self.initial = self._sample = objective.sample(row_count, rng)

    def update(self, weights: Array) -> Objective:
        """Return the objective of a round that starts from the partly trained `weights`."""
        self._sample = sample_by_leverage(self.objective, self._sample, weights, self.rng)
        return regularize(self._sample, self.regularization, self.target_count, weights)


def fit_in_rounds(
    trainer: Trainer,
    schedule: ObjectiveSchedule,
    weights: Array,
    validation: Objective | None,
    prior_gradient_count: float = 0.0,
) -> TrainingResult:
    """Call `trainer.fit` on each objective of `schedule`, in rounds of growing length.

    `weights` have had `prior_gradient_count` gradient evaluations. Untrained weights carry no
    information on the data, so their first round uses `schedule.initial`.
    """
    max_epochs, total = trainer.settings.max_epochs, TrainingResult(weights, np.inf)
    gradient_limit = trainer.get_gradient_limit(schedule.initial, weights)
    while True:
        spent_count = prior_gradient_count + total.gradient_count
        remaining = gradient_limit - total.gradient_count
        round_length = max(FIRST_ROUND_GRADIENT_COUNT, ROUND_GROWTH * spent_count)
        is_last = remaining < 2 * round_length
        objective: Objective = schedule.initial
        if spent_count and not trainer.budget.is_expired:
            with suppress(DeadlineExceeded), trainer.budget.activate():
                objective = schedule.update(total.weights)
        result = (
            trainer.with_gradient_count(remaining if is_last else round_length)
            .with_settings(max_epochs=max_epochs and max_epochs - total.epochs)
            .fit(objective, total.weights, validation)
        )
        total = total.extend(result)
        if result.stop_reason is StopReason.CONVERGED:
            # Prompt convergence shows that the update barely changed the objective.
            is_last |= not result.epochs or spent_count > 10 * result.gradient_count
        elif result.stop_reason is not StopReason.COMPUTE_BUDGET:
            is_last = True
        # One step of a large second-order fit can cost more than all that was left.
        if is_last or total.epochs == max_epochs or total.gradient_count >= gradient_limit:
            return total
