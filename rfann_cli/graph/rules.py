"""The value and the vector-Jacobian product (VJP) of each primitive operation.

Gradients may have leading axes before (width, samples), to differentiate many outputs at once.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rfann_cli.data.table import Array


class ElementwiseFunction(NamedTuple):
    """An elementwise function y = value(x).

    `derivative(x, y, f)` takes arrays or nodes, where `f(x, name)` applies another function.
    """

    value: Callable[[Array], Array]
    derivative: Callable[[Any, Any, Callable[[Any, str], Any]], Any]


FUNCTIONS = {
    "tanh": ElementwiseFunction(np.tanh, lambda x, y, f: 1.0 - y * y),
    "atan": ElementwiseFunction(np.arctan, lambda x, y, f: 1.0 / (1.0 + x * x)),
    "exp": ElementwiseFunction(np.exp, lambda x, y, f: y),
    "log": ElementwiseFunction(np.log, lambda x, y, f: 1.0 / x),
    "sin": ElementwiseFunction(np.sin, lambda x, y, f: f(x, "cos")),
    "cos": ElementwiseFunction(np.cos, lambda x, y, f: -f(x, "sin")),
    "sqrt": ElementwiseFunction(np.sqrt, lambda x, y, f: 0.5 / y),
    "sinh": ElementwiseFunction(np.sinh, lambda x, y, f: f(1.0 + y * y, "sqrt")),
    "asinh": ElementwiseFunction(np.arcsinh, lambda x, y, f: 1.0 / f(1.0 + x * x, "sqrt")),
    "reciprocal": ElementwiseFunction(np.reciprocal, lambda x, y, f: -(y * y)),
    "softplus": ElementwiseFunction(lambda x: np.logaddexp(0, x), lambda x, y, f: f(x - y, "exp")),
}


class Rule(NamedTuple):
    value: Callable[..., Array]
    """Maps (data, *args) to the result."""
    vjp: Callable[..., Sequence[Array]]
    """Maps (data, gradient of the result, result, *args) to the gradient of each argument."""


def _build_elementwise_rule(function: ElementwiseFunction) -> Rule:
    def apply(x: Array, name: str) -> Array:
        return FUNCTIONS[name].value(x)

    return Rule(
        lambda _, x: function.value(x), lambda _, g, y, x: [g * function.derivative(x, y, apply)]
    )


def _apply_affine(matrix: Array, x: Array) -> Array:
    sums: Array = matrix[:, :-1] @ x
    sums += matrix[:, -1:]
    return sums


def _compute_matrix_vjp(matrix: Array, g: Array, y: Array, x: Array) -> list[Array]:
    return [matrix[:, :-1].T @ g]


def _compute_take_vjp(rows: Array, g: Array, y: Array, x: Array) -> list[Array]:
    return [(np.arange(len(x))[:, None] == rows).astype(g.dtype) @ g]


def _compute_concat_vjp(_: None, g: Array, y: Array, *parts: Array) -> list[Array]:
    return np.split(g, np.cumsum([len(part) for part in parts[:-1]]), axis=-2)


def _unbroadcast(g: Array, x: Array) -> Array:
    """Sum the gradient `g` over the rows that `x` was broadcast to."""
    return g if g.shape[-2] == len(x) else g.sum(axis=-2, keepdims=True)


RULES = {
    "dense": Rule(_apply_affine, _compute_matrix_vjp),
    # A dense node without its biases, which is its Jacobian-vector product.
    "unbiased": Rule(lambda matrix, x: matrix[:, :-1] @ x, _compute_matrix_vjp),
    "affine": Rule(_apply_affine, _compute_matrix_vjp),
    "take": Rule(lambda rows, x: x[rows], _compute_take_vjp),
    "concat": Rule(lambda _, *parts: np.concatenate(parts), _compute_concat_vjp),
    "add": Rule(
        lambda _, a, b: a + b, lambda _, g, y, a, b: [_unbroadcast(g, a), _unbroadcast(g, b)]
    ),
    "multiply": Rule(
        lambda _, a, b: a * b,
        lambda _, g, y, a, b: [_unbroadcast(g * b, a), _unbroadcast(g * a, b)],
    ),
    **{name: _build_elementwise_rule(function) for name, function in FUNCTIONS.items()},
}
TRAINABLE = ("dense", "unbiased")
AFFINE_OPS = ("dense", "affine")
