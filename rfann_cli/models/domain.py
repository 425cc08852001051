"""The parts of a model's input ranges in which an output has no training data."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rfann_cli.data.table import Array

BLOCK_ROWS = 8192  # keeps the values of all quadrics in the processor's cache


class Violation(NamedTuple):
    """The rows that are outside the domain for one reason."""

    description: str
    """Completes "the row is ...", as in "outside the training range of w (1 mm to 2 mm)"."""
    outputs: tuple[str, ...]
    """The outputs that it applies to."""
    mask: Array


class Axis(BaseModel):
    """Maps one input from `low`..`high` onto -1..1."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    low: float
    high: float
    log: bool = False

    def normalize(self, values: Array) -> Array:
        low, high = self._transformed_bounds
        with np.errstate(all="ignore"):
            return ((np.log(values) if self.log else values) - low) * (2 / (high - low)) - 1

    def denormalize(self, coordinate: float) -> float:
        low, high = self._transformed_bounds
        value = low + (coordinate + 1) * (high - low) / 2
        return math.exp(value) if self.log else value

    @property
    def _transformed_bounds(self) -> tuple[float, float]:
        return (math.log(self.low), math.log(self.high)) if self.log else (self.low, self.high)


class ExcludedRegion(BaseModel):
    """A union of quadrics: half-spaces, and the insides or outsides of ellipsoids.

    A point u of normalized inputs is excluded if `quadric @ [u, u**2, 1] > 0` for any quadric.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    description: str
    outputs: tuple[str, ...]
    axes: tuple[Axis, ...] = Field(min_length=1)
    quadrics: tuple[tuple[float, ...], ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_quadric_lengths(self) -> Self:
        if {len(quadric) for quadric in self.quadrics} != {2 * len(self.axes) + 1}:
            raise ValueError("a quadric needs two coefficients for each axis, and a constant")
        return self

    @cached_property
    def input_names(self) -> frozenset[str]:
        return frozenset(axis.name for axis in self.axes)

    def evaluate(self, inputs: Mapping[str, Array]) -> Array:
        """Return the value of each quadric in each row, as (quadrics, rows)."""
        points = np.array([axis.normalize(inputs[axis.name]) for axis in self.axes])
        with np.errstate(all="ignore"):
            return np.asarray(np.array(self.quadrics) @ expand_features(points))

    def contains(self, inputs: Mapping[str, Array]) -> Array:
        """Return whether each row is in the region. `inputs` are 1-D arrays of equal length."""
        mask = np.empty(len(inputs[self.axes[0].name]), bool)
        for start in range(0, len(mask), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = {name: inputs[name][rows] for name in self.input_names}
            mask[rows] = (self.evaluate(block) > 0).any(axis=0)
        return mask


def expand_features(points: Array) -> Array:
    """Map `points` u, as (axes, rows), to the features [u, u**2, 1] that a quadric is linear in."""
    return np.vstack([points, points**2, np.ones(points.shape[1])])
