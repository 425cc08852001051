"""The design space: the inputs that an optimizer may change, normalized to the unit cube."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rfann_cli.data.table import Array

_RESOLUTION = 2e-5  # of a range


@dataclass(frozen=True)
class DesignVariable:
    """One design variable, whose normalized coordinate runs from 0 at `low` to 1 at `high`."""

    index: int
    """The index among the model's inputs."""
    low: float
    high: float
    is_logarithmic: bool = False
    is_integer: bool = False
    allowed_values: tuple[float, ...] = ()
    """Empty unless the variable is restricted to a list of values."""
    is_categorical: bool = False
    """Whether its values are codes of text options, between which there is nothing."""

    @property
    def is_discrete(self) -> bool:
        return self.is_integer or bool(self.allowed_values)

    def from_normalized(self, coordinates: Array) -> Array:
        """Return the physical values at the normalized `coordinates`, clipped to the bounds."""
        low, high = self.low, self.high
        if self.is_logarithmic:
            return np.clip(low * (high / low) ** coordinates, low, high)
        return np.clip(low + coordinates * (high - low), low, high)

    def to_normalized(self, values: Array) -> Array:
        """Return the normalized coordinates of the physical `values`, clipped to [0, 1]."""
        transform = np.log if self.is_logarithmic else np.asarray
        low, high = transform(self.low), transform(self.high)
        coordinates = (transform(values) - low) / (high - low or 1)
        return np.asarray(np.clip(coordinates, 0, 1))

    def compute_derivative(self, values: Array) -> Array:
        """Return d(physical value) / d(normalized coordinate) at the physical `values`."""
        if self.is_logarithmic:
            return values * float(np.log(self.high / self.low))
        return np.full_like(values, self.high - self.low)

    def round_values(self, values: Array) -> Array:
        """Return the allowed value that is nearest to each of `values`."""
        if self.allowed_values:
            distances = np.abs(np.subtract.outer(values, self.allowed_values))
            return np.take(self.allowed_values, distances.argmin(-1))
        if self.is_integer:
            return np.clip(np.round(values), np.ceil(self.low), np.floor(self.high))
        return values


@dataclass(frozen=True, eq=False)
class DesignSpace:
    """The design variables. A design is an array with a physical value for each model input."""

    base: Array
    """The design that supplies the values of the inputs that are not variables."""
    variables: Sequence[DesignVariable]

    @property
    def indices(self) -> list[int]:
        """The index of each variable among the model's inputs."""
        return [variable.index for variable in self.variables]

    @property
    def is_discrete(self) -> Array:
        return np.array([variable.is_discrete for variable in self.variables], bool)

    @property
    def is_categorical(self) -> Array:
        return np.array([variable.is_categorical for variable in self.variables], bool)

    def build_designs(self, coordinates: Array) -> Array:
        """Map normalized `coordinates`, (variables, designs), to designs, (inputs, designs)."""
        designs = np.repeat(self.base[:, None], coordinates.shape[1], axis=1)
        for variable, row in zip(self.variables, coordinates, strict=True):
            designs[variable.index] = variable.from_normalized(row)
        return designs

    def from_normalized(self, coordinates: Array) -> Array:
        """Map normalized `coordinates`, (variables,), to one design, (inputs,)."""
        return self.build_designs(coordinates[:, None])[:, 0]

    def to_normalized(self, design: Array) -> Array:
        """Map `design`, (inputs, ...), to normalized coordinates, (variables, ...)."""
        return np.array(
            [variable.to_normalized(design[variable.index]) for variable in self.variables]
        )

    def compute_derivatives(self, design: Array) -> Array:
        """Return d(physical value) / d(normalized coordinate) at `design`, as (variables,)."""
        return np.array(
            [variable.compute_derivative(design[variable.index]) for variable in self.variables]
        )

    def round_discrete(self, designs: Array) -> Array:
        """Return `designs`, (inputs, designs), with the discrete variables at allowed values."""
        designs = designs.copy()
        for variable in self.variables:
            designs[variable.index] = variable.round_values(designs[variable.index])
        return designs

    def round_coordinates(self, points: Array) -> Array:
        """Return normalized `points`, (designs, variables), at the nearest allowed values."""
        designs = self.round_discrete(self.build_designs(points.T))
        return self.to_normalized(designs).T.reshape(points.shape)

    def round_digits(self, design: Array) -> Array:
        """Return `design` with no more digits than its continuous variables' ranges call for."""
        design = design.copy()
        for variable in self.fix_discrete(design).variables:
            value = design[variable.index]
            if resolution := _RESOLUTION * variable.compute_derivative(value):
                value = round(float(value), -math.floor(math.log10(resolution)))
            design[variable.index] = np.clip(value, variable.low, variable.high)
        return design

    def include_neighbors(self, center: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Widen a box about `center` to the adjacent discrete values, and to every text option."""
        lower, upper = lower.copy(), upper.copy()
        for position, variable in enumerate(self.variables):
            if variable.is_categorical:
                lower[position], upper[position] = 0, 1
            elif variable.is_discrete:
                value = variable.round_values(variable.from_normalized(center[position]))
                values = np.array(variable.allowed_values or [value - 1, value + 1])
                below = values[values < value].max(initial=variable.low)
                above = values[values > value].min(initial=variable.high)
                lower[position] = min(lower[position], variable.to_normalized(below))
                upper[position] = max(upper[position], variable.to_normalized(above))
        return lower, upper

    def fix_discrete(self, design: Array) -> Self:
        """Return the space of the continuous variables, with `design` as its base."""
        continuous = [variable for variable in self.variables if not variable.is_discrete]
        return replace(self, base=design, variables=continuous)
