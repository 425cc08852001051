"""`Formula`: a parsed formula, which evaluates on arrays or builds graph nodes.

Every method raises ValueError with a message for the user; the caller adds the setting's key.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.formula import array_functions, complex_nodes, unit_inference
from rfann_cli.formula.complex_nodes import ComplexNode
from rfann_cli.formula.parser import parse_expression
from rfann_cli.formula.tree import (
    COMPARISONS,
    Call,
    Expression,
    Name,
    Number,
    Text,
    is_condition,
    walk_tree,
)
from rfann_cli.utils.errors import format_suggestion

CONSTANTS: dict[str, float | complex] = {
    "pi": np.pi,
    "j": 1j,
    "c0": 299_792_458.0,
    "mu0": 1.25663706e-6,
    "eps0": 8.85418782e-12,
}
"""A variable of the same name takes precedence."""
Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Formula:
    text: str
    tree: Expression

    @classmethod
    def parse(cls, text: str, extra_functions: Mapping[str, int] | None = None) -> Self:
        """Parse `text`. `extra_functions` maps further functions to their argument counts."""
        argument_counts = {**array_functions.ARGUMENT_COUNTS, **(extra_functions or {})}
        return cls(text, parse_expression(text, argument_counts))

    @classmethod
    def parse_condition(cls, text: str) -> Self:
        """Parse `text`, which must be a comparison, or several joined by `and` or `or`."""
        if not is_condition((formula := cls.parse(text)).tree):
            raise ValueError(f"'{text}' is not a condition; write a comparison such as w < 5 um")
        return formula

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names that the formula reads, including any of CONSTANTS."""
        return tuple(dict.fromkeys(n.name for n in walk_tree(self.tree) if isinstance(n, Name)))

    def check_names(self, variables: Collection[str]) -> None:
        """Require that every name is defined, and that no unit could be one of `variables`."""
        for node in walk_tree(self.tree):
            match node:
                case Name(name) if name not in variables and name not in CONSTANTS:
                    suggestion = format_suggestion(name, [*variables, *CONSTANTS])
                    raise ValueError(f"unknown name {name}; {suggestion}")
                case Number(_, unit) if (symbol := re.split(r"[*^]", unit)[0]) in variables:
                    raise ValueError(
                        f"{symbol} after a number may be a unit or a variable; "
                        "write a product with *, or the number in SI without its unit"
                    )

    def check_units(self, units: Mapping[str, str]) -> None:
        """Refuse a mismatch such as `freq < 5 um`, given the SI `units` of the variables."""
        unit_inference.check_units(self.tree, units)

    def infer_unit(self, units: Mapping[str, str]) -> str:
        """Return the SI unit of the value, given those of the variables; '' if it is not known."""
        return unit_inference.infer_unit(self.tree, units)

    def encode_text(self, labels: Mapping[str, Sequence[str]]) -> Self:
        """Return a copy in which text is replaced by its index among its variable's `labels`.

        That is how a formula reads text variables. The quotes in `metal == "M5"` are optional.
        """
        return replace(self, tree=_encode_text(self.tree, labels))

    def evaluate(self, variables: Mapping[str, Any], functions: Functions | None = None) -> Array:
        """Return the value for real or complex `variables`, which broadcast against each other.

        A condition gives booleans. An undefined value is NaN, and a comparison with it is false.
        `functions` implements the `extra_functions` of `parse`.
        """
        self.check_names(variables)
        with np.errstate(all="ignore"):
            value = _evaluate_arrays(self.tree, variables, functions or {})
        return np.asarray(value, bool if is_condition(self.tree) else None)

    def compute_margin(self, variables: Mapping[str, Any]) -> Array:
        """Return a continuous value that is at least 0 where this condition holds.

        For `a <= b` it is b - a; `and` takes the minimum and `or` the maximum.
        """
        self.check_names(variables)
        with np.errstate(all="ignore"):
            return _compute_margin(self.tree, variables)

    def build_nodes(self, variables: Mapping[str, ComplexNode]) -> ComplexNode:
        """Return the graph nodes that compute the value. A condition gives 1 or 0."""
        self.check_names(variables)
        return _fold_tree(
            self.tree,
            variables,
            lambda number: ComplexNode(np.float64(number.real), np.float64(number.imag)),
            lambda name, arguments: complex_nodes.FUNCTIONS[name](*arguments),
        )


def _fold_tree[T](
    tree: Expression,
    variables: Mapping[str, T],
    convert_number: Callable[[float | complex], T],
    apply_function: Callable[[str, list[T]], T],
) -> T:
    match tree:
        case Number(value):
            return convert_number(value)
        case Name(name):
            return variables[name] if name in variables else convert_number(CONSTANTS[name])
        case Call(function, arguments):
            values = [_fold_tree(a, variables, convert_number, apply_function) for a in arguments]
            return apply_function(function, values)
    raise ValueError(f'"{tree.value}" is compared with a variable that holds numbers, not text')


def _evaluate_arrays(tree: Expression, variables: Mapping[str, Any], functions: Functions) -> Any:
    def apply_function(name: str, arguments: list[Any]) -> Any:
        if name in functions:
            return functions[name](*arguments)
        return array_functions.apply_function(name, arguments)

    return _fold_tree(tree, variables, np.asarray, apply_function)


def _compute_margin(tree: Expression, variables: Mapping[str, Any]) -> Array:
    assert isinstance(tree, Call)
    if tree.function in COMPARISONS:
        left, right = (_evaluate_arrays(each, variables, {}) for each in tree.arguments)
        return array_functions.compute_comparison_margin(tree.function, left, right)
    combine: Any = {"and": np.minimum, "or": np.fmax, "not": np.negative}[tree.function]
    margin: Array = combine(*(_compute_margin(each, variables) for each in tree.arguments))
    return margin


def _encode_text(tree: Expression, labels: Mapping[str, Sequence[str]]) -> Expression:
    match tree:
        case Call("==" | "!=", (Name(left), Name(right))) if left in labels and right in labels:
            matches = [
                Call("and", (_select_label(left, text, labels), _select_label(right, text, labels)))
                for text in labels[left]
                if text in labels[right]
            ]
            equal: Expression = Call("<", (Number(0.0), Number(0.0)))
            for each in matches:
                equal = Call("or", (equal, each))
            return equal if tree.function == "==" else Call("not", (equal,))
        case Call("==" | "!=", (Name(name), Text(text) | Name(text))) if name in labels:
            return replace(_select_label(name, text, labels), function=tree.function)
        case Call("==" | "!=", (Text() | Name() as other, Name(name) as variable)) if (
            name in labels
        ):
            return _encode_text(Call(tree.function, (variable, other)), labels)
        case Call(function, arguments):
            return Call(function, tuple(_encode_text(each, labels) for each in arguments))
        case Name(name) if name in labels:
            raise ValueError(f'{name} holds text; compare it, as in {name} == "{labels[name][0]}"')
    return tree


def _select_label(name: str, text: str, labels: Mapping[str, Sequence[str]]) -> Call:
    """Return the condition that the text variable `name` has the value `text`."""
    if text not in labels[name]:
        raise ValueError(f"{name} is never '{text}'; {format_suggestion(text, labels[name])}")
    return Call("==", (Name(name), Number(float(labels[name].index(text)))))
