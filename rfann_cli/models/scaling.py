"""The scaling of inputs and outputs: on arrays for training, and as graph nodes for inference."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat, model_validator

from rfann_cli.data import waveforms
from rfann_cli.data.column_names import ColumnName
from rfann_cli.data.options import encode_text, is_text
from rfann_cli.data.table import Array, Table
from rfann_cli.graph import Node, concat
from rfann_cli.io.formatting import format_count
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.settings import Number, Settings, with_unit
from rfann_cli.utils.units import format_quantity

Transform = Literal["linear", "log", "asinh", "none"]
MIN_RELATIVE_MAGNITUDE = 1e-9  # of a column's peak; smaller values are not resolved
DISCRETE_TOLERANCE = 1e-6  # relative; a value that passed through single precision still exists
MIN_VALUE_COUNT = 10  # nonzero values that are needed to select an output's transform


class Scale(Settings):
    """One entry of the `scale:` section. A bare name is short for `{kind: name}`."""

    kind: Transform = "linear"
    """`log` suits positive values that span decades, `asinh` signed ones."""
    floor: Annotated[PositiveFloat, with_unit()] | None = None
    """The magnitude below which `asinh` is linear; by default it is taken from the data."""
    to: tuple[Number, Number] = (-1.0, 1.0)
    """The interval that the training rows are mapped onto."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        if self.to[0] >= self.to[1]:
            raise ValueError(f"`to` is {list(self.to)}; it needs its lower end first")
        return self


class Column(Settings):
    """A model's input or output: its name, unit, training range and scaling."""

    name: str
    unit: str = ""
    low: float
    high: float
    transform: Transform = "linear"
    floor: float = 1.0
    gain: float = 1.0
    offset: float = 0.0
    """scaled = transformed * gain + offset. A constant column has no gain."""
    integer: bool = False
    """Whether the input takes whole numbers only."""
    values: tuple[float, ...] = ()
    """The only values that the input takes, if they are listed: numbers, or codes of `options`."""
    options: tuple[str, ...] = ()
    """The options of a text input, whose value is a code: an index into them."""
    period: float | None = None
    """One turn, if the input is the phase of a complex quantity."""

    @classmethod
    def fit(cls, name: str, unit: str, values: Array, scale: Scale) -> Self:
        """Return the column that maps the training `values` as in `scale`. NaN is ignored."""
        values = values[~np.isnan(values)]
        if scale.kind == "log":
            check_positive(name, values)
        floor = (scale.floor or _estimate_asinh_floor(values)) if scale.kind == "asinh" else 1.0
        low, high = float(values.min()), float(values.max())
        column = cls(name=name, unit=unit, low=low, high=high, transform=scale.kind, floor=floor)
        if scale.kind == "none":
            return column
        bottom, top = column.apply_transform(np.array([low, high])).tolist()
        gain = (scale.to[1] - scale.to[0]) / (top - bottom) if top > bottom else 0.0
        offset = (sum(scale.to) - gain * (bottom + top)) / 2
        return column.model_copy(update={"gain": gain, "offset": offset})

    @property
    def is_discrete(self) -> bool:
        return self.integer or bool(self.values)

    def list_allowed_values(self) -> Array:
        """Return the values of a discrete input within its training range, in ascending order."""
        return np.array(self.values) if self.values else np.arange(self.low, self.high + 1)

    def round_to_allowed(self, values: Array) -> Array:
        """Return the nearest value that exists to each of `values`; it may be outside the range."""
        if not self.values:
            return np.round(values) if self.integer else values
        allowed = np.array(self.values)
        return np.asarray(allowed[np.searchsorted((allowed[1:] + allowed[:-1]) / 2, values)])

    def is_allowed(self, values: Array) -> Array:
        """Return whether each of `values` exists, to rounding. It may be outside the range."""
        nearest = self.round_to_allowed(values)
        return np.asarray(np.abs(values - nearest) <= DISCRETE_TOLERANCE * np.abs(nearest))

    def wrap(self, values: Array) -> Array:
        """Return a phase's `values` within half a turn of the middle of its range."""
        if not self.period:
            return values
        turns = np.round((values - (self.low + self.high) / 2) / self.period)
        return np.asarray(values - turns * self.period)

    def encode(self, values: ArrayLike) -> Array:
        """Return `values`, with the code of each option in place of its text."""
        array = np.asarray(values)
        if not self.options:
            return array
        # Codes are floats. An integer is a user's option, as pandas reads a column of 1 and 2.
        if not (is_text(array) or array.dtype.kind in "iu"):
            if ((array < -0.5) | (array > len(self.options) - 0.5)).any():
                raise RfannError(f"{self.name} is text; choose from {', '.join(self.options)}")
            return array
        try:
            return encode_text(array, self.options)[0]
        except ValueError as error:
            raise RfannError(f"{self.name}: {error}") from None

    def format_value(self, value: float) -> str:
        """Return `value` for a message: its option, or the number with its unit."""
        if self.options and value in range(len(self.options)):
            return self.options[int(value)]
        return format_quantity(value, self.unit)

    def apply_transform(self, values: Array) -> Array:
        match self.transform:
            case "log":
                return np.log(values)
            case "asinh":
                return np.arcsinh(values / self.floor)
        return values

    def scale(self, values: Array) -> Array:
        return self.apply_transform(values) * self.gain + self.offset

    def extend_range(self, values: Array) -> Self:
        """Return a copy with the same scaling, whose range also includes `values`."""
        low, high = min(self.low, np.nanmin(values)), max(self.high, np.nanmax(values))
        allowed = self.values and tuple(np.union1d(self.values, values).tolist())
        return self.model_copy(update={"low": float(low), "high": float(high), "values": allowed})

    @property
    def scaled_range(self) -> float:
        """The width of the scaled training range; for a constant column, the default of 2."""
        return float(np.ptp(self.scale(np.array([self.low, self.high])))) or 2.0


