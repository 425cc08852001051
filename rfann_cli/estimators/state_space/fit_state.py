"""A coefficient map in training, and the adaptive L2 penalty on its dependence on the design.

Before each round, the L2 strength is set so that the penalty is `penalty_ratio` times the loss in
excess of the error floor. So it is independent of scale, and decreases as the fit improves. The
ratio itself adapts to the gap between the training and validation errors.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.objective import CircuitObjective
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.training.loss import Loss
from rfann_cli.training.optimizers.levenberg_marquardt import LevenbergMarquardt
from rfann_cli.training.trainer import Trainer

DEFAULT_OPTIMIZER = LevenbergMarquardt(damping=0.1)
MAX_LEVENBERG_MARQUARDT_WEIGHTS = 6000
EPOCHS_PER_ROUND = 3
FIRST_ORDER_EPOCH_MULTIPLIER = 50  # steps of another optimizer per Levenberg-Marquardt step
HIDDEN_LAYER_L2_FACTOR = 0.1  # relative to the output layer
UNDERFIT_RATIO, OVERFIT_RATIO = 1.2, 1.6  # validation error over training error
MIN_EXCESS_LOSS_FRACTION = 0.02
MIN_PENALTY_RATIO = 1e-3
MIN_SQUARED_NORM = 1e-4  # otherwise shrinking weights would raise the L2 strength without bound


@dataclass(frozen=True, eq=False)
class FitState:
    """Errors are RMS, as fractions of the outputs' range."""

    coefficient_map: CoefficientMap
    error_floor: float
    """The error of a fit to one design alone: noise, and what this order cannot represent."""
    penalty_ratio: float
    max_penalty_ratio: float
    loss: Loss
    training_error: float = math.inf
    validation_error: float = math.inf

    @property
    def is_penalty_decreasing(self) -> bool:
        is_underfit = self.validation_error < UNDERFIT_RATIO * self.training_error
        return is_underfit and self.penalty_ratio > MIN_PENALTY_RATIO

    def train_round(self, sweeps: Sweeps, trainer: Trainer) -> Self:
        """Return the state after one round of training on `sweeps`, with its errors unchanged."""
        initial = self.coefficient_map
        if self.loss.huber:
            coefficients = initial.compute_coefficients(sweeps.designs)
            response = initial.circuit.compute_response(coefficients, sweeps.s)
            sweeps = sweeps.downweight_outliers(response, self.loss.huber)
        objective = CircuitObjective(initial, sweeps, self._compute_l2_strengths(sweeps))
        trainer = _configure_round(trainer, len(initial.weights))
        result = trainer.fit(objective, initial.weights)
        return replace(self, coefficient_map=initial.with_weights(result.weights))

    def update_errors(self, training: Sweeps, validation: Sweeps) -> Self:
        """Return the state with its errors on these sweeps, and `penalty_ratio` adapted to them."""
        training_error = training.compute_error(self.coefficient_map)
        validation_error = validation.compute_error(self.coefficient_map)
        ratio = self.penalty_ratio
        if validation_error < UNDERFIT_RATIO * training_error:
            ratio *= 1 / 3
        elif validation_error > OVERFIT_RATIO * training_error:
            ratio *= 1.5
        return replace(
            self,
            training_error=training_error,
            validation_error=validation_error,
            penalty_ratio=float(np.clip(ratio, MIN_PENALTY_RATIO, self.max_penalty_ratio)),
        )

    def _compute_l2_strengths(self, sweeps: Sweeps) -> Array:
        """Return the L2 strength of each weight. The biases have none."""
        current = self.coefficient_map
        output_factors = np.ones_like(current.output_layer)
        output_factors[0] = 0
        hidden_factors = np.full(current.hidden_layer.shape, HIDDEN_LAYER_L2_FACTOR)
        factors = current.pack_weights(output_factors, hidden_factors)
        if (strength := self.loss.regularisation) not in (None, "bayesian"):
            return factors * (0.0 if strength == "none" else strength)
        loss = CircuitObjective(current, sweeps).compute_loss(current.weights)
        if not current.output_layer[1:].any():  # a constant map has no norm to scale by
            return loss / len(sweeps) * factors
        is_pole_shifted = sweeps.s.real.any()  # such data has no noise
        loss_floor = 0 if is_pole_shifted else 2 * self.error_floor**2
        excess_loss = max(loss - loss_floor, MIN_EXCESS_LOSS_FRACTION * loss)
        squared_norm = max(float(factors @ current.weights**2), MIN_SQUARED_NORM)
        return 2 * self.penalty_ratio * excess_loss / squared_norm * factors


def create_inner_trainer(trainer: Trainer) -> Trainer:
    """Return a trainer for short inner fits, with no progress reports and no `target_error`."""
    return replace(trainer, progress_label=None).with_settings(target_error=None)


def _configure_round(trainer: Trainer, weight_count: int) -> Trainer:
    stages = trainer.settings.stages
    is_default = [stage.method for stage in stages] == ["auto"]
    if is_default and weight_count <= MAX_LEVENBERG_MARQUARDT_WEIGHTS:
        stages = (DEFAULT_OPTIMIZER,)
    multiplier = 1 if isinstance(stages[-1], LevenbergMarquardt) else FIRST_ORDER_EPOCH_MULTIPLIER
    epochs = EPOCHS_PER_ROUND * multiplier
    return create_inner_trainer(trainer).with_settings(stages=stages, max_epochs=epochs)
