"""Figures of a static model against its data: parity plots, curve families and Smith charts."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from rfann_cli.data.arrays import subsample_evenly, subsample_randomly
from rfann_cli.data.column_names import (
    FREQUENCY,
    ColumnName,
    find_complex_quantities,
    format_part_names,
    list_part_names,
)
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.evaluation.device import to_measurable_model
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.reporting import plotting
from rfann_cli.reporting.context import ReportContext, compute_row_errors
from rfann_cli.reporting.plotting import COLORS, Figure, LineStyle, label_axis, label_input_axis
from rfann_cli.rf import ports
from rfann_cli.rf.phase import wrap_phase

MAX_QUANTITIES = 4  # in a figure along a sweep
MAX_PARITY_PANELS = 6
MAX_PARITY_POINTS = 3000
MAX_FAMILY_CURVES = 7
MIN_CURVE_POINTS, MAX_CURVE_POINTS = 3, 1000
MAX_MARKED_POINTS = 70  # data with more points is drawn as a band
MIN_PREDICTED_POINTS = 150

_ESSENTIAL_ENTRIES = ("S11", "S21", "S1_1", "S2_1")
_CURRENT_NAME = re.compile(r"i_?[dscbeg]{0,2}\d?", re.IGNORECASE)
CURVE_LEGEND: dict[str, LineStyle] = {
    "model": {"color": "#333333"},
    "data": {"color": "#dddddd", "linewidth": 4, "marker": "o", "markersize": 4, "mec": "#333333"},
}

PlotForm = Literal["value", "abs", "dB", "deg", "smith"]
"""How to plot a quantity. The first two are for a real column, the others for a complex pair."""


class Curve(NamedTuple):
    """One sweep of the input `x_name`."""

    x_name: str
    measured: Table
    inputs: Table
    """The rows of `measured`, and more between them."""
    predicted: Table

    @property
    def lowest_scaled_x(self) -> float:
        """The first point that the y axis must fit. At 0 Hz, a coupling is only rounding error."""
        x = self.measured[self.x_name]
        return float(x.min(initial=x[-1], where=(x > 0) | (self.x_name != FREQUENCY)))


def draw_comparisons(context: ReportContext) -> Iterator[Figure]:
    """Yield the figures that suit the outputs, for those with the largest errors."""
    names = _sort_outputs_by_error(context)
    swept_names = set(context.swept_outputs if context.swept_inputs else ())
    complex_names = [
        name
        for name in find_complex_quantities(names)
        if swept_names & set(format_part_names(name))
    ]
    if complex_names:
        yield _draw_complex_outputs(context, complex_names)
    part_names = set(list_part_names(complex_names))
    real_names = [name for name in names if name not in part_names]
    if curve_names := [name for name in real_names if name in swept_names]:
        yield _draw_real_outputs(context, curve_names)
    if point_names := [name for name in real_names if name not in swept_names]:
        yield _draw_parity(context, point_names[:MAX_PARITY_PANELS])


def draw_device_s_parameters(context: ReportContext) -> Iterator[Figure]:
    """Yield the S-parameters that follow from a device's derivatives, by bias point."""
    model, table = context.model, context.table
    if not (model.get_device() and context.result.s_parameter_metrics):
        return
    measurable = to_measurable_model(model, table)
    table = table.take(np.isfinite(ports.to_matrices(table).sum(axis=(1, 2))))
    columns = {
        "inputs": (*model.inputs, Column.fit(FREQUENCY, "Hz", table[FREQUENCY], Scale())),
        "outputs": tuple(column for column in measurable.outputs if column not in model.outputs),
    }
    s_parameter_model = measurable.model_copy(update=columns)
    yield from draw_comparisons(
        replace(context, model=s_parameter_model, table=table, group_columns=model.input_names)
    )


def _sort_outputs_by_error(context: ReportContext) -> list[str]:
    """Return the names of the measured outputs, in descending order of worst error."""
    worst_errors = {
        column.name: compute_row_errors([column], context.predicted, context.measured).max()
        for column in context.measured_outputs
    }
    return sorted(worst_errors, key=worst_errors.__getitem__, reverse=True)


def _draw_parity(context: ReportContext, names: Sequence[str]) -> Figure:
    """Plot predicted against measured values, for a sample of rows that includes the worst."""
    canvas, panels = plotting.create_panels(len(names))
    sample = subsample_randomly(len(context.measured), MAX_PARITY_POINTS)
    rows = np.union1d(sample, context.row_errors.argmax())
    log_names = [
        name
        for name in names
        if _needs_log_axis(context, name) and np.nanmin(context.measured[name]) > 0
    ]
    for axes, name in zip(panels, names, strict=True):
        values, unit = context.measured[name][rows], context.measured.get_unit(name)
        limits = [np.nanmin(values), np.nanmax(values)]
        axes.plot(limits, limits, color=plotting.GRAY, linewidth=0.8)
        plotting.plot_points(axes, values, context.predicted[name][rows], plotting.BLUE)
        label_axis(axes.xaxis, f"{plotting.truncate_label(name)}, data", unit, name in log_names)
        label_axis(axes.yaxis, "model", unit, name in log_names)
    caption = "Each point is a test design; an exact model puts them all on the line."
    return Figure("parity", "Model against data", caption, canvas)


