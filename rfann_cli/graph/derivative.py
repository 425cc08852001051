"""Forward-mode differentiation. The result is a node, so it can be trained, saved and exported."""

import numpy as np

from rfann_cli.graph.graph import Graph
from rfann_cli.graph.node import Node, affine, concat, constant
from rfann_cli.graph.rules import FUNCTIONS


def differentiate(graph: Graph, input: int) -> Node:
    """Return d(output)/d(input), where `input` is a row index. It shares the graph's weights."""
    tangents = {graph.input: constant(np.eye(graph.input.width)[input])}
    for node in graph.nodes[1:]:
        if node.width and any(arg in tangents for arg in node.args):
            tangents[node] = _build_jvp(node, [tangents.get(arg) for arg in node.args])
    return _replace_none_by_zeros(tangents.get(graph.output), graph.output)


def _replace_none_by_zeros(tangent: Node | None, node: Node) -> Node:
    return tangent or constant(np.zeros(node.width))


def _build_jvp(node: Node, tangents: list[Node | None]) -> Node:
    """Return the tangent of `node` from the `tangents` of its arguments, in which None is zero."""
    nonzero = [tangent for tangent in tangents if tangent]
    match node.op:
        case "dense" | "unbiased":
            return Node("unbiased", node.width, (nonzero[0],), node.data)
        case "affine" if node.data is not None:
            return affine(nonzero[0], node.data[:, :-1])
        case "take":
            return Node("take", node.width, (nonzero[0],), node.data)
        case "concat":
            return concat(list(map(_replace_none_by_zeros, tangents, node.args, strict=True)))
        case "add":
            total = sum(nonzero[1:], nonzero[0])
            return total if total.width == node.width else total[[0] * node.width]
        case "multiply":
            terms = [t * other for t, other in zip(tangents, node.args[::-1], strict=True) if t]
            return sum(terms[1:], terms[0])
    derivative: Node = FUNCTIONS[node.op].derivative(node.args[0], node, Node.apply)
    return nonzero[0] * derivative
