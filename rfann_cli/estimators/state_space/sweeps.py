"""S-parameter data as arrays with one frequency sweep for each design."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Node
from rfann_cli.models.circuit import Circuit
from rfann_cli.models.rlc_network import RlcNetwork


class CircuitMap(Protocol):
    """A map from scaled designs, as (designs, inputs), to the coefficients of a circuit."""

    @property
    def circuit(self) -> Circuit | RlcNetwork: ...

    def compute_coefficients(self, designs: Array) -> Array: ...

    def build_coefficients(self, x: Node) -> Node: ...

    def compute_features(self, designs: Array) -> Array:
        """Return a constant 1 and the features by whose leverage the intervals widen."""

    def build_features(self, x: Node) -> Node:
        """Return the features other than the constant, as part of a graph."""


@dataclass(frozen=True, eq=False)
class Sweeps:
    """Frequencies are ascending. A shorter sweep is padded with its last point, at zero weight."""

    designs: Array
    """(designs, inputs): the scaled inputs other than frequency."""
    s: Array
    """(designs, frequencies): the normalized Laplace variable."""
    values: Array
    """(designs, entries, frequencies): the complex entries of S."""
    sample_weight: Array
    """(designs, frequencies): the weight of each squared error."""
    gains: Array
    """(entries,): the factors that scale each entry to a range of about 2."""
    entry_indices: tuple[Array, Array]
    """Each entry's row and column in S."""
    entry_weight: Array | None = None
    """In the shape of `values`: a further weight, if it differs among the entries."""

    def __len__(self) -> int:
        return len(self.designs)

    def __getitem__(self, design_indices: Array | slice) -> Self:
        names = "designs", "s", "values", "sample_weight", "entry_weight"
        arrays = {name: array for name in names if (array := getattr(self, name)) is not None}
        return replace(self, **{name: array[design_indices] for name, array in arrays.items()})

    @property
    def port_count(self) -> int:
        return int(np.max(self.entry_indices)) + 1

    @property
    def entry_count(self) -> int:
        return len(self.gains)

    @property
    def residual_count(self) -> float:
        """The weighted number of real residuals. DC acts as a penalty, and so is not counted."""
        return 2 * self.entry_count * float(self.sample_weight[self.is_in_band].sum())

    @property
    def residual_scale(self) -> Array:
        """The factor on each residual, in the shape of `values`."""
        scale: Array = np.sqrt(self.sample_weight)[:, None] * self.gains[:, None]
        return scale if self.entry_weight is None else scale * np.sqrt(self.entry_weight)

    @property
    def is_in_band(self) -> Array:
        """(designs, frequencies): whether a point is neither DC nor padding."""
        is_in_band: Array = (self.s.imag > 0) & (self.sample_weight > 0)
        return is_in_band

    def compute_residuals(self, response: Array) -> Array:
        """Return the weighted residuals of `response`, (designs, ports, ports, frequencies)."""
        residuals: Array = (response[:, *self.entry_indices] - self.values) * self.residual_scale
        return residuals

    def compute_error(self, coefficient_map: CircuitMap) -> float:
        """Return the RMS error, as a fraction of the outputs' range. DC acts as a penalty."""
        coefficients = coefficient_map.compute_coefficients(self.designs)
        response = coefficient_map.circuit.compute_response(coefficients, self.s)
        residuals = self.compute_residuals(response)
        return float(np.sqrt(np.vdot(residuals, residuals).real / self.residual_count) / 2)

    def downweight_outliers(self, response: Array, threshold: float) -> Self:
        """Return the weights with which a squared error has the gradient of the Huber loss.

        `threshold` is a fraction of the range, and applies to each point's largest error.
        """
        errors = abs(response[:, *self.entry_indices] - self.values) * self.gains[:, None] / 2
        factors = threshold / np.maximum(errors.max(axis=1) * self.is_in_band, threshold)
        return replace(self, sample_weight=self.sample_weight * factors)

    def to_matrices(self, values: Array) -> Array:
        """Map (designs, entries, frequencies) to symmetric (designs, frequencies, ports, ports)."""
        matrices = np.zeros((*values.shape[::2], self.port_count, self.port_count), values.dtype)
        matrices[..., *self.entry_indices] = matrices[..., *self.entry_indices[::-1]] = values.mT
        return matrices

    def limit_band(self, max_frequency: float) -> Self:
        """Return the points up to `max_frequency`, and at least one above DC for each design."""
        counts = np.maximum(np.sum(self.s.imag <= max_frequency, axis=1), 2)[:, None]
        points = np.arange(counts.max())
        sample_weight = self.sample_weight[:, points] * (points < counts)
        return self._take_points(np.minimum(points, counts - 1), sample_weight)

    def decimate(self, point_count: int) -> Self:
        """Return at most `point_count` points per design, each with the total weight of its bin.

        Half of the bins have equal weight, and half follow |dS|, so no sharp resonance is skipped.
        """
        if self.s.shape[1] <= point_count:
            return self
        slopes: Array = np.gradient(self.values, axis=2)
        slopes *= self.gains[:, None]
        changes: Array = np.linalg.norm(slopes, axis=1)
        densities = _normalize(changes * self.is_in_band) + _normalize(
            self.is_in_band * self.sample_weight
        )
        # DC has a bin of its own.
        densities = np.where(self.s.imag > 0, _normalize(densities), 1 / point_count)
        # Each design samples its bins at another offset, so together they cover every frequency.
        offsets = np.arange(len(self)) * (np.sqrt(5) - 1) / 2 % 1
        indices = np.zeros((len(self), point_count), int)
        sample_weight = np.zeros((len(self), point_count))
        for design, (density, offset) in enumerate(zip(densities, offsets, strict=True)):
            cumulative = (np.cumsum(density) - density) / density.sum()
            bins = (cumulative * (point_count - 1) * 1.0001).astype(int)
            bins[1:] = np.maximum(bins[1:], 1)
            _, starts, sizes = np.unique(bins[density > 0], return_index=True, return_counts=True)
            indices[design] = starts[-1]
            indices[design, : len(starts)] = starts + (offset * sizes).astype(int)
            bin_weights = np.add.reduceat(self.sample_weight[design], starts)
            sample_weight[design, : len(starts)] = bin_weights
        return self._take_points(indices, sample_weight)

    def _take_points(self, indices: Array, sample_weight: Array) -> Self:
        """Return the points with the `indices`, as (designs, points), and a new weight for each."""
        weight = self.entry_weight
        return replace(
            self,
            entry_weight=None
            if weight is None
            else np.take_along_axis(weight, indices[:, None], 2),
            s=np.take_along_axis(self.s, indices, axis=1),
            values=np.take_along_axis(self.values, indices[:, None], axis=2),
            sample_weight=sample_weight,
        )


def _normalize(values: Array) -> Array:
    """Scale each row of `values` to a sum of 1, unless it is all zero."""
    sums = np.maximum(values.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    fractions: Array = values / sums
    return fractions