def _draw_complex_outputs(context: ReportContext, names: Sequence[str]) -> Figure:
    """Plot magnitude and phase along the first sweep, and reflections on a Smith chart."""
    names = sorted(names, key=lambda name: name not in _ESSENTIAL_ENTRIES)
    labels = dict(sorted(_merge_identical_quantities(context.measured, names).items()))
    colors = dict(zip(labels, COLORS, strict=False))
    x_name = context.swept_inputs[0]
    entries = ports.find_entries(context.model.output_names)
    reflections = [name for name in labels if name in entries and len(set(entries[name])) == 1]

    def plot_design(form: PlotForm, axes: Axes, rows: Array) -> None:
        if form == "smith":
            plotting.draw_smith_grid(axes)
        decibels = [np.empty(0)]
        for name in reflections if form == "smith" else labels:
            for curve in extract_curves(context, rows, str(ColumnName(name, "re")), x_name):
                _plot_curve(axes, curve, name, form, colors[name])
                for table in curve.measured, curve.predicted:
                    x, y = _compute_coordinates(table, x_name, name, "dB")
                    decibels.append(y[x >= curve.lowest_scaled_x])
        if form == "dB":
            plotting.limit_value_axis(axes, np.concatenate(decibels), form)
        if form != "smith":
            label_input_axis(axes.xaxis, context, x_name)
            label_axis(axes.yaxis, "magnitude" if form == "dB" else "phase", form)

    forms: list[PlotForm] = ["dB", "deg", "smith"] if reflections else ["dB", "deg"]
    legend = {label: {"color": colors[name]} for name, label in labels.items()}
    canvas = plotting.plot_example_designs(
        context, [partial(plot_design, form) for form in forms], {**legend, **CURVE_LEGEND}
    )
    sentences = [f"Magnitude and phase against {x_name}."]
    if reflections:
        sentences.append(f"The Smith charts refer to {context.model.reference:g} ohm.")
    sentences += _describe_omissions(context.swept_inputs[1:], 0)
    if len(names) > sum(1 + label.count(" = ") for label in labels.values()):
        sentences.append("Besides S11 and S21, these are the entries with the largest errors.")
    title = f"Model against data: {', '.join(labels.values())}"
    return Figure("network", title, " ".join(sentences), canvas)


def _merge_identical_quantities(table: Table, names: Sequence[str]) -> dict[str, str]:
    """Group complex quantities whose data is equal, since their curves would hide each other.

    Returns the first name of the first MAX_QUANTITIES groups, with a label such as "S12 = S21".
    """
    sample = table.take(subsample_randomly(len(table), 100))
    groups: dict[str, list[str]] = {}
    for name in names:
        values = sample.get_complex(name)
        matches = (key for key in groups if np.allclose(sample.get_complex(key), values, atol=0))
        if (key := next(matches, name)) in groups or len(groups) < MAX_QUANTITIES:
            groups.setdefault(key, []).append(name)
    return {name: " = ".join(sorted(group[:MAX_QUANTITIES])) for name, group in groups.items()}


def _draw_real_outputs(context: ReportContext, names: Sequence[str]) -> Figure:
    """Plot each output as a family of curves, and again on a log axis if it spans decades."""
    plotters = []
    for name in names[:MAX_QUANTITIES]:
        plotters.append(partial(_plot_family, context, name, False))
        if _needs_log_axis(context, name):
            plotters.append(partial(_plot_family, context, name, True))
    canvas = plotting.plot_example_designs(context, plotters, CURVE_LEGEND)
    omissions = _describe_omissions(context.swept_inputs[2:], len(names))
    title = f"Model against data: {', '.join(names[:MAX_QUANTITIES])}"
    return Figure("curves", title, " ".join(["Each row shows one output.", *omissions]), canvas)


def _needs_log_axis(context: ReportContext, name: str) -> bool:
    """Return whether the output `name` is a current or has a log or asinh transform."""
    column = context.model.outputs[context.model.output_names.index(name)]
    is_current = column.unit == "A" or bool(_CURRENT_NAME.fullmatch(name))
    spans_decades = is_current or column.transform in ("log", "asinh")
    return spans_decades and bool(context.measured[name].any())


