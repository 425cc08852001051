"""Splitting waveforms: whole if there are enough, or else in blocks. Rows keep their order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data import waveforms
from rfann_cli.data.splitting import DEFAULT_FRACTION, Split
from rfann_cli.data.table import Array, Subset, Table
from rfann_cli.io.formatting import format_count
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log

MIN_WAVEFORM_COUNT = 5  # for whole waveforms to be held out
MIN_SAMPLES_PER_WAVEFORM = 8


def split_waveforms(
    table: Table, inputs: Sequence[str], split: Split, seed: int
) -> tuple[Table, list[str]]:
    """Return `table` with subsets and waveform indices, and `inputs` with any time column first."""
    if waveforms.INDEX_COLUMN in inputs:
        raise SettingError("inputs", f"'{waveforms.INDEX_COLUMN}' numbers the waveforms; rename it")
    time_column = waveforms.find_time_column([*inputs, *table.columns])
    signals = [name for name in inputs if name != time_column]
    is_start = waveforms.find_starts(
        table, time_column, [*(split.by or ()), waveforms.INDEX_COLUMN]
    )
    is_start[1:] |= np.diff(table.get_subsets()) != 0
    _require_time_order(table, time_column, is_start)
    indexed_table = table.assign({waveforms.INDEX_COLUMN: np.cumsum(is_start)})

    # `split.by` may name the data's own index column, in which several waveforms share a value.
    grouped_table = table if split.by else indexed_table
    group_columns = split.by or (waveforms.INDEX_COLUMN,)
    non_test_rows = grouped_table.take(table.get_subsets() != Subset.TEST)
    if non_test_rows.count_groups(group_columns) >= MIN_WAVEFORM_COUNT:
        method, subsets = "whole", split.assign_subsets(grouped_table, signals, group_columns, seed)
    else:
        method, subsets = "in contiguous blocks", _assign_contiguous_blocks(table, is_start, split)
    if Subset.TRAINING not in subsets:
        raise SettingError("split", "validation and test leave no sample for training")
    log.info(
        "The data holds %s, split %s. Rows: %s.",
        format_count(int(is_start.sum()), "waveform"),
        method,
        ", ".join(f"{np.sum(subsets == subset):,} {subset.name.lower()}" for subset in Subset),
    )
    inputs = [time_column, *signals] if time_column else signals
    return replace(indexed_table, subsets=subsets), inputs


def _assign_contiguous_blocks(table: Table, is_start: Array, split: Split) -> Array:
    """Return each row's subset: a waveform's training, validation and test rows, in that order."""
    is_test = table.get_subsets() == Subset.TEST
    test_fraction = split.test
    if test_fraction is None:
        test_fraction = 0 if is_test.any() else DEFAULT_FRACTION
    first_row, last_row = waveforms.get_extents(is_start)
    remaining_fraction = (last_row - np.arange(len(table)) + 0.5) / (last_row - first_row + 1)
    conditions = [
        is_test | (remaining_fraction < test_fraction),
        remaining_fraction < test_fraction + split.validation,
    ]
    return np.select(conditions, [Subset.TEST, Subset.VALIDATION], Subset.TRAINING).astype(np.int8)


def _require_time_order(table: Table, time_column: str | None, is_start: Array) -> None:
    """Raise unless the waveforms are long enough on average, and time advances in most rows."""
    is_valid = len(table) >= MIN_SAMPLES_PER_WAVEFORM * is_start.sum()
    if time_column:
        if not np.isfinite(table[time_column]).all():
            raise RfannError(f"column {time_column} is missing or not finite in some rows")
        time_steps = waveforms.compute_time_steps(table[time_column], is_start)
        is_valid &= 2 * np.count_nonzero(time_steps) >= len(table)
    if not is_valid:
        raise RfannError(
            f"the rows do not form waveforms of {MIN_SAMPLES_PER_WAVEFORM} or more samples; "
            "give one waveform after another, each in order of rising time"
            + (f" (taken from the column {time_column})" if time_column else "")
        )
