import numpy as np
import pytest

from rfann_cli.estimators.intervals import COVERAGE, calibrate_leverage_interval
from rfann_cli.graph import Graph
from rfann_cli.models.scaling import Column, Scale


def test_leverage_interval_matches_linear_regression():
    rng = np.random.default_rng(0)
    training, validation = rng.uniform(-1, 1, 20), rng.uniform(-1, 1, 10)
    design_indices = np.repeat(np.arange(10), 100)
    residuals = rng.normal(size=(1, 1000, 2)) @ [1, 1j]
    output = Column.fit("S11_re", "", np.array([0.0, 0.5]), Scale(kind="linear"))
    interval = calibrate_leverage_interval(
        Graph.trace(lambda x: x, 1),
        np.vander(training, 2, increasing=True),
        np.vander(validation, 2, increasing=True),
        residuals,
        design_indices,
        [output],
    )

    x = np.array([-5.0, 0.0, 0.5, 3.0])
    leverages = 1 / 20 + (x - training.mean()) ** 2 / (20 * training.var())
    factors = interval.evaluate(x[None])[0] / np.sqrt(1 + leverages)
    np.testing.assert_allclose(factors, factors[0], rtol=1e-3)
    half_widths = interval.evaluate(validation[None])[0, design_indices] / output.gain
    is_covered = np.abs([residuals.real, residuals.imag]) <= half_widths
    assert is_covered.mean() == pytest.approx(COVERAGE, abs=1e-3)
