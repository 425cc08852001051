"""The parser for design goals such as `|S11| below -20 dB from 2.4 to 2.5 GHz`."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from rfann_cli.utils.units import parse_quantity

MAX_GOAL_LENGTH = 500
_CONDITION_KEYWORDS = "at|from|over|for|across|with|and"
_NUMBER = r"[-+]?(?:\d+(?:\.(?!\.)\d*)?|\.\d+)(?:e[-+]?\d+)?"
_UNIT = rf"(?!(?:{_CONDITION_KEYWORDS}|to)\b)(?:[^\W\d_]|[%/\N{{DEGREE SIGN}}])+(?:\^-?\d)?"
_AMOUNT = rf"{_NUMBER}(?: ?{_UNIT})?"
_RANGE = rf"(?P<first>{_AMOUNT})(?: ?(?:to|\.\.|-) ?(?P<last>{_AMOUNT}))?"
# A formula may have spaces after an operator or a comma, and before an operator.
_FORMULA_SPACE = rf"(?:(?<=[-+*/^,]) (?!(?:{_CONDITION_KEYWORDS})\b)| (?=[-+*/^] ))"
_QUANTITY = rf"(?P<quantity>\|[^|]+\||[^\s<>=]+(?:{_FORMULA_SPACE}[^\s<>=]+)*(?<!,))"
_NORMALIZATIONS = {
    r"\s+": " ",
    r" ?@ ?| in (?=[\d.])": " at ",
    r" (?:must|should) be\b|(?<=\d):1\b": "",
    r"\b(return|insertion) loss\b": r"\1_loss",
    r"\b([SYZ])\((\d), ?(\d)\)": r"\1\2\3",
    "[\N{MINUS SIGN}\N{EN DASH}]": "-",
    r"\N{PLUS-MINUS SIGN}|\+/-": "+-",
    r"<=|\N{LESS-THAN OR EQUAL TO}|\b(?:below|under|less than|at most)\b": "<",
    r">=|\N{GREATER-THAN OR EQUAL TO}|\b(?:above|(?:more|greater) than|at least)\b": ">",
    rf"({_AMOUNT}) ?< ?([^\W\d]\w*) ?< ?({_AMOUNT})": r"\2 from \1 to \3",
    rf"\bbetween ({_AMOUNT}) and ": r"from \1 to ",
}
"""Substitutions that reduce equivalent spellings to one. They are applied in this order."""
_OBJECTIVE = rf"(?P<direction>max|min)imi[sz]e {_QUANTITY}"
_ONE_SIDED_LIMIT = rf"{_QUANTITY} ?(?P<operator>[<>]) ?(?P<limit>{_AMOUNT})"
_TWO_SIDED_LIMIT = rf"{_QUANTITY} from {_RANGE}"
_TOLERANCE = rf"{_QUANTITY} ?= ?(?P<center>{_AMOUNT}) ?\+- ?(?P<tolerance>{_AMOUNT})"
_CONDITION = (
    rf",? (?:(?:{_CONDITION_KEYWORDS}) )*"
    rf"(?:(?P<name>[^\W\d][^\s=]*)(?: ?= ?| from | at | ))?{_RANGE}"
)
_SYNTAX_HELP = (
    "write 'S11 below -20 dB', 'gain above 7 dBi', 'L between 1.9 and 2.1 nH', "
    "'L = 2 nH +- 5%' or 'maximise Q', and then 'at 5 GHz' or 'from 2.4 to 2.5 GHz'"
)


class Interval(NamedTuple):
    """A closed interval in SI units. An unbounded end is infinite."""

    low: float
    high: float
    unit: str

    @property
    def finite_bounds(self) -> list[float]:
        return [bound for bound in (self.low, self.high) if math.isfinite(bound)]


class Condition(NamedTuple):
    """The values of one input at which a goal applies."""

    input_name: str | None
    """None if the input is to be identified by the interval's unit."""
    interval: Interval


