"""The encoding of inputs whose numbers would mislead an estimator, as the first nodes of a graph.

The codes of three or more options imply an order that the options lack, so each option becomes an
indicator. A phase jumps by 360 degrees, so a magnitude and its phase become Cartesian parts.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rfann_cli.data.column_names import (
    FREQUENCY,
    ColumnName,
    find_complex_inputs,
    format_part_names,
)
from rfann_cli.graph import Graph, Node, concat, create_input
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column

MIN_ONE_HOT_OPTIONS = 3  # the code of two options is an indicator already
INDICATOR_SHARPNESS = 1000.0
"""exp(-1000) is exactly 0. An estimator would take the logarithm of a small positive indicator."""


class Feature(NamedTuple):
    """One input of the estimator."""

    name: str
    source: str
    """The name of the model's input that it replaces."""
    node: Node


def build_features(columns: Sequence[Column], x: Node) -> list[Feature]:
    """Return the encoded inputs of `x`, whose rows are `columns`. Most are unchanged."""
    rows = {column.name: x[index] for index, column in enumerate(columns)}
    parts = _build_cartesian_parts(columns, rows)
    features = []
    for column in columns:
        name, row = column.name, rows[column.name]
        if column.options and len(column.values) >= MIN_ONE_HOT_OPTIONS:
            for code in column.values:
                indicator = ((row - code) * (row - code) * -INDICATOR_SHARPNESS).apply("exp")
                features.append(Feature(f"{name}={column.format_value(code)}", name, indicator))
        else:
            features.append(parts.get(name) or Feature(name, name, row))
    return features


def build_encoder(columns: Sequence[Column]) -> Graph:
    """Return the graph from `columns` to the encoded inputs. Its only `concat` is its output."""
    return Graph.trace(lambda x: concat([f.node for f in build_features(columns, x)]), len(columns))


def add_encoding[M: Model](model: M, inputs: Sequence[Column]) -> M:
    """Return the model that takes `inputs`, from a `model` that takes their encoding."""
    design_inputs = [column for column in inputs if column.name != FREQUENCY]

    def prepend_encoder(graph: Graph) -> Graph:
        # The graphs of a circuit's coefficients take every input but the frequency.
        encoder = build_encoder(inputs if graph.input.width == len(model.inputs) else design_inputs)
        return Graph(encoder.input, graph(encoder.output))

    graphs = {name: prepend_encoder(graph) for name, graph in _get_graphs(model).items()}
    return model.replace(inputs=tuple(inputs), encoded_inputs=model.inputs, **graphs)


def remove_encoding[M: Model](model: M) -> M:
    """Invert `add_encoding`."""
    if not model.encoded_inputs:
        return model
    graphs = {name: _remove_encoder(graph) for name, graph in _get_graphs(model).items()}
    return model.replace(inputs=model.encoded_inputs, encoded_inputs=(), **graphs)


def _get_graphs(model: Model) -> dict[str, Graph]:
    fields = {name: getattr(model, name) for name in type(model).model_fields}
    return {name: value for name, value in fields.items() if isinstance(value, Graph)}


def _remove_encoder(graph: Graph) -> Graph:
    """Return the part of `graph` that follows the first `concat` that depends on the input."""
    dependents = {graph.input}
    for node in graph.nodes:
        if dependents.intersection(node.args):
            dependents.add(node)
            if node.op == "concat":
                break
    else:
        return graph
    copies = {node: (x := create_input(node.width))}
    for later in graph.nodes[graph.nodes.index(node) + 1 :]:
        copies[later] = replace(later, args=tuple(copies.get(arg, arg) for arg in later.args))
    return Graph(x, copies[graph.output])


def _build_cartesian_parts(columns: Sequence[Column], rows: dict[str, Node]) -> dict[str, Feature]:
    """Return the real part in place of each magnitude, and the imaginary in place of its phase."""
    periods, parts = {column.name: column.period for column in columns}, {}
    for quantity, (magnitude_name, phase_name) in find_complex_inputs(rows).items():
        if not (period := periods[phase_name]):
            continue
        magnitude, angle = rows[magnitude_name], rows[phase_name] * (2 * math.pi / period)
        if ColumnName.parse(magnitude_name).form == "db":
            magnitude = (magnitude * (math.log(10) / 20)).apply("exp")
        real_name, imaginary_name = format_part_names(quantity)
        parts[magnitude_name] = Feature(real_name, magnitude_name, magnitude * angle.apply("cos"))
        parts[phase_name] = Feature(imaginary_name, phase_name, magnitude * angle.apply("sin"))
    return parts
