"""Detecting a plain number that is read as an SI value, but was meant with a prefix."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.table import Array
from rfann_cli.formula import Formula
from rfann_cli.formula.tree import COMPARISONS, Call, Name, Number, walk_tree
from rfann_cli.io.value_parsing import parse_unit
from rfann_cli.utils.units import format_quantity

_MAX_RATIO = math.sqrt(1000)
"""A value further than this from a range is nearer to the next SI prefix."""
_MIN_FRACTION_OF_PEAK = 1e-4
"""Replaces the smallest magnitude of a range that includes zero."""


def lacks_prefix(values: Array, low: float, high: float, unit: str) -> bool:
    """Return whether `values` are far from the range `low` to `high`, which is in the SI `unit`."""
    magnitudes = abs(values[values != 0])
    smallest, largest = sorted([abs(low), abs(high)])
    if not (len(magnitudes) and largest and unit and parse_unit(f"k{unit}")):
        return False
    if low <= 0 <= high:
        smallest = _MIN_FRACTION_OF_PEAK * largest
    return bool(
        np.median(magnitudes) > largest * _MAX_RATIO or magnitudes.max() < smallest / _MAX_RATIO
    )


def check_compared_numbers(
    formula: Formula, units: Mapping[str, str], values: Mapping[str, ArrayLike]
) -> None:
    """Raise ValueError for a comparison such as `w < 10` if `values["w"]` are near 10 um."""
    for node in walk_tree(formula.tree):
        if not (isinstance(node, Call) and node.function in COMPARISONS):
            continue
        match node.arguments:
            case (Name(name), Number(number, "")) | (Number(number, ""), Name(name)):
                column = np.asarray(values.get(name, ()))
                if not len(column := column[np.isfinite(column)]):
                    continue
                low, high, unit = column.min(), column.max(), units.get(name, "")
                if lacks_prefix(np.array([number]), low, high, unit):
                    raise ValueError(
                        f"in '{formula.text}', {number:g} means {number:g} {unit}, but {name} is "
                        f"{format_quantity(low, unit)} to {format_quantity(high, unit)}; "
                        "write the number with its unit"
                    )
