"""Parsing the cells of a text table: either decimal mark, units, and complex values."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rfann_cli.io.value_parsing import (
    ASCII_TRANSLATION,
    NUMBER_PATTERN,
    AmbiguousValueError,
    parse_value,
)
from rfann_cli.rf.conversions import pair_to_complex

_EMPTY = re.compile(r"(?i)|-+|[-+]?(nan|inf|infinity|1\.#\w+)|#?n/?a|null|none")
_PLAIN_NUMBER = re.compile(NUMBER_PATTERN, re.ASCII)
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_DIGITS = re.compile(r"[\d.,]*\d[\d.,]*")
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""A number such as 1,234, whose mark may be a decimal mark or a thousands separator."""
_GROUPED_NUMBERS = {
    ".": re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
"""By decimal mark, a number with thousands separators."""
_ACCOUNTING_NEGATIVE = re.compile(r"\([\d.,]*\d\)|[\d.,]+-")
_POLAR = re.compile(rf"({NUMBER_PATTERN}) ?[/\N{{ANGLE}}] ?({NUMBER_PATTERN})\N{{DEGREE SIGN}}?")
_CARTESIAN = re.compile(
    rf"\(?({NUMBER_PATTERN}) ?([-+]) ?(?:[ij]\*?({NUMBER_PATTERN})|({NUMBER_PATTERN})[ij])\)?"
)
_LTSPICE_POLAR = re.compile(rf"\(({NUMBER_PATTERN})(dB)?,({NUMBER_PATTERN})\N{{DEGREE SIGN}}\)")
_LTSPICE_CARTESIAN = re.compile(r"(-?\d\.\d+e[-+]\d+),(-?\d\.\d+e[-+]\d+)")


class NumberFormat(NamedTuple):
    decimal_mark: str = "."
    has_grouping: bool = False
    """Whether the other mark is known to separate thousands."""


def detect_number_format(cells: Iterable[str], decimal: str | None) -> NumberFormat:
    """Return the format of the option `decimal`, or else that of all unambiguous `cells`."""
    if decimal:
        return NumberFormat("." if decimal == "point" else ",", has_grouping=True)
    grouping_by_mark: dict[str, bool] = {}
    for cell in cells:
        match = _DIGITS.search(cell)
        if not match or not is_number(cell) or _AMBIGUOUS_NUMBER.fullmatch(match[0]):
            continue
        grouped_marks = [
            mark for mark, regex in _GROUPED_NUMBERS.items() if regex.fullmatch(match[0])
        ]
        for mark in grouped_marks or set(match[0]) & {".", ","}:
            grouping_by_mark[mark] = grouping_by_mark.get(mark, False) or bool(grouped_marks)
    if len(grouping_by_mark) != 1:
        return NumberFormat()
    return NumberFormat(*grouping_by_mark.popitem())


def is_empty(cell: str) -> bool:
    return bool(_EMPTY.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    if _PLAIN_NUMBER.fullmatch(cell):
        return True
    for mark in ".,":
        with suppress(ValueError):
            parse_cell(cell, NumberFormat(mark, has_grouping=True))
            return not is_empty(cell)
    return False


def resembles_number(cell: str) -> bool:
    """Return whether `cell` belongs in a numeric column, even if it is refused there, as (5) is."""
    return is_number(cell) or bool(_ACCOUNTING_NEGATIVE.fullmatch(cell))


def parse_cell(cell: str, number_format: NumberFormat) -> tuple[float | complex, str | None]:
    """Return the SI value of `cell`, or NaN if it is empty, and the unit as in `Quantity`.

    Raises ValueError if it is not a number.
    """
    text = cell.strip().removeprefix("'").translate(ASCII_TRANSLATION)
    if is_empty(text):
        return math.nan, None
    if len(text) > 200 or not re.match(r"\(?[-+]?[.,]?\d", text):
        raise ValueError
    if polar := _LTSPICE_POLAR.fullmatch(text):
        form = "db" if polar[2] else "ma"
        magnitude_and_angle = np.array(polar[1], float), np.array(polar[3], float)
        return complex(pair_to_complex(*magnitude_and_angle, form)), None
    if parts := _LTSPICE_CARTESIAN.fullmatch(text):
        return complex(float(parts[1]), float(parts[2])), None
    text = _DIGITS.sub(
        lambda match: _normalize_digits(match[0], number_format), _GROUPING_SPACE.sub("", text)
    )
    if quantity := parse_value(re.sub(r"(?<=[\d.])[dD](?=[-+]\d)", "e", text)):
        return quantity
    if (polar := _POLAR.fullmatch(text)) and "." in text:
        magnitude, angle = float(polar[1]), math.radians(float(polar[2]))
        if magnitude < 0:
            raise AmbiguousValueError("has a negative magnitude; export magnitudes rather than dB")
        return complex(magnitude * math.cos(angle), magnitude * math.sin(angle)), None
    if parts := _CARTESIAN.fullmatch(text):
        real, sign, imaginary = parts[1], parts[2], parts[3] or parts[4]
        return complex(float(real), float(f"{sign}1") * float(imaginary)), None
    raise ValueError


def _normalize_digits(digits: str, number_format: NumberFormat) -> str:
    """Return `digits` with a decimal point and without thousands separators."""
    separator = "," if number_format.decimal_mark == "." else "."
    if separator in digits and _GROUPED_NUMBERS[number_format.decimal_mark].fullmatch(digits):
        if not number_format.has_grouping and _AMBIGUOUS_NUMBER.fullmatch(digits):
            raise AmbiguousValueError(
                "may have a decimal mark or a thousands separator; "
                "set decimal to point or to comma (for a decimal comma)"
            )
        digits = digits.replace(separator, "")
    return digits.replace(",", ".")
