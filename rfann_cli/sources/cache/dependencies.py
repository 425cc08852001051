"""Dependency tracking: the digests of the programs and files that the results depend on."""

import itertools
import json
import os
import posixpath
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rfann_cli.sources.cache.file_sets import FileSet, has_wildcard
from rfann_cli.sources.cache.imports import include_imported_modules
from rfann_cli.sources.cache.keys import compute_digest
from rfann_cli.sources.cache.references import (
    Reference,
    ReferenceScanner,
    Usage,
    expand_path,
    find_program,
    is_general_purpose,
)
from rfann_cli.sources.run_directories import read_config_path
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import to_relative_path, write_text

ABSENT = "absent"
"""The digest and signature of a file that is missing or empty."""
_MAX_SCANNED_BYTES = 16_000_000
_MIN_MEMOIZED_BYTES = 1_000_000
_MAX_DIRECTORY_FILE_COUNT = 1000
"""A larger directory is an installation tree, unless the command copies it."""
_MEMO_DIRECTORY = ".digests"
"""Holds the digests of large files by signature, so that a solver's binary is read once."""


class Dependency(NamedTuple):
    """A program, file or file set, as it was when the campaign started."""

    name: str
    """The name of its `Reference`, which is the same on every machine."""
    path: Path | None
    """None for a program that is not on this machine's PATH."""
    may_be_output: bool
    digest: str
    signature: str
    """The value of `read_signature`, which detects a write without reading the content."""
    file_set: FileSet | None = None
    """For a glob or directory. `digest` then covers only the names of the `members`."""
    members: frozenset[str] = frozenset()
    """The files of `file_set` that are inputs. Each is also a dependency of its own."""

    @property
    def is_unavailable(self) -> bool:
        """Whether it lies outside the project and is missing here, as on a cluster's login node."""
        return self.digest == ABSENT and not self.name.startswith("{")

    def has_content(self) -> bool:
        """Return whether it is now a non-empty file, or a file set with files besides `members`."""
        if read_signature(self.path) != ABSENT:
            return True
        return bool(self.file_set and not self.members.issuperset(self.file_set.iterate_members()))


def read_signature(path: Path | None) -> str:
    """Return a value that changes whenever the file at `path` is written or replaced."""
    try:
        status = path.stat() if path else None
    except OSError, ValueError:
        return ABSENT
    if not (status and stat.S_ISREG(status.st_mode) and status.st_size):
        return ABSENT
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def require_unchanged(dependencies: Iterable[Dependency]) -> list[str]:
    """Return the present signatures of `dependencies`. Raise if the content of any has changed."""
    signatures = []
    for dependency in dependencies:
        signature = read_signature(dependency.path)
        signatures.append(signature)
        if dependency.file_set and not dependency.may_be_output:
            has_changed = dependency.has_content()
        elif signature != dependency.signature:
            current = dependency._replace(digest=_compute_file_digest(dependency.path, signature))
            has_changed = current.digest != dependency.digest and not current.is_unavailable
        else:
            has_changed = False
        if has_changed:
            raise RfannError(
                f"{dependency.path} changed during the simulations, so they were stopped. Finished "
                "results stay cached for its earlier content. Run the command again; if the file "
                "does not affect the results, list it under generate.ignore_changes"
            )
    return signatures


