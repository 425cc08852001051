"""`Criterion`: one figure that a kind of part is judged by, with its default tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, split_rows_by_group
from rfann_cli.evaluation.comparison import Comparison, find_worst_row
from rfann_cli.evaluation.metrics import summarize_errors
from rfann_cli.evaluation.result import FigureError
from rfann_cli.rf import time_domain
from rfann_cli.rf.figures import Quantity
from rfann_cli.rf.figures.relative_error import compute_error_scale

WORST_TOLERANCE_RATIO = 5  # the accepted worst error over the accepted RMS error
MAX_STEP_RESPONSE_COUNT = 2000


@dataclass(frozen=True)
class Criterion:
    title: str
    quantities: Sequence[Quantity]
    """Their errors are pooled. They have one unit, and are relative unless that is dB."""
    conditions: Sequence[Quantity] = ()
    """For each quantity, the rows that count, by the data's values; by default all."""
    tolerance: float | None = None
    """The accepted RMS error; None if the figure is only reported."""
    floor: float | None = None
    """In dB; see `Comparison.compute_errors`."""
    is_loss: bool = False
    """Whether the figure is minus the quantities, which are magnitudes in dB."""
    names: Sequence[str] = ()
    """The name of each quantity, for a plot's legend."""

    @property
    def error_unit(self) -> str:
        return "dB" if self.quantities[0].unit == "dB" else ""

    def measure_error(self, comparison: Comparison) -> FigureError | None:
        """Return the errors on `comparison`; None if no row has the figure."""
        errors, values = self._compute_errors(comparison)
        statistics = summarize_errors([each[np.isfinite(each)] for each in errors])
        if not statistics:
            return None
        is_accurate = None
        if self.tolerance is not None:
            rms, worst = statistics["rms_error"], statistics["worst_error"]
            is_accurate = max(rms, worst / WORST_TOLERANCE_RATIO) <= self.tolerance
        counted_values = np.concatenate([[], *values]) * (-1 if self.is_loss else 1)
        worst_row = find_worst_row(errors)
        return FigureError(
            title=self.title,
            error_unit=self.error_unit,
            average_error=statistics["average_error"],
            rms_error=statistics["rms_error"],
            worst_error=statistics["worst_error"],
            worst_row=worst_row,
            worst_at=comparison.describe_row(worst_row, self._list_location_columns(comparison)),
            median_value=float(np.median(counted_values)) if len(counted_values) else None,
            unit=self.quantities[0].unit,
            tolerance=self.tolerance,
            is_accurate=is_accurate,
        )

    def _list_location_columns(self, comparison: Comparison) -> Sequence[str]:
        names = comparison.input_names
        return [n for n in names if n != FREQUENCY] if self.quantities[0].is_per_design else names

    def _compute_errors(self, comparison: Comparison) -> tuple[list[Array], list[Array]]:
        """Return each quantity's errors by row, with NaN where it does not count, and its data."""
        all_errors, all_values = [], []
        for index, quantity in enumerate(self.quantities):
            values = comparison.data_evaluator.evaluate(quantity)
            is_counted = np.isfinite(values)
            if self.conditions:
                is_counted &= comparison.data_evaluator.evaluate(self.conditions[index]) > 0
            if quantity.is_per_design:  # a resonance at the edge may leave the model's sweep
                is_counted &= np.isfinite(comparison.model_evaluator.evaluate(quantity))
            errors = np.where(is_counted, comparison.compute_errors(quantity, self.floor), np.nan)
            if not self.error_unit:
                errors /= compute_error_scale(np.where(is_counted, values, np.nan))
            all_errors.append(errors)
            all_values.append(values[is_counted & (values > (self.floor or -np.inf))])
        return all_errors, all_values


class StepResponseCriterion(Criterion):
    """The largest error over time, as a fraction of the step, of complex `quantities`."""

    def _list_location_columns(self, comparison: Comparison) -> Sequence[str]:
        return [name for name in comparison.input_names if name != FREQUENCY]

    def _compute_errors(self, comparison: Comparison) -> tuple[list[Array], list[Array]]:
        measured, errors = (
            comparison.measured,
            np.full((len(self.quantities), len(comparison)), np.nan),
        )
        sweeps = split_rows_by_group(measured.label_groups(comparison.sweep_columns))
        indices = subsample_evenly(len(sweeps), 1 + MAX_STEP_RESPONSE_COUNT // len(errors))
        for quantity, quantity_errors in zip(self.quantities, errors, strict=True):
            # The transform is linear, so the error of the response is the response of the error.
            difference = comparison.model_evaluator.evaluate(
                quantity
            ) - comparison.data_evaluator.evaluate(quantity)
            for rows in (sweeps[index] for index in indices):
                rows = rows[np.isfinite(difference[rows])]
                freq, first_indices = np.unique(measured[FREQUENCY][rows], return_index=True)
                if time_domain.can_compute_step_response(freq):
                    step = time_domain.compute_step_response(freq, difference[rows[first_indices]])
                    quantity_errors[rows[0]] = abs(step[1]).max()
        return list(errors), []
