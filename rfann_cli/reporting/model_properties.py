"""Figures of the model's own properties: its sensitivity to each input, and its passivity."""

from collections.abc import Iterator

import numpy as np

from rfann_cli.data.arrays import subsample_evenly, subsample_randomly
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table
from rfann_cli.design.space import DesignVariable
from rfann_cli.evaluation.s_parameters import MAX_DATA_ERROR, PASSIVITY_TOLERANCE
from rfann_cli.io.formatting import format_count
from rfann_cli.models.base import Model
from rfann_cli.models.constraints import satisfies_constraints
from rfann_cli.models.scaling import Column
from rfann_cli.reporting import plotting
from rfann_cli.reporting.context import ReportContext, compute_group_maxima
from rfann_cli.reporting.plotting import BLUE, GRAY, RED, Figure, LineStyle, truncate_label
from rfann_cli.rf import ports
from rfann_cli.rf.passivity import compute_max_singular_values

MAX_SENSITIVITY_ROWS = 2000
MAX_SENSITIVITY_INPUTS = 20
MAX_SENSITIVITY_OUTPUTS = 12
PASSIVITY_DESIGN_COUNT = 200
PASSIVITY_FREQUENCY_COUNT = 100
MAX_PASSIVITY_DATA_ROWS = 20_000
MAX_VALUES = 3_000_000  # rows times outputs, which limits the counts above on many ports


def draw_sensitivity(context: ReportContext) -> Iterator[Figure]:
    """Yield a heat map of each output's sensitivity to the most influential inputs."""
    model = context.model
    if model.has_memory:
        return
    percentages = 100 * _compute_sensitivities(model, context.table)
    input_indices = np.argsort(-percentages.max(axis=1))[:MAX_SENSITIVITY_INPUTS]
    output_indices = subsample_evenly(len(model.outputs), MAX_SENSITIVITY_OUTPUTS)
    percentages = percentages[np.ix_(input_indices, output_indices)]
    input_labels = [truncate_label(model.input_names[index]) for index in input_indices]
    output_labels = [truncate_label(model.output_names[index]) for index in output_indices]

    canvas, ((axes,),) = plotting.create_grid(
        1, 1, panel_height=0.32 * len(input_labels), top_margin=0.1
    )
    canvas.subplots_adjust(left=0.15, right=min(0.98, 0.15 + 0.13 * len(output_labels)))
    shades = np.sqrt(percentages / (percentages.max() or 1))
    axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white", linewidth=1.5)
    for (row, column), percentage in np.ndenumerate(percentages):
        color = "white" if shades[row, column] > 0.7 else "black"
        text = f"{percentage:.1f}%" if percentage < 10 else f"{percentage:.0f}%"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color)
    axes.set_xticks(np.arange(len(output_labels)) + 0.5, output_labels)
    axes.set_yticks(np.arange(len(input_labels)) + 0.5, input_labels)
    axes.invert_yaxis()
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    caption = (
        "The RMS derivative of each output with respect to each input, times the input's range, "
        "as a percentage of the output's range. An input near 0% everywhere can be left out."
    )
    yield Figure("sensitivity", "Sensitivity to each input", caption, canvas)


def draw_passivity(context: ReportContext) -> Iterator[Figure]:
    """Yield the largest singular value of S against frequency, for the model and the data."""
    model = context.model
    entries = ports.find_entries(model.output_names)
    if not entries or FREQUENCY not in model.input_names:
        return
    freq, predicted_gains = _predict_gains(model)
    if not len(predicted_gains):
        return
    rows = _subsample_rows(model, context.table, MAX_PASSIVITY_DATA_ROWS)
    rows = rows.take(np.all([np.isfinite(rows.get_complex(entry)) for entry in entries], axis=0))
    measured_freq, freq_labels = np.unique(rows[FREQUENCY], return_inverse=True)
    row_gains = compute_max_singular_values(rows.select(model.output_names))
    measured_gains = compute_group_maxima(row_gains, freq_labels)

    canvas, (axes,) = plotting.create_panels(1)
    axes.axhline(1, color=RED, linestyle="--", linewidth=1)
    plotting.plot_points(axes, measured_freq, measured_gains, GRAY)
    axes.plot(freq, predicted_gains.max(axis=0), color=BLUE)
    plotting.label_axis(
        axes.xaxis, FREQUENCY, "Hz", context.get_input(FREQUENCY).transform == "log"
    )
    plotting.label_axis(axes.yaxis, "largest gain")
    legend: dict[str, LineStyle] = {
        "model": {"color": BLUE},
        "data": plotting.get_point_style(GRAY),
        "passive limit": {"color": RED, "linestyle": "--"},
    }
    plotting.add_legend(canvas, legend)
    caption = _format_passivity_caption(predicted_gains, measured_gains.max())
    yield Figure("passivity", "Passivity", caption, canvas)


