import numpy as np
import pytest

from rfann_cli.data.table import Subset, Table
from rfann_cli.sources.cache.keys import compute_design_key
from rfann_cli.sources.designs import Design
from rfann_cli.utils.errors import SettingError

FIXED_SWEEP_TEMPLATE = "freq,y\n1e9,{x}\n2e9,{x}\n3e9,{x}\n4e9,{x}\n"
COPY_SECTION = {"command": "cp deck.csv out.csv", "templates": "deck.csv", "result": "out.csv"}


def test_key_ignores_column_order_the_sign_of_zero_and_an_unused_sweep():
    def compute_key(uses_sweep, **columns):
        arrays = {name: np.array(values) for name, values in columns.items()}
        return compute_design_key(Design(Table(arrays, swept=("freq",))), uses_sweep)

    assert compute_key(True, x=[0.0], freq=[1.0]) == compute_key(True, freq=[1.0], x=[-0.0])
    assert compute_key(True, x=[0.0], freq=[1.0]) != compute_key(True, x=[0.0], freq=[2.0])
    assert compute_key(False, x=[0.0], freq=[1.0]) == compute_key(False, x=[0.0], freq=[2.0])


def test_solver_defined_sweep_is_cropped_to_the_input_range(project):
    project.write_file("deck.csv", FIXED_SWEEP_TEMPLATE)
    table = project.simulate(2, **COPY_SECTION)
    assert (table.swept, table["y"].tolist()) == (("freq",), [1] * 4 + [2] * 4)
    # The range crops the rows, and changing it repeats no simulation.
    table = project.simulate(
        {"x": {"values": [1, 2]}, "freq": {"sweep": [1.5e9, 3e9]}}, **COPY_SECTION
    )
    assert (table["freq"].tolist(), project.count_attempts()) == ([2e9, 3e9] * 2, 2)


def test_test_designs_keep_their_subset_and_exclude_the_margins(project):
    project.write_file("deck.csv", FIXED_SWEEP_TEMPLATE)
    inputs = {"x": [0, 1], "freq": {"range": [2e9, 3e9], "margin": 1e9, "sweep": 2}}
    samples = project.draw_samples(inputs, count=3, test_count=1)
    table = project.create_source(**COPY_SECTION).simulate(samples, project.run_directory)
    assert table.select_subsets(Subset.TEST)["freq"].tolist() == [2e9, 3e9]
    assert len(table.select_subsets(Subset.TRAINING)) == 12
    np.testing.assert_array_equal(table["x"], table["y"])


def test_result_without_the_swept_column_is_joined_by_row_order(project):
    project.write_file("solve.sh", 'shift; printf "%s\\n" y "$@" > out.csv')
    inputs = {"x": 1, "v": {"sweep": [1, 2, 4]}}
    table = project.simulate(inputs, command="sh {config_dir}/solve.sh {x} {v}", result="out.csv")
    assert table["y"].tolist() == table["v"].tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("inputs", "pattern"),
    [
        ({"freq": {"values": [1e9]}}, "inputs.freq.*sweep:"),
        ({"freq": {"sweep": [1, 4]}}, r"inputs.freq.*generate\.units"),
        ({"v": {"sweep": [1, 2, 3, 4]}}, "inputs.v.*column v"),
    ],
)
def test_result_that_mismatches_the_inputs_raises_but_stays_cached(project, inputs, pattern):
    project.write_file("deck.csv", FIXED_SWEEP_TEMPLATE)
    with pytest.raises(SettingError, match=pattern):
        project.simulate({"x": 1} | inputs, **COPY_SECTION)
    assert len(project.list_cached_results()) == 1
