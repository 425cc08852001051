"""The result cache: which directory holds a simulator's results for its present dependencies.

    RUN_DIRECTORY/simulations/DIGEST/
        manifest.json        the digests that the results were computed with
        results/KEY.EXT      one result per design
        rejected/KEY.EXT     results that failed validation
        work/KEY-ATTEMPT/    the working directory of each attempt

A cache is reused while its manifest agrees with every dependency that is available on this machine.
"""

import json
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rfann_cli.sources.cache.dependencies import ABSENT, Dependency, read_signature
from rfann_cli.sources.cache.keys import compute_digest
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import write_text

CACHE_ROOT = "simulations"
MANIFEST = "manifest.json"
OUTPUT = "output"
"""The manifest's entry for a file that the simulations write, whose content is not tracked."""
_TIMESTAMP_RESOLUTION_SECONDS = 2


@dataclass
class Cache:
    """A cache directory and its manifest."""

    directory: Path
    setup: str
    """The digest of the settings and templates."""
    generation: str = ""
    """The time at which resimulation was requested, if it was."""
    digests: dict[str, str] = field(default_factory=dict)
    """Each dependency's digest, ABSENT or OUTPUT, by name."""

    @classmethod
    def read(cls, directory: Path) -> Self:
        try:
            return cls(directory, **json.loads((directory / MANIFEST).read_bytes()))
        except (ValueError, TypeError) as error:
            raise RfannError(
                f"{directory / MANIFEST} is damaged; restore it, or delete it to simulate again"
            ) from error

    def write(self) -> None:
        manifest = {"setup": self.setup, "generation": self.generation, "digests": self.digests}
        write_text(self.directory / MANIFEST, json.dumps(manifest, indent=1))

    def find_changes(self, dependencies: Iterable[Dependency]) -> list[Dependency]:
        """Return the available `dependencies` whose digest differs from the manifest's."""
        return [
            dependency
            for dependency in dependencies
            if self.digests.get(dependency.name, OUTPUT) not in (OUTPUT, dependency.digest)
            and not dependency.is_unavailable
        ]

    def select_inputs(self, dependencies: Iterable[Dependency]) -> list[Dependency]:
        """Return the `dependencies` that the manifest does not mark as outputs."""
        return [
            dependency for dependency in dependencies if self.digests.get(dependency.name) != OUTPUT
        ]

    def has_same_inputs(self, other: Cache, dependencies: Iterable[Dependency]) -> bool:
        """Return whether the manifest of `other` agrees with this one on `dependencies`."""
        names = (dependency.name for dependency in self.select_inputs(dependencies))
        return all(
            other.digests.get(name, OUTPUT) in (OUTPUT, self.digests.get(name, ABSENT))
            for name in names
        )

    @contextmanager
    def detect_outputs(self, dependencies: Iterable[Dependency]) -> Iterator[None]:
        """Mark the `dependencies` that are created, or gain files, during the block as outputs.

        They are marked beforehand, so that other shards and a resumed campaign agree.
        """
        candidates = [
            dependency
            for dependency in dependencies
            if dependency.may_be_output and dependency.signature == ABSENT
        ]
        self._update_digests({candidate.name: OUTPUT for candidate in candidates})
        try:
            yield
        finally:
            self._update_digests(
                {
                    candidate.name: candidate.digest
                    for candidate in candidates
                    if not candidate.has_content()
                }
            )

    def mark_outputs(self, dependencies: Iterable[Dependency], paths: Iterable[Path]) -> None:
        """Mark the `dependencies` that are the same files as `paths` as outputs."""
        signatures = set(map(read_signature, paths))
        outputs = (dependency for dependency in dependencies if dependency.signature in signatures)
        self._update_digests({output.name: OUTPUT for output in outputs})

    def _update_digests(self, digests: Mapping[str, str]) -> None:
        if digests:
            # Another shard may have updated the manifest.
            self.digests = self.read(self.directory).digests | dict(digests)
            self.write()


