"""Classifying the lines of a text table, and splitting them into cells."""

import csv
import re
from collections.abc import Iterator

from rfann_cli.io.value_parsing import parse_assignments

WHITESPACE = " "
"""As a separator, any run of whitespace."""
MULTIPLE_SPACES = "  "
"""As a separator, two or more spaces; single ones then belong to a cell, as in `1.0 GHz`."""
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE, MULTIPLE_SPACES)
_HEADING = re.compile(r"\"([^\"]*)\"|(\S+(?: / \S+| \[[^\[\]]*\]| \([^()]*\)\S*){0,2})")
_COMMENT = re.compile(r"\s*(\"?[#!%]|//|```|\"?(BEGIN|END)\b[ \w]*[\",;\s]*$)|[-=_+|:,;\s\"]*$")
_ASSIGNMENT_DECORATION = re.compile(r'^[\s#!%/]*(Step Information:)?|\((Run|Step): \d+/\d+\)|"')
_SPREADSHEET_ERROR = re.compile(r"\s*\"?#(N/A|[A-Z/0]+[!?])")
_UNCLOSED_QUOTE = re.compile(r'(?m)^[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"[^"\n]*+$')
_QUOTED_ROW = re.compile(r'(?m)^(?:[^"\n]*+(?<![^,;\t\n"])"[^"]{0,2000}+")++[^"\n]*+$')


def is_comment(line: str) -> bool:
    """Return whether `line` is a comment, blank, a horizontal rule or a list of assignments."""
    is_match = _COMMENT.match(line) or parse_assignment_line(line)
    return bool(is_match) and not _SPREADSHEET_ERROR.match(line)


def parse_assignment_line(line: str) -> list[tuple[str, str]]:
    """Return the (name, value) pairs of a line such as `# w = 1 mm`, or of an LTspice step."""
    if "Step Information:" in line:
        line = re.sub(r"(?<=\d)K\b", "k", line)  # SPICE has no kelvin suffix
    return parse_assignments(_ASSIGNMENT_DECORATION.sub("", line)) if "=" in line else []


def join_multiline_cells(text: str) -> str:
    """Move line breaks in quoted cells to the end of their row, which preserves line numbers."""
    if '"' not in text or not _UNCLOSED_QUOTE.search(text):
        return text
    return _QUOTED_ROW.sub(lambda row: row[0].replace("\n", " ") + "\n" * row[0].count("\n"), text)


def split_cells(line: str, separator: str) -> list[str]:
    if separator == MULTIPLE_SPACES:
        return [cell.strip('"') for cell in re.split(r"\s{2,}", line.strip())]
    if '"' not in line:
        return line.split(None if separator == WHITESPACE else separator)
    try:
        normalized = line.replace("\t", " ").strip() if separator == WHITESPACE else line
        return next(csv.reader([normalized], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def split_rows(
    text: str, separator: str, first_line_number: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each line that is not blank."""
    blank_characters = f'{separator} \t"'
    for line_number, line in enumerate(text.split("\n"), first_line_number):
        if line.strip(blank_characters):
            yield line_number, split_cells(line, separator)


def split_headings(line: str, separator: str) -> list[str]:
    """Split a header, which may be a comment, and may leave `S(1,1)` or `Freq [GHz]` unquoted."""
    line = re.sub(r"^\s*[#!%]+ *", "", line)
    if separator == WHITESPACE:
        return [quoted or unquoted for quoted, unquoted in _HEADING.findall(line)]
    if separator == "," and '"' not in line:
        return re.split(r",(?![\w:]{1,9}[)\]])", line)
    return split_cells(line, separator)