@dataclass(frozen=True)
class Goal:
    """A parsed goal: either limits on a quantity, or an objective to maximize or minimize."""

    text: str
    quantity: str
    limits: Interval | None
    """None for an objective."""
    direction: int
    """1 to maximize, -1 to minimize, 0 for a goal with limits."""
    conditions: tuple[Condition, ...]


def parse_goal(text: str) -> Goal:
    """Return the goal that `text` states. Raises ValueError if it has invalid syntax."""
    if len(text) > MAX_GOAL_LENGTH:
        raise ValueError(f"a goal may have at most {MAX_GOAL_LENGTH} characters, not {len(text)}")
    normalized = text.strip().removesuffix(".")
    for pattern, replacement in _NORMALIZATIONS.items():
        normalized = re.sub(pattern, replacement, normalized, flags=re.IGNORECASE)
    limits, direction = None, 0
    if match := _match_prefix(_OBJECTIVE, normalized):
        direction = 1 if match["direction"].lower() == "max" else -1
    elif match := _match_prefix(_ONE_SIDED_LIMIT, normalized):
        limit, unit = parse_amount(match["limit"])
        low, high = (-math.inf, limit) if match["operator"] == "<" else (limit, math.inf)
        limits = Interval(low, high, unit)
    elif (match := _match_prefix(_TWO_SIDED_LIMIT, normalized)) and match["last"]:
        limits = _parse_range(match["first"], match["last"])
    elif match := _match_prefix(_TOLERANCE, normalized):
        limits = _parse_tolerance(match["center"], match["tolerance"])
    else:
        raise ValueError(f"'{text}' is not a goal; {_SYNTAX_HELP}")
    if limits and not limits.finite_bounds:
        raise ValueError(f"'{text}' has no finite limit")
    conditions = _parse_conditions(normalized[match.end() :])
    return Goal(text, match["quantity"].strip(), limits, direction, conditions)


def parse_amount(text: str, expected_unit: str = "") -> tuple[float, str]:
    """Return the SI value and unit of `text`. A percentage is a fraction with the unit "%"."""
    value, unit = parse_quantity(text, expected_unit)
    return value, "%" if text.endswith("%") else unit


def _match_prefix(pattern: str, text: str) -> re.Match[str] | None:
    return re.match(pattern, text, re.IGNORECASE)


def _parse_conditions(text: str) -> tuple[Condition, ...]:
    conditions = []
    while text:
        if not (match := _match_prefix(_CONDITION, text)):
            raise ValueError(
                f"cannot parse the condition '{text.strip()}'; write 'at 5 GHz', "
                "'from 2.4 to 2.5 GHz', 'at vds = 2 V' or 'for vgs from -1 to 0 V'"
            )
        interval = _parse_range(match["first"], match["last"] or match["first"])
        conditions.append(Condition(match["name"], interval))
        text = text[match.end() :]
    return tuple(conditions)


def _parse_range(first: str, last: str) -> Interval:
    start, stop, unit = _parse_pair(first, last)
    return Interval(min(start, stop), max(start, stop), unit)


def _parse_tolerance(center: str, tolerance: str) -> Interval:
    """Return the interval `center +- tolerance`. A percentage is relative to `center`."""
    if tolerance.endswith("%"):
        value, unit = parse_quantity(center)
        if center.endswith("%"):
            raise ValueError(
                f"the tolerance in '{center} +- {tolerance}' may be absolute or relative; "
                "write 'between ... and ...'"
            )
        half_width = value * parse_quantity(tolerance)[0]
    else:
        value, half_width, unit = _parse_pair(center, tolerance)
    return Interval(value - abs(half_width), value + abs(half_width), unit)


def _parse_pair(first: str, second: str) -> tuple[float, float, str]:
    """Return two SI values and their unit. A plain number takes the other's unit and prefix."""
    suffixes = [re.sub(f"^{_NUMBER}", "", text, flags=re.IGNORECASE) for text in (first, second)]
    first_value, first_unit = parse_amount(first if suffixes[0] else first + suffixes[1])
    second_value, second_unit = parse_amount(second if suffixes[1] else second + suffixes[0])
    if first_unit != second_unit:
        raise ValueError(f"'{first}' and '{second}' are in different units")
    return first_value, second_value, first_unit
