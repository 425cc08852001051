"""Figures of a model with memory: waveforms, spectra, and an amplifier's AM/AM and AM/PM."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.table import Array, Table
from rfann_cli.models.figures import is_quadrature_pair
from rfann_cli.models.scaling import Column
from rfann_cli.reporting import plotting
from rfann_cli.reporting.context import ReportContext
from rfann_cli.reporting.plotting import BLUE, GRAY, RED, Figure, LineStyle, label_axis

MAX_SIGNALS = 2
MAX_TRACE_SAMPLES = 300
MIN_SPECTRUM_SAMPLES = 8
MIN_SEGMENT_LENGTH, MAX_SEGMENT_LENGTH = 128, 512  # in samples, for Welch's method
TARGET_SEGMENT_COUNT = 4
MAX_CONVERSION_POINTS = 3000
# A fraction of the peak input. Below it, gain and phase are dominated by noise and memory.
MIN_CONVERSION_AMPLITUDE = 0.1

_TRACE_STYLES: dict[str, LineStyle] = {
    "data": {"color": GRAY, "linewidth": 3},
    "model": {"color": BLUE, "linewidth": 1.0},
    "error": {"color": RED, "linewidth": 1.0},
}


class _Signal(NamedTuple):
    """The column of a real signal, or the in-phase and quadrature columns of a complex one."""

    name: str
    quadrature_name: str | None

    @property
    def is_complex(self) -> bool:
        return self.quadrature_name is not None

    @property
    def label(self) -> str:
        return f"{self.name} + j {self.quadrature_name}" if self.is_complex else self.name

    def get_values(self, table: Table) -> Array:
        if self.quadrature_name is None:
            return table[self.name]
        return table[self.name] + 1j * table[self.quadrature_name]


def draw_waveforms(context: ReportContext) -> Iterator[Figure]:
    """Yield the first output signals against time, and their power spectra."""
    signals = _find_signals(context.model.outputs)[:MAX_SIGNALS]
    plotters = [
        partial(plotter, context, signal)
        for signal in signals
        for plotter in (_plot_trace, _plot_spectrum)
    ]
    canvas = plotting.plot_example_designs(context, plotters, _TRACE_STYLES)
    title = f"Model against data: {', '.join(signal.label for signal in signals)}"
    caption = (
        f"Up to {MAX_TRACE_SAMPLES} samples around the largest error, and the power spectrum of "
        "the whole waveform relative to its peak. An I/Q signal is drawn as its envelope."
    )
    yield Figure("waveforms", title, caption, canvas)


def draw_am_am_and_am_pm(context: ReportContext) -> Iterator[Figure]:
    """Yield gain and phase against the input envelope, for one I/Q input and one I/Q output."""
    if not context.model.has_memory:
        return
    inputs, outputs = (
        [signal for signal in _find_signals(columns) if signal.is_complex]
        for columns in (context.model.inputs, context.model.outputs)
    )
    if not len(inputs) == len(outputs) == 1:
        return
    x = inputs[0].get_values(context.measured)
    rows = np.flatnonzero(abs(x) > MIN_CONVERSION_AMPLITUDE * abs(x).max())
    rows = rows[subsample_randomly(len(rows), MAX_CONVERSION_POINTS)]
    if not len(rows):
        return
    envelope = abs(x[rows])
    measured_gain, predicted_gain, _ = _compute_traces(context, outputs[0], rows) / x[rows]
    canvas, (gain_axes, phase_axes) = plotting.create_panels(2)
    for gain, color, size in [(measured_gain, GRAY, 7), (predicted_gain, BLUE, 3)]:
        phase = np.angle(gain / measured_gain.sum(), deg=True)
        plotting.plot_points(gain_axes, envelope, 20 * np.log10(abs(gain)), color, size)
        plotting.plot_points(phase_axes, envelope, phase, color, size)
    for axes in (gain_axes, phase_axes):
        label_axis(axes.xaxis, "input envelope", context.measured.get_unit(inputs[0].name))
    label_axis(gain_axes.yaxis, "gain", "dB")
    label_axis(phase_axes.yaxis, "phase, from its average", "deg")
    legend = {"data": plotting.get_point_style(GRAY), "model": plotting.get_point_style(BLUE)}
    plotting.add_legend(canvas, legend)
    caption = "Each point is a test sample. Curvature shows compression, and scatter shows memory."
    yield Figure("conversion", "AM/AM and AM/PM", caption, canvas)


def _find_signals(columns: Sequence[Column]) -> list[_Signal]:
    """Pair the columns whose names and units are those of I and Q; the others are real signals."""
    units = {column.name: column.unit for column in columns}
    quadrature_names = {
        first: second
        for first, second in permutations(units, 2)
        if is_quadrature_pair(first, second) and units[first] == units[second]
    }
    return [
        _Signal(name, quadrature_names.get(name))
        for name in units
        if name not in quadrature_names.values()
    ]


def _compute_traces(context: ReportContext, signal: _Signal, rows: Array) -> Array:
    """Return the measured signal, the predicted signal and the error, as (3, rows)."""
    measured = signal.get_values(context.measured)[rows]
    predicted = signal.get_values(context.predicted)[rows]
    return np.array([measured, predicted, predicted - measured])


def _get_time_axis(context: ReportContext, rows: Array) -> tuple[Array, str, str]:
    """Return the values, name and unit of the time input, or else of the sample index."""
    if name := context.model.time_input:
        return context.measured[name][rows], name, context.measured.get_unit(name)
    return np.arange(len(rows), dtype=float), "sample", ""


def _plot_trace(context: ReportContext, signal: _Signal, axes: Axes, rows: Array) -> None:
    """Plot a window of samples, centered on the largest error."""
    worst_index = int(context.row_errors[rows].argmax())
    start = max(0, min(worst_index - MAX_TRACE_SAMPLES // 2, len(rows) - MAX_TRACE_SAMPLES))
    window = slice(start, start + MAX_TRACE_SAMPLES)
    times, time_name, time_unit = _get_time_axis(context, rows)
    traces = _compute_traces(context, signal, rows[window])
    for trace, style in zip(traces, _TRACE_STYLES.values(), strict=True):
        axes.plot(times[window], np.abs(trace) if signal.is_complex else trace, **style)
    label_axis(axes.xaxis, time_name, time_unit)
    y_name = "envelope" if signal.is_complex else signal.name
    label_axis(axes.yaxis, y_name, context.measured.get_unit(signal.name))


def _plot_spectrum(context: ReportContext, signal: _Signal, axes: Axes, rows: Array) -> None:
    """Plot the power spectra in dB relative to the data's peak; one-sided for a real signal."""
    if len(rows) < MIN_SPECTRUM_SAMPLES:
        axes.set_axis_off()
        return
    times, time_name, time_unit = _get_time_axis(context, rows)
    uniform_times = np.linspace(times[0], times[-1], len(times))  # a simulator's steps vary
    traces = np.array(
        [np.interp(uniform_times, times, trace) for trace in _compute_traces(context, signal, rows)]
    )
    freq, spectra = _compute_power_spectra(traces, uniform_times[1] - uniform_times[0])
    is_plotted = (freq >= 0) | signal.is_complex
    peak_power = spectra[0].max() or 1
    for spectrum, style in zip(spectra, _TRACE_STYLES.values(), strict=True):
        ratios: Array = np.maximum(spectrum / peak_power, 1e-14)
        decibels = 10 * np.log10(ratios)
        axes.plot(freq[is_plotted], decibels[is_plotted], **style)
    if time_unit == "s":
        label_axis(axes.xaxis, "frequency", "Hz")
    else:
        label_axis(axes.xaxis, f"cycles per {time_name}")
    label_axis(axes.yaxis, "power", "dB")


def _compute_power_spectra(traces: Array, time_step: float) -> tuple[Array, Array]:
    """Return ascending frequencies, and the two-sided Welch spectrum of each row of `traces`."""
    from scipy.signal import welch

    sample_count = traces.shape[1]
    length = np.clip(sample_count // TARGET_SEGMENT_COUNT, MIN_SEGMENT_LENGTH, MAX_SEGMENT_LENGTH)
    freq, spectra = welch(
        traces,
        fs=1 / time_step,
        window="blackman",
        nperseg=min(sample_count, int(length)),
        detrend=False,
        return_onesided=False,
    )
    return np.fft.fftshift(freq), np.fft.fftshift(spectra, axes=1)
