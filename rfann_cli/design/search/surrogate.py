"""The surrogate of the goals' margins: kriging of the whole response, under its best encodings.

Each goal averages the encodings whose leave-one-out predictions of its margins are most accurate
near the best design. Those errors also calibrate its uncertainty.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY, find_complex_quantities, format_part_names
from rfann_cli.data.table import Array
from rfann_cli.design.search import encodings
from rfann_cli.design.search.grid import Grid
from rfann_cli.design.search.process import Process

_MAX_VALIDATION_COUNT = 30
_COARSE_SELECTION_MARGIN = 2.0  # the factor by which coarse designs must reduce the error
_MAX_BLEND_COUNT = 3
_MAX_ERROR_RATIO = 1.5  # of a predictor that is averaged with the best


class Samples(NamedTuple):
    """Simulated designs, in order of their relevance to the next step."""

    designs: Array
    """(inputs, designs)"""
    outputs: Array
    """(designs, output columns, points)"""
    z: Array
    """The kernel's features, as (designs, features)."""
    fine_count: int
    """The designs after this many are from the coarse source."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """One encoding with its process. It predicts the quantities of some goals."""

    name: str
    process: Process
    targets: Array
    decode: Callable[[Array, Array, Sequence[int]], list[Array]]
    """Maps rows of targets, their designs and goal indices to those goals' values."""
    goal_indices: Sequence[int]

    @property
    def has_coarse_designs(self) -> bool:
        return bool(self.process.z[:, -1].any())


class Fit(NamedTuple):
    """One goal's predictor, with its leave-one-out error in units of the goal's scale."""

    error: float
    error_ratio: float
    """The error over the process's standard deviation."""
    worst_error_ratio: float
    """The same for the RMS error in the worst margin, however far that is from the limit."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    grid: Grid
    sample_sets: Sequence[Samples]
    scales: Array
    """The amount by which each goal's margins are divided."""
    compute_features: Callable[[Array], Array]

    @cached_property
    def fits(self) -> list[dict[Predictor, Fit]]:
        """For each goal, its best predictors with their fits."""
        candidates: list[list[tuple[Predictor, Fit]]] = [[] for _ in self.grid.targets]
        for samples in self.sample_sets:
            margin = _COARSE_SELECTION_MARGIN if len(samples.z) > samples.fine_count else 1
            for index, predictor, fit in _Selection(self.grid, samples, self.scales).list_fits():
                candidates[index].append((predictor, fit._replace(error=margin * fit.error)))
        fits = []
        for each in candidates:
            each.sort(key=lambda item: item[1].error)
            threshold = _MAX_ERROR_RATIO * each[0][1].error
            fits.append(
                {key: fit for key, fit in each[:_MAX_BLEND_COUNT] if fit.error <= threshold}
            )
        return fits

    def predict_margins(self, designs: Array) -> tuple[Array, Array]:
        """Return the scaled margins of `designs`, (inputs, designs), and their standard errors."""
        z, row_goals = np.pad(self.compute_features(designs), ((0, 0), (0, 1))), self.grid.row_goals
        margins, errors = np.zeros((2, len(z), len(row_goals)))
        for predictor in dict.fromkeys(key for each in self.fits for key in each):
            indices = [index for index, each in enumerate(self.fits) if predictor in each]
            targets = predictor.process.compute_weights(z) @ predictor.targets
            deviations = predictor.process.compute_deviations(z)[:, None]
            for index, values in zip(
                indices, predictor.decode(targets, designs, indices), strict=True
            ):
                fit, rows = self.fits[index][predictor], row_goals == index
                weight = 1 / sum(
                    (fit.error / other.error) ** 2 for other in self.fits[index].values()
                )
                margins[:, rows] += weight * _scale_margins(self.grid, self.scales, index, values)
                errors[:, rows] += weight * fit.error_ratio * deviations
        return margins, errors

    def estimate_worst_errors(self, design: Array) -> Array:
        """Return the standard error of each goal's scaled worst margin, from validation."""
        z = np.pad(self.compute_features(design[:, None]), ((0, 0), (0, 1)))
        errors = [
            [
                fit.worst_error_ratio * key.process.compute_deviations(z)[0]
                for key, fit in each.items()
            ]
            for each in self.fits
        ]
        return np.array([np.mean(each) for each in errors])

    @property
    def uses_coarse_designs(self) -> bool:
        """Whether any goal's best predictor does."""
        return any(next(iter(each)).has_coarse_designs for each in self.fits)


