"""Testing several models on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.evaluation.evaluate import evaluate_model, select_test_rows
from rfann_cli.evaluation.limits import Limits
from rfann_cli.evaluation.result import TestResult
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.formatting import format_count
from rfann_cli.models import load
from rfann_cli.models.base import Model
from rfann_cli.pipeline import held_out_rows, stages
from rfann_cli.pipeline.runs import ConfigSource, is_config, open_run
from rfann_cli.reporting.context import ReportContext
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError, UsageError
from rfann_cli.utils.progress import log

_UNRELATED_KEYS = ("passed", "limits", "verdict", "advice", "training", "findings")
"""The keys of a test result that depend on a config's limits, or on a model's own training rows."""


@dataclass(frozen=True)
class ComparedModel:
    name: str
    model: Model
    result: TestResult
    measured: Table
    """The compared rows, which are the same for every model, with this model's columns."""
    predicted: Table

    def build_report_context(self) -> ReportContext:
        group_columns = held_out_rows.list_group_columns(self.measured, self.model)
        return ReportContext(
            self.model, self.measured, group_columns, is_added=False, result=self.result
        )


@dataclass(frozen=True)
class ModelComparison:
    models: Sequence[ComparedModel]
    seen_row_count: int
    """The rows that are left out, since one of the models was trained on their designs."""

    def to_dict(self) -> dict[str, Any]:
        """Return the mapping that `--json` prints."""
        first = self.models[0].result
        return {
            "tested_on": first.subset_name,
            "rows": first.row_count,
            "designs": first.design_count,
            "seen_rows": self.seen_row_count,
            "models": [_serialize_model(each) for each in self.models],
        }


def run_comparison(
    sources: Sequence[Model | ConfigSource], data: DataFiles, threads: int | None = None
) -> ModelComparison:
    """Load the models of `sources`, training a config's if needed, and compare them on `data`."""
    if not sources:
        raise UsageError("name at least one model to compare")
    models = {}
    with concurrency.parallel_config(threads):
        for number, source in enumerate(sources, 1):
            name = str(source) if isinstance(source, Path | str) else f"model {number}"
            models[f"{name} ({number})" if name in models else name] = _load_model(source)
        return compare_models(models, held_out_rows.read_for_models(data, list(models.values())))


def _load_model(source: Model | ConfigSource) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, Path | str) and not is_config(source):
        return load(source)
    with open_run(source) as run:
        return load(run.update_stage(stages.TRAIN))


def compare_models(models: Mapping[str, Model], table: Table) -> ModelComparison:
    """Test `models`, by name, on the rows of `table` that all can predict and none has seen."""
    tables, is_usable, is_seen = {}, np.ones(len(table), bool), np.zeros(len(table), bool)
    for name, model in models.items():
        try:
            tables[name], mask = held_out_rows.align_to_model(table, model)
        except RfannError as error:
            raise RfannError(f"{name}: {error}") from error
        is_usable &= mask
        is_seen |= held_out_rows.find_training_rows(tables[name], model)
    if not is_usable.any():
        raise RfannError("no row of the data has the inputs and an output of every model")
    if unusable_count := int((~is_usable).sum()):
        log.warning("left out %s that a model cannot use", format_count(unusable_count, "row"))
    is_seen = is_seen[is_usable]
    if is_seen.all():
        log.warning("every design was used in training, so these errors are optimistic")

    compared = []
    for name, model in models.items():
        rows = held_out_rows.assign_subsets(tables[name].take(is_usable), is_seen)
        group_columns = held_out_rows.list_group_columns(rows, model)
        widened = _widen_output_ranges(model, list(models.values()))
        result, predicted = evaluate_model(widened, rows, group_columns, Limits())
        compared.append(ComparedModel(name, model, result, select_test_rows(rows)[1], predicted))
    return ModelComparison(compared, 0 if is_seen.all() else int(is_seen.sum()))


def _widen_output_ranges(model: Model, models: Sequence[Model]) -> Model:
    """Give each output its range over all `models`, so that equal errors are equal fractions."""
    outputs = []
    for column in model.outputs:
        peers = [other for each in models for other in each.outputs if other.name == column.name]
        low, high = min(each.low for each in peers), max(each.high for each in peers)
        outputs.append(column.model_copy(update={"low": low, "high": high}))
    return model.replace(outputs=tuple(outputs))


def _serialize_model(compared: ComparedModel) -> dict[str, Any]:
    is_inside = compared.model.is_in_domain(compared.measured.columns)
    results = compared.result.to_dict()
    return {
        "name": compared.name,
        "outside_rows": int((~is_inside).sum()),
        **{key: value for key, value in results.items() if key not in _UNRELATED_KEYS},
    }
