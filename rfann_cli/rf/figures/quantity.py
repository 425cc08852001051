"""`Quantity`: an expression over the columns of a table, in which subexpressions are shared.

It is a tree of the formula language whose names are all real columns. It may also call the sweep
functions, and these two:

    <A>_to_<B>(z1, ..., zn, a11, a12, ..., ann)   converts an n-port's parameters, as in S_to_Y;
                                                  z are the ports' reference impedances in ohm
    entry(matrix, row, column)                    reads such a result, counting from 0
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rfann_cli.formula import Formula
from rfann_cli.formula.formula import CONSTANTS
from rfann_cli.formula.tree import Call, Expression, Name, Number
from rfann_cli.rf.figures.definitions import parse_figure_formula
from rfann_cli.rf.figures.sweeps import SWEEP_FUNCTIONS, SweepFunction


@dataclass(frozen=True, eq=False, repr=False)
class Quantity:
    tree: Expression
    unit: str = ""
    is_complex: bool = False
    title: str = ""
    """For an axis or a table; empty unless it is a named figure."""

    @cached_property
    def column_names(self) -> list[str]:
        """The columns that the value depends on."""
        nodes = list_nodes([self.tree])
        return list(dict.fromkeys(node.name for node in nodes if isinstance(node, Name)))

    @cached_property
    def needs_sweep(self) -> bool:
        """Whether a row's value depends on other frequencies, or samples, of its design."""
        return bool(self.sweep_functions)

    @cached_property
    def sweep_functions(self) -> list[SweepFunction]:
        calls = (node for node in list_nodes([self.tree]) if isinstance(node, Call))
        return [
            SWEEP_FUNCTIONS[call.function] for call in calls if call.function in SWEEP_FUNCTIONS
        ]

    @cached_property
    def is_per_design(self) -> bool:
        """Whether it reduces a sweep to one value, as a self-resonance does."""
        nodes = list_nodes([self.tree], skip_reductions=True)
        return self.needs_sweep and not any(isinstance(node, Name) for node in nodes)

    def with_unit(self, unit: str) -> Quantity:
        return replace(self, unit=unit)


def list_nodes(trees: Iterable[Expression], skip_reductions: bool = False) -> list[Expression]:
    """Return each node of `trees` once, after its arguments: the order in which to compute them."""
    nodes: dict[int, Expression] = {}

    def visit_node(node: Expression) -> None:
        if id(node) in nodes:
            return
        if isinstance(node, Call):
            sweep_function = SWEEP_FUNCTIONS.get(node.function)
            if not (skip_reductions and sweep_function and sweep_function.is_reduction):
                for argument in node.arguments:
                    visit_node(argument)
        nodes[id(node)] = node

    for tree in trees:
        visit_node(tree)
    return list(nodes.values())


def apply_formula(formula: Formula | str, operands: Mapping[str, Quantity]) -> Quantity:
    """Return `formula` with `operands` in place of its names. Raises ValueError if invalid."""
    formula = parse_figure_formula(formula) if isinstance(formula, str) else formula
    # Evaluating it on dummy values gives its type, and refuses a complex value in a real function.
    dummies = {name: 1j if operand.is_complex else 1.0 for name, operand in operands.items()}
    functions = {name: function.check_types for name, function in SWEEP_FUNCTIONS.items()}
    is_complex = np.iscomplexobj(formula.evaluate(dummies, functions))
    unit = formula.infer_unit({name: operand.unit for name, operand in operands.items()})
    return Quantity(_substitute_names(formula.tree, operands), unit, is_complex)


def _substitute_names(tree: Expression, operands: Mapping[str, Quantity]) -> Expression:
    match tree:
        case Name(name):
            return operands[name].tree if name in operands else Number(CONSTANTS[name])
        case Call(function, arguments):
            return Call(function, tuple(_substitute_names(each, operands) for each in arguments))
    return tree
