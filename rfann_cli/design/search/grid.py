"""A simulated design's response on a grid of points, and the goals' margins on that grid.

The grid is the product of the corners and the swept inputs, with frequency changing fastest. A
corner is one solver run of the design: it sets the inputs that a goal names but that are not swept.
`outputs` are (designs, output columns, points), and margins are (designs, rows), with a row for
each limit of each goal at each of its points.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table, split_rows_by_group
from rfann_cli.design.targets import Target, build_grid
from rfann_cli.io.derived_outputs import add_cartesian_columns
from rfann_cli.rf.figures import Evaluator

_EDGE_TOLERANCE = 1e-6  # relative; solvers print about seven digits
_SWEEP_INDEX = "sweep index"


@dataclass(frozen=True, eq=False)
class Grid:
    input_names: Sequence[str]
    output_names: Sequence[str]
    reference: float
    """The impedance that S-parameters refer to, in ohm."""
    targets: Sequence[Target]
    corners: Mapping[str, Array]
    """Each corner's value of each input; NaN where it takes the design's own."""
    axes: Mapping[str, Array]
    """The values of each swept input."""

    @cached_property
    def points(self) -> dict[str, Array]:
        """The value of each corner input and swept input at each point."""
        corner_count = max(map(len, self.corners.values()), default=1)
        indices, *sweeps = build_grid({"": np.arange(corner_count), **self.axes}).values()
        corners = {name: values[indices] for name, values in self.corners.items()}
        return corners | dict(zip(self.axes, sweeps, strict=True))

    @cached_property
    def point_count(self) -> int:
        return max(map(len, self.points.values()), default=1)

    @cached_property
    def goal_points(self) -> list[Array]:
        """For each goal, the indices of the points at which it applies."""
        indices = []
        for target in self.targets:
            mask = np.ones(self.point_count, bool)
            for name, values in self.points.items():
                if name in target.axes:
                    mask &= (values >= target.axes[name][0]) & (values <= target.axes[name][-1])
                elif name in self.corners:
                    mask &= np.isnan(values)
            indices.append(np.flatnonzero(mask))
        return indices

    @cached_property
    def row_goals(self) -> Array:
        """The index of the goal of each row of margins."""
        pairs = zip(self.targets, self.goal_points, strict=True)
        counts = [len(target.bounds) * len(points) for target, points in pairs]
        return np.repeat(np.arange(len(counts)), counts)

    def tabulate(self, results: Sequence[Table], degree: int = 3) -> Array:
        """Return the outputs of one design, from its result at each corner, as (columns, points).

        Splines of `degree` give the values between the simulated points. Beyond those they are NaN.
        """
        results = list(map(add_cartesian_columns, results))
        return np.array(
            [
                np.concatenate([self._interpolate_column(each, name, degree) for each in results])
                for name in self.output_names
            ]
        )

    def create_evaluator(self, designs: Array, outputs: Array) -> Evaluator:
        """Return the evaluator of `designs`, (inputs, designs), with `outputs` at every point."""
        columns, inputs = {}, dict(zip(self.input_names, designs[..., None], strict=True))
        for name in self._used_names & {*inputs, *self.points}:
            points = self.points.get(name, np.full(self.point_count, np.nan))
            values = np.where(np.isnan(points), inputs.get(name, np.nan), points)
            columns[name] = np.broadcast_to(values, (len(outputs), self.point_count)).ravel()
        for index, name in enumerate(self.output_names):
            columns[name] = outputs[:, index].ravel()
        sweep_length = len(self.axes.get(FREQUENCY, [0]))
        columns[_SWEEP_INDEX] = np.arange(len(outputs) * self.point_count) // sweep_length
        return Evaluator(Table(columns, reference=self.reference), [_SWEEP_INDEX])

    def compute_values(self, goal_index: int, evaluator: Evaluator) -> Array:
        """Return a goal's quantity at its points, as (designs, points), from `create_evaluator`."""
        values = self.targets[goal_index].compute_values(evaluator).reshape(-1, self.point_count)
        return values[:, self.goal_points[goal_index]]

    def compute_margins(self, goal_index: int, values: Array) -> Array:
        """Return a goal's rows of margins, from the `values` that `compute_values` gives."""
        return self.targets[goal_index].compute_margins(values).reshape(len(values), -1)

    def list_margins(self, design: Array, outputs: Array) -> list[Array]:
        """Return each goal's margins for one `design`, whose `outputs` are (columns, points)."""
        evaluator = self.create_evaluator(design[:, None], outputs[None])
        indices = range(len(self.targets))
        return [self.compute_margins(i, self.compute_values(i, evaluator))[0] for i in indices]

    @cached_property
    def _used_names(self) -> set[str]:
        return {FREQUENCY}.union(*(target.quantity.column_names for target in self.targets))

    def _interpolate_column(self, result: Table, name: str, degree: int) -> Array:
        rows = result.to_matrix([*self.axes, name]) if name in result else np.empty((1, 0))
        rows = rows[:, np.isfinite(rows).all(axis=0)]
        return _interpolate(rows, list(self.axes.values()), degree).ravel()


def select_axes(
    targets: Sequence[Target], names: Sequence[str], result: Table, max_count: int | None = None
) -> dict[str, Array]:
    """Return the values of the swept inputs `names` in `result`, and the ends of the goals' bands.

    With `max_count`, each axis has at most that many in all, and again in each band.
    """
    axes = {}
    for name in sorted(names, key=lambda name: name == FREQUENCY):
        values = np.unique(result[name][np.isfinite(result[name])])
        ends = np.array([target.axes[name][[0, -1]] for target in targets])
        bands = [values, *(values[(values >= low) & (values <= high)] for low, high in ends)]
        values = np.concatenate(
            [each[subsample_evenly(len(each), max_count or len(each))] for each in bands]
        )
        is_end = np.isclose(values[:, None], ends.ravel(), _EDGE_TOLERANCE, 0).any(axis=1)
        axes[name] = np.union1d(values[~is_end], ends)
    return axes


def _interpolate(rows: Array, axes: Sequence[Array], degree: int) -> Array:
    """Interpolate the last of `rows`, (axes + 1, points), onto the product of `axes`."""
    from scipy.interpolate import make_interp_spline

    if not rows.size:
        return np.full([len(axis) for axis in axes], np.nan)
    if not axes:
        return np.asarray(rows[-1].mean())
    knots, first_indices, labels = np.unique(rows[0], return_index=True, return_inverse=True)
    if len(axes) == 1:
        values = rows[-1, first_indices]
    else:
        groups = split_rows_by_group(labels)
        values = np.array([_interpolate(rows[1:, group], axes[1:], degree) for group in groups])
    queries = np.clip(axes[0], knots[0], knots[-1])
    if len(knots) == 1:
        result = np.repeat(values, len(queries), axis=0)
    else:
        degree = min(degree, len(knots) - 1)
        result = make_interp_spline(knots, values, degree, check_finite=False)(queries)
    result[~np.isclose(queries, axes[0], _EDGE_TOLERANCE, 0)] = np.nan
    return np.asarray(result)
