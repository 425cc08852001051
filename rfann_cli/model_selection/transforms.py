"""Selecting the scale of positive outputs, and keeping their predictions positive."""

from dataclasses import replace

import numpy as np

from rfann_cli.data.column_names import ColumnName
from rfann_cli.estimators.kriging.estimator import KrigingData
from rfann_cli.estimators.kriging.kernel import fit_kernel
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.training.budget import Budget
from rfann_cli.training.problem import Problem

LIKELIHOOD_ROW_COUNT = 300
MIN_LOG_LIKELIHOOD_GAIN = 5.0  # a likelihood ratio of 150, which is decisive evidence
# Of an output's largest value to its least. Below it, a linear scale resolves every value, and
# minimizes the error as a fraction of the range.
DECADES_RATIO = 100
SOFTNESS_FRACTION = 0.05  # of its least value, which is changed by a fraction of exp(-20)


def select_output_transforms(problem: Problem, budget: Budget) -> Problem:
    """Return `problem` with each output that is positive over decades on a linear or log scale.

    An output changes its scale if a Gaussian process has a clearly higher likelihood on the other.
    """
    data = KrigingData(problem)

    def select_transform(column: Column) -> Column:
        # A magnitude may have a null between the designs, and voltages may change sign.
        is_exempt = ColumnName.parse(column.name).form or column.unit == "V"
        is_exempt = is_exempt or column.transform == "asinh"
        if is_exempt or budget.is_expired or not _spans_decades(data, column):
            return column
        scale = Scale(kind="log" if column.transform == "linear" else "linear")
        other = Column.fit(column.name, column.unit, np.array([column.low, column.high]), scale)
        current, alternative = (_compute_log_likelihood(data, c, budget) for c in (column, other))
        return other if alternative > current + MIN_LOG_LIKELIHOOD_GAIN else column

    return replace(problem, outputs=tuple(map(select_transform, problem.outputs)))


def keep_outputs_positive(model: Model, problem: Problem) -> Model:
    """Return `model` with a softplus on each linear output that is positive over decades."""
    data = KrigingData(problem)
    columns = {
        index: column
        for index, column in enumerate(problem.outputs)
        if column.transform != "log" and _spans_decades(data, column)
    }
    if not columns:
        return model
    minima = np.array([problem.table[column.name] for column in columns.values()])
    softness = SOFTNESS_FRACTION * np.nanmin(minima, axis=1)
    order = np.arange(len(problem.outputs))
    order[list(columns)] = len(order) + np.arange(len(columns))

    def predict(x: Node) -> Node:
        y = model.graph(x)
        # The 1 keeps the value above zero where the softplus underflows.
        excess = (y[list(columns)] / softness - 1.0).apply("softplus")
        return concat([y, (excess + 1.0) * softness])[order]

    return model.model_copy(update={"graph": Graph.trace(predict, len(model.inputs))})


def _compute_log_likelihood(data: KrigingData, output: Column, budget: Budget) -> float:
    """Return the log likelihood of the physical values of `output`, modelled on its scale."""
    rows = data.sample_rows(output, LIKELIHOOD_ROW_COUNT)
    values = data.problem.table[output.name][rows]
    is_warped = np.append(data.is_feature_logarithm, False)
    fit = fit_kernel("matern", data.scale_features(rows), output.scale(values), is_warped, budget)
    derivatives = output.gain / (values if output.transform == "log" else np.ones(len(rows)))
    return fit.log_likelihood + float(np.log(derivatives).sum())


def _spans_decades(data: KrigingData, column: Column) -> bool:
    return data.is_positive_quantity(column) and column.high >= DECADES_RATIO * column.low
