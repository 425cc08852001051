"""Reading and writing a tree of arrays and values as an artifact.

A mapping is stored as a group, an array as a dataset, a number or string as an attribute, and a
list as a dataset of JSON text.
"""

import hashlib
import json
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from urllib.parse import unquote

import h5py
import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.artifacts.files import DamagedArtifactError, create_artifact, open_artifact
from rfann_cli.io.artifacts.packed_columns import (
    MAX_UNPACKED_COLUMNS,
    is_packed,
    open_packed,
    write_packed,
)
from rfann_cli.io.artifacts.schema import validate_tree

CHUNK_ROW_COUNT = 8192
"""The rows of a column under one checksum, so that a part of it can be read alone."""
_MIN_CHECKSUM_SIZE = 64  # a checksum takes 2 kB, so smaller arrays have none
_DIGEST_BLOCK_ROW_COUNT = 65_536
_COLUMN_GROUPS = ("columns", "scaled", "predicted")
_BULK_MEMBERS = (*_COLUMN_GROUPS, "roles", "graph")
_PROVENANCE_ATTRIBUTES = ("config", "fingerprint", "rfann_version")
Tree = Mapping[str, Any]


class ColumnData(NamedTuple):
    """A one-dimensional dataset with a `unit` attribute, and `options` if it holds text codes."""

    values: Array
    unit: str
    options: Sequence[str] = ()

    @property
    def attributes(self) -> dict[str, str]:
        return {"unit": self.unit} | ({"options": json.dumps(self.options)} if self.options else {})


def write_tree(path: Path, kind: str, tree: Tree) -> None:
    """Write `tree` atomically as an artifact of `kind`."""
    with create_artifact(path, kind) as file:
        write_group(file, tree)


def read_tree(path: Path, *kinds: str, skip: Sequence[str] = ()) -> dict[str, Any]:
    """Return the tree in an artifact of one of `kinds`, without the top-level members in `skip`."""
    with open_artifact(path, kinds, skip) as file:
        return _ArtifactTree(path, read_validated_tree(file, skip))


def read_metadata(path: Path) -> dict[str, Any]:
    """Return the tree in an artifact, without its rows or its graph."""
    return read_tree(path, skip=_BULK_MEMBERS)


def read_header(path: Path) -> dict[str, Any]:
    """Return the root attributes of an artifact."""
    with open_artifact(path, skip=None) as file:
        return _read_group(file, skip=list(file))


def compute_content_digest(path: Path) -> str:
    """Return the SHA-256 digest of an artifact's members, excluding those of its provenance."""
    digest = hashlib.sha256()

    def add_member(name: str, member: h5py.Group | h5py.Dataset) -> None:
        if name in ("input_hashes", "file_ends"):
            return
        skip = () if name else _PROVENANCE_ATTRIBUTES
        attributes = [(key, value) for key, value in member.attrs.items() if key not in skip]
        digest.update(repr([name, attributes]).encode())
        if isinstance(member, h5py.Dataset) and member.ndim:
            for start in range(0, len(member), _DIGEST_BLOCK_ROW_COUNT):
                digest.update(member[start : start + _DIGEST_BLOCK_ROW_COUNT].tobytes())
        elif isinstance(member, h5py.Dataset):
            digest.update(bytes(member[()]) if member.dtype.kind == "O" else member[()].tobytes())

    with open_artifact(path) as file:
        add_member("", file)
        file.visititems(add_member)
    return digest.hexdigest()


def escape_name(name: str) -> str:
    """Percent-encode the characters of `name` that have a meaning in an HDF5 path."""
    return "%2E" if name == "." else name.replace("%", "%25").replace("/", "%2F")


def write_group(group: h5py.Group, tree: Tree) -> None:
    """Store `tree` in `group`, omitting the values that are None."""
    for key, value in tree.items():
        name = escape_name(key)
        match value:
            case None:
                pass
            case Mapping() if key in _COLUMN_GROUPS and len(value) > MAX_UNPACKED_COLUMNS:
                _write_packed_group(group.create_group(name), value)
            case Mapping():
                write_group(group.create_group(name, track_order=True), value)
            case ColumnData(values):
                has_checksum = len(values) >= _MIN_CHECKSUM_SIZE
                chunks = (min(len(values), CHUNK_ROW_COUNT),) if has_checksum else None
                dataset = group.create_dataset(
                    name, data=values, chunks=chunks, fletcher32=has_checksum
                )
                dataset.attrs.update(value.attributes)
            case np.ndarray():
                group.create_dataset(name, data=value, fletcher32=value.size >= _MIN_CHECKSUM_SIZE)
            case list() | tuple():
                group[name] = json.dumps(value)
            case str():
                group.attrs[name] = str(value)
            case _:
                group.attrs[name] = value


def _write_packed_group(group: h5py.Group, members: Mapping[str, ColumnData | Array]) -> None:
    columns = {n: m.values if isinstance(m, ColumnData) else m for n, m in members.items()}
    attributes = {n: m.attributes if isinstance(m, ColumnData) else {} for n, m in members.items()}
    write_packed(group, columns, attributes, CHUNK_ROW_COUNT)


def read_validated_tree(file: h5py.File, skip: Container[str]) -> dict[str, Any]:
    """Return the tree in `file`, or raise ValueError if it does not match the schema."""
    tree = _read_group(file, skip)
    column_names: list[str] = []
    if "design_by" in tree:
        group = file["columns"]
        column_names = list(open_packed(group) if is_packed(group) else map(unquote, group))
    validate_tree(tree, column_names)
    return tree


def _read_group(group: h5py.Group, skip: Container[str] = ()) -> dict[str, Any]:
    if is_packed(group):
        columns = open_packed(group, preload=True)
        return {name: column.read(slice(None)) for name, column in columns.items()}
    tree = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in group.attrs.items()
    }
    for name in group:
        if name in skip:
            continue
        if isinstance(member := group[name], h5py.Group):
            tree[name] = _read_group(member)
        else:
            tree[name] = json.loads(member[()]) if member.dtype.kind == "O" else member[()]
    return {unquote(name): value for name, value in tree.items()}


class _ArtifactTree(dict[str, Any]):
    """An artifact's tree, in which looking up an absent member raises DamagedArtifactError."""

    def __init__(self, path: Path, tree: Tree) -> None:
        super().__init__(tree)
        self.path = path

    def __missing__(self, name: str) -> NoReturn:
        raise DamagedArtifactError(
            f"{self.path} is damaged: it lacks '{name}'; rerun the stage that wrote it"
        )
