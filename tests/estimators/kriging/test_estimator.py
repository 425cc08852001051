import numpy as np
import pytest

from rfann_cli import models
from rfann_cli.estimators.kriging import process
from rfann_cli.estimators.kriging.estimator import Kriging
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.budget import Budget
from rfann_cli.training.trainer import Trainer


def draw_inputs(rng, row_count):
    return dict(zip(["w", "l", "unused"], rng.uniform(1, 10, (3, row_count)), strict=True))


def compute_outputs(x):
    return {"inductance": x["l"] ** 3 / x["w"] ** 1.5, "signed": np.sin(x["w"] / 2) * x["l"]}


def test_fit_matches_closed_form_and_its_derivative_after_saving(build_problem, rng, tmp_path):
    x = draw_inputs(rng, 80)
    models.save(Kriging().fit(build_problem(x, compute_outputs(x)), Trainer()), tmp_path / "m.h5")
    model = models.load(tmp_path / "m.h5")
    new = {name: 1.5 + 0.8 * values for name, values in draw_inputs(rng, 200).items()}
    predicted, expected = model.predict(new), compute_outputs(new)
    np.testing.assert_allclose(predicted["inductance"], expected["inductance"], rtol=1e-3)
    np.testing.assert_allclose(predicted["signed"], expected["signed"], atol=0.02)
    derivatives = model.derivatives(new)
    np.testing.assert_allclose(derivatives["dsigned_dl"], np.sin(new["w"] / 2), atol=0.02)
    np.testing.assert_allclose(derivatives["dsigned_dunused"], 0, atol=1e-3)


def test_positive_output_stays_positive_far_from_the_data(build_problem, rng):
    x = {"w": np.linspace(1, 2, 20)}
    model = Kriging().fit(build_problem(x, {"y": 2.001 - x["w"]}), Trainer())
    assert (model.predict({"w": np.linspace(0.5, 4, 50)})["y"] > 0).all()


@pytest.mark.parametrize("variance_center_count", [256, 10])
def test_intervals_cover_new_noisy_values(build_problem, rng, monkeypatch, variance_center_count):
    monkeypatch.setattr(process, "MAX_VARIANCE_CENTER_COUNT", variance_center_count)

    def draw_rows(row_count):
        x = draw_inputs(rng, row_count)
        return x, {"y": compute_outputs(x)["signed"] + 0.1 * rng.normal(size=row_count)}

    coverages = []
    for _ in range(5):
        model, (x, outputs) = (
            Kriging().fit(build_problem(*draw_rows(100)), Trainer()),
            draw_rows(500),
        )
        low, high = model.interval(x)["y"]
        coverages.append(np.mean((low <= outputs["y"]) & (outputs["y"] <= high)))
    assert 0.92 < np.mean(coverages) < 0.98


def test_held_out_error_is_by_design_with_fewer_centers_than_rows(
    build_problem, build_sweeps, rng, monkeypatch
):
    monkeypatch.setattr(process, "MAX_CENTER_COUNT", 100)
    x = build_sweeps(12, 20)
    y = np.repeat(rng.permutation(12) / 3, 20) + x["freq"] / 1e9
    model = Kriging().fit(build_problem(x, {"y": y}), Trainer())
    assert np.abs(model.predict(x)["y"] - y).max() < 0.01
    assert model.training_info.held_out_error > 0.1


def test_constant_columns_and_missing_values_are_accepted(build_problem):
    x = {"w": np.linspace(-1, 1, 30), "fixed": np.full(30, 3.0)}
    outputs = {"y": np.where(np.arange(30) % 3, x["w"] ** 2, np.nan), "k": np.full(30, 7.0)}
    model = Kriging().fit(build_problem(x, outputs), Trainer())
    assert model.predict({"w": 0.5, "fixed": 3}) == pytest.approx({"y": 0.25, "k": 7}, rel=1e-3)


def test_expired_budget_returns_a_finite_model(build_problem, rng):
    x = draw_inputs(rng, 30)
    model = Kriging().fit(build_problem(x, compute_outputs(x)), Trainer(budget=Budget(deadline=0)))
    assert model.training_info.stop_reason is StopReason.MAX_SECONDS
    assert np.isfinite(model.predict(x)["signed"]).all()
