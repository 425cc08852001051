"""Columns that are unpredictable without being inputs, such as a solver's statistics."""

import re
from collections.abc import Sequence
from itertools import groupby

from rfann_cli.data.table import Table
from rfann_cli.io.inference import dependence

_STATISTIC_NAME = re.compile(
    r"(?i)((n|num|adaptive)[ _]?)?(passes|tets|tetrahedra|mesh[ _]?(cells|elements)|unknowns|dofs?)"
    r"|(solver?|solution|sim(ulation)?|cpu|wall|run)[ _]?time|(peak[ _]?)?(memory|ram)"
)
_MAX_EXAMINED_OUTPUTS = 8
_MAX_RESIDUAL_RATIO = 0.7
"""A relevant input reduces an output's unexplained variance to at most this fraction."""
_ROUNDING_VARIANCE = 1e-12


def find_solver_statistics(
    table: Table, names: Sequence[str], replicated: Sequence[str]
) -> list[str]:
    """Return the `names` of solver statistics, except those on a full grid with `replicated`."""
    statistics = list(filter(_STATISTIC_NAME.fullmatch, names))
    others = [name for name in replicated if name not in statistics]
    return [
        name
        for name in statistics
        if not others
        or table.count_groups([*others, name])
        < table.count_groups(others) * table.count_groups([name])
    ]


def find_irrelevant_inputs(
    table: Table, declared: Sequence[str], inputs: Sequence[str], names: Sequence[str]
) -> list[str]:
    """Return the `inputs` that distinguish no further rows and do not help to predict an output.

    `names` are the inputs and outputs in the file's order. A regression can miss a weak input, so
    inputs that are adjacent to a necessary one are not tested.
    """
    runs = [list(run) for is_input, run in groupby(names, inputs.__contains__) if is_input]
    if len(runs) < 2:
        return []
    necessary = [*declared, *runs.pop(0)]
    group_count = table.count_groups([*declared, *inputs])
    while runs and table.count_groups(necessary) < group_count:
        necessary += runs.pop(0)
    outputs = [name for name in names if name not in inputs][:_MAX_EXAMINED_OUTPUTS]
    sample = table.take(dependence.sample_rows(len(table)))
    predictors = [*declared, *inputs]
    return [
        name for run in runs for name in run if not _is_relevant(sample, name, predictors, outputs)
    ]


def _is_relevant(table: Table, name: str, inputs: list[str], outputs: list[str]) -> bool:
    """Whether any of `outputs` is predicted clearly worse by `inputs` without the column `name`."""

    def compute_residual(output: str, predictors: list[str]) -> float:
        columns = [table[predictor] for predictor in predictors]
        return 1 - dependence.compute_explained_variance(table[output], columns)

    others = [other for other in inputs if other != name]
    return any(
        compute_residual(output, [name, *others]) + _ROUNDING_VARIANCE
        < _MAX_RESIDUAL_RATIO * compute_residual(output, others)
        for output in outputs
    )
