"""A `TestResult` as sentences and tables, for the terminal, the report and export headers."""

from collections.abc import Iterator

from rfann_cli.evaluation.metrics import STATISTICS, Metrics
from rfann_cli.evaluation.result import FigureError, LimitCheck, Passivity, Resonances, TestResult
from rfann_cli.evaluation.s_parameters import MAX_DATA_ERROR
from rfann_cli.io.formatting import format_count
from rfann_cli.utils.units import format_quantity

TextTable = tuple[list[str], list[list[str]]]
"""A header, and rows of cells."""

MAX_SUMMARY_ROWS = 6
_FIGURE_HEADER = ["Figure", "Median", "Average", "RMS", "Worst", ""]
_OUTPUT_HEADINGS = {
    "average_error": "Average",
    "rms_error": "RMS",
    "worst_error": "Worst",
    "scaled_rms_error": "Scaled RMS",
    "scaled_worst_error": "Scaled worst",
    "correlation": "Correlation",
}
_S_PARAMETER_HEADINGS = {
    "rms_s_error": "RMS |dS|",
    "worst_s_error": "Worst |dS|",
    "rms_db_error": "RMS gain",
    "worst_db_error": "Worst gain",
    "rms_phase_error": "RMS phase",
    "worst_phase_error": "Worst phase",
}
_UNIT_BY_SUFFIX = {"nmse": " dB", "_s_error": "", "_db_error": " dB", "_phase_error": " deg"}


def format_metric(name: str, value: float) -> str:
    """Return `value` with the unit of the metric `name`. A relative error is a percentage."""
    if name == "correlation":
        return f"{value:.6f}"
    for suffix, unit in _UNIT_BY_SUFFIX.items():
        if name.endswith(suffix):
            return f"{value:.3g}{unit}"
    return f"{100 * value:.3g}%"


def format_error(value: float, unit: str | None) -> str:
    """Return an error in `unit`, or as a percentage if there is none."""
    return format_quantity(value, unit, digits=3) if unit else f"{100 * value:.3g}%"


def format_verdict(result: TestResult) -> str:
    return f"Verdict: {result.verdict}. {result.advice}"


def format_limit_check(check: LimitCheck) -> str:
    subject = check.metric.replace("_", " ").replace("nmse", "NMSE").replace("rms", "RMS") + (
        f" of {check.scope}" if check.scope else ""
    )
    error, limit = (
        format_error(value, check.unit) if check.unit else format_metric(check.metric, value)
        for value in (check.error, check.limit)
    )
    outcome = (
        f"The {subject}, {error}, {'meets' if check.is_met else 'MISSES'} its limit of {limit}."
    )
    return (
        f"{outcome} It is worst at {check.worst_at}."
        if check.worst_at and not check.is_met
        else outcome
    )


def format_error_summary(result: TestResult) -> str:
    """Return the average, RMS and worst error over all outputs, and the worst in each figure."""
    errors = ", ".join(
        f"{statistic} {format_metric('error', result.metrics[f'{statistic}_error'])}"
        for statistic in STATISTICS
    )
    rows = format_count(result.row_count, f"{result.subset_name} row")
    if result.device_checks and result.figure_errors:  # a current's range says little
        figures = "; ".join(
            f"{error.title} {format_error(error.rms_error, error.error_unit)}, "
            f"{format_error(error.worst_error, error.error_unit)}"
            for error in result.figure_errors
        )
        if "rms_s_error" in result.metrics:
            figures += "; S {rms_s_error:.2g}, {worst_s_error:.2g}".format(**result.metrics)
        summary = f"RMS and worst errors on {rows}, relative to the measured values: {figures}."
        return " ".join([summary, *result.device_checks])
    summary = f"Error on {rows}, as a fraction of the output ranges: {errors}."
    figures = ", ".join(
        f"{error.title} {format_error(error.worst_error, error.error_unit)}"
        for error in result.figure_errors or ()
        if error.tolerance is not None
    )
    return f"{summary} Worst errors in figures: {figures}." if figures else summary


def format_heading(result: TestResult) -> str:
    noun = "design" if result.nmse is None else "waveform"
    designs = format_count(result.design_count, f"{result.subset_name} {noun}")
    part = f" of the {result.part}" if result.part else ""
    scale = "the data's values" if result.part else "the outputs' ranges"
    rows = format_count(result.row_count, "row")
    return f"Errors on {designs}{part} ({rows}); percentages are of {scale}:"


def format_summary_table(result: TestResult) -> TextTable:
    """Return one short table: the part's figures or else the worst outputs, and then the totals."""
    rows = list(map(_format_figure_row, result.figure_errors or ()))
    others: list[tuple[str, Metrics]] = []
    if not rows:
        others = _select_worst(result.output_metrics) + _select_worst(
            result.derivative_metrics or {}
        )
    totals = _list_totals(result, "all outputs, of their ranges" if rows else "all")
    keys = [key for key in _OUTPUT_HEADINGS if key in result.metrics]
    keys = keys[: len(STATISTICS)] if rows else keys
    header, cells = _format_table("Output", {k: _OUTPUT_HEADINGS[k] for k in keys}, others + totals)
    if not rows:
        return header, cells
    return _FIGURE_HEADER, rows + [[name, "", *errors, ""] for name, *errors in cells]


