"""Test error on unseen designs, for rfann's defaults and for peers that were tuned per task.

    python benchmarks/accuracy.py [TASK...] [--peers PYTHON] [--folds COUNT]

Two tasks are simulated from configs/ by nec2c and ngspice; the others are read from RFANN_SHARED.
The error is the RMS over test rows and outputs, as a fraction of each output's training range. The
peers' errors are cached in runs/benchmarks; delete that directory to measure them again.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import rfann_cli as rfann
from rfann_cli.data.table import Array, Subset
from rfann_cli.io import artifacts
from rfann_cli.pipeline.added_designs import ROUND_COLUMN, is_added

ROOT = Path(__file__).parents[1]
CACHE_DIRECTORY = ROOT / "runs" / "benchmarks"
MAX_PRINTED_OUTPUTS = 8
PEER_SECONDS = {"kriging": 0, "wide": 90, "narrow": 60}


@dataclass(frozen=True)
class Task:
    """A data set with the subsets "train" and "test": CSV files with the input columns first."""

    name: str
    input_count: int
    log_inputs: tuple[str, ...] = ()
    """The inputs that are log-transformed for the peers. rfann gets the raw values."""
    asinh_floor: float | None = None
    """If set, outputs are scored, and given to the peers, as asinh(value / asinh_floor)."""
    sweep_input_count: int = 1
    """The number of trailing inputs that vary within a design."""

    def get_path(self, subset: str) -> Path:
        return Path(os.environ["RFANN_SHARED"], "tasks", self.name, f"{subset}.csv")

    @cached_property
    def column_names(self) -> list[str]:
        return self.get_path("train").read_text().partition("\n")[0].split(",")

    def load_table(self, subset: str) -> Array:
        return np.loadtxt(self.get_path(subset), delimiter=",", skiprows=1)

    def load_xy(self, subset: str) -> tuple[Array, Array]:
        """Return the inputs and the transformed outputs, each of shape (rows, columns)."""
        table = self.load_table(subset)
        return table[:, : self.input_count], self.transform_outputs(table[:, self.input_count :])

    def transform_outputs(self, y: Array) -> Array:
        return np.arcsinh(y / self.asinh_floor) if self.asinh_floor else y

    def compute_test_errors(self, predicted: Array) -> Array:
        """Return each output's range-normalised RMS error; `predicted` is (test rows, outputs)."""
        output_ranges = np.ptp(self.load_xy("train")[1], axis=0)
        residuals = (predicted - self.load_xy("test")[1]) / output_ranges
        return np.sqrt(np.mean(residuals**2, axis=0))


def compute_rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def format_output_errors(errors: Array) -> str:
    return " ".join(f"{100 * error:.3g}" for error in errors[:MAX_PRINTED_OUTPUTS])


class SimulatedTask(Task):
    """The training designs of configs/NAME.yaml and 200 test designs, simulated on first use."""

    def get_path(self, subset: str) -> Path:
        path = CACHE_DIRECTORY / self.name / f"{subset}.csv"
        if not path.exists():
            config, overrides = ROOT / "configs" / f"{self.name}.yaml", {"sample.test_count": 200}
            data_path = rfann.generate(config, overrides=overrides, folder=path.parent)
            table = artifacts.read_table(data_path)
            # Other runs of this config may have added designs, which are no part of the task.
            table = table.take(~is_added(table)).select(
                n for n in table.columns if n != ROUND_COLUMN
            )
            rows = table.take((table.get_subsets() == Subset.TEST) == (subset == "test"))
            write_csv(path, rows.to_matrix(rows.columns).T, list(rows.columns))
        return path


class Fold(Task):
    """One cross-validation fold of another task's training designs."""

    def get_path(self, subset: str) -> Path:
        return CACHE_DIRECTORY / self.name / f"{subset}.csv"


def write_folds(task: Task, fold_count: int) -> list[Fold]:
    """Split the training rows of `task` by design into `fold_count` folds, and write each."""
    table, folds = task.load_table("train"), []
    design_inputs = table[:, : task.input_count - task.sweep_input_count]
    design_index = np.unique(design_inputs, axis=0, return_inverse=True)[1]
    permutation = np.random.default_rng(0).permutation(design_index.max() + 1)
    fold_index = permutation[design_index] % fold_count
    for index in range(fold_count):
        fold = Fold(**asdict(task) | {"name": f"{task.name}-{index + 1}-of-{fold_count}"})
        write_csv(fold.get_path("train"), table[fold_index != index], task.column_names)
        write_csv(fold.get_path("test"), table[fold_index == index], task.column_names)
        folds.append(fold)
    return folds


def write_csv(path: Path, table: Array, column_names: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, table, delimiter=",", header=",".join(column_names), comments="")


TASKS = {
    task.name: task
    for task in [
        Task("lna", 6, ("C1", "C2", "Cb", "Ld", "Ls", "WN1"), sweep_input_count=0),
        Task("inductor", 4),
        Task("transformer", 5),
        Task("patch", 7),
        Task("loadpull", 5, sweep_input_count=3),
        Task("metasurface", 11, sweep_input_count=0),
        Task("bowtie", 4),
        Task("hbt", 3, ("freq",)),
        Task("nmos", 5, ("w", "l"), asinh_floor=1e-10, sweep_input_count=3),
        Task("stub", 6),
        Task("filter", 18),
        SimulatedTask("yagi", 5),
        SimulatedTask("bjt", 4, ("ib", "freq")),
    ]
}