def fit_columns(
    training: Table, inputs: Sequence[str], outputs: Sequence[str], scales: Mapping[str, Scale]
) -> list[Column]:
    """Return the inputs, then the outputs, scaled as in `scales` or else as `training` suggests."""
    columns = []
    for name in [*inputs, *outputs]:
        values, unit = training[name], training.get_unit(name)
        select = _select_input_transform if name in inputs else _select_output_transform
        # A waveform that rests near zero does not span decades, and a circuit simulator tries
        # voltages of either sign on its way to a solution.
        is_linear = waveforms.INDEX_COLUMN in training or unit == "V" or ColumnName.parse(name).form
        kind = "linear" if is_linear else select(values[~np.isnan(values)])
        column = Column.fit(name, unit, values, scales.get(name) or Scale(kind=kind))
        if options := training.options.get(name):
            codes = tuple(np.unique(values).tolist())
            column = Column.fit(name, "", values, Scale())
            column = column.model_copy(update={"options": options, "values": codes})
        columns.append(column)
    return columns


def _select_input_transform(values: Array) -> Transform:
    """Select log for a positive input that spans a decade and was sampled logarithmically."""
    levels = np.unique(values)
    if not 0 < 10 * levels[0] <= levels[-1]:
        return "linear"
    return "log" if is_more_even_in_log(levels) else "linear"


def is_more_even_in_log(levels: Array) -> bool:
    """Whether sorted, distinct, positive `levels` are spaced by ratios rather than by steps."""
    return _compute_nonuniformity(np.log(levels)) < 0.75 * _compute_nonuniformity(levels)


def _compute_nonuniformity(levels: Array) -> float:
    """Return the standard deviation of normalized `levels` from a uniform grid on 0..1."""
    return float(np.std((levels - levels[0]) / np.ptp(levels) - np.linspace(0, 1, len(levels))))


def _select_output_transform(values: Array) -> Transform:
    """Select log or asinh if a linear scale would not resolve the lowest quartile of `values`."""
    magnitudes = np.abs(values[values != 0])
    if len(magnitudes) < MIN_VALUE_COUNT:
        return "linear"
    small, large = np.quantile(magnitudes, [0.25, 0.95])
    if values.min() > MIN_RELATIVE_MAGNITUDE * values.max() > 0:
        return "log" if large > 100 * small else "linear"
    return "asinh" if large > 1000 * small else "linear"


def check_positive(name: str, values: Array) -> None:
    if count := int(np.sum(values <= 0)):
        raise RfannError(
            f"{name} has {format_count(count, 'value')} <= 0, which log scaling cannot take; "
            f"use `scale: {{{name}: asinh}}`"
        )


def _estimate_asinh_floor(values: Array) -> float:
    """Return a magnitude that 95% of the nonzero `values` exceed, or one well above the noise."""
    magnitudes = np.abs(values[values != 0])
    if not len(magnitudes):
        return 1.0
    # Where one sign is rare and tiny, it is an instrument's noise around zero.
    minority = np.abs(min(values[values < 0], values[values > 0], key=len))
    noise = np.median(minority) if 0 < len(minority) < len(magnitudes) / 4 else 0.0
    noise_bound = 100 * noise if noise < 1e-5 * magnitudes.max() else 0.0
    resolution = MIN_RELATIVE_MAGNITUDE * magnitudes.max()
    return float(f"{max(np.quantile(magnitudes, 0.05), noise_bound, resolution):.1g}")


def scale_node(columns: Sequence[Column], x: Node) -> Node:
    """Return the node that scales `x`, whose rows are the `columns` in SI units."""
    x = _map_nonlinear_rows(columns, x, lambda c, row: (row / c.floor).apply(c.transform))
    return x * np.array([c.gain for c in columns]) + np.array([c.offset for c in columns])


def unscale_node(columns: Sequence[Column], y: Node) -> Node:
    """Return the node that inverts `scale_node` on `y`."""
    gains = np.array([1 / c.gain if c.gain else 0.0 for c in columns])
    offsets = [
        -c.offset / c.gain if c.gain else c.apply_transform(np.array(c.low)) for c in columns
    ]
    inverse = {"log": "exp", "asinh": "sinh"}
    y = y * gains + np.array(offsets)
    return _map_nonlinear_rows(columns, y, lambda c, row: row.apply(inverse[c.transform]) * c.floor)


def _map_nonlinear_rows(
    columns: Sequence[Column], x: Node, function: Callable[[Column, Node], Node]
) -> Node:
    """Apply `function` to the rows of `x` whose columns have a log or asinh transform."""
    is_nonlinear = [column.transform in ("log", "asinh") for column in columns]
    if not any(is_nonlinear):
        return x
    return concat(
        [function(c, x[row]) if is_nonlinear[row] else x[row] for row, c in enumerate(columns)]
    )
