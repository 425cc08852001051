import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.grouping import find_group_columns
from rfann_cli.data.splitting import MIN_TEST_DESIGNS, Split
from rfann_cli.data.table import Subset, Table


def build_grid(**axes):
    rows = np.array(list(itertools.product(*axes.values())), float)
    return Table(dict(zip(axes, rows.T, strict=True)))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (build_grid(w=range(3), l=range(3), freq=range(9)), ("w", "l")),
        (build_grid(vbe=range(6), vce=range(3), freq=range(9)), ("vbe", "vce")),
        (build_grid(w=range(3), l=range(2), vg=range(9), vd=range(4)), ("w", "l")),
        (build_grid(a=range(4), b=range(4), angle=range(30)), ("a", "b")),
        (build_grid(freq=range(50)), ("freq",)),
        (Table(dict(zip(["w", "freq"], np.eye(2, 20).cumsum(1).cumsum(1), strict=True))), None),
    ],
)
def test_group_columns_do_not_depend_on_row_order(table, expected):
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    names = tuple(table.columns)
    assert find_group_columns(shuffled, names) == (expected or names)


@given(st.integers(10, 60), st.sampled_from([0, 0.1, 0.3]), st.sampled_from([0, 0.2]), st.randoms())
def test_held_out_designs_are_whole_and_inside_the_training_range(
    design_count, validation, test, rng
):
    table = build_grid(w=rng.sample(range(1000), design_count), freq=range(3))
    subsets = Split(validation=validation, test=test).assign_subsets(
        table, ["w", "freq"], ["w"], design_count
    )
    designs_by_subset = {subset: set(table["w"][subsets == subset]) for subset in Subset}
    assert sum(map(len, designs_by_subset.values())) == design_count
    assert len(designs_by_subset[Subset.TEST]) == round(test * design_count)
    assert len(designs_by_subset[Subset.VALIDATION]) == round(validation * design_count)
    assert {table["w"].min(), table["w"].max()} <= designs_by_subset[Subset.TRAINING]


@given(st.lists(st.tuples(*[st.sampled_from([-1.0, 0.0, 2.5])] * 3), max_size=30))
def test_groups_are_numbered_in_the_order_of_their_values(rows):
    table = Table(dict(zip("abc", np.reshape(rows, (-1, 3)).T, strict=True)))
    assert table.label_groups("abc").tolist() == [sorted(set(rows)).index(row) for row in rows]


@pytest.mark.parametrize(
    ("design_count", "test", "expected_count"),
    [
        (9, None, 1),
        (10, None, MIN_TEST_DESIGNS),
        (16, None, MIN_TEST_DESIGNS),
        (17, None, 3),
        (40, None, 6),
        (12, 0.15, 2),
        (12, 0, 0),
    ],
)
def test_default_test_set_is_large_enough_for_a_verdict(design_count, test, expected_count):
    table = build_grid(w=range(design_count), freq=range(3))
    subsets = Split(test=test).assign_subsets(table, ["w", "freq"], ["w"], 0)
    assert len(set(table["w"][subsets == Subset.TEST])) == expected_count
