"""Figures that locate the errors: learning curves, error against each input, sample coverage."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from rfann_cli.data.arrays import subsample_evenly, subsample_randomly
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.reporting import plotting
from rfann_cli.reporting.context import ReportContext, compute_group_maxima, compute_row_errors
from rfann_cli.reporting.plotting import (
    BLUE,
    GRAY,
    GREEN,
    RED,
    Figure,
    get_point_style,
    label_axis,
    label_input_axis,
)

MAX_PANELS = 9
MAX_SWEEP_PANELS = 3
MAX_PLOTTED_DESIGNS = 2000
MAX_PLOTTED_EPOCHS = 1500
MAX_TRAINING_VALUES = 2_000_000
MAX_BINS = 150
MIN_PLOTTED_ERROR = 1e-12  # a logarithmic axis cannot show zero

# In the order of `Subset`, followed by the designs that were added to the initial sample.
_CATEGORY_COLORS = {"training": GRAY, "validation": GREEN, "test": RED, "added": BLUE}


def draw_learning_curves(context: ReportContext) -> Iterator[Figure]:
    """Yield the RMS error by epoch and, after adaptive sampling, the error by round."""
    training_info = context.model.training_info
    history = np.asarray(training_info.history)
    if history.ndim != 2 or len(history) < 2:
        return
    has_rounds = len(context.adaptive_rounds) > 1
    canvas, panels = plotting.create_panels(2 if has_rounds else 1)
    history = history[subsample_evenly(len(history), MAX_PLOTTED_EPOCHS)]
    epochs, _, training_errors, validation_errors = history.T
    legend = {"training": {"color": BLUE}}
    panels[0].plot(epochs, to_percent(training_errors), color=BLUE)
    if not np.array_equal(training_errors, validation_errors):
        panels[0].plot(epochs, to_percent(validation_errors), color=GREEN)
        legend["validation"] = {"color": GREEN}
    label_axis(panels[0].xaxis, "epoch", is_log=epochs.max() > 100 * epochs.min() > 0)
    label_axis(panels[0].yaxis, "RMS error", "%", is_log=True)
    caption = f"Training stopped {training_info.stop_reason.message}."
    if has_rounds:
        design_counts, errors = np.transpose(context.adaptive_rounds)
        panels[1].plot(design_counts, to_percent(errors), "o-", color=RED, markersize=4)
        label_axis(panels[1].xaxis, "designs")
        label_axis(panels[1].yaxis, "worst error", "%", is_log=True)
        legend["new designs"] = {"color": RED}
        caption += " On the right is each added batch's error before the model was trained on it."
    plotting.add_legend(canvas, legend)
    yield Figure("learning", "Learning", caption, canvas)


def draw_sweep_errors(context: ReportContext) -> Iterator[Figure]:
    """Yield the average and the worst error against each swept input."""
    names = context.swept_inputs[:MAX_SWEEP_PANELS]
    if not names or context.model.has_memory:
        return
    canvas, panels = plotting.create_panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        has_value = np.isfinite(context.measured[name])
        values, errors = context.measured[name][has_value], context.row_errors[has_value]
        points, ranks = np.unique(values, return_inverse=True)
        bins = ranks * min(len(points), MAX_BINS) // len(points)
        bin_sizes = np.bincount(bins)
        bin_centers = np.bincount(bins, values) / bin_sizes
        axes.plot(bin_centers, to_percent(compute_group_maxima(errors, bins)), color=RED)
        axes.plot(bin_centers, to_percent(np.bincount(bins, errors) / bin_sizes), color=BLUE)
        label_input_axis(axes.xaxis, context, name)
        label_axis(axes.yaxis, "error", "%", is_log=True)
    plotting.add_legend(canvas, {"worst": {"color": RED}, "average": {"color": BLUE}})
    caption = "Over the test designs, for the output with the largest error in each row."
    yield Figure("error-sweep", f"Error against {', '.join(names)}", caption, canvas)


def draw_design_errors(context: ReportContext) -> Iterator[Figure]:
    """Yield each training and test design's worst error against each design input."""
    names = context.design_inputs[:MAX_PANELS]
    if not names or context.model.has_memory:
        return
    series = {}
    if len(training_rows := _subsample_training_designs(context)):
        predicted = context.model.predict_table(training_rows)
        training_errors = compute_row_errors(context.measured_outputs, predicted, training_rows)
        series["training"] = GRAY, training_rows, training_errors
    # Without other subsets, the test rows are the training rows, and replace that entry.
    series[context.result.subset_name] = RED, context.measured, context.row_errors
    canvas, panels = plotting.create_panels(len(names))
    for color, table, row_errors in series.values():
        _, first_rows, design_labels = np.unique(
            table.label_groups(names), return_index=True, return_inverse=True
        )
        errors = compute_group_maxima(row_errors, design_labels)
        designs = np.union1d(subsample_randomly(len(errors), MAX_PLOTTED_DESIGNS), errors.argmax())
        for axes, name in zip(panels, names, strict=True):
            x = table[name][first_rows[designs]]
            plotting.plot_points(axes, x, to_percent(errors[designs]), color)
    for axes, name in zip(panels, names, strict=True):
        label_input_axis(axes.xaxis, context, name)
        label_axis(axes.yaxis, "worst error", "%", is_log=True)
    legend = {name: get_point_style(color) for name, (color, *_) in series.items()}
    plotting.add_legend(canvas, legend)
    caption = "Each point is a design. Add samples where test errors are far above the others."
    yield Figure("error-space", "Error across the design space", caption, canvas)


