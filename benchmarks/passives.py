"""Test error, training time and prediction time on the tasks of passive parts.

    RFANN_SHARED=... python benchmarks/passives.py coil inductor transformer --seeds 0 1 2
    RFANN_SHARED=... python benchmarks/passives.py filter stub --model state-space

The error is the RMS over test rows and outputs, each as a fraction of its range in train.csv.
For coils there are also the mean relative errors of L and Q, and the worst of Q.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

import rfann_cli as rfann

MIN_Q = 2  # below it, a relative error of Q means little


class CoilRows(NamedTuple):
    """The test rows on which L and Q are judged."""

    frequencies: list[float]
    open_ranges: dict[str, tuple[float, float]]


COILS = {
    "coil": CoilRows([1e9, 2e9, 5e9, 10e9], {}),
    "inductor": CoilRows([5e9], {"din": (70, 180), "w": (6, 14)}),
    "transformer": CoilRows(
        [28e9], {"dinp": (20, 180), "dins": (20, 180), "wp": (6, 14), "ws": (6, 14)}
    ),
}


def read_columns(path: Path) -> dict[str, np.ndarray]:
    rows = np.genfromtxt(path, delimiter=",", names=True, dtype=None)
    return {name: rows[name] for name in rows.dtype.names or ()}


def compute_winding_impedance(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Return Z11 at 100 ohm of the differential S of ports (1, 2) and, if they exist, (3, 4).

    It does not use rfann's own figures, so that it checks the model independently of them.
    """

    def get_entry(row: int, column: int) -> np.ndarray:
        name = f"S{max(row, column)}{min(row, column)}"
        return columns[f"{name}_re"] + 1j * columns[f"{name}_im"]

    numbers = range(1, 5 if "S44_re" in columns else 3)
    s = np.array([[get_entry(row, column) for column in numbers] for row in numbers]).T
    identity = np.eye(len(numbers) // 2)
    modes = np.kron(identity, [1, -1]) / np.sqrt(2)
    differential = modes @ s @ modes.T
    return 100 * np.linalg.solve(identity - differential, identity + differential)[:, 0, 0]


def describe_coil_errors(model: rfann.Model, task_directory: Path) -> str:
    test, rows = read_columns(task_directory / "test.csv"), COILS[task_directory.name]
    is_judged = np.isclose(test["freq"][:, None], rows.frequencies, rtol=1e-3).any(axis=1)
    for name, (low, high) in rows.open_ranges.items():
        is_judged &= (test[name] > low) & (test[name] < high)
    test = {name: values[is_judged] for name, values in test.items()}
    expected, actual = map(compute_winding_impedance, (test, model.predict(test)))
    has_q = expected.imag / expected.real > MIN_Q
    l_ratios = (actual.imag / expected.imag)[has_q]
    q_errors = abs(l_ratios * (expected.real / actual.real)[has_q] - 1)
    return (
        f"L {abs(l_ratios - 1).mean():.3%}, Q {q_errors.mean():.2%}, worst Q {q_errors.max():.1%}"
    )


def train_model(
    task_directory: Path, model_section: object, seed: int, run_directory: Path
) -> tuple[rfann.Model, float]:
    """Return the model, and the processor time of `rfann train` in seconds."""
    column_names = list(read_columns(task_directory / "train.csv"))
    config = {
        "data": {"files": str(task_directory / "train.csv")},
        "inputs": [name for name in column_names if not name.startswith("S")],
        "outputs": [name.removesuffix("_re") for name in column_names if name.endswith("_re")],
        "split": {"test": 0},
        "model": model_section,
        "seed": seed,
    }
    (run_directory / "task.yaml").write_text(yaml.safe_dump(config))
    start_time = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    subprocess.run(["rfann", "train", "task.yaml", "--dir", "."], cwd=run_directory, check=True)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start_time
    return rfann.load(run_directory / "model.h5"), seconds


def compute_test_error(model: rfann.Model, task_directory: Path) -> float:
    train, test = (read_columns(task_directory / name) for name in ("train.csv", "test.csv"))
    residuals = [(y - test[name]) / np.ptp(train[name]) for name, y in model.predict(test).items()]
    return float(np.sqrt(np.mean(np.square(residuals))))


def measure_prediction_seconds(model: rfann.Model, design_count: int) -> float:
    """Return the wall time to predict `design_count` random designs at 100 frequencies each."""
    rng = np.random.default_rng(0)
    inputs = {
        column.name: np.linspace(column.low, column.high, 100)
        if column.name == "freq"
        else column.round_to_allowed(rng.uniform(column.low, column.high, (design_count, 1)))
        for column in model.inputs
    }
    start_time = time.perf_counter()
    model.predict(inputs)
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=["filter", "stub", *COILS])
    parser.add_argument("--model", type=yaml.safe_load, default="auto")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--designs", type=int, default=10_000, help="number of designs to predict")
    options = parser.parse_args()
    for name in options.tasks:
        task_directory = Path(os.environ["RFANN_SHARED"], "tasks", name).resolve()
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as directory:
                model, seconds = train_model(task_directory, options.model, seed, Path(directory))
            error = compute_test_error(model, task_directory)
            prediction_seconds = measure_prediction_seconds(model, options.designs)
            print(
                f"{name}, seed {seed}: {error:.3%} in {seconds:.0f} s of processor time;",
                *([f"{describe_coil_errors(model, task_directory)};"] if name in COILS else []),
                f"{options.designs:,} sweeps in {prediction_seconds:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
