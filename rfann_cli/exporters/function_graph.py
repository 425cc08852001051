"""Any model as one graph from inputs to outputs, for the C, Python and ONNX exporters.

The graph may contain one operation besides the primitives: `solve` maps the augmented matrix
[A B], flattened by rows, to the solution X of A X = B.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, format_part_names
from rfann_cli.data.table import Array
from rfann_cli.exporters.input_checks import guard_graph
from rfann_cli.exporters.line_function import trace_line_outputs
from rfann_cli.graph import Graph, Node, affine, concat, constant
from rfann_cli.graph.rules import RULES, TRAINABLE
from rfann_cli.models.base import Model
from rfann_cli.models.circuit import SparseMatrix
from rfann_cli.models.line import LineModel
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.models.waveform import RecurrentModel, WaveformModel
from rfann_cli.rf import ports


class FunctionGraph(NamedTuple):
    graph: Graph
    input_names: list[str]
    output_names: list[str]
    notes: Sequence[str]
    """Sentences for the header."""


def build_function_graph(model: Model) -> FunctionGraph:
    """Return the simplified graph of `model`; for a waveform model, that of one time step."""
    if isinstance(model, WaveformModel):
        return _build_step_function(model)
    graph = model.graph
    if isinstance(model, StateSpaceModel):
        graph = Graph.trace(partial(_trace_s_parameters, model), len(model.inputs))
    elif isinstance(model, LineModel):
        graph = Graph.trace(partial(trace_line_outputs, model), len(model.inputs))
    graph = guard_graph(graph, model)
    return FunctionGraph(simplify_graph(graph), model.input_names, model.output_names, model.notes)


def simplify_graph(graph: Graph) -> Graph:
    """Return an equivalent graph with constants folded and no broadcasting.

    Every trainable layer becomes `affine`, so that an exporter needs fewer operations.
    """
    replacements = {graph.input: graph.input}
    for node in graph.nodes[1:]:
        args = tuple(replacements[arg] for arg in node.args)
        replacements[node] = _simplify_node(replace(node, args=args))
    return Graph(graph.input, replacements[graph.output])


def get_system_shape(node: Node) -> tuple[int, int]:
    """Return the row and column counts of [A B] for the `solve` operation `node`."""
    assert node.data is not None
    return int(node.data[0]), int(node.data[1])


def _simplify_node(node: Node) -> Node:
    if node.op == "constant":
        return node
    if not node.width:
        return constant([])
    if node.op in RULES and all(arg.op == "constant" for arg in node.args):
        return constant(RULES[node.op].value(node.data, *(arg.data for arg in node.args)))
    if node.op in TRAINABLE and node.data is not None:
        has_bias = node.op == "dense"
        return affine(node.args[0], node.data[:, :-1], node.data[:, -1] * has_bias)
    if node.op == "concat":
        return concat([arg for arg in node.args if arg.width])
    if node.op in ("add", "multiply"):
        return replace(node, args=tuple(_broadcast_node(arg, node.width) for arg in node.args))
    return node


def _broadcast_node(node: Node, width: int) -> Node:
    return node if node.width == width else _simplify_node(node[np.zeros(width, int)])


def _trace_s_parameters(model: StateSpaceModel, x: Node) -> Node:
    """Return the outputs at the inputs `x`, from (A + s D) [b; unknowns] = (B + s C) a.

    a and b are the incident and reflected waves. With a = I, the first rows of the solution are S.
    """
    input_names, port_count = model.input_names, model.circuit.ports
    design = x[[input_names.index(name) for name in model.design_names]]
    size, conduction, storage, _ = model.build_equations(design)
    omega = x[input_names.index(FREQUENCY)] / model.frequency_unit

    # [A B] is W and its port columns, scaled by column, plus a constant; [D C] is that of E.
    column_factors = np.repeat(
        [float(model.is_passive), 1.0, -1.0], [port_count, size - port_count, port_count]
    )
    offsets, identity = np.zeros((size, size + port_count)), np.eye(port_count)
    if model.is_passive:
        offsets[:port_count, :port_count] = offsets[:port_count, size:] = identity
    else:
        offsets[:port_count, :port_count] = -identity

    def build_augmented(matrix: SparseMatrix, offsets: Array) -> tuple[Node, Array]:
        """Return a zero and the entries that are not zero, and each entry's index among those."""
        ordinals = np.zeros((size, size), int)
        ordinals[matrix.rows, matrix.columns] = 1 + np.arange(len(matrix.rows))
        ordinals = np.c_[ordinals, ordinals[:, :port_count]]
        is_used = (ordinals != 0) | (offsets != 0)
        entries = concat([constant(0), matrix.values])[ordinals[is_used]]
        entries = entries * column_factors[np.nonzero(is_used)[1]] + offsets[is_used]
        return concat([constant(0), entries]), is_used * is_used.cumsum().reshape(is_used.shape)

    # The real system [[A, -w D, B], [w D, A, w C]] gives [real part; imaginary part].
    real, real_indices = build_augmented(conduction, offsets)
    imaginary, imaginary_indices = build_augmented(storage, 0 * offsets)
    a, b = np.hsplit(real_indices, [size])
    d, c = np.hsplit(real.width + imaginary_indices, [size])
    indices = np.block([[a, d + imaginary.width, b], [d, a, c]])
    system = concat([real, imaginary * omega, imaginary * -omega])[indices.ravel()]
    solution = Node("solve", 2 * size * port_count, (system,), np.array(indices.shape))

    output_indices = {
        part_name: (first_row + row) * port_count + column
        for name, (row, column) in ports.find_entries(model.output_names).items()
        for part_name, first_row in zip(format_part_names(name), (0, size), strict=True)
    }
    return solution[[output_indices[name] for name in model.output_names]]


def _build_step_function(model: WaveformModel) -> FunctionGraph:
    """Return the map from the delayed signals and the states to the outputs and state updates."""
    states = [f"state[{index}]" for index in range(model.states)]
    signals = [
        f"{name}[{-delay}]" if delay else name
        for delay in model.delays
        for name in model.signal_names
    ]
    if isinstance(model, RecurrentModel):
        updates = [f"next_{name}" for name in states]
        period = f", every {model.step:g} s" if model.step else ""
        usage = (
            f"Call it once per sample{period}. x[-1] is the previous sample, and x[1] the next. "
            "Pass each next_state as the state of the next call. To initialize, repeat the first "
            "sample until the states converge."
        )
    else:
        updates = [f"rate_{name}" for name in states]
        usage = (
            "Each rate_state is the time derivative of its state, in 1/s. "
            "Integrate from the steady state."
        )
    inputs, outputs = signals + states, model.output_names + updates
    notes = [f"Function inputs: {', '.join(inputs)}.", f"Function outputs: {', '.join(outputs)}."]
    return FunctionGraph(simplify_graph(model.graph), inputs, outputs, [*notes, usage])
