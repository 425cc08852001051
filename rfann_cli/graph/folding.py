"""Folding constant gains and offsets into adjacent matrices, for inference."""

from dataclasses import replace

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph.node import Node, affine
from rfann_cli.graph.rules import AFFINE_OPS
from rfann_cli.graph.structure import GraphStructure


def fold_scaling(graph: GraphStructure) -> Node:
    """Return a node that computes `graph.output` from `graph.input` in fewer operations.

    A folded matrix is no longer trainable.
    """
    copies = [graph.input]
    for original, arg_indices in zip(graph.nodes[1:], graph.argument_indices[1:], strict=True):
        node = replace(original, args=tuple(copies[index] for index in arg_indices))
        if node.op in AFFINE_OPS:
            node = _fold_input_scaling(node)
        elif scaling := _match_scaling(node):
            x, gain, offset = scaling
            if x.op in AFFINE_OPS and x.data is not None and graph.use_counts[arg_indices[0]] == 1:
                matrix = gain * x.data
                node = affine(x.args[0], matrix[:, :-1], matrix[:, -1] + offset[:, 0])
        copies.append(node)
    return copies[-1]


def _fold_input_scaling(node: Node) -> Node:
    """Rewrite W (g x + o) + b as (W g) x + (W o + b), as often as it applies."""
    while (scaling := _match_scaling(node.args[0])) and node.data is not None:
        x, gain, offset = scaling
        matrix, biases = node.data[:, :-1], node.data[:, -1]
        node = affine(x, matrix * gain.T, biases + matrix @ offset[:, 0])
    return node


def _match_scaling(node: Node) -> tuple[Node, Array, Array] | None:
    """If `node` is x plus or times a constant, return x and its (width, 1) gain and offset."""
    if node.op not in ("add", "multiply"):
        return None
    x, operand = node.args
    if operand.op != "constant" or operand.data is None or x.width != node.width:
        return None
    ones, column = np.ones((node.width, 1)), np.broadcast_to(operand.data, (node.width, 1))
    return (x, ones, column) if node.op == "add" else (x, column, 0 * ones)
