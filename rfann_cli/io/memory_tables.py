"""Data that is in memory: mappings of arrays, DataFrames and scikit-rf Networks.

Each object is read like one file, so headings, units and the options of `data:` mean the same.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, PlainSerializer

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.options import is_text
from rfann_cli.data.table import Array
from rfann_cli.io.formats.comments import parse_parameters
from rfann_cli.io.formats.raw_blocks import RawBlock, build_blocks
from rfann_cli.io.formatting import format_list
from rfann_cli.io.labels import LabeledColumn, parse_complex_label, parse_label
from rfann_cli.io.networks import renormalize_matrices
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.source_file import DataBlock, ParsedFile, SourceFile
from rfann_cli.io.value_parsing import Quantity, parse_value
from rfann_cli.rf.conversions import WaveDefinition
from rfann_cli.rf.ports import from_matrices

_SECTION_KEYS = {"files", "manifest", "tables", "test_tables"}
"""A mapping with one of these is a `data:` section, and not columns."""
_MISSING_CELLS = ("None", "nan", "<NA>")


@dataclass(frozen=True, eq=False)
class MemoryTable:
    """The content of one object, without the library that it came from."""

    arrays: Mapping[str, Array]
    """By heading. An array without headings has the key ""."""
    parameters: Mapping[str, float | str] = field(default_factory=dict)
    """A Network's `params`."""
    impedances: Array | None = None
    """A Network's port impedances, as (frequencies, ports)."""
    waves: WaveDefinition = "power"

    def compute_digest(self) -> str:
        """Return the digest of the content, which stands for it in a stage's fingerprint."""
        digest = hashlib.sha256(repr([self.parameters, self.waves]).encode())
        for name, values in [*self.arrays.items(), ("", self.impedances)]:
            if values is not None:
                digest.update(repr([name, values.dtype.str, values.shape]).encode())
                digest.update(values.tobytes())
        return digest.hexdigest()


def is_in_memory(data: Any) -> bool:
    """Return whether `data` holds values, as opposed to file names or a `data:` section."""
    if isinstance(data, Mapping):
        return not _SECTION_KEYS & data.keys() and any(map(is_in_memory, data.values()))
    if isinstance(data, list | tuple):
        return bool(data) and (isinstance(data[0], int | float | complex) or is_in_memory(data[0]))
    is_table = _is_network(data) or any(
        hasattr(data, name) for name in ("__array__", "__arrow_c_stream__", "ntwk_set")
    )
    return is_table or isinstance(data, MemoryTable | range)


def _is_network(data: Any) -> bool:
    return hasattr(type(data), "write_touchstone")


def _convert_objects(data: Any) -> Iterator[MemoryTable]:
    """Yield a table for `data`, or for each item of a collection."""
    if isinstance(data, MemoryTable):
        yield data
    elif hasattr(data, "ntwk_set"):
        yield from _convert_objects(data.ntwk_set)
    elif isinstance(data, list | tuple | Iterator):
        for item in data:
            yield from _convert_objects(item)
    elif isinstance(data, Mapping) and data and all(map(_is_network, data.values())):
        yield from map(_convert_network, data.values())
    elif _is_network(data):
        yield _convert_network(data)
    else:
        arrays: dict[str, Array] = {}
        for name, values in _iterate_columns(data):
            if str(name) in arrays:
                raise ValueError(f"two columns are named {name}; rename one")
            arrays[str(name)] = _to_array(str(name), values)
        yield MemoryTable(arrays)


