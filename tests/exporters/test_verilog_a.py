"""Verilog-A exports, in OpenVAF (through verilogae), VACASK and ADMS."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from rfann_cli.models.scaling import Column


def compute_gain(x):
    return (x[0] * x[1]).apply("tanh") * x[1]


def test_every_operation_matches_model(verilogae, all_operations_model, sweep_points):
    actual = verilogae(all_operations_model, {"br_v": sweep_points[0]}, {"w": 0.7})
    expected = all_operations_model.evaluate(sweep_points)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-14)


def test_every_operation_matches_model_in_vacask(export, vacask, all_operations_model):
    export(all_operations_model, "verilog-a", "net.va")
    pins = [f"o{index}" for index in range(len(all_operations_model.outputs))]
    vectors = vacask(f"v1 (in 0) vsource dc=-2.5\nx1 (in {' '.join(pins)}) net w=0.7", "op")
    expected = all_operations_model.evaluate(np.array([[-2.5], [0.7]]))
    np.testing.assert_allclose([vectors[pin] for pin in pins], expected, rtol=1e-9, atol=1e-14)


def test_special_column_names_are_escaped(verilogae, special_names_model, sweep_points):
    actual = verilogae(special_names_model, {"br_V_": sweep_points[0]}, {"m": 0.7})
    np.testing.assert_allclose(actual, special_names_model.evaluate(sweep_points))


def test_name_reserved_by_openvaf_is_renamed(verilogae, make_model):
    values = verilogae(make_model(compute_gain, ["v1", "root"]), {"br_v1": [0.5]}, {"root_": 0.7})
    assert values.item() == pytest.approx(0.7 * np.tanh(0.35))


def test_steep_sigmoid_does_not_overflow(verilogae, steep_sigmoid):
    model, voltages, expected = steep_sigmoid
    assert verilogae(model, {"br_v": voltages}, {}) == expected


def test_parameter_outside_limits_stops_vacask(make_model, export, vacask):
    export(make_model(lambda x: x[0] * x[1]), "verilog-a", "net.va")
    circuit = "v1 (in 0) vsource dc=2\nx1 (in y) net w={}"
    assert vacask(circuit.format(4.5), "op")["y"] == pytest.approx(9)
    with pytest.raises(AssertionError, match="bounds"):
        vacask(circuit.format(7), "op")


def test_adms_parses_module(export, make_model, make_state_space, tmp_path):
    compiler = shutil.which("admsXml") or pytest.skip("admsXml is not installed")
    for model in make_state_space(), make_model(compute_gain, ["GND", "aliasparameter"]):
        subprocess.run([compiler, export(model, "verilog-a", "net.va")], cwd=tmp_path, check=True)


@pytest.mark.parametrize("value", [0, 1e-12, -3])
def test_constant_input_has_distinct_range_bounds(export, make_model, value):
    inputs = Column(name="v1", unit="V", low=0, high=1), Column(name="w", low=value, high=value)
    model = make_model(compute_gain).model_copy(update={"inputs": inputs})
    text = export(model, "verilog-a", "net.va").read_text()
    declarations = re.findall(r"= (\S+) from \[(\S+):(\S+)\]", text)
    assert len(declarations) == 2
    for default, low, high in np.array(declarations, float):
        assert low <= default <= high
        assert low < high


def test_white_noise_is_a_separate_contribution(export, make_state_space):
    text = export(make_state_space(), "verilog-a", "net.va").read_text()
    contributions = re.findall(r"<\+ white_noise\([^;()]*\);", text)
    assert len(contributions) == text.count("white_noise") > 0
