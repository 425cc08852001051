"""The figures that a transistor or diode is judged by, and the checks between its data's points."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, NOISE_COLUMNS, format_derivative_name
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.evaluation.comparison import Comparison
from rfann_cli.evaluation.criteria import Criterion
from rfann_cli.evaluation.parts import Part
from rfann_cli.formula.tree import Name
from rfann_cli.models.base import Model
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_figures import (
    compute_small_signal_figures,
    compute_threshold,
    get_base_current,
    get_sweep_voltage,
    list_figure_columns,
)
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports
from rfann_cli.rf.figures import Quantity

MAIN_CURRENT_TOLERANCE, CURRENT_TOLERANCE = 0.05, 0.2  # RMS, relative
LINEAR_FLOOR_FRACTION = 0.01  # of its range, for a current that is not on an asinh scale
SIGNIFICANT_FLOOR_RATIO = 3  # a current above this many floors has figures that are not noise
MIN_LOG_CHANGE = 0.005  # of a current between a row's neighbors, for a difference above noise
MIN_CURVE_POINTS, MIN_ON_OFF_RATIO = 8, 30  # of a curve that shows the threshold
MIN_PEAK_FRACTION = 0.05  # of the largest fT; below it, the transistor is off
CHECKED_BIAS_COUNT = 4000


def add_figure_columns(model: Model, table: Table, measured: Table) -> Table:
    """Return `table` with the figures of the device `model`, or unchanged for any other model.

    `table` is either `measured` or the predictions for its rows. Both are differenced between the
    same points, so the step size causes no error. A figure is NaN where `measured` cannot give it.
    """
    if not (device := model.get_device()):
        return table
    with np.errstate(all="ignore"):
        figures = dict(_generate_dc_figures(model, device, table, measured))
        if device.charges and "S11_re" in table and FREQUENCY in table:
            figures |= _compute_rf_figures(device, table, measured)
    columns = list_figure_columns(device)
    names = [name for name in columns if name in figures and name not in model.input_names]
    return table.assign({n: figures[n] for n in names}, {n: columns[n][1] for n in names})


def get_current_floor(column: Column) -> float:
    """Return the magnitude below which the error of a current counts absolutely."""
    if column.transform == "asinh":
        return column.floor
    return 0.0 if column.transform == "log" else LINEAR_FLOOR_FRACTION * (column.high - column.low)


def select_spot_frequency(table: Table) -> float | None:
    """Return the frequency of the small-signal figures: nearest to a third of the highest."""
    if FREQUENCY not in table or "S11_re" not in table:
        return None
    has_s: Array = np.isfinite(table["S11_re"])
    freq = np.unique(table[FREQUENCY][has_s])
    return float(min(freq, key=lambda value: abs(value - freq[-1] / 3))) if len(freq) else None


def recognize_device(model: Model, table: Table) -> Part | None:
    """Return the criteria of a device; None for any other model. `table` has its figures."""
    if not (device := model.get_device()):
        return None
    criteria: list[Criterion] = [
        _ColumnCriterion(
            column.name,
            [Quantity(Name(column.name), "A")],
            tolerance=MAIN_CURRENT_TOLERANCE
            if column.name == device.main_current
            else CURRENT_TOLERANCE,
            error_floor=get_current_floor(column),
        )
        for column in model.outputs[: len(device.currents)]
    ]
    spot_frequency = select_spot_frequency(table)
    for name, (title, unit) in list_figure_columns(device).items():
        if name in table and name not in model.input_names:
            freq_limit = spot_frequency if unit in ("F", "Hz") else None
            criteria.append(
                _ColumnCriterion(title, [Quantity(Name(name), unit)], frequency=freq_limit)
            )
    if NOISE_COLUMNS[0] in table:
        criteria.append(Criterion("NFmin", [Quantity(Name(NOISE_COLUMNS[0]), "dB")]))
    return Part("diode" if device.kind == "diode" else "transistor", criteria)


def check_device(model: Model, table: Table) -> list[str] | None:
    """Return sentences on the signs, passivity and symmetry of a device, at random biases.

    The biases fill the ranges of the voltages, with the parameters of random rows of `table`.
    """
    if not isinstance(model, DeviceModel):
        return None
    device = model.device
    rng = np.random.default_rng(0)
    x = table.to_matrix(model.input_names)[:, rng.integers(len(table), size=CHECKED_BIAS_COUNT)]
    for values, column in zip(x, model.inputs, strict=True):
        if column.name in device.voltages:
            values[:] = rng.uniform(column.low, column.high, len(values))
    values_by_name = dict(
        zip(model.input_names + model.output_names, [*x, *model.evaluate(x)], strict=True)
    )
    jacobian = model.compute_jacobian(x)

    def compute_self_derivative(branches: Mapping[str, tuple[str, str]], terminal: str) -> Array:
        """Return the derivative of the terminal's total over `branches`, by its own potential."""
        pairs = [device.voltages.get(name, ("", "")) for name in model.input_names]
        (inputs,), (outputs,) = (
            device.build_incidence_matrix(each, [terminal]) for each in (pairs, branches.values())
        )
        indices = [model.output_names.index(name) for name in branches]
        return np.asarray(np.einsum("i,o,ion->n", inputs, outputs, jacobian[:, indices]))

    masks = {"generates DC power": device.compute_power(values_by_name) < 0}
    masks["has a negative output conductance"] = (
        compute_self_derivative(device.currents, device.terminals[0]) < 0
    )
    if device.charges:
        capacitances = [compute_self_derivative(device.charges, port) for port in device.ports]
        masks["has a negative capacitance at a port"] = np.min(capacitances, axis=0) < 0
    clauses = [f"{name} on {100 * mask.mean():.2g}%" for name, mask in masks.items()]
    sentences = [f"Of {CHECKED_BIAS_COUNT:,} biases within its ranges, it {', '.join(clauses)}."]
    if device.kind == "fet" and device.main_current:
        sentences.append(_describe_symmetry(model, device, x))
    return sentences


