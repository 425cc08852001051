import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.model_selection.auto import Automatic
from rfann_cli.model_selection.blending import compute_blend_weight
from rfann_cli.training.trainer import Trainer


@given(ratio=st.floats(0.5, 2), seed=st.integers(0, 99))
def test_weight_of_independent_errors_is_their_inverse_variance(ratio, seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 20_000)) * [[ratio], [1]]
    first[::7] = np.nan
    assert compute_blend_weight(first, second) == pytest.approx(1 / (1 + ratio**2), abs=0.02)


def test_much_better_model_gets_the_whole_weight(rng):
    small, large = rng.normal(size=(2, 1000)) * [[0.01], [1]]
    assert (compute_blend_weight(small, large), compute_blend_weight(large, small)) == (1, 0)


@pytest.mark.parametrize("includes_kriging", [True, False])
def test_irregular_output_does_not_spoil_a_smooth_one(build_problem, rng, includes_kriging):
    def draw_rows(row_count):
        a, b, c = rng.uniform(-1, 1, (3, row_count))
        return {"a": a, "b": b, "c": c}, {
            "smooth": np.sin(2 * a),
            "step": np.tanh(20 * (a + b - c)),
        }

    estimator = Automatic(effort=0.02, kriging=includes_kriging)
    model, (x, expected) = estimator.fit(build_problem(*draw_rows(80)), Trainer()), draw_rows(200)
    error = np.std(model.predict(x)["smooth"] - expected["smooth"])
    assert (error < 1e-4) == includes_kriging
    assert ("Kriging" in model.training_info.selection_summary) == includes_kriging
    low, high = model.interval(x)["smooth"]
    assert np.median(high - low) < 20 * error


def test_exact_kriging_skips_the_networks_and_a_warm_start_trains_anew(build_problem, rng):
    x = {"a": rng.uniform(-1, 1, 40)}
    first = Automatic().fit(build_problem(x, {"y": 2 * x["a"]}), Trainer())
    assert first.training_info.ensemble is None
    second = Automatic().fit(build_problem(x, {"y": 3 * x["a"]}, warm_start=first), Trainer())
    assert second.predict({"a": 0.5})["y"] == pytest.approx(1.5, rel=1e-5)


def test_constant_output_is_returned_exactly(build_problem, rng):
    x = {"a": rng.uniform(1, 2, 30)}
    model = Automatic().fit(
        build_problem(x, {"y": x["a"], "constant": np.full(30, 5.0)}), Trainer()
    )
    assert model.predict({"a": 1.5})["constant"] == 5
