"""Converting one entry of `inputs:`, with its units and percentages, to numbers in SI units."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rfann_cli.data.options import MAX_OPTION_COUNT, normalize_option
from rfann_cli.utils.settings import KeyedError
from rfann_cli.utils.units import parse_quantity, to_si

MAX_POINTS = 1_000_000

_WORD = re.compile(r"(?!(?i:inf|infinity|nan)$)[^\W\d].*")
_CODE = re.compile(r"\d+[A-Za-z]+\d\w*")  # such as 1V8; a number has no digit in its unit
_LEADING_NUMBER = re.compile(r"^[\s\d_.+-]*(?:[eE][-+]?\d+)?")


def convert_entry_to_si(entry: dict[str, Any]) -> dict[str, Any]:
    """Return `entry` with every quantity, and its `unit`, in SI.

    A list under `sweep` or `levels` also sets the range, if the entry has none.
    """
    if text_entry := _parse_text_entry(entry):
        return text_entry
    with _attribute_errors_to("unit"):
        parser = _QuantityParser(str(entry.get("unit", "")))
    si_entry = dict(entry)
    for key in ("range", "values", "value", "sweep", "levels"):
        if key in entry:
            with _attribute_errors_to(key):
                si_entry[key] = _parse_setting(key, entry[key], parser)
    for key in ("sweep", "levels"):
        has_domain = not si_entry.keys().isdisjoint({"range", "values", "value"})
        if isinstance(si_entry.get(key), list) and not has_domain:
            si_entry["range"] = [min(si_entry[key]), max(si_entry[key])]
    if "margin" in entry:
        with _attribute_errors_to("margin"):
            si_entry["margin"] = _parse_margin(si_entry, parser)
    return si_entry | {"unit": parser.si_unit}


def _parse_text_entry(entry: dict[str, Any]) -> dict[str, Any] | None:
    """Return `entry` if its `value` or `values` are text; None if they are meant as numbers."""
    key = "values" if "values" in entry else "value"
    items = entry.get(key, ())
    items = items if isinstance(items, list | tuple) else [items]
    if key == "values":
        items = [str(item).lower() if isinstance(item, bool) else item for item in items]
    patterns = [_WORD, _CODE] if key == "values" else [_WORD]
    texts = [normalize_option(item) for item in items if isinstance(item, str)]
    if not any(pattern.fullmatch(text) for text in texts for pattern in patterns):
        return None
    if len(texts) < len(items):
        raise KeyedError(key, "mixes text with numbers; for text options, put each in quotes")
    if len(set(texts)) > MAX_OPTION_COUNT or not all(t and t.isprintable() for t in texts):
        raise KeyedError(key, f"takes up to {MAX_OPTION_COUNT} options, each one line of text")
    if other_key := next((name for name in ("unit", "integer") if entry.get(name)), None):
        raise KeyedError(other_key, f"is for numbers, and '{texts[0]}' is text")
    return entry | {key: texts if isinstance(entry[key], list | tuple) else texts[0]}


class _QuantityParser:
    """Parses the quantities of one input, and checks that their units agree."""

    def __init__(self, declared_unit: str) -> None:
        self._has_declared_unit = bool(declared_unit)
        self._factor, self.si_unit = to_si(declared_unit)
        self._unitless_text = self._prefixed_text = ""

    def parse_value(self, quantity: Any) -> float:
        """Return `quantity` in SI units. A number without a suffix is in the declared unit."""
        text = str(quantity)
        value, unit = parse_quantity(text, self.si_unit)
        suffix = _LEADING_NUMBER.sub("", text).strip()
        if unit and self.si_unit and unit != self.si_unit:
            raise ValueError(f"'{text}' is in {unit}, but this input is in {self.si_unit}")
        self.si_unit = self.si_unit or unit
        if not suffix and value:
            self._unitless_text = text
        if unit and to_si(suffix)[0] != 1:
            self._prefixed_text = text
        # In [1, 20 GHz], the 1 could mean 1 Hz or 1 GHz.
        if self._unitless_text and self._prefixed_text and not self._has_declared_unit:
            raise ValueError(
                f"'{self._prefixed_text}' has a unit but {self._unitless_text} has none; "
                "write the unit on both, or set unit:"
            )
        return value if suffix or self._factor == 1 else float(f"{value * self._factor:.15g}")


def _parse_setting(key: str, setting: Any, parser: _QuantityParser) -> float | list[float]:
    """Return the `setting` under `key` as one value, a list of values or a point count."""
    if key == "value":
        return parser.parse_value(setting)
    is_list = isinstance(setting, list | tuple) and len(setting) > 0
    if key == "range" and not (is_list and len(setting) == 2):
        raise ValueError(f"expected [low, high], not '{setting}'")
    if is_list:
        return [parser.parse_value(quantity) for quantity in setting]
    if key == "values":
        raise ValueError(f"expected a list of values, not '{setting}'")
    if not (re.fullmatch(r"\d[\d_]*", str(setting)) and 2 <= int(setting) <= MAX_POINTS):
        raise ValueError(f"expected a list, or from 2 to {MAX_POINTS:,} points, not '{setting}'")
    return int(setting)


def _parse_margin(entry: dict[str, Any], parser: _QuantityParser) -> list[float]:
    """Return the margins below and above. A percentage is of the range, or of its logarithm."""
    sides = entry["margin"] if isinstance(entry["margin"], list | tuple) else [entry["margin"]] * 2
    if len(sides) != 2:
        raise ValueError(f"expected one amount, or [below, above], not '{sides}'")
    low, high = entry.get("range", (0, 1))

    def parse_side(side: Any, bound: float, sign: int) -> float:
        if not str(side).endswith("%"):
            return parser.parse_value(side)
        fraction = parse_quantity(side)[0]
        if entry.get("log") and 0 < low < high:
            return float(sign * bound * ((high / low) ** (sign * fraction) - 1))
        return float(fraction * (high - low))

    return [parse_side(sides[0], low, -1), parse_side(sides[1], high, 1)]


@contextmanager
def _attribute_errors_to(key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise KeyedError(key, str(error)) from None
