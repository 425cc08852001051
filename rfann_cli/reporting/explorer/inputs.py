"""The page's controls: each input's unit, its choices and its initial value."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column
from rfann_cli.utils.units import format_quantity, to_si

MAX_CHOICE_COUNT = 30  # an integer input with more values has a slider
CANDIDATE_COUNT = 2000  # of the initial designs that are tried
_PREFIXES = ("", *"TGMkcmunpf")
_OTHER_SUFFIXES = ("%", "mil", "in", "inch")


def select_initial_point(model: Model, fixed_values: Mapping[str, float]) -> dict[str, float]:
    """Return round values near the center of the ranges that are in the domain, if some are."""
    fractions = np.random.default_rng(0).random((len(model.inputs), CANDIDATE_COUNT))
    fractions = 0.5 + (fractions - 0.5) * np.linspace(0, 1, CANDIDATE_COUNT)
    candidates = {
        column.name: np.full(CANDIDATE_COUNT, fixed_values[column.name])
        if column.name in fixed_values
        else _interpolate_range(column, row)
        for column, row in zip(model.inputs, fractions, strict=True)
    }
    index = model.is_in_domain(candidates).argmax()
    return {name: float(values[index]) for name, values in candidates.items()}


def serialize_input(column: Column, value: float, unit: str | None) -> dict[str, Any]:
    """Return the control of `column`, in `unit` or else with the SI prefix that suits its range."""
    if unit is None:
        magnitude = max(abs(column.low), abs(column.high))
        unit = format_quantity(magnitude, column.unit).partition(" ")[2] if column.unit else ""
    factors = _list_unit_factors(column.unit, unit)
    is_listed = column.values or (column.integer and column.high - column.low < MAX_CHOICE_COUNT)
    choices = column.list_allowed_values().tolist() if is_listed else []
    return {
        "name": column.name,
        "unit": unit,
        "siUnit": column.unit,
        "factor": factors.get(unit, 1.0),
        "unitFactors": list(factors.items()),
        "low": column.low,
        "high": column.high,
        "value": value,
        "isLog": column.transform == "log",
        "isInteger": column.integer,
        "isText": bool(column.options),
        "isFrequency": column.name == FREQUENCY,
        "choices": [{"value": each, "label": column.format_value(each)} for each in choices],
    }


def is_continuous(column: Column) -> bool:
    """Return whether `column` can be the axis of a plot."""
    return column.low < column.high and not column.is_discrete


def _interpolate_range(column: Column, fractions: Array) -> Array:
    """Return values at `fractions` of the range, rounded to a power of ten near 1% of it."""
    low, high = column.low, column.high
    is_log = column.transform == "log"
    values = low * (high / low) ** fractions if is_log else low + (high - low) * fractions
    if low < high:
        spans = values if is_log and high > 2 * low else np.full(len(values), high - low)
        digits = (2 - np.log10(spans).round()).astype(int).tolist()
        values = np.array([round(x, n) for x, n in zip(values.tolist(), digits, strict=True)])
    return column.round_to_allowed(values.clip(low, high))


def _list_unit_factors(si_unit: str, unit: str) -> dict[str, float]:
    """Return the factor to SI of each suffix that a typed value may have."""
    factors = {si_unit: 1.0}
    for suffix in (unit, *_OTHER_SUFFIXES, *_PREFIXES, *(p + si_unit for p in _PREFIXES)):
        with suppress(ValueError):
            factor, base_unit = to_si(suffix)
            if base_unit in ("", si_unit):
                factors[suffix] = factor
    return factors
