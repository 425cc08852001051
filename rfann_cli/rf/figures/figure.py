"""`Figure`: the definition of a named figure, as data."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

_FIELD_PATTERNS = {
    "n": r"[1-9]\d*",
    "m": r"[1-9]",
    "S": r"S(?:[dcs]{2})?(?:[1-9]{2}|[1-9]\d*_[1-9]\d*)",
}


@dataclass(frozen=True)
class Figure:
    name: str
    """It may have the fields `{n}` and `{m}`, which are numbers, or `{S}`, an entry of S."""
    formula: str
    """Over `freq`, matrix entries, other figures and the fields of `name`.

    `{through}` is S21, or Sdd21 if there are two `pairs`; `{input}` is S11, or Sdd11 with `pairs`.
    `{z}` is the impedance of winding `{n}`.
    """
    unit: str
    title: str
    """For an axis or a table. It may have the fields of `name`."""
    scope: Literal["network", "two-port", "port", "winding", "coupling", "envelope", "any"] = (
        "network"
    )
    """What the figure needs. For `port` and `winding`, the name without `{n}` denotes each one."""
    is_reciprocal: bool = False
    """Whether it describes a reciprocal part, so that S21 stands in for a missing S12."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Matches the names of this figure, with a group for each field."""
        groups = {field: f"(?P<{field}>{pattern})" for field, pattern in _FIELD_PATTERNS.items()}
        if self.scope in ("port", "winding"):
            groups["n"] += "?"
        return re.compile(self.name.format(**groups))

    @property
    def example_name(self) -> str:
        """One of the names of this figure."""
        is_optional = self.scope in ("port", "winding")
        return self.name.format(n="" if is_optional else "1", m="2", S="S21")
