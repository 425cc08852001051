from pathlib import Path

import pytest

from rfann_cli import models
from rfann_cli.graph import Graph, concat
from rfann_cli.models import Model
from rfann_cli.models.scaling import Column


def compute_outputs(x):
    a, b, frequency_ghz = x[0], x[1], x[2] * 1e-9
    double_well = (a * a - 1) * (a * a - 1) + a * 0.3
    return concat([a + b, a * a + b * b, double_well, (a - frequency_ghz) * 0.5, b * 0.25])


def save_analytic_model(path, uncertainty_graph=None):
    inputs = [Column(name=name, low=-2, high=2) for name in "ab"]
    output_names = ["sum", "radius2", "double_well", "S11_re", "S11_im"]
    model = Model(
        inputs=(*inputs, Column(name="freq", unit="Hz", low=0.5e9, high=2e9)),
        outputs=tuple(Column(name=name, low=-4, high=4) for name in output_names),
        graph=Graph.trace(compute_outputs, 3),
        spread=uncertainty_graph,
        swept=("freq",),
    )
    models.save(model, path)
    return path


@pytest.fixture
def exact_model(cli):
    """The path of a model of closed forms, with no error estimate."""
    return save_analytic_model(Path("exact.h5"))


@pytest.fixture
def uncertain_model(cli):
    """The path of the same model, with an interval half-width of 0.05 on each output."""
    half_widths = Graph.trace(lambda x: compute_outputs(x) * 0 + 0.05, 3)
    return save_analytic_model(Path("uncertain.h5"), half_widths)


@pytest.fixture
def yield_spec():
    """A spec whose `sum` is normally distributed, with mean 1.4 and standard deviation 0.13."""
    return {
        "goals": ["sum between 0.5 and 1.5 at 1 GHz"],
        "design": {"a": 0.9, "b": 0.5},
        "tolerances": {"b": {"sigma": "10%"}, "a": {"sigma": 0.12}},
        "trials": 20_000,
        "starts": 2,
    }
