"""The style and the building blocks of the figures: panel grids, axes with units and legends."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from rfann_cli.data.table import Array
from rfann_cli.reporting.context import ReportContext
from rfann_cli.utils.units import format_quantity, parse_quantity

COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555"]
BLUE, RED, GREEN = COLORS[:3]
GRAY = "#9aa3ad"
TEXT_COLOR = "#4a5561"
STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6b7480",
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e7eb",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "rfann",
    "text.parse_math": False,  # a $ in a column name is literal text
}
# In inches.
_WIDTH = 11.0
_LEFT_MARGIN, _RIGHT_MARGIN, _ROW_GAP, _COLUMN_GAP = 0.9, 0.2, 0.55, 0.9

_MAX_LABEL_LENGTH = 32
_TITLE_LINE_LENGTH = 135  # characters, across all columns
_MAX_VECTOR_POINTS = 200
_MAX_LISTED_TICKS = 8
_MAX_DB_SPAN = 100
_DECIMAL_TICK_STEPS = [1.0, 2, 5, 10]
_DEGREE_TICK_STEPS = [1, 1.5, 3, 4.5, 9, 10]
_SI_PREFIXES = tuple("TGMkmunpf")

LineStyle = Mapping[str, Any]
"""Keyword arguments of matplotlib's `Line2D`."""
DesignPlotter = Callable[[Axes, Array], None]
"""Plots one design, given the indices of its rows in `ReportContext.measured`."""


class Figure(NamedTuple):
    """One section of the report."""

    name: str
    """Its file stem, and its anchor in the page."""
    title: str
    caption: str
    canvas: Canvas


def create_grid(
    row_count: int, column_count: int, panel_height: float = 2.2, top_margin: float = 0.45
) -> tuple[Canvas, Array]:
    """Return a canvas and its (row_count, column_count) array of axes. Lengths are in inches.

    The margins are fixed, since fitting them to the labels takes longer than all the plotting.
    """
    height = top_margin + row_count * (panel_height + _ROW_GAP)
    panel_width = (
        _WIDTH - _LEFT_MARGIN - _RIGHT_MARGIN - (column_count - 1) * _COLUMN_GAP
    ) / column_count
    layout = {
        "left": _LEFT_MARGIN / _WIDTH,
        "right": 1 - _RIGHT_MARGIN / _WIDTH,
        "top": 1 - top_margin / height,
        "bottom": _ROW_GAP / height,
        "wspace": _COLUMN_GAP / panel_width,
        "hspace": _ROW_GAP / panel_height,
    }
    canvas = Canvas((_WIDTH, height))
    return canvas, canvas.subplots(row_count, column_count, squeeze=False, gridspec_kw=layout)


def create_panels(count: int) -> tuple[Canvas, list[Axes]]:
    """Return a canvas with `count` axes in rows of three, or of two if that leaves no gap."""
    column_count = 2 if count in (2, 4) else min(count, 3)
    canvas, grid = create_grid(math.ceil(count / column_count), column_count)
    for unused_axes in grid.flat[count:]:
        unused_axes.remove()
    return canvas, list(grid.flat[:count])


def plot_example_designs(
    context: ReportContext, plotters: Sequence[DesignPlotter], legend: Mapping[str, LineStyle]
) -> Canvas:
    """Return a canvas with a row for each plotter, and a column for each example design."""
    examples, measured = context.select_example_designs(), context.measured
    canvas, grid = create_grid(len(plotters), len(examples), top_margin=1.0)
    for column, (title, rows) in zip(grid.T, examples.items(), strict=True):
        for axes, plotter in zip(column, plotters, strict=True):
            plotter(axes, rows)
        parameters = [
            f"{name} = {measured.format_value(name, measured[name][rows[0]])}"
            for name in context.group_columns
        ]
        # No-break spaces keep each parameter on one line.
        subtitle = ", ".join(text.replace(" ", "\N{NO-BREAK SPACE}") for text in parameters)
        line_length = _TITLE_LINE_LENGTH // len(examples)
        lines = textwrap.wrap(subtitle, line_length, max_lines=2, placeholder=" ...")
        column[0].set_title("\n".join(lines), color=TEXT_COLOR, fontsize=8)
        column[0].annotate(
            title, (0.5, 1), (0, 32), "axes fraction", "offset points", ha="center", weight="bold"
        )
    add_legend(canvas, legend)
    return canvas


def label_axis(axis: Axis, name: str, unit: str = "", is_log: bool = False) -> None:
    """Set the label and ticks of `axis`. Call this after plotting: they depend on the limits."""
    if is_log:
        _label_log_axis(axis, truncate_label(name), unit)
    else:
        _label_linear_axis(axis, truncate_label(name), unit)


