"""Separating the part of a graph that has no weights, which training then computes only once."""

from dataclasses import replace

import numpy as np

from rfann_cli.graph.graph import Graph
from rfann_cli.graph.node import concat, create_input


def split_fixed_features(graph: Graph) -> tuple[Graph, Graph]:
    """Return graphs f and g with graph(x) = g(f(x)). g has the weights, in their order; f none."""
    variable, trainable = {0}, graph.trainable_indices
    for index, arg_indices in enumerate(graph.argument_indices):
        if variable.intersection(arg_indices):
            variable.add(index)
    used = {i for index in trainable for i in graph.argument_indices[index]}
    feature_indices = sorted(used & variable - trainable)
    if feature_indices in ([], [0]):
        return Graph(graph.input, graph.input), graph
    features = concat([graph.nodes[index] for index in feature_indices])
    x, copies = create_input(features.width), dict(enumerate(graph.nodes))
    ends = np.cumsum([graph.nodes[index].width for index in feature_indices])
    for index, end in zip(feature_indices, ends, strict=True):
        copies[index] = x if len(ends) == 1 else x[end - graph.nodes[index].width : end]
    for index in sorted(trainable):
        args = tuple(copies[i] for i in graph.argument_indices[index])
        copies[index] = replace(graph.nodes[index], args=args)
    return Graph(graph.input, features), Graph(x, copies[len(graph.nodes) - 1])
