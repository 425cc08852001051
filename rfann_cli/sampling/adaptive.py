"""Adaptive sampling: choosing the next designs where the model's estimated error is largest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.table import Array, Table
from rfann_cli.models.base import Model
from rfann_cli.models.constraints import satisfies_constraints
from rfann_cli.models.residuals import compute_max_errors
from rfann_cli.sampling.inputs import Input
from rfann_cli.utils.settings import Fraction, Settings

MIN_CANDIDATE_COUNT = 2048
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 4, MIN_CANDIDATE_COUNT // 2
BATCH_FRACTION = 0.25  # of the designs so far
_MAX_SWEEP_POINTS = 48
_MAX_PROBE_DESIGNS = 48
_CONSTRAINT_OVERSAMPLING = 16
_FINITE_DIFFERENCE_STEP = 1e-4
# The score factor of a candidate that will probably fail, since its nearest neighbor did.
_FAILURE_PENALTY = 0.1
# Candidates drawn up to this fraction outside a range are clipped to its bounds, where errors peak.
_BOUNDARY_MARGIN = 0.05


class Adaptation(Settings):
    """The `adapt:` section: `rfann run` adds designs until the model reaches a target error."""

    target_error: Annotated[Fraction, Field(gt=0)]
    """The worst-case error to reach, as a fraction of each output's range: `1%` or `0.01`."""
    max_simulations: Annotated[int, Field(ge=1)]
    """Maximum number of designs, with the first sample but without `test_count` or `test_files`."""
    batch: Annotated[int, Field(ge=1, le=MAX_BATCH_SIZE)] | None = None
    """The designs added in a round; by default a quarter of those so far, and at least four."""

    def get_batch_size(self, design_count: int) -> int:
        """Return the number of designs to add after `design_count` have been simulated."""
        proportional_size = math.ceil(BATCH_FRACTION * design_count)
        default_size = min(max(MIN_BATCH_SIZE, proportional_size), MAX_BATCH_SIZE)
        return max(0, min(self.batch or default_size, self.max_simulations - design_count))


