import numpy as np
import pytest

from rfann_cli.utils.errors import SettingError


def test_log_output_must_meet_its_limit_in_both_domains(evaluate_linear_model, freq):
    measured = {"y": freq * np.r_[1, 1, 1, 1, 1.1, 1, 1, 1]}
    result = evaluate_linear_model(measured, [1], {"max_worst_error": "3%"}, transform="log")
    assert result.metrics["worst_error"] == pytest.approx(0.025)
    assert result.metrics["scaled_worst_error"] == pytest.approx(np.log(1.1) / np.log(5))
    assert not result.passed


def test_limits_apply_only_to_their_outputs_and_band(evaluate_linear_model, freq):
    scopes = [{"outputs": "b"}, {"outputs": "a", "band": [1, 3]}, {"band": [3, 4]}]
    limits = {"limits": [scope | {"max_worst_error": "1%"} for scope in scopes]}
    result = evaluate_linear_model({"a": freq + (freq == 4), "b": freq}, [1, 1], limits)
    assert [check.is_met for check in result.limit_checks] == [True, True, False]


@pytest.mark.parametrize(
    ("limits", "key"),
    [
        ({"band": [8, 9], "max_worst_error": "1%"}, "test.max_worst_error"),
        ({"max_db_error": 1}, "test.max_db_error"),
        ({"outputs": "z", "max_worst_error": "1%"}, "test.limits"),
    ],
)
def test_limit_without_matching_data_raises_setting_error(evaluate_linear_model, freq, limits, key):
    with pytest.raises(SettingError) as error:
        evaluate_linear_model({"y": freq}, [1], limits)
    assert error.value.key == key
