"""The rows of a prediction, from `--at` and any input file, as blocks of a model's inputs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rfann_cli.data.grid import iterate_grid_blocks
from rfann_cli.data.table import Table
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.models.base import Model
from rfann_cli.models.complex_inputs import convert_forms, list_other_forms, list_query_names
from rfann_cli.pipeline.query.files import find_complex_columns, read_query
from rfann_cli.pipeline.query.grid import Axes, parse_axes
from rfann_cli.utils.errors import UsageError


def read_input_blocks(
    model: Model, path: Path | str | None, at: Axes, options: ReadOptions
) -> Iterator[Table]:
    """Yield blocks of the grid `at`, or of the file at `path` with `at` as constant columns."""
    axes = parse_axes([*model.inputs, *list_other_forms(model.inputs)], at)
    file_names = find_complex_columns(Path(path), model, options) if path else []
    names = list_query_names(model.input_names, [*axes, *file_names])
    remaining_names = [name for name in names if name not in axes]
    if path is None and remaining_names:
        raise UsageError(f"give an input file, or --at for each of {', '.join(remaining_names)}")
    if unused_names := [name for name in axes if name not in names]:
        raise UsageError(f"--at {unused_names[0]}: give both parts of a complex input in one form")
    if path is None:
        blocks = iterate_grid_blocks(axes)
    elif not remaining_names or any(len(values) > 1 for values in axes.values()):
        raise UsageError("beside an input file, --at gives one value to an input that it lacks")
    else:
        blocks = (
            block.assign({name: np.full(len(block), values[0]) for name, values in axes.items()})
            for block in read_query(Path(path), model, remaining_names, options)
        )
    for block in blocks:
        block = block.assign(convert_forms(model.inputs, block.columns))
        yield replace(block, options=model.options)
