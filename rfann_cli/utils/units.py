"""Parsing and formatting quantities with units, such as '2.4 GHz', '5 mil' and '0.5%'."""

import re

from quantiphy import Quantity

_SI_UNITS = {"m", "s", "Hz", "V", "A", "W", "F", "H", "C", "S", "ohm", "K", "J"}
_UNPREFIXED_UNITS = {"", "dB", "dBm", "dBi", "deg", "rad", "degC"}
_PREFIXES = "TGMKkcmunpf"
_OTHER_UNITS = {
    "%": (0.01, ""),
    "linear": (1.0, ""),
    "mil": (25.4e-6, "m"),
    "mils": (25.4e-6, "m"),
    "in": (0.0254, "m"),
    "inch": (0.0254, "m"),
    "meter": (1.0, "m"),
    "micron": (1e-6, "m"),
    "sec": (1.0, "s"),
    "min": (60.0, "s"),
    "h": (3600.0, "s"),
}
_SPELLINGS = {
    "[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]": "u",
    "\N{OHM SIGN}|\N{GREEK CAPITAL LETTER OMEGA}|(?i:ohms?)": "ohm",
    "\N{DEGREE SIGN}C": "degC",
    "\N{DEGREE SIGN}|(?i:^deg(rees?)?$)": "deg",
    "(?i:^db$)": "dB",
    "(?i:^hz$)": "Hz",
    "(?i:^khz$)": "kHz",
    "(?i:^(?!(?-i:mHz))mhz$)": "MHz",
    "(?i:^ghz$)": "GHz",
    "(?i:^thz$)": "THz",
}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)\s*")


def to_si(unit: str) -> tuple[float, str]:
    """Return the factor from `unit` to SI, and the SI unit: 'mm' gives (0.001, 'm').

    A lone prefix is a bare factor, except 'm' (metre) and 'K' (kelvin). Raises ValueError for a
    unit that is not known.
    """
    unit = unit.strip()
    for pattern, spelling in _SPELLINGS.items():
        unit = re.sub(pattern, spelling, unit)
    if unit in _SI_UNITS | _UNPREFIXED_UNITS:
        return 1.0, unit
    if unit in _OTHER_UNITS:
        return _OTHER_UNITS[unit]
    # Atto needs a unit after it, since files write a lone 'a' for the ampere.
    if unit in list(_PREFIXES) or (unit[0] in f"{_PREFIXES}a" and unit[1:] in _SI_UNITS):
        return float(Quantity(f"1{unit[0]}")), unit[1:]
    if ratio := re.fullmatch(r"([^/]+)/([^/]+)", unit):
        numerator_factor, numerator = to_si(ratio[1])
        denominator_factor, denominator = to_si(ratio[2])
        return numerator_factor / denominator_factor, f"{numerator}/{denominator}"
    if power := re.fullmatch(r"([^^]+)\^(-?\d)", unit):
        factor, base = to_si(power[1])
        return factor ** int(power[2]), f"{base}^{power[2]}"
    raise ValueError(f"'{unit}' is not a known unit; write an SI unit such as GHz, um, mA or pF")


def parse_quantity(text: str, expected_unit: str = "") -> tuple[float, str]:
    """Return the SI value and unit of a `text` such as '2.4 GHz', or raise ValueError.

    `expected_unit` is the quantity's SI unit, if known. It decides between kilo and kelvin in '1K'.
    """
    # quantiphy's parser is not used: it reads '5 mil' as 0.005 'il' and '1,5 mm' as 15 mm.
    match = _QUANTITY.fullmatch(text)
    if not match or re.match(r"[\d,:.]", match[2]):
        raise ValueError(f"'{text}' is not a number; write it as 2.4e9 or 2.4 GHz")
    if match[2] == "K" and not expected_unit and match.end(1) == match.start(2):
        raise ValueError(
            f"the K in '{text}' may be kilo or kelvin; write {match[1]}k or {match[1]} K"
        )
    is_kilo = match[2] == "K" and expected_unit not in ("", "K")
    factor, unit = to_si("k" if is_kilo else match[2])
    value = float(match[1])
    # Rounding makes '1.1 mm' exactly 1.1e-3, so that equal designs compare equal.
    return value if factor == 1 else float(f"{value * factor:.15g}"), unit


def format_quantity(value: float, unit: str = "", digits: int = 4) -> str:
    """Format `value` to `digits` significant digits, with an SI prefix if `unit` takes one."""
    if unit in _SI_UNITS:
        return str(Quantity(value, units=unit).render(prec=digits - 1))
    return f"{value:.{digits}g} {unit}".rstrip()