def format_error_tables(result: TestResult) -> list[TextTable]:
    """Return the tables by figure, output, S-parameter and derivative, except empty ones."""
    totals = _list_totals(result, "all")
    derivatives = list((result.derivative_metrics or {}).items())
    tables = [
        (_FIGURE_HEADER, list(map(_format_figure_row, result.figure_errors or ()))),
        _format_table("Output", _OUTPUT_HEADINGS, [*result.output_metrics.items(), *totals]),
        _format_table("Entry", _S_PARAMETER_HEADINGS, list(result.s_parameter_metrics.items())),
        _format_table("Derivative, relative to its maximum", _OUTPUT_HEADINGS, derivatives),
    ]
    return [(header, rows) for header, rows in tables if len(header) > 1 and rows]


def format_findings(result: TestResult, lookahead_sample_count: int) -> Iterator[str]:
    """Yield sentences on the optional fields. `lookahead_sample_count` is the model's."""
    if result.coverage is not None:
        yield f"The 95% intervals cover {result.coverage:.1%} of the values."
    # Passivity and reciprocity are mentioned only if the component itself has them.
    passivity, reciprocity = result.passivity, result.reciprocity
    if passivity and (
        passivity.is_guaranteed or passivity.data_max_singular_value <= 1 + MAX_DATA_ERROR
    ):
        yield _format_passivity(passivity)
        if reciprocity and reciprocity.data_max_asymmetry <= MAX_DATA_ERROR:
            yield (
                f"Reciprocity: |Sij - Sji| reaches {reciprocity.max_asymmetry:.2g} "
                f"(data: {reciprocity.data_max_asymmetry:.2g})."
            )
    if result.resonances:
        yield _format_resonances(result.resonances)
    if result.nmse is not None:
        condition = "Running free"
        if lookahead_sample_count:
            condition += f", and seeing {format_count(lookahead_sample_count, 'sample')} ahead"
        yield f"{condition}, its NMSE is {result.nmse:.1f} dB."
    yield from result.device_checks or ()
    if result.is_dc_only:
        yield "The model has no charges, so it is DC only."
    if (error := result.held_out_error) is not None:
        yield f"On designs held out while it was trained, the RMS error was {error:.3%}."


def _list_totals(result: TestResult, title: str) -> list[tuple[str, Metrics]]:
    totals = [(title, result.metrics), ("all, in training", result.training_metrics)]
    return [(name, metrics) for name, metrics in totals if metrics]


def _select_worst(metrics: dict[str, Metrics]) -> list[tuple[str, Metrics]]:
    """Return the MAX_SUMMARY_ROWS entries with the largest RMS errors, in their own order."""
    worst = sorted(metrics, key=lambda name: -metrics[name].get("rms_error", 0))[:MAX_SUMMARY_ROWS]
    return [(name, each) for name, each in metrics.items() if name in worst]


def _format_figure_row(error: FigureError) -> list[str]:
    values = error.average_error, error.rms_error, error.worst_error
    median = (
        "" if error.median_value is None else format_quantity(error.median_value, error.unit, 3)
    )
    mark = "too large" if error.is_accurate is False else ""
    return [error.title, median, *(format_error(each, error.error_unit) for each in values), mark]


def _format_table(
    title: str, headings: dict[str, str], rows: list[tuple[str, Metrics]]
) -> TextTable:
    """Return a table with a column for each metric of `headings` that some row has."""
    keys = [key for key in headings if any(key in metrics for _, metrics in rows)]
    cells = [
        [name, *(format_metric(key, metrics[key]) if key in metrics else "" for key in keys)]
        for name, metrics in rows
    ]
    return [title, *(headings[key] for key in keys)], cells


def _format_passivity(passivity: Passivity) -> str:
    if passivity.is_guaranteed:
        status = "Passive and reciprocal by construction"
    elif passivity.active_fraction:
        status = f"Not passive on {100 * passivity.active_fraction:.3g}% of these rows"
    else:
        status = "Passive on these rows, with no guarantee elsewhere"
    return (
        f"{status}; the largest singular value of S is {passivity.max_singular_value:.4f} "
        f"(data: {passivity.data_max_singular_value:.4f})."
    )


def _format_resonances(resonances: Resonances) -> str:
    counts = f"Resonances: {resonances.count - resonances.missed_count} of {resonances.count} found"
    if resonances.average_error is None or resonances.worst_error is None:
        return f"{counts}."
    average, worst = 100 * resonances.average_error, 100 * resonances.worst_error
    return f"{counts}, off in frequency by {average:.2g}% on average and {worst:.2g}% at worst."
