"""SOAP: Adam in the eigenbases of each layer's gradient covariances.

A layer's gradient G is a matrix. In the eigenbases of the moving averages of G G' and G' G, its
entries are nearly uncorrelated, so Adam's elementwise scaling approximates full whitening. That
costs a few small matrix products, and saves most of the updates. The learning rate decays as 1 / t
and the result is a moving average of the weights, so training may stop after any step.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.training.objective import Objective
from rfann_cli.training.optimizers.base import Step, UpdateRule, generate_minibatch_steps

BATCH_SIZE = 256
LEARNING_RATE = 0.05
WARM_UP_UPDATE_COUNT, RATE_DECAY_UPDATE_COUNT = 50, 800
FIRST_MOMENT_DECAY, SECOND_MOMENT_DECAY, COVARIANCE_DECAY = 0.97, 0.95, 0.4
BASIS_REFRESH_INTERVAL = 30  # updates
AVERAGED_FRACTION = 0.03  # the weights are averaged over about this fraction of the updates
MAX_FULL_RATE_FAN_IN = 32  # with more inputs, a layer's learning rate falls as 1 / fan-in
MAX_BASIS_SIZE = 512  # a wider layer is not rotated
UPDATE_COST = 2  # in gradient evaluations on one batch
GRADIENT_SCALE = 1e3  # keeps the squares of small gradients from underflowing in float32


def generate_steps(
    objective: Objective,
    weights: Array,
    rng: np.random.Generator,
    update_count: int,
    learning_rate: float,
) -> Iterator[Step]:
    """Yield the averaged weights after each pass over the rows, until `update_count` updates."""
    state = _SoapState(objective.layer_shapes, weights)
    update_rule = state.generate_updates(learning_rate)
    for step in generate_minibatch_steps(objective, rng, BATCH_SIZE, update_rule):
        averaged_weights = state.averaged_weights.astype(float)
        yield Step(averaged_weights, step.loss, UPDATE_COST * step.gradient_count)
        if state.update_count >= update_count:
            return


class _Eigenbasis:
    """The covariance G G' or G' G of one layer, and its eigenvectors at the last refresh."""

    def __init__(self, size: int) -> None:
        self.vectors = np.eye(size, dtype=np.float32)
        self.covariance = np.zeros((size, size), np.float32)

    def refresh_vectors(self) -> Array:
        """Recompute the eigenvectors, and return the rotation from the old basis to the new."""
        old_vectors = self.vectors
        if np.isfinite(self.covariance).all():
            self.vectors = np.linalg.eigh(self.covariance)[1]
        self.covariance *= COVARIANCE_DECAY
        return self.vectors.T @ old_vectors


class _LayerState:
    """One layer's eigenbases, and matrix views of its part of `_SoapState.buffers`."""

    def __init__(self, buffers: Array) -> None:
        self.unrotated, self.rotated, self.first_moment, self.second_moment = buffers
        self.left, self.right = map(_Eigenbasis, self.unrotated.shape)

    def accumulate_covariances(self) -> None:
        self.left.covariance += self.unrotated.dot(self.unrotated.T)
        self.right.covariance += self.unrotated.T.dot(self.unrotated)

    def refresh_bases(self) -> None:
        """Recompute both eigenbases, and rotate the moments into them."""
        left, right = self.left.refresh_vectors(), self.right.refresh_vectors().T
        self.first_moment[:] = left @ self.first_moment @ right
        self.second_moment[:] = left**2 @ self.second_moment @ right**2

    def rotate_to_eigenbasis(self) -> None:
        self.left.vectors.T.dot(self.unrotated).dot(self.right.vectors, self.rotated)

    def rotate_from_eigenbasis(self) -> None:
        self.left.vectors.dot(self.rotated).dot(self.right.vectors.T, self.unrotated)


class _SoapState:
    def __init__(self, layer_shapes: list[tuple[int, int]], weights: Array) -> None:
        self.weights, self.averaged_weights = weights.astype(np.float32), weights.astype(np.float32)
        self.update_count = 0
        self.buffers = np.zeros((4, len(weights)), np.float32)
        """The gradient (later the update), unrotated and rotated, and its two rotated moments."""
        layer_sizes = [neuron_count * fan_in for neuron_count, fan_in in layer_shapes]
        layer_buffers = np.split(self.buffers, np.cumsum(layer_sizes)[:-1], axis=1)
        self.layers = [
            _LayerState(buffers.reshape(4, *shape))
            for buffers, shape in zip(layer_buffers, layer_shapes, strict=True)
            if max(shape) <= MAX_BASIS_SIZE
        ]
        layer_factors = [min(1, MAX_FULL_RATE_FAN_IN / fan_in) for _, fan_in in layer_shapes]
        self.rate_factors = np.repeat(layer_factors, layer_sizes).astype(np.float32)

    def generate_updates(self, learning_rate: float) -> UpdateRule:
        unrotated, rotated, first_moment, second_moment = self.buffers
        for t in itertools.count(1):
            gradient = yield self.weights
            rotated[:] = unrotated[:] = GRADIENT_SCALE * gradient
            self._rotate_gradient(t)
            first_moment *= FIRST_MOMENT_DECAY
            first_moment += rotated
            second_moment *= SECOND_MOMENT_DECAY
            second_moment += rotated * rotated
            rotated += FIRST_MOMENT_DECAY * first_moment  # Nesterov momentum
            rotated /= np.sqrt(second_moment) + 1e-12
            unrotated[:] = rotated  # for the layers that have no eigenbases
            for layer in self.layers:
                layer.rotate_from_eigenbasis()
            rate = learning_rate * min(1, t / WARM_UP_UPDATE_COUNT)
            rate /= 1 + t / RATE_DECAY_UPDATE_COUNT
            first_sum = _sum_geometric_series(FIRST_MOMENT_DECAY, t)
            bias_correction = _sum_geometric_series(SECOND_MOMENT_DECAY, t) ** 0.5 / first_sum
            unrotated *= rate * bias_correction
            self.weights -= self.rate_factors * unrotated
            window = 1 + AVERAGED_FRACTION * t
            self.averaged_weights += (self.weights - self.averaged_weights) / window
            self.update_count = t

    def _rotate_gradient(self, t: int) -> None:
        """Rotate the gradient of update `t` into the eigenbases, and refresh those when due."""
        for layer in self.layers:
            if t % 2 or t < BASIS_REFRESH_INTERVAL:
                layer.accumulate_covariances()
            if t % BASIS_REFRESH_INTERVAL == 0 or t in (1, 2, 4, 8, 16):
                layer.refresh_bases()
            layer.rotate_to_eigenbasis()


def _sum_geometric_series(ratio: float, term_count: int) -> float:
    return (1 - ratio**term_count) / (1 - ratio)
