"""The CSV of Keysight's network analyzers: a table between BEGIN and END for each channel."""

import re

from rfann_cli.io.formats.raw_blocks import RawBlock, merge_curves
from rfann_cli.io.formats.selection import select_tables
from rfann_cli.io.formats.text_table.plain import parse_table, read_comments, split_tables
from rfann_cli.io.source_file import SourceFile

_CHANNEL = re.compile(r'(?m)^"?BEGIN (CH\d+)_DATA')


def matches(head: str) -> bool:
    return "_DATA" in head and bool(_CHANNEL.search(head))


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    """Return the channels as one table if they share a sweep, and otherwise the selected one."""
    read_comments(source, text)
    channels: dict[str, list[RawBlock]] = {}
    tables = split_tables(text, _CHANNEL)
    for name, (line_number, table_text) in zip(_CHANNEL.findall(text), tables, strict=True):
        blocks = parse_table(source, table_text, first_line_number=line_number)
        channels.setdefault(name, []).extend(blocks)
    merged = merge_curves(block for blocks in channels.values() for block in blocks)
    if len(merged) == 1 and not source.options.table:
        return merged
    names = select_tables(source, channels, "channels")
    return merge_curves(block for name in names for block in channels[name])
