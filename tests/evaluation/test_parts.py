"""Recognition, limits on figures and advice, on closed-form parts with known errors."""

from functools import partial

import numpy as np
import pytest

from rfann_cli.evaluation.formatting import format_summary_table
from rfann_cli.rf.conversions import convert_parameters
from rfann_cli.rf.ports import from_matrices
from rfann_cli.sources import COMPONENTS
from rfann_cli.utils.errors import SettingError

BAND = np.linspace(0, 10e9, 101)
WINDINGS = ((1, 2), (3, 4))


def simulate_transformer(size, freq, resistance=1.0):
    s = 2j * np.pi * freq[:, None, None]
    z = resistance * np.eye(2) + s * size[:, None, None] * np.array([[1, 0.7], [0.7, 1]]) * 5e-10
    incidence = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
    y = incidence.T @ np.linalg.inv(z) @ incidence + s * 2e-14 * np.eye(4)
    return from_matrices(convert_parameters(y, "Y", "S", 50))


def simulate_lines(size, freq, delay_error=0.0):
    """Two lossy lines, from port 1 to 3 and from 2 to 4, with far-end crosstalk."""
    loss = 3 * np.sqrt(freq / 1e10)
    wave = np.exp(-loss - 2j * np.pi * freq * (size * 1e-9 + delay_error))
    angle = 0.02 * freq / 1e9
    s = np.zeros((len(freq), 4, 4), complex)
    s[:, [2, 3], [0, 1]] = (wave * np.cos(angle))[:, None]
    s[:, [3, 2], [0, 1]] = (1j * wave * np.sin(angle))[:, None]
    return from_matrices(s + s.mT + 0.02 * wave[:, None, None] * np.eye(4))


def simulate_filter(size, freq, gain=1.0):
    outputs = COMPONENTS["filter"](center=4e9 + size * 1e9, bandwidth=1e9, q=300, freq=freq)
    return {"S11": outputs["S11"], "S21": gain * outputs["S21"]}


def simulate_antenna(size, freq):
    z = 2j * np.pi * freq * 1e-9 + 60 / (1 + 10j * (freq / (size * 3e9) - size * 3e9 / freq))
    return {"S11": (z - 50) / (z + 50)}


def simulate_spiral(size, freq):
    return COMPONENTS["spiral"](turns=3, diameter=150e-6 * (1 + size / 2), width=8e-6, freq=freq)


def simulate_lowpass(size, freq):
    s = 2j * np.pi * freq[:, None, None]
    y = np.array([[1, -1], [-1, 1]]) / (0.2 + s * size[:, None, None] * 3e-9) + s * 1e-12 * np.eye(
        2
    )
    return from_matrices(convert_parameters(y, "Y", "S", 50))


@pytest.mark.parametrize(
    ("simulate", "expected"),
    [
        (simulate_transformer, "transformer"),
        (simulate_spiral, "coil"),
        (simulate_lowpass, "filter"),
        (simulate_filter, "filter"),
        (partial(simulate_filter, gain=5), "amplifier"),
        (simulate_antenna, "resonant load"),
        (lambda *x: {"S11_db": 20 * np.log10(abs(simulate_antenna(*x)["S11"]))}, "resonant load"),
        (simulate_lines, "passive network"),
        (lambda size, freq: {"gain": size * freq}, None),
    ],
)
def test_exact_model_of_each_part_is_recognized_and_good(evaluate_function, simulate, expected):
    result = evaluate_function(simulate, simulate, BAND[1:])
    assert (result.part, result.verdict) == (expected, "good")
    assert len(format_summary_table(result)[1]) <= 10


@pytest.mark.parametrize("pairs", [WINDINGS, ()])
def test_coil_is_not_good_if_only_its_s_parameters_are(evaluate_function, pairs):
    model = partial(simulate_transformer, resistance=1.25)
    result = evaluate_function(simulate_transformer, model, BAND, pairs=pairs)
    errors = {error.title: error for error in result.figure_errors}
    assert result.metrics["rms_error"] < 0.01
    assert errors["Q1"].average_error == pytest.approx(0.2, abs=0.01)
    assert errors["L1"].is_accurate
    assert result.verdict == "under-learning"
    assert "loss.weights" in result.advice
    assert any("[[1, 2], [3, 4]]" in finding for finding in result.findings) == (not pairs)


