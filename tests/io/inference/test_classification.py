"""Classifying the columns of tables whose inputs are known from their construction."""

from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sample_tables import make_scattered, make_typed

from rfann_cli.data.table import Table
from rfann_cli.io.inference import dependence
from rfann_cli.io.inference.classification import classify_columns


def infer_inputs_and_outputs(columns):
    table = Table({name: np.asarray(values, float) for name, values in columns.items()})
    classification = classify_columns(table, [])
    return set(classification.inputs), set(classification.outputs)


def make_grid(**axes):
    return dict(zip(axes, np.array(list(product(*axes.values()))).T, strict=True))


def make_factorial(rng):
    inputs = make_grid(a=[1, 2, 3, 4], b=[0.1, 0.25, 0.7], c=np.linspace(0, 1, 6))
    a, b, c = inputs.values()
    return inputs, {"y": np.sin(a * c + b), "z": np.sqrt(a) / (1 + b)}


def make_swept_designs(rng):
    a, b = rng.uniform(1, 2, (2, 15)).round(3).repeat(12, axis=1)
    f = np.tile(np.geomspace(1, 10, 12), 15)
    return {"a": a, "b": b, "f": f}, {"y": np.cos(a * f / 4) * b, "z": 1 / np.sqrt(a * b)}


def make_adaptive_sweeps(rng):
    a = np.repeat([1.5, 2.5, 4.0, 7.0], 20)
    f = np.sort(rng.uniform(1, 10, (4, 20))).ravel()
    return {"a": a, "f": f}, {"y": 1 / (1 + (f - a - 1) ** 2), "z": np.sin(f + a)}


def make_single_sweep(rng):
    x = np.linspace(0.5, 3, 21)
    return {"x": x}, {"y": np.exp(x), "z": np.sin(3 * x)}


PLANS = [
    make_scattered,
    make_typed,
    make_factorial,
    make_swept_designs,
    make_adaptive_sweeps,
    make_single_sweep,
]
COUNTERS = {
    "from 0": lambda rng, count: np.arange(count),
    "from 1": lambda rng, count: np.arange(count) + 1,
    "serial with gaps": lambda rng, count: 240100 + rng.integers(1, 4, count).cumsum(),
    "counter with gaps": lambda rng, count: rng.choice([1, 1, 1, 1, 2], count).cumsum(),
    "unix time": lambda rng, count: 1.7e9 + rng.uniform(20, 90, count).cumsum(),
    "spreadsheet date": lambda rng, count: 45300 + np.arange(count) / 24,
    "shuffled": lambda rng, count: rng.permutation(count),
    "random serial": lambda rng, count: 100_000 + rng.choice(900_000, count, replace=False),
}


@pytest.mark.parametrize("make_plan", PLANS)
@pytest.mark.parametrize("counter", COUNTERS)
def test_counter_is_neither_input_nor_output(make_plan, counter):
    rng = np.random.default_rng(0)
    inputs, outputs = make_plan(rng)
    columns = {"k": COUNTERS[counter](rng, len(outputs["y"]))} | inputs | outputs
    assert infer_inputs_and_outputs(columns) == (set(inputs), set(outputs))


def is_correct_with_shuffled_columns(make_plan, seed):
    rng = np.random.default_rng(seed)
    inputs, outputs = make_plan(rng)
    columns = inputs | outputs
    shuffled = {str(name): columns[name] for name in rng.permutation(list(columns))}
    return infer_inputs_and_outputs(shuffled) == (set(inputs), set(outputs))


@pytest.mark.parametrize("make_plan", [plan for plan in PLANS if plan is not make_scattered])
def test_classification_is_independent_of_column_order(make_plan):
    assert all(is_correct_with_shuffled_columns(make_plan, seed) for seed in range(10))


def test_shuffled_scattered_columns_are_classified_with_a_95_percent_success_rate():
    """A result can resemble a sampled input by chance, as it does for seeds 114, 139 and 153."""
    seeds = range(100, 160)
    success_count = sum(is_correct_with_shuffled_columns(make_scattered, seed) for seed in seeds)
    assert success_count >= 57


def test_counters_of_designs_and_of_sweep_points_are_ignored():
    inputs, outputs = make_swept_designs(np.random.default_rng(0))
    counters = make_grid(j=range(1, 16), k=range(12))
    assert infer_inputs_and_outputs(counters | inputs | outputs) == (set(inputs), set(outputs))


@pytest.mark.parametrize(
    "inputs",
    [
        {"n": np.arange(1.0, 13)},
        make_grid(n=range(1, 10), w=[2.5, 4, 7]),
        make_grid(w=[2.5, 4, 7], n=range(1, 10)),
        {"n": np.tile([3, 1, 2, 2, 4, 1, 3], 6), "w": np.random.default_rng(0).uniform(2, 7, 42)},
        {"n": np.arange(20, 80, 2), "w": np.random.default_rng(0).uniform(2, 7, 30)},
        {
            "n": np.sort(np.random.default_rng(1).choice(300, 30, replace=False)) + 50,
            "w": np.random.default_rng(0).uniform(2, 7, 30),
        },
    ],
)
def test_integer_parameter_is_not_a_counter(inputs):
    n, w = inputs["n"], inputs.get("w", 3)
    outputs = {"L": n**1.7 * np.sqrt(w), "Q": np.sqrt(n * w) + np.log(w)}
    assert infer_inputs_and_outputs(inputs | outputs) == (set(inputs), set(outputs))


