"""Extrapolating a device beyond its training range, where a simulator's Newton iteration goes.

The network sees each voltage softly clipped to its training range. So beyond that range the
currents follow their baselines: exponentially towards zero, and at most quadratically upwards.
Each charge continues at the mean rate that it has on that bound.
"""

import itertools

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.device.output_transform import OutputTransform
from rfann_cli.graph import Graph, Node, affine, differentiate
from rfann_cli.models.scaling import Column, scale_node

CLIP_SMOOTHING = 0.003  # the width of a soft clip's corner, as a fraction of the range
CLIP_MARGIN = 8  # corner widths outside the range, so that values inside are almost unchanged
MAX_BOUND_SAMPLES = 500


def extrapolate_network(
    transform: OutputTransform, inputs: tuple[Column, ...], network: Graph, training_inputs: Array
) -> Graph:
    """Return the graph from any physical inputs to the corrections of `network`.

    `training_inputs` is (inputs, rows), in physical units.
    """
    bounds = _VoltageBounds(transform, inputs)
    corrections = Graph.trace(lambda x: network(scale_node(inputs, x)), len(inputs))
    samples = training_inputs[:, :: 1 + training_inputs.shape[1] // MAX_BOUND_SAMPLES]
    rates = bounds.compute_outward_rates(corrections, bounds.fold.evaluate(samples))
    is_charge = [name in transform.device.charges for name, _ in transform.corrections]
    rates *= np.array(is_charge)[: len(rates), None]

    def build_corrections(x: Node) -> Node:
        forward = transform.fold_inputs(x)
        overshoot = bounds.build_overshoot(forward)
        y = corrections(forward - affine(overshoot, bounds.outward_directions))
        return y + affine(overshoot, rates)

    return Graph.trace(build_corrections, len(inputs))


class _VoltageBounds:
    """The range of each voltage that the network sees: all lower bounds, then all upper bounds."""

    def __init__(self, transform: OutputTransform, inputs: tuple[Column, ...]) -> None:
        voltage_indices = transform.voltage_indices
        self.fold = Graph.trace(transform.fold_inputs, len(inputs))
        # With 0 V, at which the folded voltage across the channel is least.
        levels = [[c.low, min(max(0, c.low), c.high), c.high] for c in inputs]
        levels = [each if i in voltage_indices else each[:1] for i, each in enumerate(levels)]
        corners = self.fold.evaluate(np.array(list(itertools.product(*levels))).T)[voltage_indices]
        low, high = corners.min(axis=1), corners.max(axis=1)
        self.input_indices = np.tile(voltage_indices, 2)
        self.values, self.spans = np.r_[low, high], np.tile(high - low, 2)
        self.outward_signs = np.repeat([-1.0, 1.0], len(voltage_indices))
        self.outward_directions = np.eye(len(inputs))[:, self.input_indices] * self.outward_signs

    def build_overshoot(self, x: Node) -> Node:
        """Return the distance of the inputs `x` beyond each bound, in volts; about 0 inside."""
        relative = (x[self.input_indices] - self.values) * (self.outward_signs / self.spans)
        ramp = (relative / CLIP_SMOOTHING - CLIP_MARGIN).apply("softplus")
        return ramp * (CLIP_SMOOTHING * self.spans)

    def compute_outward_rates(self, graph: Graph, samples: Array) -> Array:
        """Return the mean outward derivative of `graph` on each bound, as (outputs, bounds)."""
        rates = []
        for index, value in zip(self.input_indices, self.values, strict=True):
            points = np.where(np.arange(len(samples))[:, None] == index, value, samples)
            derivatives = Graph(graph.input, differentiate(graph, index)).evaluate(points)
            rates.append(derivatives.mean(axis=1))
        return np.asarray(np.transpose(rates) * self.outward_signs)
