"""One Gaussian process for all of a network's parameters, as a function of the design.

The covariance is a constant, plus a linear term in the logarithms of the inputs, plus a kernel,
plus noise. The first two give power laws. Besides the inputs, the kernel sees learnt ridges,
softplus(a x + b), for elements that depend sharply on a difference of dimensions, such as a gap.

Features are (2 inputs, designs): z, which is logarithmic where possible, above the linear x.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.table import Array
from rfann_cli.estimators.kriging.kernel import (
    LOG_LENGTH_PRIOR,
    WARP_PRIOR,
    Kernel,
    KernelName,
    correlate,
    differentiate_warp,
)
from rfann_cli.graph import Node, affine, concat
from rfann_cli.training.budget import Budget

CONSTANT_VARIANCE = 10.0  # all variances are relative to the kernel's
LOG_LINEAR_BOUNDS, LOG_NOISE_BOUNDS, LOG_LENGTH_BOUNDS = (-8, 4), (-20, 0), (-4, 6)
MAX_WARP, MAX_RIDGE_WEIGHT, RIDGE_PRIOR = 3, 20, 5.0
MAX_RIDGES, RIDGE_START_COUNT = 2, 3
MIN_RIDGE_GAIN = 0.2  # in log error; a lesser ridge fits a few odd designs, and extrapolates badly
RIDGE_KNEE_WIDTH = 1e-3  # of the range of a ridge's argument
MIN_DESIGNS_PER_HYPERPARAMETER = 3  # for a ridge to be tried
MAX_LIKELIHOOD_DESIGNS, MAX_ITERATIONS = 200, 60
MAX_CENTERS = 300  # each adds a weight for every parameter to the model and its exports


@dataclass(frozen=True, eq=False)
class DesignProcess:
    name: KernelName
    is_logarithm: Array
    """Whether each z is a logarithm, and so may be warped."""
    hyperparameters: Array
    """The log linear variance, the log noise, the inputs' log lengths and their warps; then, for
    each ridge, a, b and its log length."""

    @classmethod
    def create(cls, is_logarithm: Array) -> Self:
        count = len(is_logarithm)
        return cls("matern", is_logarithm, np.r_[0.0, -16, np.full(count, 3.0), np.zeros(count)])

    @property
    def input_count(self) -> int:
        return len(self.is_logarithm)

    @property
    def ridges(self) -> Array:
        return self.hyperparameters[2 + 2 * self.input_count :].reshape(-1, self.input_count + 2)

    @property
    def kernel(self) -> Kernel:
        """The kernel on z and the ridges."""
        log_lengths, warps = self.hyperparameters[2 : 2 + 2 * self.input_count].reshape(2, -1)
        lengths = np.exp(np.append(log_lengths, self.ridges[:, -1]))
        warps = np.pad(warps, (0, len(self.ridges)))
        return Kernel(self.name, lengths, warps, 0.0, float(np.exp(self.hyperparameters[1])))

    def compute_precision(self, features: Array) -> Array:
        """Return the inverse of the covariance among the designs."""
        basis, noise, _ = self._factorize(features)
        vectors, values, _ = np.linalg.svd(basis)
        variances = np.pad(values**2, (0, len(vectors) - len(values))) + noise
        return np.asarray(vectors / variances @ vectors.T)

    def build_mean(self, x: Node, features: Array, targets: Array) -> Node:
        """Return the posterior mean at the features `x`, given `targets` (designs, outputs)."""
        basis, noise, centers = self._factorize(features)
        vectors, values, right = np.linalg.svd(basis, full_matrices=False)
        weights = right.T * (values / (values**2 + noise)) @ (vectors.T @ targets)
        count, z = self.input_count, x[: self.input_count]
        offset, slopes, kernel_weights = np.split(weights, [1, 1 + count])
        kernel_weights = np.linalg.solve(basis[centers, 1 + count :].T, kernel_weights)
        extended = z
        if len(self.ridges):
            ridges = affine(x[count:], self.ridges[:, :count], self.ridges[:, count])
            # A ridge is steep and rests on few designs, so it levels off beyond the last of them.
            arguments = self._compute_ridge_arguments(features[count:])
            widths = RIDGE_KNEE_WIDTH * (1 + np.ptp(arguments, axis=1))
            excess = (ridges - arguments.max(axis=1)) / widths - 3.0
            ridges = ridges - excess.apply("softplus") * widths
            extended = concat([z, ridges.apply("softplus")])
        correlations = self.kernel.build_correlations(extended, self._extend(features[:, centers]))
        matrix = np.vstack([slopes * np.exp(self.hyperparameters[0] / 2), kernel_weights]).T
        return affine(concat([z, correlations]), matrix, offset[0] * np.sqrt(CONSTANT_VARIANCE))

    def fit(
        self, features: Array, gram: Array, names: Sequence[KernelName], budget: Budget
    ) -> DesignProcess:
        """Return the process of highest likelihood, for targets Y with Y Y' = `gram`."""
        rows = subsample_randomly(len(gram), MAX_LIKELIHOOD_DESIGNS)
        data = features[:, rows], gram[np.ix_(rows, rows)], budget
        fits = [replace(self, name=name)._maximize_likelihood(*data) for name in names]
        cost, best = min(fits, key=lambda fit: fit[0])
        rng, count = np.random.default_rng(len(best.ridges)), self.input_count
        while len(best.ridges) < min(MAX_RIDGES, count - 1):
            if len(rows) < MIN_DESIGNS_PER_HYPERPARAMETER * (len(best.hyperparameters) + count):
                break
            starts = np.c_[rng.normal(size=(RIDGE_START_COUNT, count + 1)), [2] * RIDGE_START_COUNT]
            fits = [
                replace(
                    best, hyperparameters=np.append(best.hyperparameters, start)
                )._maximize_likelihood(*data)
                for start in starts
            ]
            new_cost, extended = min(fits, key=lambda fit: fit[0])
            information_criterion = (count + 2) * np.log(len(rows)) / (2 * len(rows))
            if cost - new_cost < max(information_criterion, MIN_RIDGE_GAIN):
                break
            cost, best = new_cost, extended
        return best

    def compute_cost(self, features: Array, gram: Array) -> tuple[float, Array]:
        """Return the negative log posterior per design, and its gradient in the hyperparameters.

        With the outputs' common variance at its optimum, the likelihood's part is
        (log trace(K^-1 gram) + log det K / n) / 2.
        """
        from scipy.linalg.lapack import dpotrf, dpotri
        from scipy.special import expit

        count, size, kernel = self.input_count, len(gram), self.kernel
        z, x, extended = features[:count], features[count:], self._extend(features)
        u, linear = kernel.transform(extended), np.exp(self.hyperparameters[0]) * z.T @ z
        correlations, slopes = correlate(self.name, u, u)
        covariance = correlations + linear + CONSTANT_VARIANCE + kernel.noise * np.eye(size)
        factor, failed = dpotrf(covariance, lower=True)
        if failed:
            return 1e3, np.zeros_like(self.hyperparameters)
        inverse = dpotri(factor, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        product = inverse @ gram
        trace = max(product.trace(), 1e-100)
        by_covariance = (inverse / size - product @ inverse / trace) / 2
        slopes *= by_covariance
        by_u = 4 * (u * slopes.sum(axis=1) - u @ slopes)
        by_length, by_extended = -(by_u * u).sum(axis=1), by_u / kernel.lengths[:, None]
        by_warp = by_extended[:count] * differentiate_warp(z, kernel.input_warps[:count, None])
        by_ridge = by_extended[count:] * expit(self._compute_ridge_arguments(x))
        gradient = np.r_[
            np.vdot(by_covariance, linear),
            by_covariance.trace() * kernel.noise,
            by_length[:count],
            by_warp.sum(axis=1),
            np.c_[by_ridge @ x.T, by_ridge.sum(axis=1), by_length[count:]].ravel(),
        ]
        deviations = [np.inf, LOG_LENGTH_PRIOR, WARP_PRIOR, RIDGE_PRIOR]
        pull = self.hyperparameters / np.repeat(deviations, self._section_sizes) ** 2 / size
        cost = (
            np.log(trace) / 2 + np.log(factor.diagonal()).mean() + pull @ self.hyperparameters / 2
        )
        return float(cost), gradient + pull

    @property
    def _section_sizes(self) -> list[int]:
        return [2, self.input_count, self.input_count, self.ridges.size]

    def _maximize_likelihood(
        self, features: Array, gram: Array, budget: Budget
    ) -> tuple[float, DesignProcess]:
        from scipy.optimize import minimize

        def stop_at_deadline(_: Array) -> None:
            if budget.is_expired:
                raise StopIteration

        bounds = [LOG_LINEAR_BOUNDS, LOG_NOISE_BOUNDS, *[LOG_LENGTH_BOUNDS] * self.input_count]
        bounds += [(-MAX_WARP * flag, MAX_WARP * flag) for flag in self.is_logarithm.tolist()]
        bounds += [(-MAX_RIDGE_WEIGHT, MAX_RIDGE_WEIGHT)] * self.ridges.size
        result = minimize(
            lambda values: replace(self, hyperparameters=values).compute_cost(features, gram),
            self.hyperparameters,
            method="L-BFGS-B",
            jac=True,
            bounds=bounds,
            callback=stop_at_deadline,
            options={"maxiter": MAX_ITERATIONS, "ftol": 1e-5},
        )
        return float(result.fun), replace(self, hyperparameters=result.x)

    def _compute_ridge_arguments(self, x: Array) -> Array:
        return np.asarray(self.ridges[:, :-2] @ x + self.ridges[:, -2:-1])

    def _extend(self, features: Array) -> Array:
        """Return z above the ridges."""
        z, x = np.split(features, 2)
        return np.vstack([z, np.logaddexp(0, self._compute_ridge_arguments(x))])

    def _factorize(self, features: Array) -> tuple[Array, float, Array]:
        """Return B and the noise of the covariance B B' + noise, and the designs that are centers.

        B has the constant, the linear terms, and a pivoted Cholesky factor of the kernel. What the
        centers leave unexplained counts as noise.
        """
        from scipy.linalg.lapack import dpstrf

        kernel, extended = self.kernel, self._extend(features)
        correlations = kernel.compute_correlations(extended, extended)
        factor, pivots, rank, _ = dpstrf(correlations, tol=kernel.noise / 100, lower=True)
        rank = min(rank, MAX_CENTERS)
        factor = np.tril(factor)[np.argsort(pivots), :rank]
        linear = features[: self.input_count].T * np.exp(self.hyperparameters[0] / 2)
        basis = np.c_[np.full(len(factor), np.sqrt(CONSTANT_VARIANCE)), linear, factor]
        remainder = np.mean(correlations.diagonal() - np.sum(factor**2, axis=1))
        return basis, kernel.noise + max(0.0, float(remainder)), pivots[:rank] - 1
