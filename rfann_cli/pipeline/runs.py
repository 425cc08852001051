"""The stage engine: opening a config's run, and bringing its artifacts up to date."""

import hashlib
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from rfann_cli import __version__
from rfann_cli.io import artifacts
from rfann_cli.io.overwriting import refuse_overwriting
from rfann_cli.pipeline import run_directory
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.config_loader import Document, Overrides
from rfann_cli.pipeline.model_files import store_models
from rfann_cli.pipeline.provenance import dump_as_recorded
from rfann_cli.sources import Simulator
from rfann_cli.sources.run_directories import read_config_path
from rfann_cli.utils import concurrency
from rfann_cli.utils.files import remove_temporary_files, to_relative_path
from rfann_cli.utils.notebook import show_progress_in_notebook
from rfann_cli.utils.outputs import is_modified_output, move_to_backup, refuse_modified_output
from rfann_cli.utils.progress import log

ConfigSource = Path | str | Mapping[str, Any]


class RunOptions(TypedDict, total=False):
    folder: Path | str | None
    """The run directory; by default `runs/<config name>`."""
    overrides: Overrides
    threads: int | None


@dataclass(frozen=True)
class Stage:
    """A pipeline step: how to compute its artifact, and everything that the result depends on."""

    name: str
    kind: str
    """The kind of its artifact, which is `<kind>.h5` in the run directory."""
    compute: Callable[[Job], artifacts.Tree]
    get_settings: Callable[[Config], Any]
    """Returns the settings on which the artifact depends."""
    list_dependencies: Callable[[Config], Sequence[Stage]] = lambda _: ()
    """Returns the stages whose artifacts it reads."""
    list_user_files: Callable[[Config], Sequence[Path]] = lambda _: ()
    """Returns the user's files on which it depends."""
    list_state_files: Callable[[Config], Sequence[str]] = lambda _: ()
    """Returns the names of files in the run directory on which it depends, if they exist."""
    compute_revision: Callable[[Config, Path, Sequence[Path]], str] = lambda *_: ""
    """Returns a digest of any other dependencies, from the run directory and input artifacts."""
    repeat_warnings: Callable[[Path], None] = lambda _: None
    """Logs the warnings about an artifact that is already up to date."""


@dataclass(frozen=True)
class Job:
    """The arguments of one execution of a stage."""

    config: Config
    run_directory: Path
    input_paths: Sequence[Path]
    output_path: Path
    digest: str
    """Identifies the settings, the inputs and the version of rfann."""
    is_upgrade: bool = False
    """Whether `output_path` is out of date only because another version of rfann wrote it."""
    is_revision: bool = False
    """Whether `output_path` is out of date only because of the stage's `compute_revision`."""


