"""Output heads: fixed functions from a network's last layer to its scaled outputs.

A resonance is sharp because a smooth complex function passes close to zero. With these heads the
network fits that smooth function, and the head applies the division or the logarithm.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from rfann_cli.data.column_names import ColumnName, find_complex_quantities, list_part_names
from rfann_cli.graph import Node, affine, concat
from rfann_cli.models.scaling import Column, scale_node

HeadName = Literal["linear", "quotient", "polar", "magnitude"]
MIN_SQUARED_DENOMINATOR = 1e-4  # added to |denominator|^2, so that the quotient has no pole
RADIANS_PER_UNIT = 3.0  # of a phase neuron
MAX_DYNAMIC_RANGE_DB = 150
NULL_MARGIN_DB = 20  # by which an output can fall below its minimum in the data


class Head(NamedTuple):
    select_outputs: Callable[[Sequence[Column]], list[Column]]
    """Returns the outputs that the head supports; the others are neurons of the last layer."""
    count_neurons: Callable[[int], int]
    """Returns the last layer's width for a number of those outputs."""
    build_outputs: Callable[[Node, Sequence[Column]], Node]
    """Returns those outputs, scaled, from the last layer."""


def _select_complex_outputs(outputs: Sequence[Column]) -> list[Column]:
    """Return the real and imaginary parts of the linearly scaled complex outputs, in turn."""
    linear_outputs = {column.name: column for column in outputs if column.transform == "linear"}
    quantities = find_complex_quantities(linear_outputs)
    return [linear_outputs[name] for name in list_part_names(quantities)]


def _build_quotient(last_layer: Node, outputs: Sequence[Column]) -> Node:
    """Return N_k / D for each complex output k. The entries of a matrix have the same poles.

    `last_layer` holds the real and imaginary parts of each N_k, then those of (D - 1) / 0.2.
    """
    count = len(outputs)
    numerators, denominator = last_layer[:count], last_layer[count:] * 0.2 + np.array([1.0, 0.0])
    squared_magnitude = affine(denominator * denominator, [1, 1], MIN_SQUARED_DENOMINATOR)
    conjugate_inverse = denominator / squared_magnitude
    rotated = numerators[np.arange(count) ^ 1] * np.tile([1.0, -1.0], count // 2)  # -j N_k
    # Both parts of an output have one scale in the division, and get their own gains after it.
    gains = np.array([column.gain for column in outputs]).reshape(-1, 2)
    relative_gains = gains / np.maximum(gains.max(axis=1, keepdims=True), np.finfo(float).tiny)
    quotients = numerators * conjugate_inverse[0] + rotated * conjugate_inverse[1]
    return quotients * relative_gains.ravel()


def _build_polar(last_layer: Node, outputs: Sequence[Column]) -> Node:
    """Return A_k exp(j phase_k) for each complex output k, which suits a phase that rotates.

    `last_layer` holds the real parts of each A_k - 1, their imaginary parts, and the phases. A_k is
    complex so that it can pass around zero, and is relative to the output's largest part.
    """
    count = len(outputs) // 2
    real, imaginary = last_layer[:count] + 1.0, last_layer[count : 2 * count]
    phase = last_layer[2 * count :] * RADIANS_PER_UNIT
    cosine, sine = phase.apply("cos"), phase.apply("sin")
    parts = concat([real * cosine - imaginary * sine, real * sine + imaginary * cosine])
    sizes = np.abs([(column.low, column.high) for column in outputs]).reshape(count, 4).max(axis=1)
    interleaved = parts[np.arange(2 * count).reshape(2, count).T.ravel()]
    return scale_node(outputs, interleaved * np.repeat(sizes, 2))


def _select_decibel_outputs(outputs: Sequence[Column]) -> list[Column]:
    return [
        column
        for column in outputs
        if column.transform == "linear"
        and (ColumnName.parse(column.name.lower()).form == "db" or column.unit.startswith("dB"))
    ]


def _build_magnitude(last_layer: Node, outputs: Sequence[Column]) -> Node:
    """Return maximum + 10 log10(|v|^2 + floor) for each output, where v has three components.

    With two components, the phase can wind around a null in the wrong direction, which is a local
    minimum of the loss. A third component removes it.
    """
    count = len(outputs)
    components = last_layer * 0.3 + np.repeat([0.5, 0.2, 0.0], count)
    maxima = np.array([column.high for column in outputs])
    dynamic_ranges = np.minimum(
        [column.high - column.low + NULL_MARGIN_DB for column in outputs], MAX_DYNAMIC_RANGE_DB
    )
    power = affine(components * components, np.tile(np.eye(count), 3), 10 ** (-dynamic_ranges / 10))
    return scale_node(outputs, power.apply("log") * (10 / np.log(10)) + maxima)


HEADS: dict[HeadName, Head] = {
    "linear": Head(list, lambda count: count, lambda last_layer, _: last_layer),
    "quotient": Head(_select_complex_outputs, lambda count: count + 2, _build_quotient),
    "polar": Head(_select_complex_outputs, lambda count: 3 * count // 2, _build_polar),
    "magnitude": Head(_select_decibel_outputs, lambda count: 3 * count, _build_magnitude),
}