@dataclass(frozen=True, eq=False)
class AdaptiveSampler:
    """Proposes designs for `model`. An array of designs has shape (designs, len(inputs))."""

    model: Model
    inputs: Mapping[str, Input]
    training_rows: Table
    """The rows that the model was fitted to; they include no test row."""
    failed_designs: Array

    def propose_designs(self, tried_designs: Array, count: int, rng: np.random.Generator) -> Array:
        """Return up to `count` designs that are not in `tried_designs`, highest score first.

        The score is the estimated error. Each choice multiplies the others' scores by
        1 - exp(-(d / r)^2), where d is their distance from it, and r its distance from the nearest
        training design: the radius within which it should reduce the error.
        """
        candidates = self._draw_candidates(max(MIN_CANDIDATE_COUNT, 8 * count), rng)
        if not len(candidates):
            return candidates
        unit_points = self._to_unit_cube(candidates)
        training_distances, _ = self._find_nearest(self._training_designs, candidates)
        tried_distances, _ = self._find_nearest(tried_designs, candidates)
        failure_distances, _ = self._find_nearest(self.failed_designs, candidates)
        if self._has_local_intervals():
            scores = self._compute_interval_widths(candidates)
        else:
            scores = self._compute_linearization_errors(candidates)
        scores *= tried_distances > 0
        scores[failure_distances < training_distances] *= _FAILURE_PENALTY
        indices: list[int] = []
        while len(indices) < count and scores.max() > 0:
            best_index = int(scores.argmax())
            indices.append(best_index)
            distances = np.linalg.norm(unit_points - unit_points[best_index], axis=1)
            scores *= -np.expm1(-((distances / training_distances[best_index]) ** 2))
        return candidates[indices]

    @cached_property
    def _training_designs(self) -> Array:
        return np.unique(self.training_rows.to_matrix(self.inputs), axis=1).T

    def _find_nearest(self, designs: Array, candidates: Array) -> tuple[Array, Array]:
        """Return each candidate's distance to the nearest of `designs`, and that design's index."""
        from scipy.spatial import KDTree

        tree = KDTree(self._to_unit_cube(designs))
        distances, indices = tree.query(self._to_unit_cube(candidates))
        return distances, indices

    def _has_local_intervals(self) -> bool:
        """Return whether the interval width varies between designs; a single network's does not."""
        if self.model.spread is None:
            return False
        designs = self._training_designs
        designs = designs[subsample_evenly(len(designs), _MAX_PROBE_DESIGNS)]
        widths = self.model.spread.evaluate(self._expand_sweep(designs))
        return bool(np.ptp(widths.reshape(len(widths), len(designs), -1), axis=1).any())

    def _compute_interval_widths(self, candidates: Array) -> Array:
        """Return each candidate's widest prediction interval, relative to the output's range."""
        x = self._expand_sweep(candidates)
        intervals = self.model.interval(dict(zip(self.model.input_names, x, strict=True)))
        low, high = np.array(list(intervals.values())).swapaxes(0, 1)
        widths = compute_max_errors(self.model.outputs, high, low)
        return widths.reshape(len(candidates), -1).max(axis=1)

    def _compute_linearization_errors(self, candidates: Array) -> Array:
        """Return the largest relative |f(x) - f(x0) - f'(x0) (x - x0)| at each candidate x.

        f is the model, and x0 the nearest training design.
        """
        _, nearest_indices = self._find_nearest(self._training_designs, candidates)
        x = self._expand_sweep(candidates)
        x0 = self._expand_sweep(self._training_designs[nearest_indices])
        y0 = self.model.evaluate(x0)
        difference = self.model.evaluate(x0 + _FINITE_DIFFERENCE_STEP * (x - x0)) - y0
        linearized = y0 + difference / _FINITE_DIFFERENCE_STEP
        errors = compute_max_errors(self.model.outputs, self.model.evaluate(x), linearized)
        return errors.reshape(len(candidates), -1).max(axis=1)

    def _draw_candidates(self, count: int, rng: np.random.Generator) -> Array:
        """Return distinct designs that exist, from about `count` Sobol points without margins."""
        from scipy.stats import qmc

        drawn_count = count * (_CONSTRAINT_OVERSAMPLING if self.model.constraints else 1)
        points = qmc.Sobol(len(self.inputs), rng=rng).random_base2((drawn_count - 1).bit_length())
        points = points * (1 + 2 * _BOUNDARY_MARGIN) - _BOUNDARY_MARGIN
        columns = {
            name: _map_to_rounded_values(input.remove_margins(), fractions)
            for (name, input), fractions in zip(self.inputs.items(), points.T, strict=True)
        }
        for column in self.model.inputs:
            if column.integer and column.name in columns:  # it may be inferred from the data
                columns[column.name] = column.round_to_allowed(columns[column.name])
        designs = np.column_stack(list(columns.values()))
        if self.model.constraints:
            rows = dict(zip(self.model.input_names, self._expand_sweep(designs), strict=True))
            holds = satisfies_constraints(self.model.constraints, rows).reshape(len(designs), -1)
            designs = designs[holds.any(axis=1)][:count]
        return np.unique(designs, axis=0)

    def _to_unit_cube(self, designs: Array) -> Array:
        columns = zip(self.inputs.values(), designs.T, strict=True)
        return np.column_stack([input.to_unit_interval(values) for input, values in columns])

    def _expand_sweep(self, designs: Array) -> Array:
        """Return the model's inputs, shape (inputs, designs * points), on a subsampled sweep."""
        rows = self.training_rows
        swept_names = [name for name in self.model.input_names if name not in self.inputs]
        indices = np.unique(rows.label_groups(swept_names), return_index=True)[1]
        indices = indices[subsample_evenly(len(indices), _MAX_SWEEP_POINTS)]
        columns = {name: np.tile(rows[name][indices], len(designs)) for name in swept_names}
        columns |= dict(zip(self.inputs, np.repeat(designs.T, len(indices), axis=1), strict=True))
        return Table(columns).to_matrix(self.model.input_names)


def _map_to_rounded_values(input: Input, fractions: Array) -> Array:
    """Map `fractions` onto `input`, rounded to about a thousandth of its range for manual entry."""
    values = input.from_unit_interval(fractions)
    if input.value_count < math.inf:
        return values
    steps = np.abs(input.from_unit_interval(np.clip(fractions, 0, 0.999) + 0.001) - values)
    decimal_counts = -np.floor(np.log10(steps + 1e-300)).astype(int)
    pairs = zip(values.tolist(), decimal_counts.tolist(), strict=True)
    rounded = [round(value, decimal_count) for value, decimal_count in pairs]
    is_interior = (fractions > 0) & (fractions < 1)
    return np.where(is_interior, np.clip(rounded, *input.training_range), values)
