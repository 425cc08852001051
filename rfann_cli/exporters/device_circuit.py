"""A transistor or diode as a circuit: its intrinsic branches, behind its series elements."""

import itertools

import numpy as np

from rfann_cli.graph import Node, affine, concat, constant
from rfann_cli.models.component import TEMPERATURE, Branch, BranchKind, Component, Net, Pair
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_noise import NOMINAL_TEMPERATURE
from rfann_cli.models.device_settings import Thermal
from rfann_cli.models.scaling import Column

THERMAL_PIN = "thermal"
MAX_TEMPERATURE_MARGIN = 0.5  # of the training range, by which the temperature input may leave it
NOISE_SOURCE_KINDS: dict[str, BranchKind] = {
    "thermal": "thermal noise",
    "white": "white noise",
    "flicker": "flicker noise",
}


def build_device_circuit(model: DeviceModel) -> Component:
    builder = _DeviceCircuitBuilder(model)
    return Component.trace(
        builder.pins,
        builder.parameter_columns,
        list(builder.probes.values()),
        builder.build_branches,
        model.notes,
    )


class _DeviceCircuitBuilder:
    def __init__(self, model: DeviceModel) -> None:
        self.model, self.device = model, (device := model.device)
        self.parameter_columns = [
            c for c in model.inputs if c.name not in (*device.voltages, device.temperature)
        ]
        self.pins = [*device.terminals, *[THERMAL_PIN] * bool(device.thermal)]
        self.branches: list[Branch] = []
        self._node_indices = itertools.count()
        self.intrinsic_nodes = {name: self._add_series_elements(name) for name in device.terminals}
        # The model's inputs are terminal voltages at DC. So a terminal with a resistance is sensed
        # at an extra node, whose voltage is the intrinsic node's plus the resistance's DC drop.
        self.sense_nodes = self.intrinsic_nodes | {
            terminal: next(self._node_indices) for terminal, r in device.resistances.items() if r
        }
        self.probes: dict[str, Pair] = {
            name: (self.sense_nodes[plus], self.sense_nodes[minus])
            for name, (plus, minus) in device.voltages.items()
        }
        """By name: the input voltages, and the states, each of which has a node."""
        states = [f"lag of {name}" for name in device.currents if device.dispersion]
        states += ["mean power"] if model.heat_coefficients else []
        states += ["excess temperature"] if device.thermal else []
        states += [f"noise of {term.source}" for term in model.noise_terms if term.kind == "charge"]
        self.probes |= {name: (next(self._node_indices), None) for name in states}
        if device.temperature:
            self.probes["ambient temperature"] = TEMPERATURE
        if device.thermal:
            self.probes["temperature rise"] = THERMAL_PIN, None

    def build_branches(self, parameters: Node, voltages: Node) -> list[Branch]:
        model, device = self.model, self.device
        values = {column.name: parameters[i] for i, column in enumerate(self.parameter_columns)}
        values |= {name: voltages[index] for index, name in enumerate(self.probes)}
        if column := model.temperature_column:
            values[column.name] = self._build_temperature(values, column)
        x = concat([values[name] for name in model.input_names])
        y = model.graph(x)
        values |= {name: y[index] for index, name in enumerate(model.output_names)}
        if device.dispersion:
            values |= self._add_dispersion(values, device.dispersion)
        if device.thermal:
            self._add_thermal_node(values, device.thermal)
        if model.noise_graph:
            self._add_noise(values, model.noise_graph(x))
        intrinsic = [
            Branch(
                "current" if name in device.currents else "charge",
                self.intrinsic_nodes[plus],
                self.intrinsic_nodes[minus],
                values[name],
            )
            for name, (plus, minus) in (device.currents | device.charges).items()
        ]
        currents = concat([values[name] for name in device.currents])
        for terminal in (terminal for terminal, value in device.resistances.items() if value):
            incidence = device.build_incidence_matrix(device.currents.values(), [terminal])
            drop = affine(currents, device.resistances[terminal] * incidence)
            nodes = self.sense_nodes[terminal], self.intrinsic_nodes[terminal]
            intrinsic.append(Branch("voltage", *nodes, drop))
        return intrinsic + self.branches

    def _add_series_elements(self, terminal: str) -> Net:
        """Add the elements from the pin inwards, and return the terminal's intrinsic node."""
        node: Net = terminal
        if value := self.device.inductances.get(terminal):
            self.branches.append(
                Branch("inductance", node, node := next(self._node_indices), constant(value))
            )
        if value := self.device.resistances.get(terminal):
            self.branches.append(
                Branch("resistance", node, node := next(self._node_indices), constant(value))
            )
        return node

    def _add_dispersion(self, values: dict[str, Node], time_constant: float) -> dict[str, Node]:
        """Add the slow states, and return the currents and charges that depend on them."""
        device, outputs = self.device, dict(values)
        if self.model.heat_coefficients:
            power = self._build_power(values)
            self._add_low_pass("mean power", values, power, time_constant)
            for name, output in self.model.heat_coefficients.items():
                outputs[output] += values[name] * (values["mean power"] - power)
        for rf_name, name in device.rf_to_dc_currents.items():
            column = self.model.outputs[self.model.output_names.index(name)]
            current_range = column.high - column.low or 1.0
            difference = (values[name] - outputs[rf_name]) / current_range
            self._add_low_pass(f"lag of {name}", values, difference, time_constant)
            outputs[name] = outputs[rf_name] + values[f"lag of {name}"] * current_range
        return outputs

    def _build_temperature(self, values: dict[str, Node], column: Column) -> Node:
        """Return the temperature input. It saturates far outside its range, as in a runaway."""
        offset = NOMINAL_TEMPERATURE - self.model.kelvin_offset
        temperature = values["ambient temperature"] + offset
        if not self.device.thermal:
            return temperature
        temperature += values["excess temperature"]
        margin, softness = np.array([MAX_TEMPERATURE_MARGIN, 0.02]) * (
            column.high - column.low or 1
        )
        overshoots = concat([column.low - margin - temperature, temperature - column.high - margin])
        return temperature + affine(
            (overshoots / softness).apply("softplus"), [softness, -softness]
        )

    def _add_thermal_node(self, values: dict[str, Node], thermal: Thermal) -> None:
        """Heat the pin, and derive the part of its rise that the data does not already contain."""
        power, rise = self._build_power(values), values["temperature rise"]
        # With dispersion, the model follows the data's heating with a lag, and otherwise at once.
        contained = values.get("mean power", power) * (thermal.data_resistance or 0.0)
        excess = values["excess temperature"] - rise + contained
        self.branches += [
            Branch("current", THERMAL_PIN, None, rise / (thermal.resistance or 1) - power),
            Branch("charge", THERMAL_PIN, None, rise * (thermal.capacitance or 0)),
            Branch("current", self.probes["excess temperature"][0], None, excess),
        ]

    def _add_noise(self, values: dict[str, Node], amplitudes: Node) -> None:
        """Add the noise sources. One that drives a charge, or several terms, has a node."""
        node_kinds = {}
        for index, term in enumerate(self.model.noise_terms):
            state, kind = f"noise of {term.source}", NOISE_SOURCE_KINDS[term.spectrum]
            plus, minus = (self.intrinsic_nodes[terminal] for terminal in term.pair)
            if state in self.probes:
                node_kinds[state] = kind
                self.branches.append(
                    Branch(term.kind, plus, minus, amplitudes[index] * values[state])
                )
            else:
                self.branches.append(Branch(kind, plus, minus, amplitudes[index]))
        for state, kind in node_kinds.items():
            self.branches.append(Branch("current", *self.probes[state], values[state]))
            self.branches.append(Branch(kind, *self.probes[state], constant(1.0)))

    def _add_low_pass(
        self, state: str, values: dict[str, Node], signal: Node, time_constant: float
    ) -> None:
        """Make the voltage of `state` follow `signal` with `time_constant`."""
        node = self.probes[state][0]
        self.branches.append(Branch("current", node, None, values[state] - signal))
        self.branches.append(Branch("charge", node, None, values[state] * time_constant))

    def _build_power(self, values: dict[str, Node]) -> Node:
        voltages = concat([values[name] for name in self.device.voltages])
        currents = concat([values[name] for name in self.device.currents])
        products = currents * affine(voltages, self.device.power_matrix)
        return affine(products, np.ones(products.width))
