"""Export to ONNX in double precision, as a map from (rows, inputs) to (rows, outputs)."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from rfann_cli import __version__
from rfann_cli.exporters.formatting import ExportMetadata, format_header, make_identifiers
from rfann_cli.exporters.function_graph import build_function_graph, get_system_shape
from rfann_cli.graph import Node
from rfann_cli.models.base import Model
from rfann_cli.utils.errors import import_optional

OPSET, IR_VERSION = 17, 8  # older than the onnx package's defaults, which runtimes may not support
FLOAT, DOUBLE = 1, 11  # values of TensorProto.DataType
Emitter = Callable[..., str]
"""`emit(op_type, *args, **attributes)` adds an operator, and returns the name of its result.

Each of `args` is a tensor's name or a constant.
"""


# onnxruntime has the next five only in single precision, so they are composed of other operators.
def _emit_cos(emit: Emitter, x: str) -> str:
    return emit("Sin", emit("Add", x, np.pi / 2))


def _emit_atan(emit: Emitter, x: str) -> str:
    """Refine a single-precision estimate a by tan(atan(x) - a), which is about its error."""
    estimate = emit("Cast", emit("Atan", emit("Cast", x, to=FLOAT)), to=DOUBLE)
    sin, cos = emit("Sin", estimate), _emit_cos(emit, estimate)
    numerator = emit("Sub", emit("Mul", x, cos), sin)
    denominator = emit("Add", emit("Mul", x, sin), cos)
    return emit("Add", estimate, emit("Div", numerator, denominator))


def _emit_sinh(emit: Emitter, x: str) -> str:
    """Compute tanh(x) cosh(x), which has no cancellation near 0."""
    cosh = emit("Mul", emit("Add", emit("Exp", x), emit("Exp", emit("Neg", x))), 0.5)
    return emit("Mul", emit("Tanh", x), cosh)


def _emit_asinh(emit: Emitter, x: str) -> str:
    """Compute sign(x) log(|x| + sqrt(x^2 + 1))."""
    root = emit("Sqrt", emit("Add", emit("Mul", x, x), 1.0))
    return emit("Mul", emit("Sign", x), emit("Log", emit("Add", emit("Abs", x), root)))


def _emit_softplus(emit: Emitter, x: str) -> str:
    """Compute max(x, 0) + log(1 + exp(-|x|)), with a correction for rounding in the sum."""
    exponential = emit("Exp", emit("Neg", emit("Abs", x)))
    rounded_sum = emit("Add", exponential, 1.0)
    correction = emit("Div", emit("Sub", exponential, emit("Sub", rounded_sum, 1.0)), rounded_sum)
    return emit("Sum", emit("Relu", x), emit("Log", rounded_sum), correction)


OPERATORS: dict[str, str | Callable[[Emitter, str], str]] = {
    **{name: name.title() for name in ("tanh", "exp", "log", "sin", "sqrt", "reciprocal", "add")},
    "multiply": "Mul",
    "cos": _emit_cos,
    "atan": _emit_atan,
    "sinh": _emit_sinh,
    "asinh": _emit_asinh,
    "softplus": _emit_softplus,
}
"""The ONNX operator of each elementwise operation, or the function that composes it."""


def export(model: Model, metadata: ExportMetadata) -> bytes:
    """Return a serialized ONNX model with the tensors `inputs` and `outputs`."""
    onnx = import_optional("onnx", "onnx")
    helper = onnx.helper
    graph, input_names, output_names, notes = build_function_graph(model)
    nodes: list[Any] = []
    initializers: list[Any] = []

    def to_tensor_name(arg: Any) -> str:
        if isinstance(arg, str):
            return arg
        name = f"data{len(initializers)}"
        initializers.append(onnx.numpy_helper.from_array(np.asarray(arg), name))
        return name

    def emit(op_type: str, *args: Any, **attributes: Any) -> str:
        name = f"v{len(nodes)}"  # onnxruntime 1.20 needs a name on the node too
        arg_names = list(map(to_tensor_name, args))
        nodes.append(helper.make_node(op_type, arg_names, [name], name, **attributes))
        return name

    tensors = {graph.input: "inputs"}
    column_shape = emit("Concat", emit("Shape", "inputs", end=1), [1], axis=0)
    for node in graph.nodes[1:]:
        tensors[node] = _emit_node(emit, node, [tensors[arg] for arg in node.args], column_shape)
    nodes.append(helper.make_node("Identity", [tensors[graph.output]], ["outputs"], "outputs"))
    inputs = helper.make_tensor_value_info("inputs", DOUBLE, ["rows", graph.input.width])
    outputs = helper.make_tensor_value_info("outputs", DOUBLE, ["rows", graph.output.width])
    (graph_name,) = make_identifiers([metadata.name])
    onnx_model = helper.make_model(
        helper.make_graph(nodes, graph_name, [inputs], [outputs], initializers),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="rfann",
        producer_version=__version__,
        doc_string="\n".join(format_header(model, metadata, notes)),
    )
    properties = {"inputs": json.dumps(input_names), "outputs": json.dumps(output_names)}
    helper.set_model_props(onnx_model, properties)
    return bytes(onnx_model.SerializeToString())


def _emit_node(emit: Emitter, node: Node, args: list[str], column_shape: str) -> str:
    """Add the operators for `node`. `column_shape` names a tensor that holds [rows, 1]."""
    match node.op:
        case "constant" if node.data is not None:
            return emit("Expand", node.data.T, column_shape)
        case "affine" if node.data is not None:
            return emit("Add", emit("MatMul", args[0], node.data[:, :-1].T), node.data[:, -1])
        case "take":
            return emit("Gather", args[0], node.data, axis=1)
        case "concat":
            return emit("Concat", *args, axis=1)
        case "solve":
            return _emit_solve(emit, args[0], *get_system_shape(node))
    operator = OPERATORS[node.op]
    return emit(operator, *args) if isinstance(operator, str) else operator(emit, *args)


def _emit_solve(emit: Emitter, system: str, row_count: int, column_count: int) -> str:
    """Solve A X = B by modified Gram-Schmidt on the rows: [A B] becomes [Q C], and X = Q^T C.

    ONNX has no solver, and this method needs no pivoting. onnxruntime 1.15 to 1.24 fuse Transpose
    and MatMul into an operator without a float64 kernel, so Reshape and Einsum replace Transpose.
    """
    remaining, orthonormal_rows = emit("Reshape", system, [-1, row_count, column_count]), []
    a_mask = (np.arange(column_count) < row_count).astype(float)
    for remaining_count in range(row_count, 0, -1):
        row = emit("Slice", remaining, [0], [1], [1])
        a_row = emit("Mul", row, a_mask)
        squared_norm = emit("ReduceSum", emit("Mul", a_row, a_row), [2])
        orthonormal_rows.append(emit("Div", row, emit("Sqrt", squared_norm)))
        if remaining_count > 1:
            remaining = emit("Slice", remaining, [1], [remaining_count], [1])
            direction = emit("Reshape", emit("Div", a_row, squared_norm), [-1, column_count, 1])
            coefficients = emit("MatMul", remaining, direction)
            remaining = emit("Sub", remaining, emit("Mul", coefficients, row))
    augmented = emit("Concat", *orthonormal_rows, axis=1)
    q = emit("Slice", augmented, [0], [row_count], [2])
    c = emit("Slice", augmented, [row_count], [column_count], [2])
    return emit("Flatten", emit("Einsum", q, c, equation="nki,nkj->nij"))
