"""A run directory's bookkeeping: its lock, its owner, cached digests and backups."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from rfann_cli.io import artifacts
from rfann_cli.sources.run_directories import CONFIG_PATH_FILE
from rfann_cli.utils.errors import RfannError, UsageError
from rfann_cli.utils.files import to_relative_path, write_text

LEASE_HEARTBEAT_SECONDS = 1.0
LEASE_EXPIRY_SECONDS = 6.0
LEASE_TIMEOUT_SECONDS = 9.0  # long enough for the lease of a killed process to expire
_CONSUMER_BY_ARTIFACT = {"split.h5": "scaled.h5", "scaled.h5": "model.h5", "model.h5": "test.h5"}
"""For each artifact that is derived from data.h5, one that lists it in `input_hashes`."""


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` with `flock`, or with an expiring lease on a file system that has none."""
    from filelock import FileLock, SoftReadWriteLock, Timeout

    directory.mkdir(parents=True, exist_ok=True)
    path = directory / ".lock"
    with ExitStack() as stack:
        try:
            try:
                # filelock's own fallback cannot break a dead holder's lock on NFS or Lustre.
                stack.enter_context(FileLock(path, blocking=False, fallback_to_soft=False))
            except Timeout:
                raise
            except OSError:
                lease = SoftReadWriteLock(
                    path,
                    is_singleton=False,
                    heartbeat_interval=LEASE_HEARTBEAT_SECONDS,
                    stale_threshold=LEASE_EXPIRY_SECONDS,
                    poll_interval=LEASE_HEARTBEAT_SECONDS / 4,
                )
                stack.enter_context(closing(lease))
                stack.enter_context(lease.write_lock(timeout=LEASE_TIMEOUT_SECONDS))
        except Timeout as error:
            raise RfannError(
                f"{directory} is in use by another rfann process; "
                "wait for it, or choose another directory with --dir"
            ) from error
        yield


def claim_directory(directory: Path, config_path: Path) -> None:
    """Record `config_path` as the owner of `directory`, unless another existing config owns it."""
    record_path = directory / CONFIG_PATH_FILE
    owner = json.loads(record_path.read_text()) if record_path.exists() else None
    new_owner = to_relative_path(config_path.resolve(), directory.resolve())
    if owner == new_owner:
        return
    if owner and (directory / owner).exists():
        raise UsageError(
            f"{directory} is the run directory of {(directory / owner).resolve()}; "
            "rename this config, or choose another directory with --dir"
        )
    write_text(record_path, json.dumps(new_owner))


def get_cached_content_digest(path: Path) -> str:
    """Return the content digest of a run's artifact, which is recomputed only after a change."""
    status, cache_path = path.stat(), path.parent / ".digests" / path.stem
    cache_key = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
    if not (cache_path.exists() and cache_path.read_text().startswith(cache_key)):
        write_text(cache_path, cache_key + artifacts.compute_content_digest(path))
    return cache_path.read_text().removeprefix(cache_key)


def is_redundant_backup(backup: Path, replacement: Path) -> bool:
    """Return whether `backup`, an artifact with no digest record, can be deleted without loss.

    That is so if `replacement` has the same content, or if `backup` is a derived artifact whose
    digest the next stage recorded. The second test does not apply to samples or data, which a
    user may have corrected by hand before the next stage read them.
    """
    with suppress(RfannError, OSError):
        if consumer := _CONSUMER_BY_ARTIFACT.get(replacement.name):
            input_hashes = artifacts.read_metadata(replacement.with_name(consumer))["input_hashes"]
            if [replacement.name, artifacts.compute_file_digest(backup)] in input_hashes:
                return True
    with suppress(RfannError):
        return artifacts.compute_content_digest(backup) == get_cached_content_digest(replacement)
    return False
