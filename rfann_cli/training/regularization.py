"""L2 and Bayesian regularization, as wrappers of an objective."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.objective import MAX_GAUSS_NEWTON_WEIGHTS, Objective

Regularization = Literal["bayesian", "none"] | float
"""A number is a fixed L2 strength."""

SQUARED_NORM_OFFSET = 10.0  # added to w'w; without it, w = 0 is a minimum for any data
MAX_EVIDENCE_EXPONENT = 0.4  # a larger one can shrink the weights of a good fit to zero
MAX_EVIDENCE_ROWS = 1500  # for the eigenvalues of J'J
EVIDENCE_ITERATION_COUNT = 20


def regularize(
    objective: Objective, regularization: Regularization, target_count: float, weights: Array
) -> Objective:
    """Return `objective` with `regularization`, for training that starts from `weights`.

    `target_count` is the number of target values in the whole data set.
    """
    if regularization == "none":
        return objective
    if regularization == "bayesian":
        exponent = estimate_evidence_exponent(objective, weights, target_count)
        return BayesianRegularization(objective, exponent, weights)
    return L2Regularization(objective, regularization)


@dataclass(frozen=True, eq=False)
class _RegularizedObjective(Objective):
    """An objective whose gradient is loss_factor * (data gradient + l2_strength * weights)."""

    data_objective: Objective

    @abstractmethod
    def _regularize_loss(self, data_loss: float, weights: Array) -> float: ...

    @abstractmethod
    def _compute_l2_strength(self, data_loss: float, weights: Array) -> float: ...

    def _compute_loss_factor(self, weights: Array) -> float:
        return 1.0

    @property
    def sample_count(self) -> int:
        return self.data_objective.sample_count

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        return self.data_objective.layer_shapes

    def take(self, rows: Array) -> Self:
        return replace(self, data_objective=self.data_objective.take(rows))

    def sample_by_residual(self, count: int, weights: Array, rng: np.random.Generator) -> Self:
        sample = self.data_objective.sample_by_residual(count, weights, rng)
        return replace(self, data_objective=sample)

    def to_float32(self) -> Self | None:
        converted = self.data_objective.to_float32()
        return None if converted is None else replace(self, data_objective=converted)

    def compute_loss(self, weights: Array) -> float:
        return self._regularize_loss(self.data_objective.compute_loss(weights), weights)

    def compute_gradient(self, weights: Array) -> tuple[float, Array]:
        data_loss, gradient = self.data_objective.compute_gradient(weights)
        gradient = self._regularize_gradient(gradient, data_loss, weights, weights)
        return self._regularize_loss(data_loss, weights), gradient

    def compute_chord_gradient(self, base: Array, weights: Array) -> tuple[float, Array | None]:
        data_loss, gradient = self.data_objective.compute_chord_gradient(base, weights)
        if gradient is not None:
            gradient = self._regularize_gradient(gradient, data_loss, weights, base)
        return self._regularize_loss(data_loss, weights), gradient

    def compute_gauss_newton_matrix(self, weights: Array) -> Array:
        data_loss = self.data_objective.compute_loss(weights)
        matrix = self.data_objective.compute_gauss_newton_matrix(weights)
        return self._regularize_matrix(matrix, data_loss, weights)

    def compute_normal_equations(self, weights: Array) -> tuple[float, Array, Array]:
        data_loss, gradient, matrix = self.data_objective.compute_normal_equations(weights)
        return (
            self._regularize_loss(data_loss, weights),
            self._regularize_gradient(gradient, data_loss, weights, weights),
            self._regularize_matrix(matrix, data_loss, weights),
        )

    def _regularize_gradient(
        self, gradient: Array, data_loss: float, weights: Array, base: Array
    ) -> Array:
        # The gradient is solved with J'J at `base`, so both need the loss factor at `base`.
        strength = self._compute_l2_strength(data_loss, weights)
        return self._compute_loss_factor(base) * (gradient + strength * weights)

    def _regularize_matrix(self, matrix: Array, data_loss: float, weights: Array) -> Array:
        """Overwrite and return `matrix`."""
        matrix[np.diag_indices_from(matrix)] += self._compute_l2_strength(data_loss, weights)
        matrix *= self._compute_loss_factor(weights)
        return matrix


@dataclass(frozen=True, eq=False)
class L2Regularization(_RegularizedObjective):
    """loss + strength * w'w / 2"""

    strength: float

    def _regularize_loss(self, data_loss: float, weights: Array) -> float:
        return data_loss + self.strength * float(weights @ weights) / 2

    def _compute_l2_strength(self, data_loss: float, weights: Array) -> float:
        return self.strength


@dataclass(frozen=True, eq=False)
class BayesianRegularization(_RegularizedObjective):
    """L2 regularization whose strength is estimated from the data.

    Assume Gaussian noise and Gaussian weights, both of unknown variance. With N target values and
    g effective parameters, the most probable weights minimize

        (N - g) log(loss) + g log(w'w),  or equivalently  loss * (w'w)^p  with  p = g / (N - g).

    The L2 strength is proportional to the loss, so it vanishes on exact data as the fit improves.
    """

    exponent: float
    """p in the equation above."""
    initial_weights: Array
    """The weights at which the regularized loss is normalized to equal the data loss."""

    def _regularize_loss(self, data_loss: float, weights: Array) -> float:
        return self._compute_loss_factor(weights) * data_loss

    def _compute_l2_strength(self, data_loss: float, weights: Array) -> float:
        return compute_l2_strength(self.exponent * data_loss, weights)

    def _compute_loss_factor(self, weights: Array) -> float:
        ratio = _compute_squared_norm(weights) / _compute_squared_norm(self.initial_weights)
        return float(ratio**self.exponent)


def estimate_evidence_exponent(objective: Objective, weights: Array, target_count: float) -> float:
    """Return the exponent p of `BayesianRegularization` at `weights`, by fixed-point iteration.

    The effective parameter count is g = sum(e / (e + L2 strength)) over the eigenvalues e of J'J.
    """

    def compute_exponent(effective_count: float) -> float:
        return min(effective_count / max(target_count - effective_count, 1), MAX_EVIDENCE_EXPONENT)

    if len(weights) > MAX_GAUSS_NEWTON_WEIGHTS:  # g seldom exceeds this
        return compute_exponent(MAX_GAUSS_NEWTON_WEIGHTS)
    sample = objective.sample(MAX_EVIDENCE_ROWS, np.random.default_rng(0))
    eigenvalues = np.linalg.eigvalsh(sample.compute_gauss_newton_matrix(weights)).clip(0)
    loss, exponent = objective.compute_loss(weights), MAX_EVIDENCE_EXPONENT
    for _ in range(EVIDENCE_ITERATION_COUNT):
        strength = compute_l2_strength(exponent * loss, weights) + np.finfo(float).tiny
        exponent = compute_exponent(float(np.sum(eigenvalues / (eigenvalues + strength))))
    return exponent


def compute_l2_strength(penalty: float, weights: Array) -> float:
    """Return the strength at which the L2 term of `weights`, with its offset, equals `penalty`."""
    return 2 * penalty / _compute_squared_norm(weights)


def _compute_squared_norm(weights: Array) -> float:
    return SQUARED_NORM_OFFSET + float(weights @ weights)