@dataclass(frozen=True)
class LegacyCache:
    """A cache directory of release 0.3.0, which has no manifest."""

    directory: Path
    output_files: Sequence[Path] = ()
    """The files that the command names and that its simulations wrote."""

    def write_manifest(
        self, setup: str, dependencies: Sequence[Dependency], hashed_files: Sequence[Path]
    ) -> None:
        """Record the present digests of `dependencies`. Raise if one is newer than the results.

        The directory's name covers only `hashed_files`. For the other dependencies, the
        modification time is the only evidence of an edit.
        """
        results_directory = get_results_directory(self.directory)
        max_mtime = results_directory.stat().st_mtime + _TIMESTAMP_RESOLUTION_SECONDS
        hashed_signatures = set(map(read_signature, hashed_files))
        digests = {}
        for dependency in dependencies:
            if dependency.path is None or dependency.digest == ABSENT:
                continue
            is_hashed = dependency.signature in hashed_signatures
            # The members of a file set are checked as dependencies of their own.
            if (
                not (is_hashed or dependency.file_set)
                and dependency.path.stat().st_mtime > max_mtime
            ):
                raise RfannError(
                    f"{dependency.path} was modified after rfann 0.3.0 or older cached the results "
                    f"in {results_directory}, so they may be stale. If its content has changed, "
                    "run `rfann generate --resimulate`; if not, `touch` that directory to accept "
                    "them"
                )
            digests[dependency.name] = dependency.digest
        cache = Cache(self.directory, setup, digests=digests)
        cache.write()
        cache.mark_outputs(dependencies, self.output_files)


def get_results_directory(cache_directory: Path) -> Path:
    return cache_directory / "results"


def read_caches(run_directories: Iterable[Path]) -> list[Cache]:
    """Return the caches of each run directory in turn, the most recently written first."""
    return [
        Cache.read(path.parent)
        for directory in run_directories
        for path in sorted(
            directory.glob(f"{CACHE_ROOT}/*/{MANIFEST}"), key=lambda path: -path.stat().st_mtime_ns
        )
    ]


def find_output_names(caches: Sequence[Cache], dependencies: Iterable[Dependency]) -> set[str]:
    """Return the names of the existing `dependencies` that earlier simulations created."""
    return {
        dependency.name
        for dependency in dependencies
        if dependency.may_be_output
        and any(cache.digests.get(dependency.name) == OUTPUT for cache in caches)
        and dependency.has_content()
    }


def group_inputs_by_output(caches: Iterable[Cache]) -> dict[str, ChainMap[str, str]]:
    """Map the name of each output to the entries of the manifests that mark it as one."""
    entries: dict[str, ChainMap[str, str]] = {}
    for cache in caches:
        for name, digest in cache.digests.items():
            if digest == OUTPUT:
                entries.setdefault(name, ChainMap()).maps.append(cache.digests)
    return entries


def open_cache(
    caches: Sequence[Cache],
    run_directory: Path,
    setup: str,
    generation: str,
    dependencies: Sequence[Dependency],
) -> Cache:
    """Return the cache in `run_directory` that agrees with `dependencies`, or a new one.

    `caches` are those of the whole project. A new cache inherits the digests of a match elsewhere.
    """
    matches = (
        cache
        for cache in caches
        if (cache.setup, cache.generation) == (setup, generation)
        and not cache.find_changes(dependencies)
    )
    match = next(matches, None)
    digests = _collect_digests(dependencies)
    digests |= dict.fromkeys(find_output_names(caches, dependencies), OUTPUT)
    if match:
        digests |= match.digests
    cache_root = run_directory / CACHE_ROOT
    if match and match.directory.is_relative_to(cache_root):
        directory = match.directory
    else:
        input_digests = sorted(item for item in digests.items() if item[1] != OUTPUT)
        directory = cache_root / compute_digest([setup, generation, json.dumps(input_digests)])
        # Only a file that was absent can make a directory of this name disagree.
        while (directory / MANIFEST).exists() and Cache.read(directory).find_changes(dependencies):
            directory = directory.with_name(compute_digest([directory.name]))
    cache = Cache(directory, setup, generation, digests)
    if cache != match:
        cache.write()
    return cache


def _collect_digests(dependencies: Sequence[Dependency]) -> dict[str, str]:
    """Return the manifest's entries for the existing files, then for the missing input files.

    A missing file that may be an output is recorded by the shard that simulates its design.
    """
    existing = [dependency for dependency in dependencies if dependency.digest != ABSENT]
    missing = [
        dependency
        for dependency in dependencies
        if dependency.digest == ABSENT
        and not (dependency.may_be_output or dependency.is_unavailable)
    ]
    return {dependency.name: dependency.digest for dependency in [*existing, *missing]}
