"""Atomic file writes, and paths that are the same on every system."""

import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rfann_cli.utils.errors import RfannError, UsageError

HDF5_SUFFIXES = (".h5", ".hdf5")
_SHARING_ERRORS = (5, 32)
"""The codes with which Windows refuses to rename or replace a file that is open."""
_RETRY_DELAYS = (0.01, 0.05, 0.25, 1, 2)  # in seconds


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a temporary path in the directory of `target`; then sync it and rename it `target`."""
    _require_replaceable(target)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no `target` yet, or no modes on this file system
            shutil.copymode(target, temporary_path)
        _replace_file(temporary_path, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            error.filename = str(target)
        raise
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _replace_file(source: Path, target: Path) -> None:
    """Rename `source`. This retries, since a virus scanner opens each new file for a moment."""
    for delay in (0, *_RETRY_DELAYS):
        time.sleep(delay)
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _SHARING_ERRORS:
                raise
    raise RfannError(f"{target} cannot be replaced; close the program that has it open")


def _require_replaceable(target: Path) -> None:
    """A rename would replace a device or pipe, and would ignore write protection."""
    if target.exists() and not target.is_file():
        raise UsageError(f"{target} is not a regular file; name a file to write")
    if target.exists() and not target.stat().st_mode & 0o222:
        raise UsageError(f"{target} is write-protected; move it, or write to another file")


def remove_temporary_files(target: Path) -> None:
    """Delete the temporary files of `atomic_write` calls on `target` that were killed."""
    for temporary_path in target.parent.glob(f".{glob.escape(target.name)}.????????.part"):
        temporary_path.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Write `text` to `target` atomically, as UTF-8."""
    with atomic_write(target) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def to_relative_path(path: Path, start: Path) -> str:
    """Return `path` relative to the directory `start`, with slashes; absolute on another drive."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return path.absolute().as_posix()
