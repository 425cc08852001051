"""The base of the command and function sources: one simulation per design, with a result cache."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Final

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Exclusion, Table, concatenate
from rfann_cli.sources import run_directories
from rfann_cli.sources.base import Source
from rfann_cli.sources.cache import (
    CACHE_ROOT,
    MANIFEST,
    Cache,
    LegacyCache,
    find_output_names,
    get_results_directory,
    group_inputs_by_output,
    open_cache,
    read_caches,
)
from rfann_cli.sources.cache.dependencies import ABSENT, Dependency, DependencyResolver
from rfann_cli.sources.cache.imports import include_imported_modules
from rfann_cli.sources.cache.keys import compute_design_key, compute_digest
from rfann_cli.sources.cache.references import Reference, Usage
from rfann_cli.sources.campaign import Campaign
from rfann_cli.sources.campaign.runner import Runner, RunOptions
from rfann_cli.sources.campaign.validation import MIN_SWEEP_COVERAGE, Check, OutputSelector
from rfann_cli.sources.designs import Design, split_designs
from rfann_cli.sources.syntax.placeholders import find_placeholder_names, substitute_placeholders
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import SettingError, UsageError
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import ConfigPath, Fraction, Names, OneOrMore, Seconds
from rfann_cli.utils.units import format_quantity

FAILURE_LOG = "failed.txt"
_EXCLUSION_REASON: Final = "failed_simulation"


class Simulator(Source):
    parallel: Annotated[int, Field(ge=1)] | None = None
    """Limit on concurrent simulations, as for licences; by default one per core or worker."""
    timeout: Seconds | None = None
    """Time limit of one simulation, after which it is killed with all its child processes."""
    retries: Annotated[int, Field(ge=0)] = 0
    """Number of times that a failed simulation is retried."""
    max_failures: Annotated[Fraction, Field(le=1)] = 0.25
    """Fraction of the designs that may fail before the campaign stops."""
    depends_on: Annotated[tuple[ConfigPath, ...], OneOrMore] = ()
    """Further files that the results depend on, such as those that a script opens."""
    ignore_changes: Names = Field((), exclude_if=lambda names: not names)
    """Programs and files, by name or pattern, whose changes do not invalidate cached results."""
    skip_checks: Annotated[tuple[Check, ...], OneOrMore] = Field(
        (), exclude_if=lambda checks: not checks
    )
    """Checks of the results to skip, if they reject correct ones."""

    @abstractmethod
    def compute_setup_digest(self) -> str:
        """Return the digest of the settings, and of the files that they list."""

    @abstractmethod
    def create_runner(self, design: Design, cache_directory: Path) -> Runner:
        """Check the settings against the inputs of `design`, and return a runner for any design."""

    def list_files(self) -> list[Path]:
        return include_imported_modules(require_files("depends_on", self.depends_on))

    def list_declared_files(self) -> list[Path]:
        """Return the files that the settings list, without the modules that they import."""
        return require_files("depends_on", self.depends_on)

    def find_references(self) -> tuple[list[Reference], dict[str, Path]]:
        """Return the references to files and programs, and the directory of each `{rootN}`."""
        files = {f"{{root{index}}}": path for index, path in enumerate(self.list_declared_files())}
        references = [Reference(f"{root}/{path.name}", Usage.READ) for root, path in files.items()]
        return references, {root: path.absolute().parent for root, path in files.items()}

    def find_legacy_cache(self, cache_root: Path) -> LegacyCache | None:
        """Return the cache under `cache_root` that release 0.3.0 would use, if it has results."""
        directory = cache_root / self.compute_setup_digest()
        return LegacyCache(directory) if get_results_directory(directory).exists() else None

    def simulate(
        self,
        samples: Table,
        run_directory: Path,
        previous: Table | None = None,
        outputs: Sequence[str] = (),
    ) -> Table:
        """Simulate the designs in `samples` that have no cached result, and return all results.

        `previous` is the data that an earlier rfann version generated from `samples`. If it is
        passed, the cached results are read again, and failed designs are not retried. Results are
        compared by the columns that `outputs` come from, or by all columns if it is empty.
        """
        if previous is not None and not self.has_results(run_directory):
            return previous
        for shard_failure_log in run_directory.glob("failed-*.txt"):
            shard_failure_log.unlink()
        campaign = self._run_campaign(
            samples, run_directory, slice(None), FAILURE_LOG, previous, outputs
        )
        tables = campaign.tables
        results = concatenate([tables[key] for key in campaign.designs if key in tables])
        _warn_of_partial_sweeps(samples, results)
        failed_designs = [design for key, design in campaign.designs.items() if key not in tables]
        return _add_failure_exclusion(results, failed_designs) if failed_designs else results

    def simulate_shard(
        self, samples: Table, run_directory: Path, shard_index: int, shard_count: int
    ) -> int:
        if shard_count < 1 or not 0 <= shard_index <= shard_count:
            raise UsageError(
                f"there is no shard {shard_index}/{shard_count}; write I/N with I from 1 to N"
            )
        shard = slice((shard_index - 1) % shard_count, None, shard_count)
        campaign = self._run_campaign(samples, run_directory, shard, f"failed-{shard_index}.txt")
        return len(campaign.tables)

    def has_results(self, run_directory: Path) -> bool:
        """Return whether any cache in `run_directory` holds a result."""
        cache_directories = (run_directory / CACHE_ROOT).glob("*")
        return any(any(get_results_directory(path).glob("*")) for path in cache_directories)

    def has_same_setup(self, run_directory: Path) -> bool:
        """Return whether `run_directory` has a cache of this simulator."""
        setups = {cache.setup for cache in read_caches([run_directory])}
        has_legacy_cache = self.find_legacy_cache(run_directory / CACHE_ROOT) is not None
        return has_legacy_cache or self.compute_setup_digest() in setups

    def compute_revision(self, samples: Table, run_directory: Path) -> str:
        """Return a digest that changes whenever the results for `samples` become stale."""
        dependencies = _merge_dependencies(self._collect_dependencies(samples, run_directory))
        caches = read_caches(_list_project_runs(run_directory))
        output_names = find_output_names(caches, dependencies)
        # The digest of a file set omits the outputs in it.
        input_digests = [
            dependency.digest
            for dependency in dependencies
            if (dependency.file_set or dependency.name not in output_names)
            and dependency.digest != ABSENT
        ]
        return compute_digest([self._get_generation(caches, run_directory), *input_digests])

    def start_generation(self, samples: Table, run_directory: Path) -> None:
        """Make later campaigns use an empty cache. Earlier results stay on disk."""
        dependencies = _merge_dependencies(self._collect_dependencies(samples, run_directory))
        generation = datetime.now(UTC).isoformat(timespec="microseconds")
        caches, setup = read_caches(_list_project_runs(run_directory)), self.compute_setup_digest()
        cache = open_cache(caches, run_directory.resolve(), setup, generation, dependencies)
        if legacy_cache := self.find_legacy_cache(run_directory / CACHE_ROOT):
            cache.mark_outputs(dependencies, legacy_cache.output_files)
        log.info("Resimulating into %s; earlier results stay beside it.", cache.directory)

    def _get_run_options(self) -> RunOptions:
        thread_count = None
        if not concurrency.is_on_cluster():
            core_count = concurrency.get_core_count()
            thread_count = max(1, core_count // (self.parallel or core_count))
        return RunOptions(self.timeout, self.retries, thread_count, self.skip_checks)

    def _run_campaign(
        self,
        samples: Table,
        run_directory: Path,
        shard: slice,
        failure_log_name: str,
        previous: Table | None = None,
        outputs: Sequence[str] = (),
    ) -> Campaign:
        """Run the designs of `samples` that `shard` selects, and return the finished campaign."""
        all_designs = split_designs(samples)
        # The runner comes first, so that invalid settings create no cache.
        runner = self.create_runner(all_designs[0], run_directory)
        dependency_groups = self._collect_dependencies(samples, run_directory)
        common_dependencies, *design_dependencies = dependency_groups
        run_directories.register_run_directory(run_directory)
        cache, other_caches = self._open_cache(
            run_directory, _merge_dependencies(dependency_groups)
        )
        runner = replace(runner, cache_directory=cache.directory)

        designs: dict[str, Design] = {}
        dependencies: dict[str, list[Dependency]] = {}
        for index in range(len(all_designs))[shard]:
            key = compute_design_key(all_designs[index], runner.uses_sweep)
            designs[key], dependencies[key] = all_designs[index], common_dependencies
            if design_dependencies:
                dependencies[key] = [*common_dependencies, *design_dependencies[index]]
            for other in other_caches:
                if not runner.find_result(key) and cache.has_same_inputs(other, dependencies[key]):
                    runner.import_result(key, other.directory)

        previous_keys = None if previous is None else _select_keys_in_table(designs, previous)
        with cache.detect_outputs(_merge_dependencies(dependencies.values())):
            campaign = Campaign(
                runner,
                designs,
                dependencies={key: cache.select_inputs(dependencies[key]) for key in designs},
                max_concurrency=self.parallel,
                max_failure_fraction=self.max_failures,
                failure_log=run_directory / failure_log_name,
                output_selector=OutputSelector(outputs),
            )
            campaign.run(previous_keys)
        return campaign

    def _collect_dependencies(self, samples: Table, run_directory: Path) -> list[list[Dependency]]:
        """Return the dependencies common to all designs, then one further list per design.

        The further lists exist only if a file name contains an input, as `mesh_{w}.txt` does.
        """
        references, roots = self.find_references()
        inputs_by_output = group_inputs_by_output(read_caches(_list_project_runs(run_directory)))
        resolver = DependencyResolver(roots, self.ignore_changes, run_directory, inputs_by_output)
        parametric_references = {
            reference
            for reference in references
            if any(name in samples for name in find_placeholder_names(reference.qualified_name))
        }
        groups = [resolver.collect_dependencies(set(references) - parametric_references)]
        if not parametric_references:
            return groups
        for design in split_designs(samples):
            # `create_runner` reports an invalid placeholder.
            with suppress(ValueError):
                design_references = [
                    Reference(
                        substitute_placeholders(name, design.rows, {}),
                        usage,
                        substitute_placeholders(search_path, design.rows, {}),
                    )
                    for name, usage, search_path in parametric_references
                ]
                groups.append(resolver.collect_dependencies(design_references))
        return groups

    def _get_generation(self, caches: Sequence[Cache], run_directory: Path) -> str:
        """Return the latest generation in `run_directory`, or else in its project."""
        setup, cache_root = self.compute_setup_digest(), run_directory.resolve() / CACHE_ROOT
        project_caches = [cache for cache in caches if cache.setup == setup]
        local_caches = [cache for cache in project_caches if cache.directory.parent == cache_root]
        return max((cache.generation for cache in local_caches or project_caches), default="")

    def _open_cache(
        self, run_directory: Path, dependencies: Sequence[Dependency]
    ) -> tuple[Cache, list[Cache]]:
        """Return the cache for new results, and the project's others of the same generation."""
        setup, project_runs = self.compute_setup_digest(), _list_project_runs(run_directory)
        generation = self._get_generation(read_caches(project_runs), run_directory)
        if not generation:
            for directory in project_runs:
                self._migrate_legacy_cache(directory / CACHE_ROOT, setup, dependencies)
        caches = read_caches(project_runs)
        cache = open_cache(caches, run_directory.resolve(), setup, generation, dependencies)
        other_caches = [
            other
            for other in caches
            if (other.setup, other.generation) == (setup, generation)
            and other.directory != cache.directory
        ]
        is_empty = not get_results_directory(cache.directory).exists()
        if is_empty and other_caches and (changes := other_caches[0].find_changes(dependencies)):
            log.info("%s has changed since the last simulations.", changes[0].path)
        return cache, other_caches

    def _migrate_legacy_cache(
        self, cache_root: Path, setup: str, dependencies: Sequence[Dependency]
    ) -> None:
        if all((directory / MANIFEST).exists() for directory in cache_root.glob("*")):
            return
        legacy_cache = self.find_legacy_cache(cache_root)
        if legacy_cache and not (legacy_cache.directory / MANIFEST).exists():
            legacy_cache.write_manifest(setup, dependencies, self.list_files())


