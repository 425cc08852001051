from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from rfann_cli.estimators.kriging.kernel import KERNEL_NAMES
from rfann_cli.estimators.state_space.rlc import process as process_module
from rfann_cli.estimators.state_space.rlc.process import DesignProcess
from rfann_cli.graph import Graph
from rfann_cli.training.budget import UNLIMITED

PROCESS = DesignProcess.create(np.array([True, True]))


def sample_features(rng, count):
    return np.tile(rng.uniform(-1, 1, (2, count)), (2, 1))


def predict(process, features, targets, points):
    return Graph.trace(lambda x: process.build_mean(x, features, targets), 4).evaluate(points).T


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_cost_gradient_matches_finite_differences(rng, name):
    features, targets = sample_features(rng, 15), rng.normal(size=(15, 3))

    def compute_cost(values):
        process = replace(PROCESS, name=name, hyperparameters=values)
        return process.compute_cost(features, targets @ targets.T)

    values = np.r_[0, -3, rng.normal(0, 0.5, 8)]
    expected = approx_fprime(values, lambda each: compute_cost(each)[0], 1e-7)
    np.testing.assert_allclose(compute_cost(values)[1], expected, atol=1e-5)


def test_ridge_learns_a_sharp_dependence_on_a_difference(monkeypatch, rng):
    def compute_targets(features):
        first, second = features[:2]
        return np.c_[np.logaddexp(0, 12 * (first - second) - 8) / 10 + first, first * second]

    def compute_error():
        process = PROCESS.fit(features, targets @ targets.T, KERNEL_NAMES, UNLIMITED)
        return np.std(predict(process, features, targets, points) - compute_targets(points))

    features, points = sample_features(rng, 60), sample_features(rng, 200)
    targets = compute_targets(features)
    error = compute_error()
    monkeypatch.setattr(process_module, "MAX_RIDGES", 0)
    assert error < compute_error() / 3


def test_designs_beyond_the_centers_still_count(monkeypatch, rng):
    monkeypatch.setattr(process_module, "MAX_CENTERS", 15)
    features, points = sample_features(rng, 400), sample_features(rng, 50)
    targets = features[:1].T ** 2 + rng.normal(0, 0.1, (400, 1))
    process = PROCESS.fit(features, targets @ targets.T, KERNEL_NAMES, UNLIMITED)
    assert np.std(predict(process, features, targets, points) - points[:1].T ** 2) < 0.025
