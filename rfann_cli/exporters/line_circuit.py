"""A line model as a circuit of controlled sources and ideal delays, for SPICE and Verilog-A.

Each line follows the method of characteristics. With V and I at its two ends,

    V1 - Zc(s) I1 = H(s) exp(-s delay) (V2 + Zc(s) I2).

Zc and H are not rational, so each becomes a sum over fixed real poles. The residues are a constant
least-squares matrix times samples of the function, and so follow the instance's parameters. The
lumped elements, the all-pass sections and the phase shifter are exact.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.exporters.line_function import LineNodes, split_coefficients
from rfann_cli.graph import Node, affine, concat, constant
from rfann_cli.models.component import Branch, Component, Pair
from rfann_cli.models.line import LineModel
from rfann_cli.models.line_modes import LOSS_POLES, SERIES_BASIS, SHIFTER_POLES, SHUNT_BASIS, Modes
from rfann_cli.utils.errors import RfannError

# Frequencies are relative to the highest one of the data.
IMPEDANCE_POLES = np.logspace(-5, 1.1, 17)
PROPAGATION_POLES = np.r_[np.logspace(-5, -1.4, 10), np.logspace(-1, 1.3, 13)]
SAMPLE_FREQUENCIES = np.r_[np.logspace(-5.5, -1.2, 13), np.logspace(-1, 1, 15), 20, 50, 200]
BAND_EDGE, OUT_OF_BAND_WEIGHT = 1.3, 0.2
LOW_FREQUENCY = 3e-3
"""Below it the line is short: the absolute error of H matters more, and that of Zc less."""
_DELAY_NOTE = (
    "It needs a simulator with ideal delays. OpenVAF compiles Verilog-A's absdelay but may ignore "
    "it, so use the SPICE export in ngspice."
)
DC_POLE = float(LOSS_POLES[1])
"""Below it, R and G at DC are lumped at the line's ends, which keeps Zc finite."""


def build_line_circuit(model: LineModel) -> Component:
    """Return the equivalent circuit of `model`."""
    if not model.has_full_matrix:
        raise RfannError("a circuit needs the full S matrix; train with `outputs: [S]`")
    network = model.network
    if not (model.dc_known or network.modes.has_shifter):
        raise RfannError(
            "the model's DC response is unknown, so a bias through it would be wrong; state it "
            "under `model.dc` or add rows at 0 Hz, and train again"
        )
    pins = [f"p{port + 1}" for port in range(network.port_count)]
    node_count = network.dimension + 2 * network.line_count * _count_nodes_per_end(network.modes)
    probes: list[Pair] = [(pin, "ref") for pin in pins]
    probes += [(node, None) for node in range(len(pins), node_count)]

    def build_branches(parameters: Node, voltages: Node) -> list[Branch]:
        lines, values = split_coefficients(network, model.graph(parameters))
        circuit = _SignalFlow(voltages, network.dimension, 2 * np.pi * model.frequency_unit)
        currents, charges = (_multiply_unknowns(model, order, values, voltages) for order in (0, 1))
        for line, ends in zip(lines, network.line_ends, strict=True):
            waves = circuit.add_line(network.modes, line, [voltages[end] for end in ends])
            for end, wave in zip(ends, waves, strict=True):
                currents[end] = currents[end] - voltages[end] - wave * 2.0
        for index, is_branch in enumerate(network.is_branch):
            nets: Pair = (pins[index], "ref") if index < len(pins) else (index, None)
            scale = 1 / model.reference if index < len(pins) else -1.0 if is_branch else 1.0
            current = currents[index] - voltages[index] if index < len(pins) else currents[index]
            circuit.branches.append(Branch("current", *nets, current * scale))
            circuit.branches.append(
                Branch("charge", *nets, charges[index] * (scale / circuit.rate))
            )
        return circuit.branches

    notes = ["Each port lies between its pin and ref.", "It is noiseless.", _DELAY_NOTE]
    if not model.dc_known:
        notes.append("It is for signals in its band alone: it does not model DC.")
    parameter_columns = [column for column in model.inputs if column.name != FREQUENCY]
    return Component.trace([*pins, "ref"], parameter_columns, probes, build_branches, notes)


