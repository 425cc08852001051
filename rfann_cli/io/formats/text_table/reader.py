"""Reading a text table, either plain or in one of the vendors' dialects."""

from collections.abc import Iterable
from typing import Protocol

from rfann_cli.io.formats.raw_blocks import RawBlock, build_blocks
from rfann_cli.io.formats.text_table.dialects import (
    ade,
    b1500,
    cst,
    frequency_columns,
    pna,
    vcsv,
    wrdata,
)
from rfann_cli.io.formats.text_table.layout import detect_layout
from rfann_cli.io.formats.text_table.plain import parse_table, read_comments
from rfann_cli.io.formats.text_table.trace_numbers import remove_trace_numbers
from rfann_cli.io.source_file import DataBlock, SourceFile
from rfann_cli.utils.errors import RfannError

_HEAD_LENGTH = 200_000


class Dialect(Protocol):
    def matches(self, head: str) -> bool:
        """Return whether a text that starts with `head` is in this dialect."""

    def parse(self, source: SourceFile, text: str) -> list[RawBlock]: ...


_DIALECTS: tuple[Dialect, ...] = (cst, b1500, ade, vcsv, pna, wrdata, frequency_columns)


def read_text_table(source: SourceFile, first_chunk: str, chunks: Iterable[str]) -> list[DataBlock]:
    """Return the blocks of the text that consists of `first_chunk` and the remaining `chunks`."""
    if dialect := find_dialect(source, first_chunk):
        return build_blocks(source, dialect.parse(source, "".join([first_chunk, *chunks])))
    read_comments(source, first_chunk)
    blocks = list(parse_table(source, first_chunk, chunks))
    return build_blocks(source, remove_trace_numbers(source, blocks, is_cst=False))


def has_table(source: SourceFile, text: str) -> bool:
    """Return whether `text` has numbers under a header, without recording anything in `source`."""
    try:
        probe = SourceFile(source.path, source.options)
        return bool(find_dialect(probe, text) or detect_layout(probe, text).numeric_indices)
    except RfannError:
        return False


def find_dialect(source: SourceFile, first_chunk: str) -> Dialect | None:
    """Return the dialect of the text that starts with `first_chunk`; None for a plain table."""
    default = frequency_columns if source.options.wide else None
    head = first_chunk[: first_chunk.find("\n", _HEAD_LENGTH) + 1 or None]
    return next((dialect for dialect in _DIALECTS if dialect.matches(head)), default)