def _describe_symmetry(model: Model, device: Device, x: Array) -> str:
    if device.symmetric:
        quantities = (
            "currents and charges" if device.symmetric is True and device.charges else "currents"
        )
        return f"Its {quantities} are symmetric in source and drain by construction."
    voltage = device.get_input_weights(device.channel, model.input_names) @ x
    mirrored = x - np.outer(device.get_mirror_direction(model.input_names), voltage)
    index = model.output_names.index(device.main_current or "")
    forward, reverse = (abs(model.evaluate(each)[index]).sum() for each in (x, mirrored))
    ratio = reverse / forward
    return f"With source and drain exchanged, its mean current is {ratio:.3g} times as large."


@dataclass(frozen=True)
class _ColumnCriterion(Criterion):
    """The error of one column, relative to its magnitude plus a floor; absolute for a voltage."""

    error_floor: float = 0.0
    frequency: float | None = None
    """If given, only the rows at this frequency count."""

    @property
    def error_unit(self) -> str:
        return "V" if self.quantities[0].unit == "V" else ""

    def _compute_errors(self, comparison: Comparison) -> tuple[list[Array], list[Array]]:
        values = comparison.data_evaluator.evaluate(self.quantities[0])
        errors = comparison.compute_errors(self.quantities[0])
        if not self.error_unit:
            errors /= abs(values) + self.error_floor + 1e-300
        if self.frequency:
            errors[comparison.measured[FREQUENCY] != self.frequency] = np.nan
        return [errors], [values[np.isfinite(errors)]]


def _generate_dc_figures(
    model: Model, device: Device, table: Table, measured: Table
) -> Iterator[tuple[str, Array]]:
    if not (name := device.main_current):
        return
    floors = {c.name: SIGNIFICANT_FLOOR_RATIO * get_current_floor(c) for c in model.outputs}
    current, is_significant = table[name], abs(measured[name]) > floors[name]
    if base := get_base_current(device):
        is_defined = is_significant & (abs(measured[base]) > floors[base])
        yield "beta", np.where(is_defined, current / table[base], np.nan)
    for figure in "gm", "gds":
        if not (voltage := get_sweep_voltage(device, figure)):
            continue
        labels = measured.label_groups(each for each in model.input_names if each != voltage)
        before, after = _find_neighbors(labels, measured[voltage], np.isfinite(measured[name]))
        slope = (current[after] - current[before]) / (
            table[voltage][after] - table[voltage][before]
        )
        is_resolved = abs(measured[name][after] / measured[name][before] - 1) > MIN_LOG_CHANGE
        if (derivative := format_derivative_name(name, voltage)) in measured:
            is_given = np.isfinite(measured[derivative])
            exact = measured if table is measured else model.derivatives(table.columns)
            slope, is_resolved = (
                np.where(is_given, exact[derivative], slope),
                is_resolved | is_given,
            )
        yield figure, np.where(is_significant & is_resolved, slope, np.nan)
        if figure == "gm":
            ratio = np.where(is_significant & is_resolved, abs(slope / current), np.nan)
            yield f"gm_i{device.terminals[0]}", ratio
            threshold = np.full(len(table), np.nan)
            for curve in split_rows_by_group(labels) if device.kind == "fet" else ():
                if len(rows := curve[before[curve] != after[curve]]) >= MIN_CURVE_POINTS:
                    magnitudes = abs(measured[name][rows])
                    if magnitudes.max() > MIN_ON_OFF_RATIO * max(magnitudes.min(), floors[name]):
                        arrays = table[voltage][rows], current[rows], slope[rows]
                        threshold[rows] = compute_threshold(*arrays, device.sign)
            yield "vth", threshold


def _find_neighbors(labels: Array, voltage: Array, has_value: Array) -> tuple[Array, Array]:
    """Return the rows on either side of each row along its curve; the row itself if it has none."""
    order = np.lexsort([voltage, labels])
    is_kept: Array = has_value[order]
    order, before = order[is_kept], np.arange(len(labels))
    voltage, labels = voltage[order], labels[order]
    after, spans = before.copy(), voltage[2:] - voltage[:-2]
    is_inner = (labels[2:] == labels[:-2]) & (spans > 0)
    if is_inner.any():  # where two sweeps cross, a very small step would amplify the noise
        is_inner &= spans > np.median(spans[is_inner]) / 3
    rows = order[1:-1][is_inner]
    before[rows], after[rows] = order[:-2][is_inner], order[2:][is_inner]
    return before, after


def _compute_rf_figures(device: Device, table: Table, measured: Table) -> dict[str, Array]:
    s = ports.to_matrices(measured)
    rows = np.flatnonzero(np.isfinite(s).all(axis=(1, 2)) & (measured[FREQUENCY] > 0))
    freq, figures = measured[FREQUENCY][rows], {}
    expected, actual = (
        compute_small_signal_figures(device, each[rows], freq, measured.reference)
        for each in (s, ports.to_matrices(table))
    )
    for name, values in actual.items():
        is_defined = np.isfinite(expected[name])
        if name in ("ft", "fmax") and len(rows):
            is_defined &= expected["ft"] > MIN_PEAK_FRACTION * np.nanquantile(expected["ft"], 0.95)
        figures[name] = np.full(len(table), np.nan)
        figures[name][rows[is_defined]] = values[is_defined]
    return figures
