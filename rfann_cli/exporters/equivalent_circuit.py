"""Any model as an equivalent circuit of controlled sources, for SPICE and Verilog-A."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.exporters.device_circuit import build_device_circuit
from rfann_cli.exporters.line_circuit import build_line_circuit
from rfann_cli.graph import Node, concat, constant, create_input
from rfann_cli.models.base import Model
from rfann_cli.models.circuit import SparseMatrix
from rfann_cli.models.component import Branch, Component, Pair
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.line import LineModel
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.models.waveform import DynamicModel
from rfann_cli.utils.errors import RfannError

STATE_CAPACITANCE = 1e-12
_VOLTAGE_PINS_NOTE = "Each pin carries its quantity as a voltage to ground. It is noiseless."


def build_equivalent_circuit(model: Model) -> Component:
    """Return the equivalent circuit of `model`. Raises RfannError if it has none."""
    match model:
        case StateSpaceModel():
            return _build_state_space_circuit(model)
        case LineModel():
            return build_line_circuit(model)
        case DeviceModel():
            return build_device_circuit(model)
        case DynamicModel():
            return _build_dynamic_block(model)
    if model.has_memory:
        raise RfannError(
            "this is a discrete-time model, and a circuit simulator has no fixed time step; export "
            "it --to c, python or onnx, or train it with `model: {kind: dynamic}`"
        )
    if FREQUENCY in model.input_names:
        raise RfannError(
            "this model has frequency as an input, so its DC and transient responses in a circuit "
            "simulator would be wrong; export it --to touchstone or mdif, or train its "
            "S-parameters with `model: {kind: state-space}`"
        )
    return _build_static_block(model)


def _build_state_space_circuit(model: StateSpaceModel) -> Component:
    """Return a circuit with a node for each unknown and a controlled source for each entry.

    The symbols u, x, y, W, E and L are those of `Equations`.
    """
    if not model.has_full_matrix:
        raise RfannError("a circuit needs the full S matrix; train with `outputs: [S]`")
    if not model.dc_known:
        raise RfannError(
            "the model's DC response is unknown, so a bias through it would be wrong; state it "
            "under `model.dc` or add rows at 0 Hz, and train again; for the frequency domain "
            "alone, export it --to touchstone or mdif"
        )
    parameter_columns = [column for column in model.inputs if column.name != FREQUENCY]
    layout = model.build_equations(create_input(len(parameter_columns)))
    port_count, size, reference = model.circuit.ports, layout.size, model.reference
    pins = [f"p{port + 1}" for port in range(port_count)]
    # Internal node k holds element k of [u; x], and node size + k the noise source of L's column k.
    noise_columns, noise_indices = np.unique(layout.noise.columns, return_inverse=True)
    noise_nodes = (size + noise_columns).tolist()
    probes: list[Pair] = [(node, None) for node in [*range(size), *noise_nodes]]
    probes += [(pin, "ref") for pin in pins]

    def build_branches(parameters: Node, voltages: Node) -> list[Branch]:
        _, system, storage, noise = model.build_equations(parameters)
        port_voltages = voltages[-port_count:]
        unknowns = concat([port_voltages, voltages[port_count:]]) if model.is_passive else voltages
        conduction = SparseMatrix(
            np.r_[system.rows, noise.rows],
            np.r_[system.columns, size + noise_indices],
            concat([system.values, noise.values]),
        )
        y = conduction.multiply(unknowns)
        charges = storage.multiply(unknowns / (2 * np.pi * model.frequency_unit))
        branches = []
        if not model.is_passive:  # the port voltage is the sum of the two waves: u + y = v
            for k in range(port_count):
                branches.append(Branch("current", k, None, unknowns[k] + y[k] - port_voltages[k]))
                y[k] = 2 * unknowns[k] - port_voltages[k]
        sums: dict[Literal["current", "charge"], dict[int, Node]] = {
            "current": y,
            "charge": charges,
        }
        for kind, values in sums.items():
            branches += [
                Branch(kind, pins[k], "ref", value / reference)
                if k < port_count
                else Branch(kind, k, None, value)
                for k, value in values.items()
            ]
        return branches + [Branch("resistance", k, None, constant(reference)) for k in noise_nodes]

    notes = [
        "Each port lies between its pin and ref.",
        "It has the thermal noise of its losses." if model.is_passive else "It is noiseless.",
    ]
    return Component.trace([*pins, "ref"], parameter_columns, probes, build_branches, notes)


def _build_static_block(model: Model) -> Component:
    """Return a behavioral block, whose input signals and outputs are voltages to ground."""
    signals = [
        column.name for column in model.inputs if column.unit == "V" or column.name in model.swept
    ]
    parameter_columns = [column for column in model.inputs if column.name not in signals]
    names = [column.name for column in parameter_columns] + signals

    def build_branches(parameters: Node, voltages: Node) -> list[Branch]:
        y = _apply_model(model, names, concat([parameters, voltages]))
        return _build_output_sources(model, y)

    notes = [_VOLTAGE_PINS_NOTE, "For a transistor or diode, give the config a device section."]
    pins, probes = [*signals, *model.output_names], [(name, None) for name in signals]
    return Component.trace(pins, parameter_columns, probes, build_branches, notes)


def _build_dynamic_block(model: DynamicModel) -> Component:
    """Return a behavioral block in which each state is the voltage of a capacitor."""

    def build_branches(_: Node, voltages: Node) -> list[Branch]:
        y, states = model.graph(voltages), voltages[len(model.signal_names) :]
        branches, rates = _build_output_sources(model, y), y[len(model.outputs) :]
        for node in range(model.states):
            branches.append(Branch("charge", node, None, states[node] * STATE_CAPACITANCE))
            branches.append(Branch("current", node, None, rates[node] * -STATE_CAPACITANCE))
        return branches

    probes: list[Pair] = [(pin, None) for pin in model.signal_names]
    probes += [(node, None) for node in range(model.states)]
    pins = [*model.signal_names, *model.output_names]
    return Component.trace(pins, [], probes, build_branches, [_VOLTAGE_PINS_NOTE])


def _build_output_sources(model: Model, y: Node) -> list[Branch]:
    return [Branch("voltage", name, None, y[k]) for k, name in enumerate(model.output_names)]


def _apply_model(model: Model, names: Sequence[str], values: Node) -> Node:
    """Return the outputs of `model` for `values`, whose first rows are the inputs `names`."""
    return model.graph(values[[names.index(name) for name in model.input_names]])
