"""Finding the most promising designs on the surrogate, within a box of normalized coordinates.

Levenberg-Marquardt minimizes the squared violations from several starts at once. Where that meets
the limits, SLSQP then maximizes the objectives or, without any, the probability of meeting the
limits. Coordinates are (designs, variables).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.search.state import SearchState

_START_COUNT = 6
_MAX_ITERATIONS = 15
_DIFFERENCE_STEP = 1e-5
_CONSTRAINT_WEIGHT = 30.0
_CONSTRAINT_GUARD_BAND = 2e-3
_OBJECTIVE_WEIGHT = 0.1
_LIMIT_GUARD_BAND = 1e-3  # of a goal's scale
_ERROR_GUARD_BAND = 0.3  # standard errors by which an objective keeps clear of a limit
_POLISHED_COUNT = 2
_MAX_SLSQP_ITERATIONS = 25


@dataclass(frozen=True, eq=False)
class Acquisition:
    state: SearchState
    lower: Array
    upper: Array
    optimism: float = 0.0
    """The number of standard errors that is added to each margin."""

    def predict_margins(self, coordinates: Array) -> tuple[Array, Array]:
        return self.state.surrogate.predict_margins(
            self.state.problem.space.build_designs(coordinates.T)
        )

    def compute_costs(self, coordinates: Array) -> Array:
        """Return the predicted cost of each design; infinite if it is not allowed."""
        margins, errors = self.predict_margins(coordinates)
        costs = self.state.merit.compute_costs(margins + self.optimism * errors)
        return np.where((self.state.compute_violations(coordinates) > 0).any(axis=1), np.inf, costs)

    def find_optima(self, candidates: Array) -> Array:
        """Return local optima, best first, from the first of `candidates` and the best others."""
        order = 1 + np.argsort(self.compute_costs(candidates[1:]))
        starts = candidates[np.r_[0, order[: _START_COUNT - 1]]]
        optima = self._minimize_violations(starts, self.state.problem.space.is_categorical)
        if (is_discrete := self.state.problem.space.is_discrete).any():
            # Rounding can destroy an optimum, so the discrete values of the starts are tried too.
            starts = np.vstack([self.state.problem.space.round_coordinates(optima), starts])
            optima = self._minimize_violations(starts, is_discrete)
        optima = optima[np.argsort(self.compute_costs(optima), kind="stable")]
        distinct = np.sort(np.unique(optima.round(2), axis=0, return_index=True)[1])
        polished = np.array(
            [
                self._polish(each)
                for each in optima[
                    distinct[: _POLISHED_COUNT if self.state.merit.has_objectives else 1]
                ]
            ]
        )
        optima = np.vstack([polished, optima])
        costs = self.compute_costs(optima)
        if not self.state.merit.has_objectives:
            margins, errors = self.predict_margins(optima)
            scores = np.min(margins / errors, axis=1)
            costs = np.where(
                np.isfinite(costs) & (scores > 0), -np.log1p(scores.clip(0)) - 1e3, costs
            )
        return optima[np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]]

    @cached_property
    def _objective_targets(self) -> Array:
        """Scaled objectives that no design in the box is likely to reach."""
        samples = self.state.surrogate.predict_margins(self.state.surrogate.sample_sets[0].designs)[
            0
        ]
        worst = self.state.merit.find_worst_margins(samples).max(axis=0)
        return np.where(self.state.merit.is_limit_row, 0, 1 + worst[self.state.merit.row_goals])

    def _compute_residuals(self, coordinates: Array) -> Array:
        margins, errors = self.predict_margins(coordinates)
        shortfalls = self._objective_targets - margins - self.optimism * errors
        weights = self.state.merit.row_weights * np.where(
            self.state.merit.is_limit_row, 1, _OBJECTIVE_WEIGHT
        )
        violations = self.state.compute_violations(coordinates) + _CONSTRAINT_GUARD_BAND
        return np.hstack(
            [(shortfalls + _LIMIT_GUARD_BAND) * weights, _CONSTRAINT_WEIGHT * violations]
        )

    def _minimize_violations(self, starts: Array, is_fixed: Array) -> Array:
        """Minimize the sum of the squared positive residuals from each of `starts`."""
        x, damping = starts.copy(), np.full(len(starts), 0.1)
        identity, factors = np.eye(x.shape[1]), np.array([0.03, 0.3, 3, 30])
        is_running = np.ones(len(x), bool)
        for _ in range(_MAX_ITERATIONS):
            if not (running := np.flatnonzero(is_running)).size:
                break
            points = x[running]
            residuals, jacobians = _differentiate(self._compute_residuals, points)
            jacobians, residuals = jacobians * (residuals > 0)[:, None], residuals.clip(0)
            gradients = np.matvec(jacobians, residuals)
            is_blocked = np.where(gradients > 0, points <= self.lower, points >= self.upper)
            jacobians[is_blocked | is_fixed] = 0
            costs, normal = np.sum(residuals**2, axis=1), jacobians @ jacobians.mT
            # Several dampings at once cost less than as many iterations.
            dampings = np.outer(factors, damping[running])
            systems = normal + (dampings * costs + 1e-12)[..., None, None] * identity
            steps = np.linalg.solve(systems, jacobians @ residuals[..., None])[..., 0]
            trials = np.clip(points - steps, self.lower, self.upper)
            trial_residuals = self._compute_residuals(trials.reshape(-1, x.shape[1])).clip(0)
            trial_costs = np.sum(trial_residuals**2, axis=1).reshape(dampings.shape)
            best = trial_costs.argmin(axis=0), np.arange(len(running))
            is_better = trial_costs[best] < costs
            x[running[is_better]] = trials[best][is_better]
            damping[running] = np.where(is_better, dampings[best], 30 * dampings[-1]).clip(1e-3)
            is_slow = is_better & (trial_costs[best] > 0.99 * costs)
            is_running[running] = ~is_slow & (trial_costs[best] > 1e-8) & (damping[running] < 1e7)
        return x

    def _polish(self, start: Array) -> Array:
        """Maximize sum(t), where t are the objectives or the least margin in standard errors."""
        from scipy.optimize import minimize

        merit, count = self.state.merit, len(start)
        margins, errors = self.predict_margins(start[None])
        if not merit.has_objectives and (margins + errors).min() < 0:
            return start
        if merit.has_objectives:
            t_matrix = np.eye(len(merit.is_limit))[merit.row_goals][:, ~merit.is_limit]
            guard_band = _LIMIT_GUARD_BAND * merit.is_limit_row
        else:
            t_matrix, guard_band = np.ones((margins.size, 1)), np.zeros(1)

        def compute_rows(coordinates: Array) -> Array:
            margins, errors = self.predict_margins(coordinates)
            if merit.has_objectives:
                rows = margins - guard_band - _ERROR_GUARD_BAND * errors * merit.is_limit_row
            else:
                rows = np.arcsinh(margins / np.hypot(errors, 10 * _LIMIT_GUARD_BAND))
            return np.hstack(
                [rows, -self.state.compute_violations(coordinates) - _CONSTRAINT_GUARD_BAND]
            )

        initial = compute_rows(start[None])[0]
        t_matrix = np.pad(t_matrix, ((0, len(initial) - len(t_matrix)), (0, 0)))
        t_start = [initial[column > 0].min() for column in t_matrix.T]
        gradient = -0.1 * np.r_[np.zeros(count), np.ones(len(t_start))]
        bounds = np.where(self.state.problem.space.is_discrete, start, [self.lower, self.upper])
        result = minimize(
            lambda z: (gradient @ z, gradient.copy()),
            np.r_[start, t_start],
            jac=True,
            method="SLSQP",
            bounds=[*bounds.T, *[(None, None)] * len(t_start)],
            constraints={
                "type": "ineq",
                "fun": lambda z: compute_rows(z[None, :count])[0] - t_matrix @ z[count:],
                "jac": lambda z: np.c_[
                    _differentiate(compute_rows, z[None, :count])[1][0].T, -t_matrix
                ],
            },
            options={
                "maxiter": _MAX_SLSQP_ITERATIONS,
                "ftol": 1e-6 if merit.has_objectives else 1e-3,
            },
        )
        return np.asarray(np.clip(np.nan_to_num(result.x[:count]), *bounds))


def _differentiate(function: Callable[[Array], Array], points: Array) -> tuple[Array, Array]:
    """Return `function`, as (points, rows), and its Jacobian, as (points, variables, rows)."""
    count, variable_count = points.shape
    steps = np.where(points < 0.5, _DIFFERENCE_STEP, -_DIFFERENCE_STEP)
    offsets = np.eye(variable_count + 1, variable_count, -1) * steps[:, None]
    values = function((points[:, None] + offsets).reshape(-1, variable_count))
    values = values.reshape(count, variable_count + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / steps[..., None]
