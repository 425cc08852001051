import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from rfann_cli.estimators.kriging import kernel as kriging
from rfann_cli.estimators.kriging.kernel import KERNEL_NAMES, Kernel, apply_warp, fit_kernel
from rfann_cli.graph import Graph
from rfann_cli.training.budget import UNLIMITED


@given(name=st.sampled_from(KERNEL_NAMES), seed=st.integers(0, 999))
def test_likelihood_gradient_matches_finite_differences(name, seed):
    rng = np.random.default_rng(seed)
    z, y = rng.uniform(-1, 1, (3, 20)), rng.uniform(-1, 1, 20)
    warps = rng.uniform(0.01, 1, 4) * rng.choice([-1, 1], 4)
    parameters = np.r_[rng.normal(0, 0.5, 3), warps, -3]

    def compute_value(parameters):
        return kriging.compute_negative_log_likelihood(parameters, name, z, y)[0]

    gradient = kriging.compute_negative_log_likelihood(parameters, name, z, y)[1]
    np.testing.assert_allclose(gradient, approx_fprime(parameters, compute_value), atol=1e-5)


def test_likelihood_is_that_of_a_multivariate_normal_distribution(rng):
    z, y, noise = rng.uniform(-1, 1, 15), rng.normal(size=15), 0.1
    matrix = np.exp(-0.5 * np.subtract.outer(z, z) ** 2) + noise * np.eye(15)
    centered = y - y.mean()
    variance = centered @ np.linalg.solve(matrix, centered) / 15
    expected = -multivariate_normal(cov=variance * matrix).logpdf(centered) / 15
    parameters = np.array([0, 0, 0, np.log(noise)])
    value, _ = kriging.compute_negative_log_likelihood(parameters, "gaussian", z[None], y)
    assert value + (1 + np.log(2 * np.pi)) / 2 == pytest.approx(expected)


@given(name=st.sampled_from(KERNEL_NAMES), warp=st.floats(-3, 3), seed=st.integers(0, 99))
def test_graph_matches_array_computation(name, warp, seed):
    rng = np.random.default_rng(seed)
    kernel = Kernel(name, rng.uniform(0.2, 3, 2), np.array([warp, 0]), warp, 1e-3)
    z = rng.uniform(-1, 1, (2, 9))
    correlations = Graph.trace(lambda x: kernel.build_correlations(x, z[:, :4]), 2).evaluate(z)
    np.testing.assert_allclose(correlations.T, kernel.compute_correlations(z, z[:, :4]), atol=1e-9)
    inverse = Graph.trace(kernel.build_inverse_warp, 1)
    np.testing.assert_allclose(inverse.evaluate(apply_warp(z[:1], warp)), z[:1], atol=1e-8)


def test_fit_recovers_irrelevant_input_and_noise_level(rng):
    z = rng.uniform(-1, 1, (2, 120))
    y = np.sin(3 * z[0]) + 0.05 * rng.normal(size=120)
    kernel = fit_kernel("gaussian", z, y, np.zeros(3, bool), UNLIMITED).kernel
    assert kernel.lengths[1] > 10 * kernel.lengths[0]
    matrix = kernel.compute_correlations(z, z) + kernel.noise * np.eye(120)
    variance = (y - y.mean()) @ np.linalg.solve(matrix, y - y.mean()) / 120
    assert np.sqrt(kernel.noise * variance) == pytest.approx(0.05, rel=0.2)
