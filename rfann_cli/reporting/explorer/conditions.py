"""The model's domain and a spec's goals, as expressions that the page evaluates."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.design.targets import Target
from rfann_cli.formula.tree import Call, Expression, Name, Number
from rfann_cli.models.base import RANGE_TOLERANCE, Model
from rfann_cli.models.column_units import format_range
from rfann_cli.models.device_figures import SPOT_FREQUENCY
from rfann_cli.models.domain import Axis, ExcludedRegion
from rfann_cli.models.line import GRID_TOLERANCE, LineModel
from rfann_cli.reporting.explorer.catalog import Catalog
from rfann_cli.rf.figures import Quantity
from rfann_cli.rf.figures.quantity import apply_formula


def serialize_violations(catalog: Catalog, bounded_names: Sequence[str]) -> list[dict[str, Any]]:
    """Return `Model.find_violations` as data. The ranges of `bounded_names` limit the domain."""
    return [
        {"description": description, "node": catalog.add_tree(tree), "outputs": outputs}
        for description, tree, outputs in _list_violations(catalog.model, bounded_names)
    ]


def serialize_goal(catalog: Catalog, target: Target, is_device: bool) -> dict[str, Any]:
    """Return `target` as data, and add its quantity to `catalog`."""
    input_names, limits = catalog.model.input_names, target.goal.limits
    points = {name: values.tolist() for name, values in target.points.items()}
    if is_device and FREQUENCY in input_names:
        points[FREQUENCY] = [SPOT_FREQUENCY] * target.point_count
    return {
        "text": target.goal.text,
        "quantity": catalog.add_quantity(target.goal.quantity, target.quantity),
        "node": catalog.add_tree(_build_goal_value(target).tree),
        "isObjective": not limits,
        "bounds": list(zip(target.bounds.tolist(), target.signs.tolist(), strict=True)),
        "points": [(input_names.index(name), values) for name, values in points.items()],
    }


def _build_goal_value(target: Target) -> Quantity:
    """Return `Target.compute_values` as an expression."""
    quantity, tree = target.quantity, target.quantity.tree
    if target.is_phase:
        center = target.bounds.mean() if len(target.bounds) == 2 else 0
        return _substitute("c + deg(exp(j * pi / 180 * (x - c)))", x=tree, c=center)
    if isinstance(tree, Call) and tree.function == "zero_freq" and (target.signs > 0).all():
        return _substitute("where(x > 0, x, top)", x=tree, top=target.axes[FREQUENCY][-1])
    return quantity


def _list_violations(
    model: Model, bounded_names: Sequence[str]
) -> Iterator[tuple[str, Expression, Sequence[str] | None]]:
    """Yield a description, the condition, and the outputs that it applies to; None for all."""
    for column in (column for column in model.inputs if column.name in bounded_names):
        tolerance = RANGE_TOLERANCE * max(abs(column.low), abs(column.high))
        bounds = {"low": column.low - tolerance, "high": column.high + tolerance}
        condition = _substitute("x < low or x > high", x=Name(column.name), **bounds)
        description = f"outside the training range of {column.name} ({format_range(column)})"
        yield description, condition.tree, None
    for constraint in model.constraints:
        yield (
            f"outside the constraint {constraint.text}",
            Call("not", (constraint.formula.tree,)),
            None,
        )
    for region in model.excluded_regions:
        yield region.description, _build_region_condition(region), region.outputs
    for grid in model.grids if isinstance(model, LineModel) else ():
        condition = _substitute(
            "abs(sin(pi * (x - origin) / step)) > limit",
            x=Name(grid.name),
            origin=grid.origin,
            step=grid.step,
            limit=math.sin(math.pi * GRID_TOLERANCE),
        )
        between_steps = {grid.name: np.array([grid.origin + grid.step / 2])}
        yield model.find_violations(between_steps)[-1].description, condition.tree, None


def _build_region_condition(region: ExcludedRegion) -> Expression:
    coordinates = [_build_coordinate(axis) for axis in region.axes]
    features = [*coordinates, *(Call("*", (u, u)) for u in coordinates), Number(1.0)]
    values = [
        _reduce_trees("+", [Call("*", (Number(w), u)) for w, u in zip(each, features, strict=True)])
        for each in region.quadrics
    ]
    return Call(">", (_reduce_trees("max", values), Number(0.0)))


def _build_coordinate(axis: Axis) -> Expression:
    text = "2 * log(x / low) / log(high / low) - 1" if axis.log else "2*(x - low)/(high - low) - 1"
    return _substitute(text, x=Name(axis.name), low=axis.low, high=axis.high).tree


def _reduce_trees(function: str, trees: Sequence[Expression]) -> Expression:
    return reduce(lambda first, second: Call(function, (first, second)), trees)


def _substitute(formula: str, **operands: Expression | float) -> Quantity:
    trees = {
        name: Number(float(each)) if isinstance(each, int | float) else each
        for name, each in operands.items()
    }
    return apply_formula(formula, {name: Quantity(tree) for name, tree in trees.items()})
