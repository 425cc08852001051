"""The rows of a device's objective: its data, and priors on the biases between the data."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.estimators.device.extrapolation import CLIP_MARGIN, CLIP_SMOOTHING
from rfann_cli.graph import Graph, Node
from rfann_cli.models.scaling import Column
from rfann_cli.training.graph_objective import GraphObjective

MIN_GAP = 1 / 6  # between bias lines, in scaled units; across a narrower one a network is smooth
ROWS_PER_GAP = 3
MIN_DEAD_ZONE = 1e-9
MAX_INTERPOLATED_ROWS = 3000
MIN_CURVE_POINTS = 3
MAX_CURVE_DROP = 0.01  # relative; a current that ends further below its maximum is falling
MIN_FALLING_FRACTION = 0.1  # of the curves
SIGNIFICANT_FLOOR_RATIO = 10


class Targets(NamedTuple):
    """Arrays with one column for each row.

    For the error e relative to the tolerance, a residual is e - dead_zone tanh(e / dead_zone).
    """

    inputs: Array
    """(inputs, rows), scaled."""
    values: Array
    """(targets, rows); 0 where the weight is 0."""
    tolerances: Array
    dead_zones: Array
    weights: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.hstack, zip(*parts, strict=True)))

    def take(self, rows: Array) -> Self:
        return type(self)(*(array[:, rows] for array in self))

    def build_objective(self, graph: Graph, huber: float) -> GraphObjective:
        """Return the loss of `graph`, which maps the inputs to estimates of the values."""
        dead_zones = np.maximum(self.dead_zones, MIN_DEAD_ZONE)
        arrays = [self.inputs, 1 / (self.tolerances * dead_zones), self.values, dead_zones]
        bounds = np.cumsum([0, *map(len, arrays)])

        def build_residuals(x: Node) -> Node:
            inputs, gains, values, zones = (x[a:b] for a, b in itertools.pairwise(bounds))
            errors = (graph(inputs) - values) * gains
            return (errors - errors.apply("tanh")) * zones

        residuals, zeros = Graph.trace(build_residuals, bounds[-1]), np.zeros_like(self.values)
        return GraphObjective(residuals, np.vstack(arrays), zeros, self.weights, huber=huber)

    def interpolate_gaps(self, voltage_indices: Sequence[int], rng: np.random.Generator) -> Self:
        """Return rows that interpolate linearly across the wide gaps between bias lines.

        Measured derivatives are not exactly those of one function. Without these rows, a network
        would match them all the same, by oscillating between the lines. The dead zone lets it
        take any monotonic course.
        """
        table, pairs = Table({str(i): values for i, values in enumerate(self.inputs)}), []
        for index in voltage_indices:
            lines = table.label_groups(name for name in table.columns if name != str(index))
            order = np.lexsort([self.inputs[index], lines])
            is_gap = (np.diff(lines[order]) == 0) & (np.diff(self.inputs[index, order]) > MIN_GAP)
            pairs.append([order[:-1][is_gap], order[1:][is_gap]])
        starts, ends = np.repeat(np.hstack(pairs), ROWS_PER_GAP, axis=1)
        fractions = (np.arange(len(starts)) % ROWS_PER_GAP + rng.random(len(starts))) / ROWS_PER_GAP
        kept = rng.permutation(len(starts))[:MAX_INTERPOLATED_ROWS]
        first, second = self.take(starts[kept]), self.take(ends[kept])
        inputs, values, tolerances, _, _ = (
            a + fractions[kept] * (b - a) for a, b in zip(first, second, strict=True)
        )
        changes = abs(second.values - first.values) / tolerances
        dead_zones = changes * np.sqrt(fractions * (1 - fractions))[kept]
        weights = np.minimum(first.weights, second.weights)
        return type(self)(inputs, values, tolerances, dead_zones, weights)

    def sample_biases(
        self, count: int, voltage_bounds: dict[int, Array], rng: np.random.Generator
    ) -> Self:
        """Return `count` rows without weights, at uniform voltages and between the parameters.

        `voltage_bounds` has the scaled range of each voltage, by input index.
        """
        first, second = (
            self.take(rng.integers(self.inputs.shape[1], size=count)) for _ in range(2)
        )
        inputs = first.inputs + rng.uniform(size=count) ** 2 * (second.inputs - first.inputs)
        for index, (low, high) in voltage_bounds.items():
            # The network sees this far beyond the range. Some rows lie on those bounds.
            margin = CLIP_MARGIN * CLIP_SMOOTHING
            fractions = rng.uniform(-3 * margin, 1 + 3 * margin, count).clip(-margin, 1 + margin)
            inputs[index] = low + (high - low) * fractions
        zeros = np.zeros_like(first.values)
        return type(self)(inputs, zeros, zeros + 1, zeros, zeros.copy())


def has_only_rising_curves(
    rows: Table, current: Column, voltage: str, input_names: Sequence[str]
) -> bool:
    """Return whether `rows` have sweeps of `voltage`, and `current` does not fall along them."""
    floor = current.floor if current.transform == "asinh" else 1e-3 * (current.high - current.low)
    rows = rows.take(abs(rows[current.name]) > SIGNIFICANT_FLOOR_RATIO * floor)
    if not len(rows):
        return False
    labels = rows.assign({"": np.sign(rows[voltage])}).label_groups(
        [*(name for name in input_names if name != voltage), ""]
    )
    drops = []
    for curve in split_rows_by_group(labels):
        if len(np.unique(rows[voltage][curve])) >= MIN_CURVE_POINTS:
            magnitudes = abs(rows[current.name][curve])[np.argsort(abs(rows[voltage][curve]))]
            drops.append(np.max(1 - magnitudes / np.maximum.accumulate(magnitudes)))
    return bool(drops) and bool(np.mean(np.array(drops) > MAX_CURVE_DROP) < MIN_FALLING_FRACTION)