def test_repeated_measurements_do_not_make_a_result_an_input():
    columns = make_grid(w=[1.5, 2.5, 4], v=np.linspace(0, 1, 5), trial=[1, 2, 3])
    noise = np.random.default_rng(0).normal(0, 0.02, (2, 45))
    columns |= {"y": columns["w"] * columns["v"] + noise[0], "z": np.exp(columns["v"]) + noise[1]}
    assert infer_inputs_and_outputs(columns) == ({"w", "v"}, {"y", "z"})


@pytest.mark.parametrize(
    "compute_outputs",
    [
        lambda a, b, rng: {"y": np.sin(4 * a * b), "z": np.cos(7 * a + b)},
        lambda a, b, rng: {"y": (a * b).round(1), "z": (a - b).round(1)},
        lambda a, b, rng: {"y": a * b, "passed": a * b > 4},
        lambda a, b, rng: {"y": a * b, "noise": rng.normal(size=len(a)), "z": a + b},
    ],
)
def test_irregular_outputs_are_not_inputs(compute_outputs):
    rng = np.random.default_rng(1)
    a, b = rng.uniform(1, 3, (2, 300))
    outputs = compute_outputs(a, b, rng)
    assert infer_inputs_and_outputs({"a": a, "b": b} | outputs) == ({"a", "b"}, set(outputs))


@pytest.mark.parametrize("sort_key", ["a", "y"])
def test_classification_is_independent_of_row_order(sort_key):
    inputs, outputs = make_scattered(np.random.default_rng(0))
    order = np.argsort((inputs | outputs)[sort_key])
    columns = {name: values[order] for name, values in (inputs | outputs).items()}
    assert infer_inputs_and_outputs(columns) == (set(inputs), set(outputs))


def test_large_normal_inputs_are_not_serial_numbers():
    doping, a = np.random.default_rng(0).normal([[2e17], [5]], [[1e16], [0.2]], (2, 100))
    assert infer_inputs_and_outputs({"doping": doping, "a": a, "y": np.tanh(5 * (a - 5))})[0] == {
        "doping",
        "a",
    }


def test_regression_count_is_bounded_for_wide_tables():
    def count_regressions(output_count):
        x = np.random.default_rng(0).uniform(1, 2, (5, 300))
        y = np.sin(np.outer(np.linspace(0, 3, output_count), x[0]) + x.mean(axis=0))
        columns = {f"c{index}": values for index, values in enumerate([*x, *y])}
        function = dependence.compute_explained_variance
        with patch.object(dependence, function.__name__, wraps=function) as spy:
            assert infer_inputs_and_outputs(columns)[0] == {"c0", "c1", "c2", "c3", "c4"}
        return spy.call_count

    assert count_regressions(1000) < 2 * count_regressions(100)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        # Near the largest float, NumPy warns that the differences between rows overflow.
        elements=st.integers(0, 12) | st.floats(-1e100, 1e100),
    )
)
def test_inputs_and_outputs_are_disjoint(values):
    inputs, outputs = infer_inputs_and_outputs(
        {f"c{index}": row for index, row in enumerate(values)}
    )
    assert not inputs & outputs


@pytest.mark.parametrize("design_count", [3, 4, 5, 6, 7, 8, 12])
@pytest.mark.parametrize("order", ["w f Rdc Q", "Rdc w f Q", "w f Q Rdc", "w f Rdc"])
def test_result_that_is_constant_along_a_sweep_is_not_an_input(design_count, order):
    columns = make_grid(w=np.arange(1, design_count + 1) / 2, f=np.linspace(1, 5, 10))
    columns |= {"Rdc": (3 / columns["w"]).round(2), "Q": np.sqrt(columns["w"] + 0.1) * columns["f"]}
    table = Table({name: columns[name] for name in order.split()})
    classification = classify_columns(table, [])
    assert classification.inputs == ["w", "f"]
    assert classification.outputs
    assert "Rdc" in [*classification.outputs, *classification.ignored]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "order", ["w l gain passes solve_time", "passes solve_time w l gain", "w l gain p q"]
)
def test_solver_statistics_are_not_inputs(seed, order):
    rng = np.random.default_rng(seed)
    width, length, duration = rng.uniform(1, 2, (3, 40))
    pass_count = rng.integers(5, 9, 40).astype(float)
    columns = {"w": width, "l": length, "gain": width * length}
    columns |= {"passes": pass_count, "p": pass_count, "solve_time": duration, "q": duration}
    assert infer_inputs_and_outputs({n: columns[n] for n in order.split()})[0] == {"w", "l"}


def test_swept_pass_count_is_an_input():
    columns = make_grid(w=[1.5, 2.5, 4], passes=[2, 4, 8, 12])
    columns["y"] = np.sqrt(columns["w"]) + 1 / columns["passes"]
    assert infer_inputs_and_outputs(columns) == ({"w", "passes"}, {"y"})
