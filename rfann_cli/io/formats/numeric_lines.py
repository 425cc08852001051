"""Lines of space-separated numbers, as in Touchstone, MDM, MDIF and CITI files."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import NUMBER_PATTERN

FLOAT_TOKEN = re.compile(rf"{NUMBER_PATTERN}|[-+]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_MIN_ARROW_LENGTH = 20_000
"""The text length from which Arrow's faster parser is used."""


class ParsedLines(NamedTuple):
    values: Array
    """The numbers of all lines, as one flat array."""
    value_counts: Array
    """The number of values on each line."""
    line_numbers: Array

    def split(self, line_count: int) -> tuple[ParsedLines, ParsedLines]:
        """Return the first `line_count` lines, and the remaining ones."""
        values, counts, lines = self
        value_count = int(counts[:line_count].sum())
        return (
            ParsedLines(values[:value_count], counts[:line_count], lines[:line_count]),
            ParsedLines(values[value_count:], counts[line_count:], lines[line_count:]),
        )

    def to_records(
        self, source: SourceFile, width: int, allow_wrapping: bool = False
    ) -> tuple[Array, Array]:
        """Return a (records, `width`) array, and the line number at which each record starts.

        A record starts on a new line. With `allow_wrapping`, it may continue on further lines.
        """
        ends = np.cumsum(self.value_counts)
        starts = ends - self.value_counts
        is_record_start = starts % width == 0
        if allow_wrapping:
            is_invalid = starts // width != (ends - 1) // width
        else:
            is_invalid = self.value_counts != width
        is_invalid[-1:] |= ends[-1:] % width != 0
        if is_invalid.any():
            invalid_index = int(is_invalid.argmax())
            start_index = int(np.flatnonzero(is_record_start[: invalid_index + 1])[-1])
            actual_count = ends[invalid_index] - starts[start_index]
            raise source.make_error(
                self.line_numbers[start_index], f"{width} numbers expected, {actual_count} found"
            )
        return self.values.reshape(-1, width), self.line_numbers[is_record_start]


@dataclass
class NumericLines:
    """Unparsed lines that should hold only numbers. The last text may span many lines."""

    texts: list[str] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)

    def append(self, line_number: int, text: str) -> None:
        self.line_numbers.append(line_number)
        self.texts.append(text)

    def parse(self, source: SourceFile) -> ParsedLines:
        """Return the numbers of the non-empty lines."""
        values, value_counts = self._parse_values(source)
        last_text_offsets = np.arange(len(value_counts) - len(self.line_numbers) + 1)
        line_numbers = np.concatenate(
            [np.array(self.line_numbers[:-1], int), self.line_numbers[-1] + last_text_offsets]
        )
        has_values = value_counts > 0
        return ParsedLines(values, value_counts[has_values], line_numbers[has_values])

    def _parse_values(self, source: SourceFile) -> tuple[Array, Array]:
        joined_text = "\n".join(self.texts)
        if len(joined_text) >= _MIN_ARROW_LENGTH:
            from rfann_cli.io import arrow

            # The parser below accepts more notations, and reports the line of an error.
            with suppress(ValueError):
                return arrow.parse_numbers(joined_text)
        rows = [
            parse_floats(source, line_number, line)
            for first_line_number, text in zip(self.line_numbers, self.texts, strict=True)
            for line_number, line in enumerate(text.split("\n"), first_line_number)
        ]
        return np.array(list(chain.from_iterable(rows))), np.array(list(map(len, rows)), int)


def parse_floats(source: SourceFile, line_number: int, text: str) -> list[float]:
    """Return the space-separated numbers in `text`. Fortran's exponent, as in 1D3, is accepted."""
    # Python's float() would also accept 1_000.
    if text.isascii() and "_" not in text:
        with suppress(ValueError):
            return list(map(float, text.split()))
    tokens = [re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", token) for token in text.split()]
    for token in tokens:
        if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", token):
            raise source.make_error(
                line_number, f"'{token}' has a decimal comma; export with decimal points"
            )
        if not FLOAT_TOKEN.fullmatch(token):
            raise source.make_error(line_number, f"{token[:40]!r} is not a number")
    return list(map(float, tokens))


def parse_count(source: SourceFile, line_number: int, text: str) -> int:
    """Return the non-negative integer in `text`."""
    if not re.fullmatch(r"[0-9]{1,12}", text.strip()):
        raise source.make_error(line_number, f"an integer was expected, not {text.strip()[:40]!r}")
    return int(text)


def check_count(
    source: SourceFile, line_number: int, noun: str, declared_count: int | None, actual_count: int
) -> None:
    """Raise if the file declares another number of `noun` than it holds."""
    if declared_count is not None and declared_count != actual_count:
        raise source.make_error(
            line_number,
            f"{declared_count} {noun} declared, {actual_count} found; "
            "the file is truncated or damaged",
        )
