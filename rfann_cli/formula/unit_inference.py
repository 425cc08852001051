"""The unit of a formula's value, from the units of its operands."""

import re
from collections.abc import Mapping

from rfann_cli.formula.tree import COMPARISONS, Call, Expression, Name, Number, walk_tree
from rfann_cli.utils.units import to_si

Exponents = dict[str, float]
"""The exponent of each unit symbol in a product."""
_UNIT_PRESERVING = (
    *("+", "-", "negate", "abs", "re", "im", "conj", "min", "max", "where"),
    "peak",
)
_UNIT_BY_FUNCTION = {
    **{"db": "dB", "deg": "deg", "delay": "s", "acpr": "dB", "evm": "%"},
    **dict.fromkeys(["peak_freq", "zero_freq", "lower_edge", "upper_edge"], "Hz"),
}


def infer_unit(tree: Expression, units: Mapping[str, str]) -> str:
    """Return the SI unit of `tree`, or '' unless it is one unit's power or a ratio of two."""
    exponents = _infer_exponents(tree, units)
    numerator = [(symbol, power) for symbol, power in exponents.items() if power > 0]
    denominator = [(symbol, -power) for symbol, power in exponents.items() if power < 0]
    if len(numerator) != 1 or len(denominator) > 1 or any(p % 1 for p in exponents.values()):
        return ""
    return "/".join(s if power == 1 else f"{s}^{power:g}" for s, power in numerator + denominator)


def check_units(tree: Expression, units: Mapping[str, str]) -> None:
    """Raise ValueError if a name is compared with, or added to, a number of another unit."""
    for node in walk_tree(tree):
        if isinstance(node, Call) and node.function in ("+", "-", *COMPARISONS):
            match node.arguments:
                case (Name(name), Number(_, unit)) | (Number(_, unit), Name(name)):
                    factor, si_unit = to_si(unit.replace("**", "^"))
                    if si_unit and units.get(name) not in (None, "", si_unit):
                        raise ValueError(f"{name} is in {units[name]}, not in {unit}")
                    if si_unit and factor != 1 and units.get(name) == "":
                        raise ValueError(
                            f"{name} has no unit, so {unit} cannot be converted; give a plain "
                            "number on the data's scale, or state its unit under `data.units`"
                        )


def _infer_exponents(tree: Expression, units: Mapping[str, str]) -> Exponents:
    match tree:
        case Name(name):
            return _parse_unit(units.get(name, ""))
        case Number(_, unit):
            return _parse_unit(to_si(unit.replace("**", "^"))[1])
        case Call(function) if function in _UNIT_BY_FUNCTION:
            return {_UNIT_BY_FUNCTION[function]: 1}
        case Call("band_max" | "band_min", (values, *_)):
            return _infer_exponents(values, units)
        case Call("sqrt", (base,)):
            return _multiply_units({}, _infer_exponents(base, units), 0.5)
        case Call("^", (base, Number(float(power)))):
            return _multiply_units({}, _infer_exponents(base, units), power)
        case Call("^", (base, Call("negate", (Number(float(power)),)))):
            return _multiply_units({}, _infer_exponents(base, units), -power)
        case Call("*" | "/" as symbol, arguments):
            left, right = (_infer_exponents(argument, units) for argument in arguments)
            return _multiply_units(left, right, 1 if symbol == "*" else -1)
        case Call(function, arguments) if function in _UNIT_PRESERVING:
            return next(filter(None, (_infer_exponents(each, units) for each in arguments)), {})
    return {}


def _parse_unit(unit: str) -> Exponents:
    factors = re.findall(r"(/?)([^/^]+)(?:\^(-?\d+))?", unit)
    return {symbol: float(power or 1) * (-1 if slash else 1) for slash, symbol, power in factors}


def _multiply_units(left: Exponents, right: Exponents, power: float) -> Exponents:
    """Return the exponents of `left * right^power`."""
    sums = {symbol: left.get(symbol, 0) + power * right.get(symbol, 0) for symbol in left | right}
    return {symbol: exponent for symbol, exponent in sums.items() if exponent}
