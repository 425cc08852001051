import numpy as np
import pytest

from rfann_cli.data.table import Exclusion
from rfann_cli.evaluation.verdict import Verdict


@pytest.mark.parametrize(
    ("training_error", "test_error", "verdict"),
    [(0.001, 0.01, "good"), (0.001, 0.5, "over-learning"), (0.4, 0.5, "under-learning")],
)
def test_verdict_depends_on_training_and_test_errors(
    evaluate_linear_model, freq, training_error, test_error, verdict
):
    result = evaluate_linear_model({"y": freq + np.repeat([training_error, test_error], 4)}, [1])
    assert result.verdict == verdict


def test_limits_replace_the_default_accuracy_threshold(evaluate_linear_model, freq):
    result = evaluate_linear_model({"y": freq + 0.4}, [1], {"max_rms_error": "20%"})
    assert result.verdict == Verdict.GOOD


@pytest.mark.parametrize(
    ("exclusion", "verdict"),
    [
        (Exclusion("no_outputs", 9, "Removed."), "unproven"),
        (Exclusion("no_outputs", 2, "Removed."), "good"),
        (Exclusion("other_kind", 100, "Removed."), "good"),
        (Exclusion("seen_in_training", 5, "Removed."), "unproven"),
        (Exclusion("failed_simulation", 0, "Removed.", {"die": np.arange(10.0, 20)}), "unproven"),
    ],
)
def test_verdict_is_unproven_if_most_data_was_excluded(
    evaluate_linear_model, freq, exclusion, verdict
):
    result = evaluate_linear_model({"y": freq}, [1], exclusions=(exclusion,))
    assert result.verdict == verdict
    assert result.findings == [exclusion.message]
    assert result.exclusions[0]["reason"] == exclusion.reason


def test_verdict_is_unproven_if_an_output_has_no_test_row(evaluate_linear_model, freq):
    measured = {"gain": freq, "noise": np.r_[freq[:4], np.full(4, np.nan)]}
    result = evaluate_linear_model(measured, [1, 1])
    assert result.verdict == Verdict.UNPROVEN
    assert "noise" in result.advice
