"""Multi-start optimization of a design: a Sobol sample is screened, and its best designs refined.

The local method is SLSQP on the model's derivatives, with one constraint for each point of each
goal. It first maximizes the smallest margin. If that meets the limits and there are objectives, it
then maximizes those, with the model's uncertainty as a guard band at each limit. The excluded
regions of the model's domain are further constraints, and take precedence over the goals.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.response import Response
from rfann_cli.design.space import DesignSpace
from rfann_cli.design.study import Study
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.progress import report_progress

SAMPLES_PER_START = 64
_MIN_GUARD_BAND = 1e-3  # as a fraction of the goal's scale
_DOMAIN_GUARD_BAND = 1e-4  # keeps a design in the domain after it is rounded for display
_MAX_ITERATIONS = 60


def optimize_study(study: Study) -> dict[str, Any]:
    """Return the results of `rfann optimize` on the study's model alone."""
    response, spec = study.build_response(), study.spec
    design = optimize_design(response, study.build_space(), spec.starts, spec.seed)
    response.require_in_domain(design)
    results = study.describe_optimum(response, design)
    if not all(np.isfinite(goal["value"]) for goal in results["goals"]):
        raise RfannError("a goal's quantity is missing, or not a number at some point of its band")
    is_met = all(goal["met"] for goal in results["goals"])
    return {"met": is_met, "confirmed": False, **results, "simulations": 0}


def optimize_design(response: Response, space: DesignSpace, start_count: int, seed: int) -> Array:
    """Return the best design in `space`; if none meets the limits, the one that comes closest."""
    from scipy.stats import qmc

    if not space.variables:
        return space.base
    sobol = qmc.Sobol(len(space.variables), rng=np.random.default_rng(seed))
    coordinates = sobol.random_base2((SAMPLES_PER_START * start_count - 1).bit_length()).T
    designs = space.round_discrete(space.build_designs(coordinates))
    margins = response.compute_margins(designs)
    scales = np.array([compute_scale(row) for row in margins])
    optimizer = LocalOptimizer(response, scales)
    start_indices = _select_starts(
        coordinates, optimizer.rank_designs(designs, margins), start_count
    )
    optima = []
    for index in start_indices:
        optima.append(optimizer.refine_design(space, designs[:, index]))
        report_progress("Optimising", len(optima), len(start_indices))
    return optimizer.select_best(optima)


