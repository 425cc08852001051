"""The delays' dependence on the design, which must be right to about one part in 10,000.

A delay is a sum of lengths, each times a slowness that depends on the cross-section. Plain kriging
cannot resolve the slowness beneath the much larger trend. So the main candidate is

    delay = sum over i of x_i (b_i + g_i(z)),

where x is 1 and the inputs, z their logarithms, and each g_i a Gaussian process of its own variance
with a common kernel. The likelihood finds which inputs are lengths.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.estimators.kriging.estimator import fit_kriging
from rfann_cli.estimators.kriging.kernel import KERNEL_NAMES, Kernel, KernelName
from rfann_cli.graph import Graph, Node, affine, concat, constant
from rfann_cli.models.scaling import Column, Scale, scale_node
from rfann_cli.training.cross_validation import GroupKFold
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer

MIN_RESIDUAL_COUNT = 3  # designs beyond those that the affine trend needs, for a process
LOG_LENGTH_BOUNDS, LOG_VARIANCE_BOUNDS, LOG_NOISE_BOUNDS = (-1.0, 8.0), (-20.0, 5.0), (-25.0, 5.0)
LOG_LENGTH_MEAN, LOG_LENGTH_DEVIATION = 2.0, 3.0
MAX_ITERATIONS, DIFFERENCE_STEP = 60, 1e-5
HIDDEN_DESIGN_COUNT = 150
NEGLIGIBLE_ERROR = 2e-3  # in rad; plain kriging is not tried below it


class DelayFit(NamedTuple):
    build_delay: Callable[[Node], Node]
    errors: Array
    """For each design, the error of a fit without that design's fold."""


class DelayMap(NamedTuple):
    graph: Graph
    """Maps the design inputs, in SI units, to the delays and phases."""
    values: Array
    """(designs, delays): the graph at the designs."""
    held_out: Array
    """(designs, delays): the predictions of a fit without that design's fold."""


