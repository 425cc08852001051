"""Text columns and whole numbers in a table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.grouping import find_group_columns
from rfann_cli.data.quantities import find_integer_inputs
from rfann_cli.data.splitting import Split
from rfann_cli.data.table import Subset, Table, concatenate
from rfann_cli.pipeline.preprocessing.gross_errors import find_gross_errors

TEXTS = st.lists(st.sampled_from(["M2", "M10", "m2", "top metal", ""]), min_size=1)


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_concatenate_keeps_the_text_of_each_row(parts):
    table = concatenate([Table({}).assign({"metal": texts}) for texts in parts])
    assert table.get_text("metal").tolist() == [text for texts in parts for text in texts]


@pytest.mark.parametrize("seed", range(5))
def test_split_trains_on_every_option(seed):
    table = Table({}).assign({"w": np.arange(12), "metal": [*"aaaaabcddddd"]})
    subsets = Split(test=0.3, validation=0.3).assign_subsets(table, ["w", "metal"], ["w"], seed)
    assert set(table.get_text("metal")[subsets == Subset.TRAINING]) == set("abcd")


def test_options_alone_do_not_define_designs():
    vgs, vds, corner = (
        axis.ravel() for axis in np.meshgrid(range(5), range(9), ["ss", "ff", "tt"])
    )
    table = Table({}).assign({"corner": corner, "vgs": vgs, "vds": vds})
    assert find_group_columns(table, list(table.columns)) == ("corner", "vgs")
    assert not Split().assign_subsets(table, list(table.columns), ["corner"], 0).any()


def test_rare_option_is_not_an_outlier(rng):
    w, metal = rng.uniform(0, 1, 200), np.array([f"M{k}" for k in rng.integers(1, 20, 200)])
    metal[0] = "M9b"
    table = Table({}).assign({"w": w, "metal": metal, "y": w + (metal == "M9b")})
    assert not find_gross_errors(table, ["w", "metal"], ["y"])


@pytest.mark.parametrize(
    ("name", "levels", "is_sampled", "expected"),
    [
        ("turns", [1, 2, 3], False, True),
        ("nf", [2, 4, 8], False, True),
        ("metal", [5, 6], False, True),
        ("turns", [1.5, 2, 2.5], False, False),
        ("variant", [1, 2, 3], True, True),
        ("variant", [1, 2, 3], False, False),  # on a grid, whole values are no evidence
        ("w", [4, 5, 6], True, False),
        ("vds", [1, 2, 3], True, False),
        ("er", [2, 4, 10], True, False),
        ("n_eff", [1, 2, 3], False, False),
    ],
)
def test_whole_numbers_are_inferred_for_counts_only(rng, name, levels, is_sampled, expected):
    other = rng.uniform(1, 2, 30) if is_sampled else np.repeat([1.5, 2.5], 15)
    table = Table({}).assign({name: np.resize(levels, 30), "other": other})
    assert find_integer_inputs(table, [name, "other"]) == [name] * expected
