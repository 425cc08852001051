"""One independent fit: fit one design, extend the fit to all designs, then increase capacity."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.fit_state import (
    EPOCHS_PER_ROUND,
    FitState,
    create_inner_trainer,
)
from rfann_cli.estimators.state_space.order_selection import propose_resonators, select_order
from rfann_cli.estimators.state_space.pole_shift import PoleShift, compute_taper
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.models.circuit import Circuit
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.loss import Loss
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency

ORDER_SELECTION_BUDGET_FRACTION = 1 / 3  # if there are several designs
MAX_POLE_SHIFT, MIN_POLE_SHIFT = 0.4, 1e-3  # in units of half the bandwidth
MAX_ROUNDS_PER_SHIFT, SHIFTED_IMPROVEMENT_RATIO = 6, 0.7  # of the training error, over one round
MAX_ROUNDS, IMPROVEMENT_RATIO = 16, 0.97  # of the validation error, over two rounds
MAX_RESONATOR_TRIALS, RESONATOR_IMPROVEMENT_RATIO = 6, 0.9  # of the validation error
MAX_CONSECUTIVE_REJECTIONS = 2
MAX_WEIGHTS = 3500
MAX_COST = 3e9  # rounds * designs * entries * coefficients^2; a minute or two
CONVERGED_ERROR = 5e-5  # no field solver is as accurate as this RMS error


class RestartSettings(NamedTuple):
    empty_circuit: Circuit
    """The ports and the form, passive or stable, with no resonators."""
    rank: int
    """The restart's index. Its initial design has this rank in distance from the centroid."""
    order_target_error: float
    """The RMS error to which the initial design is fitted, which determines the order."""
    penalty_ratio: float
    """The initial and maximum `FitState.penalty_ratio`."""
    resonator_count: int | None
    neuron_count: int | None
    loss: Loss
    warm_start: CoefficientMap | None
    """The map to continue from, instead of selecting an order."""


class RestartResult(NamedTuple):
    state: FitState
    history: list[tuple[float, ...]]
    stop_reason: StopReason
    settings: RestartSettings


