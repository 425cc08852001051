"""Parsing the values of `--at` into the axes of a grid of inputs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.options import encode_text
from rfann_cli.data.table import Array
from rfann_cli.io.labels import parse_label, resolve_column_name
from rfann_cli.io.value_parsing import parse_unit, scale_values
from rfann_cli.models.column_units import require_unit
from rfann_cli.models.scaling import Column
from rfann_cli.pipeline.query.units import require_plausible_scale
from rfann_cli.utils.errors import UsageError, format_suggestion
from rfann_cli.utils.units import parse_quantity

MAX_GRID_ROW_COUNT = 100_000_000
Axes = Mapping[str, ArrayLike] | Sequence[str]
"""Values by name, or texts such as `w=1.2mm`, `vds=1,2,5`, `metal=M5` and `freq=1GHz:10GHz:91`."""


def parse_axes(inputs: Sequence[Column], at: Axes) -> dict[str, Array]:
    """Return the SI values that `at` lists for each of the `inputs` that it names.

    The values of a text input are codes.
    """
    columns, axes = {column.name: column for column in inputs}, {}
    for argument in at:
        heading, _, text = (part.strip() for part in argument.partition("="))
        name = resolve_column_name(heading, columns)
        if name not in columns:
            raise UsageError(
                f"--at {argument}: the model has no such input; {format_suggestion(name, columns)}"
            )
        if name in axes:
            raise UsageError(f"--at {name} is given twice; list its values as {name}=1,2,5")
        try:
            with np.errstate(all="ignore"):
                factor = _get_factor(heading, columns[name])
                if columns[name].options:
                    texts = at[argument] if isinstance(at, Mapping) else text.split(",")
                    values: ArrayLike = encode_text(texts, columns[name].options)[0]
                elif isinstance(at, Mapping):
                    values = scale_values(np.asarray(at[argument], float), factor or 1)
                else:
                    values = _parse_values(text, columns[name], factor)
            axes[name] = np.asarray(values, float).ravel()
            if not np.isfinite(axes[name]).all():
                raise ValueError("its values must be finite")
        except ValueError as error:
            raise UsageError(f"--at {argument}: {error}") from error
        _check_row_count(math.prod(map(len, axes.values())))
    return axes


def _get_factor(heading: str, column: Column) -> float | None:
    """Return the factor to SI if `heading` states a unit, as `f_khz` does for the input `freq`."""
    if heading == column.name or not (heading_unit := parse_label(heading).unit):
        return None
    factor, unit = parse_unit(heading_unit) or (1, heading_unit)
    require_unit(column, unit)
    return factor


def _parse_values(text: str, column: Column, factor: float | None) -> ArrayLike:
    """Return the SI values of a list such as `1,2,5`, or of a sweep `START:STOP:POINTS`."""
    match text.split(":"):
        case [value_list]:
            return _parse_numbers(value_list.split(","), column, factor)
        case [start, stop, count] if count.strip().isdecimal() and int(count) > 0:
            _check_row_count(int(count))
            first, last = _parse_numbers([start, stop], column, factor)
            return np.linspace(first, last, int(count))
    raise ValueError("write a sweep as START:STOP:POINTS")


def _parse_numbers(texts: Sequence[str], column: Column, factor: float | None) -> list[float]:
    """Return the SI values. A unit applies to one number: in `1,2,5GHz`, two are plain."""
    quantities = [parse_quantity(text, column.unit) for text in texts]
    for _, unit in quantities:
        require_unit(column, unit)
    if factor:
        return [
            float(scale_values(np.array(value), 1 if unit else factor))
            for value, unit in quantities
        ]
    plain = np.array([value for value, unit in quantities if not unit])
    remedy = f"write each value with its unit, such as {column.unit} or a prefixed form of it"
    require_plausible_scale(column, plain[np.isfinite(plain)], remedy)
    return [value for value, _ in quantities]


def _check_row_count(row_count: int) -> None:
    if row_count > MAX_GRID_ROW_COUNT:
        raise UsageError(f"--at asks for {row_count:,} rows; the limit is {MAX_GRID_ROW_COUNT:,}")
