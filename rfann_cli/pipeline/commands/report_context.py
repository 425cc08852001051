"""Collecting the inputs of the HTML report from a run's artifacts, or a model and data."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from rfann_cli import models
from rfann_cli.data.table import Subset
from rfann_cli.evaluation.evaluate import evaluate_model
from rfann_cli.evaluation.limits import Limits
from rfann_cli.evaluation.result import read_test_result
from rfann_cli.io import artifacts
from rfann_cli.io.data_files import DataFiles
from rfann_cli.models.base import Model
from rfann_cli.pipeline import added_designs, generation, held_out_rows, stages
from rfann_cli.pipeline.commands.artifact_summary import summarize_artifact
from rfann_cli.pipeline.dataset import Dataset
from rfann_cli.pipeline.refinement import adaptive_sampling
from rfann_cli.pipeline.runs import Run
from rfann_cli.pipeline.tasks import create_task
from rfann_cli.reporting.context import Provenance, ReportContext
from rfann_cli.utils.outputs import compute_digest

MAX_LISTED_FILES = 12
MAX_CONFIG_CHARACTERS = 100_000


def build_report_context(run: Run) -> ReportContext:
    """Bring `run` up to date, and load its model, data and test result."""
    result = read_test_result(run.update_stage(stages.TEST))
    dataset = Dataset.read(run.update_stage(stages.SCALE), run.config)
    is_added = added_designs.is_added(dataset.table)
    rounds = adaptive_sampling.read_rounds(run.directory) if is_added.any() else []
    model = models.load(run.update_stage(stages.TRAIN))
    table = create_task(run.config).exclude_seen_test_rows(dataset.table, model)
    adaptive_rounds = [(each.designs, each.error) for each in rounds]
    return ReportContext(model, table, dataset.group_columns, is_added, result, adaptive_rounds)


def build_file_context(model: Model, data: DataFiles) -> ReportContext:
    """Test `model` on the designs in `data` that it was not trained on."""
    table = held_out_rows.read_test_rows(data, model)
    group_columns = held_out_rows.list_group_columns(table, model)
    result = evaluate_model(model, table, group_columns, Limits())[0]
    return ReportContext(model, table, group_columns, is_added=False, result=result)


def build_provenance(
    source: Run | Path, context: ReportContext, data_paths: Sequence[Path] = ()
) -> Provenance:
    """Describe how the model of a run or a file was made. A file was tested on `data_paths`."""
    if isinstance(source, Run):
        path = source.update_stage(stages.TRAIN)
        data_path = source.update_stage(generation.GENERATE)
        digests = artifacts.read_tree(data_path, skip=("columns", "roles"))["input_hashes"]
    else:
        path, digests = source, [(each.name, compute_digest(each)) for each in data_paths]
    model_summary, table = summarize_artifact(path), context.table
    training_info = context.model.training_info
    weight_count = training_info.parameter_count or context.model.graph.parameter_count
    design_labels, subsets = table.label_groups(context.group_columns), table.get_subsets()
    design_counts = ", ".join(
        f"{len(np.unique(design_labels[subsets == subset])):,} {subset.name.lower()}"
        for subset in Subset
    )
    kind = json.loads(training_info.estimator_settings or "{}").get("kind", context.model.form)
    facts = {"Model": f"{kind}, {weight_count:,} weights"}
    if training_info.selection_summary:
        facts["Chosen"] = training_info.selection_summary
    facts |= {
        "Training": f"{training_info.seconds:.1f} s with seed {model_summary.get('seed')}",
        "Designs": design_counts,
        "Rows": f"{len(table):,}",
        "Made by": f"rfann {model_summary['rfann_version']}",
    }
    config_text = yaml.safe_dump(
        model_summary.get("config"), sort_keys=False, default_flow_style=None
    )
    file_rows = _format_digests([(path.name, compute_digest(path)), *digests])
    return Provenance(facts, file_rows, config_text[:MAX_CONFIG_CHARACTERS])


def _format_digests(digests: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the name and the digest prefix of the first files."""
    rows = [(name, digest[:16]) for name, digest in digests[:MAX_LISTED_FILES]]
    if len(digests) > MAX_LISTED_FILES:
        rows.append((f"and {len(digests) - MAX_LISTED_FILES:,} more", ""))
    return rows
