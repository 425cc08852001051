"""Expanding files, directories and globs into a list of data files."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from rfann_cli.io.dispatch import find_reader_by_suffix
from rfann_cli.io.formats.unsupported import describe_by_suffix
from rfann_cli.io.source_file import MAX_TOTAL_BYTES
from rfann_cli.utils.errors import RfannError

_TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab")
_OTHER_SUFFIXES = (
    (".spl", ".vcsv", ".xnp"),
    (".raw", ".qraw"),
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    (".mat", ".npz", ".npy"),
)
_AUXILIARY_NAME = re.compile(r"~\$.*|.*\.op\.raw")
"""Excel's lock files, and the operating point that LTspice saves beside a sweep."""


def find_files(entries: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """Return the distinct data files of `entries`, and the other files in their directories.

    The files of each directory or glob are in natural order.
    """
    paths_by_target: dict[Path, Path] = {}
    skipped_paths = []
    for entry in entries:
        for match in _expand_glob(entry):
            paths = [match]
            if match.is_dir():
                children = _sort_naturally(p for p in match.iterdir() if not p.name.startswith("."))
                paths = _select_data_files(match, children)
                skipped_paths += sorted(set(children) - set(paths))
            for path in paths:
                paths_by_target.setdefault(path.resolve(), path)
    return list(paths_by_target.values()), skipped_paths


def check_total_size(paths: Iterable[Path]) -> None:
    byte_count = sum(path.stat().st_size for path in paths)
    if byte_count > MAX_TOTAL_BYTES:
        raise RfannError(
            f"the files hold {byte_count / 1e9:.1f} GB, and rfann reads up to "
            f"{MAX_TOTAL_BYTES / 1e9:g} GB; export fewer points"
        )


def _expand_glob(entry: Path) -> list[Path]:
    """Return `entry` if it exists, or else the files (failing that, directories) that match it."""
    if entry.exists():
        return [entry]
    if not re.search(r"[*?\[]", str(entry)):
        raise RfannError(f"{entry}: there is no such file or directory")
    # Existing directories are matched literally, even with brackets in their names.
    root = next(parent for parent in entry.parents if parent.is_dir())
    names = glob.glob(str(entry.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    if not names:
        raise RfannError(f"{entry}: no file matches")
    matches = _sort_naturally(root / name for name in names)
    return [path for path in matches if not path.is_dir()] or matches


def _select_data_files(directory: Path, children: list[Path]) -> list[Path]:
    """Return the `children` in an RF format, or else the text tables, or else another format."""
    # Beside files of an RF format, a text file is more likely a log or a list than data.
    paths = [path for path in children if find_reader_by_suffix(path.suffix)]
    candidates = [path for path in children if not _AUXILIARY_NAME.fullmatch(path.name)]
    for suffixes in (_TEXT_TABLE_SUFFIXES, *_OTHER_SUFFIXES):
        paths = paths or [path for path in candidates if path.suffix.lower() in suffixes]
    if not paths:
        for path in children:
            if message := describe_by_suffix(path.suffix):
                raise RfannError(f"{path}: {message}")
        raise RfannError(
            f"{directory}: holds no data files; for subdirectories write {directory}/*/*.s2p"
        )
    return paths


def _sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Return `paths` sorted with numbers compared by value, so that run2 precedes run10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(20), str(path)))
