"""Design centering: moving the nominal design to maximize its yield.

On a fixed set of trials, the pass indicator is smoothed to a product of sigmoids of the goals'
margins. The logarithm of that smoothed yield has a gradient even where no trial passes. It is
maximized with successively narrower sigmoids. The domain constraints count as further limits.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.monte_carlo import (
    MonteCarloYield,
    Perturbations,
    ToleranceDistribution,
    draw_perturbations,
)
from rfann_cli.design.optimizer import optimize_design
from rfann_cli.design.response import Response
from rfann_cli.design.space import DesignSpace, DesignVariable
from rfann_cli.models.scaling import Column
from rfann_cli.utils.progress import report_progress

_OPTIMIZATION_TRIAL_COUNT = 1000
_SELECTION_TRIAL_COUNT = 5000
_SIGMOID_WIDTHS = (0.5, 0.15)  # as fractions of a margin's standard deviation
_MAX_EVALUATIONS = 12
_MAX_POINT_COUNT = 21  # on each axis of a goal, during the optimization


def center_design(
    response: Response,
    space: DesignSpace,
    tolerances: Sequence[ToleranceDistribution],
    start_count: int,
    seed: int,
) -> Array:
    """Return the nominal design with the highest yield found, which may be `space.base`.

    The search starts from `space.base`, and from the design with the largest margins.
    """
    nominal, rng = space.base, np.random.default_rng(seed).spawn(1)[0]
    tolerance_by_index = {tolerance.index: tolerance for tolerance in tolerances}
    variables = [
        _narrow_bounds(each, response.model.inputs[each.index], tolerance_by_index.get(each.index))
        for each in space.variables
    ]
    space = replace(space, variables=variables)
    coarse = response.subsample_points(_MAX_POINT_COUNT)
    perturbations = draw_perturbations(tolerances, len(nominal), _OPTIMIZATION_TRIAL_COUNT, rng)
    candidates = [nominal]
    starts = [nominal, optimize_design(coarse, space, start_count, seed)]
    for number, design in enumerate(starts, 1):
        for width in _SIGMOID_WIDTHS:
            subspace = space.fix_discrete(design)
            design = _maximize_smoothed_yield(coarse, subspace, perturbations, width)
        candidates.append(design)
        report_progress("Centring", number, len(starts))

    def compute_in_domain_yield(design: Array) -> float:
        monte_carlo = MonteCarloYield(response, design, tolerances, seed + 1)
        results = monte_carlo.estimate_yield(_SELECTION_TRIAL_COUNT)
        return float(results["yield"] - results["outside"])

    valid = [design for design in candidates if not response.find_excluded(design[:, None]).any()]
    return max(valid, key=compute_in_domain_yield)


def _narrow_bounds(
    variable: DesignVariable, column: Column, tolerance: ToleranceDistribution | None
) -> DesignVariable:
    """Return `variable` with bounds that keep its trials in the training range of `column`."""
    if tolerance is None or variable.is_discrete:
        return variable
    deviation = tolerance.max_deviation
    low, high = column.low + deviation, column.high - deviation
    if tolerance.is_relative and deviation < 1:
        low = column.low / (1 - np.sign(column.low) * deviation)
        high = column.high / (1 + np.sign(column.high) * deviation)
    if low >= high:
        low = high = (low + high) / 2
    low, high = np.clip([low, high], variable.low, variable.high)
    return replace(variable, low=low, high=high)


def _compute_sigmoid_widths(margins: Array, relative_width: float) -> Array:
    """Return `relative_width` times the standard deviation of each row, as (rows, 1)."""
    deviations = margins.std(axis=1, keepdims=True)
    return relative_width * np.where(deviations, deviations, 1)


def _maximize_smoothed_yield(
    response: Response, space: DesignSpace, perturbations: Perturbations, relative_width: float
) -> Array:
    """Return the design after a few L-BFGS-B steps from `space.base` on log(-log(Y)).

    Y = mean over trials of prod(sigmoid(margin / width)) * prod(sigmoid(-violation / width)).
    The outer logarithm keeps the gradient from vanishing as Y approaches 1.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit, logsumexp

    initial_trials = perturbations.perturb_design(space.base)
    initial_margins = response.compute_margins(initial_trials)
    if not (space.variables and np.isfinite(initial_margins).all()):
        return space.base
    margin_widths = _compute_sigmoid_widths(initial_margins, relative_width)
    initial_violations = response.compute_violations(initial_trials)
    violation_widths = _compute_sigmoid_widths(initial_violations, relative_width)
    indices = space.indices
    factors = perturbations.factors[indices]  # d(trial) / d(nominal)

    def compute_loss_and_gradient(coordinates: Array) -> tuple[float, Array]:
        design = space.from_normalized(coordinates)
        trials = perturbations.perturb_design(design)
        cases = response.find_worst_cases(trials)
        margins = np.array([case.margin for case in cases]) / margin_widths
        violations = response.compute_violations(trials) / violation_widths
        log_probabilities = log_expit(margins).sum(axis=0) + log_expit(-violations).sum(axis=0)
        log_total = logsumexp(log_probabilities)
        trial_weights = np.exp(log_probabilities - log_total)

        margin_weights = trial_weights * expit(-margins) / margin_widths
        gradient = sum(  # of log(Y)
            (response.compute_gradients(target, case.inputs, indices) * factors)
            @ (case.sign * weights)
            for target, case, weights in zip(response.targets, cases, margin_weights, strict=True)
        )
        violation_gradients = response.compute_violation_gradients(trials, indices)
        violation_weights = trial_weights * expit(violations) / violation_widths
        gradient -= np.einsum("iqt,it,qt->i", violation_gradients, factors, violation_weights)

        negative_log_yield = np.log(trials.shape[1]) - log_total + 1e-9
        loss_gradient = -gradient * space.compute_derivatives(design) / negative_log_yield
        return np.log(negative_log_yield), loss_gradient

    result = minimize(
        compute_loss_and_gradient,
        space.to_normalized(space.base),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, 1)] * len(indices),
        options={"maxfun": _MAX_EVALUATIONS, "ftol": 1e-3},
    )
    return space.from_normalized(result.x)
