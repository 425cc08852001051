import numpy as np
import pytest

from rfann_cli.estimators.kriging.kernel import KERNEL_NAMES, Kernel
from rfann_cli.estimators.kriging.process import fit_process
from rfann_cli.graph import Graph


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_posterior_and_held_out_means_match_the_textbook_formulas(name, rng):
    z, new = rng.uniform(-1, 1, (2, 2, 30))
    y, fold_indices = np.sin(3 * z[0]) * z[1], np.arange(30) % 3
    kernel = Kernel(name, np.array([0.4, 0.6]), np.zeros(2), 0.0, 1e-4)

    def compute_posterior(rows, points):
        matrix = kernel.compute_correlations(z[:, rows], z[:, rows]) + 1e-4 * np.eye(rows.sum())
        correlations = kernel.compute_correlations(points, z[:, rows])
        weights = np.linalg.solve(matrix, correlations.T).T
        return y.mean() + weights @ (y[rows] - y.mean()), 1 + 1e-4 - (weights * correlations).sum(1)

    process, held_out_means = fit_process(kernel, z, y, fold_indices)
    mean, variance = compute_posterior(np.ones(30, bool), new)
    np.testing.assert_allclose(Graph.trace(process.build_mean, 2).evaluate(new)[0], mean, atol=1e-6)
    half_widths = Graph.trace(process.build_half_width, 2).evaluate(new)[0]
    np.testing.assert_allclose(
        half_widths / process.interval_factor, np.hypot(variance, 1e-4) ** 0.5, rtol=0.01
    )
    rows = fold_indices == 1
    expected = compute_posterior(~rows, z[:, rows])[0]
    np.testing.assert_allclose(held_out_means[rows], expected, atol=1e-6)
