"""The interface between an optimizer and the function that it minimizes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from rfann_cli.data.table import Array

MAX_GAUSS_NEWTON_WEIGHTS = 3500  # with more weights, J'J costs more time and memory than it saves


class Objective(ABC):
    """Half the mean squared residual over rows and outputs, plus any regularization.

    Residuals are scaled so that an output's range is about 2, and J is their Jacobian with respect
    to the weights. Weights and results are float64. Overriding a method that is not abstract is
    optional, and makes training faster.
    """

    @property
    @abstractmethod
    def sample_count(self) -> int:
        """The number of independent samples: rows, designs or waveforms."""

    @abstractmethod
    def take(self, rows: Array) -> Self:
        """Return this objective on the samples with the indices `rows`."""

    @abstractmethod
    def compute_loss(self, weights: Array) -> float: ...

    @abstractmethod
    def compute_gradient(self, weights: Array) -> tuple[float, Array]:
        """Return the loss and its gradient."""

    @abstractmethod
    def compute_normal_equations(self, weights: Array) -> tuple[float, Array, Array]:
        """Return the loss, its gradient and the Gauss-Newton matrix J'J."""

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """The shapes of the weight matrices of a static network; empty for other objectives."""
        return []

    def to_float32(self) -> Self | None:
        """Return a faster copy in single precision, or None if that is not supported."""
        return None

    def compute_gauss_newton_matrix(self, weights: Array) -> Array:
        """Return J'J, in the precision of the objective."""
        return self.compute_normal_equations(weights)[2]

    def compute_chord_gradient(self, base: Array, weights: Array) -> tuple[float, Array | None]:
        """Return the loss at `weights`, and J(base)' r(weights) or None if not supported."""
        return self.compute_loss(weights), None

    def sample(self, count: int, rng: np.random.Generator) -> Self:
        """Return this objective on at most `count` samples, drawn uniformly."""
        if count >= self.sample_count:
            return self
        return self.take(np.sort(rng.choice(self.sample_count, count, replace=False)))

    def sample_by_residual(self, count: int, weights: Array, rng: np.random.Generator) -> Self:
        """Return an objective on `count` samples that approximates this one near `weights`."""
        return self.sample(count, rng)

    def generate_batches(self, batch_size: int, rng: np.random.Generator) -> Iterator[Self]:
        """Yield mini-batches indefinitely, reshuffling the samples for each pass."""
        while batch_size >= self.sample_count:
            yield self
        used_count = self.sample_count // batch_size * batch_size
        while True:
            order = rng.permutation(self.sample_count)[:used_count]
            yield from map(self.take, order.reshape(-1, batch_size))


def loss_to_rms_error(loss: float) -> float:
    """Return the RMS error for `loss`, as a fraction of the outputs' range."""
    return float(np.sqrt(2 * loss) / 2)
