import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.grid import iterate_grid_blocks


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(1, 30))
def test_blocks_form_the_cartesian_product(shape, block_row_count):
    axes = {f"x{index}": np.arange(length) + 0.5 for index, length in enumerate(shape)}
    blocks = list(iterate_grid_blocks(axes, block_row_count))
    rows = np.hstack([block.to_matrix(axes) for block in blocks]).T
    assert list(map(tuple, rows)) == list(itertools.product(*axes.values()))
    assert max(map(len, blocks)) <= block_row_count
