"""The conditions under which a design exists, which an export checks: values and constraints."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from rfann_cli.formula import ComplexNode, Formula
from rfann_cli.formula.tree import Call, Expression, Name, Number
from rfann_cli.graph import Graph, Node, affine, concat
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import DISCRETE_TOLERANCE, Column


class InputCheck(NamedTuple):
    failure: str
    """A few words that say what is wrong, such as `turns is not a whole number`."""
    condition: Expression


def list_input_checks(model: Model, names: Sequence[str]) -> Iterator[InputCheck]:
    """Yield the checks of `model` that need only the inputs `names`."""
    for column in model.inputs:
        if column.name in names and column.is_discrete:
            expected = "one of its listed values" if column.values else "a whole number"
            yield InputCheck(f"{column.name} is not {expected}", _build_value_condition(column))
    for number, constraint in enumerate(model.constraints, 1):
        if set(constraint.input_names) <= set(names):
            yield InputCheck(f"constraint {number} is violated", constraint.formula.tree)


def guard_graph(graph: Graph, model: Model) -> Graph:
    """Return `graph`, which takes the inputs of `model`, with NaN where a check would fail."""
    x, margins = graph.input, []
    for index, column in enumerate(model.inputs):
        if column.values:
            distances = (x[index] - np.array(column.values)) / _get_tolerance(column)
            margins.append(
                affine((distances * -distances).apply("exp"), [1] * distances.width, -0.5)
            )
        elif column.integer:
            sine = (x[index] * math.pi).apply("sin")
            margins.append(_get_tolerance(column) ** 2 - sine * sine)
    margins += [build_node(c.formula.tree, model.input_names, x) - 0.5 for c in model.constraints]
    if not margins:
        return graph
    # The root of a negative margin is the only NaN that every format can express.
    return Graph(x, graph.output + affine(concat(margins).apply("sqrt"), [1] * len(margins)) * 0.0)


def _get_tolerance(column: Column) -> float:
    return DISCRETE_TOLERANCE * (max(abs(column.low), abs(column.high)) or 1.0)


def _build_value_condition(column: Column) -> Expression:
    x = Name(column.name)
    if column.values:
        conditions = (Call("==", (x, Number(value))) for value in column.values)
        return reduce(lambda first, second: Call("or", (first, second)), conditions)
    sine = Call("sin", (Call("*", (x, Number(math.pi))),))
    return Call("<", (Call("*", (sine, sine)), Number(_get_tolerance(column) ** 2)))


def build_node(tree: Expression, names: Sequence[str], x: Node) -> Node:
    """Return the value of `tree` on `x`, whose rows are the inputs `names`."""
    variables = {name: ComplexNode(x[index]) for index, name in enumerate(names)}
    return Formula("", tree).build_nodes(variables).to_nodes()[0]