def _multiply_unknowns(model: LineModel, order: int, values: Node, voltages: Node) -> list[Node]:
    """Return each row of the lumped matrix of that `order` in s, times the unknowns."""
    rows, columns, matrix = model.network.list_entries(order)
    products = affine(values, matrix) * voltages[columns]
    return [affine(products, rows == row) for row in range(model.network.dimension)]


def _count_nodes_per_end(modes: Modes) -> int:
    line_count = 5 + len(IMPEDANCE_POLES) + len(PROPAGATION_POLES)
    return line_count + 1 + 2 * modes.all_pass_count + 5 * modes.has_shifter


@cache
def _compute_residue_map(poles: tuple[float, ...], low_exponent: float) -> Array:
    """Return the map from [real; imaginary] samples of f to r, for f = sum(r s / (s + pole)).

    Below LOW_FREQUENCY, the weight of a sample follows its frequency to the `low_exponent`.
    """
    s = 1j * SAMPLE_FREQUENCIES[:, None]
    band_weights: Array = np.where(SAMPLE_FREQUENCIES <= BAND_EDGE, 1, OUT_OF_BAND_WEIGHT)
    low_weights: Array = np.minimum(SAMPLE_FREQUENCIES / LOW_FREQUENCY, 1) ** low_exponent
    weights: Array = np.tile(band_weights * low_weights, 2)[:, None]
    basis = s / (s + np.array(poles))
    return np.asarray(
        np.linalg.pinv(weights * np.vstack([basis.real, basis.imag]), rcond=1e-10) * weights.T
    )


def _fit_residues(
    poles: Array, low_exponent: float, magnitudes: Node, phases: Node, dc_value: Node
) -> Node:
    """Return the residues of a function minus `dc_value`. Its last sample, at DC, is not used."""
    real, imaginary = (magnitudes[:-1] * phases[:-1].apply(name) for name in ("cos", "sin"))
    matrix = _compute_residue_map(tuple(poles), low_exponent)
    dc_column = -matrix[:, : real.width].sum(axis=1)
    return affine(concat([real, imaginary, dc_value]), np.c_[matrix, dc_column])


def _approximate_line(line: LineNodes) -> tuple[Node, Node, Node]:
    """Return Zc at DC, and the residues of Zc - Zc(0) and of H - 1."""
    omega = np.r_[SAMPLE_FREQUENCIES, 0]
    reciprocals = 1 / (1j * omega + np.maximum(LOSS_POLES, DC_POLE)[:, None])

    def compute_polar_root(weights: Node, basis: Array) -> tuple[Node, Node]:
        """Return the magnitude and phase of sqrt(Z / (s delay)), or that of Y, at each s."""
        matrix = (basis @ reciprocals).T
        real, imaginary = affine(weights, matrix.real, 1.0), affine(weights, matrix.imag)
        magnitude = (real * real + imaginary * imaginary).apply("sqrt").apply("sqrt")
        return magnitude, (imaginary / real).apply("atan") * 0.5

    z_magnitude, z_phase = compute_polar_root(line.series, SERIES_BASIS)
    y_magnitude, y_phase = compute_polar_root(line.shunt, SHUNT_BASIS)
    ratio, product, phase = z_magnitude / y_magnitude, z_magnitude * y_magnitude, z_phase + y_phase
    attenuation = product * phase.apply("sin") * line.delay * omega
    lead = (1.0 - product * phase.apply("cos")) * line.delay * omega
    return (
        ratio[-1],
        _fit_residues(IMPEDANCE_POLES, 0.7, ratio, z_phase - y_phase, ratio[-1]),
        _fit_residues(PROPAGATION_POLES, -0.3, attenuation.apply("exp"), lead, constant(1)),
    )


