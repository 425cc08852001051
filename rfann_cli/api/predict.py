"""`rfann predict`."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from rfann_cli.data.table import Table
from rfann_cli.io import artifacts
from rfann_cli.io.memory_tables import is_in_memory
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.models.base import Model
from rfann_cli.pipeline.commands.data_import import build_data_section
from rfann_cli.pipeline.commands.prediction import (
    PredictionRequest,
    predict_with_model,
    predict_with_run,
)
from rfann_cli.pipeline.model_files import as_file
from rfann_cli.pipeline.query.grid import Axes
from rfann_cli.pipeline.runs import ConfigSource, RunOptions, is_config, open_run
from rfann_cli.rf.figures.requests import PairOptions
from rfann_cli.utils import concurrency


def predict(
    model: Model | ConfigSource,
    input: Path | str | Any = None,
    *,
    at: Axes = (),
    output: Path | str | None = None,
    derivatives: bool = False,
    uncertainty: bool = False,
    strict: bool = False,
    derive: Sequence[str] = (),
    pairs: PairOptions = (),
    **options: Unpack[RunOptions],
) -> Iterator[Table] | Path:
    """Predict for the rows of `input`, or on the grid `at`; with both, `at` adds constant columns.

    `model` is a model, a model file or a config. Returns the path written, or else blocks of rows.
    `input` is a file, or a table in memory.
    `derive` adds figures such as `Q`, or formulas such as `n=sqrt(L2/L1)`, and `pairs` replaces the
    model's.
    """
    request = PredictionRequest(input, at, output, derivatives, uncertainty, strict, derive, pairs)
    if not is_in_memory(input):
        return _predict(model, request, options)
    table = build_data_section(input, {"non_finite": "keep"}).load().table
    with tempfile.TemporaryDirectory() as directory:
        artifacts.write_table(path := Path(directory, "inputs.h5"), table, {})
        result = _predict(model, replace(request, input=path), options)
        # The blocks are lazy, and would outlive their file.
        return result if isinstance(result, Path) else iter(list(result))


def _predict(
    model: Model | ConfigSource, request: PredictionRequest, options: RunOptions
) -> Iterator[Table] | Path:
    with as_file(model) as source:
        if isinstance(source, Path | str) and not is_config(source):
            with concurrency.parallel_config(options.get("threads")):
                return predict_with_model(Path(source), request, ReadOptions())
        with open_run(source, **options) as run:
            return predict_with_run(run, request)
