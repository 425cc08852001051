"""Ordinary kriging of many columns that share one Matern 5/2 kernel.

With one kernel, a prediction is the same weighted sum of the simulated designs for every column, so
a whole response costs little more than a scalar. Features `z` are (designs, features) in about
[0, 1], and targets are (designs, columns), real or complex.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.table import Array

# The mean and standard deviation of Gaussian priors on logarithms. A length is in units of the
# diagonal of the unit cube, and the long default makes the process extrapolate almost linearly.
_COMMON_LENGTH_PRIOR, _RELATIVE_LENGTH_PRIOR, _NOISE_PRIOR = (0.5, 1.0), (0.0, 1.0), (-16.0, 4.0)
_MIN_LOG_NOISE = -23.0
_EFFECTIVE_COLUMN_COUNT = 3  # the columns are correlated, so they count as this many samples
_MAX_LIKELIHOOD_COLUMNS = 96
_MAX_ITERATIONS = 15


@dataclass(frozen=True, eq=False)
class Process:
    z: Array
    parameters: Array
    """The logarithms of each feature's relative length, of the common length, and of the noise."""

    @classmethod
    def from_prior(cls, z: Array) -> Self:
        """Return the process with the most probable parameters before any target is seen."""
        return cls(z, _get_prior(z.shape[1])[0])

    def fit_parameters(self, targets: Array) -> Self:
        """Return the process with the most probable parameters, given `targets`."""
        from scipy.optimize import minimize

        columns = np.hstack([targets.real, targets.imag]) if np.iscomplexobj(targets) else targets
        columns = columns[:, np.ptp(columns, axis=0) > 1e-9 * np.abs(columns).max(axis=0)]
        if len(self.z) < 3 or not columns.size:
            return self
        columns = columns[:, subsample_evenly(columns.shape[1], _MAX_LIKELIHOOD_COLUMNS)]
        columns = columns - columns.mean(axis=0)
        result = minimize(
            lambda parameters: Process(self.z, parameters).compute_loss(columns),
            self.parameters,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-5, 5)] * (len(self.parameters) - 1) + [(_MIN_LOG_NOISE, 0)],
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-4},
        )
        return type(self)(self.z, result.x)

    def compute_loss(self, columns: Array) -> tuple[float, Array]:
        """Return the negative log posterior of `parameters`, and its gradient.

        Each of the real `columns` y has its own mean and variance. With P = `precision`, it adds
        ((n - 1) log(y'Py) + log det K + log(1'K^-1 1)) / 2 to the loss.
        """
        precision, degrees = self.precision, len(self.z) - 1
        coefficients = precision @ columns
        norms = np.maximum(np.sum(coefficients * columns, axis=0), 1e-300)
        loss = degrees * np.log(norms).mean() + np.log(self._inverse.sum())
        loss += 2 * np.log(self._factor.diagonal()).sum()
        by_matrix = precision - (coefficients / norms) @ coefficients.T * (degrees / len(norms))
        u, r = self.z / self.lengths, self._compute_distances(self.z)
        by_distance = by_matrix * (r + 1) * np.exp(-r)
        by_length = 10 / 3 * np.sum(u * (by_distance.sum(axis=1)[:, None] * u - by_distance @ u), 0)
        gradient = np.r_[by_length, by_length.sum(), by_matrix.trace() * self.noise]
        means, deviations = _get_prior(self.z.shape[1])
        scores = (self.parameters - means) / deviations
        weight = _EFFECTIVE_COLUMN_COUNT / 2
        return weight * loss + scores @ scores / 2, weight * gradient + scores / deviations

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(
            np.exp(self.parameters[:-2] + self.parameters[-2]) * self.z.shape[1] ** 0.5
        )

    @property
    def noise(self) -> float:
        """The noise variance, relative to the variance of the process."""
        return float(np.exp(self.parameters[-1]))

    @cached_property
    def precision(self) -> Array:
        """The inverse covariance of the designs' targets, after their mean is removed."""
        sums = self._inverse.sum(axis=0)
        return np.asarray(self._inverse - np.outer(sums, sums) / sums.sum())

    def compute_weights(self, z: Array) -> Array:
        """Return the (queries, designs) matrix that maps the targets to their means at `z`."""
        sums = self._inverse.sum(axis=0)
        return np.asarray(self._correlate(z) @ self.precision + sums / sums.sum())

    def compute_deviations(self, z: Array) -> Array:
        """Return the posterior standard deviation at `z`, relative to that of the process."""
        from scipy.linalg import solve_triangular

        correlations = np.vstack([np.ones(len(self.z)), self._correlate(z)])
        solved = solve_triangular(self._factor, correlations.T, lower=True, check_finite=False)
        ones, projections = solved[:, 0], solved[:, 1:]
        variances = (
            1 - np.sum(projections**2, axis=0) + (1 - ones @ projections) ** 2 / (ones @ ones)
        )
        return np.asarray(np.sqrt(np.maximum(variances, 0) + self.noise))

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self._correlate(self.z) + self.noise * np.eye(len(self.z)))

    @cached_property
    def _inverse(self) -> Array:
        inverse_factor = np.linalg.inv(self._factor)
        return np.asarray(inverse_factor.T @ inverse_factor)

    def _compute_distances(self, z: Array) -> Array:
        from scipy.spatial.distance import cdist

        return np.asarray(5**0.5 * cdist(z / self.lengths, self.z / self.lengths))

    def _correlate(self, z: Array) -> Array:
        r = self._compute_distances(z)
        return np.asarray((1 + r + r * r / 3) * np.exp(-r))


def _get_prior(feature_count: int) -> Array:
    """Return the means and the standard deviations of the parameters."""
    return np.transpose(
        [*[_RELATIVE_LENGTH_PRIOR] * feature_count, _COMMON_LENGTH_PRIOR, _NOISE_PRIOR]
    )
