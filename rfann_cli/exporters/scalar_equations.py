"""A graph as a sequence of scalar equations, for SPICE and Verilog-A, which have no arrays.

A value stays in the form gain * variable + offset for as long as possible, which folds input and
output scaling into the adjacent weights.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rfann_cli.exporters.function_graph import simplify_graph
from rfann_cli.graph import Graph, Node
from rfann_cli.graph.rules import RULES

# Piecewise, so that it neither overflows for large arguments nor loses precision for negative ones.
_SOFTPLUS = "({0} > 36 ? {0} : ({0} < -12 ? exp({0})*(1 - 0.5*exp({0})) : ln(1 + exp({0}))))"
EXPRESSIONS = {
    **{name: name + "({0})" for name in ("tanh", "atan", "exp", "sin", "cos", "sqrt", "sinh")},
    "asinh": "asinh({0})",
    "log": "ln({0})",
    "reciprocal": "(1/{0})",
    "softplus": _SOFTPLUS,
    "multiply": "{0}*{1}",
}
"""The template of each nonlinear operation, valid in both SPICE and Verilog-A."""
VariableFormatter = Callable[[int], str]
"""Maps a variable's index to its text in an expression."""


class Term(NamedTuple):
    """The value gain * variable + offset. A constant has no variable."""

    offset: float
    gain: float = 0.0
    variable: int | None = None

    def scale_by(self, factor: float) -> Term:
        gain = self.gain * factor
        return Term(self.offset * factor, gain, self.variable if gain else None)

    def format_operand(self, format_variable: VariableFormatter) -> str:
        """Return the term's text, in parentheses unless it is a plain variable."""
        if self.variable is not None and (self.offset, self.gain) == (0, 1):
            return format_variable(self.variable)
        return f"({format_sum([self], format_variable)})"


class Equation(NamedTuple):
    """The right-hand side that defines one variable."""

    op: str
    """`input`, `sum`, or a key of EXPRESSIONS."""
    args: tuple[Term, ...] = ()

    @property
    def variables(self) -> list[int]:
        return [arg.variable for arg in self.args if arg.variable is not None]

    def format_expression(self, format_variable: VariableFormatter) -> str:
        if self.op == "sum":
            return format_sum(self.args, format_variable)
        operands = (arg.format_operand(format_variable) for arg in self.args)
        return EXPRESSIONS[self.op].format(*operands)


class ScalarEquations:
    """The equations of a graph. `equations[k]` defines variable k, and the inputs come first."""

    def __init__(self, graph: Graph) -> None:
        self.equations = [Equation("input")] * graph.input.width
        self._variable_by_equation: dict[Equation, int] = {}
        graph = simplify_graph(graph)
        terms = {graph.input: [Term(0.0, 1.0, index) for index in range(graph.input.width)]}
        for node in graph.nodes[1:]:
            terms[node] = self._expand_node(node, [terms[arg] for arg in node.args])
        self.outputs = terms[graph.output]
        self.use_counts = Counter(term.variable for term in self.outputs)
        for variable in reversed(range(len(self.equations))):
            if self.use_counts[variable]:
                self.use_counts.update(self.equations[variable].variables)

    @property
    def live_equations(self) -> dict[int, Equation]:
        """The equations that the outputs depend on, by variable, in evaluation order."""
        return {
            variable: equation
            for variable, equation in enumerate(self.equations)
            if self.use_counts[variable] and equation.args
        }

    def find_constant_variables(self, parameter_count: int) -> set[int]:
        """Return the variables that depend only on the first `parameter_count` inputs."""
        constants = set(range(parameter_count))
        for variable, equation in self.live_equations.items():
            if constants.issuperset(equation.variables):
                constants.add(variable)
        return constants

    def evaluate_variables(self, inputs: Sequence[float]) -> dict[int | None, float]:
        """Return the value of each input and each live variable."""
        values: dict[int | None, float] = {None: 0.0, **dict(enumerate(inputs))}
        for variable, (op, args) in self.live_equations.items():
            operands = np.array([[[arg.offset + arg.gain * values[arg.variable]]] for arg in args])
            values[variable] = (operands if op == "sum" else RULES[op].value(None, *operands)).sum()
        return values

    def _expand_node(self, node: Node, args: list[list[Term]]) -> list[Term]:
        """Return a term for each row of `node`, given those of its arguments."""
        data = [] if node.data is None else node.data.tolist()
        match node.op:
            case "constant":
                return [Term(row[0]) for row in data]
            case "take":
                return [args[0][index] for index in data]
            case "concat":
                return [term for arg in args for term in arg]
            case "affine":
                terms = [*args[0], Term(1.0)]
                return [
                    self._add_terms(map(Term.scale_by, terms, row, strict=True)) for row in data
                ]
            case "add":
                return list(map(self._add_terms, zip(*args, strict=True)))
            case "multiply":
                return list(map(self._multiply_terms, *args, strict=True))
        return [self._define_variable(Equation(node.op, (term,))) for term in args[0]]

    def _add_terms(self, terms: Iterable[Term]) -> Term:
        offset, gains = 0.0, dict[int, float]()
        for term in terms:
            offset += term.offset
            if term.variable is not None:
                gains[term.variable] = gains.get(term.variable, 0.0) + term.gain
        merged = [Term(0.0, gain, variable) for variable, gain in gains.items() if gain]
        if len(merged) > 1:
            return self._define_variable(Equation("sum", (*merged, Term(offset))))
        return merged[0]._replace(offset=offset) if merged else Term(offset)

    def _multiply_terms(self, first: Term, second: Term) -> Term:
        if first.variable is None:
            return second.scale_by(first.offset)
        if second.variable is None:
            return first.scale_by(second.offset)
        return self._define_variable(Equation("multiply", (first, second)))

    def _define_variable(self, equation: Equation) -> Term:
        """Return the variable of `equation`. Equal equations have the same variable."""
        if equation not in self._variable_by_equation:
            self._variable_by_equation[equation] = len(self.equations)
            self.equations.append(equation)
        return Term(0.0, 1.0, self._variable_by_equation[equation])


def format_sum(terms: Iterable[Term], format_variable: VariableFormatter) -> str:
    """Return the sum of `terms` as text, with every digit of each number."""
    parts = []
    for offset, gain, variable in terms:
        if variable is not None:
            coefficient = "" if abs(gain) == 1 else f"{abs(gain)!r}*"
            parts.append(f"{'-' if gain < 0 else '+'} {coefficient}{format_variable(variable)}")
        if offset:
            parts.append(f"{'-' if offset < 0 else '+'} {abs(offset)!r}")
    return " ".join(parts).removeprefix("+ ") or "0.0"
