"""Kriging on a problem's columns: their scales, one process for each output, and the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.column_names import ColumnName
from rfann_cli.data.table import Array
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.kriging.kernel import KERNEL_NAMES, Kernel, fit_kernel
from rfann_cli.estimators.kriging.process import Process, fit_process
from rfann_cli.graph import Graph, Node, concat
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column, Scale, scale_node, unscale_node
from rfann_cli.models.training_info import StopReason, TrainingInfo
from rfann_cli.training.budget import Budget
from rfann_cli.training.cross_validation import GroupKFold, ValidatedModel
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency, progress
from rfann_cli.utils.errors import SettingError

MAX_LIKELIHOOD_ROWS = 400  # each evaluation of the likelihood costs their cube
MAX_ROWS = 20_000
LOG_FLOOR_FRACTION = 0.05  # of an input's lowest value; below, its logarithm levels off


class Kriging(Estimator):
    """A Gaussian process for each output. The model holds the inputs of training rows."""

    kind: Literal["kriging"] = "kriging"

    def fit(self, problem: Problem, trainer: Trainer) -> Model:
        if not problem.has_plain_targets:
            raise SettingError("model.kind", "`kriging` cannot fit a `device`; use `kind: auto`")
        folds = GroupKFold(problem.extend_input_ranges(), trainer.seed)
        return fit_kriging(folds, trainer).model


def fit_kriging(folds: GroupKFold, trainer: Trainer) -> ValidatedModel:
    """Fit every output on all rows of the problem, and predict each fold from the others."""
    problem, data = folds.problem, KrigingData(folds.problem)
    fits, label = [], trainer.progress_label and "Kriging"

    def fit_output(column: Column) -> _OutputFit:
        return _fit_output(data, column, folds.fold_indices, trainer.budget)

    with concurrency.single_threaded_blas:
        for fit in concurrency.parallel_map(fit_output, problem.outputs):
            fits.append(fit)
            if label:
                progress.report_progress(label, len(fits), len(problem.outputs))
    residuals = np.array([fit.residuals for fit in fits])
    info = TrainingInfo(
        stop_reason=StopReason.MAX_SECONDS if trainer.budget.is_expired else StopReason.CONVERGED,
        is_fitted_on_validation=True,
        held_out_error=problem.compute_rms_error(residuals) if folds.holds_out_designs else None,
        parameter_count=sum(
            fit.process.centers.size + len(fit.process.coefficients) for fit in fits
        ),
    )

    def predict(x: Node) -> Node:
        z = scale_node(data.features, x)
        return concat([fit.build_value(fit.process.build_mean(z)) for fit in fits])

    def compute_half_widths(x: Node) -> Node:
        z = scale_node(data.features, x)
        return concat([fit.build_half_width(z) for fit in fits])

    graph, spread = (Graph.trace(f, len(problem.inputs)) for f in (predict, compute_half_widths))
    return ValidatedModel(problem.build_physical_model(graph, info, spread), residuals)


@dataclass(frozen=True)
class KrigingData:
    """A problem's columns on the scales that kriging starts from: logarithmic wherever possible."""

    problem: Problem

    @cached_property
    def features(self) -> list[Column]:
        """The inputs. Unlike log, asinh keeps the model finite at zero and below."""
        return [
            _rescale(column, Scale(kind="asinh", floor=LOG_FLOOR_FRACTION * column.low))
            if self.is_positive_quantity(column) and column.unit != "V"
            else self._normalize(column)
            for column in self.problem.inputs
        ]

    @cached_property
    def is_feature_logarithm(self) -> list[bool]:
        return [self._is_logarithm(column) for column in self.features]

    def get_target(self, output: Column) -> Column:
        """Return the scaling of the target of that output."""
        if self.is_positive_quantity(output):
            return _rescale(output, Scale(kind="log"))
        return self._normalize(output)

    def select_kernel(self, output: Column, budget: Budget) -> Kernel:
        """Return the kernel with the highest likelihood on at most MAX_LIKELIHOOD_ROWS rows."""
        z, y = self.get_arrays(output, self.sample_rows(output, MAX_LIKELIHOOD_ROWS))
        is_warped = np.append(
            self.is_feature_logarithm, self._is_logarithm(self.get_target(output))
        )
        fits = [fit_kernel(name, z, y, is_warped, budget) for name in KERNEL_NAMES]
        return max(fits, key=lambda fit: fit.log_likelihood).kernel

    def sample_rows(self, output: Column, max_rows: int) -> Array:
        """Return the indices of at most `max_rows` rows that have a value of `output`."""
        rows = np.flatnonzero(np.isfinite(self.problem.table[output.name]))
        return np.asarray(rows[subsample_randomly(len(rows), max_rows)])

    def get_arrays(self, output: Column, rows: Array) -> tuple[Array, Array]:
        """Return the features (inputs, rows) and the targets of `output` at those rows."""
        values = self.problem.table[output.name][rows]
        return self.scale_features(rows), self.get_target(output).scale(values)

    def scale_features(self, rows: Array) -> Array:
        table = self.problem.table
        return np.array([column.scale(table[column.name][rows]) for column in self.features])

    def is_positive_quantity(self, column: Column) -> bool:
        """Return whether it is positive in all rows, and its zero is not arbitrary."""
        form = ColumnName.parse(column.name).form
        return (
            column.name not in self.problem.fixed_scales
            and column.low < column.high
            and form in ("", "mag")
            and not column.unit.startswith(("dB", "deg"))
            and min(column.low, np.nanmin(self.problem.table[column.name])) > 0
        )

    def _is_logarithm(self, column: Column) -> bool:
        is_decibel = ColumnName.parse(column.name).form == "db" or column.unit.startswith("dB")
        is_log = column.transform == "log" or (column.transform == "asinh" and column.low > 0)
        return (is_decibel or is_log) and column.name not in self.problem.fixed_scales

    def _normalize(self, column: Column) -> Column:
        """Return the column with its own transform, scaled to -1..1."""
        kind = "linear" if column.transform == "none" else column.transform
        return _rescale(column, Scale(kind=kind, floor=column.floor))


