"""A line model as one graph from its inputs to its outputs, with one linear solve."""

import math

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.formula import complex_nodes
from rfann_cli.formula.complex_nodes import HALF, ONE, ZERO, ComplexNode
from rfann_cli.graph import Node, affine, concat, constant
from rfann_cli.models.line import LineModel
from rfann_cli.models.line_modes import (
    LEAK,
    LOSS_POLES,
    MIN_DELAY,
    SERIES_BASIS,
    SHIFTER_POLES,
    SHUNT_BASIS,
    Modes,
)
from rfann_cli.models.line_network import LineNetwork


class LineNodes:
    """The quantities of one line that depend on the design alone, from its `coefficients`."""

    def __init__(self, modes: Modes, coefficients: Node) -> None:
        delay, phase, series, shunt, widths, detunings = (coefficients[s] for s in modes.slices)
        self.delay = (delay * delay + MIN_DELAY**2).apply("sqrt")
        self.series, self.shunt = (root * root * modes.loss_scale for root in (series, shunt))
        self.angle = phase - delay * modes.center if modes.has_shifter else None
        self.all_pass_poles = [
            (
                widths[index].apply("exp") * modes.half_bandwidth,
                detunings[index] * modes.half_bandwidth + modes.center,
            )
            for index in range(modes.all_pass_count)
        ]
        """The damping and the frequency of each section."""


def split_coefficients(network: LineNetwork, coefficients: Node) -> tuple[list[LineNodes], Node]:
    """Return each line, and the values of the lumped elements followed by a 1."""
    line_indices, indices = network.split_coefficients(np.arange(network.coefficient_count))
    elements, is_squared = coefficients[indices], np.array(network.is_squared, float)
    values = concat([elements * (elements * is_squared + (1 - is_squared)), constant(1)])
    return [LineNodes(network.modes, coefficients[each]) for each in line_indices], values


def trace_line_outputs(model: LineModel, x: Node) -> Node:
    """Return the outputs at the inputs `x`.

    The unknowns are those of `LineNetwork`, followed by the wave w into each line's end. That end
    adds -(w + S w) to its own row, and has the further row i - (w - S w) = 0.
    """
    network, names = model.network, model.input_names
    design = x[[names.index(name) for name in model.design_names]]
    lines, values = split_coefficients(network, model.graph(design))
    omega = x[names.index(FREQUENCY)] / model.frequency_unit
    dimension, port_count = network.dimension, network.port_count
    size = dimension + 2 * network.line_count

    # Each entry of the complex matrix is a term of `terms`, by its index in `real` and `imaginary`.
    terms, (real, imaginary) = [constant([0, 1])], np.zeros((2, size, size), int)

    def add_terms(node: Node) -> Array:
        start = sum(term.width for term in terms)
        terms.append(node)
        return start + np.arange(node.width)

    for indices, order in [(real, 0), (imaginary, 1)]:
        rows, columns, matrix = network.list_entries(order)
        entries = affine(values, matrix)
        indices[rows, columns] = add_terms(entries * omega if order else entries)
    for index, (line, ends) in enumerate(zip(lines, network.line_ends, strict=True)):
        reflection, transmission = _trace_line(network.modes, line, omega)
        waves = dimension + 2 * index + np.arange(2)
        real[waves, ends] = 1
        end_rows: Array = np.array(ends)
        for equations, columns, value in [
            (end_rows, waves, ZERO - ONE - reflection),
            (end_rows, waves[::-1], ZERO - transmission),
            (waves, waves, reflection - ONE),
            (waves, waves[::-1], transmission),
        ]:
            real[equations, columns], imaginary[equations, columns] = add_terms(
                concat(value.to_nodes())
            )

    # The real system [[A, -B, I], [B, A, 0]] gives [real part; imaginary part] of (S + I) / 2.
    stacked, sources = concat(terms), np.eye(size, port_count, dtype=int)
    indices = np.block([[real, imaginary + stacked.width, sources], [imaginary, real, 0 * sources]])
    system = concat([stacked, -stacked])[indices.ravel()]
    solution = Node("solve", 2 * size * port_count, (system,), np.array(indices.shape))
    rows, columns, is_imaginary = model.output_indices
    outputs = solution[(rows + size * is_imaginary) * port_count + columns]
    return outputs * 2.0 - 1.0 * ((rows == columns) & (is_imaginary == 0))


def _trace_line(modes: Modes, line: LineNodes, omega: Node) -> tuple[ComplexNode, ComplexNode]:
    """Return S11 and S21 of a line at s = j `omega`."""
    leaky_s, s = ComplexNode(LEAK, omega), ComplexNode(0.0, omega)
    loss_terms = (leaky_s / ComplexNode(constant(LOSS_POLES + LEAK), omega)).to_nodes()

    def compute_root(weights: Node, basis: Array) -> ComplexNode:
        parts = (affine(affine(part, basis) * weights, np.ones(len(basis))) for part in loss_terms)
        return complex_nodes.sqrt(leaky_s + ComplexNode(*parts))

    root_z, root_y = compute_root(line.series, SERIES_BASIS), compute_root(line.shunt, SHUNT_BASIS)
    mismatch = (root_z - root_y) / (root_z + root_y)
    transmission = complex_nodes.exp(root_z * root_y * ComplexNode(-line.delay))
    factor = math.prod(
        (
            _trace_all_pass(ComplexNode(damping, omega + frequency * sign))
            for damping, frequency in line.all_pass_poles
            for sign in (1.0, -1.0)
        ),
        start=ONE,
    )
    if line.angle is not None:
        a, b = (
            _trace_all_pass(s + ComplexNode(pole))
            for pole in (modes.center * SHIFTER_POLES).tolist()
        )
        cosine, sine = (ComplexNode(line.angle.apply(name)) for name in ("cos", "sin"))
        factor = factor * (sine * HALF * (b * b - a * a) - cosine * a * b)
    echo = mismatch * transmission
    factor = factor / (ONE - echo * echo)
    return factor * (mismatch - echo * transmission), factor * (transmission - echo * mismatch)


def _trace_all_pass(denominator: ComplexNode) -> ComplexNode:
    return denominator.conjugate() / denominator
