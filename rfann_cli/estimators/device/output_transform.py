"""The map from a network's outputs, or *corrections*, to a device's currents and charges.

A symmetric FET's network sees only the forward bias, in which the lower of source and drain acts as
the source. With dispersion, each RF current is a bounded ratio times the DC current.

The first corrections are one for each of the model's outputs. Further ones refine the branches, and
count as zero for an estimator that does not provide them.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from rfann_cli.data.column_names import format_derivative_name
from rfann_cli.data.table import Array, Table
from rfann_cli.estimators.device.baseline import Baseline, compute_ramp
from rfann_cli.estimators.device.branches import Branches, BranchLayout
from rfann_cli.estimators.device.symmetry import build_charge_mirror
from rfann_cli.graph import Graph, Node, affine, concat, constant
from rfann_cli.models.device_settings import Device, TerminalPair
from rfann_cli.models.scaling import Column, scale_node

# Factors are bounded, since in SPICE a Newton step can take a neuron's node to any value.
MAX_LOG_GAIN, MAX_LOG_KNEE_FACTOR, MAX_LOG_RF_RATIO = 12.0, 2.5, float(np.log(4))
MAX_HEATING = 1.0  # the relative change of a current with the largest power in the data
GAIN_SENSITIVITY, LEAKAGE_SENSITIVITY = 1.5, 3.0  # e-folds for a correction of 1
THRESHOLD_SENSITIVITY = 0.1  # of the control voltage's range, for a correction of 1
MIN_SIZE_FRACTION = 1e-6  # of its maximum; a smaller parameter is zero, as an indicator may be
CHANNEL_GROWTH = 0.05  # relative, per range of the channel's voltage; it continues beyond the data
LEAKAGE_SHRINKAGE = 5e-3  # or two junctions could have large currents that cancel only in the data
SHRINKAGE = 1e-3  # keeps asymmetry and heating as small as the data allows

Role = Literal["value", "leakage", "threshold", "knee", "odd value", "odd leakage", "asymmetry"]


@dataclass(frozen=True, eq=False)
class OutputTransform:
    device: Device
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    branches: Branches
    max_power: float
    size_exponents: Array
    """(branches + 1, parameters): each branch, and then all charges, scale by exp(this @ the
    parameters' features)."""

    @classmethod
    def fit(
        cls,
        device: Device,
        inputs: tuple[Column, ...],
        outputs: tuple[Column, ...],
        rows: Table,
        max_power: float,
    ) -> Self:
        """Return the transform whose constants fit `rows` best without any correction."""
        layout = BranchLayout(device, [column.name for column in inputs])
        feature_graph = Graph.trace(lambda x: _build_size_features(device, inputs, x), len(inputs))
        features = feature_graph.evaluate(rows.to_matrix(layout.input_names))
        branches = Branches.fit(layout, outputs[: len(device.currents)], rows, features)
        exponents = [*branches.baseline.size_exponents, _fit_charge_sizes(device, rows, features)]
        return cls(device, inputs, outputs, branches, max_power, np.array(exponents))

    def dump_constants(self) -> str:
        """Return what `load_constants` reads, as JSON."""
        constants = {
            "columns": [[c.model_dump() for c in each] for each in (self.inputs, self.outputs)],
            "branches": [*self.branches.baseline, self.branches.avalanche_ratios],
            "max_power": self.max_power,
            "size_exponents": self.size_exponents,
        }
        return json.dumps(constants, default=np.ndarray.tolist)

    @classmethod
    def load_constants(cls, device: Device, text: str) -> Self:
        constants = json.loads(text)
        inputs, outputs = (tuple(map(Column.model_validate, each)) for each in constants["columns"])
        *baseline, avalanche_ratios = map(np.array, constants["branches"])
        layout = BranchLayout(device, [column.name for column in inputs])
        branches = Branches(layout, Baseline(*baseline), avalanche_ratios)
        return cls(
            device,
            inputs,
            outputs,
            branches,
            constants["max_power"],
            np.array(constants["size_exponents"]),
        )

    @property
    def input_names(self) -> Sequence[str]:
        return self.branches.layout.input_names

    @property
    def voltage_indices(self) -> list[int]:
        return [i for i, column in enumerate(self.inputs) if column.name in self.device.voltages]

    @cached_property
    def corrections(self) -> list[tuple[str, Role]]:
        """The output and the role of each correction."""
        layout = self.branches.layout
        keys: list[tuple[str, Role]] = [(column.name, "value") for column in self.outputs]
        for index, name in enumerate(owners := list(layout.owners.values())):
            if name in owners[:index]:  # the mirror image of a branch
                keys += [(name, "odd value"), (name, "odd leakage")]
            else:
                keys.append((name, "leakage"))
            if name == layout.channel_name:
                keys += [(name, "threshold"), (name, "knee")]
        if self.device.symmetric == "currents":
            keys += [(name, "asymmetry") for name in self.device.charges]
        return keys

    def get_shrinkage(self) -> Array:
        """Return the residual, for a correction of 1, of each that the data may not determine."""
        device = self.device
        junctions = set(device.currents) - {device.main_current}

        def select_residual(name: str, role: Role) -> float:
            if name in junctions and "leakage" in role:
                return LEAKAGE_SHRINKAGE
            return SHRINKAGE * (role == "asymmetry" or name in device.heat_coefficients)

        return np.array([select_residual(*key) for key in self.corrections])

    def get_output_indices(self, names: Iterable[str]) -> list[int]:
        output_names = [column.name for column in self.outputs]
        return [output_names.index(name) for name in names]

    def get_voltage_span(self, pair: TerminalPair) -> float:
        """Return the width of the range of the voltage across `pair`."""
        spans = [column.high - column.low for column in self.inputs]
        return float(abs(self.branches.layout.get_weights(pair)) @ spans) or 1.0

    def extend_to_zero_bias(self, inputs: Sequence[Column]) -> tuple[Column, ...]:
        """Extend the range of the voltage across the channel to 0, where its current is known."""
        device = self.device
        names = [name for name, pair in device.voltages.items() if {*pair} == {*device.channel}]
        return tuple(
            c.extend_range(np.zeros(1)) if device.channel_current and c.name in names else c
            for c in inputs
        )

    def fold_inputs(self, x: Node) -> Node:
        """Return the physical inputs that the network sees; for a symmetric FET, even in vds."""
        if not self.device.symmetric:
            return x
        direction = self.device.sign * self.device.get_mirror_direction(self.input_names)
        return x + compute_ramp(-self.build_forward_voltage(x)) * direction

    def build_sizes(self, x: Node) -> Node:
        """Return the factor that the parameters put on each branch, and then on the charges."""
        if not self.size_exponents.size:
            return constant(np.ones(len(self.size_exponents)))
        features = _build_size_features(self.device, self.inputs, x)
        return affine(features, self.size_exponents).apply("exp")

    def build_outputs(self, y: Node, x: Node) -> Node:
        """Return the currents and charges, from the corrections `y` and the physical inputs `x`."""
        device, sizes, odd_factor = self.device, self.build_sizes(x), self._build_odd_factor(x)
        currents, rf_names = self._build_branches(y, x)[0], list(device.rf_to_dc_currents)
        outputs = [currents]
        if device.charges:
            outputs.append(self._build_charges(y, device.charges, odd_factor) * sizes[-1])
        if rf_names:
            ratios = _build_bounded_exp(self._select(y, rf_names, "value"), MAX_LOG_RF_RATIO)
            heat_names = list(device.heat_coefficients)
            rates = self._select(y, heat_names[: len(rf_names)], "value").apply("tanh")
            outputs += [currents * ratios, currents * rates * (MAX_HEATING / self.max_power)]
            outputs.append(self._build_charges(y, heat_names[len(rf_names) :], odd_factor))
        return concat(outputs)

    def build_noise_conductances(self, y: Node, x: Node) -> Node:
        """Return, for each branch, the conductance that has its noise."""
        return self._build_branches(y, x)[1]

    def _build_odd_factor(self, x: Node) -> Node:
        """Return a bounded factor that changes its sign if source and drain are exchanged."""
        if not self.device.symmetric:
            return constant(1.0)
        return (self.build_forward_voltage(x) / self.get_voltage_span(self.device.channel)).apply(
            "tanh"
        )

    def _build_branches(self, y: Node, x: Node) -> tuple[Node, Node]:
        device, layout, odd_factor = self.device, self.branches.layout, self._build_odd_factor(x)
        voltage, span = self.build_forward_voltage(x), self.get_voltage_span(device.channel)
        owners = list(layout.owners.values())

        def build_factors(role: Role, odd_role: Role, sensitivity: float) -> Node:
            exponents = self._select(y, owners, role, sensitivity)
            if len(set(owners)) < len(owners):
                signs = [-1 if name in owners[:i] else 1 for i, name in enumerate(owners)]
                odd = self._select(y, owners, odd_role, sensitivity * np.array(signs))
                exponents += odd * odd_factor
            return _build_bounded_exp(exponents, MAX_LOG_GAIN)

        magnitude = voltage + compute_ramp(-voltage) * 2.0
        growth = magnitude * (layout.is_channel * CHANNEL_GROWTH / span) + 1.0
        shift_scale = THRESHOLD_SENSITIVITY * self.get_voltage_span(device.control)
        return self.branches.build_currents(
            x,
            self.build_sizes(x)[:-1] * growth,
            build_factors("value", "odd value", GAIN_SENSITIVITY),
            build_factors("leakage", "odd leakage", LEAKAGE_SENSITIVITY),
            _build_bounded_exp(self._select(y, owners, "knee"), MAX_LOG_KNEE_FACTOR),
            self._select(y, owners, "threshold", shift_scale),
        )

    def _select(self, y: Node, names: Iterable[str], role: Role, gain: Array | float = 1.0) -> Node:
        """Return `gain` times the correction in `role` of each of `names`; 0 if there is none."""
        matrix = [[key == (name, role) for key in self.corrections[: y.width]] for name in names]
        return affine(y, np.reshape(gain, (-1, 1)) * matrix)

    def build_forward_voltage(self, x: Node) -> Node:
        return affine(x, self.branches.layout.get_weights(self.device.channel) * self.device.sign)

    def _build_charges(self, y: Node, names: Collection[str], odd_factor: Node) -> Node:
        """Return the outputs `names`, of which there is one for each charge branch."""
        device = self.device
        columns = [self.outputs[index] for index in self.get_output_indices(names)]
        low, high = np.array([(column.low, column.high) for column in columns]).T
        charges = self._select(y, names, "value", (high - low) / 2) + (high + low) / 2
        if not device.symmetric:
            return charges
        # The part that the exchange of source and drain negates needs the odd factor.
        mirror, identity = build_charge_mirror(device), np.eye(len(columns))
        odd_projector = (identity - (identity if mirror is None else mirror)) / 2
        asymmetry = self._select(y, names, "asymmetry", (high - low) / 2)
        odd = affine(charges - asymmetry, odd_projector)
        return charges - odd + (odd + asymmetry) * odd_factor


def _build_size_features(device: Device, inputs: Sequence[Column], x: Node) -> Node:
    """Return the logarithms of the positive parameters, and the others and temperature scaled."""
    features = [
        (x[index] / np.sqrt(column.low * column.high)).apply("log")
        if column.low > MIN_SIZE_FRACTION * abs(column.high) and column.name != device.temperature
        else scale_node([column], x[index])
        for index, column in enumerate(inputs)
        if column.name not in device.voltages
    ]
    return concat(features) if features else x[:0]


def _fit_charge_sizes(device: Device, rows: Table, features: Array) -> Array:
    """Regress the logarithm of each row's largest capacitance on the parameters' `features`."""
    names = [format_derivative_name(q, v) for q in device.charges for v in device.voltages]
    magnitudes = abs(rows.to_matrix(name for name in names if name in rows))
    largest = np.nan_to_num(magnitudes).max(axis=0, initial=0)
    is_known: Array = largest > 0
    design: Array = np.vstack([features, np.ones(len(rows))])[:, is_known]
    known: Array = largest[is_known]
    targets: Array = np.log(known)
    return np.linalg.lstsq(design.T, targets, 1e-6)[0][:-1]


def _build_bounded_exp(exponent: Node, max_exponent: float) -> Node:
    return ((exponent / max_exponent).apply("tanh") * max_exponent).apply("exp")
