"""Sampling within constraints."""

import numpy as np
import pytest

from rfann_cli.data.table import Subset
from rfann_cli.sampling import Input, SampleHistory, draw_samples
from rfann_cli.sampling.inputs import parse_constraints
from rfann_cli.sampling.methods import Grid, LatinHypercube, Random, Sobol
from rfann_cli.utils.errors import SettingError

SQUARE = {"x": Input(range=[0, 1]), "y": Input(range=[0, 1]), "limit": Input(value=0.5)}


def draw(condition, method, inputs=SQUARE, history=None):
    return draw_samples(inputs, method, 0, history, parse_constraints([condition], inputs))


@pytest.mark.parametrize("method", [Sobol, Random, LatinHypercube])
def test_count_is_met_and_covers_the_feasible_region(method):
    samples = draw("x + y < limit", method(count=200, test_count=10))
    assert np.bincount(samples.subsets).tolist() == [200, 0, 10]
    assert (samples["x"] + samples["y"] < 0.5).all()
    assert samples["x"].mean() == pytest.approx(1 / 6, abs=0.02)  # the triangle's centroid


def test_higher_count_keeps_the_earlier_designs():
    few, many = (draw("x < y / 3", Sobol(count=count)) for count in (10, 50))
    assert many["x"][:10].tolist() == few["x"].tolist()


def test_grid_omits_infeasible_points():
    assert len(draw("x <= y", Grid(levels=4))) == 10


def test_sweep_is_limited_in_each_design():
    inputs = {"x": Input(range=[0, 4]), "v": Input(range=[1, 3], sweep=3)}
    samples = draw("x * v < 3", Sobol(count=20), inputs).select_subsets(Subset.TRAINING)
    assert samples.count_groups(["x"]) == 20
    assert (samples["x"] * samples["v"] < 3).all()


def test_relaxed_constraint_reuses_designs_and_fills_the_new_region():
    history = SampleHistory()
    first = draw("x < 0.5", Sobol(count=32), history=history)
    second = draw("x < 2", Sobol(count=64), history=history)
    assert np.isin(first["x"], second["x"]).all()
    assert np.sum(second["x"] >= 0.5) == 32


def test_infeasible_constraint_is_refused():
    with pytest.raises(SettingError, match="no design"):
        draw("x + y > 3", Sobol(count=10))
