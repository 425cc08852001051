"""A study as the search sees it: its design space, its corners, and its goals on a grid.

The goals can be resolved only when the first result shows which columns the solver gives.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, find_complex_quantities, list_part_names
from rfann_cli.data.table import Array, Table, concatenate
from rfann_cli.design.constraints import ConstraintRegion, list_constraint_regions
from rfann_cli.design.goals import Interval
from rfann_cli.design.search.grid import Grid, select_axes
from rfann_cli.design.space import DesignSpace
from rfann_cli.design.study import Study
from rfann_cli.design.targets import Target
from rfann_cli.graph import Graph, affine
from rfann_cli.io.derived_outputs import add_cartesian_columns
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import RfannError

_ROUNDING_ERROR = 1e-9
_MAX_EXTRA_ENTRY_COUNT = 9


@dataclass(frozen=True, eq=False)
class SearchProblem:
    study: Study
    """Its model only names the columns; see `build_template`."""
    space: DesignSpace
    resolved_grid: Grid | None = None
    _is_allowed_by_design: dict[bytes, bool] = field(default_factory=dict)

    @property
    def grid(self) -> Grid:
        assert self.resolved_grid, "resolve_goals has not been called"
        return self.resolved_grid

    @cached_property
    def start(self) -> Array:
        """The coordinates of the first design: the spec's values, or else the ranges' centers."""
        names, space = self.study.model.input_names, self.space
        has_value = [names[index] in self.study.spec.design for index in space.indices]
        point = np.where(has_value, space.to_normalized(space.base), 0.5)
        return np.asarray(space.round_coordinates(point[None])[0])

    @cached_property
    def corners(self) -> dict[str, Array]:
        """The ends of the goals' conditions on inputs that are not swept; see `Grid.corners`."""
        model, conditions = self.study.model, self.study.list_conditions()
        for column in model.inputs:  # a goal spans all frequencies, unless it gives some
            if column.name == FREQUENCY and FREQUENCY not in self.study.design_names:
                band = Interval(column.low, column.high, "")
                conditions = [{FREQUENCY: band} | each for each in conditions]
        names = [
            name
            for name in model.input_names
            if name not in model.swept and any(name in each for each in conditions)
        ]
        points = dict.fromkeys(
            point
            for each in conditions
            for point in product(*(each[name][:2] if name in each else [None] for name in names))
        )
        return dict(zip(names, np.array(list(points), float).T, strict=True))

    @property
    def corner_count(self) -> int:
        """The number of solver runs for one design."""
        return max(map(len, self.corners.values()), default=1)

    def list_runs(self, designs: Array) -> Array:
        """Return `designs`, (inputs, designs), at each corner, as (inputs, corners, designs)."""
        runs = np.repeat(designs[:, None], self.corner_count, axis=1)
        for name, values in self.corners.items():
            index = self.study.model.input_names.index(name)
            runs[index] = np.where(np.isnan(values[:, None]), designs[index], values[:, None])
        return runs

    def resolve_goals(self, result: Table) -> Self:
        """Return the problem with a grid, made from `result` unless it has one."""
        if self.resolved_grid:
            return self
        model, result = self.study.model, add_cartesian_columns(result)
        names = [
            name
            for name in result.columns
            if name not in {*model.input_names, *result.swept, *result.options}
            and np.isfinite(result[name]).any()
        ]
        study = replace(self.study, model=_describe_result(model, result, names))
        # Each goal applies at the spec's value of a swept input, if it has one.
        fixed_axes = {
            name: self.space.base[[model.input_names.index(name)]]
            for name in model.swept
            if name in {*study.spec.design, *study.spec.vary}
        }
        targets = [
            replace(each, axes={**fixed_axes, **each.axes})
            for each in study.build_response().targets
        ]
        used_names = {name for target in targets for name in target.quantity.column_names}
        # The other entries of a complex response may show its structure.
        used_names.update(list_part_names(find_complex_quantities(names)[:_MAX_EXTRA_ENTRY_COUNT]))
        output_names = [name for name in names if name in used_names] or names
        axes = select_axes(targets, study.model.swept, result, study.spec.points)
        grid = Grid(model.input_names, output_names, result.reference, targets, self.corners, axes)
        return replace(self, resolved_grid=grid)

    def replace_targets(self, targets: Sequence[Target]) -> Self:
        return replace(self, resolved_grid=replace(self.grid, targets=targets))

    def tabulate_results(self, design: Array, results: Sequence[Table]) -> tuple[Array, Array]:
        """Return the outputs and the margins of `design` on the grid."""
        outputs = self.grid.tabulate(results)
        margins = self.grid.list_margins(design, outputs)
        # The solver's points that the grid lacks must meet the goals too.
        own_grid = self._build_own_grid(results)
        own_margins = own_grid.list_margins(design, own_grid.tabulate(results))
        for rows, own_rows in zip(margins, own_margins, strict=True):
            rows[rows.argmin()] = np.minimum(rows.min(), own_rows.min())
        return outputs, np.concatenate(margins)

    def evaluate_goals(self, design: Array, results: Sequence[Table]) -> list[dict[str, Any]]:
        """Return each goal's outcome at all of the solver's points, with the keys of `--json`.

        A value between two points is interpolated. Its uncertainty is the difference between cubic
        and linear interpolation.
        """
        grid, outcomes = self._build_own_grid(results), []
        cubic, linear = (
            grid.create_evaluator(design[:, None], grid.tabulate(results, degree)[None])
            for degree in (3, 1)
        )
        for index, target in enumerate(grid.targets):
            values, linear_values = (
                grid.compute_values(index, each)[0] for each in (cubic, linear)
            )
            margins = target.compute_margins(values).min(axis=0)
            worst = margins.argmin()  # the first NaN, if there is one
            point = grid.goal_points[index][worst]
            location = {name: values[point] for name, values in grid.points.items()}
            error = abs(values[worst] - linear_values[worst])
            error *= error > _ROUNDING_ERROR * abs(values[worst])
            outcomes.append(target.describe_outcome(values[worst], margins[worst], location, error))
        return outcomes

    def _build_own_grid(self, results: Sequence[Table]) -> Grid:
        grid = self.grid
        return replace(grid, axes=select_axes(grid.targets, list(grid.axes), concatenate(results)))

    def is_allowed(self, design: Array) -> bool:
        """Return whether `design` is in the space, and meets the constraints between inputs."""
        if (key := design.tobytes()) not in self._is_allowed_by_design:
            space, indices = self.space, self.design_indices
            nearest = space.round_discrete(
                space.from_normalized(space.to_normalized(design))[:, None]
            )
            is_inside = np.allclose(nearest[indices, 0], design[indices], rtol=1e-6, atol=1e-30)
            is_feasible = (self.compute_violations(design[:, None]) <= 0).all()
            self._is_allowed_by_design[key] = bool(is_inside and is_feasible)
        return self._is_allowed_by_design[key]

    def make_infeasible_error(self) -> RfannError:
        """Return the error for a space in which every design violates a constraint."""
        conditions = " and ".join(constraint.text for constraint in self.study.model.constraints)
        return RfannError(
            f"no design that the spec allows satisfies {conditions}; change `design` or `vary`"
        )

    def compute_violations(self, designs: Array) -> Array:
        """Return the constraints between inputs as (constraints, designs); positive ones fail."""
        names, violations = self.study.model.input_names, [np.empty((0, designs.shape[1]))]
        if self._constraint_regions:
            inputs = dict(zip(names, self.list_runs(designs).reshape(len(names), -1), strict=True))
            for region in self._constraint_regions:
                violations.append(region.evaluate(inputs).reshape(self.corner_count, -1))
        return np.vstack(violations)

    def compute_features(self, designs: Array) -> Array:
        """Return the kernel's features of `designs`, (inputs, designs), as (designs, features)."""
        features = []
        for index in self.design_indices:
            column = self.study.model.inputs[index]
            if column.options:
                features += [0.5 * (designs[index].round() == code) for code in column.values]
            else:
                low, high = column.apply_transform(np.array([column.low, column.high]))
                features.append((column.apply_transform(designs[index]) - low) / (high - low or 1))
        return np.transpose(features)

    @cached_property
    def _constraint_regions(self) -> list[ConstraintRegion]:
        """A constraint on a swept input only removes points from the sweep."""
        model = self.study.model
        regions = list_constraint_regions(model)
        return [region for region in regions if region.input_names.isdisjoint(model.swept)]

    @cached_property
    def design_indices(self) -> list[int]:
        """The indices of the inputs that define a design, whether they are variables or not."""
        model = self.study.model
        names = [name for name in self.study.design_names if name not in model.swept]
        return [model.input_names.index(name) for name in names]


