"""The rows of a run's data that the page holds, to show the simulation nearest to a design."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Table, split_rows_by_group
from rfann_cli.models.base import Model

MAX_VALUES = 300_000  # about 4 MB of the page
MIN_SWEEP_POINTS = 50  # that a frequency sweep keeps if it is thinned


def serialize_rows(model: Model, table: Table, group_columns: Sequence[str]) -> dict[str, Any]:
    """Return the columns of `model` in `table`, as Base64 of float64; None if one is absent.

    Above MAX_VALUES, frequency sweeps are thinned, and then designs are left out.
    """
    names = [*model.input_names, *model.output_names]
    table = table.recode_options(model.options)
    present_names = {name for name in names if name in table and np.isfinite(table[name]).any()}
    max_row_count = MAX_VALUES // len(present_names)
    designs = all_designs = split_rows_by_group(table.label_groups(group_columns))
    if set(model.input_names) - set(group_columns) == {FREQUENCY}:
        stride = math.ceil(len(table) / max_row_count)
        designs = [rows[:: max(1, min(stride, len(rows) // MIN_SWEEP_POINTS))] for rows in designs]
    design_count = len(designs) * max_row_count // sum(map(len, designs))
    designs = [designs[index] for index in subsample_randomly(len(designs), max(1, design_count))]
    rows = np.concatenate(designs)[:max_row_count]
    return {
        "rowCount": len(rows),
        "designCount": len(designs),
        "totalDesignCount": len(all_designs),
        "columns": [
            base64.b64encode(table[name][rows].astype("<f8")).decode()
            if name in present_names
            else None
            for name in names
        ],
    }
