"""Whether a model is accurate enough on some rows: by its limits, or else by its part's figures."""

from dataclasses import dataclass

from rfann_cli.evaluation.comparison import Comparison
from rfann_cli.evaluation.limits import Limits
from rfann_cli.evaluation.metrics import Metrics, compute_metrics
from rfann_cli.evaluation.parts import Part
from rfann_cli.evaluation.result import FigureError, LimitCheck
from rfann_cli.models.base import Model

DEFAULT_MAX_RMS_ERROR = 0.01  # applies if the config sets no limit


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    limit_checks: list[LimitCheck]
    figure_errors: list[FigureError]

    @property
    def rms_error(self) -> float:
        """The larger of the RMS errors before and after the outputs' transforms."""
        return max(self.metrics["rms_error"], self.metrics.get("scaled_rms_error", 0))

    @property
    def inaccurate_figures(self) -> list[FigureError]:
        """The figures beyond their tolerance, the furthest first."""
        errors = [error for error in self.figure_errors if error.is_accurate is False]
        return sorted(errors, key=lambda error: -error.rms_error / (error.tolerance or 1))

    @property
    def failures(self) -> list[LimitCheck] | list[FigureError]:
        """The missed limits or, if there is no limit, the inaccurate figures."""
        if self.limit_checks:
            return [check for check in self.limit_checks if not check.is_met]
        return self.inaccurate_figures

    @property
    def is_accurate(self) -> bool:
        is_close = bool(self.limit_checks) or self.rms_error <= DEFAULT_MAX_RMS_ERROR
        return is_close and not self.failures


@dataclass(frozen=True)
class Assessor:
    model: Model
    limits: Limits
    part: Part | None
    reference: Comparison
    """The rows that give a figure's range."""

    def assess_rows(self, comparison: Comparison) -> Assessment:
        """Raises SettingError if a limit applies to none of the rows."""
        tables = comparison.predicted, comparison.measured
        criteria = self.part.criteria if self.part else []
        return Assessment(
            compute_metrics(self.model.outputs, *tables, self.limits.floor_db),
            self.limits.check_limits(self.model, comparison, self.reference),
            [error for criterion in criteria if (error := criterion.measure_error(comparison))],
        )
