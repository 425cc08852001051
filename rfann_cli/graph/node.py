"""Nodes, and the arithmetic that builds a graph from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.table import Array


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operation, whose value is a (width, samples) array. A width of 1 broadcasts."""

    op: str
    width: int
    args: tuple[Node, ...] = ()
    data: Array | None = None

    __array_ufunc__ = None  # makes NumPy defer `array * node` to __rmul__

    def apply(self, function: str) -> Node:
        """Apply the elementwise `function`, a key of `rules.FUNCTIONS`."""
        return Node(function, self.width, (self,))

    def __getitem__(self, rows: int | slice | Sequence[int] | Array) -> Node:
        indices = np.atleast_1d(np.arange(self.width)[rows])
        return Node("take", len(indices), (self,), indices)

    def _apply_binary(self, op: str, other: Node | ArrayLike) -> Node:
        other = other if isinstance(other, Node) else constant(other)
        (width,) = np.broadcast_shapes(self.width, other.width)
        return Node(op, width, (self, other))

    def __add__(self, other: Node | ArrayLike) -> Node:
        return self._apply_binary("add", other)

    def __mul__(self, other: Node | ArrayLike) -> Node:
        return self._apply_binary("multiply", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Node:
        return self * -1.0

    def __sub__(self, other: Node | Array | float) -> Node:
        return self + -other

    def __rsub__(self, other: Array | float) -> Node:
        return -self + other

    def __truediv__(self, other: Node | Array | float) -> Node:
        return self * (1.0 / other)

    def __rtruediv__(self, other: Array | float) -> Node:
        return self.apply("reciprocal") * other


def create_input(width: int) -> Node:
    """Return the input node of a new graph."""
    return Node("input", width)


def constant(values: ArrayLike) -> Node:
    column = np.array(values, float).reshape(-1, 1)
    return Node("constant", len(column), (), column)


def dense(x: Node, matrix: Array) -> Node:
    """Trainable weights: `matrix` is (outputs, inputs + 1), with the biases last.

    Nodes that have the same array object share their weights.
    """
    return Node("dense", len(matrix), (x,), matrix)


def parameters(x: Node, values: ArrayLike) -> Node:
    """Trainable values that do not depend on `x`: a dense layer that has only biases."""
    return dense(x[:0], np.array(values, float).reshape(-1, 1))


def affine(x: Node, matrix: ArrayLike, offset: ArrayLike = 0.0) -> Node:
    """The fixed map `matrix @ x + offset`."""
    matrix = np.atleast_2d(np.asarray(matrix, float))
    data = np.column_stack([matrix, np.broadcast_to(offset, len(matrix))])
    return Node("affine", len(matrix), (x,), data)


def concat(parts: Sequence[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]
    return Node("concat", sum(part.width for part in parts), tuple(parts))