def build_template(
    inputs: Sequence[Column], swept: Sequence[str], outputs: Sequence[Column] = (), **fields: Any
) -> Model:
    """Return a model that only describes columns. It predicts the upper end of each output."""
    outputs = outputs or [Column(name="", low=0, high=0)]
    weights, constants = np.zeros((len(outputs), len(inputs))), [each.high for each in outputs]
    graph = Graph.trace(lambda x: affine(x, weights, np.array(constants)), len(inputs))
    return Model(
        inputs=tuple(inputs), outputs=tuple(outputs), graph=graph, swept=tuple(swept), **fields
    )


def _describe_result(model: Model, result: Table, output_names: Sequence[str]) -> Model:
    """Return `model` with the outputs, the sweeps' ranges and the reference of `result`."""

    def describe_column(name: str) -> Column:
        low, high = np.nanmin(result[name]), np.nanmax(result[name])
        return Column(name=name, unit=result.get_unit(name), low=low, high=high)

    inputs = [column for column in model.inputs if column.name not in model.swept]
    columns = result.columns.keys() - {column.name for column in inputs}
    swept = [name for name in dict.fromkeys([*model.swept, *result.swept]) if name in columns]
    inputs += map(describe_column, swept)
    return build_template(
        inputs,
        swept,
        list(map(describe_column, output_names)),
        reference=result.reference,
        definitions=model.definitions,
        constraints=model.constraints,
    )
