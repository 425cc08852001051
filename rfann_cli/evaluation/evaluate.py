"""Testing a model on a split table: everything that `rfann test` computes."""

import math
from collections.abc import Sequence

import numpy as np

from rfann_cli.data.arrays import subsample_evenly
from rfann_cli.data.column_names import format_part_names
from rfann_cli.data.splitting import MIN_TEST_DESIGNS
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.evaluation.assessment import Assessor
from rfann_cli.evaluation.comparison import Comparison
from rfann_cli.evaluation.device import compute_derivative_metrics, to_measurable_model
from rfann_cli.evaluation.device_figures import add_figure_columns, check_device, recognize_device
from rfann_cli.evaluation.diagnosis import MISSED_RESONANCES_ADVICE, Diagnosis, format_inaccuracy
from rfann_cli.evaluation.formatting import format_findings
from rfann_cli.evaluation.limits import Limits
from rfann_cli.evaluation.metrics import Metrics, compute_correlation, compute_metrics, compute_nmse
from rfann_cli.evaluation.parts import recognize_part
from rfann_cli.evaluation.result import TestResult, serialize_exclusion
from rfann_cli.evaluation.s_parameters import check_s_parameters
from rfann_cli.evaluation.verdict import GOOD_ADVICE, UNPROVEN_ADVICE, Verdict, find_data_limitation
from rfann_cli.io.formatting import format_count
from rfann_cli.models.base import Model
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports
from rfann_cli.rf.residuals import align_measured
from rfann_cli.utils.errors import RfannError

MAX_NOISE_ERROR = 0.1  # a larger worst relative error is not explained by noise
MAX_TRAINING_VALUES = 4_000_000  # rows times outputs; a sample of them shows the training error


def select_test_rows(table: Table) -> tuple[Subset, Table]:
    """Return the subset to test on, and its rows: test, or else validation, or else training."""
    subset = Subset(table.get_subsets().max())
    return subset, table.select_subsets(subset)


def evaluate_model(
    model: Model, table: Table, group_columns: Sequence[str], limits: Limits
) -> tuple[TestResult, Table]:
    """Return the test result, and the predictions for the test rows.

    `table` holds the rows of all subsets, and `group_columns` identify a design in it.
    """
    table = add_figure_columns(model, table, table)
    subset, measured = select_test_rows(table)
    measurable = to_measurable_model(model, table)
    # All rows are predicted together, since a waveform's test block continues its training block.
    all_predicted = _predict_finite(measurable, table)
    predicted = all_predicted.select_subsets(subset)

    outputs, floor_db = measurable.outputs, limits.floor_db
    all_rows = Comparison(all_predicted, table, model.input_names, group_columns)
    test = Comparison(predicted, measured, model.input_names, group_columns)
    training = _subsample_designs(all_rows, table.get_subsets() == Subset.TRAINING, len(outputs))
    reference = training if len(training) else test
    part = recognize_device(model, table) or recognize_part(
        model, reference.measured, test.sweep_columns, floor_db
    )
    assessor = Assessor(measurable.replace(definitions=model.definitions), limits, part, reference)
    assessment = assessor.assess_rows(test)
    passivity, reciprocity, resonances = check_s_parameters(model, predicted, measured)

    # A narrow resonance has little effect on the RMS error.
    lacks_resonances = (
        resonances is not None
        and resonances.is_majority_missed
        and assessment.metrics["worst_error"] > MAX_NOISE_ERROR
    )
    if not assessment.is_accurate or (lacks_resonances and not assessment.limit_checks):
        diagnosis = Diagnosis(model, assessor, test, training, assessment)
        verdict = diagnosis.verdict
        advice = MISSED_RESONANCES_ADVICE if lacks_resonances else diagnosis.format_advice()
    elif limitation := find_data_limitation(
        table, measured, group_columns, measurable.output_names
    ):
        verdict, advice = Verdict.UNPROVEN, limitation
    elif not _is_test_independent(model, table, subset, group_columns):
        verdict, advice = Verdict.UNPROVEN, UNPROVEN_ADVICE
    elif figures := assessment.inaccurate_figures:
        verdict = Verdict.GOOD
        advice = f"The model meets its limits, but {format_inaccuracy(figures[0])}."
    else:
        verdict, advice = Verdict.GOOD, GOOD_ADVICE

    derivative_metrics, is_dc_only = None, None
    if device := model.get_device():
        derivative_metrics = compute_derivative_metrics(model, device, predicted, measured) or None
        is_dc_only = not device.charges
    is_fitted_subset = subset in _get_fitted_subsets(model)

    result = TestResult(
        passed=all(check.is_met for check in assessment.limit_checks),
        verdict=verdict,
        advice=advice,
        subset_name=subset.name.lower(),
        row_count=len(measured),
        design_count=measured.count_groups(group_columns),
        metrics=assessment.metrics,
        part=part.kind if part and assessment.figure_errors else None,
        figure_errors=assessment.figure_errors or None,
        # The intervals were calibrated on the other subsets, where coverage would be circular.
        coverage=_compute_coverage(model, predicted, measured) if subset == Subset.TEST else None,
        nmse=compute_nmse(model.output_names, predicted, measured) if model.has_memory else None,
        is_dc_only=is_dc_only,
        device_checks=check_device(model, table),
        held_out_error=model.training_info.held_out_error if is_fitted_subset else None,
        training_metrics=compute_metrics(outputs, training.predicted, training.measured, floor_db),
        output_metrics=_compute_output_metrics(outputs, predicted, measured, floor_db),
        s_parameter_metrics=_compute_entry_metrics(outputs, predicted, measured, floor_db),
        limit_checks=assessment.limit_checks,
        passivity=passivity,
        reciprocity=reciprocity,
        resonances=resonances,
        derivative_metrics=derivative_metrics,
        exclusions=[serialize_exclusion(exclusion) for exclusion in table.exclusions],
        findings=[exclusion.message for exclusion in table.exclusions],
    )
    findings = [*result.findings, *format_findings(result, model.lookahead_sample_count)]
    if part and part.inferred_pairs:
        pairs = [list(pair) for pair in part.inferred_pairs]
        findings.append(f"The windings were taken to be pairs: {pairs}; put that in the config.")
    return result.model_copy(update={"findings": findings}), predicted


