"""The Cartesian product of input values, as a stream of tables."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from rfann_cli.data.table import Array, Table


def iterate_grid_blocks(
    axes: Mapping[str, Array], block_row_count: int = 65_536
) -> Iterator[Table]:
    """Yield every combination of the values in `axes`, with the last axis varying fastest.

    Memory is proportional to `block_row_count`, whereas `numpy.meshgrid` would hold every row.
    """
    shape = [len(values) for values in axes.values()]
    row_count = math.prod(shape)
    for start in range(0, row_count, block_row_count):
        rows = np.arange(start, min(start + block_row_count, row_count))
        indices = np.unravel_index(rows, shape)
        yield Table({name: axes[name][index] for name, index in zip(axes, indices, strict=True)})
