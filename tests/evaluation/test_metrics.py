import numpy as np
import pytest

from rfann_cli.data.table import Table
from rfann_cli.evaluation.metrics import compute_nmse


def test_metrics_match_their_definitions(evaluate_linear_model, freq):
    result = evaluate_linear_model({"y": freq + np.r_[0, 0, 0, 0, 0.4, -0.4, 0, 0.8]}, [1])
    assert result.metrics == pytest.approx(
        {"average_error": 0.1, "rms_error": np.sqrt(0.015), "worst_error": 0.2}
    )
    assert result.output_metrics["y"]["correlation"] == pytest.approx(5.8 / np.sqrt(5 * 7.4))


def test_db_and_phase_errors_omit_values_below_the_floor(evaluate_linear_model, freq):
    s = 0.1 * freq * np.exp(0.1j) / 2
    s[4] = 1e-3
    result = evaluate_linear_model({"S21_re": s.real, "S21_im": s.imag}, [0.1, 0])
    metrics = result.s_parameter_metrics["S21"]
    assert metrics["worst_db_error"] == pytest.approx(20 * np.log10(2))
    assert metrics["worst_phase_error"] == pytest.approx(np.degrees(0.1))
    assert metrics["worst_s_error"] == pytest.approx(abs(0.4 - s[-1]))
    assert "correlation" not in result.output_metrics["S21_im"]  # the prediction is constant


def test_phase_offset_of_360_degrees_is_no_error(evaluate_linear_model, freq):
    assert evaluate_linear_model({"S11_deg": freq + 360}, [1]).metrics["worst_error"] == 0


def test_phase_errors_are_relative_to_at_most_360_degrees(evaluate_linear_model, freq):
    result = evaluate_linear_model({"S21_deg": freq + 90}, [1], high=36000)
    assert result.metrics["rms_error"] == pytest.approx(0.25)


def test_nmse_is_relative_to_the_ac_power():
    measured = Table({"y": np.array([4.0, 6, 4, 6]), "constant": np.ones(4)})
    predicted = measured.assign({"y": measured["y"] + 0.1})
    assert compute_nmse(["y"], predicted, measured) == pytest.approx(-20)
    assert compute_nmse(["constant"], predicted, measured) is None
