"""Parsing numbers, units and assignments in the notations of data files."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.utils.units import to_si

NUMBER_PATTERN = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
ASCII_TRANSLATION = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
"""For `str.translate`: the full-width forms of East Asian keyboards, and the typographic minus."""
_QUANTITY = re.compile(rf"({NUMBER_PATTERN})(\s*[^\s\d.,+-]\S*)?")
_ASSIGNMENT = re.compile(
    rf"((?!\d)[\w$.]++) *= *('?(?>{NUMBER_PATTERN})(?: ?[^\s\d,;=][^\s,;=]*+(?! *=))?)"
    r"(?:[\s,;]++|$)"
)
_ASSIGNMENTS = re.compile(rf"\s*(?:{_ASSIGNMENT.pattern})++")
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
_ATTACHED_PREFIXES = {"m": (1e-3, ""), "a": (1e-18, "")}
_K_SUFFIX = re.compile(r"""(?<=[\d.])(?P<space>\s?)K(?=[\s"']*$)""")
_TEMPERATURE_QUALIFIER = "amb(ient)?|room|case|chuck|die|dut|junction|noise|nom|ref|sub(strate)?"
_TEMPERATURE_NAME = re.compile(
    r"(?i)(.*[.$])?(t\d*|t_?(amb|nom|case|j)\w*"
    rf"|(({_TEMPERATURE_QUALIFIER})_?)?temp(erature)?(_?(\d+|k|{_TEMPERATURE_QUALIFIER}))?)"
)
"""Any other name that contains `temp` is ambiguous: `Rtemp` may be a thermistor's resistance."""
_KILO_NAME = re.compile(
    r"(?i)(.*[.$])?(freq|r[a-z]?\d*|r_?(in|out|load|on|off|ds|fb|bias)\d*|resist\w*)"
)
"""Frequencies and resistances. A name such as `run` or `res` may label a temperature."""
_SYMBOL_TRANSLATION = str.maketrans({"²": "^2", "³": "^3", "℃": "degC"})
_SIEMENS = re.compile(r"(?:Sie|mho)$")
_UNITS_BY_LOWERCASE = {
    (prefix + unit).lower(): prefix + unit
    for prefix in ("", *"kmunpf")
    for unit in ("s", "m", "V", "A", "W", "F", "H", "ohm")
    if prefix + unit not in ("s", "m")
} | {"mil": "mil", "dbm": "dBm", "rad": "rad", "cel": "degC", "kel": "K", "meg": "M", "-": ""}


class AmbiguousValueError(ValueError):
    """A text has two interpretations. The message is a predicate, with that text as its subject."""


class Quantity(NamedTuple):
    value: float
    unit: str | None = None
    """The SI unit; '' for a number scaled by a bare prefix, and None for a plain number."""


@lru_cache(1024)
def parse_unit(text: str) -> tuple[float, str] | None:
    """Return the factor to SI and the SI unit, or None if `text` is not a known unit.

    Letter case matters only where it distinguishes units.
    """
    normalized = _SIEMENS.sub("S", text.translate(_SYMBOL_TRANSLATION))
    for spelling in (text, _UNITS_BY_LOWERCASE.get(text.lower(), normalized)):
        try:
            return to_si(spelling)
        except ValueError, OverflowError:
            continue
    return None


def parse_value(text: str) -> Quantity | None:
    """Return the number in `text` in SI units, or None. '16m' is 0.016, and '16 m' is a length."""
    match = _QUANTITY.fullmatch(text.strip().strip("'\"").strip())
    if not match:
        return None
    if match[2] is None:
        quantity = Quantity(float(match[1]))
    elif conversion := _ATTACHED_PREFIXES.get(match[2]) or parse_unit(match[2].strip()):
        factor, si_unit = conversion
        quantity = Quantity(float(f"{float(match[1]) * factor:.15g}"), si_unit)
    else:
        return None
    return quantity if math.isfinite(quantity.value) else None


def parse_assignments(text: str) -> list[tuple[str, str]]:
    """Return the (name, value) pairs if `text` has only assignments, as in `w = 1.2 mm, l=3u`."""
    if "=" in text and len(text) < 10_000 and _ASSIGNMENTS.fullmatch(text):
        return _ASSIGNMENT.findall(text)
    return []


def resolve_k_suffix(text: str, name: str, unit: str | None, is_spice: bool = False) -> str:
    """Return the value `text` of `name` with a final K rewritten as k if it means kilo.

    `unit` decides if given. `is_spice` says that the file writes numbers with bare prefixes.
    Raises AmbiguousValueError if nothing decides.
    """
    if not (match := _K_SUFFIX.search(text)):
        return text
    if unit is not None:
        is_kelvin = parse_unit(unit) in ((1, "K"), (1e-3, "K"), (1, "degC"))
    elif match["space"] or _TEMPERATURE_NAME.fullmatch(name):
        is_kelvin = True
    elif "temp" not in name.lower() and (is_spice or _KILO_NAME.fullmatch(name)):
        is_kelvin = False
    else:
        raise AmbiguousValueError(
            f"may be in kilo or kelvin; give --unit {name}=K for kelvin, or the actual unit, "
            f"as in --unit {name}=ohm (in a config, under units)"
        )
    return text if is_kelvin else f"{text[: match.start()]}k{text[match.end() :]}"


def scale_values(values: Array, factor: float) -> Array:
    """Return `values` * `factor`, rounded to 15 digits so that 1.1 GHz equals 1100 MHz."""
    if factor == 1:
        return values
    with np.errstate(all="ignore"):
        product = values * factor
        if np.iscomplexobj(product):
            return product
        decimals = np.nan_to_num(14 - np.floor(np.log10(np.abs(product))), posinf=0, neginf=0)
        power_of_ten = _POWERS_OF_TEN[decimals.clip(0, len(_POWERS_OF_TEN) - 1).astype(int)]
        rounded = np.asarray(np.rint(product * power_of_ten) / power_of_ten)
    # Values such as picofarads need larger powers of ten than a double holds exactly.
    is_small = decimals >= len(_POWERS_OF_TEN)
    distinct_values, indices = np.unique(np.asarray(product)[is_small], return_inverse=True)
    rounded[is_small] = np.array([float(f"{each:.15g}") for each in distinct_values.tolist()])[
        indices
    ]
    return rounded