def _rescale(column: Column, scale: Scale) -> Column:
    return Column.fit(column.name, column.unit, np.array([column.low, column.high]), scale)


@dataclass(frozen=True, eq=False)
class _OutputFit:
    output: Column
    target: Column
    process: Process
    residuals: Array

    def build_value(self, warped: Node) -> Node:
        """Return the physical output for a value of the process."""
        return _build_value(self.target, self.process.kernel, warped)

    def build_half_width(self, z: Node) -> Node:
        """Return half the distance between the ends of the interval, in the output's scaling."""
        mean, half_width = self.process.build_mean(z), self.process.build_half_width(z)
        upper, lower = (
            scale_node([self.output], self.build_value(mean + half_width * sign))
            for sign in (1.0, -1.0)
        )
        return (upper - lower) * 0.5


def _build_value(target: Column, kernel: Kernel, warped: Node) -> Node:
    return unscale_node([target], kernel.build_inverse_warp(warped))


def _fit_output(
    data: KrigingData, output: Column, fold_indices: Array, budget: Budget
) -> _OutputFit:
    kernel = data.select_kernel(output, budget)
    # After the deadline, the rest must finish at once.
    rows = data.sample_rows(output, MAX_LIKELIHOOD_ROWS if budget.is_expired else MAX_ROWS)
    process, means = fit_process(kernel, *data.get_arrays(output, rows), fold_indices[rows])
    target, values = data.get_target(output), data.problem.table[output.name]
    inverse = Graph.trace(lambda warped: _build_value(target, kernel, warped), 1)
    residuals = np.full(len(values), np.nan)
    residuals[rows] = output.scale(inverse.evaluate(means[None])[0]) - output.scale(values[rows])
    return _OutputFit(output, target, process, residuals)
