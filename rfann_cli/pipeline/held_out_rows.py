"""Testing a trained model on data that no run has split: any files, or tables in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data import waveforms
from rfann_cli.data.column_names import FREQUENCY, list_part_names
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.derived_outputs import derive_outputs
from rfann_cli.models.base import Model
from rfann_cli.models.column_units import require_unit
from rfann_cli.pipeline.preprocessing.selection import require_columns
from rfann_cli.pipeline.query.units import require_plausible_scale
from rfann_cli.rf import ports
from rfann_cli.training.warm_start import find_seen_rows
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log


def read_for_models(data: DataFiles, models: Sequence[Model]) -> Table:
    """Return the rows of `data`, at the reference impedance of the first of `models`."""
    names = [name for model in models for name in (*model.input_names, *model.output_names)]
    text = {*data.text, *(name for model in models for name in model.options)}
    settings = {"reference": models[0].reference, "text": tuple(text)}
    return data.model_copy(update=settings).read(names, models[0].definitions)


def read_test_rows(data: DataFiles, model: Model) -> Table:
    """Return the rows of `data` that test `model`. Those that it has seen are training rows."""
    table, is_usable = align_to_model(read_for_models(data, [model]), model)
    table = table.take(is_usable)
    return assign_subsets(table, find_training_rows(table, model))


def align_to_model(table: Table, model: Model) -> tuple[Table, Array]:
    """Return `table` with the columns and codes of `model`, and a mask of the rows that test it."""
    try:
        table = require_columns(table, model.input_names, "inputs").recode_options(model.options)
        table, targets = _add_outputs(table, model)
    except SettingError as error:
        raise RfannError(error.problem) from error
    _check_units(table, model)
    if model.has_memory:
        is_start = waveforms.find_starts(table, model.time_input)
        table = table.assign({waveforms.INDEX_COLUMN: np.cumsum(is_start)})
    has_inputs = np.isfinite(table.to_matrix(model.input_names)).all(axis=0)
    is_usable = has_inputs & np.isfinite(table.to_matrix(targets)).any(axis=0)
    if not is_usable.any():
        raise RfannError("no row of the data has all of the model's inputs and an output")
    return table, is_usable


def find_training_rows(table: Table, model: Model) -> Array:
    """Return a mask of the rows whose designs `model` was trained on."""
    digests = model.training_info.design_digests
    # A waveform's index does not identify it in another data set.
    if model.has_memory or digests is None or not len(digests):
        log.warning("a model's training rows cannot be recognised, so the data must not hold them")
        return np.zeros(len(table), bool)
    return find_seen_rows(model, table)


def assign_subsets(table: Table, is_seen: Array) -> Table:
    """Return `table` with every row as a test row, except those that `is_seen` marks."""
    return replace(table, subsets=np.where(is_seen, Subset.TRAINING, Subset.TEST).astype(np.int8))


def list_group_columns(table: Table, model: Model) -> list[str]:
    """Return the columns of `table` that identify a design of `model`."""
    names = model.training_info.group_columns
    if names and all(name in table for name in names):
        return names
    return [name for name in model.input_names if name not in (FREQUENCY, *model.swept)]


def _add_outputs(table: Table, model: Model) -> tuple[Table, list[str]]:
    """Return `table` with the outputs of `model`, and the columns that test its predictions."""
    device = model.get_device()
    if device is None:
        return derive_outputs(table, model.output_names, model.definitions, model.input_names)
    # Charges are seldom measured; the S-parameters that they give test them instead.
    table, currents = derive_outputs(table, list(device.currents))
    absent_names = [name for name in model.output_names if name not in table]
    table = table.assign(dict.fromkeys(absent_names, np.full(len(table), np.nan)))
    entries = ports.find_entries(table.columns) if device.charges else ()
    return table, [*currents, *list_part_names(entries)]


def _check_units(table: Table, model: Model) -> None:
    has_s_parameters = ports.find_entries(table.columns)
    if has_s_parameters and table.reference != model.reference:
        raise RfannError(
            f"the model's reference is {model.reference:g} ohm, and the data's "
            f"{table.reference:g} ohm"
        )
    for column in model.inputs + model.outputs:
        values, unit = table[column.name], table.get_unit(column.name)
        try:
            require_unit(column, unit)
            if not unit and column.name != model.time_input:
                remedy = f"give their unit, as in --unit {column.name}=m{column.unit}"
                require_plausible_scale(column, values[np.isfinite(values)], remedy)
        except ValueError as error:
            raise RfannError(f"column {column.name}: {error}") from error
