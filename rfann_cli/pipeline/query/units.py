"""Checks that the plain numbers for a model's input are on the scale of that input's unit."""

import math

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.plain_numbers import lacks_prefix
from rfann_cli.io.value_parsing import parse_unit
from rfann_cli.models.column_units import format_range
from rfann_cli.models.scaling import Column
from rfann_cli.utils.units import format_quantity


def require_plausible_scale(column: Column, values: Array, remedy: str) -> None:
    """Raise ValueError if plain numbers that were taken as SI values seem to lack a prefix."""
    if lacks_prefix(values, column.low, column.high, column.unit):
        median = float(np.median(abs(values[values != 0])))
        raise ValueError(
            f"plain numbers for {column.name} read as about "
            f"{format_quantity(median, column.unit)}, far from the training range of "
            f"{format_range(column)}; {remedy}"
        )


def require_declared_scale(column: Column, values: Array, declared_unit: str) -> None:
    """Raise ValueError if `values`, converted from `declared_unit`, seem to be SI already."""
    factor = (parse_unit(declared_unit) or (1, ""))[0]
    peak, largest = float(abs(values).max()), max(abs(column.low), abs(column.high))
    if 0 < peak / factor < 2 * largest and peak < largest * math.sqrt(factor) < largest:
        raise ValueError(
            f"data.units gives {column.name} in {declared_unit}, but only as SI values do these "
            f"numbers suit the training range of {format_range(column)}; state the column's unit "
            f"in the file, as in '{column.name} [{column.unit}]'"
        )