@dataclass
class DependencyResolver:
    """Resolves references to files, and follows the references in those files."""

    roots: Mapping[str, Path]
    """The directory that each leading placeholder of a name stands for."""
    ignored_patterns: Sequence[str]
    run_directory: Path
    inputs_by_output: Mapping[str, Collection[str]]
    """For each name that simulations have written to, the names that were dependencies before."""
    _resolved: dict[Reference, tuple[Dependency, list[Reference]] | None] = field(
        default_factory=dict
    )

    def collect_dependencies(self, references: Iterable[Reference]) -> list[Dependency]:
        """Return the dependencies in `references` and those that they refer to, recursively."""
        # Of several references to one file, the one with the highest usage takes precedence.
        queue = sorted(set(references), key=lambda reference: (-reference.usage, reference))
        # The exception is an output directory, as in `mkdir -p DIRECTORY; solver DIRECTORY`.
        output_names = {name.rstrip("/") for name, usage, _ in queue if usage == Usage.WRITE}
        queue = [
            reference._replace(usage=Usage.WRITE)
            if reference.usage == Usage.READ_OR_WRITE and reference.name.rstrip("/") in output_names
            else reference
            for reference in queue
        ]
        dependencies: dict[str, Dependency] = {}
        scanned_keys: set[tuple[str, str]] = set()
        for reference in queue:  # grows during the loop
            if reference not in self._resolved:
                self._resolved[reference] = self._resolve_reference(reference)
            if resolved := self._resolved[reference]:
                dependency, nested_references = resolved
                dependencies.setdefault(dependency.name, dependency)
                identity = dependency.name if dependency.file_set else dependency.signature
                if nested_references and (identity, reference.search_path) not in scanned_keys:
                    scanned_keys.add((identity, reference.search_path))
                    queue += nested_references
        return list(dependencies.values())

    def _resolve_reference(self, reference: Reference) -> tuple[Dependency, list[Reference]] | None:
        """Return the dependency and the references in its file, or None if it is not tracked."""
        name, may_be_output = reference.name, reference.usage < Usage.READ
        if "/" in name:
            path = expand_path(name, self.roots)
            if path and reference.usage == Usage.READ and not path.exists():
                path = Path(shutil.which(path) or path)  # on Windows, .exe may be omitted
        else:
            path = find_program(name, reference.search_path, self.roots)
        if self._is_ignored(name, path) or (may_be_output and name.endswith(".log")):
            return None
        signature = read_signature(path)
        digest = self._compute_memoized_digest(path, signature)
        dependency = Dependency(reference.qualified_name, path, may_be_output, digest, signature)
        if path and not path.is_file() and self._is_tracked_file_set(reference, path):
            return self._resolve_file_set(dependency, reference)
        if path is None or signature == ABSENT or not os.access(path, os.R_OK):
            return dependency, []
        return dependency, list(_find_nested_references(reference, path, self.roots))

    def _is_tracked_file_set(self, reference: Reference, path: Path) -> bool:
        """Return whether `reference`, which is not a file, is a glob or directory of inputs."""
        if reference.usage == Usage.WRITE or "\0" in reference.name:
            return False
        if has_wildcard(reference.name) and path.name != "*":
            return True
        directory = (path.parent if path.name == "*" else path).resolve()
        project_directory = self.roots.get("{config_dir}")
        if project_directory is None or project_directory.is_relative_to(directory):
            return False
        # Any other directory may be an installation tree, or a shared one such as /tmp.
        is_local = reference.name.startswith("{") or directory.is_relative_to(project_directory)
        return is_local or reference.usage == Usage.COPY or path.name == "*"

    def _resolve_file_set(
        self, dependency: Dependency, reference: Reference
    ) -> tuple[Dependency, list[Reference]] | None:
        """Return `dependency` as a file set, and a reference to each of its inputs."""
        parts = dependency.name.split("/")
        literal_parts = list(itertools.takewhile(lambda part: not has_wildcard(part), parts))
        prefix = "/".join(literal_parts).rstrip("/") + "/"
        pattern = "/".join(parts[len(literal_parts) :])
        if not (directory := expand_path(prefix, self.roots)):
            return None
        config_path = read_config_path(self.run_directory)
        excluded_paths = [self.run_directory.resolve(), *filter(None, [config_path])]
        file_set = FileSet(directory, pattern, excluded_paths, self.ignored_patterns)
        members = file_set.iterate_members()
        input_names = self.inputs_by_output.get(dependency.name)
        if dependency.may_be_output and input_names is not None:
            members = (member for member in members if prefix + member in input_names)
        is_copied = reference.usage == Usage.COPY
        max_count = None if pattern or is_copied else _MAX_DIRECTORY_FILE_COUNT
        names = sorted(itertools.islice(members, max_count))
        if next(members, None):
            return None
        # A file that appears in the source of a copy is an edit, not an output.
        if is_copied and names and input_names is None:
            dependency = dependency._replace(may_be_output=False)
        dependency = dependency._replace(
            digest=compute_digest(map(os.fsencode, names)) if names else ABSENT,
            file_set=file_set,
            members=frozenset(names),
        )
        return dependency, [
            Reference(prefix + name, Usage.READ_OR_WRITE, reference.search_path) for name in names
        ]

    def _is_ignored(self, name: str, path: Path | None) -> bool:
        if any((path or Path(name)).match(pattern) for pattern in self.ignored_patterns):
            return True
        is_system_file = name.startswith(("/proc/", "/sys/"))
        is_program = "/bin/" in name or name.lower().endswith(".exe")
        return is_system_file or (is_program and is_general_purpose(name))

    def _compute_memoized_digest(self, path: Path | None, signature: str) -> str:
        if path is None or signature == ABSENT or path.stat().st_size < _MIN_MEMOIZED_BYTES:
            return _compute_file_digest(path, signature)
        memo_path = self.run_directory / _MEMO_DIRECTORY / compute_digest([os.fsencode(path)])
        digests = json.loads(memo_path.read_bytes()) if memo_path.exists() else {}
        if signature not in digests:
            digests = {signature: _compute_file_digest(path, signature)}
            write_text(memo_path, json.dumps(digests))
        return str(digests[signature])


def _compute_file_digest(path: Path | None, signature: str) -> str:
    if path is None or signature == ABSENT:
        return ABSENT
    # A licensed solver may be executable but not readable; its size then stands for its content.
    return compute_digest([path if os.access(path, os.R_OK) else str(path.stat().st_size)])


def _find_nested_references(
    reference: Reference, path: Path, roots: Mapping[str, Path]
) -> Iterator[Reference]:
    """Yield the references in the file at `path`, unless it is binary."""
    with path.open("rb") as file:
        if b"\0" in file.peek(1024)[:1024]:
            return
        text = file.read(_MAX_SCANNED_BYTES).decode(errors="surrogateescape")
    directory = posixpath.dirname(reference.name) or path.parent.as_posix()
    scanner = ReferenceScanner(
        directory, is_top_level=False, roots=roots, search_path=reference.search_path
    )
    yield from scanner.scan_file(path.name, text, reference.usage)
    for module in include_imported_modules([path])[1:]:
        yield Reference(
            f"{directory}/{to_relative_path(module, path.parent.resolve())}", Usage.READ
        )
