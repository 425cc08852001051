"""CST's ASCII export: consecutive tables, each with one curve of one run."""

import re

from rfann_cli.io.formats.comments import parse_comment_parameters
from rfann_cli.io.formats.raw_blocks import RawBlock, merge_curves
from rfann_cli.io.formats.text_table.plain import parse_table, split_tables
from rfann_cli.io.formats.text_table.trace_numbers import remove_trace_numbers
from rfann_cli.io.source_file import SourceFile

_PARAMETERS = re.compile(r"(?m)^[#!] ?Parameters\s*=\s*\{.*\}")
_HEADER = re.compile(r'(?m)^[ #"]*Frequency / ')


def matches(head: str) -> bool:
    return bool(_PARAMETERS.search(head) or _HEADER.search(head))


def parse(source: SourceFile, text: str) -> list[RawBlock]:
    delimiter = _PARAMETERS if _PARAMETERS.search(text) else _HEADER
    blocks = []
    for line_number, table_text in split_tables(text, delimiter):
        variables = parse_comment_parameters(source, _PARAMETERS.findall(table_text))
        blocks += [
            block._replace(variables={**variables, **block.variables})
            for block in parse_table(source, table_text, first_line_number=line_number)
        ]
    return merge_curves(remove_trace_numbers(source, blocks, is_cst=True))
