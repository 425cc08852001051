"""Principal components of many outputs, so that time and memory grow only linearly with them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.table import Array
from rfann_cli.estimators.intervals import COVERAGE
from rfann_cli.graph import Graph, Node, affine
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, unscale_node
from rfann_cli.training.problem import Problem

MAX_DIRECT_OUTPUTS = 128
MAX_COMPONENTS = 64
MAX_BASIS_ROWS = 2000
TRUNCATION_ERROR = 1e-5  # RMS, as a fraction of the range; further components are not fitted
HELD_OUT_STRIDE = 5  # every fifth design measures the truncation error


@dataclass(frozen=True, eq=False)
class OutputBasis:
    """scaled outputs = vectors @ components + mean"""

    problem: Problem
    vectors: Array
    """(outputs, components)"""
    mean: Array
    truncation: Array
    """(outputs, rows): what a basis does not represent of designs that it was not fitted on."""

    @staticmethod
    def is_needed(problem: Problem) -> bool:
        return (
            len(problem.outputs) > MAX_DIRECT_OUTPUTS
            and problem.has_plain_targets
            and not (problem.warm_start or problem.loss.weights)
            and all(np.isfinite(problem.table[c.name]).all() for c in problem.outputs)
        )

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        rows = problem.table.take(subsample_randomly(len(problem.table), MAX_BASIS_ROWS))
        y = problem.scale_columns(problem.outputs, rows)
        mean = y.mean(axis=1)
        y -= mean[:, None]
        vectors, singular_values, _ = np.linalg.svd(y, full_matrices=False)
        tail_errors = np.sqrt(np.cumsum(singular_values[::-1] ** 2)[::-1] / y.size) / 2
        count = int(np.clip(np.sum(tail_errors > TRUNCATION_ERROR), 1, MAX_COMPONENTS))
        is_held_out = rows.label_groups(problem.group_columns) % HELD_OUT_STRIDE == 1
        is_held_out |= not is_held_out.any()
        fitted = y[:, ~is_held_out | is_held_out.all()]
        partial = np.linalg.svd(fitted, full_matrices=False)[0][:, :count]
        truncation = y[:, is_held_out] - partial @ (partial.T @ y[:, is_held_out])
        return cls(problem, vectors[:, :count], mean, truncation)

    def reduce_problem(self) -> Problem:
        """Return the problem of the components. They share one scaling, as the loss requires."""
        problem = self.problem
        y = problem.scale_columns(problem.outputs, problem.table)
        components = self.vectors.T @ (y - self.mean[:, None])
        size = float(np.abs(components).max()) or 1.0
        names = [f"component {index + 1}" for index in range(len(components))]
        return replace(
            problem,
            table=problem.table.assign(dict(zip(names, components, strict=True))),
            outputs=tuple(Column(name=n, low=-size, high=size, gain=1 / size) for n in names),
        )

    def expand_model(self, reduced: Model) -> Model:
        """Return the model of the outputs, from the model of the components."""
        problem, info, size = self.problem, reduced.training_info, reduced.outputs[0].high
        noise = np.quantile(np.abs(self.truncation), COVERAGE, axis=1) + np.finfo(float).eps

        def predict(x: Node) -> Node:
            return unscale_node(problem.outputs, affine(reduced.graph(x), self.vectors, self.mean))

        def compute_half_widths(x: Node) -> Node:
            assert reduced.spread
            widths = reduced.spread(x) * size
            return affine(widths * widths, self.vectors**2, noise**2).apply("sqrt")

        error = info.held_out_error
        if error is not None:
            error *= size * np.sqrt(len(reduced.outputs) / len(problem.outputs))
            error = float(np.hypot(error, np.sqrt(np.mean(self.truncation**2)) / 2))
        info = info.update(
            held_out_error=error,
            parameter_count=(info.parameter_count or 0) + self.vectors.size,
            ensemble=None,
        )
        graph, spread = (
            Graph.trace(f, len(problem.inputs)) for f in (predict, compute_half_widths)
        )
        return problem.build_physical_model(graph, info, spread)
