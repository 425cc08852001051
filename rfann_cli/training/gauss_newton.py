"""The Gauss-Newton matrix J'J: computing it for a graph, and solving damped systems with it.

J is the Jacobian of the outputs with respect to the weights, and is not formed. Let d[l] be the
derivatives of the outputs with respect to layer l's pre-activations, and z[l] that layer's input.
The block of J'J for layers l and m is the sum over rows of kron(d[l]' d[m], z[l] z[m]'). That is
one matrix product of two arrays of pairwise products, whose cost does not grow with the output
count. For l = m both factors are symmetric, so their upper triangles suffice, at a quarter of the
cost.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph
from rfann_cli.graph.execution import ExecutionPlan

# Weights times outputs. Below this, forming J for a block of rows is faster.
MAX_EXPLICIT_JACOBIAN_SIZE = 400

LinearSolver = Callable[[Array], Array]


def compute_packed_blocks(
    graph: Graph, plan: ExecutionPlan, sample_weight: Array | None
) -> list[Array]:
    """Return the blocks of J'J of `graph` on the rows of `plan`, after its forward pass.

    `sample_weight` is (outputs, rows). The blocks of several sets of rows can be summed before
    `assemble_matrix` unpacks them.
    """
    outputs = plan.output
    sqrt_weight = np.ones_like(outputs) if sample_weight is None else np.sqrt(sample_weight)
    cotangents = np.eye(len(outputs), dtype=outputs.dtype)[:, :, None] * sqrt_weight
    d = graph.backward(plan.data, plan.values, cotangents)  # (outputs, neurons, rows) by layer
    z = {layer: plan.get_layer_input(layer) for layer in graph.weight_slices}
    if _uses_explicit_jacobian(graph):
        jacobian = np.zeros((graph.parameter_count, outputs.size), outputs.dtype)
        for layer, weight_slice in graph.weight_slices.items():
            derivatives = d[layer].transpose(1, 0, 2)[:, None] * z[layer][:, None]
            jacobian[weight_slice] += derivatives.reshape(-1, outputs.size)
        return [jacobian @ jacobian.T]

    def compute_block(left: int, right: int) -> Array:
        if left == right:
            return _multiply_pairs(d[left]) @ _multiply_pairs(z[left][None]).T
        if right == len(graph.nodes) - 1:  # a linear output layer, whose d is diagonal
            d_products = np.multiply(d[left].transpose(1, 0, 2), sqrt_weight, order="C")
        else:
            d_products = np.einsum("kin,kjn->ijn", d[left], d[right])
        return _flatten_pairs(d_products) @ _flatten_pairs(z[left][:, None] * z[right]).T

    return [compute_block(*pair) for pair in combinations_with_replacement(graph.weight_slices, 2)]


def assemble_matrix(graph: Graph, packed_blocks: list[Array]) -> Array:
    """Return J'J, as (weights, weights), from the result of `compute_packed_blocks`."""
    if _uses_explicit_jacobian(graph):
        return packed_blocks[0]
    matrix = np.zeros((graph.parameter_count, graph.parameter_count), packed_blocks[0].dtype)
    layer_pairs = combinations_with_replacement(graph.weight_slices, 2)
    for (left, right), block in zip(layer_pairs, packed_blocks, strict=True):
        rows, columns = graph.weight_slices[left], graph.weight_slices[right]
        (i, p), (j, q) = graph.get_weight_shape(left), graph.get_weight_shape(right)
        if left == right:
            block = block.take(_get_packed_indices(p), 1).take(_get_packed_indices(i), 0)
        block = block.reshape(i, j, p, q)
        matrix[rows, columns].reshape(i, p, j, q)[:] += block.transpose(0, 2, 1, 3)
        if left != right:
            matrix[columns, rows].reshape(j, q, i, p)[:] += block.transpose(1, 3, 0, 2)
    return matrix


def factorize_damped_matrix(matrix: Array, damping: float) -> LinearSolver | None:
    """Return a function that solves (matrix + damping * I) x = b, in the precision of `matrix`.

    Return None if the Cholesky factorization fails, because the sum is not positive definite.
    """
    from scipy.linalg import get_blas_funcs, get_lapack_funcs

    damped = matrix.copy()
    # Rounding makes J'J slightly indefinite, in proportion to its diagonal.
    damped[np.diag_indices_from(damped)] += damping + 20 * np.spacing(matrix.diagonal())
    potrf, trsv = get_lapack_funcs("potrf", [matrix]), get_blas_funcs("trsv", [matrix])
    factor, error_code = potrf(damped.T, lower=True, clean=False, overwrite_a=True)

    def solve_system(right_hand_side: Array) -> Array:
        intermediate = trsv(factor, right_hand_side, lower=True)
        return np.asarray(trsv(factor, intermediate, lower=True, trans=1), float)

    return None if error_code else solve_system


def _uses_explicit_jacobian(graph: Graph) -> bool:
    return graph.parameter_count * graph.output.width < MAX_EXPLICIT_JACOBIAN_SIZE


def _flatten_pairs(products: Array) -> Array:
    """Reshape (i, j, rows) to (i * j, rows)."""
    return products.reshape(-1, products.shape[-1])


def _multiply_pairs(factors: Array) -> Array:
    """Return the sum over k of factors[k, i] * factors[k, j] for each i <= j, as (pairs, rows)."""
    _, width, row_count = factors.shape
    products, end = np.empty((width * (width + 1) // 2, row_count), factors.dtype), 0
    for i in range(width):
        start, end = end, end + width - i
        np.einsum("kn,kjn->jn", factors[:, i], factors[:, i:], out=products[start:end])
    return products


@cache
def _get_packed_indices(width: int) -> Array:
    """Return the index of each entry of a symmetric matrix in its packed upper triangle."""
    indices = np.zeros((width, width), int)
    indices[np.triu_indices(width)] = np.arange(width * (width + 1) // 2)
    return np.maximum(indices, indices.T).ravel()
