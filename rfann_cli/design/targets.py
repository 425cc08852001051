"""Resolving a goal against a model: the quantity to compute, and the points at which to do so."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from rfann_cli.data.arrays import generate_points
from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Array
from rfann_cli.design.constraints import ConstraintRegion, list_constraint_regions
from rfann_cli.design.goals import Goal, Interval
from rfann_cli.design.quantities import resolve_quantity
from rfann_cli.design.validation import get_input_column, require_in_range
from rfann_cli.formula.tree import Call
from rfann_cli.models.base import Model
from rfann_cli.models.domain import ExcludedRegion
from rfann_cli.models.scaling import Column
from rfann_cli.rf import phase
from rfann_cli.rf.figures import Evaluator, Quantity

_MIN_POINTS_PER_AXIS = 5
_RANGE_SEARCH_POINT_COUNT = 10_001
Region = ExcludedRegion | ConstraintRegion


@dataclass(frozen=True, eq=False)
class Target:
    """A goal that has been resolved against one model."""

    goal: Goal
    quantity: Quantity
    is_phase: bool
    axes: Mapping[str, Array]
    """Values by input name. The goal applies at every combination of them."""
    excluded_regions: tuple[Region, ...] = ()
    """The excluded regions of the quantity's outputs, and the constraints between inputs."""

    @classmethod
    def from_goal(
        cls, goal: Goal, model: Model, sweep_inputs: Collection[str], point_count: int
    ) -> Self:
        """Resolve `goal` on a grid of about `point_count` points. Raises ValueError if invalid.

        Each of `sweep_inputs` spans its valid range, unless the goal has a condition on it.
        """
        intervals = resolve_conditions(goal, model)
        conditioned_inputs = set(intervals)
        quantity_name, quantity = resolve_quantity(goal, model)
        regions: list[Region] = [
            region
            for region in model.excluded_regions
            if len(region.outputs) == len(model.outputs)
            or set(region.outputs) & set(quantity.column_names)
        ]
        regions += list_constraint_regions(model)
        for name in sweep_inputs:
            if name not in intervals:
                intervals[name] = _find_valid_interval(get_input_column(model, name), regions)
        if quantity.is_per_design:
            if FREQUENCY in conditioned_inputs:
                raise ValueError(f"{quantity_name} is one value for the whole sweep; give no band")
            top = get_input_column(model, FREQUENCY).high
            intervals[FREQUENCY] = Interval(top, top, "")
        axes = _generate_axes(model, intervals, point_count)
        grid = build_grid(axes)
        for region in regions:
            if region.input_names <= conditioned_inputs and region.contains(grid).any():
                raise ValueError(f"some of its points are {region.description}; narrow the goal")
        return cls(goal, quantity, ColumnName.parse(quantity_name).is_phase, axes, tuple(regions))

    @cached_property
    def points(self) -> dict[str, Array]:
        """The combinations of `axes`, without those at which no design is in the domain."""
        grid = build_grid(self.axes)
        masks = [
            region.contains(grid)
            for region in self.excluded_regions
            if region.input_names <= grid.keys()
        ]
        is_valid = ~np.any(masks, axis=0)
        return {name: grid[name][is_valid] for name in grid} if masks and is_valid.any() else grid

    @property
    def point_count(self) -> int:
        return max(map(len, self.points.values()), default=1)

    @cached_property
    def bounds(self) -> Array:
        """The finite limits, lower first. An objective has the single bound 0."""
        return np.array(self.goal.limits.finite_bounds if self.goal.limits else [0.0])

    @cached_property
    def signs(self) -> Array:
        """For each of `bounds`, 1 if the quantity should be above it, and -1 if below."""
        if not (limits := self.goal.limits):
            return np.array([float(self.goal.direction)])
        return np.array([1.0, -1.0])[np.isfinite([limits.low, limits.high])]

    def compute_values(self, evaluator: Evaluator) -> Array:
        """Return the goal's quantity for each row of the table of `evaluator`."""
        values, tree = evaluator.evaluate(self.quantity), self.quantity.tree
        if self.is_phase:
            # The branch cut is opposite the middle of two limits, so they may enclose 180 deg.
            center = self.bounds.mean() if len(self.bounds) == 2 else 0
            return np.asarray(center + phase.wrap_phase(values - center))
        if isinstance(tree, Call) and tree.function == "zero_freq" and (self.signs > 0).all():
            # A part without a self-resonance in the band has it at the band's end, or above.
            return np.where(np.isnan(values), self.axes[FREQUENCY][-1], values)
        return values

    def describe_outcome(
        self, value: float, margin: float, location: Mapping[str, float], uncertainty: float | None
    ) -> dict[str, Any]:
        """Return the keys that `--json` prints, for the worst point, which is at `location`."""
        names = [n for n in self.axes if not (n == FREQUENCY and self.quantity.is_per_design)]
        return {
            "goal": self.goal.text,
            "value": float(value),
            "unit": self.quantity.unit,
            "at": {name: float(location[name]) for name in names},
            "margin": float(margin) if self.goal.limits else None,
            "uncertainty": None if uncertainty is None else float(uncertainty),
            "met": not self.goal.limits or bool(margin >= 0),
        }

    def compute_margins(self, values: Array) -> Array:
        """Return sign * (value - bound), as (..., bounds, points), for `values`, (..., points)."""
        return self.signs[:, None] * (values[..., None, :] - self.bounds[:, None])


