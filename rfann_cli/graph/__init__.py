"""A model as primitive operations on (width, samples) arrays. No operation mixes samples."""

from rfann_cli.graph.derivative import differentiate
from rfann_cli.graph.graph import Graph
from rfann_cli.graph.node import Node, affine, concat, constant, create_input, dense, parameters

__all__ = [
    "Graph",
    "Node",
    "affine",
    "concat",
    "constant",
    "create_input",
    "dense",
    "differentiate",
    "parameters",
]