def label_input_axis(axis: Axis, context: ReportContext, name: str) -> None:
    """Label `axis` with the model input `name`, on the scale of its transform."""
    column = context.get_input(name)
    label_axis(axis, name, context.table.get_unit(name), column.transform == "log")
    if column.options:
        axis.set_ticks(
            column.values, [truncate_label(column.format_value(x)) for x in column.values]
        )
    elif 0 < len(column.values) <= _MAX_LISTED_TICKS:
        axis.set_ticks(column.values)
    elif column.integer and column.transform != "log":
        axis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))


def limit_value_axis(axes: Axes, values: Array, unit: str) -> None:
    """Fit the y axis to `values`, without a null in dB or, in any other unit, a pole."""
    values = values[np.isfinite(values)]
    if not len(values):
        return
    low, lower_quantile, upper_quantile, high = np.quantile(values, [0, 0.15, 0.85, 1]).tolist()
    if unit == "dB":
        low = max(low, high - _MAX_DB_SPAN)
    else:
        reach = upper_quantile - lower_quantile
        low, high = max(low, lower_quantile - reach), min(high, upper_quantile + reach)
    margin = 0.08 * max(high - low, 0.01 * abs(high))
    if margin:
        axes.set_ylim(low - margin, high + margin)


def truncate_label(text: str) -> str:
    """Return the printable characters of `text`, shortened to fit beside a panel."""
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 3]}..."


def plot_points(axes: Axes, x: Array, y: Array, color: str, size: float = 4) -> None:
    """Draw a scatter plot. A dense one is rasterized, which keeps the page small."""
    is_dense = len(x) > _MAX_VECTOR_POINTS
    size = size * 0.6 if is_dense else size
    axes.plot(x, y, "o", color=color, markersize=size, markeredgewidth=0, rasterized=is_dense)


def get_point_style(color: str) -> LineStyle:
    """Return the legend entry for `plot_points`."""
    return {"color": color, "marker": "o", "markersize": 4, "linestyle": ""}


def add_legend(canvas: Canvas, entries: Mapping[str, LineStyle]) -> None:
    """Add a one-line legend above the panels."""
    handles = [Line2D([], [], **style) for style in entries.values()]
    # The labels are set afterwards, since `legend` drops those that start with an underscore.
    legend = canvas.legend(handles, [" "] * len(handles), loc="upper right", ncols=len(handles))
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set_text(truncate_label(label))


def draw_smith_grid(axes: Axes) -> None:
    """Draw the circles of constant normalized resistance and reactance: Γ = (z - 1) / (z + 1)."""
    sweep = np.tan(np.linspace(0, 1, 60) * np.pi / 2 * 0.999)
    levels = np.array([0.2, 0.5, 1, 2, 5])
    contours = [r + 1j * np.concatenate([-sweep[::-1], sweep]) for r in [0, *levels]]
    contours += [sweep + 1j * x for x in [*-levels, 0, *levels]]
    for index, z in enumerate(contours):
        gamma = (z - 1) / (z + 1)
        color = GRAY if index == 0 else "#d5dae0"  # the first is the unit circle
        axes.plot(gamma.real, gamma.imag, color=color, linewidth=0.7)
    for r in levels:
        axes.text((r - 1) / (r + 1), 0.02, f"{r:g}", color=GRAY, fontsize=7, ha="right")
    axes.margins(0.01)
    axes.set_aspect("equal")
    axes.set_axis_off()


def _label_log_axis(axis: Axis, name: str, unit: str) -> None:
    """Each tick label carries its own prefixed unit."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    if high > 8 * low:
        multiples = (1,) if high > 100 * low else (1, 2, 5)
        axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=7 + 2 * len(multiples)))
    else:
        axis.set_major_locator(_create_linear_locator(_DECIMAL_TICK_STEPS))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: format_quantity(value, unit).replace(" %", "%"))
    axis.set_label_text(name)


def _label_linear_axis(axis: Axis, name: str, unit: str) -> None:
    """The axis label carries the unit, with the SI prefix that suits the axis limits."""
    typical_value = np.abs(axis.get_view_interval()).max() / 2
    prefixed_unit = format_quantity(typical_value, unit).partition(" ")[2]
    has_prefix = prefixed_unit != unit and prefixed_unit.startswith(_SI_PREFIXES)
    factor = parse_quantity(f"1 {prefixed_unit}")[0] if has_prefix else 1
    steps = _DEGREE_TICK_STEPS if unit == "deg" else _DECIMAL_TICK_STEPS
    axis.set_major_locator(_create_linear_locator(steps))
    axis.set_major_formatter(lambda value, _: f"{value / factor:.6g}")
    axis.set_label_text(f"{name} ({prefixed_unit if factor != 1 else unit})" if unit else name)


def _create_linear_locator(steps: list[float]) -> ticker.Locator:
    return ticker.MaxNLocator(6, steps=steps, min_n_ticks=3)