def get_sweep_inputs(model: Model) -> list[str]:
    """Return the names of the inputs that vary within a design. Frequency is always one."""
    return [name for name in model.input_names if name in model.swept or name == FREQUENCY]


def resolve_conditions(goal: Goal, model: Model) -> dict[str, Interval]:
    """Return the interval of each of the goal's conditions, by input name."""
    intervals: dict[str, Interval] = {}
    for name, interval in goal.conditions:
        column = get_input_column(model, name or _infer_input(model, interval.unit.strip("%")))
        if column.name in intervals:
            raise ValueError(f"{column.name} has two conditions; write one goal for each")
        for bound in interval.low, interval.high:
            require_in_range(column, bound, interval.unit)
        intervals[column.name] = interval
    return intervals


def _infer_input(model: Model, unit: str) -> str:
    """Return the input that a condition such as `at 5 GHz` means. Sweep inputs take precedence."""
    same_unit = [column.name for column in model.inputs if column.unit == unit]
    sweep_inputs = get_sweep_inputs(model)
    candidates = [name for name in same_unit if name in sweep_inputs]
    candidates = candidates or (same_unit if unit else sweep_inputs)
    if len(candidates) != 1:
        example = (candidates or sweep_inputs or model.input_names)[0]
        raise ValueError(f"the condition does not identify an input; write 'at {example} = ...'")
    return candidates[0]


def _find_valid_interval(column: Column, regions: Collection[Region]) -> Interval:
    """Return the training range of `column`, without the ends that `regions` exclude."""
    values = generate_points(
        column.low, column.high, _RANGE_SEARCH_POINT_COUNT, column.transform == "log"
    )
    for region in regions:
        if region.input_names == {column.name}:
            is_excluded = region.contains({column.name: values})
            if not is_excluded.all():
                values = values[~is_excluded]
    return Interval(values[0], values[-1], "")


def _generate_axes(
    model: Model, intervals: Mapping[str, Interval], point_count: int
) -> dict[str, Array]:
    """Return values in each of `intervals`, such that their grid has about `point_count` points."""
    band_count = sum(interval.low < interval.high for interval in intervals.values())
    points_per_axis = max(
        round(point_count ** (1 / (band_count or 1))), min(point_count, _MIN_POINTS_PER_AXIS)
    )
    axes = {}
    for name, (low, high, _) in sorted(intervals.items()):
        column = get_input_column(model, name)
        count = points_per_axis if low < high else 1
        axes[name] = generate_points(low, high, count, column.transform == "log")
        if column.is_discrete:
            axes[name] = np.unique(column.round_to_allowed(axes[name]))
    return axes


def build_grid(axes: Mapping[str, Array]) -> dict[str, Array]:
    """Return the Cartesian product of `axes`, with the last axis changing fastest."""
    grids = np.meshgrid(*axes.values(), indexing="ij")
    return {name: grid.ravel() for name, grid in zip(axes, grids, strict=True)}