def _iterate_columns(data: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(data, np.ndarray):
        return [(name, data[name]) for name in data.dtype.names or ()] or [("", data)]
    if hasattr(data, "reset_index") and hasattr(data, "columns"):  # pandas
        levels = [name for name in data.index.names if name and name not in data.columns]
        return list(data.reset_index(levels).items())
    if isinstance(data, Mapping):
        return data.items()
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow

        table = pyarrow.table(data)
        return zip(table.column_names, table.columns, strict=True)
    raise ValueError(
        "expected a dictionary of arrays, a DataFrame, a scikit-rf Network or a list of those, "
        f"not {type(data).__name__}"
    )


def _to_array(name: str, values: Any) -> Array:
    """Return `values` as float64, complex128 or text. Missing and masked numbers become NaN."""
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length; pass a list of tables") from None
    if array.dtype.kind in "biufcO" and not is_text(array):
        for dtype in [complex] if array.dtype.kind == "c" else [float, complex]:
            with suppress(TypeError, ValueError):
                return np.asarray(np.ma.filled(array.astype(dtype), np.nan))
    cells = array.ravel().tolist()
    texts = ["" if repr(cell) in _MISSING_CELLS else str(cell) for cell in cells]
    return np.array(texts, str).reshape(array.shape)


def _convert_network(network: Any) -> MemoryTable:
    if not len(network.f):
        raise ValueError("a Network has no frequencies")
    if (network.port_modes != "S").any():
        raise ValueError("a Network is in mixed mode; convert it with gmm2se, and set `pairs`")
    parameters: dict[str, float | str] = {}
    for name, value in (network.params or {}).items():
        is_number = np.size(value) == 1 and np.asarray(value).dtype.kind in "biuf"
        parameters[str(name)] = float(np.asarray(value).item()) if is_number else str(value)
    waves: Any = "travelling" if network.s_def == "traveling" else network.s_def
    arrays = {f"{FREQUENCY} [Hz]": np.array(network.f, float), "S": np.array(network.s, complex)}
    return MemoryTable(arrays, parameters, np.real_if_close(network.z0), waves)


MemoryTables = Annotated[
    tuple[Annotated[InstanceOf[MemoryTable], PlainSerializer(MemoryTable.compute_digest)], ...],
    BeforeValidator(lambda data: tuple(_convert_objects(data))),
    Field(exclude_if=lambda tables: not tables),
]


def parse_tables(
    key: str, tables: Sequence[MemoryTable], options: ReadOptions, used_columns: Collection[str]
) -> list[ParsedFile]:
    """Parse `tables`, in order of their parameters as for files. Messages call them `key`."""
    files = []
    for index, table in sorted(enumerate(tables), key=lambda item: _get_sort_key(item[1])):
        name = f"{key}[{index}]" if len(tables) > 1 else key
        source = SourceFile(Path(name), options, used_columns, row_noun="row")
        with np.errstate(all="ignore"):
            blocks = _read_blocks(source, table)
        source.row_count = sum(len(block.table) for block in blocks)
        files.append(ParsedFile(source, blocks))
    return files


def _get_sort_key(table: MemoryTable) -> list[tuple[bool, float | str]]:
    return [(isinstance(value, str), value) for value in table.parameters.values()]


def _read_blocks(source: SourceFile, table: MemoryTable) -> list[DataBlock]:
    arrays = dict(table.arrays)
    if "" in arrays:
        matrix, names = arrays.pop(""), source.options.columns
        if matrix.ndim != 2 or matrix.shape[1] != len(names):
            raise source.make_error(
                None,
                f"an array of shape {matrix.shape} needs one name for each column under "
                f"data.columns, which has {len(names)}; or pass a dictionary of arrays",
            )
        arrays = dict(zip(names, matrix.T, strict=True))
    if table.impedances is not None:
        assignments = [(name, str(value)) for name, value in table.parameters.items()]
        source.parameters = parse_parameters(source, assignments, keep_text=True)
        arrays["S"] = renormalize_matrices(source, arrays["S"], table.impedances, table.waves)
        source.set_file_reference(source.options.reference)
    columns = [
        _label_column(source, name, values)
        for name, values in _broadcast_columns(source, arrays).items()
    ]
    return build_blocks(source, [RawBlock(0, columns, 1 + np.arange(len(columns[0][1])), {})])


def _broadcast_columns(source: SourceFile, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return flat columns, with S, Y or Z of shape (..., ports, ports) split into its entries.

    One array must have the whole shape: (n, 1) beside (n,) is a mistake, and not a grid.
    """
    columns: dict[str, Array] = {}
    for name, values in arrays.items():
        if name in ("S", "Y", "Z") and values.ndim > 2 and values.shape[-1] == values.shape[-2]:
            source.check_port_count(None, values.shape[-1])
            entries = from_matrices(values.reshape(-1, *values.shape[-2:]).astype(complex), name)
            columns |= {entry: each.reshape(values.shape[:-2]) for entry, each in entries.items()}
        else:
            columns[name] = values
    if not columns or not all(values.size for values in columns.values()):
        raise source.make_error(None, "holds no data")
    shape = max(columns.values(), key=lambda values: (values.size, values.ndim)).shape
    try:
        return {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
    except ValueError:
        shapes = format_list(f"{name} {values.shape}" for name, values in arrays.items())
        raise source.make_error(
            None, f"each array must broadcast to the shape of the largest, but they are {shapes}"
        ) from None


def _label_column(source: SourceFile, name: str, values: Array) -> LabeledColumn:
    """Return the labeled `values`. As in a file, a text such as `1.5 mm` is a number."""
    if np.iscomplexobj(values):
        return parse_complex_label(name), values
    label = parse_label(name)
    if not is_text(values) or name in source.options.text:
        return label, values
    texts, indices = np.unique(values, return_inverse=True)
    quantities = [parse_value(text) if text else Quantity(np.nan) for text in texts.tolist()]
    numbers = [quantity.value for quantity in quantities if quantity is not None]
    units = {each.unit for text, each in zip(texts, quantities, strict=True) if text and each}
    if len(numbers) < len(texts) or len(units) > 1:
        return label, values
    return label._replace(unit=next(iter(units), None) or label.unit), np.array(numbers)[indices]