@dataclass
class Restart:
    settings: RestartSettings
    training: Sweeps
    validation: Sweeps
    trainer: Trainer
    history: list[tuple[float, ...]] = field(default_factory=list)
    """For each round: epoch, seconds, RMS training error and RMS validation error."""
    cost: float = 0.0
    """In the units of MAX_COST."""

    def run(self) -> RestartResult | None:
        """Return None if the budget has already expired, unless this is the first restart."""
        if self.settings.rank and self.trainer.budget.is_expired:
            return None
        with concurrency.single_threaded_blas:
            if self.settings.warm_start:
                state = self._train_until_plateau(self._create_state(self.settings.warm_start, 0))
            elif len(self.training) == 1:
                state = self._record_round(self.fit_initial_design())
            else:
                state = self._train_with_pole_shifts(self.fit_initial_design())
                state = self._train_until_plateau(state)
                state = self._add_resonators(self._try_full_map(state))
        stop_reason = self._find_stop_reason() or StopReason.EARLY_STOPPING
        return RestartResult(state, self.history, stop_reason, self.settings)

    def fit_initial_design(self) -> FitState:
        """Select the order on one design, and return its circuit as a map of all the inputs."""
        settings, designs = self.settings, self.training.designs
        design_count, input_count = designs.shape
        by_distance = np.argsort(
            np.linalg.norm(designs - designs.mean(axis=0), axis=1), stable=True
        )
        trainer = create_inner_trainer(self.trainer)
        if design_count > 1:
            trainer = trainer.split_budget(ORDER_SELECTION_BUDGET_FRACTION)
        constant_map, error_floor = select_order(
            self.training[by_distance[[settings.rank % design_count]]],
            settings.empty_circuit,
            settings.order_target_error,
            settings.resonator_count,
            trainer,
        )
        initial = replace(constant_map.add_inputs(input_count), varies_state_couplings_only=True)
        # With too few designs to determine a quadratic, start with the fewest weights.
        quadratic_term_count = (input_count + 1) * (input_count + 2) / 2
        if input_count and (settings.neuron_count or design_count >= quadratic_term_count):
            initial = self._build_full_map(initial) or initial
        return self._create_state(initial, error_floor)

    def _create_state(self, initial: CoefficientMap, error_floor: float) -> FitState:
        ratio = self.settings.penalty_ratio
        return FitState(initial, error_floor, ratio, ratio, self.settings.loss)

    def _find_stop_reason(self) -> StopReason | None:
        target_error = self.trainer.settings.target_error
        min_error = min((error for *_, error in self.history), default=math.inf)
        if min_error <= (target_error or CONVERGED_ERROR):
            return StopReason.TARGET_ERROR if target_error else StopReason.CONVERGED
        trainer = self.trainer.with_gradient_count(MAX_COST)
        used_fraction, limit = trainer.find_nearest_limit(self._epoch_count, self.cost)
        return limit if used_fraction >= 1 else None

    @property
    def _epoch_count(self) -> int:
        return EPOCHS_PER_ROUND * len(self.history)

    def _build_full_map(self, restricted: CoefficientMap) -> CoefficientMap | None:
        """Let all coefficients vary, and add neurons; None if MAX_WEIGHTS would be exceeded."""
        design_count, input_count = self.training.designs.shape
        neuron_count = self.settings.neuron_count
        if neuron_count is None:
            max_count = MAX_WEIGHTS // restricted.circuit.coefficient_count - 1 - input_count
            if max_count < 0:
                return None
            supported_count = max(0, design_count - input_count - 2)
            neuron_count = min(max_count, 2 * input_count + 2, supported_count)
        return restricted.add_neurons(neuron_count, self.trainer.create_rng())

    def _train_with_pole_shifts(self, state: FitState) -> FitState:
        """Train on all designs with a decreasing pole shift, so that the resonances align."""
        pole_count = state.coefficient_map.circuit.resonators + 4
        shifts = PoleShift(self.training, pole_count), PoleShift(self.validation, pole_count)
        for sigma in self._generate_pole_shifts(state.coefficient_map):
            training, validation = (shift.evaluate(sigma) for shift in shifts)
            for round_index in range(MAX_ROUNDS_PER_SHIFT):
                required_error = SHIFTED_IMPROVEMENT_RATIO * state.training_error
                state = state.train_round(training, self.trainer)
                state = state.update_errors(training, validation)
                is_stalled = round_index > 0 and state.training_error > required_error
                if self._find_stop_reason() or (is_stalled and not state.is_penalty_decreasing):
                    break
        return state

    def _generate_pole_shifts(self, initial: CoefficientMap) -> Iterator[float]:
        """Halve the shift until it reaches the damping of the sharpest resonance in the band."""
        band = self.training.s.imag[self.training.is_in_band]
        (poles,) = initial.circuit.compute_poles(initial.output_layer[:1])
        poles = poles[(poles.imag >= band.min()) & (poles.imag <= band.max())]
        min_damping = np.min(-poles.real / compute_taper(poles.imag), initial=MAX_POLE_SHIFT / 2)
        sigma = MAX_POLE_SHIFT
        while sigma > max(min_damping, MIN_POLE_SHIFT) and not self._find_stop_reason():
            yield sigma
            sigma /= 2

    def _try_full_map(self, state: FitState) -> FitState:
        """Return the better of `state` and a retrained state in which all coefficients vary."""
        if not state.coefficient_map.varies_state_couplings_only or self._find_stop_reason():
            return state
        if not (full_map := self._build_full_map(state.coefficient_map)):
            return state
        candidate = self._train_until_plateau(replace(state, coefficient_map=full_map))
        return min(state, candidate, key=attrgetter("validation_error"))

    def _add_resonators(self, best: FitState) -> FitState:
        """Add resonators while they reduce the validation error, unless the order is fixed."""
        if self.settings.resonator_count:
            return best
        rejection_count = 0
        for _ in range(MAX_RESONATOR_TRIALS):
            # No resonator helps if the validation error is mostly due to a lack of designs.
            is_overfit = best.validation_error > 2 * best.training_error
            if (
                is_overfit
                or rejection_count == MAX_CONSECUTIVE_REJECTIONS
                or self._find_stop_reason()
            ):
                break
            current = best.coefficient_map
            frequency, damping = propose_resonators(current, self.training)[rejection_count]
            extended = current.add_resonator(frequency, damping, self.trainer.create_rng())
            candidate = self._train_until_plateau(replace(best, coefficient_map=extended))
            if candidate.validation_error < RESONATOR_IMPROVEMENT_RATIO * best.validation_error:
                best, rejection_count = candidate, 0
            else:
                rejection_count += 1
        return best

    def _train_until_plateau(self, state: FitState) -> FitState:
        """Train for at least one round, and return the state with the lowest validation error."""
        states: list[FitState] = []
        for _ in range(MAX_ROUNDS):
            state = self._record_round(state.train_round(self.training, self.trainer))
            states.append(state)
            has_plateaued = (
                len(states) > 2
                and state.validation_error > IMPROVEMENT_RATIO * states[-3].validation_error
            )
            if has_plateaued or self._find_stop_reason():
                break
        return min(states, key=attrgetter("validation_error"))

    def _record_round(self, state: FitState) -> FitState:
        """Return `state` with updated errors, and add its round to `history` and `cost`."""
        state = state.update_errors(self.training, self.validation)
        coefficient_count = state.coefficient_map.circuit.coefficient_count
        self.cost += len(self.training) * self.training.entry_count * coefficient_count**2
        epoch, seconds = self._epoch_count + EPOCHS_PER_ROUND, time.time() - self.trainer.start_time
        self.history.append((epoch, seconds, state.training_error, state.validation_error))
        return state
