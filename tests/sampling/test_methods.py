import itertools
import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from rfann_cli.data.table import Subset
from rfann_cli.sampling import AnySamplingMethod, Input, SampleHistory, draw_samples
from rfann_cli.utils.errors import SettingError

FET = {
    "vgs": {"range": [-5, 0], "unit": "V", "margin": [0.5, 0]},
    "vds": {"range": [0, 10], "unit": "V", "margin": [0, 1]},
    "freq": {"range": ["1 GHz", "20 GHz"], "margin": ["0.5 GHz", "2 GHz"], "sweep": 40},
}
SQUARE = {"a": [0, 2], "b": [10, 30]}
METHODS = ["sobol", "random", "latin-hypercube", "grid", "factorial", "central-composite", "star"]


def draw_table(inputs, seed=0, history=None, **sampling):
    inputs = {name: Input.model_validate(entry) for name, entry in inputs.items()}
    return draw_samples(
        inputs, TypeAdapter(AnySamplingMethod).validate_python(sampling), seed, history
    )


def list_rows(table):
    return list(zip(*table.columns.values(), strict=True))


@pytest.mark.parametrize("method", METHODS)
def test_training_rows_include_the_margins_and_test_rows_do_not(method):
    table = draw_table(FET, method=method, test_count=30)
    training, test = table.select_subsets(Subset.TRAINING), table.select_subsets(Subset.TEST)
    assert (table.swept, table.get_unit("vgs"), len(test)) == (("freq",), "V", 30 * 40)
    assert (training["freq"].min(), training["freq"].max()) == (0.5e9, 22e9)
    assert (test["freq"].min(), test["freq"].max()) == (1e9, 20e9)
    assert -5.5 <= training["vgs"].min() < -5 <= test["vgs"].min()
    assert test["vds"].max() <= 10 < training["vds"].max() <= 11


def test_factorial_star_and_central_composite_give_their_textbook_points():
    corners = set(itertools.product([0, 2], [10, 30]))
    star = {(1, 20), (0, 20), (2, 20), (1, 10), (1, 30)}
    assert sorted(list_rows(draw_table(SQUARE, method="factorial"))) == sorted(corners)
    assert sorted(list_rows(draw_table(SQUARE, method="star"))) == sorted(star)
    assert sorted(list_rows(draw_table(SQUARE, method="central-composite"))) == sorted(
        corners | star
    )


def test_grid_is_the_product_of_listed_logarithmic_fixed_and_discrete_levels():
    inputs = {"a": {"levels": [0, 0.1, 5]}, "b": {"range": [1, 100], "log": True}, "c": "3 V"}
    table = draw_table(inputs | {"d": {"values": [7, 8]}}, method="grid", levels=3)
    assert list_rows(table) == list(itertools.product([0, 0.1, 5], [1, 10, 100], [3], [7, 8]))


@pytest.mark.parametrize("method", ["sobol", "latin-hypercube"])
def test_each_stratum_holds_one_design(method):
    table = draw_table({"a": [0, 64], "b": [0, 64]}, method=method, count=64)
    assert sorted(table["a"].astype(int)) == sorted(table["b"].astype(int)) == list(range(64))


