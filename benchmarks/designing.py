"""The time of a yield estimate, its agreement with the component, and speed-ups over solvers.

Usage: python benchmarks/designing.py [yield] [yagi] [bjt] [notch] [tcad-mesfet] [--dir DIRECTORY]
[--set KEY=VALUE]. All on one core. A solver's time is that of `generate` on three new designs, run
serially. Its model is trained on the stored results of the same example, in sample_data/.
"""

import argparse
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import rfann_cli as rfann
from rfann_cli.io import artifacts
from rfann_cli.sources import COMPONENTS
from rfann_cli.utils.progress import log

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
SOLVERS = {"yagi": "nec2c", "bjt": "ngspice", "notch": "openEMS", "tcad-mesfet": "DEVSIM"}
TIMED_DESIGN_COUNT = 3
TRIALS_PER_BATCH = 10_000


def compute_reference_yield(
    design: dict[str, float], trial_count: int = 400_000, band_point_count: int = 101
) -> float:
    """Return the Monte Carlo yield of the built-in filter under configs/filter/spec.yaml."""
    rng, shape, pass_count = np.random.default_rng(1), (TRIALS_PER_BATCH, 1), 0
    for _ in range(trial_count // TRIALS_PER_BATCH):
        s = COMPONENTS["filter"](
            center=design["center"] * rng.normal(1, 0.006, shape),
            bandwidth=design["bandwidth"] * rng.uniform(0.92, 1.08, shape),
            q=rng.normal(design["q"], 15, shape),
            freq=[2.25e9, 2.65e9, *np.linspace(2.4e9, 2.5e9, band_point_count)],
        )
        s11_db, s21_db = (20 * np.log10(np.abs(s[name])) for name in ("S11", "S21"))
        goals_met = np.hstack([s21_db[:, :2] < -14, s21_db[:, 2:] > -1.4, s11_db[:, 2:] < -14])
        pass_count += goals_met.all(axis=1).sum()
    return pass_count / trial_count


def benchmark_yield(run_directory: Path, overrides: list[str]) -> None:
    """Print the filter's estimated and reference yield, before and after centring."""
    config = CONFIGS / "filter.yaml"
    model_path = rfann.train(config, folder=run_directory, overrides=overrides, threads=1)
    print(f"filter: {rfann.info(model_path)['weights']:,} weights")
    for center in (False, True):
        start_time = time.perf_counter()
        estimate = rfann.estimate_yield(model_path, CONFIGS / "filter/spec.yaml", center, threads=1)
        seconds, (lower, upper) = time.perf_counter() - start_time, estimate["interval"]
        print(
            f"{'centred' if center else 'nominal'}: {estimate['yield']:.2%} "
            f"({lower:.2%} to {upper:.2%}) in {seconds:.1f} s; "
            f"on the component, {compute_reference_yield(estimate['design']):.2%}"
        )


def benchmark_speedup(name: str, run_directory: Path, overrides: list[str]) -> None:
    """Print the time per design of the solver of example `name`, and of its model."""
    solver_config, data_config = CONFIGS / f"{name}.yaml", CONFIGS / f"{name}-data.yaml"
    model_path = rfann.train(data_config, folder=run_directory, overrides=overrides, threads=1)
    model = rfann.load(model_path)
    sample_overrides = [f"sample.count={TIMED_DESIGN_COUNT}", "sample.test_count=0"]
    with tempfile.TemporaryDirectory() as directory:
        options = {"folder": directory, "overrides": sample_overrides}
        rfann.sample(solver_config, **options)
        start_time = time.perf_counter()
        data_path = rfann.generate(solver_config, **options, threads=1)
        solver_seconds = (time.perf_counter() - start_time) / TIMED_DESIGN_COUNT
        table = artifacts.read_table(data_path)
    rows_per_design = len(table) // TIMED_DESIGN_COUNT
    first_design = table.take(slice(rows_per_design)).columns
    timings = timeit.repeat(lambda: model.predict(first_design), number=20, repeat=5)
    model_seconds = min(timings) / 20
    print(
        f"{SOLVERS[name]} ({name}, {rows_per_design} rows a design): {solver_seconds:.3g} s; "
        f"model of {rfann.info(model_path)['weights']:,} weights {1e3 * model_seconds:.2g} ms; "
        f"{solver_seconds / model_seconds:,.0f} times as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["yield", *SOLVERS])
    parser.add_argument("--dir", type=Path)
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    options = parser.parse_args()
    log.setLevel("ERROR")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in options.names:
            run_directory = (options.dir or Path(temporary_directory)) / name
            try:
                if name == "yield":
                    benchmark_yield(run_directory, options.overrides)
                else:
                    benchmark_speedup(name, run_directory, options.overrides)
            except rfann.RfannError as error:
                print(f"{name}: skipped; {error}")


if __name__ == "__main__":
    main()
