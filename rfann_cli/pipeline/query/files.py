"""The rows of a prediction's input file, in the units of the model's inputs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rfann_cli.data.column_names import find_complex_inputs
from rfann_cli.data.table import Table
from rfann_cli.io import artifacts
from rfann_cli.io.columns import convert_column_to_si
from rfann_cli.io.dispatch import read_columns
from rfann_cli.io.formatting import format_count
from rfann_cli.io.labels import Label
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.source_file import SourceFile
from rfann_cli.models.base import Model
from rfann_cli.models.column_units import require_unit
from rfann_cli.models.complex_inputs import list_form_pairs
from rfann_cli.models.scaling import Column
from rfann_cli.pipeline.query.units import require_declared_scale, require_plausible_scale
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.files import HDF5_SUFFIXES
from rfann_cli.utils.progress import log


def read_query(
    path: Path, model: Model, names: Sequence[str], options: ReadOptions
) -> Iterator[Table]:
    """Stream the inputs `names` of `model` from a data file."""
    row_count = dropped_count = 0
    columns = [column for column in model.inputs if column.name in names]
    options = options.model_copy(update={"text": tuple(model.options)})
    for block in _read_blocks(path, names, options):
        block = _recode_options(path, block, model)
        is_finite = np.logical_and.reduce([np.isfinite(block[name]) for name in names])
        if not is_finite.all():
            dropped_count += int(np.count_nonzero(~is_finite))
            block = block.take(is_finite)
        if not len(block):
            continue
        for column in columns:
            try:
                require_unit(column, block.units.get(column.name, ""))
                # A waveform may be much longer than in training; the model checks its time step.
                is_plain = column.name not in block.units and column.name != model.time_input
                if is_plain and not row_count:
                    _check_plain_numbers(
                        column, block, SourceFile(path, options).get_unit(column.name)
                    )
            except ValueError as error:
                raise RfannError(f"{path}, column {column.name}: {error}") from error
        row_count += len(block)
        yield block
    if not row_count:
        raise RfannError(f"{path} has no rows")
    if dropped_count:
        log.warning(
            "%s: dropped %s with non-finite inputs", path, format_count(dropped_count, "row")
        )


def find_complex_columns(path: Path, model: Model, options: ReadOptions) -> list[str]:
    """Return the two columns in which a file gives each complex input of `model`, if it does."""
    options = options.model_copy(update={"non_finite": "keep", "text": ()})
    names: list[str] = []
    for quantity, own_pair in find_complex_inputs(model.input_names).items():
        for pair in list_form_pairs(quantity, own_pair):
            with suppress(RfannError):  # `read_query` reports any cause but a missing column
                next(_read_blocks(path, pair, options), None)
                names += pair
                break
    return names


def _read_blocks(path: Path, names: Sequence[str], options: ReadOptions) -> Iterator[Table]:
    read = _read_hdf5 if path.suffix.lower() in HDF5_SUFFIXES else read_columns
    return read(path, names, options)


def _recode_options(path: Path, block: Table, model: Model) -> Table:
    for name in block.columns:
        if (name in block.options) != (name in model.options):
            expected = (
                "one of " + ", ".join(model.options[name]) if name in model.options else "a number"
            )
            raise RfannError(f"{path}, column {name}: each value must be {expected}")
    try:
        return block.recode_options(model.options)
    except RfannError as error:
        raise RfannError(f"{path}, column {error}") from None


def _check_plain_numbers(column: Column, block: Table, declared_unit: str | None) -> None:
    """Raise ValueError if a column that states no unit in the file seems to be in another one."""
    if declared_unit:
        require_declared_scale(column, block[column.name], declared_unit)
    remedy = (
        "state the unit in brackets after the heading (in HDF5, as the attribute 'unit'), "
        "or predict with a config that gives it under data.units"
    )
    require_plausible_scale(column, block[column.name], remedy)


def _read_hdf5(path: Path, names: Sequence[str], options: ReadOptions) -> Iterator[Table]:
    """As `read_columns`, with the unit of each dataset taken from its attribute."""
    source, row_count = SourceFile(path, options), 0
    for block in artifacts.read_blocks(path, names):
        columns = {}
        units: dict[str, str] = {}
        for name in names:
            label = Label(name, name, unit=block.units.get(name) or None)
            columns[name], unit = convert_column_to_si(source, name, label, block[name])
            units |= {name: unit} if label.unit else {}
            if (
                options.non_finite == "refuse"
                and not (is_finite := np.isfinite(columns[name])).all()
            ):
                row_number = row_count + is_finite.argmin() + 1
                raise source.make_error(None, f"{name} is not finite in row {row_number}")
        row_count += len(block)
        yield Table(columns, units, options=block.options)