@dataclass(frozen=True, eq=False)
class DelayRegression:
    designs: Table
    columns: tuple[Column, ...]
    features: Sequence[Column]
    """The scaling of `columns` that gives z."""
    trainer: Trainer

    @cached_property
    def fold_indices(self) -> Array:
        if not self.has_held_out_designs:
            return np.zeros(len(self.designs), int)
        return GroupKFold(
            self._build_problem(np.zeros(len(self.designs))), self.trainer.seed
        ).fold_indices

    @property
    def has_held_out_designs(self) -> bool:
        return self._contrasts.shape[1] >= MIN_RESIDUAL_COUNT

    def fit(self, delays: Array) -> DelayMap:
        """Fit each column of `delays`, which is (designs, delays)."""
        fits = [self._fit_delay(values) for values in delays.T]
        graph = Graph.trace(
            lambda x: concat([fit.build_delay(x) for fit in fits]), len(self.columns)
        )
        held_out = delays + np.transpose([fit.errors for fit in fits])
        return DelayMap(graph, graph.evaluate(self._inputs).T, held_out)

    def hide_designs(self, delay_map: DelayMap) -> DelayMap:
        """Return nearly the same map, whose graph holds random points instead of the designs."""
        if not self.has_held_out_designs:
            return delay_map
        rng, count = self.trainer.create_rng(), HIDDEN_DESIGN_COUNT
        points = Table({c.name: rng.uniform(c.low, c.high, count) for c in self.columns})
        delays = delay_map.graph.evaluate(points.to_matrix(points.columns)).T
        graph = replace(self, designs=points).fit(delays).graph
        values = graph.evaluate(self._inputs).T
        return DelayMap(graph, values, delay_map.held_out + values - delay_map.values)

    @cached_property
    def _inputs(self) -> Array:
        return self.designs.to_matrix(column.name for column in self.columns)

    @cached_property
    def _input_scales(self) -> Array:
        return np.array([max(abs(column.low), abs(column.high)) or 1.0 for column in self.columns])

    @cached_property
    def _x(self) -> Array:
        """(designs, 1 + inputs)"""
        return np.c_[np.ones(len(self.designs)), self._inputs.T / self._input_scales]

    @cached_property
    def _z(self) -> Array:
        """(inputs, designs)"""
        return np.array([column.scale(self.designs[column.name]) for column in self.features])

    @cached_property
    def _contrasts(self) -> Array:
        """An orthonormal basis of what the affine trend cannot represent."""
        return np.linalg.svd(self._x).U[:, np.linalg.matrix_rank(self._x) :]

    def _build_x(self, inputs: Node) -> Node:
        return concat([constant(1), inputs / self._input_scales]) if self.columns else constant(1)

    def _fit_delay(self, values: Array) -> DelayFit:
        if not self.has_held_out_designs:
            trend = np.linalg.lstsq(self._x, values)[0]
            return DelayFit(lambda inputs: affine(self._build_x(inputs), trend), 0 * values)
        _, fit = min(
            (self._fit_process(name, values) for name in KERNEL_NAMES), key=lambda pair: pair[0]
        )
        if np.std(fit.errors) < NEGLIGIBLE_ERROR or self.trainer.budget.is_expired:
            return fit
        # A delay that is a product of many factors is simpler in its logarithm, as in kriging.
        problem = self._build_problem(values)
        kriging = fit_kriging(
            GroupKFold(problem, self.trainer.seed), replace(self.trainer, progress_label=None)
        )
        rival = DelayFit(kriging.model.graph, kriging.residuals[0] / problem.outputs[0].gain)
        return min(fit, rival, key=lambda each: float(np.linalg.norm(each.errors)))

    def _build_problem(self, values: Array) -> Problem:
        names = tuple(column.name for column in self.columns)
        output = Column.fit("line delay", "", values, Scale())
        table = Table({name: self.designs[name] for name in names} | {output.name: values})
        return Problem(table, self.columns, (output,), names)

    def _fit_process(self, name: KernelName, values: Array) -> tuple[float, DelayFit]:
        """Return the negative log of the restricted likelihood at its maximum, and that fit."""
        from scipy.optimize import minimize

        x, contrasts, input_count = self._x, self._contrasts, len(self.columns)

        def unpack(parameters: Array) -> tuple[Kernel, Array, Array]:
            lengths, variances, (noise,) = np.split(np.exp(parameters), [input_count, -1])
            kernel = Kernel(name, lengths, np.zeros(input_count), 0.0, noise)
            signal = kernel.compute_correlations(self._z, self._z) * (x * variances @ x.T)
            return kernel, variances, signal + (noise + 1e-13 * signal.trace()) * np.eye(len(x))

        def invert(covariance: Array) -> tuple[Array, float]:
            factor = np.linalg.cholesky(contrasts.T @ covariance @ contrasts)
            whitening = np.linalg.solve(factor, contrasts.T)
            return whitening, float(np.log(factor.diagonal()).sum())

        def compute_cost(parameters: Array) -> tuple[float, Array]:
            covariance = unpack(parameters)[2]
            whitening, half_log_determinant = invert(covariance)
            variance = np.mean((whitening @ values) ** 2) + 1e-20
            weights = whitening.T @ (whitening @ values)
            sensitivity = (whitening.T @ whitening - np.outer(weights, weights) / variance) / 2
            steps = DIFFERENCE_STEP * np.eye(len(parameters))
            changes = (
                unpack(parameters + step)[2] - unpack(parameters - step)[2] for step in steps
            )
            gradient = np.array([np.vdot(sensitivity, change) for change in changes]) / (
                2 * DIFFERENCE_STEP
            )
            deviations = (parameters[:input_count] - LOG_LENGTH_MEAN) / LOG_LENGTH_DEVIATION
            gradient[:input_count] += deviations / LOG_LENGTH_DEVIATION
            cost = len(whitening) * np.log(variance) / 2 + half_log_determinant
            return float(cost + deviations @ deviations / 2), gradient

        # Inputs that carry much of the delay start as lengths, on which no slowness depends.
        effects = abs(np.linalg.lstsq(x, values)[0][1:]) * np.ptp(x[:, 1:], axis=0)
        effects = effects / (effects.max() or 1)
        initial = np.r_[0.5 + 3 * np.sqrt(effects), -6, np.log(effects**2 + 1e-3), -8]
        bounds = [LOG_LENGTH_BOUNDS] * input_count + [LOG_VARIANCE_BOUNDS] * (input_count + 1)
        result = minimize(
            compute_cost,
            initial,
            method="L-BFGS-B",
            jac=True,
            bounds=[*bounds, LOG_NOISE_BOUNDS],
            options={
                "maxiter": 1 if self.trainer.budget.is_expired else MAX_ITERATIONS,
                "ftol": 1e-5,
            },
        )
        kernel, variances, covariance = unpack(result.x)
        whitening, _ = invert(covariance)
        precision, weights = whitening.T @ whitening, whitening.T @ (whitening @ values)
        trend, errors = np.linalg.lstsq(x, values - covariance @ weights)[0], np.empty(len(x))
        for fold_index in np.unique(self.fold_indices):
            rows = self.fold_indices == fold_index
            errors[rows] = -np.linalg.lstsq(precision[np.ix_(rows, rows)], weights[rows])[0]

        def build_delay(inputs: Node) -> Node:
            correlations = kernel.build_correlations(scale_node(self.features, inputs), self._z)
            slownesses = affine(correlations, (x * variances).T * weights, trend)
            return affine(slownesses * self._build_x(inputs), np.ones(len(trend)))

        return float(result.fun), DelayFit(build_delay, errors)
