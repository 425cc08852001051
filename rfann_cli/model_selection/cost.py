"""The cost model of the search.

A cost unit is about one second on one core, but is computed from sizes alone. So a seed gives the
same model on any machine, and the clock matters only under `train.max_seconds`.
"""

from rfann_cli.estimators.kriging.estimator import MAX_LIKELIHOOD_ROWS

COST_PER_GRADIENT, COST_PER_ROW = 2.5e-4, 1.8e-7
COST_PER_PRODUCT, COST_PER_MATRIX_ENTRY = 1.7e-10, 2.5e-10
BASE_GRADIENT_COUNT, GRADIENTS_PER_WEIGHT = 500, 2.5
MIN_SAMPLED_ROWS, ROWS_PER_WEIGHT = 2000, 3
COST_PER_EXTRA_OUTPUT, MAX_EXTRA_OUTPUTS = 0.05, 10
KRIGING_BASE_COST, KRIGING_COST_PER_ENTRY, KRIGING_COST_PER_PRODUCT = 0.03, 4e-6, 3e-10


def estimate_gradient_cost(parameter_count: int, row_count: int) -> float:
    """Return the cost of one gradient evaluation and its optimizer step."""
    per_weight = COST_PER_PRODUCT * row_count + COST_PER_MATRIX_ENTRY * parameter_count
    return COST_PER_GRADIENT + COST_PER_ROW * row_count + parameter_count * per_weight


def estimate_gradient_evaluations(parameter_count: int) -> float:
    """Return the number of gradient evaluations that trains a network adequately."""
    return BASE_GRADIENT_COUNT + GRADIENTS_PER_WEIGHT * parameter_count


def estimate_required_rows(parameter_count: int) -> int:
    """Return the number of importance-sampled rows that can replace a whole training set."""
    return max(MIN_SAMPLED_ROWS, ROWS_PER_WEIGHT * parameter_count)


def estimate_training_cost(parameter_count: int, row_count: int) -> float:
    """Return the cost of training one network adequately on a table of `row_count` rows."""
    sampled_rows = min(row_count, estimate_required_rows(parameter_count))
    gradient_cost = estimate_gradient_cost(parameter_count, sampled_rows)
    return estimate_gradient_evaluations(parameter_count) * gradient_cost


def estimate_kriging_cost(row_count: int, output_count: int) -> float:
    """Return the cost of the likelihood's maximization and the cross-validation."""
    likelihood_cost = KRIGING_COST_PER_ENTRY * min(row_count, MAX_LIKELIHOOD_ROWS) ** 2
    solve_cost = KRIGING_COST_PER_PRODUCT * row_count**3
    return output_count * (KRIGING_BASE_COST + likelihood_cost + solve_cost)


def compute_cost_multiplier(output_count: int) -> float:
    """Return the seconds that a cost unit takes with `output_count` outputs, relative to one."""
    return 1 + COST_PER_EXTRA_OUTPUT * min(output_count - 1, MAX_EXTRA_OUTPUTS)
