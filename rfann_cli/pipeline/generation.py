"""The stages that produce data: `sample` and `generate`."""

from collections.abc import Sequence
from pathlib import Path

from rfann_cli.data.table import Table
from rfann_cli.io import artifacts
from rfann_cli.io.artifacts import Tree
from rfann_cli.pipeline import added_designs
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.runs import Job, Stage
from rfann_cli.sampling import SampleHistory, draw_samples, select_design_inputs
from rfann_cli.sources import Simulator
from rfann_cli.sources.run_directories import list_related_run_directories, read_config_path
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.files import write_text
from rfann_cli.utils.progress import log

_HISTORY_FILE = "designs.json"
_INHERITED_FILES = (added_designs.BATCHES_FILE, added_designs.ROUNDS_FILE, _HISTORY_FILE)


def _sample_designs(job: Job) -> Tree:
    if not job.config.ranges:
        raise SettingError("inputs", "sampling needs a range for each input, as in `w: [1, 2]`")
    return artifacts.table_to_tree(draw_run_samples(job.config, job.run_directory))


def draw_run_samples(config: Config, run_directory: Path) -> Table:
    """Return the config's samples. Once a simulator has run, they extend the earlier ones."""
    if not isinstance(config.generate, Simulator):
        return draw_samples(
            config.ranges, config.sample, config.seed, None, config.build_constraints()
        )
    history_path = run_directory / _HISTORY_FILE
    predecessor = (
        None if history_path.exists() else _inherit_records(config.generate, run_directory)
    )
    history = SampleHistory.read(history_path)
    has_results = config.generate.has_results(predecessor or run_directory)
    if not (has_results or history.has_sample_of(select_design_inputs(config.ranges))):
        history = SampleHistory()
    samples = draw_samples(
        config.ranges, config.sample, config.seed, history, config.build_constraints()
    )
    history.write(history_path)
    return samples


def _inherit_records(simulator: Simulator, run_directory: Path) -> Path | None:
    """Copy the records of sampled designs from the config's earlier run directory, and return that.

    A config gets a new run directory when it is renamed, or run from another working directory.
    """
    config_path = read_config_path(run_directory)
    if not config_path or not config_path.exists() or config_path.stem != run_directory.name:
        return None
    history_paths = [
        directory / _HISTORY_FILE
        for directory in list_related_run_directories(run_directory)
        if (owner := read_config_path(directory))
        and (owner == config_path or not owner.exists())
        and owner.stem == directory.name
        and (directory / _HISTORY_FILE).exists()
        and simulator.has_same_setup(directory)
    ]
    if not history_paths:
        return None
    predecessor = max(history_paths, key=lambda path: path.stat().st_mtime_ns).parent
    for name in _INHERITED_FILES:
        if (predecessor / name).exists():
            write_text(run_directory / name, (predecessor / name).read_text("utf-8"))
    return predecessor


def start_resimulation(config: Config, run_directory: Path) -> None:
    """Make the next `generate` simulate every design again."""
    if isinstance(config.generate, Simulator):
        config.generate.start_generation(draw_run_samples(config, run_directory), run_directory)


def report_failures(path: Path) -> None:
    """Warn of the failed designs that the artifact at `path` lacks."""
    for exclusion in artifacts.read_metadata(path).get("exclusions", {}).values():
        if exclusion["reason"] == "failed_simulation":
            log.warning("%s `rfann generate` tries them again.", exclusion["message"])


def _read_samples(config: Config, run_directory: Path, input_paths: Sequence[Path]) -> Table:
    """Return the initial samples, followed by the designs that were added since."""
    samples = artifacts.read_table(input_paths[0], "samples")
    return added_designs.append_to_samples(samples, config, run_directory)


def _compute_revision(config: Config, run_directory: Path, input_paths: Sequence[Path]) -> str:
    """Return the digest of the simulator's state beyond its settings; empty for other sources."""
    if not isinstance(config.generate, Simulator):
        return ""
    samples = _read_samples(config, run_directory, input_paths)
    return config.generate.compute_revision(samples, run_directory)


def _generate_data(job: Job) -> Tree:
    config = job.config
    if config.data:
        table = config.data.read(_list_required_columns(config), config.definitions)
    elif config.generate:
        samples = _read_samples(config, job.run_directory, job.input_paths)
        if isinstance(config.generate, Simulator):
            previous_table = artifacts.read_table(job.output_path) if job.is_upgrade else None
            table = config.generate.simulate(
                samples, job.run_directory, previous_table, config.outputs
            )
        else:
            table = config.generate.simulate(samples, job.run_directory)
    else:
        raise SettingError("generate", "name a component, function or command, or give `data`")
    return artifacts.table_to_tree(added_designs.label_rounds(table, config, job.run_directory))


def _list_required_columns(config: Config) -> list[str]:
    return [*dict.fromkeys(config.inputs), *config.outputs, *(config.split.by or ())]


def _get_sample_settings(config: Config) -> object:
    return config.inputs, config.sample, config.seed, config.constraints


def _get_generate_settings(config: Config) -> object:
    if config.data:
        filter_settings = [config.pairs, config.derive] if config.data.where else []
        return config.data, _list_required_columns(config), *filter_settings
    return config.generate, config.ranges


def _list_source_files(config: Config) -> Sequence[Path]:
    if config.data:
        return config.data.list_paths()
    return config.generate.list_files() if config.generate else []


SAMPLE = Stage("sample", "samples", _sample_designs, _get_sample_settings)
GENERATE = Stage(
    "generate",
    "data",
    _generate_data,
    _get_generate_settings,
    lambda config: [SAMPLE] if config.generate else [],
    _list_source_files,
    list_state_files=lambda config: [added_designs.BATCHES_FILE] if config.generate else [],
    compute_revision=_compute_revision,
    repeat_warnings=report_failures,
)
