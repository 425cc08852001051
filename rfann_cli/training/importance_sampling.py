"""Importance sampling of training rows, by residual and leverage.

Most rows of a sweep are redundant, while a few at a resonance or a knee determine weights that no
other row does. Residuals alone do not identify those, since they vanish once a row is fitted. Its
leverage remains: the change of its outputs under weight changes that barely affect the loss.
"""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.objective import MAX_GAUSS_NEWTON_WEIGHTS, Objective

UNIFORM_SCORE = 0.6  # added to each row's residual and leverage scores, whose means are 1
PERTURBATION_COUNT, MAX_PERTURBATION = 8, 1e-5
RELATIVE_DAMPING = 0.1  # times the loss


def sample_by_leverage(
    objective: GraphObjective, previous_sample: Objective, weights: Array, rng: np.random.Generator
) -> GraphObjective:
    """Draw as many rows of `objective` as `previous_sample` has, for training from `weights`."""
    row_count = previous_sample.sample_count
    if row_count >= objective.sample_count:
        return objective
    if len(weights) > MAX_GAUSS_NEWTON_WEIGHTS:
        return objective.sample_by_residual(row_count, weights, rng)

    def compute_outputs(weights: Array) -> Array:
        return objective.graph.with_weights(weights).evaluate(objective.inputs)

    outputs = compute_outputs(weights)
    squared_changes = sum(
        (compute_outputs(weights + perturbation) - outputs) ** 2
        for perturbation in _draw_perturbations(previous_sample, weights, rng)
    )
    leverages = objective.compute_relative_norms(np.asarray(squared_changes)) ** 2
    residual_scores = objective.compute_relative_norms((outputs - objective.targets) ** 2)
    scores = UNIFORM_SCORE + residual_scores + leverages / (leverages.mean() or 1)
    return objective.sample_by_score(scores, row_count, rng)


def _draw_perturbations(objective: Objective, weights: Array, rng: np.random.Generator) -> Array:
    """Return small Gaussian weight changes, as (PERTURBATION_COUNT, weights).

    Their covariance is proportional to the inverse of the damped J'J, so they lie mostly in the
    directions that the rows of `objective` do not determine.
    """
    from scipy.linalg import cholesky, solve_triangular

    loss, _, matrix = objective.compute_normal_equations(weights)
    matrix[np.diag_indices_from(matrix)] += RELATIVE_DAMPING * loss + 1e-10 * (matrix.trace() or 1)
    draws = solve_triangular(cholesky(matrix), rng.normal(size=(len(weights), PERTURBATION_COUNT)))
    return np.asarray(draws.T * MAX_PERTURBATION / np.abs(draws).max())
