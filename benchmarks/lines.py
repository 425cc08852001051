"""Test error, interval coverage and training time of the default model on electrically long parts.

    python benchmarks/lines.py pads bend bus --seeds 0 1 2
    RFANN_SHARED=... python benchmarks/lines.py channel photonic-coupler

The error is the RMS over test rows and the parts of S, as a fraction of the full scale of 2.
`claimed` is the error that training reports, over the test error in the same measure.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from line_structures import STRUCTURES
from passives import read_columns

import rfann_cli as rfann
from rfann_cli.data.table import Array, Table

TEST_DESIGN_COUNT, TEST_SEED = 20, 1000


def load_task(name: str, seed: int) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the training and the test columns, of a closed-form structure or of public data."""
    if name not in STRUCTURES:
        directory = Path(os.environ["RFANN_SHARED"], "tasks", name)
        return read_columns(directory / "train.csv"), read_columns(directory / "test.csv")
    training = STRUCTURES[name]
    test = training._replace(design_count=TEST_DESIGN_COUNT, noise=0.0)
    first, second = (
        dict(Table(inputs).assign(outputs).columns)
        for structure, design_seed in [(training, seed), (test, TEST_SEED)]
        for inputs, outputs in [structure.compute_columns(structure.draw_designs(design_seed))]
    )
    return first, second


def measure_task(name: str, seed: int) -> str:
    training, test = load_task(name, seed)
    input_names = [column for column in training if not column.startswith("S")]
    start_time = time.process_time()
    model = rfann.fit(training, inputs=input_names, outputs=["S"], split={"test": 0}, seed=seed)
    seconds = time.process_time() - start_time
    inputs = {column: test[column] for column in input_names}
    errors = np.array([values - test[column] for column, values in model.predict(inputs).items()])
    ranges = np.array([[column.high - column.low] for column in model.outputs])
    claimed = (model.training_info.held_out_error or 0) / np.sqrt(np.mean((errors / ranges) ** 2))
    bounds = model.interval(inputs).items()
    coverage = np.mean([(low <= test[c]) & (test[c] <= high) for c, (low, high) in bounds])
    return (
        f"{name:18} seed {seed}  {model.form}  error {np.sqrt(np.mean(errors**2)) / 2:.4%}  "
        f"claimed {claimed:.2f}  coverage {coverage:.0%}  processor time {seconds:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(STRUCTURES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    arguments = parser.parse_args()
    for name in arguments.tasks:
        for seed in arguments.seeds:
            print(measure_task(name, seed), flush=True)


if __name__ == "__main__":
    main()
