"""Creating an artifact's file atomically, and opening one only if it is safe to read."""

import math
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from rfann_cli import __version__
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.outputs import replace_output

FORMAT_VERSION = 1
MAX_EXPANSION_BYTES = 1_000_000_000
"""The amount by which the values of a file that is read whole may exceed the file's size."""
_MAX_COMPRESSION_RATIO = 1100  # gzip reaches 1,032 on a constant
_COMMAND_BY_KIND = {
    "samples": "sample",
    "data": "generate",
    "split": "split",
    "scaled": "scale",
    "model": "train",
    "test": "test",
    "predictions": "predict",
}


class DamagedArtifactError(RfannError):
    """An HDF5 file that is truncated or corrupt, or whose members do not match the schema."""


def is_same_kind(first: str, second: str) -> bool:
    """`split` and `scale` run in either order, so one path may hold either artifact."""
    return first == second or {first, second} == {"split", "scaled"}


@contextmanager
def create_artifact(path: Path, kind: str) -> Iterator[h5py.File]:
    """Yield a new artifact of `kind`, which replaces `path` when the block exits normally."""

    def is_artifact_of_same_kind(existing_path: Path) -> bool:
        try:
            with open_artifact(existing_path, skip=None) as file:
                return is_same_kind(file.attrs["kind"], kind)
        except RfannError:
            return False

    # Through a Python file, a full disk is a plain OSError; HDF5's own driver fails on closing.
    with (
        replace_output(path, is_artifact_of_same_kind) as temporary_path,
        temporary_path.open("w+b") as stream,
        h5py.File(stream, "w", track_order=True, rdcc_nbytes=0) as file,
    ):
        file.attrs.update(kind=kind, format_version=FORMAT_VERSION, rfann_version=__version__)
        yield file


@contextmanager
def open_artifact(
    path: Path, kinds: Sequence[str] = (), skip: Container[str] | None = ()
) -> Iterator[h5py.File]:
    """Open an artifact that is small enough to be read whole, and is of one of `kinds` if any.

    The members of the top-level groups in `skip` are not checked, so the caller must not open
    them. `None` skips every group.
    """
    with _open_hdf5(path, kinds) as file:
        max_byte_count = path.stat().st_size + MAX_EXPANSION_BYTES
        _check_datasets(path, file, max_byte_count, set(file) if skip is None else skip)
        _check_header(path, file, kinds)
        yield file


@contextmanager
def open_for_streaming(path: Path) -> Iterator[h5py.File]:
    """Open an HDF5 file of any size, provided that it can hold the values that it declares."""
    with _open_hdf5(path) as file:
        max_byte_count = path.stat().st_size * _MAX_COMPRESSION_RATIO + MAX_EXPANSION_BYTES
        _check_datasets(path, file, max_byte_count)
        yield file


@contextmanager
def _open_hdf5(path: Path, kinds: Sequence[str] = ()) -> Iterator[h5py.File]:
    """Open `path`, and convert any error in reading it to DamagedArtifactError."""
    path.open("rb").close()  # OSError describes a missing or unreadable file better than HDF5 does
    if not h5py.is_hdf5(path):
        raise RfannError(f"{path} is not an HDF5 file, so rfann did not write it")
    try:
        # Through a Python file HDF5 takes no lock, which network file systems may refuse, and
        # does not require the locking flags with which this process may already have `path` open.
        with path.open("rb") as stream, h5py.File(stream, "r", rdcc_nbytes=0) as file:
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        command = _COMMAND_BY_KIND.get(path.stem) or (_COMMAND_BY_KIND[kinds[0]] if kinds else None)
        writer = f"`rfann {command}`" if command else "the stage that wrote it"
        remedy = f"move it away, and rerun {writer}"  # an intact header would count as up to date
        raise DamagedArtifactError(f"{path} is truncated or damaged ({error}); {remedy}") from error


def _list_links(path: Path, group: h5py.h5g.GroupID, prefix: bytes, recursive: bool) -> list[bytes]:
    """Return the names in `group`. Any link but a hard one could lead to another file."""
    link_types: dict[bytes, int] = {}
    traverse = group.links.visit if recursive else group.links.iterate
    traverse(lambda name, info: link_types.update({prefix + name: info.type}), info=True)
    for name, link_type in link_types.items():
        if link_type != h5py.h5l.TYPE_HARD:
            raise _create_link_error(path, name)
    return list(link_types)


def _create_link_error(path: Path, name: bytes) -> RfannError:
    member = name.decode(errors="replace")
    return RfannError(f"{path}: '{member}' is a link to other data; store the values themselves")


def _iterate_members(
    path: Path, file: h5py.File, skip: Container[str]
) -> Iterator[tuple[bytes, Any]]:
    """Yield each name and low-level identifier, which costs a third as much as an h5py object."""
    for name in _list_links(path, file["/"].id, b"", recursive=False):
        yield name, (member := h5py.h5o.open(file.id, name))
        if isinstance(member, h5py.h5g.GroupID) and name.decode() not in skip:
            for nested_name in _list_links(path, member, name + b"/", recursive=True):
                yield nested_name, h5py.h5o.open(file.id, nested_name)


def _check_datasets(
    path: Path, file: h5py.File, max_byte_count: int, skip: Container[str] = ()
) -> None:
    """Raise if a dataset is stored in another file, or if together they exceed `max_byte_count`."""
    byte_count = 0
    for name, member in _iterate_members(path, file, skip):
        if isinstance(member, h5py.h5d.DatasetID):
            storage = member.get_create_plist()
            if storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL:
                raise _create_link_error(path, name)
            byte_count += math.prod(member.shape or ()) * member.get_type().get_size()
    if byte_count > max_byte_count:
        raise RfannError(
            f"{path} declares {byte_count / 1e9:,.1f} GB of values, past the limit of "
            f"{max_byte_count / 1e9:,.1f} GB for a file of its size; store them all, uncompressed"
        )


def _check_header(path: Path, file: h5py.File, kinds: Sequence[str]) -> None:
    """Raise unless `file` is an artifact in a supported format, and of one of `kinds` if any."""
    if not {"kind", "format_version"} <= set(file.attrs):
        raise RfannError(f"{path} is an HDF5 file, but not one that rfann wrote")
    if (version := file.attrs["format_version"]) > FORMAT_VERSION:
        raise RfannError(f"{path} has format version {version}, from a newer rfann; upgrade rfann")
    if kinds and (kind := file.attrs["kind"]) not in kinds:
        command = _COMMAND_BY_KIND[kinds[0]]
        raise RfannError(
            f"{path} is a {kind} artifact, but the output of `rfann {command}` is required"
        )
