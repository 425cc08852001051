"""The C, Python and ONNX exports compute the model's outputs."""

import itertools
import runpy

import numpy as np
import pytest

from rfann_cli.exporters import c, onnx, python, scalar_equations
from rfann_cli.graph import constant
from rfann_cli.graph.rules import FUNCTIONS, RULES


def test_every_operation_is_supported_and_tested(all_operations_model):
    assert {node.op for node in all_operations_model.graph.nodes} >= set(RULES)
    for table in c.EXPRESSIONS, python.EXPRESSIONS, onnx.OPERATORS, scalar_equations.EXPRESSIONS:
        assert set(table) >= set(FUNCTIONS)


def test_every_operation_matches_model(run_code, all_operations_model, sweep_points):
    actual = run_code(all_operations_model, sweep_points)
    expected = all_operations_model.evaluate(sweep_points)
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-22)


def test_constant_output_is_broadcast_to_every_row(run_code, make_model):
    assert run_code(make_model(lambda x: constant(2)), np.ones((2, 3))).tolist() == [[2, 2, 2]]


@pytest.mark.parametrize(("passive", "port_count"), [(True, 1), (True, 3), (False, 2), ("rlc", 2)])
@pytest.mark.parametrize("inputs", [("freq",), ("a", "freq", "b")])
def test_state_space_response_matches_model(
    run_code, make_state_space, passive, port_count, inputs
):
    model = make_state_space(port_count, passive, inputs)
    x = np.linspace(0, [column.high for column in model.inputs], 15).T
    np.testing.assert_allclose(run_code(model, x), model.evaluate(x), rtol=1e-9, atol=1e-9)


def test_special_column_names_are_escaped(run_code, special_names_model, sweep_points):
    actual = run_code(special_names_model, sweep_points)
    np.testing.assert_allclose(actual, special_names_model.evaluate(sweep_points))


def test_steep_sigmoid_does_not_overflow(run_code, steep_sigmoid):
    model, voltages, expected = steep_sigmoid
    assert run_code(model, voltages[None]) == expected


def test_recurrent_step_function_reproduces_waveform(export, recurrent_model):
    vin = np.sin(np.arange(20.0) + 1)
    predict_step = runpy.run_path(export(recurrent_model, "python", "net.py"))["predict"]
    state, vout = 0.0, []
    for previous, current in itertools.pairwise(np.r_[[vin[0]] * 60, vin]):
        outputs = predict_step({"vin": current, "vin[-1]": previous, "state[0]": state})
        state = outputs["next_state[0]"]
        vout.append(outputs["vout"])
    expected = recurrent_model.predict({"time": np.arange(20.0), "vin": vin})["vout"]
    np.testing.assert_allclose(vout[-20:], expected, atol=1e-9)


def test_onnx_has_named_nodes_and_no_transpose(export, make_state_space):
    """onnxruntime 1.15 to 1.24 cannot fuse a float64 Transpose, and 1.20 needs node names."""
    path = export(make_state_space(), "onnx", "net.onnx")
    nodes = pytest.importorskip("onnx").load(path).graph.node
    assert "Transpose" not in {node.op_type for node in nodes}
    assert len({node.name for node in nodes} - {""}) == len(nodes)
