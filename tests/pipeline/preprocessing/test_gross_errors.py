import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.outliers import _run_global_pass
from rfann_cli.data.table import Subset, Table
from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.preprocessing.gross_errors import find_gross_errors
from rfann_cli.pipeline.tasks import create_task

LENGTH = np.repeat(np.random.default_rng(0).uniform(1.3, 1.7, 12), 51)


FREQ = np.tile(np.linspace(1, 2, 51), 12)


RESONANCE = 1 / (1 + 1j * (FREQ - LENGTH) / 0.005)


def create_scattered_columns(seed=1):
    a, b = np.random.default_rng(seed).uniform(1, 2, (2, 60))
    return {"a": a, "b": b, "y": np.sin(3 * a) + b}


def find_in_sweeps(**outputs):
    table = Table({"length": LENGTH, "freq": FREQ, **outputs})
    return find_gross_errors(table, ["length", "freq"], list(outputs))


@given(
    seed=st.integers(0, 100),
    count=st.integers(1, 20),
    sentinel=st.sampled_from([-9999, -999.25, 999, 9.9e37]),
    name=st.sampled_from(["b", "y"]),
)
def test_clustered_sentinels_are_detected(seed, count, sentinel, name):
    columns = create_scattered_columns(seed)
    rows = np.argsort(columns["a"])[:count]
    columns[name][rows] = sentinel
    assert find_gross_errors(Table(columns), ["a", "b"], ["y"]) == dict.fromkeys(rows, name)


@pytest.mark.parametrize(
    ("name", "values", "error"),
    [
        ("gain_db", 10 + np.sin(3 * FREQ * LENGTH), -3),
        ("S21_deg", np.angle(np.exp(-8j * FREQ * LENGTH), deg=True), 90),
        ("id", 1e-14 * np.exp(25 * (FREQ - 1)) * LENGTH, 1e-6),
        ("nf", np.where(np.arange(len(FREQ)) % 2, np.nan, FREQ * LENGTH), 1),
    ],
)
def test_isolated_errors_are_detected(name, values, error):
    assert not find_in_sweeps(**{name: values})
    corrupted = values + error * np.isin(np.arange(len(values)), [70, 420])
    assert find_in_sweeps(**{name: corrupted}) == {70: name, 420: name}


@pytest.mark.parametrize(
    "outputs",
    [
        {"z": 1e3 * abs(RESONANCE)},
        {"z_re": RESONANCE.real, "z_im": RESONANCE.imag},
        {"S21_deg": np.angle(1 - RESONANCE, deg=True)},
        {"S21_db": 20 * np.log10(abs(np.cos(np.pi / 2 * FREQ / LENGTH.round(1))))},
        {"spur": FREQ * LENGTH + (FREQ == 1.5)},
        {"noisy": FREQ + np.random.default_rng(0).normal(0, 0.1, len(FREQ))},
    ],
    ids=lambda outputs: next(iter(outputs)),
)
def test_physical_features_are_not_errors(outputs):
    assert not find_in_sweeps(**outputs)


def test_test_rows_do_not_affect_training_rows():
    columns = create_scattered_columns()
    columns["y"][7] += 20
    confirming = {name: np.r_[values, [values[7]] * 10] for name, values in columns.items()}
    table = Table(confirming, subsets=np.repeat([Subset.TRAINING, Subset.TEST], [60, 10]))
    assert find_gross_errors(table, ["a", "b"], ["y"]) == {7: "y"}


def test_selection_separates_dc_rows_from_missing_outputs():
    nan = np.nan
    table = Table({"freq": np.array([nan, nan, 1, 2, 3]), "y": np.array([nan, nan, 1, nan, 3])})
    config = Config.model_validate({"data": "d.csv", "inputs": ["freq"], "outputs": ["y"]})
    other_kind, missing = create_task(config).select_data(table)[0].exclusions
    assert (other_kind.reason, other_kind.row_count) == ("other_kind", 2)
    assert (missing.reason, missing.row_count) == ("no_outputs", 1)
    assert "row 4 (freq=2 Hz)" in missing.message


@pytest.mark.parametrize(("setting", "expected"), [("exclude", [[8]]), ("keep", [])])
def test_results_name_the_excluded_rows(cli, tmp_path, setting, expected):
    columns = create_scattered_columns()
    columns["y"][7] = -9999
    rows = np.transpose(list(columns.values()))
    np.savetxt("d.csv", rows, delimiter=",", header="a,b,y", comments="")
    (tmp_path / "c.yaml").write_text(
        f"data: d.csv\ninputs: [a, b]\noutputs: [y]\nsplit: {{gross_errors: {setting}}}\n"
        "model: {kind: mlp, hidden: [4]}\ntrain: {max_epochs: 5}\n"
    )
    assert ("y in row 8 (a=" in cli("run c.yaml").output) == bool(expected)
    results = json.loads(cli("test c.yaml --json").stdout)
    assert [exclusion["points"]["data_row"] for exclusion in results["exclusions"]] == expected


