"""The L2 warm-up of new members, and the selection of their input features and regularization.

Bayesian regularization vanishes on exact data, so nothing then chooses among the many networks that
fit. A warm-up with a fixed L2 strength leads to a simple one, and later training stays near it.
Bayesian regularization also fails on noise that a network can interpolate, and on device-to-device
variation, which all rows of a device share. Where validation shows that, a fixed L2 strength stays.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rfann_cli.estimators.ensemble.features import InputFeatures
from rfann_cli.io.formatting import format_count
from rfann_cli.model_selection.ensemble_trainer import EnsembleTrainer
from rfann_cli.model_selection.members import EPSILON, Member, compute_mean_error
from rfann_cli.training.regularization import Regularization, compute_l2_strength
from rfann_cli.training.rounds import FIRST_ROUND_GRADIENT_COUNT

MIN_GRADIENT_COUNT = 1000  # with fewer, the members would not recover from the warm-up
PHASE_FRACTION, MAX_PHASE_GRADIENT_COUNT = 0.3, 500  # the length of a phase with one L2 strength
WARM_UP_L2_STRENGTH = 1e-6  # it holds the error at a few tenths of a per cent
CLEAR_IMPROVEMENT = 1.5  # the validation error in the warm-up, over that after it
RELATIVE_L2_STRENGTHS = (1.5, 0.25)  # the penalty over the validation loss
SELECTION_MARGIN = 1.04  # against each weaker strength, which overfits more as training continues
FEATURE_SET_MARGIN = 1.3  # the ratio of validation errors at which a feature set is dropped


@dataclass(frozen=True)
class RegularizationSchedule:
    trainer: EnsembleTrainer
    gradient_count: float
    """For each member's warm-up, with the training before and after it."""
    row_count: int

    def warm_up(self, members: Sequence[Member]) -> list[Member]:
        """Train with WARM_UP_L2_STRENGTH, then without it, and return the better of the two."""
        members = self._train(members, FIRST_ROUND_GRADIENT_COUNT)
        regularized = [
            replace(member, warm_up_error=member.validation_error)
            for member in self._train_with(WARM_UP_L2_STRENGTH, members, self._phase_length)
        ]
        released = self._train_with("bayesian", regularized, self._phase_length)
        remaining = self.gradient_count - FIRST_ROUND_GRADIENT_COUNT - 2 * self._phase_length
        if compute_mean_error(released) < compute_mean_error(regularized):
            released = self._train(released, remaining)
        return min(released, regularized, key=compute_mean_error)

    def select_features(self, members: Sequence[Member]) -> list[Member]:
        """Warm up half of `members` with power-law features and half without.

        If one half is clearly worse, new members of the other kind replace it. Otherwise both
        stay, since their errors partly cancel.
        """
        problem, half = self.trainer.problem, len(members) // 2
        power_law, plain = InputFeatures(problem, True), InputFeatures(problem, False)
        are_equal = power_law.log_inputs == plain.log_inputs and not power_law.scaled_frequency
        if half < 2 or are_equal:
            return self.warm_up(members)
        plain_members = [
            self.trainer.create_member(replace(m.architecture, power_laws=False), m.fold_index)
            for m in members[half:]
        ]
        members = self.warm_up([*members[:half], *plain_members])
        better, worse = sorted([members[:half], members[half:]], key=compute_mean_error)
        if compute_mean_error(worse) < FEATURE_SET_MARGIN * compute_mean_error(better):
            return members
        architecture = better[0].architecture
        replacements = [self.trainer.create_member(architecture, m.fold_index) for m in worse]
        return better + self.warm_up(replacements)

    def select_regularization(self, members: list[Member]) -> list[Member]:
        """Return `members` after ever weaker regularization, while that validates better."""
        improvement = np.median([m.warm_up_error / (m.validation_error + EPSILON) for m in members])
        may_interpolate = members[0].is_overparameterized(self.trainer.problem.target_count)
        if improvement > CLEAR_IMPROVEMENT and not may_interpolate:
            return [replace(member, regularization="bayesian") for member in members]
        loss = 2 * compute_mean_error(members) ** 2
        unit = np.median([compute_l2_strength(loss, member.network.weights) for member in members])
        candidates: list[Regularization] = [float(f"{r * unit:.1e}") for r in RELATIVE_L2_STRENGTHS]
        best, best_error = members, np.inf
        for regularization in (*candidates, "bayesian"):
            members = self._train_with(regularization, members, self._phase_length)
            if SELECTION_MARGIN * compute_mean_error(members) > best_error:
                break
            best, best_error = members, compute_mean_error(members)
        return best

    @property
    def _phase_length(self) -> float:
        available = self.gradient_count - FIRST_ROUND_GRADIENT_COUNT
        return min(PHASE_FRACTION * available, MAX_PHASE_GRADIENT_COUNT)

    def _train_with(
        self, regularization: Regularization, members: Sequence[Member], gradient_count: float
    ) -> list[Member]:
        members = [replace(member, regularization=regularization) for member in members]
        return self._train(members, gradient_count)

    def _train(self, members: Sequence[Member], gradient_count: float) -> list[Member]:
        message = f"training {format_count(len(members), 'network')}"
        return self.trainer.train_members(members, gradient_count, self.row_count, message)
