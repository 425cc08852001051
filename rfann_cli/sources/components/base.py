"""A closed-form component: its equations, with the defaults, units and limits of their inputs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rfann_cli.data.table import Array
from rfann_cli.utils.errors import SettingError, format_suggestion
from rfann_cli.utils.units import format_quantity

REFERENCE_IMPEDANCE = 50.0  # ohm
MU_0 = 1.25663706e-6  # H/m
EPSILON_0 = 8.85418782e-12  # F/m

_BLOCK_ROW_COUNT = 8192
_MIN_POSITIVE = math.ulp(0)


class Parameter(NamedTuple):
    default: float
    unit: str
    minimum: float = _MIN_POSITIVE
    """The lowest physical value; by default, the value must be positive."""


@dataclass(frozen=True)
class Component:
    equations: Callable[..., dict[str, Array]]
    """Maps every input, by name and of shape (rows,), to outputs of shape (rows,)."""
    inputs: Mapping[str, Parameter]
    units: Mapping[str, str]
    """The units of those outputs that have one."""

    def __call__(self, **inputs: ArrayLike) -> dict[str, Array]:
        """Return the outputs at `inputs`, which are in SI units and broadcast against each other.

        Omitted inputs take their defaults. S-parameters are complex arrays, named as `S21`.
        """
        for name, values in inputs.items():
            self._check_minimum(name, np.asarray(values, float))
        defaults = {name: parameter.default for name, parameter in self.inputs.items()}
        arrays = {name: np.asarray(values, float) for name, values in (defaults | inputs).items()}
        shape = np.broadcast_shapes(*(values.shape for values in arrays.values()))
        columns = {
            name: np.broadcast_to(values, shape).reshape(-1) for name, values in arrays.items()
        }
        row_count = math.prod(shape)
        outputs: dict[str, Array] = {}
        # Blocks keep the temporary arrays in the CPU cache. One block runs even without rows.
        for start in range(0, max(row_count, 1), _BLOCK_ROW_COUNT):
            rows = slice(start, start + _BLOCK_ROW_COUNT)
            block = self.equations(**{name: values[rows] for name, values in columns.items()})
            for name, values in block.items():
                if name not in outputs:
                    outputs[name] = np.empty(row_count, values.dtype)
                outputs[name][rows] = values
        return {name: values.reshape(shape) for name, values in outputs.items()}

    def get_parameter(self, name: str) -> Parameter:
        if name not in self.inputs:
            problem = f"the component has no such input; {format_suggestion(name, self.inputs)}"
            raise SettingError(f"inputs.{name}", problem)
        return self.inputs[name]

    def _check_minimum(self, name: str, values: Array) -> None:
        _, unit, minimum = self.get_parameter(name)
        if (values < minimum).any():
            bound = "above 0" if minimum == _MIN_POSITIVE else f"at least {minimum:g}"
            lowest = format_quantity(values.min(), unit)
            raise SettingError(
                f"inputs.{name}", f"must be {bound}, but reaches {lowest}; check range and margin"
            )


def convert_abcd_to_s(a: Array, b: Array, c: Array, d: Array) -> dict[str, Array]:
    """Return the S-parameters, at REFERENCE_IMPEDANCE, of a reciprocal two-port (AD - BC = 1)."""
    b, c = b / REFERENCE_IMPEDANCE, c * REFERENCE_IMPEDANCE
    denominator = a + b + c + d
    return {
        "S11": (a + b - c - d) / denominator,
        "S12": 2 / denominator,
        "S21": 2 / denominator,
        "S22": (d + b - c - a) / denominator,
    }