def test_interconnect_is_judged_in_both_modes_and_in_time(evaluate_function):
    model = partial(simulate_lines, delay_error=1e-11)
    result = evaluate_function(simulate_lines, model, BAND, pairs=WINDINGS)
    errors = {error.title: error for error in result.figure_errors}
    assert errors["Group delay"].worst_error == pytest.approx(1e-11 / (12 / 11 * 1e-9), 1e-3)
    assert errors["Differential insertion loss"].worst_error < 1e-9
    assert errors["Differential step response"].is_accurate is False
    assert {"Return loss", "Crosstalk", "Step response", "Mode conversion"} <= errors.keys()


@pytest.mark.parametrize(
    ("limit", "expected_error"),
    [
        ({"outputs": "Q", "band": ["1 GHz", "2 GHz"], "max_relative_error": "5%"}, 0.2),
        ({"outputs": "R1", "band": [0, "1 GHz"], "max_worst_error": "200 mohm"}, 0.25),
        ({"outputs": "Zdd11", "band": [0, "1 GHz"], "max_rms_error": "0.2 ohm"}, 0.25),
        ({"outputs": "Q1_peak", "max_average_relative_error": "5%"}, 0.2),
    ],
)
def test_limits_on_figures_measure_the_known_error(evaluate_function, limit, expected_error):
    model = partial(simulate_transformer, resistance=1.25)
    result = evaluate_function(simulate_transformer, model, BAND, {"limits": [limit]}, WINDINGS)
    [check] = result.limit_checks
    assert (check.error, check.is_met) == (pytest.approx(expected_error, 0.02), False)
    assert check.worst_at.startswith("size = ")


@pytest.mark.parametrize("outputs", ["S21_db", "S21", "insertion_loss"])
def test_limit_in_db_measures_the_gain_error(evaluate_function, outputs):
    limits = {"outputs": outputs, "max_worst_error": "0.2 dB"}
    model = partial(simulate_filter, gain=10 ** (-0.15 / 20))
    result = evaluate_function(simulate_filter, model, BAND[1:], limits)
    assert (result.limit_checks[0].error, result.passed) == (pytest.approx(0.15), True)


def test_leak_in_a_stopband_below_the_floor_is_an_error(evaluate_function):
    def simulate_leak(size, freq):
        outputs = simulate_filter(size, freq)
        return outputs | {"S21": np.where(abs(outputs["S21"]) < 1e-3, 0.1, outputs["S21"])}

    result = evaluate_function(simulate_filter, simulate_leak, BAND[1:])
    stopband = next(error for error in result.figure_errors if error.title == "Stopband loss")
    assert stopband.worst_error == pytest.approx(20)


@pytest.mark.parametrize(
    ("limit", "pattern"),
    [
        ({"outputs": "L1", "max_worst_error": "0.2 dB"}, "L1 is in H, not in dB"),
        ({"outputs": "Q1", "max_worst_error": "1 ohm"}, "max_relative_error"),
        ({"outputs": "S21_db", "max_relative_error": "1%"}, "max_worst_error: 0.5 dB"),
        ({"outputs": "Q1", "max_db_error": 1}, "for a figure"),
        ({"outputs": "size", "max_relative_error": "1%"}, "is an input"),
        ({"outputs": "Q"}, "sets no limit"),
    ],
)
def test_limit_of_the_wrong_kind_is_refused(evaluate_function, limit, pattern):
    with pytest.raises(SettingError, match=pattern):
        evaluate_function(*[simulate_transformer] * 2, BAND, {"limits": [limit]}, WINDINGS)


def compute_line(size, freq):
    return {"y": size + freq / 1e10}


@pytest.mark.parametrize(
    ("compute_error", "max_size", "expected"),
    [
        (lambda size: size > 1.7, 1.7, "extrapolation, outside the training range of size"),
        (lambda size: size == 2, 2, "Only one design fails, size = 2"),
        (lambda size: np.round(size * 11) % 2 == 0, 2, "Add designs"),
        (lambda size: np.random.default_rng(0).normal(0, 0.1, len(size)), 2, "noise in the data"),
        (lambda size: 0.1, 2, "not fitted much better"),
    ],
)
def test_advice_names_the_cause(evaluate_function, compute_error, max_size, expected):
    def compute_data(size, freq):
        return {"y": compute_line(size, freq)["y"] + compute_error(size)}

    result = evaluate_function(compute_data, compute_line, BAND, max_size=max_size)
    assert result.verdict != "good"
    assert expected in result.advice
