"""File sets: the files that a glob pattern matches, or that a directory holds."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rfann_cli.sources.run_directories import CONFIG_PATH_FILE

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_IGNORED_PATTERNS = (".git", ".hg", ".svn", "__pycache__", ".DS_Store", ".*.sw?", "*~", "*.log")
_MARKER_FILES = (CONFIG_PATH_FILE, "pyvenv.cfg", "conda-meta")
"""A directory with one of these is a run directory or a Python environment."""


def has_wildcard(name: str) -> bool:
    return bool(_WILDCARD.search(name))


@dataclass(frozen=True)
class FileSet:
    """The non-empty files that `pattern` matches, and those in the directories that it matches."""

    directory: Path
    pattern: str
    """Relative to `directory`; empty for the whole directory."""
    excluded_paths: Sequence[Path]
    """Resolved paths of files and directories that are never members."""
    ignored_patterns: Sequence[str]

    def iterate_members(self) -> Iterator[str]:
        """Yield the path of each member relative to `directory`, in arbitrary order."""
        # Unlike Path.glob, this omits hidden files, as a shell does.
        queue = glob.glob(self.pattern, root_dir=self.directory) if self.pattern else [""]  # noqa: PTH207
        visited_directories: set[Path] = set()  # symbolic links may form a cycle
        for name in queue:  # grows during the loop
            path = self.directory / name
            if not os.access(path, os.R_OK) or self._is_excluded(path):
                continue
            if path.is_file() and path.stat().st_size:
                yield name.replace(os.sep, "/")
            elif path.is_dir() and path.resolve() not in visited_directories:
                visited_directories.add(path.resolve())
                queue += sorted(str(Path(name, child.name)) for child in path.iterdir())

    def _is_excluded(self, path: Path) -> bool:
        return (
            any(map(path.match, (*_IGNORED_PATTERNS, *self.ignored_patterns)))
            or any(map(path.resolve().is_relative_to, self.excluded_paths))
            or any((path / marker).exists() for marker in _MARKER_FILES)
        )
