"""A device as a static model of bias and frequency, which has derivatives and S-parameters."""

import math

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, format_derivative_name, list_part_names
from rfann_cli.data.table import Array
from rfann_cli.formula.complex_nodes import ONE, ComplexNode
from rfann_cli.graph import Graph, Node, concat, create_input, differentiate
from rfann_cli.models.base import Model
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_figures import (
    get_base_current,
    get_sweep_voltage,
    list_figure_columns,
    list_small_signal_formulas,
)
from rfann_cli.models.device_settings import Device, TerminalPair
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports
from rfann_cli.rf.figures.figure import Figure

Derivatives = dict[tuple[str, str], Node]
"""By output and voltage."""


def build_small_signal_model(model: DeviceModel, band: tuple[float, float]) -> Model:
    """Return a model for export only. Its columns are those of `model`, followed by new ones.

    If the device has charges, those include the input `freq`, with the range `band`, and S.
    """
    device, names = model.device, model.input_names
    inputs = list(model.inputs)
    if device.charges:
        inputs.append(Column(name=FREQUENCY, unit="Hz", low=band[0], high=band[1], transform="log"))
    x = create_input(len(inputs))
    graph = Graph(x, model.graph(x[: len(names)]))
    values = {name: x[index] for index, name in enumerate(names)}
    values |= {name: graph.output[index] for index, name in enumerate(model.output_names)}
    gradients = {voltage: differentiate(graph, names.index(voltage)) for voltage in device.voltages}
    derivatives = {
        (output, voltage): gradient[index]
        for voltage, gradient in gradients.items()
        for index, output in enumerate(model.output_names)
    }

    aliases = {pair: name for name, pair in device.slopes.items()}
    for name in ("gm", "gds"):
        if device.main_current and (voltage := get_sweep_voltage(device, name)):
            aliases[device.main_current, voltage] = name
    added: dict[str, tuple[Node, str]] = {}
    for pair, node in derivatives.items():
        if pair[0] in device.currents or pair[0] in device.charges:
            name = aliases.get(pair, format_derivative_name(*pair))
            added[name] = node, "S" if pair[0] in device.currents else "F"
    if device.charges:
        s = _trace_s_parameters(model, values, derivatives, x[-1])
        part_names = list_part_names(ports.from_matrices(np.zeros((1, *[len(device.ports)] * 2))))
        added |= {name: (s[index], "") for index, name in enumerate(part_names)}
    added = {name: each for name, each in added.items() if name not in values}
    columns = [Column(name=name, unit=unit, low=0, high=0) for name, (_, unit) in added.items()]
    return Model(
        inputs=tuple(inputs),
        outputs=(*model.outputs, *columns),
        graph=Graph(x, concat([graph.output, *(node for node, _ in added.values())])),
        reference=model.reference,
        swept=model.swept,
        constraints=model.constraints,
        excluded_regions=tuple(
            region.model_copy(update={"outputs": (*region.outputs, *added)})
            for region in model.excluded_regions
        ),
        definitions=model.definitions,
    )


def list_device_figures(device: Device) -> list[Figure]:
    """Return the figures of `device` that follow from its outputs at one bias, such as fT."""
    formulas = list_small_signal_formulas(device) | {
        f"gm_i{device.terminals[0]}": f"abs(gm / {device.main_current})",
        "beta": f"{device.main_current} / {get_base_current(device)}",
    }
    return [
        Figure(name, formulas[name], unit, title)
        for name, (title, unit) in list_figure_columns(device).items()
        if name in formulas
    ]


def _trace_s_parameters(
    model: DeviceModel, values: dict[str, Node], derivatives: Derivatives, freq: Node
) -> Node:
    """Return `predict_s_parameters` as a node: the real and imaginary part of each entry."""
    device = model.device
    s = ComplexNode(0.0, freq * (2 * math.pi))
    low_pass = ONE / (ONE + s * ComplexNode(device.dispersion or 0.0))
    terms = {pair: ComplexNode(node) for pair, node in derivatives.items()}
    voltages, currents = (
        np.array([ComplexNode(values[name]) for name in names])
        for names in (device.voltages, device.currents)
    )
    power_matrix = _to_nodes(device.power_matrix)
    for index, voltage in enumerate(device.voltages if model.heat_coefficients else ()):
        changes = np.array([terms[name, voltage] for name in device.currents])
        power = changes @ power_matrix @ voltages + (currents @ power_matrix)[index]
        for name, output in model.heat_coefficients.items():
            terms[output, voltage] -= ComplexNode(values[name]) * power * (ONE - low_pass)

    def build_port_matrix(branches: dict[str, TerminalPair]) -> Array:
        rows, columns = (
            _to_nodes(device.build_incidence_matrix(each.values(), device.ports))
            for each in (branches, device.voltages)
        )
        jacobian = np.array([[terms[y, x] for x in device.voltages] for y in branches])
        return np.asarray(rows @ jacobian @ columns.T)

    g_rf, g_dc = build_port_matrix(device.rf_currents), build_port_matrix(device.currents)
    g = g_rf + (g_dc - g_rf) * low_pass
    current = g + build_port_matrix(device.charges) * s
    impedance = device.compute_series_impedance(1 / (2 * math.pi))  # R + j L
    resistance, inductance = _to_nodes(impedance.real), _to_nodes(impedance.imag)
    voltage = _to_nodes(np.eye(len(g))) - resistance @ g + (resistance + inductance * s) @ current
    drop = current * ComplexNode(model.reference)
    return _divide_right(voltage - drop, voltage + drop)


def _to_nodes(matrix: Array) -> Array:
    return np.array([[ComplexNode(entry) for entry in row] for row in matrix.tolist()])


def _divide_right(numerator: Array, denominator: Array) -> Node:
    """Return the parts of each entry of N D^-1, from the real form of D^T X^T = N^T."""
    size, a = len(denominator), denominator.T
    rows = np.hstack([a, a * ComplexNode(0.0, 1.0), numerator.T])
    system = concat([entry.to_nodes()[part] for part in (0, 1) for entry in rows.flat])
    solution = Node("solve", 2 * size**2, (system,), np.array([2 * size, 3 * size]))
    return solution[np.arange(solution.width).reshape(2, size, size).T.ravel()]
