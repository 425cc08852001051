"""Classifying the columns of a table as inputs, outputs or neither."""

from collections.abc import Container, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, is_network_column
from rfann_cli.data.table import Array, Table
from rfann_cli.io.inference.counters import is_counter_name
from rfann_cli.io.inference.dependence import compute_correlations
from rfann_cli.io.inference.inputs import infer_inputs
from rfann_cli.io.source_file import SourceFile

_MAX_EXAMINED_ROWS = 200_000


class ColumnClassification(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    guesses: dict[str, str]
    """The evidence for each input that no file declares."""
    ignored: dict[str, str]
    """The reason for each column that varies, but is neither input nor output."""


def is_varying(values: Array) -> bool:
    return bool(np.fmax.reduce(values) > np.fmin.reduce(values))


def find_repeated_rows(table: Table, names: Iterable[str]) -> Array:
    """Return a mask of the rows that equal the previous row in the columns `names`."""
    is_repeated = np.arange(len(table)) > 0
    for name in names:
        is_repeated[1:] &= table[name][1:] == table[name][:-1]
    return is_repeated


def classify_columns(table: Table, sources: Sequence[SourceFile]) -> ColumnClassification:
    """Classify the varying columns by what `sources` declare, and otherwise by their values."""
    variables = dict.fromkeys(name for source in sources for name in source.declared_inputs)
    declared = dict.fromkeys(name for source in sources for name in source.parameters) | variables
    varying = dict.fromkeys(name for name in table.columns if is_varying(table[name]))
    if any(map(is_network_column, varying)):
        declared[FREQUENCY] = None
    candidates = [name for name in declared if name in varying]
    # Text after the last number is more likely a result or a remark than an input.
    trailing = takewhile(table.options.__contains__, reversed(list(table.columns)))
    trailing_text = [name for name in trailing if name in varying and name not in declared]
    undeclared = [name for name in varying if name not in declared and name not in trailing_text]
    guesses: dict[str, str] = {}
    ignored: dict[str, str] = {}
    if curves := _find_xy_pairs(undeclared):
        abscissa = next(iter(curves))
        candidates.append(abscissa)
        for x, y in list(curves.items())[1:]:
            if np.array_equal(table[x], table[abscissa], equal_nan=True):
                ignored[x] = f"a copy of {abscissa}"
            else:
                ignored[x] = ignored[y] = f"a curve that is not sampled at {abscissa}"
    elif not variables or not _has_innermost_sweep(table, candidates, variables):
        labels = [name for name in candidates if name in table.swept and is_counter_name(name)]
        candidates = [name for name in candidates if name not in labels]
        guesses, ignored = infer_inputs(table, candidates, [*labels, *undeclared])
        candidates += guesses
    for name in trailing_text:
        if table.count_groups([*candidates, name]) > table.count_groups(candidates):
            candidates.append(name)
            guesses[name] = "text that distinguishes rows"
    metadata = {name for source in sources for name in source.metadata_names}
    metadata |= {name for name in candidates if name in declared and is_counter_name(name)}
    parameters = [name for name in candidates if name != FREQUENCY]
    ignored |= _find_redundant_inputs(table, parameters, metadata, variables)
    inputs = [name for name in parameters if name not in ignored]
    if FREQUENCY in candidates:
        inputs.append(FREQUENCY)
    unused_text = [name for name in varying if name in table.options and name not in candidates]
    ignored = dict.fromkeys(unused_text, "text, which may be an input or a label") | ignored
    classified = {*candidates, *ignored}
    outputs = [name for name in varying if name not in classified]
    return ColumnClassification(
        inputs, outputs, {n: guesses[n] for n in inputs if n in guesses}, ignored
    )


def _find_xy_pairs(names: list[str]) -> dict[str, str]:
    """Map each X column to its Y column, if `names` are only such pairs, as ViVA exports them."""
    pairs = dict(zip(names[::2], names[1::2], strict=False))
    are_pairs = all(x.endswith(" X") and y == f"{x[:-1]}Y" for x, y in pairs.items())
    return pairs if are_pairs and len(names) % 2 == 0 else {}


def _has_innermost_sweep(table: Table, inputs: list[str], variables: Container[str]) -> bool:
    """Return whether `inputs` distinguish most adjacent rows, other than by a row counter."""
    if any(is_counter_name(name) for name in table.swept if name in variables):
        return False
    return bool(find_repeated_rows(table, inputs).mean() < 0.5)


def _find_redundant_inputs(
    table: Table, names: list[str], metadata: set[str], variables: Container[str]
) -> dict[str, str]:
    """Return the reason for each of `names` that the others make unnecessary as an input.

    A name in `metadata` is needed only if it distinguishes designs. `variables` are the files'
    declared independent variables.
    """
    if not names:
        return {}
    design_rows = np.flatnonzero(~find_repeated_rows(table, names))[:_MAX_EXAMINED_ROWS]
    designs = table.select(names).take(design_rows)
    redundant = _find_linear_copies(designs, [name for name in names if name not in metadata])
    device_names = [n for n in names if not (n in metadata or n in redundant or n in variables)]
    for name in filter(metadata.__contains__, names):
        if name in variables:
            others = [other for other in names if other not in redundant and other != name]
        else:
            others = device_names
        if designs.count_groups([*others, name]) > designs.count_groups(others):
            device_names.append(name)
        else:
            redundant[name] = "not needed to identify the designs"
    return redundant


def _find_linear_copies(table: Table, names: list[str]) -> dict[str, str]:
    """Return the columns that are linear functions of an earlier one, as derived dimensions are."""
    names = [n for n in names if np.isfinite(table[n]).all() and len(np.unique(table[n])) > 2]
    if not names:
        return {}
    columns = table.to_matrix(names)
    # Copies correlate equally with a random probe, which saves comparing all pairs of columns.
    probe = np.random.default_rng(0).normal(size=(1, len(table)))
    signatures = abs(compute_correlations(columns, probe)[:, 0])
    copies = {}
    for index, name in enumerate(names):
        for other in np.flatnonzero(abs(signatures[:index] - signatures[index]) < 2e-5):
            if abs(compute_correlations(columns[[index]], columns[[other]]).item()) > 1 - 1e-10:
                copies[name] = f"a linear function of {names[other]}"
                break
    return copies
