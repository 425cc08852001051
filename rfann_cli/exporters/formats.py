"""The export formats, and the dispatch to each one's exporter."""

import math
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array
from rfann_cli.exporters import equivalent_circuit
from rfann_cli.exporters.formatting import ExportMetadata
from rfann_cli.exporters.subcircuit import is_device_size
from rfann_cli.exporters.tables import export_table
from rfann_cli.models.base import Model
from rfann_cli.models.column_units import format_range
from rfann_cli.models.constraints import satisfies_constraints
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import UsageError
from rfann_cli.utils.outputs import write_output
from rfann_cli.utils.progress import log

CIRCUIT_FORMATS = ("verilog-a", "spice")
CODE_FORMATS = ("c", "python", "javascript", "onnx")
TABLE_FORMATS = ("touchstone", "mdif")
FORMATS = (*CIRCUIT_FORMATS, *CODE_FORMATS, *TABLE_FORMATS)
_CANDIDATE_COUNT = 50_000  # of the defaults that are tried if the midpoint violates a constraint


def get_axis_columns(model: Model, format_name: str) -> list[Column]:
    """Return the columns that `--at` may set."""
    if model.get_device() and format_name in TABLE_FORMATS:
        # A device has no frequency input: it gives S-parameters at any frequency.
        return [*model.inputs, Column(name=FREQUENCY, unit="Hz", low=0, high=0)]
    return list(model.inputs)


def export_model(
    model: Model,
    format_name: str,
    path: Path,
    name: str,
    accuracy: Sequence[str],
    axes: dict[str, Array],
) -> None:
    """Write `model` to `path` in one of `FORMATS`.

    `name` and `accuracy` are as in `ExportMetadata`. `axes` holds the values of `--at`, by input.
    """
    for column in model.inputs:
        values = axes.get(column.name, np.empty(0))
        if column.is_discrete and len(invalid := values[~column.is_allowed(values)]):
            raise UsageError(
                f"--at {column.name}: {column.format_value(invalid[0])} does not exist; "
                f"it takes {format_range(column)}"
            )
    if format_name in TABLE_FORMATS:
        export_table(model, format_name, path, axes, ExportMetadata(name, accuracy, {}))
        return
    if format_name in CODE_FORMATS and axes:
        raise UsageError(
            f"--at has no use with --to {format_name}, which takes every input when called"
        )
    exporter = import_module(f"rfann_cli.exporters.{format_name.replace('-', '_')}")
    defaults = _select_parameter_defaults(model, axes) if format_name in CIRCUIT_FORMATS else {}
    write_output(path, exporter.export(model, ExportMetadata(name, accuracy, defaults)))


def _select_parameter_defaults(model: Model, axes: Mapping[str, Array]) -> dict[str, float]:
    """Return each instance parameter's value in `axes`, or else the midpoint of its range."""
    component = equivalent_circuit.build_equivalent_circuit(model)
    defaults = {column.name: _compute_midpoint(model, column) for column in component.parameters}
    for name, values in axes.items():
        if name not in defaults or len(values) != 1:
            names = ", ".join(defaults) or "this model has none"
            raise UsageError(f"--at {name}: give one default to an instance parameter ({names})")
        defaults[name] = float(values[0])
    if not satisfies_constraints(model.constraints, defaults):
        free_columns = [column for column in component.parameters if column.name not in axes]
        defaults = _find_feasible_defaults(model, defaults, free_columns)
    for violation in model.find_violations(defaults):
        log.warning("the default parameters are %s; choose others with --at", violation.description)
    for note in component.notes:
        log.info("%s", note)
    return defaults


def _find_feasible_defaults(
    model: Model, defaults: Mapping[str, float], free_columns: Sequence[Column]
) -> dict[str, float]:
    """Return `defaults`, with `free_columns` moved to a nearby point that meets the constraints."""
    names = {name for constraint in model.constraints for name in constraint.input_names}
    rng, distances = np.random.default_rng(0), np.zeros(_CANDIDATE_COUNT)
    candidates = {name: np.full(_CANDIDATE_COUNT, value) for name, value in defaults.items()}
    for column in (column for column in free_columns if column.name in names):
        fractions = rng.random(_CANDIDATE_COUNT)
        values = [float(f"{v:.3g}") for v in column.low + fractions * (column.high - column.low)]
        candidates[column.name] = column.round_to_allowed(np.clip(values, column.low, column.high))
        distances += (fractions - 0.5) ** 2
    is_feasible = satisfies_constraints(model.constraints, candidates)
    if not is_feasible.any():
        texts = "; ".join(constraint.text for constraint in model.constraints)
        raise UsageError(f"--at: no default parameters were found that satisfy {texts}")
    index = np.where(is_feasible, distances, np.inf).argmin()
    return {name: float(values[index]) for name, values in candidates.items()}


def _compute_midpoint(model: Model, column: Column) -> float:
    """Return the value nearest to the range's center, to six digits; geometric for a log scale."""
    low, high = column.low, column.high
    is_geometric = column.transform == "log" or is_device_size(model, column)
    midpoint = math.sqrt(low * high) if is_geometric else (low + high) / 2
    return float(column.round_to_allowed(np.clip(float(f"{midpoint:.6g}"), low, high)))
