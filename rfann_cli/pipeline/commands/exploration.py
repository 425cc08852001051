"""Collecting what the explorer shows: a model, and a run's data and a spec if there are any."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rfann_cli import models
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study
from rfann_cli.exporters.formatting import ExportMetadata
from rfann_cli.models.base import Model
from rfann_cli.models.column_units import require_unit
from rfann_cli.pipeline import stages
from rfann_cli.pipeline.commands.design_study import open_spec
from rfann_cli.pipeline.commands.export_checks import report_accuracy
from rfann_cli.pipeline.config_loader import Document
from rfann_cli.pipeline.dataset import Dataset
from rfann_cli.pipeline.model_files import find_test_result
from rfann_cli.pipeline.runs import ConfigSource, Run, RunOptions, is_config, open_run
from rfann_cli.reporting.explorer.page import Exploration
from rfann_cli.utils.errors import UsageError, format_suggestion
from rfann_cli.utils.units import to_si


def build_exploration(
    source: ConfigSource,
    spec_source: ConfigSource | None,
    name: str,
    units: Mapping[str, str],
    options: RunOptions,
) -> Exploration:
    """Load the model file `source`, or bring that config's run up to date and load its data too."""
    with _open_sources(source, spec_source, options) as (spec, run):
        path = run if isinstance(run, Path) else run.update_stage(stages.TRAIN)
        model = models.load(path)
        if model.has_memory:
            raise UsageError(
                "the explorer needs a static model, but this is a waveform model with memory; "
                "`rfann report` plots its waveforms"
            )
        _check_units(model, units)
        fields: dict[str, Any] = {"units": _find_declared_units(model, source) | dict(units)}
        if isinstance(run, Run):
            run.update_stage(stages.TEST)
            dataset = Dataset.read(run.update_stage(stages.SCALE), run.config)
            fields |= {"table": dataset.table, "group_columns": dataset.group_columns}
        metadata = ExportMetadata(name, report_accuracy(path), {})
        exploration = Exploration(model, metadata, find_test_result(path), **fields)
        if not spec:
            return exploration
        study = Study(spec, model, {})
        values = dict(zip(model.input_names, study.build_space().base.tolist(), strict=True))
        design = {name: values[name] for name in spec.design}
        return replace(exploration, targets=study.build_response().targets, design=design)


@contextmanager
def _open_sources(
    source: ConfigSource, spec_source: ConfigSource | None, options: RunOptions
) -> Iterator[tuple[Spec | None, Run | Path]]:
    if spec_source is not None:
        with open_spec(source, spec_source, options) as opened:
            yield opened
    elif isinstance(source, Path | str) and not is_config(source):
        yield None, Path(source)
    else:
        with open_run(source, **options) as run:
            yield None, run


def _find_declared_units(model: Model, source: ConfigSource) -> dict[str, str]:
    """Return the units other than SI that the config gives inputs, as in `unit: mil`.

    A model's file has those of `data.units` only, since `inputs` is stored in SI units.
    """
    data_section = json.loads(model.provenance.config or "{}").get("data") or {}
    units = dict(data_section.get("units") or {})
    entries = Document.read(source).values.get("inputs") if is_config(source) else None
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        if isinstance(entry, dict) and entry.get("unit"):
            units[name] = str(entry["unit"])
    si_units = {column.name: column.unit for column in model.inputs}
    return {
        name: unit
        for name, unit in units.items()
        if name in si_units and unit != si_units[name] == to_si(unit)[1]
    }


def _check_units(model: Model, units: Mapping[str, str]) -> None:
    columns = {column.name: column for column in model.inputs}
    for name, unit in units.items():
        if name not in columns:
            raise UsageError(f"--unit: {name} is not an input; {format_suggestion(name, columns)}")
        try:
            require_unit(columns[name], to_si(unit)[1])
        except ValueError as error:
            raise UsageError(f"--unit {name}={unit}: {error}") from error
