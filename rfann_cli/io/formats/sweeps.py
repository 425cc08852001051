"""Identifying the outer variable of nested sweeps, in files that declare only the inner one."""

import numpy as np

from rfann_cli.data.table import Array, varies_within_groups
from rfann_cli.io.formats.raw_blocks import RawBlock
from rfann_cli.io.labels import Label
from rfann_cli.io.source_file import SourceFile


def number_sweeps(scale: Array) -> Array:
    """Return each row's sweep index. A sweep starts wherever `scale` returns to its first value."""
    is_first_value = scale == scale[0]
    return np.cumsum(np.r_[False, is_first_value[1:] & ~is_first_value[:-1]])


def add_outer_sweep(source: SourceFile, block: RawBlock, sweep_indices: Array) -> RawBlock:
    """Return `block` with one more input, which distinguishes the sweeps in `sweep_indices`.

    That is the first column with one distinct value for each sweep or, failing that, a counter.
    """
    sweep_count = int(sweep_indices.max()) + 1
    if sweep_count == 1:
        return block
    for index in range(block.input_count, len(block.columns)):
        label, values = block.columns[index]
        if values.dtype.kind != "f":
            continue
        # A node that a source drives equals it only to within the solver's rounding error.
        levels = np.round(values / np.abs(values).max(), 9)
        if (
            not varies_within_groups(levels, sweep_indices)
            and len(np.unique(levels)) == sweep_count
        ):
            first_rows = np.unique(sweep_indices, return_index=True)[1]
            other_columns = block.columns[:index] + block.columns[index + 1 :]
            source.add_note(f"took {label.text} as the outer sweep, which the file does not name")
            outer_sweep = label, values[first_rows][sweep_indices]
            return block._replace(columns=other_columns).prepend_input(outer_sweep)
    source.add_warning(
        f"has {sweep_count} sweeps, but not the values of their outer variable; "
        "numbered them in the column sweep"
    )
    return block.prepend_input((Label("sweep", "sweep"), 1.0 + sweep_indices))
