"""Running one stage of a config, in its run directory or on explicitly named files."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Unpack

from rfann_cli.io import artifacts
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.memory_tables import is_in_memory
from rfann_cli.models.base import Model
from rfann_cli.pipeline import generation, stages
from rfann_cli.pipeline.commands.data_import import build_data_section
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.model_files import ModelSource, as_file
from rfann_cli.pipeline.provenance import require_matching_settings
from rfann_cli.pipeline.runs import ConfigSource, RunOptions, Stage, open_run
from rfann_cli.sources.simulator import FAILURE_LOG
from rfann_cli.utils.errors import RfannError, UsageError
from rfann_cli.utils.files import HDF5_SUFFIXES


class StageOptions(RunOptions, total=False):
    inputs: Sequence[ModelSource | Any]
    """The artifacts to read. With this or `output`, no other stage runs.

    Beside the model, `test` also takes data files or tables in memory.
    """
    output: Path | str | None
    """The artifact to write."""
    force: bool
    """Run the stage even if it is up to date."""


def run_stage(
    stage: Stage,
    config: ConfigSource,
    inputs: Sequence[ModelSource | Any] = (),
    output: Path | str | None = None,
    force: bool = False,
    resimulate: bool = False,
    **options: Unpack[RunOptions],
) -> Path:
    """Bring `stage` up to date, and return the path of its artifact. See `StageOptions`."""
    with open_run(config, lock=output is None, **options) as run, ExitStack() as stack:
        if resimulate:
            generation.start_resimulation(run.config, run.directory)
        has_failed_designs = stage is generation.GENERATE and (run.directory / FAILURE_LOG).exists()
        force = force or resimulate or has_failed_designs
        if not (inputs or output):
            return run.update_stage(stage, force)
        if stage is stages.TEST and (others := [e for e in inputs if not _is_artifact(e)]):
            stage = stages.create_file_test_stage(_build_test_data(run.config, others))
            inputs = [each for each in inputs if _is_artifact(each)]
        default_paths = [
            run.get_artifact_path(dependency) for dependency in stage.list_dependencies(run.config)
        ]
        if inputs and len(inputs) != len(default_paths):
            names = " and ".join(path.name for path in default_paths)
            raise UsageError(
                f"`{stage.name}` reads {names or 'no artifact with this config'}; "
                "give -i once for each that it reads"
            )
        input_paths = [Path(stack.enter_context(as_file(each))) for each in inputs] or default_paths
        require_matching_settings(run.config, stage.name, input_paths)
        for path in input_paths:
            generation.report_failures(path)
        return run.execute_stage(stage, input_paths, Path(output) if output else None, force)


def _is_artifact(source: ModelSource | Any) -> bool:
    if not isinstance(source, Path | str):
        return isinstance(source, Model)
    try:
        artifacts.read_header(Path(source))
    except RfannError, OSError:
        return Path(source).suffix.lower() in HDF5_SUFFIXES  # reading it again reports the cause
    return True


def _build_test_data(config: Config, sources: Sequence[Any]) -> DataFiles:
    """Return the `data:` section of `config`, with `sources` in place of its own data."""
    tables = [each for each in sources if is_in_memory(each)]
    files = [each for each in sources if not is_in_memory(each)]
    data = build_data_section(files, {"tables": tables})
    if not config.data:
        return data
    keys = ("files", "test_files", "tables", "test_tables")
    return config.data.model_copy(update={key: getattr(data, key) for key in keys})
