"""Evaluating goals on a model: margins, their derivatives, uncertainty and domain violations.

`designs` has the shape (inputs, designs); a goal's own points replace the values of its axes. `x`
holds model inputs, (inputs, rows), and `y` model outputs, (outputs, rows). A margin is positive
where a goal is met. An objective's margin is its quantity, negated if it is to be minimized.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.table import Array, Table
from rfann_cli.design.targets import Target
from rfann_cli.models.base import Model
from rfann_cli.models.figures import SWEEP_POINT_COUNT, create_model_evaluator
from rfann_cli.rf.figures import Evaluator
from rfann_cli.utils.errors import RfannError

MAX_BLOCK_ROWS = 32_768
_DIFFERENCE_STEP = 1e-6  # as a fraction of an input's range, or of an output's interval half-width
_COARSE_SWEEP_POINT_COUNT = 101


class WorstCase(NamedTuple):
    """For each design, the point of one goal that has the smallest margin."""

    margin: Array
    value: Array
    """The goal's quantity."""
    sign: Array
    """The derivative of the margin with respect to the quantity: 1 or -1."""
    inputs: Array
    """The model's inputs, as (inputs, designs)."""


@dataclass(frozen=True, eq=False)
class Response:
    """The goals' quantities as functions of the design."""

    model: Model
    targets: Sequence[Target]
    correction: Callable[[Array], Array] | None = None
    """Maps `x` to a term that is added to the model's outputs."""
    sweep_point_count: int = SWEEP_POINT_COUNT
    """The number of frequencies from which a figure such as a peak Q is found."""

    def build_inputs(self, target: Target, designs: Array) -> Array:
        """Return each design at each point of `target`, as (inputs, designs * points)."""
        x = np.repeat(designs[:, :, None], target.point_count, axis=2)
        for name, values in target.points.items():
            x[self.model.input_names.index(name)] = values
        return x.reshape(len(x), -1)

    def predict_outputs(self, x: Array) -> Array:
        """Return the model's outputs at `x`, with the correction."""
        y = self.model.evaluate(x)
        return y + self.correction(x) if self.correction else y

    def compute_values(self, target: Target, x: Array, y: Array) -> Array:
        """Return the quantity of `target`, as (rows,)."""
        table = self._build_table(x, y)
        if not target.quantity.needs_sweep:
            return target.compute_values(Evaluator(table))

        def predict_sweeps(rows: Table) -> Table:
            inputs = rows.to_matrix(self.model.input_names)
            return self._build_table(inputs, self.predict_outputs(inputs))

        evaluator = create_model_evaluator(
            self.model, table, predict_sweeps, self.sweep_point_count
        )
        return target.compute_values(evaluator)

    def compute_gradients(self, target: Target, x: Array, input_indices: Sequence[int]) -> Array:
        """Return the derivatives of the quantity of `target`, as (input_indices, rows).

        They are zero for the target's own axes, which do not follow the design.
        """
        y, jacobian = self.predict_outputs(x), self.model.compute_jacobian(x)
        names, indices = self.model.input_names, list(input_indices)
        steps = np.diag(self._input_ranges)[indices]
        sizes = steps.sum(axis=1)[:, None]
        differentials = self._compute_differentials(
            target, x, y, steps[..., None], jacobian[indices] * sizes[..., None]
        )
        differentials[[names[index] in target.axes for index in indices]] = 0
        return np.asarray(differentials / sizes)

    def compute_uncertainty(self, target: Target, case: WorstCase) -> Array | None:
        """Return how far the model's 95% interval can reduce the margin; None if it has none.

        The outputs move together, by one half-width in quadrature, in the direction that reduces
        the margin most. A linearization would instead overstate the error near a null in dB.
        """
        if self.model.spread is None:
            return None
        names = self.model.output_names
        used = np.eye(len(names))[np.isin(names, target.quantity.column_names)][..., None]
        if not len(used):
            return np.zeros(len(case.value))
        if target.quantity.needs_sweep:  # whose rows are not those of `case`
            changes = [self._shift_outputs(target, case.inputs, each) - case.value for each in used]
            return np.asarray(np.linalg.norm(changes, axis=0))
        x, y = case.inputs, self.predict_outputs(case.inputs)
        half_widths = self._compute_half_widths(x)
        no_steps = np.zeros((len(used), len(x), 1))
        slopes = self._compute_differentials(target, x, y, no_steps, half_widths * used)
        directions = -case.sign * slopes / (np.linalg.norm(slopes, axis=0) + 1e-300)
        shifts = half_widths * np.sum(used * directions[:, None], axis=0)
        secant = np.abs(self.compute_values(target, x, y + shifts) - case.value)
        # Towards a null, the secant may step across it.
        is_upper_limit = (case.sign < 0) & (target.quantity.unit.startswith("dB"))
        linear = np.linalg.norm(slopes, axis=0)
        return np.where(is_upper_limit, secant, np.fmax(secant, linear))

    def find_worst_cases(self, designs: Array) -> list[WorstCase]:
        """Return the worst case of each goal. A NaN quantity has the margin -inf."""
        point_count = max(target.point_count for target in self.targets)
        blocks = map(self._find_block_worst_cases, _split_designs(designs, point_count))
        return [
            WorstCase(*(np.concatenate(field, axis=-1) for field in zip(*cases, strict=True)))
            for cases in zip(*blocks, strict=True)
        ]

    def compute_margins(self, designs: Array) -> Array:
        """Return the smallest margin over each goal's points, as (goals, designs)."""
        return np.array([case.margin for case in self.find_worst_cases(designs)])

    def evaluate_goals(self, design: Array) -> list[dict[str, Any]]:
        """Return the result of each goal for one `design`, with the keys that `--json` prints."""
        results = []
        for target, case in zip(self.targets, self.find_worst_cases(design[:, None]), strict=True):
            location = dict(zip(self.model.input_names, case.inputs[:, 0].tolist(), strict=True))
            uncertainty = self.compute_uncertainty(target, case)
            half_width = None if uncertainty is None else uncertainty.item()
            results.append(
                target.describe_outcome(case.value[0], case.margin[0], location, half_width)
            )
        return results

    def compute_sensitivities(self, design: Array, input_indices: Sequence[int]) -> Array:
        """Return the derivatives of each goal's worst value, as (goals, input_indices)."""
        cases = zip(self.targets, self.find_worst_cases(design[:, None]), strict=True)
        return np.array(
            [self.compute_gradients(each, case.inputs, input_indices)[:, 0] for each, case in cases]
        )

    def compute_violations(self, designs: Array) -> Array:
        """Return the domain constraints' values, as (constraints, designs).

        Each quadric of each goal's excluded regions is one constraint, whose value is the
        quadric's maximum over the goal's points. A design is in the domain if none is positive.
        """
        return np.vstack([self._compute_goal_violations(each, designs) for each in self.targets])

    def compute_violation_gradients(self, designs: Array, input_indices: Sequence[int]) -> Array:
        """Return forward differences of the violations: (input_indices, constraints, designs)."""
        violations = self.compute_violations(designs)
        steps = _DIFFERENCE_STEP * np.diag(self._input_ranges)
        return np.array(
            [
                (self.compute_violations(designs + steps[:, [i]]) - violations) / steps[i, i]
                for i in input_indices
            ]
        )

    def find_excluded(self, designs: Array) -> Array:
        """Return whether any point of a goal is in an excluded region, as (goals, designs)."""
        violations = [self._compute_goal_violations(target, designs) for target in self.targets]
        return np.array([(values > 0).any(axis=0) for values in violations])

    def require_in_domain(self, design: Array) -> None:
        """Raise RfannError if `design`, the optimizer's result, is in an excluded region."""
        for target in self.targets:
            inputs = self.name_inputs(self.build_inputs(target, design[:, None]))
            for region in target.excluded_regions:
                if region.contains(inputs).any():
                    raise RfannError(
                        f"for the goal '{target.goal.text}', every design that the spec allows is "
                        f"outside the model's domain; the nearest is {region.description}. "
                        "Change `design` or `vary`, or train with data there"
                    )

    def subsample_points(self, max_point_count: int) -> Self:
        """Return a copy with at most `max_point_count` points on each axis, including its ends."""
        targets = []
        for target in self.targets:
            axes = {
                name: axis[subsample_evenly(len(axis), max_point_count)]
                for name, axis in target.axes.items()
            }
            targets.append(replace(target, axes=axes))
        return replace(self, targets=targets, sweep_point_count=_COARSE_SWEEP_POINT_COUNT)

    def name_inputs(self, x: Array) -> dict[str, Array]:
        """Return the rows of `x` by input name."""
        return dict(zip(self.model.input_names, x, strict=True))

    @property
    def _input_ranges(self) -> list[float]:
        return [column.high - column.low or 1.0 for column in self.model.inputs]

    def _build_table(self, x: Array, y: Array) -> Table:
        names = self.model.input_names + self.model.output_names
        return Table(dict(zip(names, [*x, *y], strict=True)), reference=self.model.reference)

    def _compute_half_widths(self, x: Array) -> Array:
        intervals = self.model.interval(self.name_inputs(x)).values()
        return np.array([(high - low) / 2 for low, high in intervals])

    def _shift_outputs(self, target: Target, x: Array, factors: Array) -> Array:
        """Return the quantity if each output is shifted by its half-width times its factor."""
        shifted = replace(self, correction=lambda rows: factors * self._compute_half_widths(rows))
        return shifted.compute_values(target, x, shifted.predict_outputs(x))

    def _compute_differentials(
        self, target: Target, x: Array, y: Array, dx: Array, dy: Array
    ) -> Array:
        """Return the quantity's derivatives along each (dx, dy), as (directions, rows).

        These are central differences. A formula costs little more for many rows than for one, so
        several directions are evaluated together.
        """
        row_count = x.shape[1]
        differentials = np.empty((len(dx), row_count))
        block_size = max(1, MAX_BLOCK_ROWS // (2 * row_count))
        for start in range(0, len(dx), block_size):
            block = slice(start, start + block_size)
            shifted_x, shifted_y = (
                np.hstack(
                    [
                        *(values + _DIFFERENCE_STEP * steps[block]),
                        *(values - _DIFFERENCE_STEP * steps[block]),
                    ]
                )
                for values, steps in ((x, dx), (y, dy))
            )
            forward, backward = self.compute_values(target, shifted_x, shifted_y).reshape(
                2, -1, row_count
            )
            differentials[block] = (forward - backward) / (2 * _DIFFERENCE_STEP)
        return differentials

    def _compute_goal_violations(self, target: Target, designs: Array) -> Array:
        if not target.excluded_regions:
            return np.empty((0, designs.shape[1]))
        blocks = []
        for block in _split_designs(designs, target.point_count):
            inputs = self.name_inputs(self.build_inputs(target, block))
            values = np.vstack([region.evaluate(inputs) for region in target.excluded_regions])
            blocks.append(values.reshape(len(values), -1, target.point_count).max(axis=2))
        return np.hstack(blocks)

    def _find_block_worst_cases(self, designs: Array) -> list[WorstCase]:
        cases, design_count = [], designs.shape[1]
        design_indices = np.arange(design_count)
        cache: dict[object, tuple[Array, Array]] = {}  # goals often have the same axes
        for target in self.targets:
            key = tuple((name, axis.tobytes()) for name, axis in target.axes.items())
            if key not in cache:
                x = self.build_inputs(target, designs)
                cache[key] = x, self.predict_outputs(x)
            x, y = cache[key]
            values = self.compute_values(target, x, y).reshape(design_count, -1)
            margins = target.compute_margins(values).reshape(design_count, -1)
            worst_indices = margins.argmin(axis=1)  # the first NaN, if there is one
            bound_indices, point_indices = np.divmod(worst_indices, target.point_count)
            worst_margins = margins[design_indices, worst_indices]
            cases.append(
                WorstCase(
                    margin=np.where(np.isnan(worst_margins), -np.inf, worst_margins),
                    value=values[design_indices, point_indices],
                    sign=target.signs[bound_indices],
                    inputs=x[:, design_indices * target.point_count + point_indices],
                )
            )
        return cases


def _split_designs(designs: Array, point_count: int) -> Iterator[Array]:
    """Yield blocks of `designs` that expand to about MAX_BLOCK_ROWS rows, at `point_count` each."""
    block_size = max(1, MAX_BLOCK_ROWS // point_count)
    for start in range(0, designs.shape[1], block_size):
        yield designs[:, start : start + block_size]