def _subsample_rows(model: Model, table: Table, max_count: int) -> Table:
    count = min(max_count, MAX_VALUES // len(model.outputs))
    return table.take(subsample_randomly(len(table), count))


def _compute_sensitivities(model: Model, table: Table) -> Array:
    """Return RMS(dy/du) / (range of y) over a sample of `table`, as (inputs, outputs).

    u is the input, mapped to 0..1 on its linear or logarithmic scale. A text input has no
    derivative, so its dy/du is the largest difference between its options.
    """
    sample = _subsample_rows(model, table, MAX_SENSITIVITY_ROWS)
    x = sample.to_matrix(model.input_names)
    x = x[:, np.isfinite(x).all(axis=0)]
    dx_du = np.array(
        [
            _to_variable(column).compute_derivative(values)
            for column, values in zip(model.inputs, x, strict=True)
        ]
    )
    output_ranges = np.array([column.high - column.low or np.inf for column in model.outputs])
    derivatives = model.compute_jacobian(x) * dx_du[:, None]
    for index, column in enumerate(model.inputs):
        if column.options:
            is_input = np.arange(len(x))[:, None] == index
            outputs = [model.evaluate(np.where(is_input, code, x)) for code in column.values]
            derivatives[index] = np.ptp(outputs, axis=0)
    derivatives /= output_ranges[:, None]
    sensitivities: Array = np.sqrt(np.nanmean(derivatives**2, axis=2))
    return sensitivities


def _predict_gains(model: Model) -> tuple[Array, Array]:
    """Return frequencies, and S's largest singular value as (random designs, frequencies)."""
    rng = np.random.default_rng(0)
    max_count = MAX_VALUES // (PASSIVITY_FREQUENCY_COUNT * len(model.outputs))
    count = min(PASSIVITY_DESIGN_COUNT, max(1, max_count))
    inputs = {
        column.name: column.round_to_allowed(
            _to_variable(column).from_normalized(rng.random(count))
        )
        for column in model.inputs
    }
    frequency_column = model.inputs[model.input_names.index(FREQUENCY)]
    freq = _to_variable(frequency_column).from_normalized(
        np.linspace(0, 1, PASSIVITY_FREQUENCY_COUNT)
    )
    designs = Table(inputs).take(satisfies_constraints(model.constraints, inputs))
    rows = designs.take(np.arange(len(designs)).repeat(len(freq)))
    if not len(rows):
        return freq, np.empty((0, len(freq)))
    rows = rows.assign({FREQUENCY: np.tile(freq, len(designs))})
    return freq, compute_max_singular_values(model.predict_table(rows)).reshape(-1, len(freq))


def _format_passivity_caption(predicted_gains: Array, max_measured_gain: float) -> str:
    active_fraction = np.mean(predicted_gains.max(axis=1) > 1 + PASSIVITY_TOLERANCE)
    if max_measured_gain > 1 + MAX_DATA_ERROR:
        conclusion = "The data has gain, so this part is active and need not be passive."
    elif active_fraction:
        conclusion = (
            f"The model is not passive at {active_fraction:.0%} of them: "
            f"its gain reaches {predicted_gains.max():.5g}."
        )
    else:
        conclusion = "The model is passive at all of them."
    return (
        "The largest singular value of S, or of its columns where entries are not modelled, over "
        f"{format_count(len(predicted_gains), 'random design')} in the training range. {conclusion}"
    )


def _to_variable(column: Column) -> DesignVariable:
    """Return the map between the column's training range and 0..1."""
    return DesignVariable(0, column.low, column.high, column.transform == "log")