def require_files(key: str, paths: Sequence[Path]) -> list[Path]:
    """Return `paths`, the value of the setting `generate.key`. Raise if one is not a file."""
    for path in paths:
        if not path.is_file():
            raise SettingError(f"generate.{key}", f"there is no file {path}")
    return list(paths)


def merge_failures(table: Table) -> Table:
    """Return `table` with the failures of all its campaigns as one exclusion."""
    failures = [
        exclusion for exclusion in table.exclusions if exclusion.reason == _EXCLUSION_REASON
    ]
    if len(failures) < 2:
        return table
    points = concatenate([Table(failure.points) for failure in failures])
    merged = _create_exclusion(points, sum(failure.row_count for failure in failures))
    others = (exclusion for exclusion in table.exclusions if exclusion not in failures)
    return replace(table, exclusions=(*others, merged))


def _add_failure_exclusion(table: Table, failed_designs: Sequence[Design]) -> Table:
    points = [design.rows.select(design.parameters).take(slice(1)) for design in failed_designs]
    row_count = sum(len(design.rows) for design in failed_designs)
    return table.add_exclusion(_create_exclusion(concatenate(points), row_count))


def _create_exclusion(points: Table, row_count: int) -> Exclusion:
    """Return the exclusion of `row_count` rows; `points` has one row per failed design."""
    subject = "1 design" if len(points) == 1 else f"{len(points)} designs"
    message = (
        f"{subject} failed to simulate; see {FAILURE_LOG} in the run directory for each cause."
    )
    return Exclusion(_EXCLUSION_REASON, row_count, message, points.columns)


