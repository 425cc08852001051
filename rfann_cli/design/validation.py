"""Checking the input names, units and values of a spec against a model. Failures are ValueError."""

import numpy as np

from rfann_cli.models.base import RANGE_TOLERANCE, Model
from rfann_cli.models.column_units import format_range, require_unit
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import format_suggestion
from rfann_cli.utils.units import format_quantity

_UNIT_BY_SUFFIX = {"db": "dB", "dbi": "dBi", "dbm": "dBm", "deg": "deg"}
_MAX_FRACTION = 2  # a column with larger values is not a fraction, and may be in percent


def get_input_column(model: Model, name: str) -> Column:
    """Return the input of `model` that is called `name`."""
    if name not in model.input_names:
        raise ValueError(
            f"the model has no input '{name}'; {format_suggestion(name, model.input_names)}"
        )
    return model.inputs[model.input_names.index(name)]


def require_spec_unit(column: Column, unit: str) -> None:
    """Check `unit` against `column`, allowing the notations of a data sheet.

    These are a unit that ends the column's name (`gain_db`), dB for dBi, and % for a fraction.
    """
    column_unit = column.unit or _UNIT_BY_SUFFIX.get(column.name.rpartition("_")[2].lower(), "")
    is_fraction = column_unit in ("", "ratio") and max(-column.low, column.high) <= _MAX_FRACTION
    if not ((unit == "%" and is_fraction) or (unit, column_unit) == ("dB", "dBi")):
        require_unit(column.model_copy(update={"unit": column_unit}), unit)


def require_in_range(column: Column, value: float, unit: str) -> None:
    """Check that `value`, in the SI unit `unit`, is in the range of the input `column`."""
    require_spec_unit(column, unit)
    tolerance = RANGE_TOLERANCE * max(abs(column.low), abs(column.high))
    nearest = column.round_to_allowed(np.array(value))
    if (
        not column.low - tolerance <= value <= column.high + tolerance
        or abs(value - nearest) > tolerance
    ):
        text = format_quantity(value, column.unit, 6)
        raise ValueError(
            f"{column.name} = {text} is outside the input's range, {format_range(column)}"
        )