class _SignalFlow:
    """Linear equations among signals. Each unknown signal is the voltage of an internal node."""

    def __init__(self, voltages: Node, first_node: int, rate: float) -> None:
        self.voltages, self.rate = voltages, rate
        self.free_nodes: Iterator[int] = iter(range(first_node, voltages.width))
        self.branches: list[Branch] = []

    def add_line(self, modes: Modes, line: LineNodes, currents: list[Node]) -> list[Node]:
        """Return the waves out of a line's two ends, given the `currents` into them."""
        dc_impedance, impedance_residues, propagation_residues = _approximate_line(line)
        resistance, conductance = (line.delay * each[0] * 0.5 for each in (line.series, line.shunt))
        arriving_nodes, waves = [next(self.free_nodes) for _ in currents], []
        for port_current, own_node, opposite_node in zip(
            currents, arriving_nodes, arriving_nodes[::-1], strict=True
        ):
            # The wave out of the uniform line is an unknown, which the filters turn into `wave`.
            node = next(self.free_nodes)
            wave = self._filter_wave(modes, line, self.voltages[node])
            voltage, current = (
                port_current + wave + self.voltages[node],
                port_current + wave - self.voltages[node],
            )
            voltage = voltage - resistance * self._add_low_pass(current, DC_POLE)
            current = current - conductance * self._add_low_pass(voltage, DC_POLE)
            drop = dc_impedance * current + self._add_high_passes(
                current, IMPEDANCE_POLES, impedance_residues
            )
            arriving = self.voltages[own_node]
            arriving = arriving + self._add_high_passes(
                arriving, PROPAGATION_POLES, propagation_residues
            )
            self.branches.append(Branch("current", node, None, voltage - drop - arriving))
            self.branches.append(
                Branch(
                    "delay", opposite_node, self._add_signal(voltage + drop), line.delay / self.rate
                )
            )
            waves.append(wave)
        return waves

    def _add_signal(self, value: Node) -> int:
        """Return a node whose voltage is `value`."""
        node = next(self.free_nodes)
        self.branches.append(Branch("current", node, None, self.voltages[node] - value))
        return node

    def _add_state(self, node: int, derivative: Node, time_unit: float = 1.0) -> None:
        """Add the equation s `time_unit` x = `derivative` for the voltage x of `node`."""
        self.branches.append(Branch("current", node, None, -derivative))
        self.branches.append(
            Branch("charge", node, None, self.voltages[node] * (time_unit / self.rate))
        )

    def _add_low_pass(self, signal: Node, pole: float) -> Node:
        node = next(self.free_nodes)
        self._add_state(node, signal - self.voltages[node], 1 / pole)
        return self.voltages[node]

    def _add_high_passes(self, signal: Node, poles: Array, residues: Node) -> Node:
        """Return sum(residue s / (s + pole)) times `signal`."""
        states = concat([self._add_low_pass(signal, pole) for pole in poles.tolist()])
        ones = np.ones(len(poles))
        return affine(residues, ones) * signal - affine(residues * states, ones)

    def _filter_wave(self, modes: Modes, line: LineNodes, wave: Node) -> Node:
        """Return `wave` after the line's all-pass sections and phase shifter."""
        for damping, frequency in line.all_pass_poles:
            nodes = next(self.free_nodes), next(self.free_nodes)
            first, second = (self.voltages[node] for node in nodes)
            self._add_state(
                nodes[0],
                wave - damping * 2.0 * first - (damping * damping + frequency * frequency) * second,
            )
            self._add_state(nodes[1], first)
            wave = wave - damping * 4.0 * first
        if line.angle is None:
            return wave
        low, high = (modes.center * SHIFTER_POLES).tolist()

        def add_all_pass(signal: Node, pole: float) -> Node:
            return self._add_low_pass(signal, pole) * 2.0 - signal

        a, b = add_all_pass(wave, low), add_all_pass(wave, high)
        quadrature = (add_all_pass(b, high) - add_all_pass(a, low)) * 0.5
        return line.angle.apply("sin") * quadrature - line.angle.apply("cos") * add_all_pass(
            a, high
        )
