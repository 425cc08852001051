"""Which inputs are whole numbers, listed values or phases: from the config, or else the data."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import find_complex_inputs
from rfann_cli.data.quantities import find_integer_inputs, find_period
from rfann_cli.data.table import Array, Table
from rfann_cli.io.labels import resolve_column_name
from rfann_cli.models.constraints import Constraint, satisfies_constraints
from rfann_cli.models.scaling import Column
from rfann_cli.pipeline.config import Config
from rfann_cli.sampling import Input
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log

MAX_SEAM_RATIO = 1.5  # the gap at the ends of a phase's range, over the largest gap inside it


def check_declared_inputs(table: Table, config: Config) -> Table:
    """Return `table` with the config's codes for text. Raise if a row contradicts the config."""
    for key, entry in config.declared_inputs.items():
        if (name := resolve_column_name(key, table.columns)) not in table:
            continue
        if entry.is_fixed:
            if config.data:
                _check_fixed_input(table, name, key, entry)
            continue
        if bool(entry.options) != (name in table.options) and (entry.has_domain or entry.integer):
            kind = "text" if name in table.options else "numbers"
            raise SettingError(
                f"inputs.{key}", f"the data has {kind} in this column; correct either"
            )
        try:
            table = table.recode_options({name: entry.options} if entry.options else {})
        except RfannError as error:
            raise SettingError(f"inputs.{key}", f"in the data, {error}") from None
        if entry.integer or entry.values:
            values = tuple(entry.listed_values)
            column = Column(name=name, low=0, high=0, integer=entry.integer, values=values)
            levels = np.unique(table[name][~np.isnan(table[name])])
            if len(invalid := levels[~column.is_allowed(levels)]):
                raise SettingError(
                    f"inputs.{key}",
                    f"the data has {name} = {table.format_value(name, invalid[0], digits=10)}, "
                    "which this entry does not allow; correct it, or omit the rows with data.where",
                )
    return table


def _check_fixed_input(table: Table, name: str, key: str, entry: Input) -> None:
    """Raise if the column `name` has another value, since the model would average over them."""
    levels = np.unique(table[name][~np.isnan(table[name])])
    values = entry.convert_codes(levels, table.options.get(name, ()))
    if len(invalid := levels[~np.isclose(values, entry.listed_values[0], 1e-9, 0)]):
        raise SettingError(
            f"inputs.{key}",
            f"is fixed, but the data has {name} = {table.format_value(name, invalid[0], digits=10)}"
            "; select the rows with data.where, or remove the value to make it a model input",
        )


def set_input_types(columns: Sequence[Column], table: Table, config: Config) -> list[Column]:
    """Return the input `columns` with `integer`, `values` and `period` set."""
    names = [column.name for column in columns]
    entries = {resolve_column_name(k, names): v for k, v in config.declared_inputs.items()}
    integer_names = {name for name, entry in entries.items() if entry.integer}
    if config.data:
        declared = integer_names | {resolve_column_name(n, names) for n in config.continuous_inputs}
        if inferred := [name for name in find_integer_inputs(table, names) if name not in declared]:
            listing = ", ".join(inferred)
            log.info("Whole numbers only: %s. `integer: false` in an input changes that.", listing)
            integer_names.update(inferred)
    phases = {second for _, second in find_complex_inputs(names).values()}
    typed_columns = []
    for column in columns:
        name = column.name
        listed = entries[name].listed_values if name in entries else ()
        values = column.values or tuple(v for v in listed if column.low <= v <= column.high)
        column = column.model_copy(update={"integer": name in integer_names, "values": values})
        if name in phases and (period := find_period(table, name)):
            column = _close_circle(column, table[name], period)
        typed_columns.append(column)
    return typed_columns


def build_constraints(
    columns: Sequence[Column], table: Table, config: Config
) -> tuple[Constraint, ...]:
    """Return the config's constraints on the input `columns`, checked against their `table`."""
    fixed = {name: entry for name, entry in config.ranges.items() if entry.is_fixed}
    inputs: dict[str, Column | Input] = {**fixed, **{column.name: column for column in columns}}
    units = {name: each.unit for name, each in inputs.items()}
    options = {name: each.options for name, each in inputs.items() if each.options}
    constants = {name: entry.listed_values[0] for name, entry in fixed.items()}
    ranges = {column.name: (column.low, column.high) for column in columns}
    try:
        constraints = [
            Constraint.parse(text, units, options, constants, ranges) for text in config.constraints
        ]
    except ValueError as error:
        raise SettingError("constraints", str(error)) from None
    for constraint in constraints:
        holds = satisfies_constraints([constraint], table.columns)
        if not holds.any():
            raise SettingError(
                "constraints", f"no row satisfies '{constraint.text}'; check its units"
            )
        if not holds.all():
            log.warning(
                "%d of %d rows violate the constraint %s; the model is fitted to them too, "
                "but is not valid there",
                np.sum(~holds),
                len(holds),
                constraint.text,
            )
    return tuple(constraints)


def _close_circle(column: Column, phases: Array, period: float) -> Column:
    """Return a periodic `column`, whose range is a full turn if `phases` go all the way round."""
    levels = np.unique(phases)
    seam = period - np.ptp(levels)
    update = {"period": period}
    if seam <= MAX_SEAM_RATIO * np.diff(levels).max(initial=0):
        start = -period / 2 if levels[0] < 0 else 0.0
        is_standard = start <= levels[0] and levels[-1] <= start + period
        low = start if is_standard else float(levels[0])
        update |= {"low": low, "high": low + period}
    return column.model_copy(update=update)
