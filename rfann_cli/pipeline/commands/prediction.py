"""Streaming predictions for a file or a grid of inputs, one block of rows at a time."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rfann_cli import models
from rfann_cli.data.table import Table, concatenate
from rfann_cli.exporters.tables import restrict_to_domain
from rfann_cli.io import artifacts
from rfann_cli.io.formats import csv_stream
from rfann_cli.io.formats.touchstone_writer import write_touchstone
from rfann_cli.io.overwriting import refuse_overwriting
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.models.base import Model
from rfann_cli.models.device_figures import add_device_figures
from rfann_cli.models.figures import add_figures, differentiate_figures, resolve_figures
from rfann_cli.models.line_constants import add_line_constants
from rfann_cli.pipeline import stages
from rfann_cli.pipeline.query.blocks import read_input_blocks
from rfann_cli.pipeline.query.grid import Axes
from rfann_cli.pipeline.runs import Run
from rfann_cli.rf.figures import Quantity
from rfann_cli.rf.figures.requests import FigureRequest, PairOptions
from rfann_cli.utils.errors import RfannError, SettingError, UsageError
from rfann_cli.utils.files import HDF5_SUFFIXES
from rfann_cli.utils.outputs import compute_digest
from rfann_cli.utils.progress import log

_TOUCHSTONE_SUFFIX = re.compile(r"\.(s\d+p|ts)")
LINE_CONSTANTS = "RLGC"  # for --derive; they come from a line model's parameters, not from its S


@dataclass(frozen=True)
class PredictionRequest:
    """The arguments of `rfann.predict`, other than the model."""

    input: Path | str | None = None
    at: Axes = ()
    output: Path | str | None = None
    derivatives: bool = False
    uncertainty: bool = False
    strict: bool = False
    derive: Sequence[str] = ()
    pairs: PairOptions = ()


def predict_with_run(run: Run, request: PredictionRequest) -> Iterator[Table] | Path:
    """Predict with a run's model. A request without inputs takes them from `predict:`."""
    settings = run.config.predict
    if not (request.input or request.at):
        if not settings.input:
            raise SettingError("predict.input", "name a file of inputs here, or give one or --at")
        output = request.output or settings.output or run.directory / "predictions.h5"
        request = replace(request, input=settings.input, output=output)
    return predict_with_model(
        run.update_stage(stages.TRAIN), request, run.config.data or ReadOptions()
    )


def predict_with_model(
    model_path: Path, request: PredictionRequest, read_options: ReadOptions
) -> Iterator[Table] | Path:
    """Write the predictions to `request.output` and return it; without one, return the blocks."""
    model = models.load(model_path)
    if isinstance(request.derive, str):
        request = replace(request, derive=[request.derive])
    model = add_device_figures(model, request.derive)
    figures = _resolve_requested_figures(model, FigureRequest(request.derive, request.pairs))
    input_blocks = read_input_blocks(model, request.input, request.at, read_options)
    blocks = _predict_blocks(model, input_blocks, request, figures)
    if request.output is None:
        return blocks
    output = Path(request.output)
    source_paths = [model_path, Path(request.input)] if request.input else [model_path]
    suffix = output.suffix.lower()
    refuse_overwriting(output, source_paths, "predictions" if suffix in HDF5_SUFFIXES else "")
    if suffix in HDF5_SUFFIXES:
        model_header = artifacts.read_header(model_path)
        provenance = {key: model_header.get(key) for key in ("config", "seed")}
        provenance["input_hashes"] = [(path.name, compute_digest(path)) for path in source_paths]
        artifacts.write_blocks(output, "predictions", blocks, provenance)
    elif suffix == ".csv":
        csv_stream.write_csv(output, blocks)
    elif _TOUCHSTONE_SUFFIX.fullmatch(suffix):
        table, comments = restrict_to_domain(model, concatenate(list(blocks)))
        write_touchstone(output, table, [f"Predictions of {model_path.name}", *comments])
    else:
        raise UsageError(f"{output}: name the output .h5, .csv or, for S-parameters, like .s2p")
    log.info("Wrote %s.", output)
    return output


def _resolve_requested_figures(model: Model, request: FigureRequest) -> dict[str, Quantity]:
    """Return the requested quantities that are not outputs of `model` already."""
    columns = {*model.input_names, *model.output_names}
    names, definitions = request.parse_names(columns, model.definitions)
    names = [name for name in names if name.upper() != LINE_CONSTANTS]
    figures = resolve_figures(model.replace(definitions=definitions), names)
    if inputs := figures.keys() & set(model.input_names):
        raise SettingError(
            "derive",
            f"{min(inputs)} is an input of the model; the figures L, R and C are also named "
            "inductance, resistance and capacitance",
        )
    return {name: each for name, each in figures.items() if name not in model.output_names}


def _predict_blocks(
    model: Model, blocks: Iterable[Table], request: PredictionRequest, figures: dict[str, Quantity]
) -> Iterator[Table]:
    """Yield each block with its outputs, the requested extra columns and `in_range`."""
    violation_row_counts: Counter[str] = Counter()
    tables: Iterable[Table] = model.predict_blocks(blocks, request.derivatives)
    if model.has_memory and any(figure.needs_sweep for figure in figures.values()):
        tables = [concatenate(list(tables))]  # ACPR and EVM are those of the whole waveform
    for table in tables:
        if LINE_CONSTANTS in map(str.upper, request.derive):
            table = add_line_constants(model, table)
        if figures:
            table = add_figures(model, table, figures)
            if request.derivatives and not model.has_memory:
                table = table.assign(differentiate_figures(model, table, figures))
        is_in_domain = np.ones(len(table), bool)
        for violation in model.find_violations(table.columns):
            violation_row_counts[violation.description] += int(violation.mask.sum())
            is_in_domain &= ~violation.mask
        if violation_row_counts and request.strict:
            remedy = "add training data there, or omit --strict to extrapolate"
            raise RfannError(f"{_format_violations(violation_row_counts)}; {remedy}")
        if request.uncertainty:
            with np.errstate(all="ignore"):
                for name, (low, high) in model.interval(table.columns).items():
                    table = table.assign({f"{name}_low": low, f"{name}_high": high})
        yield table.assign({"in_range": is_in_domain})
    if violation_row_counts:
        log.warning("%s; those rows have in_range = 0", _format_violations(violation_row_counts))


def _format_violations(row_counts: Counter[str]) -> str:
    return "; ".join(
        f"{count:,} {'row is' if count == 1 else 'rows are'} {description}"
        for description, count in row_counts.items()
    )
