"""`Graph`: composition, evaluation, reverse-mode differentiation and serialization."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph.execution import ExecutionPlan
from rfann_cli.graph.folding import fold_scaling
from rfann_cli.graph.node import Node, create_input
from rfann_cli.graph.rules import RULES
from rfann_cli.graph.structure import GraphStructure
from rfann_cli.utils import concurrency

MAX_NODE_VALUES = 16_000  # of the widest node on a block of samples, to fit the processor's cache
MAX_BLOCK_VALUES = 1_000_000  # of all nodes together on a block of samples
MAX_UNTHREADED_PRODUCTS = 2**18  # samples times weights, up to which BLAS starts no threads
MAX_CACHED_PLANS = 8
FLOAT64 = np.dtype(float)


class Graph(GraphStructure):
    """A function from (inputs, samples) to (outputs, samples), with its weights as one vector."""

    def __init__(self, input: Node, output: Node) -> None:
        super().__init__(input, output)
        self._thread_local_plans = threading.local()

    @classmethod
    def trace(cls, function: Callable[[Node], Node], inputs: int) -> Graph:
        """Return the graph that `function` builds on an input node of width `inputs`."""
        x = create_input(inputs)
        return cls(x, function(x))

    def __call__(self, x: Node) -> Node:
        """Apply this graph to a node of another graph, which then shares its weights."""
        return self._copy_nodes(x, [node.data for node in self.nodes])

    def with_weights(self, weights: Array) -> Graph:
        """Return a copy of this graph that has `weights`."""
        data = self.get_node_data(np.array(weights, float))
        return Graph.trace(lambda x: self._copy_nodes(x, data), self.input.width)

    def _copy_nodes(self, x: Node, data: list[Any]) -> Node:
        """Return the output of a copy of the nodes, which has the input `x` and node `data`."""
        copies = [x]
        for index, node in enumerate(self.nodes[1:], 1):
            args = tuple(copies[i] for i in self.argument_indices[index])
            copies.append(replace(node, args=args, data=data[index]))
        return copies[-1]

    def forward(self, data: list[Any], x: Array) -> list[Array]:
        """Return the value of every node at `x`, with `data` from `get_node_data`."""
        values = [x]
        for index, node in enumerate(self.nodes[1:], 1):
            if node.op == "constant":
                values.append(np.broadcast_to(data[index], (node.width, x.shape[1])))
            else:
                args = (values[i] for i in self.argument_indices[index])
                values.append(RULES[node.op].value(data[index], *args))
        return values

    def backward(self, data: list[Any], values: list[Array], seed: Array) -> dict[int, Array]:
        """Return the gradient of `seed * output` with respect to each node, by node index.

        `values` come from `forward`. `seed` is (..., outputs, samples).
        """
        gradients = {len(self.nodes) - 1: seed}
        for index in reversed(range(len(self.nodes))):
            if arg_indices := self.argument_indices[index]:
                args = [values[i] for i in arg_indices]
                rule = RULES[self.nodes[index].op]
                arg_gradients = rule.vjp(data[index], gradients[index], values[index], *args)
                for i, gradient in zip(arg_indices, arg_gradients, strict=True):
                    gradients[i] = gradients[i] + gradient if i in gradients else gradient
        return gradients

    def get_execution_plan(self, sample_count: int, dtype: np.dtype[Any]) -> ExecutionPlan:
        """Return this thread's cached plan. It has the weights that its last user set."""
        plans: dict[Any, ExecutionPlan] = vars(self._thread_local_plans)
        key = sample_count, dtype
        if key not in plans:
            if len(plans) == MAX_CACHED_PLANS:
                plans.clear()
            plans[key] = ExecutionPlan(self, sample_count, dtype)
        return plans[key]

    def evaluate(self, x: Array) -> Array:
        """Map `x`, as (inputs, samples), to (outputs, samples)."""
        if x.shape[1] * max(self.parameter_count, 128) <= MAX_UNTHREADED_PRODUCTS:
            return self._evaluate_block(x).copy()
        y = np.empty((self.output.width, x.shape[1]))
        widths = [node.width for node in self._folded_graph.nodes]
        block_size = min(MAX_NODE_VALUES // max(widths), MAX_BLOCK_VALUES // sum(widths))
        # Rows that are a power of two apart would map to the same cache sets.
        block_size = max(block_size, 128) // 16 * 16 + 8
        with concurrency.single_threaded_blas:
            for start in range(0, x.shape[1], block_size):
                block = np.s_[:, start : start + block_size]
                y[block] = self._evaluate_block(x[block])
        return y

    def _evaluate_block(self, x: Array) -> Array:
        """The result is a buffer of the plan, which the next call overwrites."""
        plan = self._folded_graph.get_execution_plan(x.shape[1], FLOAT64)
        plan.input[:] = x
        return plan.forward()

    @cached_property
    def _folded_graph(self) -> Graph:
        return Graph(self.input, fold_scaling(self))

    def to_tree(self) -> dict[str, Any]:
        """Serialize the graph as a list of operations under `nodes`, and the arrays they name."""
        names: dict[int, str] = {}
        rows = []
        for index, node in enumerate(self.nodes):
            row = {"op": node.op, "width": node.width, "args": list(self.argument_indices[index])}
            if node.data is not None:
                row["data"] = names.setdefault(id(node.data), f"{node.op}_{index}")
            rows.append(row)
        arrays = {names[id(node.data)]: node.data for node in self.nodes if node.data is not None}
        return {"nodes": rows, **arrays}

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Graph:
        """Invert `to_tree`."""
        nodes: list[Node] = []
        for row in tree["nodes"]:
            if row["op"] not in {"input", "constant", *RULES}:
                raise ValueError(f"unknown operation '{row['op']}'")
            args = tuple(nodes[index] for index in row["args"])
            nodes.append(Node(row["op"], row["width"], args, tree.get(row.get("data"))))
        return cls(nodes[0], nodes[-1])

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes get the flat list, since pickling a deep chain would overflow the stack.
        return Graph.from_tree, (self.to_tree(),)