def evaluate_rfann(
    task: Task, seed: int, options: argparse.Namespace
) -> tuple[Array, float, float]:
    """Return the test errors, the coverage of the 95% intervals, and the wall time in seconds."""
    inputs, outputs = task.column_names[: task.input_count], task.column_names[task.input_count :]
    config = {"data": str(task.get_path("train")), "inputs": inputs, "outputs": outputs}
    config |= {"split": {"test": 0}, "seed": seed, "model": json.loads(options.model)}
    with tempfile.TemporaryDirectory() as run_directory:
        start_time = time.perf_counter()
        model = rfann.load(rfann.train(config, folder=run_directory, threads=options.threads))
        seconds = time.perf_counter() - start_time
    x, y = task.load_xy("test")
    test_inputs = dict(zip(inputs, x.T, strict=True))
    predictions, intervals = model.predict(test_inputs), model.interval(test_inputs)
    bounds = task.transform_outputs(np.array([intervals[name] for name in outputs]))
    lower, upper = bounds.transpose(1, 2, 0)
    predicted = task.transform_outputs(np.column_stack([predictions[name] for name in outputs]))
    return task.compute_test_errors(predicted), float(np.mean((lower <= y) & (y <= upper))), seconds


def evaluate_peer(task: Task, peer: str, seconds: float, python: str) -> Array:
    """Return the test errors of `peer` after `seconds` of training in the interpreter `python`."""
    cache_path = CACHE_DIRECTORY / f"accuracy.{task.name}.{peer}.{seconds:g}s.json"
    if not cache_path.exists():
        (x, y), (test_x, _) = task.load_xy("train"), task.load_xy("test")
        # Kriging selects the scale of the inputs itself.
        for column in map(task.column_names.index, () if peer == "kriging" else task.log_inputs):
            x[:, column], test_x[:, column] = np.log(x[:, column]), np.log(test_x[:, column])
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "data.npz")
            if peer != "kriging":
                x, test_x = scale_columns(x, x), scale_columns(test_x, x)
            design_input_count = task.input_count - task.sweep_input_count
            np.savez(
                path,
                x=x,
                y=scale_columns(y, y),
                test_x=test_x,
                design_input_count=design_input_count,
            )
            script = Path(__file__).with_name("accuracy_peers.py")
            stdout = subprocess.check_output([python, script, peer, path, str(seconds)])
        predicted = (np.array(json.loads(stdout)) + 1) / 2 * np.ptp(y, axis=0) + y.min(axis=0)
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(json.dumps(task.compute_test_errors(predicted).tolist()))
    return np.atleast_1d(json.loads(cache_path.read_text()))


def scale_columns(values: Array, reference: Array) -> Array:
    """Apply to `values` the linear map that takes each column of `reference` onto [-1, 1]."""
    return 2 * (values - reference.min(axis=0)) / np.ptp(reference, axis=0) - 1


def compare_methods(task: Task, options: argparse.Namespace) -> dict[str, float]:
    """Print and return the test error of each method; rfann's is the median over seeds."""
    seed_errors, errors = [], {}
    for seed in range(options.seeds):
        output_errors, coverage, seconds = evaluate_rfann(task, seed, options)
        error = compute_rms(output_errors)
        line = f"{error:.4%} in {seconds:.0f} s, coverage {coverage:.1%}"
        line += f"; by output: {format_output_errors(output_errors)}"
        print(f"{task.name:7} rfann, seed {seed}: {line}", flush=True)
        seed_errors.append(error)
    if seed_errors:
        errors["rfann"] = float(np.median(seed_errors))
    for peer in (options.peer or PEER_SECONDS) if options.peers else ():
        # Kriging needs one sweep that all designs have in common, or none.
        if peer != "kriging" or task.sweep_input_count <= 1:
            output_errors = evaluate_peer(
                task, peer, PEER_SECONDS[peer] * options.peer_time, options.peers
            )
            errors[peer] = compute_rms(output_errors)
            print(f"{task.name:7} {peer}, by output: {format_output_errors(output_errors)}")
    print_errors(task.name, errors)
    return errors


def cross_validate(task: Task, options: argparse.Namespace) -> None:
    """Print each method's error on each fold, and the RMS over the folds."""
    fold_errors = [compare_methods(fold, options) for fold in write_folds(task, options.folds)]
    pooled_errors = {
        method: np.sqrt(np.mean([errors[method] ** 2 for errors in fold_errors]))
        for method in fold_errors[0]
    }
    print_errors(f"{task.name}, all folds", pooled_errors)


def print_errors(label: str, errors: dict[str, float]) -> None:
    cells = (f"{method}: {error:.4%}" for method, error in errors.items())
    print(f"{label:7}", ", ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--peers", help="run the peers too, with this Python interpreter")
    parser.add_argument("--peer-time", type=float, default=1, help="multiplies the peers' time")
    parser.add_argument("--peer", action="append", choices=PEER_SECONDS, help="run only this peer")
    parser.add_argument("--seeds", type=int, default=3, help="number of seeds for the median")
    parser.add_argument("--threads", type=int, default=2, help="number of cores for rfann")
    parser.add_argument("--model", default="{}", help="rfann's `model:` section, as JSON")
    parser.add_argument("--folds", type=int, help="cross-validate on the training designs instead")
    options = parser.parse_args()
    for task in map(TASKS.__getitem__, options.tasks):
        if isinstance(task, SimulatedTask) or "RFANN_SHARED" in os.environ:
            (cross_validate if options.folds else compare_methods)(task, options)
        else:
            print(f"{task.name:7} skipped: set RFANN_SHARED to the public data directory")


if __name__ == "__main__":
    main()
