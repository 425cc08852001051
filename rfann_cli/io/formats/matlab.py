"""Reading MAT-files: versions 4 to 7 through SciPy, and version 7.3, which is HDF5."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.arrays import read_arrays
from rfann_cli.io.formats.containers import check_unpacked_size, report_damage
from rfann_cli.io.formatting import format_list
from rfann_cli.io.source_file import DataBlock, SourceFile

_OBJECT_REMEDY = (
    "only MATLAB can decode tables, strings and other objects; use writetable, or "
    "s = table2struct(t, 'ToScalar', true) and save s, with cellstr in place of string"
)
_OBJECT = object()
"""Stands for an instance of a MATLAB class."""
_NUMERIC_CLASSES = (b"double", b"single", b"logical", b"int", b"uint")
_Path = tuple[str, ...]


def read_matlab(source: SourceFile) -> list[DataBlock]:
    """Return the variables, and the fields of structures, as one block."""
    from scipy.io import matlab

    if source.path.suffix.lower() == ".fig":  # a MAT-file of graphics objects
        raise source.make_error(None, "holds no data")
    with report_damage(source, "MATLAB file"), source.path.open("rb") as stream:
        if matlab.matfile_version(stream)[0] == 2:
            variables = _Hdf5Loader(source).load(stream)
        else:
            variables = matlab.loadmat(stream, simplify_cells=True, spmatrix=False)
        values_by_path = dict(_flatten_structure((), variables))
    if objects := [".".join(path) for path, each in values_by_path.items() if each is _OBJECT]:
        if len(objects) == len(values_by_path):
            raise source.make_error(None, f"cannot read {format_list(objects)}: {_OBJECT_REMEDY}")
        source.add_warning(f"skipped {format_list(objects)}: {_OBJECT_REMEDY}")
    name_counts = Counter(path[-1] for path in values_by_path)
    arrays = {
        path[-1] if name_counts[path[-1]] == 1 else "_".join(path): values
        for path, values in values_by_path.items()
        if values is not _OBJECT
    }
    return read_arrays(source, arrays, is_column_major=True)


def _flatten_structure(path: _Path, value: Any) -> Iterator[tuple[_Path, Any]]:
    """Yield each array or `_OBJECT` in `value`, with the names of the fields that lead to it."""
    from scipy.io.matlab import MatlabFunction, MatlabOpaque

    if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
        value = {name: [each.get(name) for each in value] for name in value[0]}
    if isinstance(value, Mapping):
        for name, member in value.items():
            if not name.startswith(("__", "#")):
                yield from _flatten_structure((*path, name), member)
    elif value is _OBJECT or isinstance(value, MatlabOpaque | MatlabFunction):
        yield path, _OBJECT
    else:
        yield path, _stack_cells(value)


def _stack_cells(value: Any) -> Array:
    """Return `value` as an array, which is empty if its cells differ in shape or type."""
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        cells = [_stack_cells(cell) for cell in (value if np.iterable(value) else ())]
        if len({(cell.shape, cell.dtype.kind == "U") for cell in cells}) != 1:
            return np.empty(0)
        # Matrices keep their leading axes, as in an array of size ports x ports x frequencies.
        return np.stack(cells, axis=2 if cells[0].ndim > 2 else 0)
    values = np.asarray(value)
    return np.empty(0) if values.dtype == object else values


class _Hdf5Loader:
    """Loads a version 7.3 file into the types that `loadmat` returns with `simplify_cells`."""

    def __init__(self, source: SourceFile) -> None:
        self.source, self.byte_count = source, 0

    def load(self, stream: Any) -> Any:
        import h5py

        with h5py.File(stream, "r") as file:
            return self._load_node(file)

    def _load_node(self, node: Any) -> Any:
        import h5py

        matlab_class = np.bytes_(node.attrs.get("MATLAB_class", b"struct"))
        if isinstance(node, h5py.Group):
            if matlab_class != b"struct":
                return _OBJECT
            # Other kinds of link may lead to other files.
            names = [n for n in node if isinstance(node.get(n, getlink=True), h5py.HardLink)]
            return {name: self._load_node(node[name]) for name in names if name[0] != "#"}
        if node.attrs.get("MATLAB_empty") or node.external or node.is_virtual:
            return np.empty(0)
        self.byte_count += math.prod(node.shape) * node.dtype.itemsize
        check_unpacked_size(self.source, self.byte_count)
        # HDF5 lists the axes of MATLAB's column-major arrays in reverse.
        values = np.asarray(node[()]).T
        if h5py.check_ref_dtype(node.dtype):
            return self._load_cells(node.file, values.squeeze())
        if matlab_class == b"char":
            rows = np.atleast_2d(values).astype("<u2")
            return np.array(
                [row.tobytes().decode("utf-16-le", "replace") for row in rows]
            ).squeeze()
        if not matlab_class.startswith(_NUMERIC_CLASSES):
            return _OBJECT
        if values.dtype.names:
            parts: Any = values
            values = parts["real"] + 1j * parts["imag"]
        return values.squeeze()

    def _load_cells(self, file: Any, references: Array) -> Any:
        if references.ndim:
            return [self._load_cells(file, np.asarray(each)) for each in references]
        return self._load_node(file[references.item()])
