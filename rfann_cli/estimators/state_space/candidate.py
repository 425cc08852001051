"""A circuit that was trained without the validation designs, and its final fit on all designs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.estimators.state_space.data import StateSpaceData
from rfann_cli.estimators.state_space.sweeps import CircuitMap
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.models.training_info import StopReason, TrainingInfo
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    data: StateSpaceData
    coefficient_map: CircuitMap
    history: list[tuple[float, ...]]
    """For each round: epoch, seconds, RMS training error and RMS validation error."""
    stop_reason: StopReason

    @property
    @abstractmethod
    def name(self) -> str:
        """The form of the circuit, for messages."""

    @abstractmethod
    def refit(self, trainer: Trainer) -> CircuitMap:
        """Return the map after further training on the training and validation designs."""

    @cached_property
    def validation_error(self) -> float:
        """The RMS error on the validation designs, as a fraction of the outputs' range."""
        _, validation = self.data.unsymmetrized_split
        return validation.compute_error(self.coefficient_map)

    @property
    def is_passive(self) -> bool:
        return self.coefficient_map.circuit.passive

    @cached_property
    def model(self) -> StateSpaceModel:
        """The model that has not seen the validation designs."""
        return self.data.build_model(self.coefficient_map, None, TrainingInfo())

    def fit_final_model(self, trainer: Trainer) -> StateSpaceModel:
        data = self.data
        info = TrainingInfo(
            stop_reason=self.stop_reason,
            epochs=int(self.history[-1][0]),
            history=np.array(self.history),
            held_out_error=self.validation_error if data.has_validation_designs else None,
            is_fitted_on_validation=True,
        )
        interval = data.calibrate_interval(self.coefficient_map)
        with concurrency.single_threaded_blas:
            return data.build_model(self.refit(trainer), interval, info)
