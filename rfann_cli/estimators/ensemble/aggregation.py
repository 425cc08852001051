"""Several networks as one smooth graph, in which an outlying member has almost no weight.

The output is a weighted mean of the midpoints of pairs of members. A pair at RMS distance d has the
weight 1 / (distance_scale^2 + d^2). Where the members agree, that is their mean. A member that
deviates by D is in no close pair, so it shifts the output by about distance_scale^2 / D.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph, Node, affine, concat

NEIGHBOR_COUNT = 2  # members paired with each one, on either side of it in a ring
MIN_DISTANCE_SCALE = 1e-9


def aggregate_networks(networks: Sequence[Graph], distance_scale: float) -> Graph:
    count = len(networks)
    pairs = [
        (i, j)
        for i, j in itertools.combinations(range(count), 2)
        if min(j - i, count - j + i) <= NEIGHBOR_COUNT
    ]

    def aggregate(x: Node) -> Node:
        outputs = [network(x) for network in networks]
        if count < 3:
            return average_nodes(outputs)
        gain = 1 / max(distance_scale, MIN_DISTANCE_SCALE)
        squares = [_compute_mean_square((outputs[i] - outputs[j]) * gain) for i, j in pairs]
        pair_weights = (concat(squares) + 1.0).apply("reciprocal")
        weights = affine(pair_weights, [[i in pair for pair in pairs] for i in range(count)])
        weights = weights / affine(weights, np.ones(count))
        return sum_nodes([output * weights[i] for i, output in enumerate(outputs)])

    return Graph.trace(aggregate, networks[0].input.width)


def compute_median_pairwise_distance(networks: Sequence[Graph], x: Array) -> float:
    """Return the median, over pairs of networks, of their RMS distance at `x` (inputs, rows)."""
    outputs = [network.evaluate(x) for network in networks]
    distances = [np.sqrt(np.mean((a - b) ** 2)) for a, b in itertools.combinations(outputs, 2)]
    return float(np.median(distances or [0.0]))


def average_nodes(nodes: Sequence[Node]) -> Node:
    return sum_nodes(nodes) / len(nodes) if len(nodes) > 1 else nodes[0]


def sum_nodes(nodes: Sequence[Node]) -> Node:
    return sum(nodes[1:], nodes[0])


def _compute_mean_square(y: Node) -> Node:
    return affine(y * y, np.full(y.width, 1 / y.width))
