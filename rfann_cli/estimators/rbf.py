"""Radial basis function and wavelet networks: a linear term plus a sum of radial functions.

Each function has its own center, and a width for each input. They are initialized one at a time by
orthogonal least squares, and then all their parameters are trained.
"""

from contextlib import suppress
from typing import Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Array
from rfann_cli.estimators.base import NetworkEstimator
from rfann_cli.estimators.mlp import solve_ridge
from rfann_cli.graph import Graph, Node, affine, concat, dense, parameters
from rfann_cli.training.budget import DeadlineExceeded, check_deadline
from rfann_cli.training.problem import Problem
from rfann_cli.utils import concurrency

MAX_INITIALIZATION_ROWS = 4000
CANDIDATE_CENTER_COUNT = 8
CANDIDATE_WIDTHS = np.geomspace(0.03, 2, 7)  # in scaled units, where an input's range is 2
L2_STRENGTH = 1e-6


class RadialEstimator(NetworkEstimator):
    neurons: int = Field(default=20, ge=1, le=1000)
    """The number of basis functions."""

    def build_kernel(self, squared_distance: Node, input_count: int) -> Node:
        """Return the Gaussian exp(-r^2 / 2), with r the distance to the center in widths."""
        return (-0.5 * squared_distance).apply("exp")

    def build_network(self, problem: Problem, rng: np.random.Generator) -> Graph:
        input_count, rows = len(problem.inputs), problem.training
        rows = rows.take(rng.permutation(len(rows))[:MAX_INITIALIZATION_ROWS])
        inputs = problem.scale_columns(problem.inputs, rows)
        targets = np.nan_to_num(
            problem.scale_columns(problem.outputs, rows)
        )  # mid-range where missing
        centers, widths, output_weights = self._initialize_neurons(inputs, targets, rng)

        def build_output(x: Node) -> Node:
            offsets = x[np.tile(np.arange(input_count), self.neurons)] - parameters(x, centers)
            normalized = offsets * parameters(x, -np.log(widths)).apply("exp")
            sum_by_neuron = np.kron(np.eye(self.neurons), np.ones(input_count))
            basis = self.build_kernel(affine(normalized * normalized, sum_by_neuron), input_count)
            return dense(concat([basis, x]), output_weights)

        return Graph.trace(build_output, input_count)

    @concurrency.single_threaded_blas
    def _initialize_neurons(
        self, inputs: Array, targets: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Return the centers and widths, each (neurons, inputs), and the output layer's weights."""
        input_count, row_count = inputs.shape
        linear_features = np.vstack([inputs, np.ones(row_count)])
        centers, widths = np.empty((self.neurons, input_count)), np.empty(self.neurons)
        basis, count = _OrthogonalBasis(linear_features, self.neurons), 0
        with suppress(DeadlineExceeded):
            while count < self.neurons:
                check_deadline()
                centers[count], widths[count], values = self._select_neuron(
                    inputs, basis.compute_residuals(targets), basis, rng
                )
                basis.append(values)
                count += 1
        # After the deadline, the remaining centers are random rows, with their spacing as width.
        centers[count:] = inputs.T[rng.choice(row_count, self.neurons - count)]
        widths[count:] = 2 / self.neurons ** (1 / input_count)
        features = np.vstack([self._evaluate_kernels(inputs, centers, widths), linear_features])
        output_weights = solve_ridge(features, targets, L2_STRENGTH)
        return centers, np.tile(widths[:, None], input_count), output_weights

    def _select_neuron(
        self, inputs: Array, residuals: Array, basis: _OrthogonalBasis, rng: np.random.Generator
    ) -> tuple[Array, float, Array]:
        """Return the center, width and values of the candidate that most reduces `residuals`."""
        squared_errors = np.sum(residuals**2, axis=0) + 1e-30
        probabilities = squared_errors / squared_errors.sum()
        points = inputs.T[rng.choice(len(probabilities), CANDIDATE_CENTER_COUNT, p=probabilities)]
        centers = np.tile(points, (len(CANDIDATE_WIDTHS), 1))
        widths = CANDIDATE_WIDTHS.repeat(len(points))
        values = self._evaluate_kernels(inputs, centers, widths)
        orthogonal = basis.compute_residuals(values)
        correlations = np.sum((orthogonal @ residuals.T) ** 2, axis=1)
        # The 1 penalizes a candidate so narrow that it fits a single row.
        best = np.argmax(correlations / (1 + np.sum(orthogonal**2, axis=1)))
        return centers[best], widths[best], values[best]

    def _evaluate_kernels(self, inputs: Array, centers: Array, widths: Array) -> Array:
        """Return the values of isotropic basis functions at `inputs`, as (centers, rows)."""
        from scipy.spatial.distance import cdist

        squared_distances = cdist(centers, inputs.T, "sqeuclidean") / widths[:, None] ** 2
        kernel = Graph.trace(lambda x: self.build_kernel(x, len(inputs)), 1)
        return kernel.evaluate(squared_distances.reshape(1, -1)).reshape(squared_distances.shape)


class Rbf(RadialEstimator):
    kind: Literal["rbf"] = "rbf"


class Wavelet(RadialEstimator):
    kind: Literal["wavelet"] = "wavelet"

    def build_kernel(self, squared_distance: Node, input_count: int) -> Node:
        """Return the Ricker wavelet (1 - r^2 / input_count) exp(-r^2 / 2), whose mean is zero."""
        polynomial = 1.0 - squared_distance / input_count
        return polynomial * super().build_kernel(squared_distance, input_count)


class _OrthogonalBasis:
    """Ridge regression on a growing set of features, updated by Gram-Schmidt orthogonalization."""

    def __init__(self, features: Array, extra_capacity: int) -> None:
        self.vectors = np.empty((len(features) + extra_capacity, features.shape[1]))
        self.vector_count = 0
        for feature in features:
            self.append(feature)

    def append(self, feature: Array) -> None:
        orthogonal = self.compute_residuals(feature)
        norm = np.sqrt(orthogonal @ feature + L2_STRENGTH * len(feature))
        self.vectors[self.vector_count] = orthogonal / norm
        self.vector_count += 1

    def compute_residuals(self, targets: Array) -> Array:
        """Return `targets`, (..., rows), minus their projection on the basis."""
        vectors = self.vectors[: self.vector_count]
        residuals: Array = targets - targets @ vectors.T @ vectors
        return residuals
