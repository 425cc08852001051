"""Complex arithmetic on pairs of graph nodes.

Constants stay numbers, so a real value adds no node for its imaginary part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rfann_cli.formula.tree import COMPARISONS, RELATIVE_TOLERANCE
from rfann_cli.graph import Node, constant, rules

Scalar = Node | float
EPSILON = 1e-150  # keeps the derivatives of roots and powers finite at zero
ABSOLUTE_TOLERANCE = 1e-60  # of a comparison; far above sqrt(EPSILON), so that its result is 1 or 0
MAX_INTEGER_EXPONENT = 64  # up to which a power is computed by multiplication


@dataclass(frozen=True)
class ComplexNode:
    real: Scalar
    imag: Scalar = 0.0

    @property
    def is_real(self) -> bool:
        return self.imag == 0

    def to_nodes(self) -> list[Node]:
        """Return the real and the imaginary part as graph nodes."""
        parts = self.real, self.imag
        return [part if isinstance(part, Node) else constant(part) for part in parts]

    def conjugate(self) -> ComplexNode:
        return ComplexNode(self.real, -self.imag)

    def __add__(self, other: ComplexNode) -> ComplexNode:
        return ComplexNode(_add(self.real, other.real), _add(self.imag, other.imag))

    def __sub__(self, other: ComplexNode) -> ComplexNode:
        return self + ComplexNode(-other.real, -other.imag)

    def __mul__(self, other: ComplexNode) -> ComplexNode:
        return ComplexNode(
            _add(_multiply(self.real, other.real), -_multiply(self.imag, other.imag)),
            _add(_multiply(self.real, other.imag), _multiply(self.imag, other.real)),
        )

    def __truediv__(self, other: ComplexNode) -> ComplexNode:
        if other.is_real:
            return self * ComplexNode(_apply_function("reciprocal", other.real))
        return self * other.conjugate() / _square_magnitude(other)


ComplexFunction = Callable[[ComplexNode], ComplexNode]
ZERO, HALF, ONE, J = ComplexNode(0.0), ComplexNode(0.5), ComplexNode(1.0), ComplexNode(0.0, 1.0)


def _add(a: Scalar, b: Scalar) -> Scalar:
    if a == 0:
        return b
    return a if b == 0 else a + b


def _multiply(a: Scalar, b: Scalar) -> Scalar:
    if a == 0 or b == 0:
        return 0.0
    if a == 1:
        return b
    return a if b == 1 else a * b


def _apply_function(name: str, x: Scalar) -> Scalar:
    if isinstance(x, Node):
        return x.apply(name)
    with np.errstate(all="ignore"):
        return float(rules.FUNCTIONS[name].value(np.array(x)))


def _square_magnitude(z: ComplexNode) -> ComplexNode:
    return ComplexNode(_add(_multiply(z.real, z.real), _multiply(z.imag, z.imag)))


def _define_function(name: str, complex_form: ComplexFunction | None = None) -> ComplexFunction:
    """Return the graph's function `name`, extended to complex arguments by `complex_form`."""

    def apply(z: ComplexNode) -> ComplexNode:
        if z.is_real:
            return ComplexNode(_apply_function(name, z.real))
        if not complex_form:
            raise ValueError(f"{name} needs a real argument; apply re(), im() or abs() first")
        return complex_form(z)

    return apply


def absolute(z: ComplexNode) -> ComplexNode:
    return sqrt(_square_magnitude(z))


def sqrt(z: ComplexNode) -> ComplexNode:
    """Return the principal root, whose phase bisects that of `z` and the positive real axis."""
    if z.is_real:
        return ComplexNode(_apply_function("sqrt", z.real + EPSILON))
    magnitude = absolute(z)
    bisector = z + magnitude + ComplexNode(0.0, EPSILON**0.4)  # along +j for a negative real z
    return bisector * sqrt(magnitude) / absolute(bisector)


