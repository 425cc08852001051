"""Error against time for rfann and its peers, on the same tanh network and one thread each.

    python benchmarks/training.py [CASE...] [--peers PYTHON]

The error is the RMS over test rows and outputs, as a fraction of each output's training range.
Time is processor time. The peers' curves are cached in runs/benchmarks; delete that directory to
measure them again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from training_problems import CASES, Case, Dataset

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.graph import Graph
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.objective import loss_to_rms_error
from rfann_cli.training.optimizers.auto import Auto
from rfann_cli.training.optimizers.base import Step
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency

CACHE_DIRECTORY = Path(__file__).parents[1] / "runs" / "benchmarks"
PEER_SECONDS = 20
REPORT_SECONDS = (0.25, 0.5, 1, 2, 5, 10, 20)
Curve = list[tuple[float, float]]  # (elapsed seconds, test error)


def measure_peer_curve(
    peer: str, case_name: str, training: Dataset, test: Dataset, python: str
) -> Curve:
    """Return the error curve of `peer`, run in the interpreter `python` unless it is cached."""
    cache_path, case = CACHE_DIRECTORY / f"{case_name}.{peer}.json", CASES[case_name]
    if not cache_path.exists():
        named_arrays = zip(("x", "y", "test_x", "test_y"), (*training, *test), strict=True)
        arrays = {name: array.astype(case.peer_dtype) for name, array in named_arrays}
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "data.npz")
            np.savez(path, hidden=case.hidden, **arrays)
            script = Path(__file__).with_name("training_peers.py")
            stdout = subprocess.check_output([python, script, peer, path, str(PEER_SECONDS)])
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        cache_path.write_bytes(stdout)
    return json.loads(cache_path.read_text())


def measure_rfann_curve(
    case: Case, training: Dataset, test: Dataset, max_seconds: float, seed: int
) -> Curve:
    """Return the error curve of one fit. Test errors are computed after the fit has ended."""
    clock = time.process_time if concurrency.get_core_count() == 1 else time.perf_counter
    snapshots: list[tuple[float, Step]] = []

    class RecordingOptimizer(Auto):
        def generate_steps(self, *args) -> Iterator[Step]:
            for step in super().generate_steps(*args):
                elapsed = clock() - start_time
                if not snapshots or elapsed > 1.03 * snapshots[-1][0]:
                    snapshots.append((elapsed, step))
                if elapsed > max_seconds:
                    return
                yield step

    start_time = clock()
    settings = TrainingSettings.model_construct(stages=(RecordingOptimizer(),), max_seconds=3600)
    trainer = Trainer(settings, seed)
    mlp, output_count = Mlp(hidden=case.hidden), len(training[1])
    network = Graph.trace(
        lambda x: mlp.build_layers(x, output_count, trainer.create_rng()), len(training[0])
    )
    trainer.fit(GraphObjective(network, *training), network.weights)
    test_objective = GraphObjective(network, *test)
    return [
        (elapsed, loss_to_rms_error(test_objective.compute_loss(step.weights)))
        for elapsed, step in snapshots
    ]


def get_error_at(curve: Curve, seconds: float) -> float:
    return next((error for elapsed, error in reversed(curve) if elapsed <= seconds), np.inf)


def get_seconds_to_reach(curve: Curve, target_error: float) -> float:
    return next((elapsed for elapsed, error in curve if error <= target_error), np.inf)


def print_errors(label: str, errors: list[float]) -> None:
    cells = (f"{100 * error:10.3g}" if np.isfinite(error) else f"{'-':>10}" for error in errors)
    print(f"  {label:12}{''.join(cells)}", flush=True)


def compare_optimizers(case_name: str, options: argparse.Namespace) -> None:
    """Print all errors at REPORT_SECONDS, and rfann's time to reach the peers' lowest error."""
    case = CASES[case_name]
    training, test = case.load_scaled_data()
    input_count, row_count = training[0].shape
    widths = input_count, *case.hidden, len(training[1])
    print(f"\n{case_name}: {row_count} rows, network {'-'.join(map(str, widths))}")
    print(f"  {'error in %':12}{''.join(f'{seconds:8g} s' for seconds in REPORT_SECONDS)}")
    target_error = np.inf
    for peer in case.peers:
        curve = measure_peer_curve(peer, case_name, training, test, options.peers)
        errors = [get_error_at(curve, seconds) for seconds in REPORT_SECONDS[:-1]]
        print_errors(peer, [*errors, curve[-1][1]])
        target_error = min(target_error, *(error for _, error in curve))
    if not options.seeds:
        return
    with concurrency.parallel_config(threads=options.threads):
        curves = [
            measure_rfann_curve(case, training, test, options.seconds, seed)
            for seed in range(options.seeds)
        ]
    median_errors = [
        np.median([get_error_at(curve, seconds) for curve in curves])
        for seconds in REPORT_SECONDS
        if seconds <= options.seconds
    ]
    print_errors("rfann", median_errors)
    times = [get_seconds_to_reach(curve, target_error) for curve in curves]
    print(
        f"  rfann reaches the peers' best, {100 * target_error:.3g}%, in {np.median(times):.2f} s "
        f"({', '.join(f'{t:.2f}' for t in times)}): {PEER_SECONDS / np.median(times):.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--peers", default=sys.executable, help="the peers' Python interpreter")
    parser.add_argument("--seconds", type=float, default=5, help="rfann's time limit per seed")
    parser.add_argument("--seeds", type=int, default=3, help="number of seeds for the median")
    parser.add_argument("--threads", type=int, default=1, help="above 1, times are wall times")
    options = parser.parse_args()
    # CPU affinity is the only way to restrict JAX to one core.
    if options.threads == 1 and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    concurrency.load_lapack()  # import time is excluded, as it is for the peers
    for case_name in options.cases:
        compare_optimizers(case_name, options)


if __name__ == "__main__":
    main()
