"""What a column's unit, or without a unit its name, says about its quantity."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Table, varies_within_groups
from rfann_cli.data.tolerance import is_irregular

_CONDITION_UNITS = ("V", "A", "W", "dBm", "K", "degC")
_CONDITION_NAME = re.compile(
    r"v_?([gdsbcea]{1,2}\d?|sub|bias|in|tune|ctrl)?|bias|temp(erature)?|.+_dbm", re.IGNORECASE
)
_DIMENSION_UNITS = ("m", "F", "H", "ohm")
_DIMENSION_NAME = re.compile(
    r"[wlhsd]_?(\d+|[a-z])?|.*(width|length|height|gap|spacing|radius|diameter|thickness|turns).*",
    re.IGNORECASE,
)
_AXIS_NAME = re.compile(
    r"f|t|time|theta|phi|angle|az(imuth)?|el(evation)?|wavelength|lambda|power|p_?in", re.IGNORECASE
)
_CURRENT_NAME = re.compile(r"i_?([gdsbce]{1,2}|bias|in)", re.IGNORECASE)
_COUNT_NAME = re.compile(
    r"n_?([tfps]|\d)?|num\w+|m|mult(iplier)?|metal|layer|order|\w*_?count"
    r"|\w*(turns?|fingers?|layers|stages|sections|sides|cells|segments|vias|rows|columns|elements"
    r"|poles|taps)(_?(\d|p|s|pri|sec))?",
    re.IGNORECASE,
)
_MAX_UNNAMED_LEVELS = 8
_MAX_RADIANS = 6.3
_PERIOD_TOLERANCE = 1e-3  # pi is often written as 3.142


def is_frequency(table: Table, name: str) -> bool:
    return table.get_unit(name) == "Hz" or name.lower() in (FREQUENCY, "frequency")


def is_condition(table: Table, name: str) -> bool:
    """Whether the column is a frequency, bias, power or temperature."""
    return is_frequency(table, name) or _matches_quantity(
        table, name, _CONDITION_UNITS, _CONDITION_NAME
    )


def is_dimension(table: Table, name: str) -> bool:
    """Whether the column is a length or an element's value."""
    is_physical = _matches_quantity(table, name, _DIMENSION_UNITS, _DIMENSION_NAME)
    return is_physical and not is_axis(table, name)


def is_axis(table: Table, name: str) -> bool:
    """Whether the column is often swept, but may be a design parameter too, as an angle may."""
    return name.lower() == "wavelength" or _matches_quantity(
        table, name, ("s", "deg", "rad"), _AXIS_NAME
    )


def may_be_current(table: Table, name: str) -> bool:
    """Whether a unitless column is named like a current; `id` may be an inner diameter too."""
    return _matches_quantity(table, name, (), _CURRENT_NAME)


def find_integer_inputs(table: Table, inputs: Sequence[str]) -> list[str]:
    """Return the `inputs` that are counts or indices, which take whole numbers only.

    Whole values alone are no evidence, since a grid of widths has them too. The input must also be
    named like a count, or have a few consecutive values where another input is sampled at random.
    """
    levels = {name: np.unique(table[name]) for name in inputs if name not in table.options}
    is_sampled = any(is_irregular(each) and (each % 1).any() for each in levels.values())

    def is_count(name: str) -> bool:
        if table.get_unit(name) or (levels[name] % 1).any() or ColumnName.parse(name).form:
            return False
        if _COUNT_NAME.fullmatch(name):
            return True
        is_physical = any(test(table, name) for test in (is_condition, is_dimension, is_axis))
        is_consecutive = 1 <= np.ptp(levels[name]) < len(levels[name]) <= _MAX_UNNAMED_LEVELS
        return bool(is_sampled and is_consecutive and not is_physical)

    return list(filter(is_count, levels))


def find_period(table: Table, name: str) -> float | None:
    """Return one turn in the unit of the phase `name`; None if that is unknown or exceeded."""
    values, unit = table[name], table.get_unit(name) or name.rpartition("_")[2]
    if unit not in ("deg", "rad") and not name.endswith("_im"):
        unit = "deg" if np.ptp(values) > _MAX_RADIANS else ""
    period = {"deg": 360.0, "rad": 2 * np.pi}.get(unit)
    return period if period and np.ptp(values) <= period * (1 + _PERIOD_TOLERANCE) else None


def find_sweep_inputs(
    table: Table, inputs: Sequence[str], terminal_voltages: Collection[str] = ()
) -> list[str]:
    """Return the `inputs` of imported data that are operating conditions.

    They are those that the files sweep, other than dimensions, and the conditions that vary within
    a part. A single part's biases are not included, since nothing else is left to design.
    """
    swept = {name for name in table.swept if table.get_unit(name) not in _DIMENSION_UNITS}
    conditions = {n for n in inputs if n in terminal_voltages or is_condition(table, n)}
    part = table.label_groups(name for name in inputs if name not in swept | conditions)
    swept |= {
        name
        for name in conditions
        if (part.any() or is_frequency(table, name)) and varies_within_groups(table[name], part)
    }
    return [name for name in inputs if name in swept]


def _matches_quantity(
    table: Table, name: str, units: Collection[str], pattern: re.Pattern[str]
) -> bool:
    if name in table.options:
        return False
    unit = table.get_unit(name)
    return unit in units if unit else bool(pattern.fullmatch(name))
