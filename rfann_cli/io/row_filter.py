"""The `data.where` setting: a condition that selects rows."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import has_complex_parts
from rfann_cli.data.table import Array, Table
from rfann_cli.formula import Formula
from rfann_cli.formula.formula import CONSTANTS
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.io.plain_numbers import check_compared_numbers
from rfann_cli.rf.figures import Definitions
from rfann_cli.utils.errors import SettingError


def list_condition_names(conditions: Sequence[str]) -> list[str]:
    """Return the names that `conditions` read. Raises ValueError if one is not a condition."""
    return [name for text in conditions for name in Formula.parse_condition(text).names]


def select_rows(table: Table, conditions: Sequence[str], definitions: Definitions) -> Array:
    """Return the mask of the rows that satisfy all `conditions`.

    A row that lacks a column, as a DC row lacks `freq`, is not subject to a condition on it.
    """
    is_selected = np.ones(len(table), bool)
    for text in conditions:
        try:
            is_selected &= _evaluate_condition(table, Formula.parse_condition(text), definitions)
        except ValueError as error:
            raise SettingError("data.where", str(error)) from None
        if not is_selected.any():
            raise SettingError("data.where", f"no row remains after '{text}'; check its units")
    return is_selected


def _evaluate_condition(table: Table, formula: Formula, definitions: Definitions) -> Array:
    formula = formula.encode_text(table.options)
    for name in formula.names:
        if name not in table and name not in CONSTANTS:
            try:
                table, names = derive_outputs(table, [name], definitions)
            except SettingError as error:
                raise ValueError(error.problem) from None
            if name not in table and not has_complex_parts(table, name):
                raise ValueError(f"{name} is several quantities; name one, such as {names[0]}")
    variables = {
        name: table.get_complex(name) for name in formula.names if has_complex_parts(table, name)
    }
    variables |= table.columns
    formula.check_names(variables)
    units = {name: table.get_unit(name) for name in table.columns}
    formula.check_units(units)
    check_compared_numbers(formula, units, table.columns)
    is_absent = np.any(
        [np.isnan(variables[name]) for name in formula.names if name in variables], axis=0
    )
    return np.asarray(formula.evaluate(variables) | is_absent)
