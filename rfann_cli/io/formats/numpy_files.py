"""Reading NumPy's `.npy` and `.npz` files. Arrays of Python objects are never unpickled."""

from collections.abc import Iterator

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.formats.arrays import read_arrays
from rfann_cli.io.formats.containers import check_unpacked_size, report_damage
from rfann_cli.io.source_file import DataBlock, SourceFile


def read_npy(source: SourceFile) -> list[DataBlock]:
    """Return a structured array by its fields, and any other as the variable `data`."""
    with report_damage(source, "NumPy file"), source.path.open("rb") as stream:
        try:
            values = np.load(stream, allow_pickle=False)
        except ValueError as error:
            if not _is_pickle_error(error):
                raise
            raise source.make_error(None, _describe_pickle("its array")) from None
    return read_arrays(source, dict(_split_fields("data", values)))


def read_npz(source: SourceFile) -> list[DataBlock]:
    arrays: dict[str, Array] = {}
    with (
        report_damage(source, "NumPy file"),
        source.path.open("rb") as stream,
        np.load(stream, allow_pickle=False) as archive,
    ):
        check_unpacked_size(source, archive.zip)
        for name in archive.files:
            try:
                arrays.update(_split_fields(name, np.asarray(archive[name])))
            except ValueError as error:
                if not _is_pickle_error(error):
                    raise
                source.add_warning(f"skipped {_describe_pickle(name)}")
    if not arrays and source.warnings:
        raise source.make_error(None, _describe_pickle("each array"))
    return read_arrays(source, arrays)


def _split_fields(name: str, values: Array) -> Iterator[tuple[str, Array]]:
    if values.dtype.names is None:
        yield name, values
    for field in values.dtype.names or ():
        yield from _split_fields(field, values[field])


def _is_pickle_error(error: ValueError) -> bool:
    return "allow_pickle" in str(error)


def _describe_pickle(subject: str) -> str:
    return (
        f"{subject}: it holds pickled Python objects, which can run code when loaded; "
        "save arrays of numbers or strings, as in numpy.savez(path, w=w, gain=gain)"
    )
