"""`rfann export`."""

from pathlib import Path
from typing import Unpack

from rfann_cli import models
from rfann_cli.exporters import formats
from rfann_cli.model_selection.distillation import distill_for_export
from rfann_cli.models.base import Model
from rfann_cli.pipeline.commands import export_checks
from rfann_cli.pipeline.model_files import as_file
from rfann_cli.pipeline.query.grid import Axes, parse_axes
from rfann_cli.pipeline.runs import ConfigSource, RunOptions, is_config
from rfann_cli.utils.errors import UsageError, format_suggestion
from rfann_cli.utils.progress import log


def export(
    model: Model | ConfigSource,
    to: str,
    output: Path | str,
    *,
    at: Axes = (),
    name: str | None = None,
    max_weights: int | None = None,
    **options: Unpack[RunOptions],
) -> Path:
    """Write a model, or that of a file or config, in the format `to`; return the path written.

    `at` gives the designs of a table, or the defaults of a circuit's instance parameters.
    `name` is that of the module, subcircuit or function; by default the stem of `output`.
    A static model with more than `max_weights` is distilled into one network of that size.
    """
    output, to = Path(output), to.lower()
    if to not in formats.FORMATS:
        raise UsageError(f"unknown format '{to}'; {format_suggestion(to, formats.FORMATS)}")
    with as_file(model) as source:
        export_checks.check_output_path(output, source)
        if isinstance(source, Path | str) and not is_config(source):
            model_path = Path(source)
        else:
            model_path = export_checks.require_passing_model(source, output, options)
        loaded_model = models.load(model_path)
        axes = parse_axes(formats.get_axis_columns(loaded_model, to), at)
        accuracy = export_checks.report_accuracy(model_path)
    is_circuit = to in formats.CIRCUIT_FORMATS
    if (max_weights or is_circuit) and (small := distill_for_export(loaded_model, max_weights)):
        accuracy.append(small.describe(loaded_model))
        log.info("%s", accuracy[-1])
        loaded_model = small.model
    formats.export_model(loaded_model, to, output, name or output.stem, accuracy, axes)
    log.info("Wrote %s.", output)
    return output
