"""Selecting the columns and rows of a table that a model can be fitted to."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.column_names import (
    FREQUENCY,
    NOISE_COLUMNS,
    ColumnName,
    find_complex_inputs,
)
from rfann_cli.data.options import MAX_OPTION_COUNT
from rfann_cli.data.table import Array, Exclusion, Subset, Table
from rfann_cli.estimators.state_space.data import MAX_PORTS
from rfann_cli.io.formatting import format_count
from rfann_cli.io.labels import resolve_column_name
from rfann_cli.models.complex_inputs import convert_forms
from rfann_cli.models.scaling import Column
from rfann_cli.rf.ports import find_entries
from rfann_cli.utils.errors import RfannError, SettingError, format_suggestion
from rfann_cli.utils.progress import log

ROW_NUMBER = "data_row"
"""A column of each row's number in the data artifact, counted from 1, for use in messages."""
_MAX_UNCONVERGED_FRACTION = 0.1
_FORM_UNITS = {"db": "dB", "deg": "deg"}


def add_row_numbers(table: Table) -> Table:
    return table.assign({ROW_NUMBER: np.arange(1, len(table) + 1)})


def drop_row_numbers(table: Table) -> Table:
    return replace(table, file_ends=()).select(name for name in table.columns if name != ROW_NUMBER)


def resolve_input_names(names: Sequence[str], columns: Collection[str]) -> list[str]:
    """Return the column of each of the inputs `names`; for a complex one, its two columns."""
    resolved: list[str] = []
    for name in (resolve_column_name(name, columns) for name in names):
        resolved += [name] if name in columns else find_complex_inputs(columns).get(name, [name])
    return resolved


def require_columns(table: Table, names: Sequence[str], key: str) -> Table:
    """Return `table` with the columns `names`, which it may hold in another case or form.

    `key` is the setting that lists `names`, for the error message.
    """
    placeholders = [Column(name=name, low=0, high=0) for name in names]
    for name, values in convert_forms(placeholders, table.columns).items():
        table = table.assign(
            {name: values}, {name: _FORM_UNITS.get(ColumnName.parse(name).form, "")}
        )
    for name in names:
        if name in table:
            continue
        lowercase_name = resolve_column_name(name, table.columns).lower()
        matches = [
            column
            for column in table.columns
            if column.lower() == lowercase_name and column not in names
        ]
        if len(matches) != 1:
            raise SettingError(
                key, f"the data has no '{name}'; {format_suggestion(name, table.columns)}"
            )
        [source] = matches
        values = table.get_text(source) if source in table.options else table[source]
        table = table.assign({name: values}, {name: table.get_unit(source)})
        swept = tuple(name if column == source else column for column in table.swept)
        table = replace(table, swept=swept)
    return table


def exclude_unconverged_rows(table: Table, inputs: Sequence[str], outputs: Sequence[str]) -> Table:
    """Drop the simulated rows with a non-finite output, if they are a small fraction of all.

    A simulator may fail at a few points, and its user has no file from which to remove them.
    """
    values = table.to_matrix(outputs)
    is_unconverged = ~np.isfinite(values).all(axis=0) & ~np.isnan(values).all(axis=0)
    if _has_noise_outputs(outputs) or not 0 < is_unconverged.mean() <= _MAX_UNCONVERGED_FRACTION:
        return table
    rows = table.take(is_unconverged)
    message = (
        f"Left out {format_count(len(rows), 'simulated row')}, since an output is not finite; "
        f"the first is {describe_row(rows, 0, inputs)}."
    )
    log.warning("%s", message)
    exclusion = Exclusion("non_finite", len(rows), message, rows.select(inputs).columns)
    return table.take(~is_unconverged).add_exclusion(exclusion)


