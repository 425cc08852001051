"""A complex input, such as a load's reflection: two columns, in Cartesian or in polar form."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.column_names import ColumnName, find_complex_inputs
from rfann_cli.data.table import Array
from rfann_cli.models.scaling import Column
from rfann_cli.rf.conversions import pair_to_complex

FORM_PAIRS = (("re", "im"), ("mag", "deg"), ("db", "deg"))


def list_other_forms(columns: Sequence[Column]) -> list[Column]:
    """Return a column for each form in which the complex inputs may be given instead."""
    names = {column.name: column for column in columns}
    other_columns = []
    for quantity, (first, _) in find_complex_inputs(names).items():
        unit = "" if names[first].unit == "dB" else names[first].unit
        units = {"": unit, "re": unit, "im": unit, "mag": unit, "db": "dB", "deg": "deg"}
        for form, form_unit in units.items():
            if (name := str(ColumnName(quantity, form))) not in names:
                other_columns.append(Column(name=name, unit=form_unit, low=0, high=0))
    return other_columns


def list_form_pairs(quantity: str, own_pair: tuple[str, str]) -> list[tuple[str, str]]:
    """Return the pairs of columns that can give `quantity`, starting with `own_pair`."""
    pairs = ((f"{quantity}_{first}", f"{quantity}_{second}") for first, second in FORM_PAIRS)
    return list(dict.fromkeys([own_pair, *pairs]))


def list_query_names(input_names: Iterable[str], available: Collection[str]) -> list[str]:
    """Return `input_names`, with each complex input in the form that is `available`."""
    names = {name: name for name in input_names}
    for quantity, pair in find_complex_inputs(names).items():
        names |= dict(zip(pair, _find_available_pair(quantity, pair, available), strict=True))
    return list(names.values())


def convert_forms(columns: Sequence[Column], inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """Return those of `columns` that `inputs` gives in another form, or as complex numbers."""
    by_name = {column.name: column for column in columns}
    converted: dict[str, Array] = {}
    for quantity, pair in find_complex_inputs(by_name).items():
        if (available := _find_available_pair(quantity, pair, inputs)) != pair:
            values = _to_complex(available[0], *(np.asarray(inputs[name]) for name in available))
        elif quantity in inputs and not any(name in inputs for name in pair):
            values = np.asarray(inputs[quantity], complex)
        else:
            continue
        converted |= {name: _get_form(by_name[name], values) for name in pair}
    return converted


def _find_available_pair(
    quantity: str, pair: tuple[str, str], available: Collection[str]
) -> tuple[str, str]:
    """Return the first of `pair` and the other forms of `quantity` that is `available`."""
    candidates = list_form_pairs(quantity, pair)
    return next((each for each in candidates if all(name in available for name in each)), pair)


def _to_complex(first_name: str, first: Array, second: Array) -> Array:
    form = ColumnName.parse(first_name).form
    return pair_to_complex(first, second, {"re": "ri", "mag": "ma"}.get(form, form))


def _get_form(column: Column, values: Array) -> Array:
    match ColumnName.parse(column.name).form:
        case "re":
            return values.real
        case "im":
            return values.imag
        case "db":
            return np.asarray(20 * np.log10(np.abs(values)))
        case "mag":
            return np.asarray(np.abs(values))
    return column.wrap(np.angle(values, deg=column.period != 2 * np.pi))
