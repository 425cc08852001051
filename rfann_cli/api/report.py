"""`rfann report`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rfann_cli import models
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.formatting import format_count
from rfann_cli.io.memory_tables import is_in_memory
from rfann_cli.models.base import Model
from rfann_cli.pipeline import stages
from rfann_cli.pipeline.commands import design_study
from rfann_cli.pipeline.commands.data_import import Files, build_data_section
from rfann_cli.pipeline.commands.report_context import (
    build_file_context,
    build_provenance,
    build_report_context,
)
from rfann_cli.pipeline.config_loader import Overrides
from rfann_cli.pipeline.model_files import as_file
from rfann_cli.pipeline.runs import ConfigSource, Run, open_run
from rfann_cli.reporting.templates import check_page_path
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import UsageError, format_suggestion, import_optional
from rfann_cli.utils.files import HDF5_SUFFIXES
from rfann_cli.utils.outputs import write_output
from rfann_cli.utils.progress import log

if TYPE_CHECKING:
    from rfann_cli.reporting.plotting import Figure

FIGURE_FORMATS = ("png", "svg", "pdf")


def report(
    config: Model | ConfigSource,
    output: Path | str | None = None,
    figures: Path | str | None = None,
    format: str = "png",
    *,
    data: Files | Any = None,
    folder: Path | str | None = None,
    overrides: Overrides = (),
    threads: int | None = None,
    **settings: Any,
) -> Path:
    """Write the HTML report of a config, or of a model on `data`; return its path.

    By default it is `report.html`, in the run directory or, with `data`, in the current one.
    `data` is files or tables in memory, and `settings` are the keys of a config's `data:`.
    With `figures`, each figure is also saved in that directory, in the file format `format`.
    """
    if format not in FIGURE_FORMATS:
        suggestion = format_suggestion(format, FIGURE_FORMATS)
        raise UsageError(f"figures cannot be saved as '{format}'; {suggestion}")
    path = check_page_path(output) if output else None
    import_optional("matplotlib", "plot")
    from rfann_cli.reporting import page

    has_data = is_in_memory(data) or bool(data)
    if not has_data and (isinstance(config, Model) or _is_model_file(config)):
        raise UsageError(
            "a model holds no data to report on; give --data FILE, or name the model's config"
        )
    if not has_data and (names := [key for key, value in settings.items() if value]):
        raise UsageError(f"{names[0]} describes the files of --data, which is not given")
    title = Path(config).stem if isinstance(config, Path | str) else "model"
    with ExitStack() as stack:
        source = stack.enter_context(as_file(config))
        if _is_model_file(source):
            stack.enter_context(concurrency.parallel_config(threads))
            html, report_figures = _render_on_data(
                title, Path(str(source)), build_data_section(data, settings)
            )
        else:
            run = stack.enter_context(open_run(source, folder, overrides, threads))
            if has_data:
                section = build_data_section(data, settings)
                html, report_figures = _render_on_data(
                    title, run.update_stage(stages.TRAIN), section
                )
            else:
                path = check_page_path(path or run.directory / "report.html")
                title = title if isinstance(config, Path | str) else run.directory.name
                html, report_figures = _render_run(title, run)
        write_output(path := path or Path("report.html"), html)
    log.info("Wrote %s.", path)
    if figures:
        page.save_figures(report_figures, Path(figures), format)
        log.info("Wrote %s in %s.", format_count(len(report_figures), "figure"), figures)
    return path


def _is_model_file(source: ConfigSource) -> bool:
    return isinstance(source, Path | str) and Path(source).suffix.lower() in HDF5_SUFFIXES


def _render_run(title: str, run: Run) -> tuple[str, list[Figure]]:
    from rfann_cli.reporting import optimization, page

    search_results = design_study.read_search_results(run)
    figures = optimization.draw_optimization(search_results)
    if design_study.is_search_only(run):
        return optimization.render_search_html(title, search_results, figures), figures
    context = build_report_context(run)
    figures = page.draw_figures(context) + figures
    return page.render_html(title, context, figures, build_provenance(run, context)), figures


def _render_on_data(title: str, model_path: Path, data: DataFiles) -> tuple[str, list[Figure]]:
    from rfann_cli.reporting import page

    context = build_file_context(models.load(model_path), data)
    figures = page.draw_figures(context)
    provenance = build_provenance(model_path, context, data.list_paths())
    return page.render_html(title, context, figures, provenance), figures