def find_on_grid(freq, compute_output, name="y"):
    """Return the gross errors of 24 designs with a common sweep, and the output's values."""
    width, freq = (grid.ravel() for grid in np.meshgrid(np.linspace(1, 2, 24), freq))
    table = Table({"w": width, "freq": freq}, {"w": "m"})
    values = compute_output(width, freq)
    table = table.assign({name: values})
    return find_gross_errors(table, ["w", "freq"], list(table.columns)[2:]), values


@pytest.mark.parametrize("sentinel", [-99, -1000, 5000, 1e20])
@pytest.mark.parametrize(("max_width", "max_freq"), [(2, 4.5), (1.8, 5), (1.4, 3)])
def test_repeated_sentinel_is_detected_in_any_fraction_of_rows(sentinel, max_width, max_freq):
    errors, values = find_on_grid(
        np.linspace(1, 5, 21),
        lambda w, f: np.where((w > max_width) | (f > max_freq), sentinel, w / (1 + f)),
    )
    assert list(errors) == np.flatnonzero(values == sentinel).tolist()


def test_frequent_sentinels_of_both_signs_are_detected():
    values = np.select([FREQ < 1.15, FREQ > 1.85], [-1000, 1000], FREQ * LENGTH)
    assert list(find_in_sweeps(y=values)) == np.flatnonzero(abs(values) == 1000).tolist()


def test_code_in_decibels_is_not_a_floor():
    values = np.where(FREQ > 1.85, -99, 10 + FREQ * LENGTH)
    assert list(find_in_sweeps(gain_db=values)) == np.flatnonzero(values == -99).tolist()


@pytest.mark.parametrize("sentinel", [-1000, -9999])
def test_input_sentinel_in_whole_designs_is_detected(sentinel):
    length = np.where(np.arange(len(FREQ)) < 102, sentinel, LENGTH)
    table = Table({"length": length, "freq": FREQ, "y": FREQ * LENGTH})
    assert list(find_gross_errors(table, ["length", "freq"], ["y"])) == list(range(102))


@pytest.mark.parametrize(
    "outputs",
    [
        {"clipped": np.minimum(1e-14 * np.exp(60 * (FREQ - 1)) * LENGTH, 0.1)},
        {"rail": np.where(FREQ > 1.5, 3.3, 1e-3 * FREQ * LENGTH)},
        {"zeros": np.where(FREQ > 1.5, 0, 1000 + FREQ * LENGTH)},
        {"floor_db": np.where(FREQ > 1.85, -200, -FREQ * LENGTH)},
        {"spur": FREQ * LENGTH * np.where(FREQ == 1.5, 1000, 1)},
    ],
    ids=lambda outputs: next(iter(outputs)),
)
def test_limits_and_recurring_features_are_not_sentinels(outputs):
    assert not find_in_sweeps(**outputs)


@pytest.mark.parametrize(
    "freq", [np.r_[np.linspace(0.1, 1, 10), 24], np.r_[0, np.linspace(76, 81, 51)]]
)
@pytest.mark.parametrize(
    "compute_output",
    [lambda w, f: w / (1 + f), lambda w, f: w * f**2, lambda w, f: 1 / (1 + 0.1j * f * w)],
)
def test_spot_frequency_is_not_an_error(freq, compute_output):
    assert not find_on_grid(freq, compute_output)[0]


def test_sentinel_is_detected_beside_a_dc_point():
    errors, values = find_on_grid(
        np.r_[0, np.linspace(76, 81, 51)], lambda w, f: np.where(w > 1.8, -1000, w / (1 + f))
    )
    assert list(errors) == np.flatnonzero(values == -1000).tolist()


def test_declared_input_value_is_not_a_sentinel():
    a = np.r_[np.linspace(1, 2, 20), 999]
    table = Table({"a": a, "y": np.ones(21)})
    assert find_gross_errors(table, ["a"], ["y"]) == {20: "a"}
    assert not find_gross_errors(table, ["a"], ["y"], declared_inputs=["a"])


@pytest.mark.parametrize("rows", [[], [35, 57], *([row] for row in range(33, 65, 2))], ids=str)
def test_load_pull_errors_are_detected_on_the_outer_rings(rows):
    rings = np.outer([0.2, 0.4, 0.6, 0.8], np.exp(2j * np.pi * np.arange(16) / 16))
    gamma = np.r_[0, rings.ravel()]
    power = 40 + 10 * np.log10(0.8 * (1 - abs(gamma) ** 2) / abs(1 - gamma * (0.4 - 0.2j)) ** 2)
    power += np.random.default_rng(1).normal(0, 0.03, 65)
    power[rows] -= 3
    table = Table({"gr": gamma.real, "gi": gamma.imag, "pout_dbm": power})
    assert list(find_gross_errors(table, ["gr", "gi"], ["pout_dbm"])) == rows


@pytest.mark.parametrize("seed", range(10))
def test_global_process_retains_a_scattered_peak(seed):
    points = np.random.default_rng(seed).random((80, 2))
    values = 1 / (0.003 + np.sum((points - 0.5) ** 2, axis=1))
    assert not _run_global_pass(points, [[values]]).any()
