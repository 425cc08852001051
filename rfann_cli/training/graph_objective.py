"""The least-squares objective of a static graph on rows of data."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph
from rfann_cli.graph.execution import ExecutionPlan
from rfann_cli.graph.precomputation import split_fixed_features
from rfann_cli.training import gauss_newton
from rfann_cli.training.budget import check_deadline
from rfann_cli.training.objective import Objective
from rfann_cli.utils import concurrency

MAX_BLOCK_ROWS = 6144
MAX_GAUSS_NEWTON_BLOCK_ROWS = 640  # fewer, since each row needs arrays of pairwise products
MIN_PARALLEL_PRODUCT_COUNT = 3e6  # rows times weights, about 0.7 ms of a gradient evaluation
CANDIDATES_PER_SAMPLE = 8  # rows whose residuals are computed, for each row that is drawn
UNIFORM_SCORE = 0.25  # added to each row's residual score, whose mean is 1

BlockFunction = Callable[[ExecutionPlan, float, Array | None], list[Any]]
"""Returns sums over a block of rows, from its forward pass, summed loss and residual weights."""


@dataclass(frozen=True, eq=False)
class GraphObjective(Objective):
    """mean(sample_weight * rho(r)) for the residuals r = graph(inputs) - targets.

    rho(r) is r^2 / 2, or with `huber`, huber^2 * (sqrt(1 + (r / huber)^2) - 1).
    """

    graph: Graph
    inputs: Array
    """(inputs, rows)"""
    targets: Array
    """(outputs, rows)"""
    sample_weight: Array | None = None
    """(outputs, rows): the weight of each squared residual."""
    huber: float | None = None
    """The residual beyond which the loss grows linearly (pseudo-Huber)."""

    @property
    def sample_count(self) -> int:
        return int(self.inputs.shape[1])

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        # Layers with tied weights have the same slice, and are listed once.
        shapes_by_start = {
            weight_slice.start: self.graph.get_weight_shape(layer)
            for layer, weight_slice in self.graph.weight_slices.items()
        }
        return list(shapes_by_start.values())

    def take(self, rows: Array) -> Self:
        # ndarray.take would first copy the whole of an array that is not contiguous.
        return self._map_arrays(lambda a: a.take(rows, 1) if a.flags.c_contiguous else a[:, rows])

    def to_float32(self) -> Self:
        return self._map_arrays(lambda array: array.astype(np.float32, order="C"))

    def precompute_features(self) -> Self:
        """Return the same objective, with the part of the graph that has no weights applied."""
        features, graph = split_fixed_features(self.graph)
        if graph is self.graph:
            return self
        return replace(self, graph=graph, inputs=features.evaluate(self.inputs))

    def sample_by_residual(self, count: int, weights: Array, rng: np.random.Generator) -> Self:
        candidates = self.sample(CANDIDATES_PER_SAMPLE * count, rng)
        outputs = self.graph.with_weights(weights).evaluate(candidates.inputs)
        scores = UNIFORM_SCORE + candidates.compute_relative_norms(
            (outputs - candidates.targets) ** 2
        )
        return candidates.sample_by_score(scores, count, rng)

    def compute_relative_norms(self, squares: Array) -> Array:
        """Return each row's weighted 2-norm over the mean norm; `squares` is (outputs, rows)."""
        weighted = squares if self.sample_weight is None else squares * self.sample_weight
        norms = np.sqrt(np.nan_to_num(weighted.sum(axis=0)))
        return np.asarray(norms / (norms.mean() or 1))

    def sample_by_score(self, scores: Array, count: int, rng: np.random.Generator) -> Self:
        """Draw `count` rows by systematic sampling, with probabilities proportional to `scores`.

        Each row is weighted by its inverse probability, so that the loss is unbiased.
        """
        # If the k highest scores are capped at probability 1, the probabilities of the others sum
        # to count - k. The correct k is the one with the largest factor on the scores.
        tail_sums = np.cumsum(np.sort(scores))[::-1][:count]
        probabilities = np.minimum(1, scores * np.max((count - np.arange(count)) / tail_sums))
        rows = np.searchsorted(np.cumsum(probabilities), np.arange(count) + rng.uniform(0, 0.999))
        sample, correction = self.take(rows), count / self.sample_count / probabilities[rows]
        sample_weight = sample.sample_weight
        if sample_weight is None:
            sample_weight = np.ones_like(sample.targets)
        return replace(sample, sample_weight=sample_weight * correction)

    def compute_loss(self, weights: Array) -> float:
        return float(self._average_blocks(weights, lambda plan, loss, _: [loss])[0])

    def compute_gradient(self, weights: Array) -> tuple[float, Array]:
        def sum_gradient(plan: ExecutionPlan, loss: float, _: object) -> list[Any]:
            return [loss, plan.backward().astype(float)]

        loss, gradient = self._average_blocks(weights, sum_gradient)
        return loss, gradient

    def compute_chord_gradient(self, base: Array, weights: Array) -> tuple[float, Array]:
        def sum_chord_gradient(plan: ExecutionPlan, loss: float, _: object) -> list[Any]:
            plan.weights[:] = base  # the cotangent remains that of `weights`
            plan.forward()
            return [loss, plan.backward().astype(float)]

        loss, gradient = self._average_blocks(weights, sum_chord_gradient)
        return loss, gradient

    def compute_gauss_newton_matrix(self, weights: Array) -> Array:
        def sum_matrix(plan: ExecutionPlan, _: float, residual_weight: Array | None) -> list[Array]:
            return gauss_newton.compute_packed_blocks(self.graph, plan, residual_weight)

        packed_blocks = self._average_blocks(
            weights, sum_matrix, MAX_GAUSS_NEWTON_BLOCK_ROWS, relative_cost=len(weights) / 20
        )
        return gauss_newton.assemble_matrix(self.graph, packed_blocks)

    def compute_normal_equations(self, weights: Array) -> tuple[float, Array, Array]:
        loss, gradient = self.compute_gradient(weights)
        return loss, gradient, self.compute_gauss_newton_matrix(weights).astype(float, copy=False)

    def _map_arrays(self, function: Callable[[Array], Array]) -> Self:
        sample_weight = None if self.sample_weight is None else function(self.sample_weight)
        inputs, targets = function(self.inputs), function(self.targets)
        return replace(self, inputs=inputs, targets=targets, sample_weight=sample_weight)

    def _average_blocks(
        self,
        weights: Array,
        block_function: BlockFunction,
        max_block_rows: int = MAX_BLOCK_ROWS,
        relative_cost: float = 1.0,
    ) -> list[Any]:
        """Return the sums of `block_function` over all blocks of rows, divided by the target count.

        `relative_cost` is its cost in gradient evaluations. There is one block, or an even number.
        Neither the blocks nor the order of their summation depend on the number of cores.
        """
        row_count = block_rows = self.sample_count
        if 2 * row_count > max_block_rows:
            block_count = 2 * math.ceil(row_count / (2 * max_block_rows))
            block_rows = math.ceil(row_count / block_count)

        def evaluate_block(start: int) -> list[Any]:
            check_deadline()
            block = np.s_[:, start : start + block_rows]
            plan = self.graph.get_execution_plan(
                min(block_rows, row_count - start), self.inputs.dtype
            )
            plan.weights[:], plan.input[:] = weights, self.inputs[block]
            np.subtract(plan.forward(), self.targets[block], plan.cotangent)
            sample_weight = None if self.sample_weight is None else self.sample_weight[block]
            return block_function(plan, *self._apply_loss(plan.cotangent, sample_weight))

        product_count = row_count * len(weights) * relative_cost
        is_parallel = block_rows < row_count and product_count > MIN_PARALLEL_PRODUCT_COUNT
        map_blocks = concurrency.parallel_map if is_parallel else map
        totals = reduce(_add_in_place, map_blocks(evaluate_block, range(0, row_count, block_rows)))
        return [operator.itruediv(total, self.targets.size) for total in totals]

    def _apply_loss(
        self, residuals: Array, sample_weight: Array | None
    ) -> tuple[float, Array | None]:
        """Overwrite `residuals` with the loss's derivatives with respect to them.

        Return the summed loss, and the weight of each residual in J'J (None if all are 1).
        """
        if self.huber is None and sample_weight is None:
            return float(np.vdot(residuals, residuals)) / 2, None
        root = 1 if self.huber is None else np.sqrt(1 + np.square(residuals / float(self.huber)))
        weighted = residuals if sample_weight is None else residuals * sample_weight
        # r^2 / (1 + root) equals huber^2 * (root - 1), and has no cancellation for small r.
        loss = float(np.vdot(weighted / (1 + root), residuals))
        np.divide(weighted, root, residuals)
        return loss, np.divide(1 if sample_weight is None else sample_weight, root)


def _add_in_place(totals: list[Any], terms: list[Any]) -> list[Any]:
    """Add `terms` to `totals`. Allocating blocks of J'J would cost more than adding them."""
    return list(map(operator.iadd, totals, terms, strict=True))