def _plot_family(context: ReportContext, name: str, is_log: bool, axes: Axes, rows: Array) -> None:
    """Plot the output `name` along one swept input, with a curve for each value of a second."""
    measured = context.measured.take(rows[np.isfinite(context.measured[name][rows])])
    varying = [each for each in context.swept_inputs if len(np.unique(measured[each])) > 1]
    x_name, step_name = [*(varying or context.swept_inputs), ""][:2]
    if is_log and step_name and x_name != FREQUENCY:
        x_name, step_name = step_name, x_name  # transfer curves show the subthreshold region
    curves = extract_curves(context, rows, name, x_name, step_name)
    if step_name and all(
        curve.measured.count_groups([x_name]) < MIN_CURVE_POINTS for curve in curves
    ):
        x_name, step_name = step_name, x_name
        curves = extract_curves(context, rows, name, x_name, step_name)
    if is_log and len(curves) > 1:  # at zero voltage, the current is only noise
        curves = [curve for curve in curves if curve.measured[step_name][0]]
    colors = colormaps["viridis"](np.linspace(0, 0.85, len(curves))) if step_name else COLORS
    for curve, color in zip(curves, colors, strict=False):
        _plot_curve(axes, curve, name, "abs" if is_log else "value", color)
    label_input_axis(axes.xaxis, context, x_name)
    label_axis(axes.yaxis, f"|{name}|" if is_log else name, measured.get_unit(name), is_log)
    if step_name and curves:
        first, last = (
            measured.format_value(step_name, curve.measured[step_name][0])
            for curve in (curves[0], curves[-1])
        )
        text = f"{plotting.truncate_label(step_name)}: {first} (dark) to {last}"
        axes.text(
            0.02,
            0.97,
            text,
            transform=axes.transAxes,
            va="top",
            size=7.5,
            color=plotting.TEXT_COLOR,
        )
        axes.set_ymargin(0.15)


def _describe_omissions(fixed_inputs: Sequence[str], output_count: int) -> Iterator[str]:
    """Yield caption sentences on the swept inputs and the outputs that a figure does not show."""
    if fixed_inputs:
        names = ", ".join(fixed_inputs)
        yield f"The values of {names} are those at which the design's error is largest."
    if output_count > MAX_QUANTITIES:
        yield f"Of {output_count} outputs, these have the largest errors."


def extract_curves(
    context: ReportContext, rows: Array, output_name: str, x_name: str, step_name: str = ""
) -> list[Curve]:
    """Return one design's sweep of `x_name` or, with `step_name`, one for some values of that.

    `rows` are the design's row indices. Other swept inputs are fixed at its worst row's values.
    """
    measured = context.measured
    rows = rows[np.isfinite(measured[output_name][rows])]
    if not len(rows):
        return []
    worst_row = rows[context.row_errors[rows].argmax()]
    for name in set(context.swept_inputs) - {x_name, step_name}:
        values: Array = measured[name]
        is_equal: Array = values[rows] == float(values[worst_row])
        rows = rows[is_equal]
    step_labels = measured.take(rows).label_groups([step_name] if step_name else [])
    sweeps = [rows[indices] for indices in split_rows_by_group(step_labels)]
    # Measurements often cross two sets of sweeps; the other set leaves short curves in this one.
    max_length = max(map(len, sweeps))
    sweeps = [sweep for sweep in sweeps if 3 * len(sweep) >= max_length]
    stride = math.ceil(len(sweeps) / MAX_FAMILY_CURVES)
    # Counting from the end includes the highest step.
    return [_build_curve(context, sweep, x_name) for sweep in reversed(sweeps[::-stride])]


def _build_curve(context: ReportContext, rows: Array, x_name: str) -> Curve:
    """Return the curve of `rows`, predicted between the data points too, to reveal oscillation."""
    rows = rows[np.argsort(context.measured[x_name][rows])]
    measured = context.measured.take(rows[subsample_evenly(len(rows), MAX_CURVE_POINTS)])
    count = len(measured)
    subdivisions = 1 + MIN_PREDICTED_POINTS // count
    positions = np.linspace(0, count - 1, (count - 1) * subdivisions + 1)
    x = np.interp(positions, np.arange(count), measured[x_name])
    inputs = measured.take(positions.astype(int)).assign({x_name: x})
    return Curve(x_name, measured, inputs, context.model.predict_table(inputs))


def _plot_curve(axes: Axes, curve: Curve, name: str, form: PlotForm, color: object) -> None:
    measured, predicted = (
        _compute_coordinates(table, curve.x_name, name, form)
        for table in (curve.measured, curve.predicted)
    )
    plot_data(axes, *measured, color)
    axes.plot(*predicted, color=color)


def plot_data(axes: Axes, x: Array, y: Array, color: object) -> None:
    """Draw measured points as circles or, if they are many, as a band."""
    if len(x) <= MAX_MARKED_POINTS:
        axes.plot(x, y, "o", color=color, markersize=3.2, mfc="none", mew=0.8)
    else:
        axes.plot(x, y, color=color, linewidth=4, alpha=0.3)


def _compute_coordinates(
    table: Table, x_name: str, name: str, form: PlotForm
) -> tuple[Array, Array]:
    """Return the x and y of the quantity `name`. NaN breaks a line at a zero or a phase wrap."""
    x = table[x_name]
    y = table[name] if form in ("value", "abs") else table.get_complex(name)
    if form == "smith":
        return y.real, y.imag
    if form == "deg" or ColumnName.parse(name).is_phase:
        degrees = np.angle(y, deg=True) if form == "deg" else wrap_phase(y)
        wraps = np.flatnonzero(np.abs(np.diff(degrees)) > 180) + 1
        return np.insert(x, wraps, np.nan), np.insert(degrees, wraps, np.nan)
    if form == "value":
        return x, y
    magnitude = np.where(y, np.abs(y), np.nan)
    return x, 20 * np.log10(magnitude) if form == "dB" else magnitude
