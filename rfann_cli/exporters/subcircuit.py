"""The interface of a SPICE subcircuit or Verilog-A module: its name, pins and parameters."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from rfann_cli.exporters.equivalent_circuit import build_equivalent_circuit
from rfann_cli.exporters.formatting import (
    GENERATED_PREFIX,
    ExportMetadata,
    format_header,
    make_identifiers,
)
from rfann_cli.exporters.input_checks import list_input_checks
from rfann_cli.exporters.scalar_conditions import format_condition
from rfann_cli.exporters.scalar_equations import ScalarEquations
from rfann_cli.models.base import Model
from rfann_cli.models.component import TEMPERATURE, Net
from rfann_cli.models.scaling import Column
from rfann_cli.utils.progress import log

# As a fraction of a parameter's training range. A value further outside probably has a wrong unit.
MAX_EXTRAPOLATION = 0.25
MAX_SIZE_RATIO = 1.25  # a transistor changes quickly below its shortest measured length
_ROUNDING_MARGIN = 1e-5  # relative; rounding a limit to six digits must not move it inwards


class InstanceParameter(NamedTuple):
    """A parameter with its default, and the limits outside which the simulator is to stop."""

    name: str
    default: float
    low: float
    high: float


class Subcircuit:
    """A model's equivalent circuit as scalar equations, with identifiers for one language.

    The inputs of the equations are the parameters and then the probed voltages. No identifier is
    one of `reserved_words`, and no pin is one of `reserved_pins`.
    """

    def __init__(
        self,
        model: Model,
        metadata: ExportMetadata,
        reserved_words: Collection[str],
        reserved_pins: Collection[str] = (),
    ) -> None:
        component = build_equivalent_circuit(model)
        self.system = ScalarEquations(component.graph)
        self.branches = list(zip(component.branches, self.system.outputs, strict=True))
        self.probes = dict(enumerate(component.probes, len(component.parameters)))

        input_names = [column.name for column in component.parameters]
        pins = [f"{pin}_" if pin.lower() in reserved_pins else pin for pin in component.pins]
        identifiers = make_identifiers([*input_names, *pins], reserved_words)
        parameter_names = identifiers[: len(input_names)]
        (self.name,) = make_identifiers([metadata.name], reserved_words)
        self.pins = dict(zip(component.pins, identifiers[len(input_names) :], strict=True))
        self.parameters = [
            _build_parameter(
                name, column, metadata.defaults[column.name], is_device_size(model, column)
            )
            for name, column in zip(parameter_names, component.parameters, strict=True)
        ]
        # A simulator may silently ignore a value under the old name, so a comment is not enough.
        old_names, new_names = [metadata.name, *input_names], [self.name, *parameter_names]
        for old, new in zip(old_names, new_names, strict=True):
            if old != new:
                log.warning(
                    "'%s' is not a valid identifier in this format; renamed to %s", old, new
                )

        identifiers_by_input = dict(zip(input_names, parameter_names, strict=True))
        self.checks = {
            make_identifiers([failure])[0]: format_condition(condition, identifiers_by_input)
            for failure, condition in list_input_checks(model, input_names)
        }
        """The conditions on the parameters, each by an identifier that describes its failure."""

        notes = [f"Pins: {', '.join(self.pins.values())}."]
        if parameter_names:
            notes.append(f"Instance parameters: {', '.join(parameter_names)}.")
        name_pairs = zip([*input_names, *component.pins], identifiers, strict=True)
        notes += [f"{old} is called {new} here." for old, new in name_pairs if old != new]
        self.header = format_header(model, metadata, [*notes, *component.notes])

    def format_net(self, net: Net) -> str:
        """Return the identifier of a pin, an internal node or ground."""
        if net is None:
            return "0"
        if net == TEMPERATURE[0]:
            return f"{GENERATED_PREFIX}temperature"
        return self.pins[net] if isinstance(net, str) else f"{GENERATED_PREFIX}node{net}"

    def format_variable(self, index: int) -> str:
        """Return the identifier of the variable `index` of `system`."""
        if index < len(self.parameters):
            return self.parameters[index].name
        return f"{GENERATED_PREFIX}{index}"


def is_device_size(model: Model, column: Column) -> bool:
    """Return whether `column` is a device's parameter that is positive over a decade or more."""
    return bool(model.get_device()) and not column.options and 0 < 10 * column.low <= column.high


def _build_parameter(name: str, column: Column, default: float, is_size: bool) -> InstanceParameter:
    """Return a parameter whose limits contain `default` and the extended range of `column`."""
    low, high, directions = column.low, column.high, np.array([-1, 1])
    if is_size:
        limits = np.array([low, high]) * MAX_SIZE_RATIO**directions
    elif column.transform == "log":
        limits = np.array([low, high]) * (high / low) ** (directions * MAX_EXTRAPOLATION)
    else:
        limits = np.array([low, high]) + (high - low) * directions * MAX_EXTRAPOLATION
    limits = np.array([min(limits[0], default), max(limits[1], default)])
    limits = limits + abs(limits) * directions * _ROUNDING_MARGIN
    low, high = (float(f"{limit:.6g}") for limit in limits)
    # Verilog-A forbids a range whose bounds are equal, as for an input that was always 0.
    return InstanceParameter(name, default, low, max(high, low + 1e-300))
