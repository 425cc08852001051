import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rfann_cli as rfann
from rfann_cli.design.monte_carlo import PILOT_TRIAL_COUNT, TrialEvaluator, compute_wilson_interval
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study

SUM_DISTRIBUTION = stats.norm(1.4, 0.13)


def test_yield_and_gains_match_normal_distribution(exact_model, yield_spec):
    result, expected = rfann.estimate_yield(exact_model, yield_spec), SUM_DISTRIBUTION.cdf(1.5)
    low, high = result["interval"]
    assert low < expected < high < low + 0.015
    assert list(result["gain_without"]) == ["a", "b"]
    assert result["gain_without"]["a"] == pytest.approx(stats.norm.cdf(2) - expected, abs=0.02)


def test_interval_includes_model_uncertainty(uncertain_model, yield_spec):
    result = rfann.estimate_yield(uncertain_model, yield_spec)
    assert result["interval"] == pytest.approx(SUM_DISTRIBUTION.cdf([1.45, 1.55]), abs=0.012)


def test_trials_outside_training_range_are_undecided(exact_model, yield_spec):
    spec = yield_spec | {"goals": "sum > 0 at 1 GHz", "design": {"a": 1.9, "b": 0}}
    result = rfann.estimate_yield(exact_model, spec | {"tolerances": {"a": "+-0.2"}})
    assert [result["outside"], *result["interval"]] == pytest.approx([0.25, 0.75, 1], abs=0.015)


@pytest.mark.parametrize("peak_width", [0.004, 0.1])
def test_coarse_grid_gives_same_results_as_full_grid(exact_model, peak_width):
    class PeakedModel(rfann.Model):
        def evaluate(self, x):
            return super().evaluate(x) + np.exp(-(((x[2] / 1e9 - x[0]) / peak_width) ** 2))

    model, rng = PeakedModel(**rfann.load(exact_model).model_dump()), np.random.default_rng(0)
    response = Study(Spec(goals=["sum below 1.8 from 1 to 2 GHz"]), model, {}).build_response()
    pilot_trials, trials = (
        rng.normal([[0.9], [0], [0]], 0.1, (3, count)) for count in (PILOT_TRIAL_COUNT, 10_000)
    )
    is_met = TrialEvaluator.from_pilot(response, pilot_trials).evaluate_trials(trials).is_met
    np.testing.assert_array_equal(is_met, response.compute_margins(trials) >= 0)
    assert 0.1 < is_met.mean() < 0.99


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_wilson_interval_solves_score_equation(trial_count, fraction):
    """Its ends are the roots p of (p - k/n)^2 = z^2 p (1 - p) / n."""
    success_count = round(fraction * trial_count)
    proportion, c = success_count / trial_count, stats.norm.ppf(0.975) ** 2 / trial_count
    expected = np.sort(np.roots([1 + c, -(2 * proportion + c), proportion**2]).real)
    assert compute_wilson_interval(success_count, trial_count) == pytest.approx(expected, abs=1e-7)
