"""The operators and functions of formulas, on real or complex NumPy arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.formula.tree import COMPARISONS, RELATIVE_TOLERANCE

MIN_MAGNITUDE = 1e-20  # so that an exact zero is -400 dB


def compute_comparison_margin(symbol: str, left: Array, right: Array) -> Array:
    """Return a difference that is at least 0 exactly where `left <symbol> right` holds."""
    if np.iscomplexobj(left) or np.iscomplexobj(right):
        raise ValueError(f"{symbol} needs real values; apply re(), im() or abs() first")
    scale = np.nan_to_num(np.minimum(np.abs(left), np.abs(right)))
    tolerance = RELATIVE_TOLERANCE * scale + np.finfo(float).tiny
    difference = np.subtract(left, right) if ">" in symbol else np.subtract(right, left)
    if symbol in ("==", "!="):
        difference = np.abs(difference) * (-1 if symbol == "==" else 1)
    margin: Array = difference + (tolerance if symbol in ("<=", ">=", "==") else -tolerance)
    return margin


def _compare(symbol: str, left: Array, right: Array) -> Array:
    return compute_comparison_margin(symbol, left, right) >= 0


def _require_real(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*arguments: Array) -> Any:
        if any(map(np.iscomplexobj, arguments)):
            raise ValueError(f"{name} needs a real argument; apply re(), im() or abs() first")
        return function(*arguments)

    return apply


_REAL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "ln": np.log,
    "log10": np.log10,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "softplus": partial(np.logaddexp, 0),
    "min": np.minimum,
    "max": np.maximum,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negate": np.negative,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    **{symbol: partial(_compare, symbol) for symbol in COMPARISONS},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "abs": np.abs,
    "re": np.real,
    "im": np.imag,
    "conj": np.conj,
    "db": lambda z: 20 * np.log10(np.maximum(np.abs(z), MIN_MAGNITUDE)),
    "deg": partial(np.angle, deg=True),
    "where": np.where,
    **{name: _require_real(name, function) for name, function in _REAL_FUNCTIONS.items()},
}
ARGUMENT_COUNTS = dict.fromkeys(FUNCTIONS, 1) | {"min": 2, "max": 2, "where": 3}


def apply_function(name: str, arguments: Sequence[Any]) -> Any:
    """Apply one of OPERATORS or FUNCTIONS."""
    # As floats, booleans can be subtracted, and integers can take negative powers.
    floats = (np.asarray(argument, np.result_type(argument, float)) for argument in arguments)
    return (OPERATORS.get(name) or FUNCTIONS[name])(*floats)
