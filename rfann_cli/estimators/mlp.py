"""The multilayer perceptron, and the layer builders that other estimators share."""

import itertools
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from rfann_cli.data.table import Array
from rfann_cli.estimators.base import NetworkEstimator
from rfann_cli.graph import Graph, Node, concat, dense
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.settings import Number, OneOrMore

MAX_WEIGHTS, MAX_LAYERS = 1_000_000, 100

LayerSizes = Annotated[tuple[PositiveInt, ...], OneOrMore]


class Mlp(NetworkEstimator):
    kind: Literal["mlp"] = "mlp"
    hidden: LayerSizes = (24, 24)
    """The number of neurons in each hidden layer: up to 100 layers and 1,000,000 weights."""
    activation: Literal["tanh", "sigmoid", "arctan"] = "tanh"
    """The activation function of the hidden layers; the output layer is linear."""
    init: Literal["fan-in", "uniform", "gaussian", "nguyen-widrow"] = "fan-in"
    """The weight initialization method."""
    init_scale: Annotated[Number, Field(gt=0)] = 0.5
    """The half-width of `uniform` weights, or the standard deviation of `gaussian` ones."""

    def build_network(self, problem: Problem, rng: np.random.Generator) -> Graph:
        output_count = problem.network_width
        return Graph.trace(lambda x: self.build_layers(x, output_count, rng), len(problem.inputs))

    def build_layers(self, x: Node, output_count: int, rng: np.random.Generator) -> Node:
        """Return the hidden layers and the linear output layer on `x`, with random weights."""
        self._check_size(x.width, output_count)
        for neuron_count in self.hidden:
            weights = self._initialize_weights(neuron_count, x.width, rng, is_hidden=True)
            x = self._apply_activation(dense(x, weights))
        return dense(x, self._initialize_weights(output_count, x.width, rng, is_hidden=False))

    def _check_size(self, input_count: int, output_count: int) -> None:
        layer_shapes = itertools.pairwise([input_count, *self.hidden, output_count])
        weight_count = sum((fan_in + 1) * fan_out for fan_in, fan_out in layer_shapes)
        if weight_count > MAX_WEIGHTS or len(self.hidden) > MAX_LAYERS:
            raise SettingError(
                "model.hidden",
                f"{len(self.hidden)} layers with {weight_count:,} weights exceed the limit of "
                f"{MAX_LAYERS} layers and {MAX_WEIGHTS:,} weights; use fewer neurons",
            )

    def _apply_activation(self, x: Node) -> Node:
        if self.activation == "sigmoid":  # written with exp, it would overflow in a simulator
            return 0.5 + 0.5 * (0.5 * x).apply("tanh")
        return x.apply("tanh" if self.activation == "tanh" else "atan")

    def _initialize_weights(
        self, neuron_count: int, fan_in: int, rng: np.random.Generator, is_hidden: bool
    ) -> Array:
        """Return a (neuron_count, fan_in + 1) matrix, whose last column is the bias."""
        shape = neuron_count, fan_in + 1
        if self.init == "gaussian":
            return rng.normal(0, self.init_scale, shape)
        matrix = rng.uniform(-1, 1, shape)
        if self.init == "uniform":
            return matrix * self.init_scale
        if self.init == "nguyen-widrow" and is_hidden:
            # With this norm, the neurons' unsaturated regions tile the range of the inputs.
            matrix[:, :-1] /= np.linalg.norm(matrix[:, :-1], axis=1, keepdims=True)
            return matrix * float(0.7 * neuron_count ** (1 / fan_in))
        # Hidden layers preserve the variance of their inputs; outputs start near mid-range.
        return matrix * float((1.5 if is_hidden else 0.3) / np.sqrt(fan_in))


def build_hidden_layers(x: Node, hidden: tuple[int, ...], rng: np.random.Generator) -> Node:
    """Return the last hidden layer of a tanh perceptron on `x` with layer sizes `hidden`."""
    output_layer = Mlp(hidden=hidden).build_layers(x, 1, rng)
    return output_layer.args[0]


def build_skip_features(x: Node, hidden: tuple[int, ...], rng: np.random.Generator) -> Node:
    """Return `x`, as a skip connection, concatenated with the last hidden layer on it."""
    return concat([x, build_hidden_layers(x, hidden, rng)]) if hidden else x


def build_zero_layer(x: Node, output_count: int) -> Node:
    """Return a trainable linear layer on `x` whose initial weights are zero."""
    return dense(x, np.zeros((output_count, x.width + 1)))


def solve_ridge(features: Array, targets: Array, l2_strength: float) -> Array:
    """Return the linear layer W that minimizes |W features - targets|^2 / rows + l2_strength |W|^2.

    `features` is (features, rows) and `targets` is (outputs, rows).
    """
    feature_count, row_count = features.shape
    gram = features @ features.T + l2_strength * row_count * np.eye(feature_count)
    return np.linalg.solve(gram, features @ targets.T).T
