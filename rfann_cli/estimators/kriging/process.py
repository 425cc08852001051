"""The posterior of one Gaussian process, and its predictions on held-out folds.

A pivoted Cholesky factorization K = L L' picks the rows that the kernel can tell apart as centers.
The posterior mean is then a ridge regression on the basis L^-1 k(centers, z), with the noise as its
strength. That is exact unless MAX_CENTER_COUNT cuts the factorization short.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.table import Array
from rfann_cli.estimators.intervals import COVERAGE, compute_quantile
from rfann_cli.estimators.kriging.kernel import Kernel, apply_warp
from rfann_cli.graph import Node, affine

MAX_CENTER_COUNT = 1500
MAX_VARIANCE_CENTER_COUNT = 256  # the variance needs a square matrix of this size
PIVOT_TOLERANCE = 0.01  # the variance that the centers may leave unexplained, over the noise


@dataclass(frozen=True, eq=False)
class Process:
    """Its mean and deviation are those of the warped target."""

    kernel: Kernel
    centers: Array
    """(inputs, centers), in pivot order."""
    coefficients: Array
    offset: float
    noise: float
    variance_matrix: Array
    """B in: variance = 1 + noise - |B k|^2, where k are the correlations with the first centers."""
    interval_factor: float
    """The half-width of the 95% interval, over the square root of that variance."""

    def build_mean(self, z: Node) -> Node:
        correlations = self.kernel.build_correlations(z, self.centers)
        return affine(correlations, self.coefficients, self.offset)

    def build_half_width(self, z: Node) -> Node:
        count, noise = len(self.variance_matrix), self.noise
        correlations = self.kernel.build_correlations(z, self.centers[:, :count])
        projection = affine(correlations, self.variance_matrix)
        variance = affine(projection * projection, -np.ones(count), 1 + noise)
        # The variance is a small difference, which rounding can make negative.
        positive = (variance * variance + noise**2).apply("sqrt")
        return positive.apply("sqrt") * self.interval_factor


class ProcessFit(NamedTuple):
    process: Process
    held_out_means: Array
    """For each row, the mean of the process that was conditioned without the row's fold."""


def fit_process(kernel: Kernel, z: Array, y: Array, fold_indices: Array) -> ProcessFit:
    """Condition on the targets `y` at the features `z`, and calibrate the interval on the folds."""
    from scipy.linalg import solve_triangular

    centers, factor = _select_centers(kernel, z)
    basis = solve_triangular(factor, kernel.compute_correlations(z, centers).T, lower=True)
    targets = apply_warp(y, kernel.output_warp)
    offset = float(targets.mean())
    gram, moments = basis @ basis.T, basis @ (targets - offset)
    count = min(len(factor), MAX_VARIANCE_CENTER_COUNT)
    # For the variance, what the first centers cannot represent counts as noise.
    noise = kernel.noise + max(0.0, 1 - float(gram[:count, :count].trace()) / len(y))
    means, deviations = np.empty((2, len(y)))
    for fold_index in np.unique(fold_indices):
        rows = fold_indices == fold_index
        held_out = basis[:, rows]
        fold_gram = gram - held_out @ held_out.T
        fold_moments = moments - held_out @ (targets[rows] - offset)
        means[rows] = offset + _solve_ridge(fold_gram, fold_moments, kernel.noise) @ held_out
        projection = _compute_shrinkage(fold_gram[:count, :count], noise) @ held_out[:count]
        variances = 1 + noise - np.sum(projection**2, axis=0)
        deviations[rows] = np.sqrt(np.hypot(variances, noise))
    weights = _solve_ridge(gram, moments, kernel.noise)
    shrinkage = _compute_shrinkage(gram[:count, :count], noise)
    process = Process(
        kernel,
        centers,
        solve_triangular(factor, weights, lower=True, trans="T"),
        offset,
        noise,
        solve_triangular(factor[:count, :count], shrinkage.T, lower=True, trans="T").T,
        compute_quantile(np.abs(means - targets) / deviations, COVERAGE),
    )
    return ProcessFit(process, means)


def _select_centers(kernel: Kernel, z: Array) -> tuple[Array, Array]:
    """Return the centers, and the lower Cholesky factor of their correlation matrix."""
    from scipy.linalg.lapack import dpstrf

    candidates = z[:, subsample_randomly(z.shape[1], MAX_CENTER_COUNT)]
    matrix = kernel.compute_correlations(candidates, candidates)
    factor, pivots, rank, _ = dpstrf(matrix, tol=PIVOT_TOLERANCE * kernel.noise, lower=True)
    return candidates[:, pivots[:rank] - 1], np.tril(factor[:rank, :rank])


def _solve_ridge(gram: Array, moments: Array, strength: float) -> Array:
    return np.linalg.solve(gram + strength * np.eye(len(gram)), moments)


def _compute_shrinkage(gram: Array, noise: float) -> Array:
    """Return S with S'S = I - noise (gram + noise I)^-1: the variance that the rows explain."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues = eigenvalues.clip(0)
    return np.asarray(np.sqrt(eigenvalues / (eigenvalues + noise))[:, None] * eigenvectors.T)
