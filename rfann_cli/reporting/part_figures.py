"""Figures of the quantities that a part is judged by, such as L and Q, for model and data."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.models.base import Model
from rfann_cli.reporting import plotting
from rfann_cli.reporting.comparison import CURVE_LEGEND, extract_curves, plot_data
from rfann_cli.reporting.context import ReportContext
from rfann_cli.reporting.part_curves import Curves, group_part_curves
from rfann_cli.reporting.plotting import COLORS, Figure
from rfann_cli.rf.figures import Evaluator

MAX_PLOT_COUNT = 3


def draw_part_figures(context: ReportContext) -> Iterator[Figure]:
    """Yield the curves of the recognised part, for the best, the median and the worst design."""
    if not (context.part and (plots := list_part_plots(context))):
        return
    plotters = [partial(plot_quantities, context, [context.model], *each) for each in plots.items()]
    canvas = plotting.plot_example_designs(context, plotters, CURVE_LEGEND)
    caption = f"The {context.result.subset_name} designs are ranked by their worst error in S."
    yield Figure("part", f"The {context.part.kind}: model against data", caption, canvas)


def list_part_plots(context: ReportContext) -> dict[str, Curves]:
    """Return the first plots of the recognised part; none if the data has no frequency sweep."""
    if not context.part or FREQUENCY not in context.swept_inputs:
        return {}
    return dict(list(group_part_curves(context.part).items())[:MAX_PLOT_COUNT])


def plot_quantities(
    context: ReportContext,
    models: Sequence[Model],
    title: str,
    quantities: Curves,
    axes: Axes,
    rows: Array,
) -> None:
    """Plot one design's `quantities` along its sweep, with a colour for each quantity and model."""
    x_name, first = context.swept_inputs[0], next(iter(quantities.values()))
    output_name = next(name for name in first.column_names if name in context.model.output_names)
    colors, shown_values = iter(COLORS * len(quantities)), []
    for curve in extract_curves(context, rows, output_name, x_name):
        predictions = [Evaluator(model.predict_table(curve.inputs)) for model in models]
        x, evaluator = curve.measured[x_name], Evaluator(curve.measured)
        lowest = curve.lowest_scaled_x
        for name, quantity in quantities.items():
            for index, predicted in enumerate(predictions):
                label, color = "" if index else name, next(colors)
                values = predicted.evaluate(quantity)
                shown_values.append(values[curve.inputs[x_name] >= lowest])
                axes.plot(curve.inputs[x_name], values, color=color, label=label)
            values = evaluator.evaluate(quantity)
            plot_data(axes, x, values, color if len(models) == 1 else plotting.TEXT_COLOR)
            shown_values.append(values[x >= lowest])
    if shown_values and context.part:
        plotting.limit_value_axis(axes, np.concatenate(shown_values), first.unit)
    if len(quantities) > 1 and shown_values:
        axes.legend(fontsize=7, handlelength=1.2, labelspacing=0.2)
    plotting.label_input_axis(axes.xaxis, context, x_name)
    plotting.label_axis(axes.yaxis, title, first.unit)
