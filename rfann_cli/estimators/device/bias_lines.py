"""Holding out whole bias lines of a device's S-parameters for testing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rfann_cli.data.splitting import DEFAULT_FRACTION
from rfann_cli.data.table import Subset, Table
from rfann_cli.models.device_settings import Device
from rfann_cli.utils.progress import log

MIN_LINE_COUNT, MIN_BIASES_PER_LINE = 4, 4


def hold_out_bias_lines(device: Device, table: Table, inputs: Sequence[str], seed: int) -> Table:
    """Return `table` with some inner values of its coarsest voltage in the test subset.

    Biases that are held out on the training lines cannot show an error between those lines. The
    table is unchanged if it has test rows, several parts, or no grid of S-parameter biases.
    """
    has_parts = any(np.ptp(table[name]) for name in inputs if name not in device.voltages)
    has_s_parameters = device.charges and "S11_re" in table
    if has_parts or not has_s_parameters or (table.get_subsets() == Subset.TEST).any():
        return table
    if not len(rows := table.select([*device.voltages]).take(np.isfinite(table["S11_re"]))):
        return table
    max_line_count = rows.count_groups(device.voltages) / MIN_BIASES_PER_LINE
    levels = {name: np.unique(rows[name]) for name in device.voltages}
    names = [name for name in levels if MIN_LINE_COUNT <= len(levels[name]) <= max_line_count]
    if not names:
        return table
    name = min(names, key=lambda name: len(levels[name]))
    count = max(1, round(DEFAULT_FRACTION * len(levels[name])))
    held_out = np.sort(np.random.default_rng(seed).permutation(levels[name][1:-1])[:count])
    is_held_out = np.isin(table[name], held_out)
    if np.isnan(table.to_matrix(n for n in device.currents if n in table)[:, is_held_out]).all():
        return table  # the currents would be untested
    log.info(
        "The test rows are the bias lines at %s = %s. `split: {test: 0}` trains on them too.",
        name,
        ", ".join(table.format_value(name, value) for value in held_out),
    )
    subsets = np.where(is_held_out, Subset.TEST, table.get_subsets())
    return replace(table, subsets=subsets.astype(np.int8))