def select_complete_rows(table: Table, inputs: Sequence[str], outputs: Sequence[str]) -> Table:
    """Drop the rows with none of `outputs`, such as DC rows among S-parameters; check the rest."""
    if text_outputs := [name for name in outputs if name in table.options]:
        raise SettingError("outputs", f"{text_outputs[0]} holds text, and outputs are numbers")
    for name in table.options.keys() & set(inputs):
        if (option_count := len(table.options[name])) > MAX_OPTION_COUNT:
            raise SettingError(
                "inputs",
                f"{name} has {option_count:,} text options, and the limit is {MAX_OPTION_COUNT}; "
                "if it is a label, remove it from the inputs",
            )
        _warn_of_case_variants(name, table.options[name])
    _check_port_count(outputs)
    has_output = np.any([~np.isnan(table[name]) for name in outputs], axis=0)
    if not has_output.all():
        table = record_dropped_rows(table.take(has_output), table, has_output, inputs, outputs)
    # Noise parameters are measured at frequencies of their own, so a row may lack other outputs.
    required_names = inputs if _has_noise_outputs(outputs) else [*inputs, *outputs]
    for name in required_names:
        if len(rows := np.flatnonzero(~np.isfinite(table[name]))):
            raise RfannError(
                f"column {name} is missing or not finite in {len(rows)} of {len(table)} rows; "
                f"the first is {describe_row(table, int(rows[0]), inputs)}. "
                "Omit them with data.where or data.exclude, or omit the column"
            )
    if not np.any(table.get_subsets() != Subset.TEST):
        raise RfannError("the data has no rows to train on")
    return table


def record_dropped_rows(
    table: Table, all_rows: Table, is_selected: Array, inputs: Sequence[str], outputs: Sequence[str]
) -> Table:
    """Add to `table` an exclusion for each cause for which rows of `all_rows` are not selected.

    A row is of another kind if it has other independent variables than the selected rows, as a DC
    row lacks `freq`, or if either is a row of noise parameters. Any other row has missing values.
    """
    is_other_kind = np.full(len(all_rows), bool(set(NOISE_COLUMNS) & set(outputs)))
    for name in all_rows.columns.keys() & {*inputs, *all_rows.swept, FREQUENCY, *NOISE_COLUMNS}:
        has_value = ~np.isnan(all_rows[name])
        is_other_kind |= ~np.isin(has_value, has_value[is_selected])
    names = [name for name in inputs if name in all_rows]
    if len(rows := all_rows.take(~is_selected & is_other_kind)):
        message = f"Left out {format_count(len(rows), 'row')} of another kind, without the outputs."
        log.info("%s", message)
        table = table.add_exclusion(Exclusion("other_kind", len(rows), message))
    if len(rows := all_rows.take(~is_selected & ~is_other_kind)):
        message = (
            f"Left out {format_count(len(rows), 'row')} with none of the outputs; "
            f"the first is {describe_row(rows, 0, names)}."
        )
        log.warning("%s", message)
        points = rows.select(names).columns
        table = table.add_exclusion(Exclusion("no_outputs", len(rows), message, points))
    return table


def describe_row(table: Table, index: int, names: Sequence[str]) -> str:
    """Return the number of row `index` in the data, with its values in the columns `names`."""
    return f"row {table[ROW_NUMBER][index]:.0f} ({format_values(table, index, names)})"


def _warn_of_case_variants(name: str, options: Sequence[str]) -> None:
    first_spellings: dict[str, str] = {}
    for option in options:
        if (first := first_spellings.setdefault(option.casefold(), option)) != option:
            log.warning(
                "%s has the separate options %r and %r; if they are one, correct the data",
                name,
                first,
                option,
            )


def _check_port_count(outputs: Sequence[str]) -> None:
    """Count the ports that `outputs` involve, so that a few entries of a larger network pass."""
    entries = (index for letter in "SYZ" for index in find_entries(outputs, letter).values())
    if (port_count := len({port for entry in entries for port in entry})) > MAX_PORTS:
        raise SettingError(
            "outputs",
            f"these involve {port_count} ports, and a model has at most {MAX_PORTS}; "
            "list the entries that you need, or export fewer ports",
        )


def format_values(table: Table, index: int, names: Sequence[str]) -> str:
    return ", ".join(f"{name}={table.format_value(name, table[name][index])}" for name in names)


def _has_noise_outputs(outputs: Sequence[str]) -> bool:
    return set(NOISE_COLUMNS) <= set(outputs)