def _list_project_runs(run_directory: Path) -> list[Path]:
    """Return `run_directory`, then the other run directories of its project."""
    return [run_directory.resolve(), *run_directories.list_related_run_directories(run_directory)]


def _merge_dependencies(groups: Iterable[Sequence[Dependency]]) -> list[Dependency]:
    """Return the union of `groups`, sorted by name."""
    by_name = {dependency.name: dependency for group in groups for dependency in group}
    return [by_name[name] for name in sorted(by_name)]


def _select_keys_in_table(designs: Mapping[str, Design], table: Table) -> set[str]:
    """Return the keys of the `designs` that have rows in `table`."""
    names = list(next(iter(designs.values())).parameters)
    points = set(map(tuple, np.unique(table.to_matrix(names).T, axis=0).tolist()))
    return {key for key, design in designs.items() if tuple(design.parameters.values()) in points}


def _warn_of_partial_sweeps(samples: Table, results: Table) -> None:
    for name in samples.swept:
        values, unit = results[name], samples.get_unit(name)
        if np.ptp(values) < MIN_SWEEP_COVERAGE * np.ptp(samples[name]):
            low, high = format_quantity(values.min(), unit), format_quantity(values.max(), unit)
            log.warning(
                "the results cover %s from %s to %s only, and so will the model", name, low, high
            )
