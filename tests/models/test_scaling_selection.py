"""The transform that `fit_columns` selects for a column."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.table import Table
from rfann_cli.graph import Graph
from rfann_cli.models.scaling import Scale, fit_columns, scale_node, unscale_node

LOG_SPACED = np.geomspace(1e-9, 1e-2, 200)


def fit_column(values, name="y", unit="", is_input=False, scales=None):
    names = ([name], []) if is_input else ([], [name])
    return fit_columns(Table({name: values}, {name: unit}), *names, scales or {})[0]


@pytest.mark.parametrize(
    ("values", "unit", "transform"),
    [
        (np.geomspace(1e-7, 1e-5, 9), "m", "log"),
        (np.linspace(1e7, 1e10, 200), "Hz", "linear"),
        (np.geomspace(1, 3, 9), "m", "linear"),
        (np.geomspace(0.01, 3, 9), "V", "linear"),
        (np.r_[0, LOG_SPACED], "A", "linear"),
        (np.array([1.0, 100.0]), "m", "linear"),
    ],
)
def test_geometrically_sampled_input_gets_a_log_transform(values, unit, transform):
    assert fit_column(values, unit=unit, is_input=True).transform == transform


@pytest.mark.parametrize(
    ("name", "values", "transform"),
    [
        ("ic", LOG_SPACED, "log"),
        ("id", np.r_[LOG_SPACED, -LOG_SPACED], "asinh"),
        ("id", -LOG_SPACED, "asinh"),
        ("id", np.r_[0, LOG_SPACED], "asinh"),
        ("id", np.linspace(0, 1, 200) ** 2, "linear"),
        ("S12_re", LOG_SPACED, "linear"),
        ("id", np.zeros(50), "linear"),
    ],
)
def test_output_spanning_decades_gets_a_log_or_asinh_transform(name, values, transform):
    assert fit_column(values, name).transform == transform


def test_asinh_floor_is_above_the_noise_level():
    rng = np.random.default_rng(0)
    current = np.geomspace(1e-16, 1e-3, 2000) + rng.normal(0, 1e-11, 2000)
    assert 1e-10 < fit_column(current).floor < 1e-8


def test_configured_scale_overrides_the_selection():
    assert fit_column(LOG_SPACED, scales={"y": Scale(kind="linear")}).transform == "linear"


@given(st.lists(st.floats(-30, 10), min_size=1, max_size=40), st.booleans(), st.booleans())
def test_unscale_inverts_any_selected_scaling(exponents, is_signed, is_input):
    values = np.exp(exponents) * (-1 if is_signed else 1) ** np.arange(len(exponents))
    columns = [fit_column(values, is_input=is_input)]
    graph = Graph.trace(lambda x: unscale_node(columns, scale_node(columns, x)), 1)
    round_trip = graph.evaluate(values[None])
    np.testing.assert_allclose(round_trip[0], values, rtol=0, atol=1e-9 * np.abs(values).max())