@dataclass(frozen=True, eq=False)
class _Selection:
    """The predictors that one set of samples gives."""

    grid: Grid
    samples: Samples
    scales: Array

    def list_fits(self) -> Iterator[tuple[int, Predictor, Fit]]:
        """Yield each fit of each goal, with the goal's index."""
        for predictor in self._list_predictors():
            yield from self._validate_predictor(predictor)

    @cached_property
    def _values(self) -> list[Array]:
        evaluator = self.grid.create_evaluator(self.samples.designs, self.samples.outputs)
        return [
            self.grid.compute_values(index, evaluator) for index in range(len(self.grid.targets))
        ]

    def _list_predictors(self) -> Iterator[Predictor]:
        for index, target in enumerate(self.grid.targets):
            candidates = list(
                encodings.list_real_encodings(self._values[index], target.quantity.unit)
            )
            process = self._fit_process(candidates[0])
            for name, targets, decode, _ in candidates:
                yield Predictor(
                    name, process, targets, lambda rows, *_, f=decode: [f(rows)], [index]
                )
        yield from self._list_complex_predictors()

    def _list_complex_predictors(self) -> Iterator[Predictor]:
        grid, outputs = self.grid, self.samples.outputs
        column_names = grid.output_names
        names = find_complex_quantities(column_names)
        dependencies = [
            {
                name
                for name in names
                if set(format_part_names(name)) & set(target.quantity.column_names)
            }
            for target in grid.targets
        ]
        if not (goal_indices := [index for index, each in enumerate(dependencies) if each]):
            return
        real_indices, imaginary_indices = np.transpose(
            [list(map(column_names.index, format_part_names(name))) for name in names]
        )
        other_indices = np.setdiff1d(range(len(column_names)), [real_indices, imaginary_indices])
        others = outputs[:, other_indices].reshape(len(outputs), -1)
        responses = outputs[:, real_indices] + 1j * outputs[:, imaginary_indices]

        def build_predictor(encoding: encodings.Encoding) -> Predictor:
            def decode_goals(rows: Array, designs: Array, indices: Sequence[int]) -> list[Array]:
                entries = encoding.decode(rows[:, others.shape[1] :])
                columns = np.empty((len(rows), *outputs.shape[1:]))
                columns[:, real_indices], columns[:, imaginary_indices] = entries.real, entries.imag
                remainder = rows[:, : others.shape[1]].real
                columns[:, other_indices] = remainder.reshape(len(rows), -1, grid.point_count)
                evaluator = grid.create_evaluator(designs, columns)
                return [grid.compute_values(index, evaluator) for index in indices]

            process, targets = self._fit_process(encoding), np.hstack([others, encoding.targets])
            return Predictor(encoding.name, process, targets, decode_goals, goal_indices)

        freq = grid.axes.get(FREQUENCY, np.empty(0))
        goal_names = set().union(*dependencies)
        for encoding in encodings.list_complex_encodings(responses, names, goal_names, freq):
            if np.isfinite(encoding.targets).all():
                yield build_predictor(encoding)

    def _fit_process(self, encoding: encodings.Encoding) -> Process:
        columns = encoding.targets[:, encoding.likelihood_columns]
        # The source is one more feature, so the kernel learns how alike the two sources are.
        is_coarse = np.arange(len(columns)) >= self.samples.fine_count
        return Process.from_prior(np.c_[self.samples.z, is_coarse]).fit_parameters(columns)

    def _validate_predictor(self, predictor: Predictor) -> Iterator[tuple[int, Predictor, Fit]]:
        """Yield the index and the fit of each of the predictor's goals."""
        count = min(self.samples.fine_count, _MAX_VALIDATION_COUNT)
        weights = 1 / np.arange(2, count + 2)
        precision = predictor.process.precision[:count]
        diagonal = precision.diagonal()
        rows = predictor.targets[:count] - precision @ predictor.targets / diagonal[:, None]
        predictions = predictor.decode(
            rows, self.samples.designs[:, :count], predictor.goal_indices
        )
        for index, values in zip(predictor.goal_indices, predictions, strict=True):
            predicted, actual = (
                _scale_margins(self.grid, self.scales, index, each)
                for each in (values, self._values[index][:count])
            )
            errors = self._compress_margins(index, predicted) - self._compress_margins(
                index, actual
            )
            squares = np.mean(errors**2, axis=1) + 1e-24
            # The geometric mean keeps one distant design from deciding.
            error, ratio = np.exp(np.average(np.log([squares, squares * diagonal]), 1, weights) / 2)
            worst_squares = (predicted.min(axis=1) - actual.min(axis=1)) ** 2 * diagonal
            worst_ratio = np.sqrt(np.average(worst_squares, weights=weights))
            yield index, predictor, Fit(error, ratio, worst_ratio)

    def _compress_margins(self, goal_index: int, margins: Array) -> Array:
        """Flatten the margins far from a limit, where an error, as at a null in dB, is harmless."""
        if not self.grid.targets[goal_index].goal.limits:
            return margins
        return np.asarray(np.arcsinh(-np.expm1(-margins.clip(-30))))


def _scale_margins(grid: Grid, scales: Array, goal_index: int, values: Array) -> Array:
    margins = grid.compute_margins(goal_index, values) / scales[goal_index]
    return np.nan_to_num(margins, nan=-1e3, posinf=1e3, neginf=-1e3)
