"""Resolving a goal's quantity: a column, figure or formula of a model. Failures are ValueError."""

import re
from typing import NamedTuple

from rfann_cli.data.column_names import ColumnName
from rfann_cli.design.goals import Goal, Interval
from rfann_cli.design.validation import require_spec_unit
from rfann_cli.formula.tree import Call
from rfann_cli.io.derived_outputs import resolve_outputs
from rfann_cli.models.base import Model
from rfann_cli.models.figures import create_model_resolver
from rfann_cli.models.scaling import Column
from rfann_cli.rf.figures import Quantity, Resolver
from rfann_cli.utils.errors import SettingError

_FORM_BY_FUNCTION = {"db": "db", "mag": "mag", "abs": "mag", "phase": "deg", "re": "re", "im": "im"}
_FORM_BY_UNIT = {"dB": "db", "deg": "deg"}
_POSITIVE_FIGURES = {"vswr": "S11", "return_loss": "S11", "insertion_loss": "S21"}
"""Figures whose limits are often given with the sign of an entry of S, with that entry."""


class NamedQuantity(NamedTuple):
    name: str
    """Its column's name, which shows its form, or else the formula."""
    quantity: Quantity


def resolve_quantity(goal: Goal, model: Model) -> NamedQuantity:
    """Return the real quantity that `goal` names. Its limit's unit selects a complex one's form."""
    resolver, text = create_model_resolver(model), goal.quantity.strip("| ")
    form = _FORM_BY_UNIT.get(goal.limits.unit if goal.limits else "dB", "mag")
    try:
        name, quantity = _resolve_name(resolver, _normalize_name(text, resolver), form)
    except (SettingError, ValueError) as error:
        if re.fullmatch(r"\w+", text):
            problem = error.problem if isinstance(error, SettingError) else str(error)
            raise ValueError(problem.replace("the data", "the model")) from error
        name, quantity = _resolve_formula(resolver, text, form)
    if goal.quantity.startswith("|") and name in (text, text.lower()):
        quantity = Quantity(Call("abs", (quantity.tree,)), quantity.unit)
        name = f"|{name}|"
    if goal.limits:
        _validate_limits(goal.limits, name, quantity.unit, model)
    return NamedQuantity(name, quantity)


def _normalize_name(name: str, resolver: Resolver) -> str:
    """Convert `dB(s11)` to `S11_db`. The name of an existing column is not changed."""
    if name in resolver.units or name in resolver.definitions.derive:
        return name
    if (call := re.fullmatch(r"(\w+)\((\w+)\)", name)) and call[1].lower() in _FORM_BY_FUNCTION:
        name = str(ColumnName(call[2], _FORM_BY_FUNCTION[call[1].lower()]))
    if name.lower() in _POSITIVE_FIGURES:
        return name.lower()
    return name.capitalize() if re.match(r"[syz]\d", name) else name


def _resolve_name(resolver: Resolver, name: str, form: str) -> NamedQuantity:
    has_magnitude = any(str(ColumnName(name, each)) in resolver.units for each in ("db", "mag"))
    if name not in resolver.units and (
        has_magnitude or ColumnName.parse(min(resolve_outputs(resolver, [name]))).is_complex_part
    ):
        name = name if ColumnName.parse(name).form else str(ColumnName(name, form))
    quantities = resolve_outputs(resolver, [name])
    if len(quantities) != 1:
        raise ValueError(f"{name} is several quantities; name one, such as {min(quantities)}")
    return NamedQuantity(*quantities.popitem())


def _resolve_formula(resolver: Resolver, text: str, form: str) -> NamedQuantity:
    quantity = resolver.resolve_formula(text)
    if not quantity.is_complex:
        return NamedQuantity(text, quantity)
    tree = Call("abs" if form == "mag" else form, (quantity.tree,))
    unit = {"db": "dB", "deg": "deg"}.get(form, quantity.unit)
    return NamedQuantity(str(ColumnName(f"({text})", form)), Quantity(tree, unit))


def _validate_limits(limits: Interval, name: str, unit: str, model: Model) -> None:
    """Raise ValueError unless `limits` suit the unit and the sign of the quantity `name`."""
    bounds, form = limits.finite_bounds, ColumnName.parse(name).form
    ranges = {column.name: (column.low, column.high) for column in model.inputs + model.outputs}
    low, high = ranges.get(name, (0, 0))  # a derived quantity has no training range
    unit = unit or ("ratio" if form == "mag" or name == "vswr" else "")
    require_spec_unit(Column(name=name, unit=unit, low=low, high=high), limits.unit)
    if name in _POSITIVE_FIGURES and name not in ranges and min(bounds) < 0:
        entry = _POSITIVE_FIGURES[name]
        raise ValueError(f"{name} is positive; remove the sign, or set the limit on {entry}")
    if (form == "mag" or name.startswith("|")) and min(bounds) < 0:
        raise ValueError(f"{name} is never negative; for decibels, write the unit dB")
    if form == "deg" and len(bounds) == 1 and abs(bounds[0]) > 180:
        raise ValueError(
            f"the limit {bounds[0]:g} deg is outside -180 to 180 deg; such a phase needs two limits"
        )