def power(base: ComplexNode, exponent: ComplexNode) -> ComplexNode:
    """Return base^exponent. An integer power is a product, so `base` may be negative or complex."""
    n = exponent.real
    if isinstance(n, Node) or not exponent.is_real or n % 1 or abs(n) > MAX_INTEGER_EXPONENT:
        if not base.is_real:
            raise ValueError("a complex base needs an integer exponent; use sqrt() for its root")
        return exp(exponent * log(base + ComplexNode(EPSILON)))
    if n < 0:
        return ONE / power(base, ComplexNode(-n))
    if n == 0:
        return ONE
    half_power = power(base, ComplexNode(n // 2))
    return half_power * half_power * base if n % 2 else half_power * half_power


def cosh(z: ComplexNode) -> ComplexNode:
    return HALF * (exp(z) + exp(ZERO - z))


def _apply_euler_formula(z: ComplexNode) -> ComplexNode:
    angle = ComplexNode(z.imag)
    return exp(ComplexNode(z.real)) * (cos(angle) + J * sin(angle))


def _compare(symbol: str, left: ComplexNode, right: ComplexNode) -> ComplexNode:
    """Return 1 where `left <symbol> right` holds and 0 elsewhere, from the sign of a margin."""
    if not (left.is_real and right.is_real):
        raise ValueError(f"{symbol} needs real values; apply re(), im() or abs() first")
    tolerance = absolute(left) * ComplexNode(RELATIVE_TOLERANCE) + ComplexNode(ABSOLUTE_TOLERANCE)
    difference = left - right if ">" in symbol else right - left
    if symbol in ("==", "!="):
        difference = absolute(difference) * ComplexNode(-1.0 if symbol == "==" else 1.0)
    margin = difference + tolerance if symbol in ("<=", ">=", "==") else difference - tolerance
    return HALF + HALF * margin / absolute(margin)


def _select(condition: ComplexNode, if_true: ComplexNode, if_false: ComplexNode) -> ComplexNode:
    """Return the blend of two values by a `condition` of 1 or 0. Both must be finite."""
    return condition * if_true + (ONE - condition) * if_false


def _compute_phase_degrees(z: ComplexNode) -> ComplexNode:
    """Return twice the phase of the bisector of `z` and the positive real axis."""
    bisector = absolute(z) + z + ComplexNode(0.0, EPSILON**0.4)
    tangent = ComplexNode(bisector.imag) / absolute(ComplexNode(bisector.real))
    return FUNCTIONS["atan"](tangent) * ComplexNode(360 / np.pi)


exp: ComplexFunction = _define_function("exp", _apply_euler_formula)
log: ComplexFunction = _define_function("log")
sin: ComplexFunction = _define_function("sin", lambda z: sinh(J * z) / J)
cos: ComplexFunction = _define_function("cos", lambda z: cosh(J * z))
sinh: ComplexFunction = _define_function("sinh", lambda z: HALF * (exp(z) - exp(ZERO - z)))

FUNCTIONS: dict[str, Callable[..., ComplexNode]] = {
    "+": ComplexNode.__add__,
    "-": ComplexNode.__sub__,
    "*": ComplexNode.__mul__,
    "/": ComplexNode.__truediv__,
    "^": power,
    "negate": ZERO.__sub__,
    "and": ComplexNode.__mul__,
    "or": lambda a, b: a + b - a * b,
    "not": ONE.__sub__,
    **{symbol: partial(_compare, symbol) for symbol in COMPARISONS},
    "where": _select,
    "min": lambda a, b: _select(_compare("<", a, b), a, b),
    "max": lambda a, b: _select(_compare(">", a, b), a, b),
    "db": lambda z: log(absolute(z)) * ComplexNode(20 / np.log(10)),
    "deg": _compute_phase_degrees,
    "sqrt": sqrt,
    "exp": exp,
    "log": log,
    "ln": log,
    "log10": lambda z: log(z) / log(ComplexNode(10.0)),
    "sin": sin,
    "cos": cos,
    "tan": lambda z: sin(z) / cos(z),
    "atan": _define_function("atan"),
    "sinh": sinh,
    "cosh": cosh,
    "tanh": _define_function("tanh", lambda z: sinh(z) / cosh(z)),
    "asinh": _define_function("asinh"),
    "softplus": _define_function("softplus"),
    "abs": absolute,
    "re": lambda z: ComplexNode(z.real),
    "im": lambda z: ComplexNode(z.imag),
    "conj": ComplexNode.conjugate,
}
