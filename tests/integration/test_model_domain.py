"""A model's domain: how it is fitted to the data, and how designs and exported tables obey it."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

import rfann_cli as rfann
from rfann_cli import models
from rfann_cli.data.column_names import NOISE_COLUMNS
from rfann_cli.data.table import Exclusion, Table
from rfann_cli.graph import Graph, concat
from rfann_cli.models import Model
from rfann_cli.models.scaling import Column
from rfann_cli.pipeline.fitting.domain import fit_excluded_regions
from rfann_cli.utils.errors import RfannError

INPUT_NAMES = "abcdefghijklmnopqrst"


def fit_model(points, failures=None, design_count=None):
    """Return a model of the first plus the last input on -1..1, with the domain of `points`."""
    names = INPUT_NAMES[: len(points)]
    table = Table(dict(zip(names, points, strict=True)) | {"y": points[0]})
    if failures is not None:
        failed = dict(zip(names, failures, strict=True))
        table = table.add_exclusion(Exclusion("failed_simulation", len(failures.T), "", failed))
    model = Model(
        inputs=tuple(Column(name=name, low=-1, high=1) for name in names),
        outputs=(Column(name="y", low=-2, high=2),),
        graph=Graph.trace(lambda x: x[0] + x[len(names) - 1], len(names)),
    )
    regions = fit_excluded_regions(model, table, list(names[:design_count]))
    return model.model_copy(update={"excluded_regions": regions})


def is_in_domain(model, points):
    return model.is_in_domain(dict(zip(INPUT_NAMES, points, strict=False)))


def draw_points(axis_count, point_count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (axis_count, point_count))


def save_disc_model():
    points = draw_points(2, 500)
    models.save(fit_model(points[:, np.hypot(*points) < 1]), "disc.h5")
    return "disc.h5"


@pytest.mark.parametrize(("axis_count", "count"), [(1, 16), (2, 32), (3, 256), (6, 64), (20, 128)])
def test_sobol_and_random_samples_have_no_excluded_region(axis_count, count):
    sobol = qmc.Sobol(axis_count, rng=0).random(count).T * 2 - 1
    assert not fit_model(sobol).excluded_regions
    assert not fit_model(draw_points(axis_count, count)).excluded_regions


def test_grids_and_sweeps_have_no_excluded_region():
    levels = [-1, -0.9, -0.5, 1], np.linspace(-1, 1, 40), [-1, 1]
    assert not fit_model(np.array(list(itertools.product(*levels))).T).excluded_regions
    swept = [(*design, c) for design in draw_points(2, 12).T for c in np.linspace(-1, 1, 101)]
    assert not fit_model(np.transpose(swept)).excluded_regions


@pytest.mark.parametrize(
    ("has_data", "excluded_point"),
    [
        (lambda a, b, c: (a < 0) | (b < 0), [0.5, 0.5, 0]),
        (lambda a, b, c: a + b < 0, [0.3, 0.3, 0]),
        (lambda a, b, c: np.hypot(a, b) < 1, [0.9, -0.9, 0]),
        (lambda a, b, c: np.hypot(a, b) > 0.6, [0, 0, 0]),
        (lambda a, b, c: abs(b - np.sin(3 * a)) < 0.05, [0.5, 0, 0]),
        (lambda a, b, c: abs(a + b - 2 * c) < 0.05, [0.2, 0.2, -0.2]),
        (lambda a, b, c: abs(a) > 0.4, [0, 0, 0]),
    ],
)
def test_domain_excludes_empty_region_and_contains_held_out_points(has_data, excluded_point):
    points = draw_points(3, 20_000)
    training, held_out = np.split(points[:, has_data(*points)], [200], axis=1)
    model = fit_model(training)
    assert not is_in_domain(model, excluded_point)
    assert is_in_domain(model, held_out).mean() > 0.97


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 3000), st.floats(0, 1))
def test_training_rows_are_never_excluded(seed, count, noise):
    a, b, c = draw_points(3, count, seed)
    points = np.array([a, np.clip(a**3 + noise * b, -1, 1), np.round(c * a)])
    assert is_in_domain(fit_model(points), points).all()


def test_clustered_failures_are_excluded_but_an_isolated_one_is_not():
    points = draw_points(3, 64)
    is_failed = points[1] > 0.7
    model = fit_model(points[:, ~is_failed], points[:, is_failed])
    assert is_in_domain(model, [[0, 0], [0.6, 0.9], [0, 0]]).tolist() == [True, False]
    assert "failed" in model.find_violations({"b": 0.9})[0].description
    assert not fit_model(points[:, 1:], points[:, :1]).excluded_regions


def test_device_domain_includes_zero_voltage_but_not_a_power_limited_corner(cli):
    vgs, vds = np.reshape(np.meshgrid(np.linspace(-2, 0, 15), np.linspace(0, 8, 21)), (2, -1))
    current = 0.05 * (1 + np.tanh(vgs + 1)) * np.tanh(vds)
    rows = np.c_[vgs, vds, current, 1e-12 * vgs, 1e-13 * vds][current * vds < 0.3]
    np.savetxt("fet.csv", rows, delimiter=",", header="vgs,vds,id,qg,qd", comments="")
    config = {"data": "fet.csv", "inputs": ["vgs", "vds"], "outputs": ["id", "qg", "qd"]}
    config |= {"device": "fet", "model": {"kind": "mlp", "hidden": [6]}, "train": {"max_epochs": 5}}
    model = rfann.load(rfann.train(config))
    in_domain = model.is_in_domain({"vgs": [0, -2, -1], "vds": [8, 8, 0]})
    assert in_domain.tolist() == [False, True, True]


def test_optimize_stays_in_the_domain(cli):
    path = save_disc_model()
    design = rfann.optimize(path, {"goals": ["maximise y"]})["design"]
    assert rfann.load(path).is_in_domain(design)
    assert sum(design.values()) == pytest.approx(2**0.5, abs=0.08)
    with pytest.raises(RfannError, match=r"'maximise y'.*domain.*a and b"):
        rfann.optimize(path, {"goals": ["maximise y"], "design": {"a": 0.9, "b": 0.9}})


def test_yield_counts_excluded_trials_as_undecided(cli):
    spec = {"goals": ["y above -1"], "design": {"a": 0.7, "b": 0.7}, "trials": 2000}
    spec["tolerances"] = {"a": 0.25, "b": 0.25}
    result = rfann.estimate_yield(save_disc_model(), spec, center=True)
    before = result["before"]
    assert before["outside"] > 0.3
    assert before["interval"][0] == pytest.approx(1 - before["outside"], abs=0.03)
    assert result["outside"] < 0.01


@pytest.fixture
def amplifier(cli):
    """S-parameters from 1 to 10 GHz, with noise parameters from 2 to 6 GHz."""
    freq = np.linspace(1e9, 10e9, 10)
    s_names = [f"S{entry}_{part}" for entry in (11, 12, 21, 22) for part in ("re", "im")]
    noise = np.where((freq >= 2e9) & (freq <= 6e9), 0.1, np.nan)
    table = Table(
        {"freq": freq} | dict.fromkeys(s_names, freq) | dict.fromkeys(NOISE_COLUMNS, noise)
    )
    model = Model(
        inputs=(Column(name="freq", unit="Hz", low=1e9, high=10e9),),
        outputs=tuple(Column(name=name, low=0, high=1) for name in (*s_names, *NOISE_COLUMNS)),
        graph=Graph.trace(lambda x: concat([x * 1e-10] * 12), 1),
    )
    regions = fit_excluded_regions(model, table, ["freq"])
    models.save(model.model_copy(update={"excluded_regions": regions}), "amplifier.h5")
    return "amplifier.h5"


@pytest.mark.parametrize(("file_format", "name"), [("touchstone", "a.s2p"), ("mdif", "a.mdf")])
def test_tables_omit_noise_outside_its_band(amplifier, file_format, name):
    rfann.export(amplifier, file_format, name, at=["freq=1GHz:10GHz:10"])
    rows = [line.split() for line in Path(name).read_text().splitlines() if line[:1].isdigit()]
    assert [float(row[0]) / 1e9 for row in rows if len(row) == 5] == [2, 3, 4, 5, 6]
    assert sum(len(row) == 9 for row in rows) == 10


def test_goals_use_the_domain_of_their_own_outputs(amplifier):
    goals = rfann.optimize(amplifier, {"goals": ["nfmin_db below 1 dB", "S11 below 2"]})["goals"]
    assert [goal["at"]["freq"] for goal in goals] == pytest.approx([6e9, 10e9], rel=1e-3)
    with pytest.raises(RfannError, match="freq = 2 GHz to 6 GHz"):
        rfann.optimize(amplifier, {"goals": ["nfmin_db below 1 dB at 8 GHz"]})
