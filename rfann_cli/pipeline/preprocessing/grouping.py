"""Grouping a table's rows into designs, from the config's declarations and from the data."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import find_complex_inputs
from rfann_cli.data.grouping import exclude_sweeps, find_group_columns
from rfann_cli.data.quantities import find_period, is_frequency
from rfann_cli.data.table import Subset, Table
from rfann_cli.data.tolerance import changes_outputs, snap_designs
from rfann_cli.io.formatting import format_count
from rfann_cli.pipeline.config import Config
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.progress import log
from rfann_cli.utils.units import format_quantity

MIN_POINT_COUNT = 3


def group_designs(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], config: Config
) -> tuple[Table, Sequence[str]]:
    """Return the table, and the columns in which exactly the rows of one design are equal.

    Values that differ only by rounding or noise are averaged within each design.
    """
    table = _merge_equal_phases(table, inputs)
    non_test_rows = table.select(inputs).select_subsets(Subset.TRAINING, Subset.VALIDATION)
    if (point_count := non_test_rows.count_groups(inputs)) < MIN_POINT_COUNT:
        raise RfannError(
            f"the data has {format_count(point_count, 'distinct point')} of {', '.join(inputs)} "
            f"to train on, and at least {MIN_POINT_COUNT} are needed; add data"
        )
    if config.data is None:
        return table, config.split.by or exclude_sweeps(table, inputs, table.swept)
    sweep_inputs = {*config.declared_sweep_inputs, *(config.split.sweep_inputs or ()), *table.swept}
    group_columns = config.split.by or find_group_columns(non_test_rows, inputs, sweep_inputs)
    parameters = [
        name
        for name in group_columns
        if name in inputs and name not in sweep_inputs and not is_frequency(table, name)
    ]
    snapped_table = snap_designs(table, parameters)
    if snapped_table is table or changes_outputs(table, snapped_table, inputs, outputs):
        return table, group_columns
    shifts = {name: float(np.abs(snapped_table[name] - table[name]).max()) for name in parameters}
    log.info(
        "Values that differ only by rounding or noise were averaged within each design: %s.",
        ", ".join(
            f"{name} by up to {format_quantity(shift, table.get_unit(name), 2)}"
            for name, shift in shifts.items()
            if shift
        ),
    )
    return snapped_table, group_columns


def _merge_equal_phases(table: Table, inputs: Sequence[str]) -> Table:
    """Give one phase to each value of a polar input, so that the split sees it as one design.

    -180 and 180 degrees are one value, and so are all phases at zero magnitude.
    """
    for magnitude_name, phase_name in find_complex_inputs(inputs).values():
        if period := find_period(table, phase_name):
            phases = table[phase_name]
            is_merged = np.isclose(phases, phases.min() + period)
            is_merged |= (table[magnitude_name] == 0) & magnitude_name.endswith("_mag")
            table = table.assign({phase_name: np.where(is_merged, phases.min(), phases)})
    return table


def log_split_summary(
    table: Table, inputs: Sequence[str], group_columns: Sequence[str], sweep_inputs: Sequence[str]
) -> None:
    """Log what identifies a design and the size of each subset, and warn of test leakage."""
    labels, subsets = table.label_groups(group_columns), table.get_subsets()
    designs = {subset: np.flatnonzero(np.bincount(labels[subsets == subset])) for subset in Subset}
    other_inputs = [name for name in inputs if name not in group_columns]
    log.info(
        "A design is one setting of %s%s. Designs (rows): %s.",
        ", ".join(group_columns),
        f", swept over {', '.join(other_inputs)}" if other_inputs else "",
        ", ".join(
            f"{len(designs[subset]):,} ({np.sum(subsets == subset):,}) {subset.name.lower()}"
            for subset in Subset
        ),
    )
    if list(sweep_inputs) != other_inputs:
        log.info(
            "Operating conditions: %s. Set split.by or split.sweep_inputs to change either.",
            ", ".join(sweep_inputs) or "none",
        )
    if leaked_count := int(np.isin(designs[Subset.TEST], labels[subsets != Subset.TEST]).sum()):
        log.warning(
            "the training or validation data also holds %s, so the test error is optimistic",
            format_count(leaked_count, "test design"),
        )
