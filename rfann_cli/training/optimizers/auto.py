"""The default optimizer, selected by weight and row count; see docs/algorithms/training.md.

1. An untrained network starts with SOAP on mini-batches, which makes the fastest early progress.
2. A second-order method then converges, on a sample of rows that grows as needed, and in single
   precision while that is accurate enough.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.objective import MAX_GAUSS_NEWTON_WEIGHTS, Objective, loss_to_rms_error
from rfann_cli.training.optimizers import lbfgs, soap
from rfann_cli.training.optimizers.base import UNTRAINED_ERROR, Optimizer, Step
from rfann_cli.training.optimizers.levenberg_marquardt import LevenbergMarquardt
from rfann_cli.training.optimizers.quasi_newton import QuasiNewton

MAX_LEVENBERG_MARQUARDT_WEIGHTS = 500  # with more, computing J'J at every step is too slow
SOAP_UPDATES_PER_WEIGHT, MAX_SOAP_UPDATE_COUNT = 2.5, 2000
LARGE_NETWORK_UPDATES_PER_WEIGHT = 10  # without J'J, the second phase gains little
SOAP_MONITORED_ROW_COUNT = 2000
ROWS_PER_WEIGHT, MIN_ROW_COUNT = 3, 500  # of the second phase's first sample
GRADIENTS_PER_SAMPLE_CHECK = 150  # between tests of whether the sample is too small
MIN_LOG_LOSS_DECREASE = 0.002  # between those tests
MIN_FLOAT32_ERROR = 2e-5

StepGenerator = Callable[[Objective, Array, np.random.Generator], Iterator[Step]]


class Auto(Optimizer):
    method: Literal["auto"] = "auto"

    def generate_steps(
        self, objective: Objective, weights: Array, rng: np.random.Generator
    ) -> Iterator[Step]:
        if not objective.layer_shapes:
            yield from _run_mixed_precision(QuasiNewton().generate_steps, objective, weights, rng)
            return
        weights = yield from _run_soap_phase(objective.to_float32() or objective, weights, rng)
        method: StepGenerator = _run_quasi_newton
        if len(weights) <= MAX_LEVENBERG_MARQUARDT_WEIGHTS:
            method = LevenbergMarquardt().generate_steps
        yield from _run_progressive_sampling(method, objective, weights, rng)


def _run_soap_phase(
    objective: Objective, weights: Array, rng: np.random.Generator
) -> Generator[Step, None, Array]:
    """Yield SOAP steps if the network is untrained or large, and return the better weights."""
    monitor = objective.sample(SOAP_MONITORED_ROW_COUNT, rng)
    initial_loss, final_weights = monitor.compute_loss(weights), weights
    initial_error = loss_to_rms_error(initial_loss)
    is_untrained = initial_error > UNTRAINED_ERROR
    is_large = len(weights) > MAX_GAUSS_NEWTON_WEIGHTS
    if is_untrained or is_large:
        if is_large:
            update_count = LARGE_NETWORK_UPDATES_PER_WEIGHT * len(weights)
        else:
            update_count = round(min(SOAP_UPDATES_PER_WEIGHT * len(weights), MAX_SOAP_UPDATE_COUNT))
        learning_rate = soap.LEARNING_RATE if is_untrained else initial_error
        for step in soap.generate_steps(objective, weights, rng, update_count, learning_rate):
            if not np.isfinite(step.loss):  # the weights left the domain of a user's formula
                return weights
            final_weights = step.weights
            yield step
    return final_weights if monitor.compute_loss(final_weights) < initial_loss else weights


def _run_quasi_newton(
    objective: Objective, weights: Array, rng: np.random.Generator
) -> Iterator[Step]:
    """Run L-BFGS in mixed precision, preconditioned by J'J if that is small enough."""
    method: StepGenerator = lbfgs.generate_preconditioned_steps
    if len(weights) > MAX_GAUSS_NEWTON_WEIGHTS:
        method = QuasiNewton().generate_steps
    return _run_mixed_precision(method, objective, weights, rng)


def _run_mixed_precision(
    method: StepGenerator, objective: Objective, weights: Array, rng: np.random.Generator
) -> Iterator[Step]:
    """Run `method` in float32 until it converges or reaches MIN_FLOAT32_ERROR, then in float64."""
    if float32_objective := objective.to_float32():
        for step in method(float32_objective, weights, rng):
            if not loss_to_rms_error(step.loss) > MIN_FLOAT32_ERROR:
                break
            weights = step.weights
            yield step
    yield from method(objective, weights, rng)


def _run_progressive_sampling(
    method: StepGenerator, objective: Objective, weights: Array, rng: np.random.Generator
) -> Iterator[Step]:
    """Run `method` on a sample of rows, and double the sample until it has all rows.

    It is doubled when progress on it no longer generalizes to a superset of twice its size.
    """
    row_count = max(MIN_ROW_COUNT, ROWS_PER_WEIGHT * len(weights))
    while 2 * row_count <= objective.sample_count:
        superset = objective.sample_by_residual(2 * row_count, weights, rng)
        sample = superset.sample(row_count, rng)
        previous_losses = np.array([sample.compute_loss(weights), superset.compute_loss(weights)])
        gradients_since_check = 0.0
        for step in method(sample, weights, rng):
            weights = step.weights
            gradients_since_check += step.gradient_count
            full_gradient_count = step.gradient_count * row_count / objective.sample_count
            yield step._replace(gradient_count=full_gradient_count)
            if gradients_since_check >= GRADIENTS_PER_SAMPLE_CHECK:
                losses = np.array([step.loss, superset.compute_loss(weights)])
                sample_decrease, superset_decrease = np.log(previous_losses / losses)
                if not superset_decrease > max(sample_decrease / 2, MIN_LOG_LOSS_DECREASE):
                    break
                previous_losses, gradients_since_check = losses, 0.0
        row_count *= 2
    yield from method(objective, weights, rng)