@dataclass
class Run:
    """A config and its run directory."""

    config: Config
    config_directory: Path
    directory: Path
    current_artifacts: dict[str, Path] = field(default_factory=dict)
    """The artifacts that are known to be up to date, by kind."""
    backups: list[Path] = field(default_factory=list)
    """The replaced artifacts that were preserved because they may contain the user's changes."""
    seconds_by_stage: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The time spent in each stage, even if it failed or was interrupted."""

    def get_artifact_path(self, stage: Stage) -> Path:
        """Return the path of the artifact of `stage` in the run directory."""
        return self.directory / f"{stage.kind}.h5"

    def update_stage(self, stage: Stage, force: bool = False, quiet: bool = False) -> Path:
        """Bring `stage` and its dependencies up to date, and return its artifact's path."""
        if stage.kind not in self.current_artifacts:
            dependencies = stage.list_dependencies(self.config)
            input_paths = [self.update_stage(dependency, quiet=True) for dependency in dependencies]
            self.current_artifacts[stage.kind] = self.execute_stage(
                stage, input_paths, None, force, quiet
            )
        return self.current_artifacts[stage.kind]

    def execute_stage(
        self,
        stage: Stage,
        input_paths: Sequence[Path],
        explicit_output: Path | None,
        force: bool = False,
        quiet: bool = False,
    ) -> Path:
        """Run `stage`, unless its artifact came from the same settings, inputs and version.

        `explicit_output` is the path from `-o`, or None for the run directory's own artifact.
        """
        output_path = explicit_output or self.get_artifact_path(stage)
        user_files = stage.list_user_files(self.config)
        refuse_overwriting(output_path, [*input_paths, *user_files], stage.kind)
        file_digests = self._compute_file_digests(stage, user_files)
        dependency_digest = self._compute_dependency_digest(stage, file_digests, input_paths)
        revision = stage.compute_revision(self.config, self.directory, input_paths)
        fingerprint = dependency_digest + revision

        header = {} if force else _read_existing_header(output_path)
        is_same_version = header.get("rfann_version") == __version__
        stored_fingerprint = header.get("fingerprint")
        if is_same_version and stored_fingerprint == fingerprint:
            log.log(logging.DEBUG if quiet else logging.INFO, "%s is up to date.", output_path)
            stage.repeat_warnings(output_path)
        else:
            if explicit_output:
                refuse_modified_output(output_path)  # before the work, which it would discard
            is_upgrade = False
            if header and not is_same_version:
                old_digest = self._compute_dependency_digest(
                    stage, file_digests, input_paths, header.get("config", "{}")
                )
                # Release 0.3.0 recorded no revision.
                is_upgrade = stored_fingerprint in (old_digest + revision, old_digest)
            # Checkpoints are named after the job, and another version must not resume them.
            digest = _compute_text_digest(f"{__version__} {fingerprint}")
            is_revision = is_same_version and str(stored_fingerprint).startswith(dependency_digest)
            job = Job(
                self.config,
                self.directory,
                input_paths,
                output_path,
                digest,
                is_upgrade,
                is_revision,
            )
            tree = {
                **self._compute_artifact(stage, job),
                **self._build_provenance(fingerprint, file_digests, input_paths),
            }
            remove_temporary_files(output_path)
            write = artifacts.write_tree if explicit_output else self._replace_artifact
            write(output_path, stage.kind, tree)
            log.info("Wrote %s.", output_path)
        if explicit_output:
            explicit_output.touch()  # build tools such as make compare modification times
        return output_path

    def report_backups(self) -> None:
        """Log one warning for all the backups that this run has made."""
        if self.backups:
            log.warning(
                "%s: replaced artifacts that may have been changed were backed up as %s",
                self.directory,
                ", ".join(backup.name for backup in self.backups),
            )

    def _compute_artifact(self, stage: Stage, job: Job) -> artifacts.Tree:
        start_time = time.monotonic()
        try:
            return stage.compute(job)
        finally:
            self.seconds_by_stage[stage.name] += time.monotonic() - start_time

    def _replace_artifact(self, path: Path, kind: str, tree: artifacts.Tree) -> None:
        """Write an artifact in the run directory, with a backup if anything could be lost."""
        is_modified = is_modified_output(path)
        if backup := move_to_backup(path):
            self.backups.append(backup)
        artifacts.write_tree(path, kind, tree)
        if backup and not is_modified and run_directory.is_redundant_backup(backup, path):
            self.backups.pop().unlink()

    def _compute_file_digests(self, stage: Stage, user_files: Sequence[Path]) -> dict[str, str]:
        """Return the digest of each file but the artifacts that `stage` depends on, by name."""
        paths = {self._get_relative_path(path): path for path in user_files}
        for name in stage.list_state_files(self.config):
            if (self.directory / name).exists():
                paths[name] = self.directory / name
        return {name: artifacts.compute_file_digest(path) for name, path in paths.items()}

    def _compute_dependency_digest(
        self,
        stage: Stage,
        file_digests: dict[str, str],
        input_paths: Sequence[Path],
        recorded_config: str = "",
    ) -> str:
        """With `recorded_config`, return the digest as the release that recorded it would."""
        content_digests = sorted(
            run_directory.get_cached_content_digest(path)
            if path in self.current_artifacts.values()
            else artifacts.compute_content_digest(path)
            for path in input_paths
        )
        dependencies = [stage.kind, stage.get_settings(self.config), file_digests, content_digests]
        return _compute_text_digest(self._to_json(dependencies, recorded_config))

    def _build_provenance(
        self, fingerprint: str, file_digests: dict[str, str], input_paths: Sequence[Path]
    ) -> artifacts.Tree:
        input_digests = {path.name: artifacts.compute_file_digest(path) for path in input_paths}
        return {
            "fingerprint": fingerprint,
            "seed": self.config.seed,
            "config": self._to_json(self.config),
            "input_hashes": list((file_digests | input_digests).items()),
        }

    def _get_relative_path(self, path: Path) -> str:
        """Return `path` relative to the config, so that a moved project stays up to date."""
        return to_relative_path(path, self.config_directory)

    def _to_json(self, settings: Any, recorded_config: str = "") -> str:
        def serialize_value(value: Any) -> Any:
            if isinstance(value, Path):
                return self._get_relative_path(value)
            return (
                dump_as_recorded(value, recorded_config) if recorded_config else value.model_dump()
            )

        return json.dumps(settings, default=serialize_value)


def is_config(source: ConfigSource) -> bool:
    """Return whether `source`, an argument that may be a model or a config, is a config."""
    return isinstance(source, Mapping) or Path(source).suffix.lower() in (".yaml", ".yml")


@contextmanager
def open_run(
    source: ConfigSource,
    folder: Path | str | None = None,
    overrides: Overrides = (),
    threads: int | None = None,
    lock: bool = True,
    cluster: bool = True,
    is_temporary: bool = False,
) -> Iterator[Run]:
    """Load the config `source`, and yield its run in the directory `folder`.

    `lock` locks the run directory, and `cluster` connects to the config's cluster, if it has one.
    With `is_temporary`, the directory belongs to no project, so none keeps a record of it.
    """
    document = Document.read(source)
    document.apply_overrides(overrides)
    config_path = document.directory / Path(document.name).name
    directory = Path(folder or Path("runs", config_path.stem))
    document.values = store_models(document.values, directory / "config")
    config = document.validate(Config)
    run = Run(config, document.directory, directory)
    with ExitStack() as stack:
        if lock:
            stack.enter_context(run_directory.lock_directory(directory))
        # A simulator finds the project's other caches through the owner of its run directory.
        needs_owner = isinstance(config.generate, Simulator) and not read_config_path(directory)
        if (lock or needs_owner) and not is_temporary:
            run_directory.claim_directory(directory, config_path)
        stack.enter_context(concurrency.parallel_config(threads))
        stack.enter_context(show_progress_in_notebook())
        if config.cluster and cluster:
            stack.enter_context(config.cluster.connect(directory))
        stack.enter_context(document.locate_errors())
        stack.callback(run.report_backups)
        yield run


def _read_existing_header(path: Path) -> dict[str, Any]:
    """Return the header of the artifact at `path`; empty if the file is absent or damaged."""
    try:
        return artifacts.read_header(path) if path.exists() and path.stat().st_size else {}
    except artifacts.DamagedArtifactError:
        log.warning("%s is truncated or damaged, so its stage runs again", path)
        return {}


def _compute_text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
