"""The syntax tree of a formula. An operator is a call of a function that is named by its symbol."""

from collections.abc import Iterator
from dataclasses import dataclass

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
LOGICAL_OPERATORS = ("and", "or", "not")
RELATIVE_TOLERANCE = 1e-12
"""Values this close compare as equal, so that `3 * 0.1 <= 0.3` holds despite rounding."""


@dataclass(frozen=True)
class Number:
    value: float | complex
    """In SI units."""
    unit: str = ""
    """As it was written, such as `GHz`."""


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    function: str
    """A function's name, `+ - * / ^`, `negate`, or one of COMPARISONS and LOGICAL_OPERATORS."""
    arguments: tuple[Expression, ...]


type Expression = Number | Text | Name | Call


def walk_tree(tree: Expression) -> Iterator[Expression]:
    """Yield `tree` and all its subexpressions, from left to right."""
    yield tree
    if isinstance(tree, Call):
        for argument in tree.arguments:
            yield from walk_tree(argument)


def is_condition(tree: Expression) -> bool:
    """Return whether the value of `tree` is true or false."""
    return isinstance(tree, Call) and tree.function in COMPARISONS + LOGICAL_OPERATORS
