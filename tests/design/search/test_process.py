import numpy as np
from scipy.optimize import approx_fprime

from rfann_cli.design.search.process import Process


def test_loss_gradient_matches_finite_differences(rng):
    z = rng.random((9, 3))
    columns = np.sin(z @ rng.normal(size=(3, 5)))
    parameters = np.r_[rng.normal(0, 0.3, 3), -1, -5]
    expected = approx_fprime(parameters, lambda p: Process(z, p).compute_loss(columns)[0], 1e-6)
    gradient = Process(z, parameters).compute_loss(columns)[1]
    np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-4)


def test_precision_gives_leave_one_out_residuals_and_deviations(rng):
    z, y = rng.random((8, 2)), rng.normal(size=8)
    process = Process(z, np.array([0, 0, -1, -6.0]))
    others, precision = Process(z[1:], process.parameters), process.precision
    residual = y[0] - others.compute_weights(z[:1]) @ y[1:]
    np.testing.assert_allclose(precision[0] @ y / precision[0, 0], residual)
    np.testing.assert_allclose(precision[0, 0] ** -0.5, others.compute_deviations(z[:1]))


def test_ignored_feature_gets_the_longest_length(rng):
    z = rng.random((20, 3))
    process = Process.from_prior(z).fit_parameters(np.exp(3j * z[:, :1] + z[:, 2:]))
    assert process.lengths[1] > 5 * process.lengths[[0, 2]].max()
