"""A graph compiled to flat lists of NumPy calls on preallocated buffers.

The operations that dominate the run time have calls that allocate nothing. Every other operation
uses its entry in `RULES`.
"""

import math
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph.rules import AFFINE_OPS, FUNCTIONS, RULES
from rfann_cli.graph.structure import GraphStructure
from rfann_cli.graph.tanh import build_tanh_call

Calls = list[Callable[[], Any]]
UFUNCS = {"add": np.add, "multiply": np.multiply} | {
    name: function.value
    for name, function in FUNCTIONS.items()
    if isinstance(function.value, np.ufunc)
}
CACHE_LINE_BYTES = 64


class ExecutionPlan:
    """Fill `weights` and `input` and call `forward`; then fill `cotangent` and call `backward`."""

    def __init__(self, graph: GraphStructure, sample_count: int, dtype: np.dtype[Any]) -> None:
        # The graph caches its plans, and a reference cycle would delay freeing their buffers.
        self.graph = cast(GraphStructure, weakref.proxy(graph))
        self.weights = graph.weights.astype(dtype)
        self.data = graph.get_node_data(self.weights)
        self._buffers: list[Array] = []
        """Each node's value above a row of ones, so that a layer is a single matrix product."""
        for node, arg_indices in zip(graph.nodes, graph.argument_indices, strict=True):
            # An activation overwrites its pre-activation, which the backward pass does not need.
            is_activation = node.op == "tanh" and node.args[0].op in AFFINE_OPS
            if is_activation and graph.use_counts[arg_indices[0]] == 1:
                buffer = self._buffers[arg_indices[0]]
            else:
                buffer = _allocate_aligned((node.width + 1, sample_count), dtype)
            buffer[-1] = 1
            self._buffers.append(buffer)
        self.values = [buffer[:-1] for buffer in self._buffers]
        self._one = np.array(1, dtype)
        self._forward_calls = [
            call for index in range(1, len(graph.nodes)) for call in self._build_value_calls(index)
        ]
        self.input, self.output = self.values[0], self.values[-1]
        self.cotangent = _allocate_aligned(self.output.shape, dtype)
        self.gradient = np.zeros_like(self.weights)

    def forward(self) -> Array:
        """Compute and return `output`, as (outputs, samples)."""
        for call in self._forward_calls:
            call()
        return self.output

    def backward(self) -> Array:
        """Return the gradient of `sum(cotangent * output)` with respect to the weights."""
        for call in self._backward_calls:
            call()
        return self.gradient

    def get_layer_input(self, index: int) -> Array:
        """Return the (inputs + 1, samples) operand of the matrix of the trainable node `index`."""
        buffer = self._buffers[self.graph.argument_indices[index][0]]
        return _get_matrix_operand(self.graph.nodes[index].op, buffer)

    def _build_value_calls(self, index: int) -> Calls:
        node, arg_indices = self.graph.nodes[index], self.graph.argument_indices[index]
        data, out = self.data[index], self.values[index]
        args = [self.values[i] for i in arg_indices]
        match node.op:
            case "constant":
                out[:] = data
                return []
            case "dense" | "affine":
                return [partial(data.dot, self._buffers[arg_indices[0]], out)]
            case "take":
                return [partial(args[0].take, data, 0, out, "clip")]
            case "concat":
                return [partial(np.concatenate, args, 0, out)]
            case "tanh" if self._buffers[index] is self._buffers[arg_indices[0]]:
                return [build_tanh_call(out, lambda: [b[: node.width] for b in self._scratch])]
            case op if op in UFUNCS:
                return [partial(UFUNCS[op], *args, out)]
        return [lambda: np.copyto(out, RULES[node.op].value(data, *args))]

    @cached_property
    def _scratch(self) -> list[Array]:
        widest = max(self.values, key=len)
        return [_allocate_aligned(widest.shape, widest.dtype) for _ in range(2)]

    @cached_property
    def _backward_calls(self) -> Calls:
        graph, active, calls = self.graph, self.graph.trainable_indices, []
        cotangents, written_offsets = {len(graph.nodes) - 1: self.cotangent}, set()
        for index in sorted(active, reverse=True):
            cotangent, arg_indices = cotangents[index], graph.argument_indices[index]
            if weight_slice := graph.weight_slices.get(index):
                is_shared = weight_slice.start in written_offsets
                calls.append(self._build_weight_gradient_call(index, cotangent, is_shared))
                written_offsets.add(weight_slice.start)
            outs = {
                position: _allocate_aligned(self.values[arg_index].shape, self.cotangent.dtype)
                for position, arg_index in enumerate(arg_indices)
                if arg_index in active
            }
            if outs:
                calls += self._build_vjp_calls(index, cotangent, outs)
            for position, out in outs.items():
                total = cotangents.setdefault(arg_indices[position], out)
                if total is not out:
                    calls.append(partial(np.add, total, out, total))
        return calls

    def _build_weight_gradient_call(
        self, index: int, cotangent: Array, accumulate: bool
    ) -> Callable[[], Any]:
        out = self.gradient[self.graph.weight_slices[index]].reshape(len(cotangent), -1)
        op = self.graph.nodes[index].op
        buffer = self._buffers[self.graph.argument_indices[index][0]]
        if accumulate:
            return lambda: np.add(out, cotangent @ _get_matrix_operand(op, buffer).T, out)
        return lambda: cotangent.dot(_get_matrix_operand(op, buffer).T, out)

    def _build_vjp_calls(self, index: int, cotangent: Array, outs: dict[int, Array]) -> Calls:
        """Return calls that write the cotangents of a node's arguments to `outs`, by position."""
        op, data, y = self.graph.nodes[index].op, self.data[index], self.values[index]
        if op in ("dense", "unbiased", "affine"):
            return [partial(np.matmul, data[:, :-1].T, cotangent, outs[0])]
        if op == "tanh":
            return [
                partial(np.multiply, y, y, outs[0]),
                partial(np.subtract, self._one, outs[0], outs[0]),
                partial(np.multiply, cotangent, outs[0], outs[0]),
            ]
        args = [self.values[i] for i in self.graph.argument_indices[index]]
        if op == "take":
            selection = (np.arange(len(args[0]))[:, None] == data).astype(cotangent.dtype)
            return [partial(selection.dot, cotangent, outs[0])]
        if op == "concat":
            parts = RULES[op].vjp(data, cotangent, y, *args)  # views
            return [partial(np.copyto, out, parts[position]) for position, out in outs.items()]
        if op == "add" and all(out.shape == y.shape for out in outs.values()):
            return [partial(np.copyto, out, cotangent) for out in outs.values()]
        if op == "multiply" and all(out.shape == y.shape for out in outs.values()):
            return [partial(np.multiply, cotangent, args[1 - i], out) for i, out in outs.items()]

        def apply_rule() -> None:
            arg_cotangents = RULES[op].vjp(data, cotangent, y, *args)
            for position, out in outs.items():
                out[:] = arg_cotangents[position]

        return [apply_rule]


def _allocate_aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return an empty array that starts on a cache line, so that no SIMD load spans two."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % CACHE_LINE_BYTES)


def _get_matrix_operand(op: str, buffer: Array) -> Array:
    """Return `buffer`; for an `unbiased` node, with zeros in the row that the biases multiply."""
    return buffer if op == "dense" else np.concatenate([buffer[:-1], 0 * buffer[-1:]])
