"""A condition on instance parameters as one expression, for SPICE and Verilog-A."""

from collections.abc import Mapping

from rfann_cli.exporters.input_checks import build_node
from rfann_cli.exporters.scalar_equations import ScalarEquations
from rfann_cli.formula.tree import RELATIVE_TOLERANCE, Call, Expression
from rfann_cli.graph import Graph

_LOGICAL_SYMBOLS = {"and": " && ", "or": " || "}


def format_condition(condition: Expression, identifiers: Mapping[str, str]) -> str:
    """Return `condition` in the syntax that SPICE and Verilog-A share.

    `identifiers` has the name of each input in that language.
    """
    match condition:
        case Call("and" | "or" as operator, operands):
            texts = (f"({format_condition(operand, identifiers)})" for operand in operands)
            return _LOGICAL_SYMBOLS[operator].join(texts)
        case Call("not", (operand,)):
            return f"({format_condition(operand, identifiers)}) == 0"
    assert isinstance(condition, Call)
    left, right = (_format_value(operand, identifiers) for operand in condition.arguments)
    # As in `Formula.evaluate`, values that differ only by rounding are equal.
    difference, tolerance = f"{left} - {right}", f"{RELATIVE_TOLERANCE!r}*abs({left})"
    if condition.function in ("==", "!="):
        return f"abs({difference}) {'<=' if condition.function == '==' else '>'} {tolerance}"
    sign = "-" if condition.function in ("<", ">=") else ""
    return f"{difference} {condition.function} ({sign}{tolerance})"


def _format_value(tree: Expression, identifiers: Mapping[str, str]) -> str:
    """Return the arithmetic `tree` as one operand."""
    names = list(identifiers)
    system = ScalarEquations(Graph.trace(lambda x: build_node(tree, names, x), len(names)))

    def format_variable(index: int) -> str:
        if index < len(names):
            return identifiers[names[index]]
        return f"({system.equations[index].format_expression(format_variable)})"

    return system.outputs[0].format_operand(format_variable)
