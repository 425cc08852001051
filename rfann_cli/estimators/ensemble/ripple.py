"""A correction for ripple over frequency that is common to all designs.

An imperfect calibration leaves such ripple in measured data: at each frequency, an offset and a
small linear coupling among the outputs. A smooth network cannot fit it. So the residuals at each
frequency get a ridge regression, whose coefficients are interpolated with tanh steps.
"""

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, split_rows_by_group
from rfann_cli.graph import Graph, Node, affine, concat
from rfann_cli.training.problem import Problem

RANKS = (0, 3, 8)  # the number of principal components of the outputs that are regressors
MAX_FREQUENCY_COUNT = 500
MIN_ROWS_PER_FREQUENCY = 8
L2_STRENGTH = 0.3
STEP_STEEPNESS = 4.0  # the change of the tanh argument between adjacent frequencies


def is_applicable(problem: Problem) -> bool:
    """Return whether the training rows are complete sweeps over few enough common frequencies."""
    rows = problem.training
    sweep_names = {column.name for column in problem.inputs} - set(problem.group_columns)
    is_complete = all(c.name in rows and np.isfinite(rows[c.name]).all() for c in problem.outputs)
    if FREQUENCY not in sweep_names or not is_complete:
        return False
    row_counts = np.bincount(rows.label_groups([FREQUENCY]))
    has_enough_rows = int(row_counts.min()) >= MIN_ROWS_PER_FREQUENCY
    return 1 < len(row_counts) <= MAX_FREQUENCY_COUNT and has_enough_rows


def count_parameters(problem: Problem, rank: int) -> int:
    return len(np.unique(problem.table[FREQUENCY])) * len(problem.outputs) * (rank + 1)


def add_correction(network: Graph, problem: Problem, rank: int) -> Graph:
    """Return `network` plus a correction of `rank`, fitted on the training rows of `problem`."""
    rows = problem.training
    frequency_index = [column.name for column in problem.inputs].index(FREQUENCY)
    x = problem.scale_columns(problem.inputs, rows)
    y = network.evaluate(x)
    components = np.linalg.eigh(np.atleast_2d(np.cov(y)))[1][:, ::-1][:, :rank].T
    # The regressors are projection @ y + offset: the constant 1, and the principal components.
    projection = np.vstack([np.zeros(len(y)), components])
    offset = np.r_[1, -components @ y.mean(axis=1)]
    regressors = projection @ y + offset[:, None]
    residuals = problem.scale_columns(problem.outputs, rows) - y
    frequencies, groups = np.unique(x[frequency_index], return_inverse=True)
    coefficients = np.array(
        [_fit_ridge(regressors[:, i], residuals[:, i]) for i in split_rows_by_group(groups)]
    )

    def compute_corrected_outputs(x: Node) -> Node:
        y = network(x)
        interpolated = _interpolate_steps(frequencies, coefficients, x[frequency_index])
        terms = interpolated * concat([affine(y, projection, offset)] * y.width)
        return y + affine(terms, np.kron(np.eye(y.width), np.ones(rank + 1)))

    return Graph.trace(compute_corrected_outputs, network.input.width)


def _fit_ridge(regressors: Array, residuals: Array) -> Array:
    """Return the flattened (outputs, regressors) coefficients; the arguments are (..., rows)."""
    gram = regressors @ regressors.T + L2_STRENGTH * np.eye(len(regressors))
    return np.linalg.solve(gram, regressors @ residuals.T).T.ravel()


def _interpolate_steps(knots: Array, values: Array, x: Node) -> Node:
    """Return a bounded sum of tanh steps in `x` that equals values[i] at the sorted knots[i]."""
    gains = STEP_STEEPNESS / np.diff(knots)
    offsets = -gains * (knots[1:] + knots[:-1]) / 2
    basis = np.column_stack([np.tanh(np.outer(knots, gains) + offsets), np.ones(len(knots))])
    heights = np.linalg.solve(basis, values).T
    return affine(affine(x, gains[:, None], offsets).apply("tanh"), heights[:, :-1], heights[:, -1])