@dataclass(frozen=True, eq=False)
class LocalOptimizer:
    """Ranks designs, and refines one to a local optimum."""

    response: Response
    scales: Array
    """The variation of each goal's margin between designs. Margins are divided by it."""

    @cached_property
    def has_limits(self) -> Array:
        """For each goal, True if it has limits and False if it is an objective."""
        return np.array([target.goal.limits is not None for target in self.response.targets])

    def rank_designs(self, designs: Array, margins: Array) -> Array:
        """Return the indices of `designs`, sorted by domain violation and then by their margins."""
        order = rank_margins(margins / self.scales[:, None], self.has_limits)
        domain_violation = self.response.compute_violations(designs).max(axis=0, initial=0)
        return order[np.argsort(domain_violation[order], kind="stable")]

    def select_best(self, designs: list[Array]) -> Array:
        stacked = np.transpose(designs)
        return designs[int(self.rank_designs(stacked, self.response.compute_margins(stacked))[0])]

    def refine_design(self, space: DesignSpace, start: Array) -> Array:
        """Return a local optimum near `start`, with allowed values for the discrete variables."""
        ordered = [variable for variable in space.variables if not variable.is_categorical]
        relaxed = self._optimize_continuous(DesignSpace(start, ordered), start)
        if not any(variable.is_discrete for variable in space.variables):
            return relaxed
        # Rounding can destroy the optimum, so the discrete values of `start` are tried as well.
        rounded = space.round_discrete(relaxed[:, None])[:, 0]
        return self.select_best(
            [self._optimize_continuous(space.fix_discrete(each), each) for each in (rounded, start)]
        )

    def _optimize_continuous(self, space: DesignSpace, design: Array) -> Array:
        """Maximize the smallest margin and then the objectives, with all variables continuous."""
        if not space.variables:
            return design
        has_limits = self.has_limits
        if has_limits.any():
            design = self._solve_epigraph(space, design, has_limits[:, None], has_limits, 0)
        max_margins = self.response.compute_margins(design[:, None])[:, 0] / self.scales
        if has_limits.all() or (max_margins[has_limits] < 0).any():
            return design
        objective_weights = np.eye(len(has_limits))[:, ~has_limits]
        all_goals = np.ones(len(has_limits), bool)
        # The relevant uncertainty is that at the optimum, so a second pass starts from there.
        for _ in range(2 if has_limits.any() else 1):
            results = self.response.evaluate_goals(design)
            uncertainties = np.array([result["uncertainty"] or 0 for result in results])
            guard_bands: Array = uncertainties / self.scales
            guard_bands = guard_bands.clip(_MIN_GUARD_BAND)
            required: Array = np.minimum(guard_bands, max_margins)
            design = self._solve_epigraph(
                space, design, objective_weights, all_goals, required * has_limits
            )
        return design

    def _solve_epigraph(
        self,
        space: DesignSpace,
        start: Array,
        weights: Array,
        is_active: Array,
        required_margins: Array | float,
    ) -> Array:
        """Maximize sum(t) subject to margins / scales >= weights @ t + required_margins.

        The solver's unknowns are z = [normalized design coordinates, t]. `weights` has the shape
        (goals, len(t)). Only the goals that the mask `is_active` selects are constraints.
        """
        from scipy.optimize import minimize

        response, indices, variable_count = self.response, space.indices, len(space.variables)
        active_goals = np.flatnonzero(is_active).tolist()
        targets = [response.targets[index] for index in active_goals]
        # One constraint row for each point and each bound of each active goal.
        row_goals = np.repeat(active_goals, [t.point_count * len(t.bounds) for t in targets])
        row_scales, row_weights = self.scales[row_goals], weights[row_goals].astype(float)
        row_offsets = np.broadcast_to(required_margins, is_active.shape)[row_goals]
        t_count = weights.shape[1]

        def compute_goal_slack(z: Array) -> Array:
            design, margins = space.from_normalized(z[:variable_count]), []
            for target in targets:
                x = response.build_inputs(target, design[:, None])
                values = response.compute_values(target, x, response.predict_outputs(x))
                margins.append(target.compute_margins(values))
            scaled = np.concatenate(margins, axis=None) / row_scales
            return scaled - row_offsets - row_weights @ z[variable_count:]

        def compute_goal_jacobian(z: Array) -> Array:
            design, blocks = space.from_normalized(z[:variable_count]), []
            for target in targets:
                x = response.build_inputs(target, design[:, None])
                gradients = response.compute_gradients(target, x, indices)
                blocks += [sign * gradients.T for sign in target.signs]
            jacobian = np.vstack(blocks) * space.compute_derivatives(design) / row_scales[:, None]
            return np.hstack([jacobian, -row_weights])

        def compute_domain_slack(z: Array) -> Array:
            design = space.from_normalized(z[:variable_count])
            violations = response.compute_violations(design[:, None])[:, 0]
            return -violations - _DOMAIN_GUARD_BAND * depends_on_variables

        def compute_domain_jacobian(z: Array) -> Array:
            design = space.from_normalized(z[:variable_count])
            gradients = response.compute_violation_gradients(design[:, None], indices)[..., 0].T
            jacobian = -gradients * space.compute_derivatives(design)
            return np.c_[jacobian, np.zeros((len(jacobian), t_count))]

        coordinates = space.to_normalized(start)
        initial_slack = compute_goal_slack(np.concatenate([coordinates, np.zeros(t_count)]))
        if not np.isfinite(initial_slack).all():
            return start
        constraints: list[Any] = [
            {"type": "ineq", "fun": compute_goal_slack, "jac": compute_goal_jacobian}
        ]
        domain_gradients = response.compute_violation_gradients(start[:, None], indices)
        depends_on_variables = domain_gradients.any(axis=(0, 2))
        if depends_on_variables.any():
            constraints.append(
                {"type": "ineq", "fun": compute_domain_slack, "jac": compute_domain_jacobian}
            )
        initial_t = [initial_slack[column > 0].min() for column in row_weights.T]
        objective_gradient = -np.concatenate([np.zeros(variable_count), np.ones(t_count)])
        result = minimize(
            lambda z: (objective_gradient @ z, objective_gradient.copy()),
            np.concatenate([coordinates, initial_t]),
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * variable_count + [(None, None)] * t_count,
            constraints=constraints,
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-7},
        )
        solution = space.from_normalized(np.nan_to_num(result.x[:variable_count]))
        # A solver that fails may stop at a design that is worse than `start`.
        return solution if result.success else self.select_best([start, solution])


def rank_margins(margins: Array, has_limits: Array) -> Array:
    """Return the indices of the designs, sorted by limit violation and then by merit.

    `margins` are scaled, as (goals, designs). The merit is the sum of the objectives or, without
    any, the smallest margin.
    """
    min_margin = margins[has_limits].min(axis=0, initial=np.inf)
    merit = min_margin if has_limits.all() else margins[~has_limits].sum(axis=0)
    return np.lexsort([-merit, -np.minimum(min_margin, 0)])


def compute_scale(margins: Array) -> float:
    """Return the interquartile range, which is robust to outliers; if that is 0, the range or 1."""
    finite = margins[np.isfinite(margins)]
    if not len(finite):
        return 1.0
    return float(np.ptp(np.quantile(finite, [0.25, 0.75])) or np.ptp(finite) or 1.0)


def _select_starts(coordinates: Array, ranking: Array, max_count: int) -> list[int]:
    """Return the first indices of `ranking` whose `coordinates`, (variables, designs), are apart.

    A design that is close to a better one is skipped, since it would reach the same optimum.
    """
    min_distance = 0.5 * (4 * max_count) ** (-1 / len(coordinates))
    selected: list[int] = []
    for index in ranking.tolist():
        offsets: Array = coordinates[:, selected] - coordinates[:, index, None]
        distances = abs(offsets).max(axis=0)
        if (distances > min_distance).all():
            selected.append(index)
        if len(selected) == max_count:
            break
    return selected
