"""The page of `rfann compare`: several models' errors and curves on the same rows."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from rfann_cli.evaluation import side_by_side
from rfann_cli.models.figures import resolve_figures
from rfann_cli.reporting import plotting
from rfann_cli.reporting.context import ReportContext, compute_group_maxima, compute_row_errors
from rfann_cli.reporting.diagnostics import to_percent
from rfann_cli.reporting.page import encode_data_url, use_report_style
from rfann_cli.reporting.part_figures import MAX_PLOT_COUNT, list_part_plots, plot_quantities
from rfann_cli.reporting.plotting import COLORS, Figure, LineStyle, label_axis
from rfann_cli.reporting.templates import render_template

LEAD_ROW_COUNT = 14  # of the table, before the plots
QUANTILE_COUNT = 200
Contexts = Mapping[str, ReportContext]
"""By the name of the model. Their tables have the same rows."""


def render_comparison(title: str, comparison: Mapping[str, Any], contexts: Contexts) -> str:
    """Return the page of `comparison`, the mapping that `--json` prints."""
    plotted = dict(list(contexts.items())[: len(COLORS)])
    with use_report_style():
        figures = [*_draw_curves(plotted), *_draw_error_quantiles(plotted)]
    return render_template(
        "side_by_side.html",
        title=title,
        heading=side_by_side.format_comparison_heading(comparison),
        table=side_by_side.format_comparison_table(comparison),
        lead_row_count=LEAD_ROW_COUNT,
        notes=list(side_by_side.format_comparison_notes(comparison)),
        figures=figures,
        encode_data_url=encode_data_url,
    )


def _draw_curves(contexts: Contexts) -> Iterator[Figure]:
    """Yield the part's first curves, or else the first outputs, that every model has."""
    (first_name, first), models = next(iter(contexts.items())), [c.model for c in contexts.values()]
    if not first.swept_inputs or any(model.has_memory for model in models):
        return
    quantities = dict(next(iter(curves.items())) for curves in list_part_plots(first).values())
    quantities = quantities or resolve_figures(first.model, first.swept_outputs)
    shared_names = set.intersection(*({*m.input_names, *m.output_names} for m in models))
    plotters = [
        partial(plot_quantities, first, models, name, {name: quantity})
        for name, quantity in quantities.items()
        if shared_names.issuperset(quantity.column_names)
    ]
    if plotters:
        legend = _build_legend(contexts) | {"data": plotting.get_point_style(plotting.TEXT_COLOR)}
        canvas = plotting.plot_example_designs(first, plotters[:MAX_PLOT_COUNT], legend)
        caption = f"The designs are ranked by the errors of {first_name}."
        yield Figure("curves", "Models against data", caption, canvas)


def _draw_error_quantiles(contexts: Contexts) -> Iterator[Figure]:
    """Yield the distribution of each model's errors, in the outputs that every model has."""
    shared_names = set.intersection(*(set(each.model.output_names) for each in contexts.values()))
    outputs = [c for c in next(iter(contexts.values())).measured_outputs if c.name in shared_names]
    if not outputs:
        return
    canvas, panels = plotting.create_panels(2)
    percentages = np.linspace(0, 100, QUANTILE_COUNT)
    for context, color in zip(contexts.values(), COLORS, strict=False):
        row_errors = compute_row_errors(outputs, context.predicted, context.measured)
        labels = context.measured.label_groups(context.group_columns)
        for axes, errors in zip(
            panels, [compute_group_maxima(row_errors, labels), row_errors], strict=True
        ):
            quantiles = np.percentile(errors, percentages, method="inverted_cdf")
            axes.plot(percentages, to_percent(quantiles), color=color)
    for axes, noun in zip(panels, ["designs", "rows"], strict=True):
        label_axis(axes.xaxis, f"percentile of the {noun}")
        label_axis(axes.yaxis, "worst error", "%", is_log=True)
    plotting.add_legend(canvas, _build_legend(contexts))
    caption = "The largest error of any output, as a percentage of its range. Lower is better."
    yield Figure("errors", "Distribution of the errors", caption, canvas)


def _build_legend(contexts: Contexts) -> dict[str, LineStyle]:
    return {name: {"color": color} for name, color in zip(contexts, COLORS, strict=False)}
