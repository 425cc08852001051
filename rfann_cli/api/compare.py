"""`rfann compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rfann_cli.models.base import Model
from rfann_cli.pipeline.commands import model_comparison
from rfann_cli.pipeline.commands.data_import import Files, build_data_section
from rfann_cli.pipeline.runs import ConfigSource
from rfann_cli.reporting.templates import check_page_path
from rfann_cli.utils.errors import import_optional
from rfann_cli.utils.outputs import write_output
from rfann_cli.utils.progress import log


def compare(
    *models: Model | ConfigSource | Sequence[Model | ConfigSource],
    data: Files | Any,
    output: Path | str | None = None,
    threads: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Return the errors of `models` on the rows of `data` that none of them was trained on.

    Each is a model, a model file, a config, or a list of those. `data` is files or tables in
    memory, and `settings` are the keys of a config's `data:`. `output` is an HTML page to write.
    """
    if path := check_page_path(output) if output else None:
        import_optional("matplotlib", "plot")
    sources: list[Any] = []
    for each in models:
        sources += each if isinstance(each, list | tuple) else [each]
    section = build_data_section(data, settings)
    comparison = model_comparison.run_comparison(sources, section, threads)
    results = comparison.to_dict()
    if path:
        from rfann_cli.reporting.side_by_side import render_comparison

        contexts = {each.name: each.build_report_context() for each in comparison.models}
        write_output(path, render_comparison(path.stem, results, contexts))
        log.info("Wrote %s.", path)
    return results
