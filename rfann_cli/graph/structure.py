"""The nodes of a graph in topological order, and the layout of their weights in one vector."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph.node import Node
from rfann_cli.graph.rules import TRAINABLE


class GraphStructure:
    """What `Graph` executes, folds and differentiates. A node's index is its index in `nodes`."""

    def __init__(self, input: Node, output: Node) -> None:
        self.input, self.output = input, output
        self.nodes = _sort_topologically(input, output)
        indices = {node: index for index, node in enumerate(self.nodes)}
        self.argument_indices = [tuple(indices[arg] for arg in node.args) for node in self.nodes]
        self.use_counts = Counter(index for args in self.argument_indices for index in args)
        """The number of times that each node is an argument, by node index."""
        self.weight_slices: dict[int, slice] = {}
        """The slice of `weights` that holds each trainable node's matrix, by node index."""
        slices_by_matrix: dict[int, slice] = {}
        flat_matrices, self.parameter_count = [np.zeros(0)], 0
        for index, node in enumerate(self.nodes):
            if node.op in TRAINABLE and (matrix := node.data) is not None:
                if id(matrix) not in slices_by_matrix:
                    start = self.parameter_count
                    self.parameter_count += matrix.size
                    slices_by_matrix[id(matrix)] = slice(start, self.parameter_count)
                    flat_matrices.append(matrix.ravel())
                self.weight_slices[index] = slices_by_matrix[id(matrix)]
        self.weights = np.concatenate(flat_matrices)

    @cached_property
    def trainable_indices(self) -> set[int]:
        """The indices of the nodes whose values depend on a weight."""
        indices: set[int] = set()
        for index, arg_indices in enumerate(self.argument_indices):
            if index in self.weight_slices or indices.intersection(arg_indices):
                indices.add(index)
        return indices

    def get_weight_shape(self, layer: int) -> tuple[int, int]:
        """Return (outputs, inputs + 1) of the trainable node whose index is `layer`."""
        return self.nodes[layer].width, self.nodes[layer].args[0].width + 1

    def get_node_data(self, weights: Array) -> list[Any]:
        """Return each node's data in the dtype of `weights`; trainable matrices are views of it."""
        data = [
            node.data if node.data is None or node.op == "take" else node.data.astype(weights.dtype)
            for node in self.nodes
        ]
        matrices: dict[int, Array] = {}  # nodes that share weights must share one array object
        for index, weight_slice in self.weight_slices.items():
            matrix = weights[weight_slice].reshape(self.nodes[index].width, -1)
            data[index] = matrices.setdefault(weight_slice.start, matrix)
        return data


def _sort_topologically(input: Node, output: Node) -> list[Node]:
    """Return every node after its arguments, with `input` first and `output` last."""
    ordered = {input: None}
    stack = [output]
    while stack:
        if missing := [arg for arg in stack[-1].args if arg not in ordered]:
            stack.extend(reversed(missing))
        else:
            ordered[stack.pop()] = None
    return list(ordered)
