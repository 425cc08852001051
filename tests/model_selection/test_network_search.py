"""`kind: auto` on data for which only networks are candidates."""

import json
import logging

import numpy as np
import pytest
import yaml

from rfann_cli import models
from rfann_cli.cluster import Cluster
from rfann_cli.model_selection import ensemble_trainer
from rfann_cli.model_selection.auto import Automatic
from rfann_cli.model_selection.regularization_schedule import WARM_UP_L2_STRENGTH
from rfann_cli.models.scaling import Scale
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.loss import Loss
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import SettingError


def evaluate_surface(a, b):
    return np.sin(3 * a) * np.exp(b)


@pytest.fixture
def sample_surface(build_problem, rng):
    """Return a factory of problems on random points of the surface, with Gaussian noise."""

    def sample_problem(row_count, noise=0.0):
        a, b = rng.uniform(-1, 1, (2, row_count))
        y = evaluate_surface(a, b) + rng.normal(0, noise, row_count)
        return build_problem({"a": a, "b": b}, {"y": y})

    return sample_problem


def fit_auto(problem, **settings):
    return Automatic(kriging=False, **settings).fit(problem, Trainer())


def compute_surface_error(model):
    a, b = np.random.default_rng(1).uniform(-0.9, 0.9, (2, 500))
    return np.sqrt(np.mean((model.predict({"a": a, "b": b})["y"] - evaluate_surface(a, b)) ** 2))


def compute_coverage(model, table):
    low, high = model.interval(table.columns)["y"]
    return np.mean((low < table["y"]) & (table["y"] < high))


def test_default_effort_runs_warm_up_and_regularization_selection(sample_surface, monkeypatch):
    phases, train_members = [], ensemble_trainer.EnsembleTrainer.train_members

    def record_phase(self, members, *args, **kwargs):
        (regularization,) = {member.regularization for member in members}
        phases.append(regularization)
        return train_members(self, members, *args, **kwargs)

    monkeypatch.setattr(ensemble_trainer.EnsembleTrainer, "train_members", record_phase)
    noise = 0.02
    model = fit_auto(sample_surface(150, noise))

    released, *path, final = phases[phases.index(WARM_UP_L2_STRENGTH) + 1 :]
    strong, weak = (strength for strength in path if strength != "bayesian")
    assert released == "bayesian"
    assert strong > weak > 0
    assert final in path
    assert model.training_info.ensemble.regularization == final
    assert compute_surface_error(model) < 0.75 * noise
    # The bounds are half-widths of 1.8 and 2.8 standard deviations; 1.96 would be exact.
    assert 0.93 < compute_coverage(model, sample_surface(5000, noise).table) < 0.995


def test_exact_data_is_fitted_accurately_and_intervals_survive_saving(sample_surface, tmp_path):
    problem = sample_surface(80)
    model = fit_auto(problem, effort=0.02)
    assert compute_surface_error(model) < 0.01
    models.save(model, tmp_path / "model.h5")
    loaded, x = models.load(tmp_path / "model.h5"), problem.table.columns
    np.testing.assert_array_equal(loaded.interval(x)["y"], model.interval(x)["y"])


def test_intervals_and_held_out_error_match_the_noise_level(sample_surface):
    model = fit_auto(sample_surface(400, noise=0.1), effort=0.02)
    assert compute_surface_error(model) < 0.05
    assert 0.9 < compute_coverage(model, sample_surface(2000, noise=0.1).table) < 0.99
    output_range = model.outputs[0].high - model.outputs[0].low
    assert model.training_info.held_out_error == pytest.approx(0.1 / output_range, rel=0.3)


@pytest.mark.parametrize("member_count", [2, 4, 10])
def test_interval_coverage_on_exact_data_for_each_member_count(sample_surface, member_count):
    """On exact data, the members' variance is the only measure of the error."""
    settings = {"hidden": (6, 6), "members": member_count, "effort": 0.005 * member_count}
    test_table = sample_surface(2000).table
    # With 60 designs, the coverage of one fit varies by several per cent.
    coverages = [
        compute_coverage(fit_auto(sample_surface(60), **settings), test_table) for _ in range(5)
    ]
    assert 0.9 < np.mean(coverages) < 0.99


