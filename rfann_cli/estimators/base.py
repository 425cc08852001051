"""An estimator is the `model:` section of a config, and fits a model to a problem."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

import numpy as np

from rfann_cli.graph import Graph
from rfann_cli.models.base import Model
from rfann_cli.training.problem import Problem
from rfann_cli.training.rounds import ObjectiveSchedule, fit_in_rounds
from rfann_cli.training.trainer import Trainer
from rfann_cli.training.warm_start import load_warm_start_weights
from rfann_cli.utils.settings import Settings

INITIALIZATION_BUDGET_FRACTION = 0.5  # for an estimator that searches for its initial weights


class Estimator(Settings):
    kind: str
    is_waveform_estimator: ClassVar[bool] = False
    supports_loss_settings: ClassVar[bool] = False
    """Whether it accepts `loss` and `train.start_from`."""

    @abstractmethod
    def fit(self, problem: Problem, trainer: Trainer) -> Model: ...

    def get_extra_inputs(self) -> list[str]:
        """Return the model's input columns beyond the config's. They do not identify a design."""
        return []

    def list_files(self) -> list[Path]:
        """Return the user's files on which the model depends."""
        return []


class NetworkEstimator(Estimator):
    """An estimator that trains the weights of one static graph."""

    supports_loss_settings = True

    @abstractmethod
    def build_network(self, problem: Problem, rng: np.random.Generator) -> Graph:
        """Return a graph from scaled inputs to scaled outputs, with its initial weights."""

    def fit(self, problem: Problem, trainer: Trainer) -> Model:
        rng, validation_rows = trainer.create_rng(), problem.validation
        with trainer.budget.split(INITIALIZATION_BUDGET_FRACTION).activate():
            network = self.build_network(problem, rng)
        if problem.warm_start:
            network = load_warm_start_weights(network, problem)
        objective = problem.build_objective(network, problem.training)
        validation = None
        if len(validation_rows):
            validation = problem.build_objective(network, validation_rows)
        if (regularization := problem.loss.regularisation or "none") == "none":
            result = trainer.fit(objective, network.weights, validation)
        else:
            schedule = ObjectiveSchedule(
                objective, regularization, problem.target_count, objective.sample_count, rng
            )
            result = fit_in_rounds(trainer, schedule, network.weights, validation)
        return problem.build_model(network.with_weights(result.weights), result.to_training_info())
