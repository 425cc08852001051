"""Writing a command's output file without destroying a file of the user's.

The hidden file `.NAME.rfann` records the SHA-256 digest of each version of `NAME` that rfann wrote.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import atomic_write
from rfann_cli.utils.progress import log

_LEGACY_SIGNATURES = (
    rb"\W*Model .{0,500}?exported\W+by\W+rfann ",
    rb"\x08.\x12\x05rfann\x1a.0\.[123]\..*exported\W+by\W+rfann ",  # ONNX
    rb"! Predicted by ",
    rb"<!DOCTYPE html>.{0,999}: model report</title>",
    rb"(\x89PNG|<\?xml|%PDF).*Drawn by rfann report",
)
_MAX_SIGNATURE_OFFSET = 64_000_000
_REMEDY = "move it or delete it, or write to another path"


def compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _has_legacy_signature(path: Path) -> bool:
    with path.open("rb") as file:
        prefix = file.read(_MAX_SIGNATURE_OFFSET)
    return any(re.match(signature, prefix, re.DOTALL) for signature in _LEGACY_SIGNATURES)


@contextmanager
def replace_output(
    target: Path, is_legacy_output: Callable[[Path], bool] = _has_legacy_signature
) -> Iterator[Path]:
    """Yield a temporary path, then move it to `target` unless that would lose the user's data.

    Releases up to 0.3.0 recorded no digests, so their outputs may hold edits that cannot be
    detected. A `target` that satisfies `is_legacy_output` is therefore renamed to a backup.
    """
    with atomic_write(target) as temporary_path:
        yield temporary_path
        new_digest, recorded_digests = compute_digest(temporary_path), _read_digests(target)
        if _has_other_content(target, {new_digest, *recorded_digests}):
            refuse_modified_output(target)
            if not is_legacy_output(target):
                raise RfannError(f"{target} exists, and rfann has no record of it; {_REMEDY}")
            back_up_modified_output(target)
        # Appending first keeps the record valid if this process is killed or another one writes.
        if new_digest not in recorded_digests:
            with _get_record_path(target).open("a", encoding="ascii") as record:
                record.write(f"{new_digest}\n")


def write_output(target: Path, content: str | bytes) -> None:
    with replace_output(target) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def is_modified_output(path: Path) -> bool:
    """Whether rfann wrote `path` and its content has changed since."""
    recorded_digests = _read_digests(path)
    return bool(recorded_digests) and _has_other_content(path, recorded_digests)


def refuse_modified_output(path: Path) -> None:
    if is_modified_output(path):
        raise RfannError(f"{path} has been edited or damaged since rfann wrote it; {_REMEDY}")


def move_to_backup(path: Path) -> Path | None:
    """Rename `path` to an unused `NAME.N.bak`, and return that.

    Return None, and do nothing, if `path` is absent, empty or exactly as rfann wrote it.
    """
    if not _has_other_content(path, _read_digests(path)):
        return None
    source = path.resolve()
    candidates = (source.with_name(f"{source.name}.{n}.bak") for n in itertools.count(1))
    return source.rename(next(each for each in candidates if not os.path.lexists(each)))


def back_up_modified_output(path: Path) -> None:
    """Call `move_to_backup`, and log a warning if it renames `path`."""
    if backup := move_to_backup(path):
        log.warning("%s may have changed since rfann wrote it; renamed it %s", path, backup.name)


def _get_record_path(path: Path) -> Path:
    resolved = path.resolve()
    return resolved.with_name(f".{resolved.name}.rfann")


def _read_digests(path: Path) -> set[str]:
    record = _get_record_path(path)
    return set(record.read_text("ascii", "replace").split()) if record.exists() else set()


def _has_other_content(path: Path, digests: set[str]) -> bool:
    return path.is_file() and path.stat().st_size > 0 and compute_digest(path) not in digests
