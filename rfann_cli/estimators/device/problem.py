"""Fitting a device's values and derivatives together, with any network estimator and optimizer."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.estimators.device.columns import fit_output_columns
from rfann_cli.estimators.device.data import find_noise_rows
from rfann_cli.estimators.device.extrapolation import extrapolate_network
from rfann_cli.estimators.device.noise import add_noise
from rfann_cli.estimators.device.output_transform import OutputTransform
from rfann_cli.estimators.device.sensitivity import compute_sensitivities
from rfann_cli.estimators.device.targets import Targets, has_only_rising_curves
from rfann_cli.estimators.device.thermal import complete_thermal
from rfann_cli.graph import Graph, Node, affine, concat, differentiate
from rfann_cli.models.base import Model
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Column, Scale, scale_node, unscale_node
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.problem import Problem
from rfann_cli.utils.errors import SettingError

# A derivative's residual, for a relative error of 1 and for an error in S as large as its range.
RELATIVE_GAIN, S_GAIN = 0.05, 0.5
SENSITIVITY_SUFFIX = " sensitivity"
HUBER = 0.01  # a relative error of about 5%
# A derivative's error is relative to its magnitude plus fractions of the largest one with its unit,
ROW_TOLERANCE, PEAK_TOLERANCE = 0.05, 0.003  # at its bias and at any bias.
RF_CURRENT_WEIGHT = 1e-3  # ties an RF current, of which only derivatives are known, to the DC one
ANCHOR_WEIGHT, ROWS_PER_ANCHOR = 1e-3, 10
ROWS_PER_PRIOR_ROW = 3
MIN_LOG_SLOPE = 0.002  # of the main current, per range of its voltage
# The residual of a falling current: if the data's curves all rise, and if the data may overrule it.
STRONG_SIGN_GAIN, WEAK_SIGN_GAIN = 0.01, 2e-4


class DerivativeTarget(NamedTuple):
    """The column `name` holds the derivative of `output` with respect to `voltage`."""

    name: str
    output: str
    voltage: str
    peak: float
    """The largest magnitude of any derivative with its unit, at unit size."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviceProblem(Problem):
    """Its outputs are the device's currents, then its charges, then those of dispersion."""

    has_plain_targets = False
    device: Device
    value_names: list[str]
    """The outputs whose values are in the data. Only derivatives are known of the others."""
    derivatives: list[DerivativeTarget]
    fitted_transform: OutputTransform
    sign_gain: float
    """The factor on the penalty on a negative output conductance."""
    min_prior_row_count: int = 150
    """The least number of random biases at which the penalties apply."""

    def __post_init__(self) -> None:
        """Refit the transform if the inputs were replaced, as by the encoding of a text input."""
        old = self.fitted_transform
        if list(old.input_names) != [column.name for column in self.inputs]:
            new = old.fit(self.device, self.inputs, old.outputs, self.training, old.max_power)
            object.__setattr__(self, "fitted_transform", new)

    @classmethod
    def from_device(cls, problem: Problem, device: Device) -> Self:
        """Extend `problem`, whose outputs are those with values in the data, to all branches.

        `device` and the problem's table are the results of `deembed_device`.
        """
        for column in (column for column in problem.inputs if column.name in device.voltages):
            if column.transform in ("log", "asinh") or column.low == column.high:
                raise SettingError("inputs", f"{column.name} must vary, and be scaled linearly")
        # A circuit's temperature may be negative, so it is never on a logarithmic scale.
        inputs = tuple(
            Column.fit(c.name, c.unit, np.array([c.low, c.high]), Scale())
            if c.name == device.temperature
            else c
            for c in problem.inputs
        )
        problem = replace(problem, inputs=inputs)
        training_rows = problem.training
        pairs = device.find_derivative_columns(training_rows)
        measured = [column.name for column in problem.outputs]
        max_power = np.nan_to_num(device.compute_power(training_rows.columns)).max() or 1.0
        has_target = np.isfinite(problem.table.to_matrix([*measured, *pairs])).any(axis=0)
        values: dict[str, Any] = {f.name: getattr(problem, f.name) for f in fields(problem)}
        values["outputs"] = outputs = fit_output_columns(device, problem, max_power)
        sensitivities = compute_sensitivities(
            device, problem.table, [c.name for c in problem.inputs]
        )
        table = problem.table.assign(
            {name + SENSITIVITY_SUFFIX: x for name, x in sensitivities.items()}
        )
        values["table"] = table.take(has_target | find_noise_rows(table))
        # No config can name these outputs.
        values["fixed_scales"] |= {*device.rf_to_dc_currents, *device.heat_coefficients}
        transform = OutputTransform.fit(device, problem.inputs, outputs, training_rows, max_power)
        return cls(
            **values,
            device=device,
            value_names=measured,
            derivatives=_list_derivative_targets(transform, training_rows),
            fitted_transform=transform,
            sign_gain=_select_sign_gain(transform, training_rows),
        )

    @cached_property
    def transform(self) -> OutputTransform:
        """That of any warm-start model, whose weights are corrections of its own constants."""
        if not (model := self.warm_start):
            return self.fitted_transform
        if not (isinstance(model, DeviceModel) and model.transform_constants):
            raise SettingError("train.start_from", "that model is not a device of this release")
        if (symmetric := model.device.symmetric) != self.device.symmetric:
            remedy = f"set `device.symmetric: {str(symmetric).lower()}`, or train anew"
            raise SettingError("train.start_from", f"that model has another symmetry; {remedy}")
        return OutputTransform.load_constants(model.device, model.transform_constants)

    @property
    def network_width(self) -> int:
        return len(self.transform.corrections)

    @property
    def target_count(self) -> int:
        return int(np.isfinite(self.table.to_matrix(self._target_names)).sum())

    @property
    def _target_names(self) -> list[str]:
        return self.value_names + [target.name for target in self.derivatives]

    def build_objective(self, network: Graph, rows: Table) -> GraphObjective:
        """Return the error of the values and derivatives on `rows`; in training, with priors."""
        graph = self._build_target_graph(network)
        has_target: Array = np.isfinite(rows.to_matrix(self._target_names)).any(axis=0)
        rows = rows.take(has_target) if has_target.any() else rows  # not noise parameters alone
        targets = self._build_data_targets(rows, graph.output.width)
        measured_count = len(rows) * np.count_nonzero(
            targets.weights.max(axis=1) > RF_CURRENT_WEIGHT
        )
        if (rows.get_subsets() == Subset.TRAINING).any():
            targets = self._append_priors(targets)
        targets.weights[:] *= targets.weights.size / max(float(measured_count), 1)
        return targets.build_objective(graph, 2 * self.loss.huber if self.loss.huber else HUBER)

    def build_model(self, network: Graph, info: TrainingInfo | None = None) -> Model:
        """Only the final model, which has `info`, gets noise sources and a thermal node."""
        transform, inputs = self.transform, self.transform.extend_to_zero_bias(self.inputs)
        training_inputs = self.training.to_matrix(transform.input_names)
        corrections = extrapolate_network(transform, inputs, network, training_inputs)
        graph = Graph.trace(lambda x: transform.build_outputs(corrections(x), x), len(inputs))
        changes: dict[str, Any] = {"form": "device", "inputs": inputs, "device": self.device}
        changes["transform_constants"] = transform.dump_constants()
        model = DeviceModel(
            **dict(self.build_physical_model(graph, info or TrainingInfo())) | changes
        )
        if info is None:
            return model
        noise_rows = self.table.take(find_noise_rows(self.table))
        return add_noise(complete_thermal(model, self.table), transform, corrections, noise_rows)

    def _build_target_graph(self, network: Graph) -> Graph:
        """Return the graph of the scaled outputs, the derivatives and the penalties, in order."""
        transform, device, input_count = self.transform, self.device, len(self.inputs)
        shrinkage = transform.get_shrinkage()[: network.output.width]

        def build_outputs(scaled: Node) -> Node:
            x = unscale_node(self.inputs, scaled)
            y = network(scale_node(self.inputs, transform.fold_inputs(x)))
            outputs = transform.build_outputs(y, x)
            return concat([outputs, (y * shrinkage)[shrinkage > 0]]) if shrinkage.any() else outputs

        physical = Graph.trace(build_outputs, input_count)
        by_voltage = {
            column.name: differentiate(physical, index) * column.gain
            for index, column in enumerate(self.inputs)
            if column.name in device.voltages
        }
        nodes = [scale_node(self.outputs, physical.output[: len(self.outputs)])]
        if self.derivatives:
            names = [column.name for column in self.outputs]
            indices = [
                list(by_voltage).index(target.voltage) * physical.output.width
                + names.index(target.output)
                for target in self.derivatives
            ]
            rf_derivatives = self._build_rf_derivatives(physical, by_voltage)
            nodes.append(concat(rf_derivatives)[indices])
        nodes.append(self._build_sign_penalty(physical.output, by_voltage))
        if shrinkage.any():
            nodes.append(physical.output[len(self.outputs) :])
        return Graph(physical.input, concat(nodes))

    def _build_rf_derivatives(self, physical: Graph, by_voltage: dict[str, Node]) -> list[Node]:
        """Return the outputs' derivatives by each voltage; with dispersion, at constant heat."""
        device, transform = self.device, self.transform
        if not device.heat_coefficients:
            return list(by_voltage.values())
        placement = np.zeros((physical.output.width,) * 2)
        rows = transform.get_output_indices(device.heat_coefficients.values())
        placement[rows, transform.get_output_indices(device.heat_coefficients)] = 1
        currents, matrix = physical.output[: len(device.currents)], device.power_matrix
        indices = [transform.input_names.index(name) for name in device.voltages]
        branch_voltages = affine(unscale_node(self.inputs, physical.input)[indices], matrix)
        derivatives = []
        for weights, derivative in zip(matrix.T, by_voltage.values(), strict=True):
            terms = derivative[: currents.width] * branch_voltages + currents * weights
            power_derivative = affine(terms, np.ones(terms.width))
            derivatives.append(derivative - affine(physical.output, placement) * power_derivative)
        return derivatives

    def _build_sign_penalty(self, outputs: Node, by_voltage: dict[str, Node]) -> Node:
        """Return a residual that is about 0 where the main current rises with the drain's voltage.

        It grows only logarithmically, so that data with a falling current overrules it.
        """
        transform, device = self.transform, self.device
        name = device.main_current or next(iter(device.currents))
        (index,), (terminal, _) = transform.get_output_indices([name]), device.channel
        column, orientation = self.outputs[index], 1 if device.currents[name][0] == terminal else -1
        (changes,) = device.build_incidence_matrix(device.voltages.values(), [terminal])
        terms = {v: change for v, change in zip(device.voltages, changes, strict=True) if change}
        if not (terms and device.main_current):
            return outputs[index] * 0.0
        conductance = affine(concat([by_voltage[v][index] for v in terms]), list(terms.values()))
        floor = (
            1e-3 * column.floor
            if column.transform == "asinh"
            else 1e-9 * (column.high - column.low)
        )
        current = outputs[index] / floor
        gain = orientation * transform.get_voltage_span(device.channel) / floor / MIN_LOG_SLOPE
        slope = conductance * gain / (current * current + 1.0).apply("sqrt")
        return (1.0 - slope).apply("softplus").apply("asinh") * self.sign_gain

    def _build_data_targets(self, rows: Table, target_count: int) -> Targets:
        transform, dc_names = self.transform, self.device.rf_to_dc_currents
        values = np.full((target_count, len(rows)), np.nan)
        tolerances = np.ones_like(values)
        output_count, end = len(self.outputs), len(self.outputs) + len(self.derivatives)
        values[:output_count] = [c.scale(rows[dc_names.get(c.name, c.name)]) for c in self.outputs]
        values[output_count:end] = rows.to_matrix(target.name for target in self.derivatives)
        magnitudes = np.nan_to_num(abs(values[output_count:end]))
        is_capacitance = np.array([t.output in self.device.charges for t in self.derivatives])
        sizes = _evaluate_sizes(transform, rows)
        for index, target in enumerate(self.derivatives):
            largest = magnitudes[is_capacitance == is_capacitance[index]].max(axis=0)
            peak = target.peak * sizes[-1 if is_capacitance[index] else 0]
            tolerance = magnitudes[index] + ROW_TOLERANCE * largest + PEAK_TOLERANCE * peak
            tolerances[output_count + index] = 1 / np.hypot(
                RELATIVE_GAIN / tolerance,
                S_GAIN * rows.columns.get(target.name + SENSITIVITY_SUFFIX, 0),
            )
        is_known = np.isfinite(values)
        # Each value and derivative has the same total weight, however few rows have it.
        weights = is_known * len(rows) / np.maximum(is_known.sum(axis=1, keepdims=True), 1)
        weights[transform.get_output_indices(dc_names)] = (
            RF_CURRENT_WEIGHT * is_known[: len(dc_names)]
        )
        if (output_weight := self.compute_sample_weight(rows)) is not None:
            indices = transform.get_output_indices(target.output for target in self.derivatives)
            weights[:end] *= np.vstack([output_weight, output_weight[indices]])
        inputs = self.scale_columns(self.inputs, rows)
        return Targets(inputs, np.where(is_known, values, 0), tolerances, 0 * tolerances, weights)

    def _append_priors(self, data: Targets) -> Targets:
        """Append interpolated rows, rows for the penalties, and anchors for the charges."""
        transform, rng, row_count = self.transform, np.random.default_rng(0), data.inputs.shape[1]
        sign_index = len(self.outputs) + len(self.derivatives)
        has_derivative = data.weights[len(self.outputs) : sign_index].any(axis=0)
        parts = [data]
        if has_derivative.any():
            parts.append(data.take(has_derivative).interpolate_gaps(transform.voltage_indices, rng))
        bounds = {
            index: self.inputs[index].scale(np.array([column.low, column.high]))
            for index, column in enumerate(transform.extend_to_zero_bias(self.inputs))
            if index in transform.voltage_indices
        }
        count = max(self.min_prior_row_count, row_count // ROWS_PER_PRIOR_ROW)
        parts.append(sampled := data.sample_biases(count, bounds, rng))
        sampled.weights[sign_index:] = row_count / count
        data.weights[sign_index] = 1
        # Derivatives leave a charge's constant free, but an ensemble's members must agree on it.
        unanchored = [name for name in self.device.charges if name not in self.value_names]
        if unanchored and not self.device.symmetric:
            anchors = data.sample_biases(1 + row_count // ROWS_PER_ANCHOR, {}, rng)
            anchors.inputs[transform.voltage_indices] = 0
            anchors.weights[transform.get_output_indices(unanchored)] = ANCHOR_WEIGHT
            parts.append(anchors)
        return Targets.concatenate(parts)


def _evaluate_sizes(transform: OutputTransform, rows: Table) -> Array:
    graph = Graph.trace(transform.build_sizes, len(transform.inputs))
    return graph.evaluate(rows.to_matrix(transform.input_names))


def _list_derivative_targets(transform: OutputTransform, rows: Table) -> list[DerivativeTarget]:
    device = transform.device
    pairs, peaks = device.find_derivative_columns(rows), {False: 1e-30, True: 1e-30}
    sizes = _evaluate_sizes(transform, rows)
    for name, (output, _) in pairs.items():
        peak = float(np.nanmax(abs(rows[name]) / sizes[-1 if output in device.charges else 0]))
        peaks[output in device.charges] = max(peaks[output in device.charges], peak)
    return [
        DerivativeTarget(name, y, x, peaks[y in device.charges]) for name, (y, x) in pairs.items()
    ]


def _select_sign_gain(transform: OutputTransform, rows: Table) -> float:
    device = transform.device
    voltages = [name for name, pair in device.voltages.items() if set(pair) == set(device.channel)]
    if not (device.main_current and voltages):
        return WEAK_SIGN_GAIN
    column = transform.outputs[transform.get_output_indices([device.main_current])[0]]
    is_rising = has_only_rising_curves(rows, column, voltages[0], transform.input_names)
    return STRONG_SIGN_GAIN if is_rising else WEAK_SIGN_GAIN
