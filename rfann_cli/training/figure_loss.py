"""A figure's error as a linear function of the outputs' errors, so that a loss can include it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.graph import Graph, Node, affine, concat
from rfann_cli.models.scaling import Column
from rfann_cli.rf.figures import Evaluator, Quantity
from rfann_cli.rf.figures.relative_error import LOGARITHMIC_UNITS, compute_error_scale
from rfann_cli.rf.phase import wrap_phase
from rfann_cli.training.graph_objective import GraphObjective

DIFFERENCE_STEP = 1e-7  # as a fraction of an output's largest magnitude
MAX_GRADIENT_QUANTILE = 0.95  # rows beside a pole of the figure would otherwise be all the loss


def linearize_figure(quantity: Quantity, output_names: Sequence[str], rows: Table) -> Array:
    """Return d(error of `quantity`) / d(output) at the data `rows`, as (outputs, rows).

    The error is relative; in dB or degrees, it is a fraction of the figure's range. The derivative
    is 0 in a row where the figure is not defined.
    """
    values = Evaluator(rows).evaluate(quantity)
    gradient = np.zeros((len(output_names), len(rows)))
    if not (is_defined := np.isfinite(values)).any():
        return gradient
    with np.errstate(all="ignore"):
        for index, name in enumerate(output_names):
            if name in quantity.column_names:
                step = DIFFERENCE_STEP * (np.nanmax(abs(rows[name])) or 1.0)
                change = (
                    Evaluator(rows.assign({name: rows[name] + step})).evaluate(quantity) - values
                )
                gradient[index] = (wrap_phase(change) if quantity.unit == "deg" else change) / step
        is_logarithmic = quantity.unit in LOGARITHMIC_UNITS
        gradient /= np.ptp(values[is_defined]) if is_logarithmic else compute_error_scale(values)
        gradient = np.where(np.isfinite(gradient).all(axis=0), gradient, 0)
        norms = np.linalg.norm(gradient, axis=0)
        max_norm = np.quantile(norms[is_defined], MAX_GRADIENT_QUANTILE)
        return np.where(norms > max_norm, gradient * max_norm / norms, gradient)


def scale_gradients(gradients: Array, outputs: Sequence[Column], rows: Table) -> Array:
    """Convert `gradients`, (figures, outputs, rows), to apply to scaled residuals.

    The figures' errors are scaled too, like an output whose scaled range is 2.
    """
    scaled = 2 * gradients
    for index in np.flatnonzero(gradients.any(axis=(0, 2))).tolist():
        column = outputs[index]
        values = rows[column.name]
        step = DIFFERENCE_STEP * np.maximum(abs(values), 1e-3 * (column.high - column.low))
        with np.errstate(all="ignore"):
            scaled[:, index] *= step / (column.scale(values + step) - column.scale(values))
    return np.where(np.isfinite(scaled), scaled, 0)


def compute_diagonal_weight(gradients: Array, outputs: Sequence[Column], rows: Table) -> Array:
    """Return the weight of each squared scaled residual, as (outputs, rows).

    It gives the expected loss of `gradients`, (figures, outputs, rows), for independent errors.
    """
    weights: Array = np.sum(scale_gradients(gradients, outputs, rows) ** 2, axis=0)
    return weights


def add_figure_targets(objective: GraphObjective, gradients: Array) -> GraphObjective:
    """Return `objective` with each figure of the scaled `gradients` as a further output.

    A row's gradients become inputs of the graph, which keeps the network's weights in their order.
    """
    if not gradients.any():
        return objective
    figure_count, output_count, row_count = gradients.shape
    input_count = len(objective.inputs)
    # Outputs that no figure depends on, as most do not on many ports, need no further input.
    figure_indices, output_indices = np.nonzero(gradients.any(axis=2))

    def build_outputs(x: Node) -> Node:
        y = objective.graph(x[:input_count])
        sums = np.arange(figure_count)[:, None] == figure_indices
        return concat([y, affine(y[output_indices] * x[input_count:], sums)])

    weight = objective.sample_weight
    weight = np.ones((output_count, row_count)) if weight is None else weight
    return replace(
        objective,
        graph=Graph.trace(build_outputs, input_count + len(figure_indices)),
        inputs=np.vstack([objective.inputs, gradients[figure_indices, output_indices]]),
        targets=np.vstack([objective.targets, np.sum(gradients * objective.targets, axis=1)]),
        sample_weight=np.vstack([weight, np.ones((figure_count, row_count))]),
    )
