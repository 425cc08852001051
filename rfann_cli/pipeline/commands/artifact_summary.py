"""A summary of an artifact's contents and provenance, as `rfann info --json` prints it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli import models
from rfann_cli.data.table import Subset
from rfann_cli.evaluation.result import read_test_result
from rfann_cli.io import artifacts

_COPIED_MEMBERS = ("kind", "format_version", "rfann_version", "seed", "design_by")
_LARGE_MEMBERS = ("columns", "scaled", "predicted", "graph", "spread")
_COLUMN_FIELDS = {"name", "unit", "low", "high", "transform"}
_DISCRETE_FIELDS = {"integer", "values", "options"}


def summarize_artifact(path: Path) -> dict[str, Any]:
    """Return the summary of the artifact at `path`, of any kind, in JSON types."""
    tree = artifacts.read_tree(path, skip=_LARGE_MEMBERS)
    summary = {key: tree[key] for key in _COPIED_MEMBERS if key in tree}
    if tree["kind"] == "test":
        summary["results"] = read_test_result(path).to_dict()
    summary |= _summarize_model(path) if tree["kind"] == "model" else _summarize_table(path, tree)
    summary["input_hashes"] = dict(tree.get("input_hashes", ()))
    summary["config"] = json.loads(tree.get("config", "{}"))
    return summary


def _summarize_model(path: Path) -> dict[str, Any]:
    model = models.load(path)
    return {
        "form": model.form,
        "weights": model.graph.parameter_count,
        "columns": [
            column.model_dump(include=_COLUMN_FIELDS)
            | column.model_dump(include=_DISCRETE_FIELDS, exclude_defaults=True, mode="json")
            | {"use": use}
            for use, columns in [("input", model.inputs), ("output", model.outputs)]
            for column in columns
        ],
        "training": {
            key: value
            for key, value in model.training_info.model_dump().items()
            if isinstance(value, str | int | float)
        },
    }


def _summarize_table(path: Path, tree: artifacts.Tree) -> dict[str, Any]:
    """Return the row counts and each column's range, reading one block of rows at a time."""
    columns: dict[str, dict[str, Any]] = {}
    row_count = 0
    for block in artifacts.read_blocks(path):
        row_count += len(block)
        for name, values in block.columns.items():
            column = columns.setdefault(name, {"name": name, "unit": block.get_unit(name)})
            if name in block.options:
                column["options"] = list(block.options[name])
            if len(finite_values := values[np.isfinite(values)]):
                column["low"] = min(column.get("low", np.inf), float(finite_values.min()))
                column["high"] = max(column.get("high", -np.inf), float(finite_values.max()))
    for scaling in tree.get("scaling", ()):
        columns[scaling["name"]]["transform"] = scaling["transform"]
    counts = np.bincount(tree.get("roles", np.zeros(0, int)), minlength=len(Subset))
    subset_row_counts = {
        f"{subset.name.lower()}_rows": int(counts[subset]) for subset in Subset if counts[subset]
    }
    return {"rows": row_count, **subset_row_counts, "columns": list(columns.values())}
