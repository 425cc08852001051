"""Continuing training from a stored model, without validating or testing on its training data.

A model stores no data rows, only a digest of each design that it was fitted or validated on.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.table import Array, Exclusion, Subset, Table
from rfann_cli.graph import Graph
from rfann_cli.io.formatting import format_count
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, check_positive
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log

SETTING_KEY = "train.start_from"
MAX_DIGEST_COUNT = 50_000  # more would enlarge the file, and a network cannot memorize so many
COMPARED_ROW_COUNT = 100
OUTPUT_TOLERANCE = 1e-2  # relative to an output's largest magnitude
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


def compute_design_digests(problem: Problem) -> Array:
    """Return the digests of the designs of `problem` and of its warm-start model.

    The result is empty if there are more than MAX_DIGEST_COUNT.
    """
    digests = np.unique(_hash_rows(problem.table, problem.group_columns))
    if problem.warm_start and (seen := problem.warm_start.training_info.design_digests) is not None:
        digests = np.union1d(digests, seen)
    return digests if len(digests) <= MAX_DIGEST_COUNT else digests[:0]


def find_seen_rows(model: Model, table: Table) -> Array:
    """Return a mask of the rows whose designs `model` was fitted or validated on."""
    names, digests = model.training_info.group_columns, model.training_info.design_digests
    if digests is None or not names or not all(name in table for name in names):
        return np.zeros(len(table), bool)
    return np.isin(_hash_rows(table, names), digests)


def exclude_seen_test_rows(table: Table, model: Model) -> Table:
    """Move test rows that `model` has seen to the training subset. A new split can produce them."""
    is_test = table.get_subsets() == Subset.TEST
    if (is_leaked := find_seen_rows(model, table) & is_test).any():
        # The split has already warned of designs that the user put in several subsets.
        designs = table.label_groups(model.training_info.group_columns)
        is_leaked &= ~np.isin(designs, designs[~is_test])
    if not is_leaked.any():
        return table
    row_count = int(is_leaked.sum())
    message = f"Left out {format_count(row_count, 'test row')} that the model was trained on."
    log.warning("%s", message)
    table = table.add_exclusion(Exclusion("seen_in_training", row_count, message))
    return replace(table, subsets=np.where(is_leaked, Subset.TRAINING, table.get_subsets()))


def prepare_warm_start(problem: Problem, model: Model) -> Problem:
    """Return `problem` with the scaling of `model`, and only unseen designs held out."""
    if model.training_info.design_digests is None:
        raise SettingError(SETTING_KEY, "that model has no record of its training designs")
    try:
        table = problem.table.recode_options(model.options)
    except RfannError as error:
        raise SettingError(SETTING_KEY, f"in that model, {error}") from None
    subsets = np.where(find_seen_rows(model, table), Subset.TRAINING, table.get_subsets())
    return replace(
        problem,
        table=replace(table, subsets=subsets),
        inputs=_reuse_scaling(problem.inputs, model.inputs, table),
        outputs=_reuse_scaling(problem.outputs, model.outputs, table),
        warm_start=model,
        constraints=tuple(each.recode_options(model.options) for each in problem.constraints),
    )


def load_warm_start_weights(network: Graph, problem: Problem) -> Graph:
    """Return `network` with the warm-start model's weights, if it then has the same outputs."""
    assert problem.warm_start
    stored_graph = problem.warm_start.graph
    if network.parameter_count == stored_graph.parameter_count:
        network = network.with_weights(stored_graph.weights)
        x = problem.training.to_matrix(c.name for c in problem.inputs)[:, :COMPARED_ROW_COUNT]
        expected = stored_graph.evaluate(x)
        errors = np.abs(problem.build_model(network).graph.evaluate(x) - expected)
        if np.all(errors.max(axis=1) <= OUTPUT_TOLERANCE * np.abs(expected).max(axis=1)):
            return network
    raise SettingError(
        SETTING_KEY, "that model has a different architecture; use its `model:` section"
    )


def _reuse_scaling(
    columns: tuple[Column, ...], stored_columns: tuple[Column, ...], rows: Table
) -> tuple[Column, ...]:
    """Return `stored_columns` with the ranges of `columns`, or raise if they are incompatible."""
    names, stored_names = (", ".join(c.name for c in each) for each in (columns, stored_columns))
    if names != stored_names:
        raise SettingError(SETTING_KEY, f"that model has the columns {stored_names}, not {names}")
    for column, stored in zip(columns, stored_columns, strict=True):
        if column.unit != stored.unit:
            message = f"that model has {stored.name} in the unit '{stored.unit}'"
            raise SettingError(SETTING_KEY, f"{message}, not '{column.unit}'")
        if not (stored.gain or stored.options) and (column.low, column.high) != (
            stored.low,
            stored.high,
        ):
            message = f"{stored.name} was constant in that model; train without this setting"
            raise SettingError(SETTING_KEY, message)
        if stored.transform == "log":
            check_positive(stored.name, rows[stored.name])
    return tuple(
        stored
        if stored.options
        else stored.model_copy(
            update=column.model_dump(include={"low", "high", "integer", "values"})
        )
        for column, stored in zip(columns, stored_columns, strict=True)
    )


def _hash_rows(table: Table, names: Sequence[str]) -> Array:
    """Return a 64-bit hash of the columns `names` for each row.

    Values are rounded to about ten digits, so that a unit conversion does not change the hash.
    """
    digests = np.zeros(len(table), np.uint64)
    for name in names:
        values = table[name] + 0.0  # turns -0.0 into 0.0
        bits = (values.view(np.uint64) + np.uint64(2**19)) >> np.uint64(20)
        digests = (digests ^ (digests >> np.uint64(29)) ^ bits) * _HASH_MULTIPLIER
    return digests
