"""The hyperparameters of a Gaussian process, and their maximum-likelihood estimate.

Features z and targets y are scaled to about [-1, 1]. Both are warped by
    w(z) = (exp(warp z) - 1) / warp.
Where z is a scaled logarithm, this is the Box-Cox transform, which includes the logarithmic scale
(warp 0) and the linear one. The correlation of two points is k(|u(z) - u(z')|^2), with
u_j = w_j(z_j) / length_j. An input that the output ignores gets a large length.

Arrays of features are (inputs, rows).
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Node, affine, concat
from rfann_cli.training.budget import Budget

KernelName = Literal["matern", "gaussian"]
KERNEL_NAMES: tuple[KernelName, ...] = ("matern", "gaussian")

LENGTH_BOUNDS, NOISE_BOUNDS, MAX_WARP = (0.02, 1e4), (1e-11, 10.0), 10.0
INITIAL_NOISE = 1e-3
# Standard deviations of Gaussian priors, which matter only if there are few rows.
LOG_LENGTH_PRIOR, WARP_PRIOR = 3.0, 1.0
MIN_WARP = 1e-4  # w has a removable singularity at a warp of zero
MIN_SQUARED_DISTANCE = 1e-10  # exceeds rounding errors, so that a square root stays differentiable
MAX_ITERATIONS = 60


def apply_warp(z: Array, warp: Array | float) -> Array:
    is_warped = np.abs(warp) >= MIN_WARP
    warped = np.expm1(z * warp * is_warped) / np.where(is_warped, warp, 1)
    return np.where(is_warped, warped, z)


@dataclass(frozen=True, eq=False)
class Kernel:
    name: KernelName
    """`matern` is the Matern kernel of order 5/2."""
    lengths: Array
    input_warps: Array
    output_warp: float
    noise: float
    """The noise variance, relative to the variance of the process."""

    def transform(self, z: Array) -> Array:
        """Return u(z)."""
        return np.asarray(apply_warp(z, self.input_warps[:, None]) / self.lengths[:, None])

    def compute_correlations(self, z: Array, centers: Array) -> Array:
        """Return the correlation of each column of `z` with each center, as (rows, centers)."""
        return correlate(self.name, self.transform(z), self.transform(centers))[0]

    def build_correlations(self, z: Node, centers: Array) -> Node:
        """Return `compute_correlations` as a node with one row for each center."""
        warped = [
            ((z[index] * warp).apply("exp") - 1.0) / warp if abs(warp) >= MIN_WARP else z[index]
            for index, warp in enumerate(self.input_warps.tolist())
        ]
        u, c = concat(warped) / self.lengths, self.transform(centers)
        norm = affine(u * u, np.ones(u.width))
        matrix = np.column_stack([-2 * c.T, np.ones(c.shape[1])])
        squared = affine(
            concat([u, norm]), matrix, np.sum(c * c, axis=0) * (1 + 1e-14) + MIN_SQUARED_DISTANCE
        )
        if self.name == "gaussian":
            return (squared * -0.5).apply("exp")
        r = (squared * 5.0).apply("sqrt")
        return (r + squared * (5 / 3) + 1.0) * (-r).apply("exp")

    def build_inverse_warp(self, warped: Node) -> Node:
        """Return the target y of w(y), which levels off outside the range of w."""
        if abs(warp := self.output_warp) < MIN_WARP:
            return warped
        floor = float(np.exp(-abs(warp))) / 4  # a quarter of the least exp(warp y) in the data
        softness = floor / 10
        excess = ((warped * warp + (1 - floor)) / softness).apply("softplus") * softness
        return (excess + floor).apply("log") / warp


class KernelFit(NamedTuple):
    kernel: Kernel
    log_likelihood: float
    """Of the targets, up to a term that depends on their number alone; it includes the priors."""


def fit_kernel(
    name: KernelName, z: Array, y: Array, is_logarithm: Array, budget: Budget
) -> KernelFit:
    """Maximize the likelihood of the targets `y` at the features `z`.

    `is_logarithm` has a flag for each feature and then one for `y`. Only those are warped.
    """
    from scipy.optimize import minimize

    def stop_at_deadline(_: Array) -> None:
        if budget.is_expired:
            raise StopIteration

    count = len(z)
    initial = np.r_[np.full(count, np.log(count) / 2), np.zeros(count + 1), np.log(INITIAL_NOISE)]
    warp_bounds = np.outer(is_logarithm, [-MAX_WARP, MAX_WARP])
    result = minimize(
        compute_negative_log_likelihood,
        initial,
        args=(name, z, y),
        method="L-BFGS-B",
        jac=True,
        bounds=np.vstack([np.log([LENGTH_BOUNDS] * count), warp_bounds, np.log(NOISE_BOUNDS)]),
        callback=stop_at_deadline,
        options={"maxiter": MAX_ITERATIONS, "ftol": 1e-5},
    )
    return KernelFit(_unpack_kernel(name, result.x), -len(y) * float(result.fun))


def compute_negative_log_likelihood(
    parameters: Array, name: KernelName, z: Array, y: Array
) -> tuple[float, Array]:
    """Return the value per row, and its gradient in the log lengths, warps and log noise.

    Let t be the centered w(y), K the correlation matrix plus the noise, and a = K^-1 t. With the
    variance at its optimum t'a / n, and the last term from the Jacobian of w,
        L = (n log(variance) + log det K) / 2 - output_warp sum(y),
        dL = sum((K^-1 - a a' / variance) * dK) / 2 + a' dt / variance - sum(y) d(output_warp).
    """
    from scipy.linalg.lapack import dpotrf, dpotri

    kernel, row_count = _unpack_kernel(name, parameters), len(y)
    u, targets = kernel.transform(z), apply_warp(y, kernel.output_warp)
    targets = targets - targets.mean()
    matrix, derivatives = correlate(name, u, u)
    matrix[np.diag_indices(row_count)] += kernel.noise
    factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:  # by rounding at the smallest noise; a large value shortens the line search's step
        return 1e3, np.zeros_like(parameters)
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse += np.tril(inverse, -1).T
    coefficients = inverse @ targets
    variance = max(targets @ coefficients / row_count, 1e-100)
    inverse -= np.outer(coefficients / variance, coefficients)
    derivatives *= inverse
    u_gradient = 2 * (u * derivatives.sum(axis=1) - u @ derivatives)
    u_by_warp = differentiate_warp(z, kernel.input_warps[:, None]) / kernel.lengths[:, None]
    targets_by_warp = differentiate_warp(y, kernel.output_warp)
    gradient = np.r_[
        -(u_gradient * u).sum(axis=1),
        (u_gradient * u_by_warp).sum(axis=1),
        coefficients @ (targets_by_warp - targets_by_warp.mean()) / variance - y.sum(),
        inverse.trace() * kernel.noise / 2,
    ]
    precisions = np.repeat([LOG_LENGTH_PRIOR**-2, WARP_PRIOR**-2, 0], [len(z), len(z) + 1, 1])
    value = (row_count * np.log(variance) + log_determinant + precisions @ parameters**2) / 2
    value -= kernel.output_warp * y.sum()
    return float(value / row_count), (gradient + precisions * parameters) / row_count


def _unpack_kernel(name: KernelName, parameters: Array) -> Kernel:
    log_lengths, input_warps = parameters[:-2].reshape(2, -1)
    output_warp, log_noise = parameters[-2:].tolist()
    return Kernel(name, np.exp(log_lengths), input_warps, output_warp, float(np.exp(log_noise)))


def differentiate_warp(z: Array, warp: Array | float) -> Array:
    """Return the derivative of w(z) with respect to `warp`."""
    is_warped = np.abs(warp) >= MIN_WARP
    difference = z * np.exp(z * warp * is_warped) - apply_warp(z, warp)
    return np.where(is_warped, difference / np.where(is_warped, warp, 1), z * z / 2)


def correlate(name: KernelName, u: Array, centers: Array) -> tuple[Array, Array]:
    """Return the correlations, and their derivatives with respect to the squared distance."""
    from scipy.spatial.distance import cdist

    squared = cdist(u.T, centers.T, "sqeuclidean") + MIN_SQUARED_DISTANCE
    if name == "gaussian":
        correlations = np.exp(-0.5 * squared)
        return correlations, -0.5 * correlations
    r = np.sqrt(5 * squared)
    decay = np.exp(-r)
    first_terms = (r + 1) * decay
    return first_terms + (5 / 3) * squared * decay, (-5 / 6) * first_terms
