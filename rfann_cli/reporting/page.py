"""Assembling the figures and tables into one self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import numpy as np

from rfann_cli.evaluation import formatting
from rfann_cli.models.column_units import format_range
from rfann_cli.reporting import (
    comparison,
    device_plots,
    diagnostics,
    model_properties,
    part_figures,
    waveforms,
)
from rfann_cli.reporting.context import Provenance, ReportContext
from rfann_cli.reporting.plotting import STYLE, Figure
from rfann_cli.reporting.templates import describe_model, render_template
from rfann_cli.utils.outputs import replace_output

# None omits a key. The defaults hold the date and URLs.
_EMPTY_SVG_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def draw_figures(context: ReportContext) -> list[Figure]:
    """Return the figures that apply to the model, in order; the page folds all but the first."""
    draw_functions = [
        part_figures.draw_part_figures,
        device_plots.draw_device_curves,
        waveforms.draw_waveforms if context.model.has_memory else comparison.draw_comparisons,
        waveforms.draw_am_am_and_am_pm,
        comparison.draw_device_s_parameters,
        diagnostics.draw_sweep_errors,
        diagnostics.draw_design_errors,
        diagnostics.draw_sample_coverage,
        model_properties.draw_sensitivity,
        model_properties.draw_passivity,
        diagnostics.draw_learning_curves,
    ]
    with use_report_style():
        return [figure for draw in draw_functions for figure in draw(context)]


def save_figures(figures: Sequence[Figure], directory: Path, file_format: str) -> None:
    """Save each figure in `directory`, under its name."""
    for figure in figures:
        path = directory / f"{figure.name}.{file_format}"
        with use_report_style(), replace_output(path) as temporary_path:
            figure.canvas.savefig(temporary_path, format=file_format, metadata={"Creator": "rfann"})


def render_html(
    title: str, context: ReportContext, figures: Sequence[Figure], provenance: Provenance
) -> str:
    """Return the page. The user's text is escaped, and figures are images, which run no script."""
    model, result = context.model, context.result
    return render_template(
        "page.html",
        title=title,
        summary=describe_model(model, result.part),
        result=result,
        error_heading=formatting.format_heading(result),
        summary_table=formatting.format_summary_table(result),
        tables=formatting.format_error_tables(result),
        input_rows=[(each.name, format_range(each), each.transform) for each in model.inputs],
        figures=figures,
        provenance=provenance,
        format_limit_check=formatting.format_limit_check,
        encode_data_url=encode_data_url,
    )


def encode_data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    with use_report_style():
        figure.canvas.savefig(svg, format="svg", metadata=_EMPTY_SVG_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


@contextmanager
def use_report_style() -> Iterator[None]:
    with (
        matplotlib.style.context(["default", STYLE]),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        # The browser draws the page's text, with fonts that matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