def _predict_finite(model: Model, table: Table) -> Table:
    """Return the predictions for `table`, or raise RfannError if any is not finite."""
    with np.errstate(all="ignore"):
        predicted = model.predict_table(table)
    is_finite = np.isfinite(predicted.to_matrix(model.output_names)).all(axis=0)
    if row_count := np.count_nonzero(~is_finite):
        rows = format_count(int(row_count), "row")
        raise RfannError(f"the model is not finite on {rows}; are the inputs in its range?")
    return predicted


def _subsample_designs(comparison: Comparison, mask: Array, output_count: int) -> Comparison:
    """Return the rows in `mask`; if those have over MAX_TRAINING_VALUES, only some designs."""
    if (fraction := MAX_TRAINING_VALUES / max(1, mask.sum() * output_count)) < 1:
        labels = comparison.measured.label_groups(comparison.group_columns)
        designs = np.unique(labels[mask])
        indices = subsample_evenly(len(designs), math.ceil(fraction * len(designs)))
        mask = mask & np.isin(labels, designs[indices])
    return comparison.take(mask)


def _get_fitted_subsets(model: Model) -> list[Subset]:
    if model.training_info.is_fitted_on_validation:
        return [Subset.TRAINING, Subset.VALIDATION]
    return [Subset.TRAINING]


def _is_test_independent(
    model: Model, table: Table, test_subset: Subset, group_columns: Sequence[str]
) -> bool:
    """Return whether `test_subset` has enough data that `model` was not fitted to."""
    fitted_subsets = _get_fitted_subsets(model)
    if test_subset in fitted_subsets:
        return False
    if model.has_memory:  # one long waveform is enough
        return True
    labels, subsets = table.label_groups(group_columns), table.get_subsets()
    unseen = np.setdiff1d(labels[subsets == test_subset], labels[np.isin(subsets, fitted_subsets)])
    return len(unseen) >= MIN_TEST_DESIGNS


def _compute_output_metrics(
    outputs: Sequence[Column], predicted: Table, measured: Table, floor_db: float
) -> dict[str, Metrics]:
    """Return each output's metrics, with its correlation if that is defined."""
    metrics = {}
    for column in outputs:
        metrics[column.name] = compute_metrics([column], predicted, measured, floor_db)
        if (correlation := compute_correlation(column.name, predicted, measured)) is not None:
            metrics[column.name]["correlation"] = correlation
    return metrics


def _compute_entry_metrics(
    outputs: Sequence[Column], predicted: Table, measured: Table, floor_db: float
) -> dict[str, Metrics]:
    """Return the metrics of each complex S-parameter among `outputs`."""
    columns = {column.name: column for column in outputs}
    return {
        entry: compute_metrics(
            [columns[name] for name in format_part_names(entry)], predicted, measured, floor_db
        )
        for entry in ports.find_entries(columns)
    }


def _compute_coverage(model: Model, predicted: Table, measured: Table) -> float | None:
    """Return the fraction of measured values in the 95% intervals; None if there are none."""
    if model.spread is None:
        return None
    is_covered = []
    for name, (low, high) in model.interval(measured.columns).items():
        values = align_measured(name, predicted[name], measured[name])
        is_covered.append((low <= values) & (values <= high))
    return float(np.mean(is_covered, where=np.isfinite(measured.to_matrix(model.output_names))))
