"""`rfann.fit`: a whole run, from data in memory to a model in memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli.io.memory_tables import is_in_memory
from rfann_cli.models.base import Model
from rfann_cli.pipeline import stages
from rfann_cli.pipeline.commands.whole_run import complete_run, open_temporary_run
from rfann_cli.pipeline.config_loader import Overrides
from rfann_cli.pipeline.model_files import load_tested_model
from rfann_cli.pipeline.runs import is_config, open_run
from rfann_cli.utils.errors import UsageError
from rfann_cli.utils.progress import log


def fit(
    source: Any = None,
    /,
    *,
    folder: Path | str | None = None,
    overrides: Overrides = (),
    threads: int | None = None,
    **sections: Any,
) -> Model:
    """Train and test a model as `rfann run` does, and return it. `sections` are a config's.

    `source` is a dictionary of arrays, a DataFrame, scikit-rf Networks with `params`, data files,
    or a function to sample. No file remains, unless `folder` names a run directory.
    """
    config = sections | _build_source_section(source, sections)
    with (
        open_run(config, folder, overrides, threads)
        if folder
        else open_temporary_run(config, overrides, threads)
    ) as run:
        if not complete_run(run)["passed"]:
            log.warning("the model misses its test limits; its test_results show how")
        return load_tested_model(run.update_stage(stages.TRAIN))


def _build_source_section(source: Any, sections: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `data` or `generate` section for `source`, with that section's own keys."""
    if source is None:
        return {}
    if isinstance(source, str | Path) and is_config(source):
        raise UsageError(f"{source} is a config; pass it to rfann.run, and then use rfann.load")
    keys: dict[str, Any]
    if callable(source):
        name, keys = "generate", {"function": source}
    elif isinstance(source, str | Path | list | tuple) and not is_in_memory(source):
        name, keys = "data", {"files": source}
    else:
        name, keys = "data", {"tables": source}
    if isinstance(source, np.ndarray) and not source.dtype.names:
        keys["columns"] = _list_names(sections, "inputs") + _list_names(sections, "outputs")
    section = sections.get(name, {})
    if not isinstance(section, Mapping) or is_in_memory(section):
        raise UsageError(f"beside a first argument, `{name}` must be a dictionary of its keys")
    return {name: keys | dict(section)}


def _list_names(sections: Mapping[str, Any], key: str) -> list[str]:
    names = sections.get(key, ())
    return [names] if isinstance(names, str) else list(names)
