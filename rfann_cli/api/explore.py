"""`rfann explore`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from rfann_cli.models.base import Model
from rfann_cli.pipeline.commands.exploration import build_exploration
from rfann_cli.pipeline.model_files import as_file
from rfann_cli.pipeline.runs import ConfigSource, RunOptions
from rfann_cli.reporting.explorer.page import render_explorer
from rfann_cli.reporting.templates import check_page_path
from rfann_cli.utils.outputs import write_output
from rfann_cli.utils.progress import log


def explore(
    model: Model | ConfigSource,
    output: Path | str,
    *,
    spec: ConfigSource | None = None,
    units: Mapping[str, str] | None = None,
    **options: Unpack[RunOptions],
) -> Path:
    """Write an interactive page of a model, or that of a file or config; return the path written.

    The page holds the whole model and, for a config, its data. The goals of `spec` are drawn as
    masks. `units` gives the unit in which to show an input, as in `{"w": "mil"}`.
    """
    path = check_page_path(output)
    with as_file(model) as source:
        exploration = build_exploration(source, spec, path.stem, units or {}, options)
    write_output(path, render_explorer(exploration))
    contents = "the whole model" + (" and the run's data" if exploration.table else "")
    log.info("Wrote %s, which holds %s.", path, contents)
    return path