def draw_sample_coverage(context: ReportContext) -> Iterator[Figure]:
    """Yield the designs by subset, projected on pairs of design inputs."""
    table, names = context.table, context.design_inputs
    if not names or context.model.has_memory:
        return
    rows = np.unique(table.label_groups(names), return_index=True)[1]  # one for each design
    rows = rows[subsample_randomly(len(rows), MAX_PLOTTED_DESIGNS)]
    categories = np.where(context.is_added, len(Subset), table.get_subsets())[rows]
    pairs = list(combinations(names, 2) if len(names) <= 4 else pairwise(names))[:MAX_PANELS]
    pairs = pairs or [(names[0], "")]  # a single input is plotted against the category
    canvas, panels = plotting.create_panels(len(pairs))
    for axes, (x_name, y_name) in zip(panels, pairs, strict=True):
        x, y = table[x_name][rows], table[y_name][rows] if y_name else categories
        for category, color in enumerate(_CATEGORY_COLORS.values()):
            plotting.plot_points(axes, x[categories == category], y[categories == category], color)
        label_input_axis(axes.xaxis, context, x_name)
        if y_name:
            label_input_axis(axes.yaxis, context, y_name)
        else:
            axes.set_yticks(range(len(_CATEGORY_COLORS)), list(_CATEGORY_COLORS))
            axes.set(ylim=(categories.max() + 0.5, -0.5))
    legend = {
        name: get_point_style(color)
        for category, (name, color) in enumerate(_CATEGORY_COLORS.items())
        if category in categories
    }
    plotting.add_legend(canvas, legend)
    caption = "The model is least certain in the gaps, and is not valid outside these ranges."
    yield Figure("coverage", "Sample coverage", caption, canvas)


def _subsample_training_designs(context: ReportContext) -> Table:
    """Return whole training designs, with about MAX_TRAINING_VALUES output values at most."""
    rows = context.table.select_subsets(Subset.TRAINING)
    if not len(rows):
        return rows
    design_labels = rows.label_groups(context.group_columns)
    design_count = int(design_labels.max()) + 1
    value_count = len(rows) * len(context.model.outputs)
    sample_size = max(3, design_count * MAX_TRAINING_VALUES // value_count)
    return rows.take(np.isin(design_labels, subsample_randomly(design_count, sample_size)))


def to_percent(errors: Array) -> Array:
    return 100 * np.maximum(errors, MIN_PLOTTED_ERROR)