@pytest.mark.parametrize("method", ["sobol", "random"])
def test_a_higher_count_keeps_the_earlier_designs(method):
    few, many = (draw_table(FET, method=method, count=n, test_count=n // 4) for n in (20, 75))
    for subset in (Subset.TRAINING, Subset.TEST):
        earlier = list_rows(few.select_subsets(subset))
        assert list_rows(many.select_subsets(subset))[: len(earlier)] == earlier


def test_designs_are_determined_by_the_seed():
    assert (
        list_rows(draw_table(SQUARE, 1))
        == list_rows(draw_table(SQUARE, 1))
        != list_rows(draw_table(SQUARE, 2))
    )


@pytest.mark.parametrize("method", METHODS)
def test_discrete_designs_are_never_repeated_nor_shared_with_the_test_set(method):
    inputs = {"n": {"range": [1, 5], "integer": True}, "m": {"values": [1, 2, 4]}}
    table = draw_table(inputs, method=method, test_count=10)
    assert len(set(list_rows(table))) == len(table) > len(table.select_subsets(Subset.TEST)) == 3


def test_discrete_inputs_give_the_requested_count_of_distinct_designs():
    digit = {"range": [0, 9], "integer": True}
    assert (
        len(set(list_rows(draw_table({"a": digit, "b": digit}, method="random", count=70)))) == 70
    )


def test_only_swept_inputs_give_one_design():
    table = draw_table({"a": {"sweep": [1, 2]}, "b": {"range": [0, 1], "sweep": 3}})
    assert list_rows(table) == list(itertools.product([1, 2], [0, 0.5, 1]))


def test_default_test_count_is_a_fifth_with_margins_and_zero_without():
    assert len(draw_table(FET, count=50).select_subsets(Subset.TEST)) == 10 * 40
    assert len(draw_table(SQUARE, count=50).select_subsets(Subset.TEST)) == 0


@pytest.mark.parametrize("sampling", [{"count": 10**12}, {"method": "factorial"}])
def test_exceeding_max_rows_raises(sampling):
    with pytest.raises(SettingError, match="20,000,000"):
        draw_table({f"x{k}": [0, 1] for k in range(70)}, **sampling)


def test_log_input_is_uniform_in_the_logarithm():
    table = draw_table({"c": {"range": [1, 1e4], "log": True}}, count=64)
    assert np.bincount(np.log10(table["c"]).astype(int)).tolist() == [16] * 4


@pytest.mark.parametrize("method", ["sobol", "random", "latin-hypercube"])
def test_wider_range_reuses_the_earlier_designs_and_stays_uniform(method):
    history, entry = SampleHistory(), {"range": [1, 2], "unit": "mm", "margin": "5%"}
    sampling = {"history": history, "method": method}
    before = draw_table({"w": entry, "l": [0, 1]}, **sampling, count=100, test_count=20)
    after = draw_table(
        {"w": entry | {"range": [1, 3]}, "l": [0, 1]}, **sampling, count=256, test_count=48
    )
    for subset in (Subset.TRAINING, Subset.TEST):
        assert set(list_rows(before.select_subsets(subset))) < set(
            list_rows(after.select_subsets(subset))
        )
    assert np.mean(after["w"] > 2e-3) == pytest.approx(0.5, abs=0.06)


def test_history_is_not_reused_with_another_seed_or_log_setting():
    history = SampleHistory()
    draw_table(SQUARE, history=history)
    for inputs, seed in [(SQUARE, 1), (SQUARE | {"b": {"range": [10, 30], "log": True}}, 0)]:
        assert list_rows(draw_table(inputs, seed, history)) == list_rows(draw_table(inputs, seed))


EDITS = st.tuples(st.integers(0, 3), st.integers(4, 9), st.integers(1, 3), st.integers(1, 40))


@settings(max_examples=25, deadline=None, derandomize=True)
@example(edits=[(0, 4, 2, 3), (0, 4, 1, 3)])
@given(edits=st.lists(EDITS, min_size=2, max_size=5))
def test_config_edits_preserve_subsets_and_ranges_and_are_reversible(tmp_path_factory, edits):
    path = tmp_path_factory.mktemp("run") / "designs.json"

    def draw_subsets(low, high, value_count, count):
        history = SampleHistory.read(path)
        inputs = {
            "a": {"range": [low, high], "margin": "7%"},
            "n": {"values": [1, 4, 2][:value_count]},
        }
        table = draw_table(inputs, history=history, count=count, test_count=count // 3)
        history.write(path)
        test = table.select_subsets(Subset.TEST)
        assert len(set(list_rows(table))) == count + count // 3
        assert ((low <= test["a"]) & (test["a"] <= high)).all()
        assert set(table["n"]) <= set(inputs["n"]["values"])
        return list_rows(table.select_subsets(Subset.TRAINING)), list_rows(test)

    samples = [draw_subsets(*edit) for edit in edits]
    assert [draw_subsets(*edit) for edit in edits] == samples
    training, test = (set().union(*subset) for subset in zip(*samples, strict=True))
    assert training.isdisjoint(test)


@pytest.mark.parametrize(
    ("method", "stored_name"),
    [("sobol", "Sobol"), ("random", "Random"), ("latin-hypercube", "LatinHypercube")],
)
def test_history_file_has_the_keys_and_sequence_names_of_release_0_3_0(
    tmp_path, method, stored_name
):
    history, path = SampleHistory(), tmp_path / "designs.json"
    draw_table(SQUARE, 7, history, method=method, count=2, test_count=1)
    history.write(path)
    test, training = json.loads(path.read_text())["samples"]
    assert list(test) == ["sequence", "inputs", "designs"]
    assert test["sequence"] == "test, Sobol, seed 7"
    assert training["sequence"] == f"training, {stored_name}, seed 7"


def test_number_of_fixed_inputs_is_not_limited_by_array_dimensions():
    table = draw_table({"a": {"sweep": [1, 2]}} | {f"x{index}": index for index in range(70)})
    assert list_rows(table) == [(1, *range(70)), (2, *range(70))]