@pytest.mark.parametrize(("noise", "hidden"), [(0, (8, 8)), (0.1, (12, 12, 12))])
def test_fixed_l2_strength_is_selected_only_if_noise_can_be_interpolated(
    sample_surface, noise, hidden
):
    model = fit_auto(sample_surface(300, noise), hidden=hidden, members=4, effort=0.07)
    info, test_table = model.training_info, sample_surface(1000).table
    assert isinstance(info.ensemble.regularization, float) == bool(noise)
    assert ("loss" in yaml.safe_load(info.selection_summary)) == bool(noise)
    assert np.std(model.predict(test_table.columns)["y"] - test_table["y"]) < noise / 2 + 1e-3


def test_quotient_head_is_selected_for_a_resonance(build_problem, build_sweeps, rng):
    def compute_reflection(w, freq):
        return 1 / (1 + 20j * (freq - w))

    x = build_sweeps(12, 40, band=(0.8, 2.2))
    problem = build_problem(x, {"S11": compute_reflection(**x)})
    model = fit_auto(problem, hidden=(6,), members=2, effort=0.02)
    test_x = {"w": rng.uniform(1, 2, 300), "freq": rng.uniform(0.8, 2.2, 300)}
    assert model.training_info.ensemble.head == "quotient"
    assert np.abs(model.predict(test_x)["S11_re"] - compute_reflection(**test_x).real).max() < 0.05


def test_power_law_features_are_selected_for_a_delay(build_problem, rng):
    def sample_sweeps(design_count):
        length, er = rng.uniform(1, 2, design_count), rng.uniform(1, 2.5, design_count)
        freq = np.tile(np.linspace(1, 2, 15), design_count)
        return {"length": np.repeat(length, 15), "er": np.repeat(er, 15), "freq": freq}

    def compute_response(length, er, freq):
        return np.cos(3 * freq * length * np.sqrt(er))

    x, test_x = sample_sweeps(16), sample_sweeps(30)
    problem = build_problem(x, {"y": compute_response(**x)})
    model = fit_auto(problem, hidden=(6,), members=4, effort=0.05)
    assert "length, er" in model.training_info.selection_summary
    # Each member has three frequency-scaling weights, 6 * (3 + 1) hidden ones and 7 output ones.
    assert model.graph.parameter_count == 4 * (3 + 24 + 7)
    assert np.std(model.predict(test_x)["y"] - compute_response(**test_x)) < 0.003


def test_l2_regularization_suppresses_device_to_device_variation(build_problem, rng):
    def compute_response(w, freq):
        return np.tanh(3 * (freq - 0.3 * w))

    x = {"w": np.repeat(np.linspace(-1, 1, 24), 20), "freq": np.tile(np.linspace(-1, 1, 20), 24)}
    frequency_shifts = np.repeat(rng.normal(0, 0.03, 24), 20)
    measured = compute_response(x["w"], x["freq"] + frequency_shifts)
    problem = build_problem(x, {"y": measured}, loss=Loss(regularisation=1e-5))
    model = fit_auto(problem, hidden=(8, 8), members=2, effort=0.02)
    nominal = compute_response(**x)
    assert np.std(model.predict(x)["y"] - nominal) < 0.7 * np.std(measured - nominal)


def test_logged_summary_is_a_config_that_reproduces_the_selection(build_problem, caplog):
    x = np.geomspace(1e-7, 1e-5, 40)
    problem = build_problem({"w": x}, {"i": np.sinh(8 * np.log(x / 1e-6)) * x, "r": x**3})
    with caplog.at_level(logging.INFO, "rfann"):
        model = fit_auto(problem, effort=0.003)
    _heading, summary = caplog.messages[-1].split("\n", 1)
    config = yaml.safe_load(summary)
    for column in model.inputs + model.outputs:
        scale = Scale.model_validate(config["scale"][column.name])
        assert (scale.kind, scale.floor or 1) == (column.transform, column.floor)
    refitted = fit_auto(problem, **config["model"], effort=0.003)
    assert refitted.graph.parameter_count == model.graph.parameter_count


def test_model_depends_on_the_seed_but_not_on_the_core_count(sample_surface, monkeypatch):
    problem, estimator = sample_surface(40), Automatic(effort=0.003, kriging=False)
    serial = estimator.fit(problem, Trainer())
    other_seed = estimator.fit(problem, Trainer(seed=1))
    monkeypatch.setattr(ensemble_trainer, "MIN_PARALLEL_COST", 0)
    with concurrency.parallel_config(threads=2, slots=lambda: 2):
        parallel = estimator.fit(problem, Trainer())
    np.testing.assert_array_equal(parallel.graph.weights, serial.graph.weights)
    assert not np.array_equal(other_seed.graph.weights, serial.graph.weights)


