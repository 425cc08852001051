"""Reading and writing a table as an artifact, whole or in blocks of rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import h5py
import numpy as np

from rfann_cli.data.options import Options
from rfann_cli.data.table import Array, Exclusion, Table
from rfann_cli.io.artifacts.files import create_artifact, open_artifact, open_for_streaming
from rfann_cli.io.artifacts.packed_columns import PackedColumn, is_packed, open_packed
from rfann_cli.io.artifacts.trees import (
    CHUNK_ROW_COUNT,
    ColumnData,
    Tree,
    escape_name,
    read_validated_tree,
    write_group,
    write_tree,
)
from rfann_cli.utils.errors import RfannError, format_suggestion

BLOCK_ROW_COUNT = 65_536
type StoredColumn = h5py.Dataset | PackedColumn


def table_to_tree(table: Table) -> Tree:
    """Return the artifact members that represent `table`."""
    exclusions = {str(index): vars(exclusion) for index, exclusion in enumerate(table.exclusions)}
    return {
        "columns": {name: _get_column_data(table, name) for name in table.columns},
        "swept": list(table.swept),
        "reference": table.reference,
        "roles": table.subsets,
        "exclusions": exclusions or None,
        "file_ends": table.file_ends or None,
    }


def write_table(path: Path, table: Table, provenance: Tree) -> None:
    """Write `table` as a data artifact, with the additional members in `provenance`."""
    write_tree(path, "data", {**table_to_tree(table), **provenance})


def read_table(path: Path, *kinds: str) -> Table:
    """Return the table in an artifact of one of `kinds`."""
    with open_artifact(path, kinds) as file:
        if "columns" not in file:
            raise RfannError(f"{path} is a {file.attrs['kind']} artifact, which holds no table")
        tree = read_validated_tree(
            file, skip=set(file) - {"swept", "roles", "exclusions", "file_ends"}
        )
        datasets, subsets = _find_column_datasets(file, preload=True), tree.get("roles")
        columns = {name: _read_rows(dataset, slice(None)) for name, dataset in datasets.items()}
        row_counts = set(map(len, columns.values()))
        if subsets is not None:
            row_counts.add(len(subsets))
        if len(row_counts) != 1:
            raise ValueError("its columns differ in length")
        return Table(
            columns,
            {name: dataset.attrs["unit"] for name, dataset in datasets.items()},
            tuple(tree["swept"]),
            tree["reference"],
            subsets,
            tuple(Exclusion(**fields) for fields in tree.get("exclusions", {}).values()),
            _read_options(columns, datasets),
            tuple((str(name), int(end)) for name, end in tree.get("file_ends", ())),
        )


def write_blocks(path: Path, kind: str, blocks: Iterable[Table], provenance: Tree) -> None:
    """Stream `blocks`, which have the same columns, into one artifact of `kind`."""
    with create_artifact(path, kind) as file:
        for block in blocks:
            if "columns" not in file:
                tree = {**provenance, **table_to_tree(block), "columns": {}, "roles": None}
                write_group(file, tree)
                _create_empty_columns(file["columns"], block)
            for name, values in block.columns.items():
                dataset = file["columns"][escape_name(name)]
                dataset.resize((len(dataset) + len(values),))
                dataset[-len(values) :] = values


def read_blocks(path: Path, names: Sequence[str] = ()) -> Iterator[Table]:
    """Stream the columns `names` (by default all) of an artifact or of any other HDF5 file."""
    with open_for_streaming(path) as file:
        datasets = _find_column_datasets(file)
        if not datasets:
            raise RfannError(f"{path} has no one-dimensional dataset to take as a column")
        names = names or list(datasets)
        for name in names:
            if name not in datasets:
                raise RfannError(
                    f"{path} has no column '{name}'; {format_suggestion(name, datasets)}"
                )
        row_counts = {datasets[name].size for name in names}
        if len(row_counts) > 1:
            raise RfannError(f"{path}: the columns {', '.join(names)} differ in length")
        units = {name: _read_unit(datasets[name].attrs) for name in names}
        for start in range(0, row_counts.pop(), BLOCK_ROW_COUNT):
            rows = slice(start, start + BLOCK_ROW_COUNT)
            columns = {name: _read_rows(datasets[name], rows, allow_text=True) for name in names}
            yield Table({}, units, options=_read_options(columns, datasets)).assign(columns)


def _get_column_data(table: Table, name: str) -> ColumnData:
    return ColumnData(table[name], table.get_unit(name), table.options.get(name, ()))


def _read_rows(dataset: StoredColumn, rows: slice, allow_text: bool = False) -> Array:
    if isinstance(dataset, PackedColumn):
        return dataset.read(rows)
    is_text = allow_text and h5py.check_string_dtype(dataset.dtype)
    return np.asarray((dataset.asstr("utf-8") if is_text else dataset.astype(float))[rows])


def _read_options(
    columns: Mapping[str, Array], datasets: Mapping[str, StoredColumn]
) -> dict[str, Options]:
    """Return the options of the text columns. Raises ValueError if a code has none."""
    options = {
        name: tuple(map(str, json.loads(datasets[name].attrs["options"])))
        for name in columns
        if "options" in datasets[name].attrs
    }
    for name, texts in options.items():
        codes = columns[name]
        if not (np.isin(codes, range(len(texts))) | np.isnan(codes)).all():
            raise ValueError(f"the column {name} has a code that is not one of its options")
    return options


def _create_empty_columns(group: h5py.Group, first_block: Table) -> None:
    """Create a resizable dataset in `group` for each column of `first_block`."""
    for name, values in first_block.columns.items():
        dataset = group.create_dataset(
            escape_name(name),
            (0,),
            values.dtype,
            maxshape=(None,),
            chunks=(min(len(first_block), CHUNK_ROW_COUNT),),
            fletcher32=True,
        )
        dataset.attrs.update(_get_column_data(first_block, name).attributes)


def _find_column_datasets(file: h5py.File, preload: bool = False) -> Mapping[str, StoredColumn]:
    """Return the 1-D datasets in the group `columns`, or at the root of a file that has none."""
    is_artifact = "rfann_version" in file.attrs
    group = file["columns"] if is_artifact or "columns" in file else file
    if not isinstance(group, h5py.Group):
        raise ValueError("columns: it is not a group")
    if is_packed(group):
        return open_packed(group, preload)
    return {
        unquote(name): member
        for name, member in group.items()
        if isinstance(member, h5py.Dataset) and member.ndim == 1
    }


def _read_unit(attributes: Mapping[str, Any]) -> str:
    """Return a dataset's `unit` attribute, or `units` as CF and NeXus name it."""
    unit = np.ravel(attributes.get("unit", attributes.get("units", "")))[0]
    return unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)
