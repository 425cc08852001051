"""One input of a config: its range or values, and their mapping to the unit interval."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from rfann_cli.data.arrays import generate_points
from rfann_cli.data.options import Options, recode, sort_options
from rfann_cli.data.table import Array
from rfann_cli.models.constraints import Constraint
from rfann_cli.sampling.quantities import convert_entry_to_si
from rfann_cli.utils.settings import KeyedError, Names, Settings

Points = int | tuple[float, ...]
"""A number of points, or their values."""


class Input(Settings):
    """One entry of `inputs:`. `[low, high]` is short for a range, and a number for a value."""

    range: tuple[float, float] | None = None
    """The range of use, `[low, high]`. Test designs stay inside it."""
    unit: str = ""
    """The unit of bare numbers in this entry. A value such as `1 GHz` brings its own."""
    margin: tuple[float, float] = (0.0, 0.0)
    """Extension of the range for training: one amount or `[below, above]`, or as `5%`."""
    sweep: Points | None = None
    """Sweep this input within every design: a number of points, or a list of them."""
    levels: Points | None = None
    """This input's points in a grid: a number of them, or a list for a non-uniform grid."""
    log: bool = False
    """Space the points uniformly in the logarithm."""
    integer: bool = False
    """Take whole numbers only. With `data`, the default is inferred from the column."""
    values: Annotated[tuple[float, ...] | tuple[str, ...], Field(min_length=1)] | None = None
    """The only values that this input can take, in place of a range: numbers, or text options."""
    value: float | str | None = None
    """A fixed value, in place of a range: it goes to the simulator but not into the model."""

    @model_validator(mode="before")
    @classmethod
    def _normalize_entry(cls, entry: Any) -> Any:
        if isinstance(entry, list | tuple):
            is_words = entry and all(isinstance(item, str) and item[:1].isalpha() for item in entry)
            entry = {"values" if is_words else "range": entry}
        elif not isinstance(entry, dict):
            entry = {"value": entry}
        entry = {key: value for key, value in entry.items() if value is not None}
        return convert_entry_to_si(entry)

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if [self.range, self.values, self.value].count(None) < 2:
            raise ValueError("give one of range, values and value, as in {range: [1, 2]}")
        if self.sweep and self.levels:
            raise KeyedError("levels", "a swept input takes its points from sweep")
        if self.range:
            self._validate_range(*self.range)
            return self
        for key in ("margin", "sweep", "levels", "log"):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise KeyedError(key, "needs a range; to sweep listed values, write sweep: [...]")
        if self.integer and any(value % 1 for value in self.listed_values):
            raise KeyedError("integer", "is true, but a listed value is not a whole number")
        return self

    def _validate_range(self, low: float, high: float) -> None:
        if low >= high:
            raise KeyedError(
                "range", f"must be [low, high] with low below high, not [{low:g}, {high:g}]"
            )
        if min(self.margin) < 0:
            raise KeyedError(
                "margin", f"is added on each side and cannot be negative, not {min(self.margin):g}"
            )
        lowest, highest = self.training_range
        if not math.isfinite(highest - lowest):
            raise KeyedError("range", "is too wide for floating-point numbers")
        if self.log and lowest <= 0:
            raise KeyedError(
                "log", f"needs a range above zero, but with its margin it starts at {lowest:g}"
            )
        if self.integer and (low % 1 or high % 1):
            raise KeyedError(
                "integer", f"needs integer bounds in SI units, not [{low:g}, {high:g}]"
            )
        for key, points in (("sweep", self.sweep), ("levels", self.levels)):
            if isinstance(points, tuple):
                if not any(low <= point <= high for point in points):
                    raise KeyedError(key, f"has no point inside the range, [{low:g}, {high:g}]")
                if min(points) < lowest or max(points) > highest:
                    raise KeyedError(
                        key, f"has points outside the range and margin, [{lowest:g}, {highest:g}]"
                    )

    @property
    def is_fixed(self) -> bool:
        return self.value is not None

    @property
    def has_domain(self) -> bool:
        """Whether it can be sampled. Otherwise it only describes a column of `data`."""
        return bool(self.range or self.listed_values)

    @property
    def options(self) -> Options:
        """The sorted options of a text input. Elsewhere an option is its index among these."""
        return sort_options(item for item in self.values or [self.value] if isinstance(item, str))

    @property
    def listed_values(self) -> list[float]:
        """The `values` or `value` in ascending order, as codes if they are text."""
        items = range(len(self.options)) or self.values or [self.value]
        return sorted({float(item) for item in items if item is not None})

    @property
    def training_range(self) -> tuple[float, float]:
        """The range of use with its margins."""
        if self.range is None:
            return self.listed_values[0], self.listed_values[-1]
        low, high = (
            _remove_rounding_error(self.range[0] - self.margin[0]),
            _remove_rounding_error(self.range[1] + self.margin[1]),
        )
        return (math.ceil(low), math.floor(high)) if self.integer else (low, high)

    @property
    def value_count(self) -> float:
        """The number of possible values; infinite for a continuous input."""
        if self.range is None:
            return len(self.listed_values)
        low, high = self.training_range
        return high - low + 1 if self.integer else math.inf

    def remove_margins(self) -> Self:
        """Return a copy with zero margins, from which test designs are drawn."""
        return self.model_copy(update={"margin": (0.0, 0.0)})

    def _is_in_training_range(self, values: Array) -> Array:
        low, high = self.training_range
        return (low <= values) & (values <= high)

    def is_allowed(self, values: Array) -> Array:
        """Return, for each of `values`, whether this input can take it."""
        if self.range is None:
            return np.isin(values, self.listed_values)
        return self._is_in_training_range(values) & ~(self.integer & (values % 1 != 0))

    def convert_codes(self, codes: Array, source: Options) -> Array:
        """Return this input's code for each of the `codes` of `source`; NaN where it has none."""
        if source == self.options:
            return codes
        if not (source and self.options):
            return np.full(len(codes), np.nan)
        shared = tuple(option if option in self.options else "" for option in source)
        return recode(codes, shared, self.options)

    def from_unit_interval(self, fractions: Array) -> Array:
        """Map [0, 1] onto the training range. Each discrete value has its own subinterval."""
        if self.range is None:
            indices = np.clip(fractions * self.value_count, 0, self.value_count - 1)
            return np.array(self.listed_values)[indices.astype(int)]
        start, stop = self._compute_mapping_bounds()
        values = start + fractions * (stop - start)
        values = np.exp(values) if self.log else values
        values = np.select([fractions <= 0, fractions >= 1], self.training_range, values)
        if self.integer:
            values = np.floor(values + 0.5)
        low, high = self.training_range
        return np.clip(values, low, high)

    def to_unit_interval(self, values: Array) -> Array:
        """Invert `from_unit_interval`; a discrete value maps to the middle of its subinterval."""
        if self.range is None:
            midpoints = (np.arange(self.value_count) + 0.5) / self.value_count
            return np.interp(values, self.listed_values, midpoints)
        start, stop = self._compute_mapping_bounds()
        return ((np.log(values) if self.log else values) - start) / (stop - start)

    def _compute_mapping_bounds(self) -> tuple[float, float]:
        """Return the values that 0 and 1 map to, before exponentiation and rounding."""
        low, high = self.training_range
        low, high = (low - 0.5, high + 0.5) if self.integer else (low, high)
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def generate_levels(self, points: Points) -> Array:
        """Return the listed `points` within the training range, or that many that span it."""
        if self.range is None:
            return np.array(self.listed_values)
        low, high = self.training_range
        if isinstance(points, tuple):
            return np.unique(np.extract(self._is_in_training_range(np.array(points)), points))
        levels = generate_points(low, high, points, self.log)
        if self.integer:
            return np.unique(levels.round())
        if not self.log:
            levels[np.abs(levels) < (high - low) * 1e-14] = 0  # rounding error at a zero crossing
        return np.unique(
            np.clip([_remove_rounding_error(level) for level in levels.tolist()], low, high)
        )


def _remove_rounding_error(value: float) -> float:
    """Round to 14 significant digits, so that a point shared by two grids has one cache key."""
    return float(f"{value:.14g}")


def parse_constraints(texts: Iterable[str], inputs: Mapping[str, Input]) -> tuple[Constraint, ...]:
    """Return the constraints `texts` on `inputs`. Raises ValueError if one is invalid."""
    units = {name: input.unit for name, input in inputs.items()}
    options = {name: input.options for name, input in inputs.items() if input.options}
    constants = {name: input.listed_values[0] for name, input in inputs.items() if input.is_fixed}
    ranges = {name: input.training_range for name, input in inputs.items()}
    return tuple(Constraint.parse(text, units, options, constants, ranges) for text in texts)


Inputs = Annotated[
    Annotated[dict[str, Input], Tag("(ranges)")] | Annotated[Names, Tag("(names)")],
    Discriminator(lambda section: "(ranges)" if isinstance(section, dict) else "(names)"),
]
