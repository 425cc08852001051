"""Selecting the model order: resonators are added greedily until the circuit fits one design."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.objective import CircuitObjective
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.models.circuit import Circuit
from rfann_cli.training.objective import loss_to_rms_error
from rfann_cli.training.optimizers.levenberg_marquardt import LevenbergMarquardt
from rfann_cli.training.trainer import Trainer

MAX_RESONATORS = 40
OPTIMIZER = LevenbergMarquardt(damping=0.01)  # low, since every fit starts near a minimum
CANDIDATE_EPOCHS, REFINEMENT_EPOCHS = 6, 20
PLATEAU_WINDOW = 3  # the number of additions over which the error must decrease
UNDERFIT_ERROR = 0.05  # above this RMS error, even slow progress continues the search
LARGE_CIRCUIT_COEFFICIENTS, LARGE_CIRCUIT_TARGET_ERROR = 300, 0.005
SELECTION_MARGIN = 1.15  # a lower order is preferred up to this ratio to the minimum error
UNTRAINED_DAMPING = 1e-3


class SingleDesignFit(NamedTuple):
    coefficient_map: CoefficientMap
    """A constant map."""
    rms_error: float


def select_order(
    sweep: Sweeps,
    empty_circuit: Circuit,
    target_error: float,
    resonator_count: int | None,
    trainer: Trainer,
) -> SingleDesignFit:
    """Fit the one design in `sweep`, adding resonators to `empty_circuit` within the budget.

    The result has `resonator_count` resonators if that is set. Otherwise it is the smallest circuit
    that reaches the RMS `target_error`, or is within SELECTION_MARGIN of the minimum error.
    """
    rng, port_count = trainer.create_rng(), empty_circuit.ports
    sweep = replace(sweep, designs=sweep.designs[:, :0])
    trainer = replace(trainer, checkpoint_directory=None).with_settings(stages=(OPTIMIZER,))

    def fit_map(initial: CoefficientMap, epochs: int) -> SingleDesignFit:
        objective = CircuitObjective(initial, sweep)
        result = trainer.with_settings(max_epochs=epochs).fit(objective, initial.weights)
        return SingleDesignFit(initial.with_weights(result.weights), loss_to_rms_error(result.loss))

    # Each resonator has about 2 (ports + 1) coefficients, and each complex value gives 2 equations.
    value_count = sweep.entry_count * np.count_nonzero(sweep.sample_weight)
    max_count = resonator_count or int(np.clip(value_count // (port_count + 2), 1, MAX_RESONATORS))
    current, fits = _build_matched_load(empty_circuit), list[SingleDesignFit]()
    while (count := current.circuit.resonators) < max_count:
        added_count = min(max((port_count + 1) // 2, 1 + count // 16), max_count - count)
        candidates = []
        for frequency, damping in propose_resonators(current, sweep):
            extended = current
            for _ in range(added_count):
                extended = extended.add_resonator(frequency, damping, rng)
            candidates.append(fit_map(extended, CANDIDATE_EPOCHS))
        best = min(candidates, key=lambda fit: fit.rms_error)
        fits.append(fit_map(best.coefficient_map, REFINEMENT_EPOCHS))
        current = fits[-1].coefficient_map
        if trainer.budget.is_expired or (
            not resonator_count and _has_converged(fits, target_error)
        ):
            break
    if not resonator_count:
        threshold = max(target_error, SELECTION_MARGIN * min(fit.rms_error for fit in fits))
        return next(fit for fit in fits if fit.rms_error <= threshold)
    # If the budget expired first, the remaining resonators start untrained, above the band.
    while current.circuit.resonators < resonator_count:
        frequency = sweep.s.imag.max() + rng.uniform(0.5, 1.5)
        current = current.add_resonator(frequency, UNTRAINED_DAMPING, rng)
    return SingleDesignFit(current, fits[-1].rms_error)


def propose_resonators(
    coefficient_map: CoefficientMap, sweeps: Sweeps
) -> list[tuple[float, float]]:
    """Return (frequency, damping) candidates: at the largest residual, and past each band edge."""
    residuals = CircuitObjective(coefficient_map, sweeps).compute_residuals(coefficient_map.weights)
    squares: Array = (np.abs(residuals) ** 2).sum(axis=1)
    design, point = np.unravel_index(np.argmax(squares), squares.shape)
    band, frequencies = sweeps.s.imag[sweeps.is_in_band], sweeps.s.imag[design]
    area = np.trapezoid(squares[design] * sweeps.is_in_band[design], frequencies)
    peak, damping = frequencies[point], float(np.clip(area / (4 * squares.max() or 1), 1e-6, 0.3))
    below_band, above_band = max(band.min() - 0.7, band.min() / 2), band.max() + 0.7
    if not peak:  # the largest residual is at DC
        peak = damping = min(below_band, 1) / 10
    candidates = [
        (peak, damping),
        (above_band, 0.1),
        (peak, damping / 4),
        (below_band, min(0.1, below_band)),
    ]
    if peak < 4:  # in a wide band, the residual may be due to a real pole
        candidates.append((peak / 3, peak))
    return candidates


def _build_matched_load(empty_circuit: Circuit) -> CoefficientMap:
    """Return the constant map with S = 0: no couplings, and the identity as L."""
    couplings = np.zeros(len(empty_circuit.transpose_signs))
    coefficients = np.append(couplings, np.equal(*empty_circuit.loss_indices))
    return CoefficientMap(empty_circuit, coefficients[None], np.zeros((1, 0)))


def _has_converged(fits: list[SingleDesignFit], target_error: float) -> bool:
    """Return whether the last of `fits` is accurate enough, or the error has reached a plateau."""
    coefficient_map, error = fits[-1]
    is_large = coefficient_map.circuit.coefficient_count > LARGE_CIRCUIT_COEFFICIENTS
    if error <= target_error or (is_large and error <= LARGE_CIRCUIT_TARGET_ERROR):
        return True
    if len(fits) <= PLATEAU_WINDOW:
        return False
    improvement_ratio = 0.99 if error > UNDERFIT_ERROR else 0.8
    return error > improvement_ratio * fits[-1 - PLATEAU_WINDOW].rms_error
