import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_tables import FREQUENCIES, build_grid, build_table

from rfann_cli.data.grouping import find_group_columns
from rfann_cli.data.table import Table
from rfann_cli.data.tolerance import snap_designs


def find_designs(table):
    columns = find_group_columns(table, list(table.columns))
    return snap_designs(table, columns).label_groups(columns)


def assert_same_partition(actual, expected):
    assert len(set(zip(actual, expected, strict=True))) == len(set(actual)) == len(set(expected))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    design_count=st.integers(3, 40),
    parameter_count=st.integers(2, 4),
    sweep_lengths=st.lists(st.integers(3, 7), min_size=1, max_size=3),
    is_ragged=st.booleans(),
    noise=st.sampled_from([0, 1e-8, 1e-5]),
    seed=st.integers(0, 1000),
)
def test_scattered_designs_are_grouped_under_any_names_and_order(
    design_count, parameter_count, sweep_lengths, is_ragged, noise, seed
):
    rng = np.random.default_rng(seed)

    def get_sweep():
        if is_ragged:
            return rng.random((rng.integers(8, 30), len(sweep_lengths)))
        return build_grid(*map(range, sweep_lengths))

    names = [f"x{k}" for k in range(parameter_count + len(sweep_lengths))]
    designs = rng.uniform(1, 2, (design_count, parameter_count))
    table, expected = build_table(" ".join(names), designs, get_sweep)
    table = table.assign({"x0": table["x0"] + noise * rng.normal(size=len(table))})
    order = rng.permutation(len(table))
    shuffled = table.select(rng.permutation(names).tolist()).take(order)
    assert_same_partition(find_designs(shuffled), expected[order])


@pytest.mark.parametrize(
    ("names", "designs", "sweep"),
    [
        ("w l freq", build_grid(range(10), range(10)), build_grid(FREQUENCIES)),
        ("a b freq", build_grid(range(4), range(4)), build_grid(FREQUENCIES)),
        ("a b f", build_grid(range(3), range(3)), build_grid(FREQUENCIES)),
        ("a b x", build_grid(range(3), range(3)), build_grid(range(20))),
        ("a b theta phi", build_grid(range(3), range(4)), build_grid(range(6), range(2))),
        ("a p q", build_grid(range(14)), build_grid(range(6), range(6))),
        ("a p q", build_grid([1.0, 1.13, 1.5, 1.57, 1.9, 2.4]), build_grid(range(6), range(6))),
        ("length p q", build_grid(range(6)), build_grid(range(6), range(6))),
        ("w freq", build_grid(range(2)), build_grid(FREQUENCIES)),
        ("w vg vd", build_grid(range(3)), build_grid(range(8), range(8))),
        ("w l repeat freq", [(1, 3), (2, 5), (4, 4)], build_grid(range(3), FREQUENCIES)),
        ("vgs vds f", build_grid(range(4), range(5)), build_grid(FREQUENCIES)),
        ("ib vce", build_grid(range(6)), build_grid(range(30))),
        ("w ib vce", build_grid(range(5)), build_grid(range(6), range(9))),
        ("w l s", build_grid(range(5), range(5), range(5)), [()]),
    ],
)
def test_grids_are_grouped_by_design(names, designs, sweep):
    table, expected = build_table(names, designs, lambda: sweep)
    assert_same_partition(find_designs(table), expected)


@pytest.mark.parametrize(("design_count", "noise"), [(14, 1e-5), (14, 1e-3), (500, 1e-4)])
def test_readback_noise_in_every_parameter_is_averaged(design_count, noise):
    rng = np.random.default_rng(0)
    designs = rng.uniform(1, 2, (design_count, 3))
    exact, expected = build_table("a b c freq", designs, lambda: build_grid(FREQUENCIES))
    table = exact.assign({n: exact[n] + noise * rng.normal(size=len(exact)) for n in "abc"})
    assert_same_partition(find_designs(table), expected)
    snapped = snap_designs(table, list("abc"))
    assert np.abs(snapped.to_matrix("abc") - exact.to_matrix("abc")).max() < 2 * noise


@pytest.mark.parametrize("copy_count", [1, 14])
@pytest.mark.parametrize("digits", [4, 6])
def test_rounded_copies_join_their_designs(digits, copy_count):
    designs = np.random.default_rng(0).uniform(1, 2, (14, 2))
    copies = designs[:copy_count].round(digits - 1)
    table, index = build_table("a b freq", [*designs, *copies], lambda: build_grid(FREQUENCIES))
    assert_same_partition(find_designs(table), index % 14)


def test_noisy_readings_of_a_constant_do_not_separate_designs():
    table, expected = build_table("w freq", build_grid(range(9)), lambda: build_grid(FREQUENCIES))
    noisy = table.assign({"l": 1 + 1e-5 * np.random.default_rng(0).normal(size=len(table))})
    assert_same_partition(find_designs(noisy), expected)


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).uniform(1, 2, 300),
        np.linspace(0, 1, 5000),
        np.array([0.12, 0.13, 0.14, 0.5, 10]),
        np.r_[-9999, np.linspace(1, 2, 20)],
    ],
)
def test_distinct_designs_keep_their_values(values):
    assert np.array_equal(snap_designs(Table({"a": values}), ["a"])["a"], values)
