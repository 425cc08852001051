"""The problems of the training benchmark: built-in components, and public tasks if present."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.sources.components import COMPONENTS

TEST_ROW_COUNT = 4000
Dataset = tuple[Array, Array]  # x of shape (inputs, rows), and y of shape (outputs, rows)


class Case(NamedTuple):
    load_data: Callable[[], tuple[Dataset, Dataset]]
    """Returns the training set and the test set."""
    hidden: tuple[int, ...]
    peers: tuple[str, ...]
    peer_dtype: str = "float32"
    """float32 is faster; float64 is for cases whose errors approach float32's resolution."""

    def load_scaled_data(self) -> tuple[Dataset, Dataset]:
        """Return both sets, with each variable's training range mapped linearly onto [-1, 1]."""
        training, test = self.load_data()

        def scale_values(values: Array, reference: Array) -> Array:
            minimum = reference.min(1, keepdims=True)
            return 2 * (values - minimum) / np.ptp(reference, 1, keepdims=True) - 1

        return tuple(
            tuple(map(scale_values, subset, training, strict=True)) for subset in (training, test)
        )


def load_public_task(name: str, input_count: int) -> tuple[Dataset, Dataset]:
    directory = Path(os.environ["RFANN_SHARED"], "tasks", name)
    paths = directory / "train.csv", directory / "test.csv"
    tables = (np.loadtxt(path, delimiter=",", skiprows=1).T for path in paths)
    return tuple((table[:input_count].copy(), table[input_count:].copy()) for table in tables)


def sample_component(
    name: str, row_count: int, output_names: str, input_ranges: dict, **fixed_inputs: list
) -> tuple[Dataset, Dataset]:
    """Return uniformly random training and test sets of the built-in component `name`.

    Each value listed in `fixed_inputs` gives a separate set of outputs.
    """
    rng = np.random.default_rng(0)
    fixed_columns = {key: np.array(values)[:, None] for key, values in fixed_inputs.items()}

    def sample_rows(count: int) -> Dataset:
        x = {key: rng.uniform(*bounds, count) for key, bounds in input_ranges.items()}
        result = COMPONENTS[name](**x, **fixed_columns)
        outputs = [result[output_name] for output_name in output_names.split()]
        parts = [[y.real, y.imag] if np.iscomplexobj(y) else [y] for y in outputs]
        return np.array(list(x.values())), np.vstack([part for pair in parts for part in pair])

    return sample_rows(row_count), sample_rows(TEST_ROW_COUNT)


def sample_sinc() -> tuple[Dataset, Dataset]:
    """Return the example in torch-levenberg-marquardt's README, which tests on its training set."""
    x = np.linspace(-1, 1, 20_000)[None]
    return ((x, np.sinc(10 * x)),) * 2


BIAS_RANGES = {"vgs": (-2.5, 0), "vds": (0.5, 8)}
GATE_RANGES = {"length": (0.5e-6, 1.2e-6), "width": (150e-6, 400e-6)}
FET_RANGES = GATE_RANGES | BIAS_RANGES
FREQUENCY_RANGE = {"freq": (1e9, 20e9)}
SPIRAL_RANGES = {"turns": (2, 4), "diameter": (200e-6, 300e-6), "width": (6e-6, 12e-6)}
STRIP_RANGES = {"width": (0.3e-3, 2e-3), "height": (0.2e-3, 1e-3), "er": (2.2, 10)}
FILTER_RANGES = {"center": (2.3e9, 2.5e9), "bandwidth": (200e6, 400e6), "freq": (2e9, 2.8e9)}
S_ENTRIES = "S11 S12 S21 S22"
JAX_PEERS = ("jax-adam", "jax-lbfgs")
ALL_PEERS = (*JAX_PEERS, "torch-lbfgs", "torch-lm")

BUILT_IN_CASES = {
    "drain": Case(
        partial(sample_component, "mesfet", 200, "id", BIAS_RANGES),
        (12,),
        ("jax-lbfgs", "torch-lm"),
        "float64",
    ),
    "spiral": Case(
        partial(sample_component, "spiral", 1500, "L Q", SPIRAL_RANGES | {"freq": (0.5e9, 4e9)}),
        (12, 12, 12),
        (*JAX_PEERS, "torch-lm"),
    ),
    "filter": Case(
        partial(sample_component, "filter", 10_000, "S11 S21", FILTER_RANGES), (16,) * 4, JAX_PEERS
    ),
    "spectrum": Case(
        partial(
            sample_component, "mesfet", 2000, S_ENTRIES, FET_RANGES, freq=[2e9, 6e9, 12e9, 20e9]
        ),
        (32, 32),
        JAX_PEERS,
    ),
    "wide": Case(
        partial(sample_component, "mesfet", 20_000, S_ENTRIES, FET_RANGES | FREQUENCY_RANGE),
        (128,) * 4,
        ("jax-adam",),
    ),
    "million": Case(
        partial(
            sample_component,
            "microstrip",
            1_000_000,
            "S11 S21",
            STRIP_RANGES | {"freq": (1e9, 10e9)},
        ),
        (24, 24, 24),
        ("jax-adam",),
    ),
    "sinc": Case(sample_sinc, (20,), ("torch-lm",)),
}
# Do not tune the optimizer's constants on these cases: they are its held-out check.
HELD_OUT_CASES = {
    "ripple": Case(
        partial(sample_component, "filter", 800, "S21", FILTER_RANGES | {"ripple": (0.05, 0.5)}),
        (14, 14),
        (*JAX_PEERS, "torch-lm"),
    ),
    "coil": Case(
        partial(
            sample_component,
            "spiral",
            6000,
            "S11 S21",
            SPIRAL_RANGES,
            freq=[1e9, 3e9, 5e9, 7e9, 9e9],
        ),
        (40,),
        JAX_PEERS,
    ),
    "charges": Case(
        partial(sample_component, "mesfet", 100_000, "id qgs qgd", FET_RANGES),
        (20, 20, 20),
        JAX_PEERS,
    ),
}
PUBLIC_CASES = {
    "fet": Case(partial(load_public_task, "fet", 7), (24, 24), ALL_PEERS),
    "line": Case(partial(load_public_task, "line", 5), (24, 24), ALL_PEERS),
    "dc": Case(partial(load_public_task, "dc", 2), (10, 10), ALL_PEERS, "float64"),
    "fet-large": Case(
        partial(load_public_task, "fet-large", 7), (32, 32), (*JAX_PEERS, "torch-lbfgs")
    ),
}
CASES = (PUBLIC_CASES if os.environ.get("RFANN_SHARED") else {}) | BUILT_IN_CASES | HELD_OUT_CASES
