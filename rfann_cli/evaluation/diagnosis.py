"""Why a model is not accurate enough, and what to do about it."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.evaluation.assessment import DEFAULT_MAX_RMS_ERROR, Assessment, Assessor
from rfann_cli.evaluation.comparison import Comparison, find_worst_row
from rfann_cli.evaluation.formatting import format_error, format_metric
from rfann_cli.evaluation.result import FigureError, LimitCheck
from rfann_cli.evaluation.verdict import Verdict
from rfann_cli.io.formatting import format_count
from rfann_cli.models.base import Model
from rfann_cli.models.training_info import StopReason
from rfann_cli.rf.residuals import compute_residuals
from rfann_cli.utils.errors import SettingError

OVERFITTING_RATIO = 2.0  # test error over training error
MIN_DESIGNS_FOR_OUTLIER = 5
MIN_NOISE_SWEEP_LENGTH = 20
MIN_NOISE_ROUGHNESS = 0.8  # of residuals along a sweep; white noise has 1, and a smooth error 0
MAX_NOISE_CREST = 3  # RMS over median magnitude; Gaussian noise has 1.5, and a missed peak more
MAX_NOISE_OUTPUTS = 16
_STOP_REMEDIES = {
    StopReason.MAX_SECONDS: "Training stopped at its time limit: raise `train.max_seconds`.",
    StopReason.TARGET_ERROR: "Training stopped at its target: lower `train.target_error`.",
    StopReason.DIVERGED: "Training diverged: try another `train.seed` or optimizer.",
}
MISSED_RESONANCES_ADVICE = (
    "The model lacks most of the data's resonances. A sharp one needs several frequencies across "
    "its width, and designs close enough to follow it: add designs, or narrow the inputs' ranges."
)


@dataclass(frozen=True)
class Diagnosis:
    """Finds a cause by assessing other rows: training rows, or test rows without the suspects."""

    model: Model
    assessor: Assessor
    test: Comparison
    training: Comparison
    assessment: Assessment
    """That of `test`."""

    @cached_property
    def verdict(self) -> Verdict:
        if not (training := self._training_assessment):
            # Without training rows, the model's own record is all that there is.
            history = self.model.training_info.history
            is_overfitted = len(history) and (
                self.assessment.rms_error > OVERFITTING_RATIO * history[-1, 2]
            )
        else:
            test_error, training_error = self._pair_errors(training)
            is_only_test_inaccurate = training.is_accurate and not self.assessment.is_accurate
            is_overfitted = (
                is_only_test_inaccurate or test_error > OVERFITTING_RATIO * training_error
            )
        return Verdict.OVERFITTING if is_overfitted else Verdict.UNDERFITTING

    def format_advice(self) -> str:
        """Return what is too inaccurate, unless a missed limit shows it, and then the cause."""
        cause = self._find_extrapolation() or self._find_outlier()
        if not cause:
            is_overfitted = self.verdict == Verdict.OVERFITTING
            cause = self._explain_overfitting() if is_overfitted else self._explain_underfitting()
        if self.assessment.limit_checks:
            return cause
        if figures := self.assessment.inaccurate_figures:
            return f"{format_inaccuracy(figures[0])}. {cause}"
        rms_error = format_metric("error", self.assessment.rms_error)
        return f"The RMS error, {rms_error}, is above {DEFAULT_MAX_RMS_ERROR:.0%}. {cause}"

    @cached_property
    def _training_assessment(self) -> Assessment | None:
        return self._assess_rows(self.training)

    @cached_property
    def _estimator_kind(self) -> str:
        return str(json.loads(self.model.training_info.estimator_settings or "{}").get("kind"))

    def _assess_rows(self, comparison: Comparison) -> Assessment | None:
        """Return None if the rows are too few to show every error that the test rows do."""
        try:
            assessment = self.assessor.assess_rows(comparison) if len(comparison) else None
        except SettingError:
            return None
        return assessment if assessment and assessment.metrics else None

    def _pair_errors(self, training: Assessment) -> tuple[float, float]:
        """Return the error that fails on the test rows, and the same error in `training`."""
        for check, other in zip(self.assessment.limit_checks, training.limit_checks, strict=True):
            if not check.is_met:
                if check.metric == "nmse":
                    return 10 ** (check.error / 20), 10 ** (other.error / 20)
                return check.error, other.error
        training_errors = {error.title: error.rms_error for error in training.figure_errors}
        for error in self.assessment.inaccurate_figures:
            if error.title in training_errors:
                return error.rms_error, training_errors[error.title]
        return self.assessment.rms_error, training.rms_error

    def _is_accurate_without(self, is_suspect: Array) -> bool:
        if self.model.has_memory or not is_suspect.any():
            return False
        assessment = self._assess_rows(self.test.take(~is_suspect))
        return assessment is not None and assessment.is_accurate

    def _find_extrapolation(self) -> str | None:
        violations = self.model.find_violations(self.test.measured.columns)
        if not violations:
            return None
        is_outside = np.any([violation.mask for violation in violations], axis=0)
        if not (is_outside.all() or self._is_accurate_without(is_outside)):
            return None
        description = max(violations, key=lambda each: each.mask.sum()).description
        rows = format_count(int(is_outside.sum()), "test row")
        remedy = "Add training designs there"
        if is_outside.all():
            return f"Every test row needs extrapolation, {description}. {remedy}, or check units."
        return f"The error is only in {rows} that needed extrapolation, {description}. {remedy}."

    def _find_outlier(self) -> str | None:
        labels = self.test.measured.label_groups(self.test.group_columns)
        if labels.max() + 1 < MIN_DESIGNS_FOR_OUTLIER:
            return None
        rows = [each.worst_row for each in self.assessment.failures if each.worst_row is not None]
        row = (
            rows[0] if rows else find_worst_row(list(map(abs, self._compute_residuals(self.test))))
        )
        if not self._is_accurate_without(labels == labels[row]):
            return None
        design = self.test.describe_row(row, self.test.group_columns)
        return f"Only one design fails, {design}. Check its data, or add designs near it."

    def _explain_overfitting(self) -> str:
        remedy = "Add designs"
        if self._estimator_kind in ("mlp", "rbf", "wavelet", "recurrent", "dynamic", "envelope"):
            remedy = "Add data, or use fewer neurons"
        elif self._estimator_kind != "None":
            remedy += ", or narrow the inputs' ranges"
        return f"The model fits its training rows better than new ones. {remedy}."

    def _explain_underfitting(self) -> str:
        if remedy := _STOP_REMEDIES.get(self.model.training_info.stop_reason):
            return remedy
        if self._has_white_residuals():
            return (
                "What remains varies at random from one frequency to the next, so it is noise in "
                "the data. Average the measurements, or set `test` limits above the noise."
            )
        remedy = {
            "auto": "raise `model.effort`",
            "kriging": "try `model: auto`",
            "state-space": "raise `model.effort` or `model.resonators`, or try `model: auto`",
            "line": "raise `model.effort`, or try `model: auto`",
        }.get(self._estimator_kind, "use more neurons, or train for longer")
        if (device := self.model.get_device()) and device.charges:
            # A quasi-static model has an error floor in S near fT, which no training lowers.
            remedy = f"omit the highest frequencies with `data.where`, or {remedy}"
        if self.assessment.rms_error <= DEFAULT_MAX_RMS_ERROR and self._is_figure_missed():
            return (
                "Training minimizes the error of the outputs, and this figure is far more "
                f"sensitive. Give it a weight for your band in `loss.weights`, or {remedy}."
            )
        return f"The training rows are not fitted much better. Unless they are noisy, {remedy}."

    def _is_figure_missed(self) -> bool:
        return any(
            not isinstance(failure, LimitCheck) or failure.worst_row is not None
            for failure in self.assessment.failures
        )

    def _compute_residuals(self, comparison: Comparison, count: int | None = None) -> list[Array]:
        """Return the residuals, over their ranges, of all outputs or of `count` of them."""
        outputs = self.assessor.model.outputs
        columns = [
            outputs[index] for index in subsample_evenly(len(outputs), count or len(outputs))
        ]
        return [
            compute_residuals(c.name, comparison.predicted[c.name], comparison.measured[c.name])
            / (c.high - c.low or 1)
            for c in columns
        ]

    def _has_white_residuals(self) -> bool:
        """Whether the test residuals are uncorrelated between neighbouring frequencies."""
        table = self.test.measured
        if FREQUENCY not in self.model.input_names:
            return False
        labels = table.label_groups(self.test.sweep_columns)
        if len(table) < MIN_NOISE_SWEEP_LENGTH * (labels.max() + 1):
            return False
        order = np.lexsort([table[FREQUENCY], labels])
        residuals = np.array(self._compute_residuals(self.test, MAX_NOISE_OUTPUTS))[:, order]
        steps = np.diff(residuals)[:, np.diff(labels[order]) == 0]
        median = np.nanmedian(abs(residuals))
        return bool(
            np.nanmedian(abs(steps)) > MIN_NOISE_ROUGHNESS * np.sqrt(2) * median
            and np.sqrt(np.nanmean(residuals**2)) < MAX_NOISE_CREST * median
        )


def format_inaccuracy(error: FigureError) -> str:
    """Return a clause such as "Q is off by 6% RMS and 28% at worst"."""
    rms, worst = (format_error(e, error.error_unit) for e in (error.rms_error, error.worst_error))
    return f"{error.title} is off by {rms} RMS and {worst} at worst"
