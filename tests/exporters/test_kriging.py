"""Kriging sums large terms that cancel, so its exports need their full precision."""

import numpy as np
import pytest

from rfann_cli.estimators.kriging.estimator import Kriging
from rfann_cli.training.trainer import Trainer


@pytest.fixture(scope="module")
def model(build_problem):
    vin, w = np.random.default_rng(0).uniform([-3, 0.3], [3, 1], (60, 2)).T
    outputs = {"smooth": np.sin(vin) * w, "kinked": 0.1 + w * np.abs(vin)}
    problem = build_problem({"vin": vin, "w": w}, outputs, sweep_inputs=("vin",))
    return Kriging().fit(problem, Trainer())


X = np.array([np.linspace(-2.5, 2.5, 11), np.full(11, 0.7)])


def test_code_matches_model(model, run_code):
    np.testing.assert_allclose(run_code(model, X), model.evaluate(X), atol=1e-7)


@pytest.mark.parametrize("options", [".options reltol=1e-6", ""])
def test_spice_matches_model(model, export, ngspice, options):
    export(model, "spice", "net.sub")
    result = ngspice("v1 in 0 0\nx1 in a b net w=0.7", "dc v1 -2.5 2.5 0.5", "a b", options)
    np.testing.assert_allclose(result[1:], model.evaluate(X), atol=2e-3)
