"""Reading one file: detecting its format, and calling that format's reader."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.io.decoding import read_text_chunks
from rfann_cli.io.formats import csv_stream, qucs, spl, touchstone, unsupported
from rfann_cli.io.formats.citi import read_citi
from rfann_cli.io.formats.hdf5 import read_hdf5
from rfann_cli.io.formats.matlab import read_matlab
from rfann_cli.io.formats.mdif import read_mdif
from rfann_cli.io.formats.mdm import read_mdm
from rfann_cli.io.formats.numpy_files import read_npy, read_npz
from rfann_cli.io.formats.spice_raw import read_spice_raw
from rfann_cli.io.formats.text_table.reader import find_dialect, read_text_table
from rfann_cli.io.formats.touchstone import read_touchstone
from rfann_cli.io.formats.workbook import read_workbook
from rfann_cli.io.joining import join_files
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.source_file import DataBlock, ParsedFile, SourceFile
from rfann_cli.utils.errors import RfannError, format_suggestion
from rfann_cli.utils.files import HDF5_SUFFIXES
from rfann_cli.utils.progress import log

Reader = Callable[[SourceFile, str], list[DataBlock]]
_READERS_BY_SUFFIX: dict[str, Reader] = {
    ".ts": read_touchstone,
    ".snp": read_touchstone,
    ".mdm": read_mdm,
    ".mdf": read_mdif,
    ".mdif": read_mdif,
    ".cti": read_citi,
    ".citi": read_citi,
}
_OPTION = r"([kmg]?hz|[syzhg]|ri|ma|db|r[ \t]+[\d.]+)"
_READERS_BY_SIGNATURE: dict[str, Reader] = {
    r"BEGIN_HEADER\s": read_mdm,
    r"CITIFILE\s": read_citi,
    qucs.SIGNATURE: qucs.read_qucs,
    spl.SIGNATURE: spl.read_spl,
    r"VAR<>": read_mdif,
    r"BEGIN[ \t]+\S+[ \t]*\n(?:[ \t]*(?:[#!].*)?\n){0,20}[ \t]*%": read_mdif,
    rf"\[Version\]|#[ \t]*[kmg]?hz([ \t]+{_OPTION}){{2,4}}[ \t]*(!|$)": read_touchstone,
}
_SIGNATURE_SEARCH_LENGTH = 20_000
BinaryReader = Callable[[SourceFile], list[DataBlock]]
_BINARY_READERS: dict[bytes, BinaryReader] = {
    rb"\x93NUMPY": read_npy,
    rb"PK\x03\x04.{26}[^\0]{1,999}?\.npy": read_npz,
    rb"MATLAB \d\.\d MAT-file": read_matlab,
    rb"(?:\xef\xbb\xbf)?Title:.*?\nPlotname:|(?:\xff\xfe)?T\0i\0t\0l\0e\0:\0": read_spice_raw,
    rb"\xd0\xcf\x11\xe0": read_workbook,
    rb"PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetype)": read_workbook,
}
"""By a regular expression for the start of the file."""
_BINARY_READERS_BY_SUFFIX: dict[str, BinaryReader] = {
    ".mat": read_matlab,  # version 4 has no signature
    ".npz": read_npz,
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), read_workbook),
}


def read_file(path: Path, options: ReadOptions | None = None) -> Table:
    """Return a file of any supported format as a table in SI units. Logs nothing."""
    return join_files([parse_file(SourceFile(path, options or ReadOptions()))])


def read_columns(path: Path, names: Sequence[str], options: ReadOptions) -> Iterator[Table]:
    """Yield the columns `names` in SI units, in blocks of rows. Only a plain table is streamed.

    Each block's `units` has only the columns whose unit the file itself states.
    """
    source = SourceFile(path, options, names)
    if _is_plain_table(source):
        yield from csv_stream.read_blocks(path, names, options)
        return
    table = join_files([parse_file(source)])
    for message in source.warnings:
        log.warning("%s: %s", path, message)
    spellings = {name.lower(): name for name in table.columns} | {n: n for n in table.columns}
    columns, units = {}, {}
    for name in names:
        if not (spelling := spellings.get(name) or spellings.get(name.lower())):
            suggestion = format_suggestion(name, table.columns)
            raise source.make_error(None, f"there is no column {name}; {suggestion}")
        is_text = spelling in table.options
        if is_text != (name in options.text):
            raise source.make_error(None, f"{name} must hold {'numbers' if is_text else 'text'}")
        columns[name] = table.get_text(spelling) if is_text else table[spelling]
        if spelling in table.units:
            units[name] = table.units[spelling]
    yield Table({}, units).assign(columns)


def parse_file(source: SourceFile) -> ParsedFile:
    """Return the blocks of `source`, and record its parameters and diagnostics in it."""
    # Floating-point errors give non-finite values, which the readers report with their line.
    with np.errstate(all="ignore"):
        blocks = _read_blocks(source)
    source.row_count = sum(len(block.table) for block in blocks)
    if not source.row_count and not source.dropped_lines:
        raise source.make_error(None, "holds no data")
    return ParsedFile(source, blocks)


def find_reader_by_suffix(suffix: str) -> Reader | None:
    """Return the reader of the RF format that the file `suffix` identifies, if any."""
    if touchstone.SUFFIX.fullmatch(suffix):
        return read_touchstone
    return _READERS_BY_SUFFIX.get(suffix.lower())


def _read_blocks(source: SourceFile) -> list[DataBlock]:
    try:
        if binary_reader := _find_binary_reader(source):
            return binary_reader(source)
        chunks = read_text_chunks(source)
        first_chunk = next(chunks, "")
        if reader := _find_text_reader(source, first_chunk):
            return reader(source, "".join([first_chunk, *chunks]))
        return read_text_table(source, first_chunk, chunks)
    except RfannError as error:
        if message := unsupported.describe_by_suffix(source.path.suffix):
            raise source.make_error(None, message) from error
        raise


def _is_plain_table(source: SourceFile) -> bool:
    if not source.path.is_file():
        return True  # a pipe can be read only once
    if unsupported.describe_by_suffix(source.path.suffix) or _find_binary_reader(source):
        return False
    with closing(read_text_chunks(source)) as chunks:
        first_chunk = next(chunks, "")
    return not (_find_text_reader(source, first_chunk) or find_dialect(source, first_chunk))


def _find_binary_reader(source: SourceFile) -> BinaryReader | None:
    """Return the reader of a file that is not plain text. Raises if its format is not read."""
    suffix = source.path.suffix.lower()
    if suffix in HDF5_SUFFIXES:
        return read_hdf5
    head = b""
    # The text reader reports a file that cannot be opened, and needs all of a pipe.
    if source.path.is_file():
        with suppress(OSError), source.path.open("rb") as stream:
            head = stream.read(_SIGNATURE_SEARCH_LENGTH)
    for signature, reader in _BINARY_READERS.items():
        if re.match(signature, head, re.DOTALL):
            return reader
    if message := unsupported.describe_by_signature(head):
        raise source.make_error(None, message)
    return _BINARY_READERS_BY_SUFFIX.get(suffix) if b"\0" in head else None


def _find_text_reader(source: SourceFile, text: str) -> Reader | None:
    if reader := find_reader_by_suffix(source.path.suffix):
        return reader
    for signature, reader in _READERS_BY_SIGNATURE.items():
        if re.search(rf"(?im)^[ \t]*(?:{signature})", text[:_SIGNATURE_SEARCH_LENGTH]):
            return reader
    return None
