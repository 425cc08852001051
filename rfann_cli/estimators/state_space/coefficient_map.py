"""The trainable map from a scaled design x to a circuit's coefficients."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph, Node, concat, dense
from rfann_cli.models.circuit import Circuit


@dataclass(frozen=True, eq=False)
class CoefficientMap:
    """coefficients = features @ output_layer, with features = [1, x, tanh([1, x] @ hidden_layer)].

    Without hidden neurons the map is affine.
    """

    circuit: Circuit
    output_layer: Array
    """(features, coefficients)"""
    hidden_layer: Array
    """(1 + inputs, neurons)"""
    varies_state_couplings_only: bool = False
    """If True, all coefficients but the couplings between states are the same for every design."""

    @classmethod
    def from_graph(cls, circuit: Circuit, graph: Graph) -> Self:
        """Invert `build_coefficients`, given a graph that ends with it."""
        layers = [node.data for node in graph.nodes if node.op == "dense" and node.data is not None]
        *hidden, output_layer = (np.roll(layer.T, 1, axis=0) for layer in layers)
        hidden_layer = hidden[0] if hidden else np.zeros((len(output_layer), 0))
        is_restricted = not hidden and not output_layer[1:].any(axis=0).all()
        return cls(circuit, output_layer, hidden_layer, is_restricted)

    @property
    def neuron_count(self) -> int:
        return int(self.hidden_layer.shape[1])

    @property
    def varying_indices(self) -> Array:
        """The indices of the coefficients that depend on the design."""
        if not self.varies_state_couplings_only:
            return np.arange(self.circuit.coefficient_count)
        return np.flatnonzero(np.minimum(*self.circuit.coupling_indices) >= self.circuit.ports)

    @property
    def weights(self) -> Array:
        return self.pack_weights(self.output_layer, self.hidden_layer)

    def pack_weights(self, output_layer: Array, hidden_layer: Array) -> Array:
        """Return one vector: the biases, each feature's trainable weights, the hidden layer."""
        feature_weights = output_layer[1:, self.varying_indices]
        return np.concatenate([output_layer[0], feature_weights.ravel(), hidden_layer.ravel()])

    def with_weights(self, weights: Array) -> Self:
        output_layer, varying = np.zeros_like(self.output_layer), self.varying_indices
        bias_end, output_end = self.circuit.coefficient_count, len(weights) - self.hidden_layer.size
        output_layer[0] = weights[:bias_end]
        output_layer[1:, varying] = weights[bias_end:output_end].reshape(-1, len(varying))
        hidden_layer = weights[output_end:].reshape(self.hidden_layer.shape)
        return replace(self, output_layer=output_layer, hidden_layer=hidden_layer)

    def compute_features(self, designs: Array) -> Array:
        """Map (designs, inputs) to (designs, features)."""
        affine_features = np.hstack([np.ones((len(designs), 1)), designs])
        return np.hstack([affine_features, np.tanh(affine_features @ self.hidden_layer)])

    def compute_coefficients(self, designs: Array) -> Array:
        """Map (designs, inputs) to (designs, coefficients)."""
        coefficients: Array = self.compute_features(designs) @ self.output_layer
        return coefficients

    def compute_vjp(self, designs: Array, system_gradients: Array) -> Array:
        """Return the gradient in the weights, given that in each design's system matrix W."""
        features = self.compute_features(designs)
        gradients = self.circuit.compute_vjp(features @ self.output_layer, system_gradients)
        hidden_gradient = np.zeros(0)
        if self.neuron_count:
            hidden_gradient = np.tensordot(gradients, self._compute_hidden_jacobians(features), 2)
        return self.pack_weights(features.T @ gradients, hidden_gradient)

    def accumulate_gauss_newton(self, designs: Array, blocks: Array, matrix: Array) -> None:
        """Add to `matrix`, J'J in the weights, the `blocks`: each design's J'J in the coefficients.

        The block for the weights of features i and j is the sum over designs of f_i f_j J'J.
        """
        features, varying = self.compute_features(designs), self.varying_indices
        bias_end, output_end = self.circuit.coefficient_count, len(matrix) - self.hidden_layer.size
        _add_symmetric_block(matrix, 0, 0, blocks.sum(axis=0))
        if features.shape[1] == 1:
            return
        varying_by_all = varying_by_varying = blocks
        if self.varies_state_couplings_only:
            varying_by_all = blocks.take(varying, axis=1)
            varying_by_varying = varying_by_all.take(varying, axis=2)
        _add_symmetric_block(matrix, bias_end, 0, _sum_blocks(features[:, 1:], varying_by_all))
        for index, start in enumerate(range(bias_end, output_end, len(varying)), 1):
            products = features[:, [index]] * features[:, index:]
            _add_symmetric_block(matrix, start, start, _sum_blocks(products, varying_by_varying))
        if self.neuron_count:
            jacobians = self._compute_hidden_jacobians(features)
            all_by_hidden = blocks @ jacobians
            output_by_hidden = np.vstack(
                [all_by_hidden.sum(axis=0), _sum_blocks(features[:, 1:], all_by_hidden[:, varying])]
            )
            hidden_by_hidden = np.tensordot(jacobians, all_by_hidden, ([0, 1], [0, 1]))
            _add_symmetric_block(matrix, output_end, 0, output_by_hidden.T)
            _add_symmetric_block(matrix, output_end, output_end, hidden_by_hidden)

    def build_features(self, x: Node) -> Node:
        """Return the features other than the constant, as part of a graph."""
        if not self.neuron_count:
            return x
        return concat([x, dense(x, _to_dense_weights(self.hidden_layer)).apply("tanh")])

    def build_coefficients(self, x: Node) -> Node:
        """Return the coefficients as part of a graph."""
        return dense(self.build_features(x), _to_dense_weights(self.output_layer))

    def add_inputs(self, input_count: int) -> Self:
        """Return this constant map as an affine one, with zero weights on its inputs."""
        output_layer = np.pad(self.output_layer, [(0, input_count), (0, 0)])
        return replace(self, output_layer=output_layer, hidden_layer=np.zeros((1 + input_count, 0)))

    def add_neurons(self, count: int, rng: np.random.Generator) -> Self:
        """Return the same function with `count` more neurons, and all coefficients varying."""
        input_count = len(self.hidden_layer) - 1
        new_neurons = rng.normal(0, 0.7 / np.sqrt(input_count), (1 + input_count, count))
        return replace(
            self,
            output_layer=np.pad(self.output_layer, [(0, count), (0, 0)]),
            hidden_layer=np.hstack([self.hidden_layer, new_neurons]),
            varies_state_couplings_only=False,
        )

    def add_resonator(self, frequency: float, damping: float, rng: np.random.Generator) -> Self:
        """Return almost the same function, with one more resonator weakly coupled to the ports.

        Its poles are near s = -`damping` +- j `frequency`.
        """
        old = self.circuit
        new = Circuit(**old.model_dump() | {"resonators": old.resonators + 1})
        port_count, capacitor, inductor = new.ports, new.ports + old.resonators, new.dimension - 1
        old_indices = np.delete(np.arange(new.dimension), [capacitor, inductor])
        old_block = np.s_[:, old_indices[:, None], old_indices]
        coupling, loss_factor = np.zeros((2, len(self.output_layer), new.dimension, new.dimension))
        coupling[old_block], loss_factor[old_block] = old.unpack_coefficients(self.output_layer)
        noise = rng.normal(0, np.sqrt(damping), (3, port_count))
        coupling[0, capacitor, inductor] = frequency
        coupling[0, :port_count, inductor], coupling[0, inductor, :port_count] = 0.3 * noise[:2]
        loss_factor[0, capacitor, :port_count] = 0.1 * noise[2]
        loss_factor[0, [capacitor, inductor], [capacitor, inductor]] = np.sqrt(damping)
        output_layer = np.hstack(
            [coupling[:, *new.coupling_indices], loss_factor[:, *new.loss_indices]]
        )
        return replace(self, circuit=new, output_layer=output_layer)

    def _compute_hidden_jacobians(self, features: Array) -> Array:
        """Return d(coefficients)/d(hidden layer), as (designs, coefficients, hidden weights)."""
        affine_count = len(self.hidden_layer)
        affine_features, activations = np.split(features, [affine_count], axis=1)
        by_weight = affine_features[:, None, :, None] * (1 - activations[:, None, None] ** 2)
        jacobians: Array = by_weight * self.output_layer[affine_count:].T[:, None]
        return jacobians.reshape(len(features), self.circuit.coefficient_count, -1)


def _to_dense_weights(layer: Array) -> Array:
    """Convert (bias + inputs, outputs) to the (outputs, inputs + bias) that `dense` takes."""
    return np.roll(layer, -1, axis=0).T


def _sum_blocks(factors: Array, blocks: Array) -> Array:
    """Sum the designs' `blocks` weighted by each column of `factors`, and stack the sums."""
    return np.tensordot(factors, blocks, (0, 0)).reshape(-1, blocks.shape[2])


def _add_symmetric_block(matrix: Array, row: int, column: int, block: Array) -> None:
    """Add `block` at (`row`, `column`), on or below the diagonal, and its transpose above."""
    height, width = block.shape
    matrix[row : row + height, column : column + width] += block
    off_diagonal = block[max(0, column + width - row) :]
    end = row + height
    matrix[column : column + width, end - len(off_diagonal) : end] += off_diagonal.T
