"""The plots by which a transistor or diode is signed off."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.evaluation.device_figures import (
    add_figure_columns,
    get_current_floor,
    select_spot_frequency,
)
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_figures import (
    add_device_figures,
    compute_small_signal_figures,
    get_sweep_voltage,
    list_figure_columns,
)
from rfann_cli.reporting.context import ReportContext
from rfann_cli.reporting.plotting import (
    COLORS,
    TEXT_COLOR,
    Figure,
    add_legend,
    create_panels,
    label_axis,
)

MAX_CURVE_COUNT, MIN_CURVE_POINTS, LINE_POINT_COUNT = 5, 3, 150
SYMMETRY_RANGE, SYMMETRY_POINT_COUNT = 0.1, 401  # volts, on each of source and drain


def draw_device_curves(context: ReportContext) -> Iterator[Figure]:
    """Yield the curves of one part, with the model as lines between the data's points."""
    if not isinstance(model := context.model, DeviceModel):
        return
    device, table = model.device, context.table
    parameters = [name for name in model.input_names if name not in device.voltages]
    part = {name: context.measured[name][0] for name in parameters}
    if len(
        rows := table.take(np.all([table[n] == part[n] for n in part], axis=0)) if part else table
    ):
        table = rows
    plotter = _CurvePlotter(model, add_figure_columns(model, table, table), part)
    control = get_sweep_voltage(device, "gm") or next(iter(device.voltages))
    panels = [(name, control, True) for name in device.currents]
    if device.main_current and (output := get_sweep_voltage(device, "gds")):
        panels.insert(1, (device.main_current, output, False))
    hidden_names = ("gm", "gds", "vth", *model.input_names)
    panels += [(n, control, False) for n in list_figure_columns(device) if n not in hidden_names]
    canvas, all_axes = create_panels(len(panels) + bool(device.symmetric))
    for axes, panel in zip(all_axes, panels, strict=False):
        plotter.plot_family(axes, *panel)
    if device.symmetric:
        plotter.plot_symmetry_test(all_axes[-1], control)
    add_legend(
        canvas,
        {
            "Data": {"color": TEXT_COLOR, "marker": ".", "linestyle": ""},
            "Model": {"color": TEXT_COLOR},
        },
    )
    values = ", ".join(
        f"{name} = {table.format_value(name, value)}" for name, value in part.items()
    )
    caption = "Each colour is one setting of the other voltages, in training or test rows."
    yield Figure("device", "Device curves", f"{caption} At {values}." if part else caption, canvas)


@dataclass(frozen=True)
class _CurvePlotter:
    model: DeviceModel
    table: Table
    """The rows of one part, with their figures."""
    part: dict[str, float]
    """The values of the parameters."""

    @cached_property
    def frequency(self) -> float | None:
        return select_spot_frequency(self.table)

    def plot_family(self, axes: Axes, name: str, voltage: str, is_log: bool) -> None:
        """Plot the current or figure `name` against `voltage`."""
        model, table = self.model, self.table
        title, unit = list_figure_columns(model.device).get(name, (name, "A"))
        values = table[name] if name in table else np.full(len(table), np.nan)
        if unit in ("F", "Hz") and self.frequency:
            values = np.where(table[FREQUENCY] == self.frequency, values, np.nan)
        column = model.inputs[model.input_names.index(voltage)]
        sweep = np.linspace(column.low, column.high, LINE_POINT_COUNT)
        for color, rows in zip(COLORS, self._select_curves(values, voltage), strict=False):
            inputs = {each: table[each][rows[0]] for each in model.input_names} | {voltage: sweep}
            line, points = self._predict_values(name, unit, inputs), values[rows]
            axes.plot(sweep, abs(line) if is_log else line, color=color)
            axes.plot(
                table[voltage][rows],
                abs(points) if is_log else points,
                ".",
                color=color,
                markersize=4,
            )
        if is_log:
            axes.set_yscale("log")
            floor = get_current_floor(model.outputs[model.output_names.index(name)])
            axes.set_ylim(bottom=max(axes.get_ylim()[0], floor / 100))
        elif unit != "A" and np.isfinite(values).sum() >= MIN_CURVE_POINTS:
            # Where the device is off, a ratio may be far larger than anything measured.
            low, high = np.nanquantile(values, [0.01, 0.99])
            if high > low:
                axes.set_ylim(min(low, 0), high + 0.2 * (high - low))
        label_axis(axes.xaxis, voltage, "V")
        label_axis(axes.yaxis, title, unit, is_log)

    def plot_symmetry_test(self, axes: Axes, control: str) -> None:
        """Plot the third derivative of the current, with source and drain driven oppositely."""
        model, device = self.model, self.model.device
        ends = {c.name: sorted([c.low, c.high])[:: device.sign] for c in model.inputs}
        bias = {name: float(np.mean(ends[name])) for name in device.voltages} | self.part
        x = np.array(
            [
                (bias | {control: (bias[control] + ends[control][1]) / 2})[name]
                for name in model.input_names
            ]
        )
        direction = device.get_mirror_direction(model.input_names)
        channel_voltage = device.get_input_weights(device.channel, model.input_names) @ x
        sweep = np.linspace(-SYMMETRY_RANGE, SYMMETRY_RANGE, SYMMETRY_POINT_COUNT)
        inputs = x[:, None] + np.outer(direction, sweep - channel_voltage / 2)
        current = model.evaluate(inputs)[model.output_names.index(device.main_current or "")]
        derivative = np.diff(current, 3) / (sweep[1] - sweep[0]) ** 3
        axes.plot((sweep[1:-2] + sweep[2:-1]) / 2, derivative, color=COLORS[0])
        label_axis(axes.xaxis, "Gummel symmetry test: vx", "V")
        label_axis(axes.yaxis, "Third derivative, A/V^3")

    def _select_curves(self, values: Array, voltage: str) -> list[Array]:
        """Return the rows of some of the longest sweeps of `voltage`, which may be single rows."""
        labels = self.table.label_groups(n for n in self.model.input_names if n != voltage)
        curves = [rows[np.isfinite(values[rows])] for rows in split_rows_by_group(labels)]
        point_count = max(map(len, curves))
        curves = [rows for rows in curves if len(rows) > point_count / 2] or [np.arange(1)]
        return [curves[index] for index in subsample_evenly(len(curves), MAX_CURVE_COUNT)]

    def _predict_values(self, name: str, unit: str, inputs: dict[str, Array]) -> Array:
        model = self.model
        if unit in ("F", "Hz") and self.frequency:
            s = model.predict_s_parameters(inputs, self.frequency)
            return compute_small_signal_figures(model.device, s, self.frequency, model.reference)[
                name
            ]
        return add_device_figures(model, [name]).predict(inputs)[name]