def test_members_are_trained_by_cluster_workers(sample_surface, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    problem = sample_surface(40)
    local = fit_auto(problem, effort=0.003)
    # This prevents training in the test's own process.
    monkeypatch.setattr("rfann_cli.model_selection.members.fit_in_rounds", None)
    with Cluster(scheduler="local", jobs=1).connect(tmp_path):
        remote = fit_auto(problem, effort=0.003)
    np.testing.assert_array_equal(remote.graph.weights, local.graph.weights)


def test_repeated_search_loads_every_fit_from_its_checkpoint(sample_surface, tmp_path, monkeypatch):
    problem, estimator = sample_surface(40), Automatic(effort=0.003, kriging=False)
    first = estimator.fit(problem, Trainer(checkpoint_directory=tmp_path))
    checkpoint_paths = set(tmp_path.iterdir())
    monkeypatch.setattr("rfann_cli.training.optimizers.auto.Auto.generate_steps", None)
    second = estimator.fit(problem, Trainer(checkpoint_directory=tmp_path))
    np.testing.assert_array_equal(second.training_info.history, first.training_info.history)
    np.testing.assert_array_equal(second.graph.weights, first.graph.weights)
    assert set(tmp_path.iterdir()) == checkpoint_paths


def test_expired_deadline_still_gives_a_finite_model(sample_surface, clock):
    trainer = Trainer(TrainingSettings(max_seconds=1))
    clock.now += 2
    model = Automatic().fit(sample_surface(40), trainer)
    assert model.training_info.stop_reason is StopReason.MAX_SECONDS
    assert np.isfinite(compute_surface_error(model))


@pytest.mark.parametrize("max_weights", [5, 40, 150])
def test_max_weights_bounds_the_parameter_count(sample_surface, max_weights):
    model = fit_auto(sample_surface(100), max_weights=max_weights, effort=0.005)
    assert model.graph.parameter_count == model.training_info.parameter_count <= max_weights


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({"max_weights": 3}, r"model\.max_weights: .*\b5\b"),
        ({"head": "quotient"}, r"model\.head: .*linear"),
    ],
)
def test_infeasible_settings_are_rejected(sample_surface, settings, pattern):
    with pytest.raises(SettingError, match=pattern):
        fit_auto(sample_surface(20), **settings)


def test_adaptive_sizing_grows_an_underfitting_network(sample_surface):
    model = fit_auto(sample_surface(200), sizing="adaptive", hidden=(2,), members=1, effort=0.03)
    assert model.training_info.ensemble.hidden[0] > 4
    assert compute_surface_error(model) < 0.03


def test_adaptive_sizing_prunes_an_overfitting_network(build_problem, rng):
    x = rng.uniform(-1, 1, 24)
    problem = build_problem({"x": x}, {"y": x + rng.normal(0, 0.2, 24)})
    model = fit_auto(problem, sizing="adaptive", hidden=(20,), members=1, effort=0.05)
    assert model.training_info.ensemble.hidden[0] < 20


@pytest.mark.parametrize("design_count", [1, 2, 3, 7])
def test_few_duplicated_designs_with_constant_columns_are_fitted(build_problem, design_count):
    x = np.repeat(np.arange(design_count, dtype=float), 2)
    problem = build_problem({"x": x, "fixed": 0 * x + 3}, {"y": 2 * x, "constant": 0 * x + 5})
    y = fit_auto(problem, effort=0.005).predict({"x": x, "fixed": 3})
    np.testing.assert_array_equal(y["constant"], 5)
    np.testing.assert_allclose(y["y"], 2 * x, atol=0.3)


def test_missing_targets_are_ignored(sample_surface):
    problem = sample_surface(150)
    problem.table["y"][::3] = np.nan
    assert compute_surface_error(fit_auto(problem, effort=0.02)) < 0.02


def test_held_out_error_is_reported_without_test_designs(cli, tmp_path, rng):
    x = rng.uniform(-1, 1, 40)
    np.savetxt("data.csv", np.c_[x, np.sin(3 * x)], delimiter=",", header="x,y", comments="")
    config = "data: data.csv\ninputs: [x]\noutputs: [y]\nmodel: {effort: 0.005}\nsplit: {test: 0}"
    (tmp_path / "c.yaml").write_text(config)
    results = json.loads(cli("run c.yaml --json").stdout)
    assert results["held_out_error"] > 0
    assert "coverage" not in results
