"""The number of simulations that adaptive and Sobol sampling need to reach a worst-case error.

Usage: python benchmarks/adaptive.py [PROBLEM...] [--seeds 5] [--effort E] [--dir DIRECTORY]

Both methods start from the same 16 designs, add 25% per round, and train the same kind of model.
The error is the maximum on a held-out grid over the whole range. With --dir, results are cached,
and an interrupted benchmark resumes. `yagi` needs nec2c.

By default each of the hundreds of fits is a fixed-size ensemble that trains in about a second.
With --effort, `model: auto` selects the size in each round instead.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import rfann_cli as rfann
from rfann_cli.evaluation.metrics import compute_metrics
from rfann_cli.io import artifacts
from rfann_cli.utils.progress import log

YAGI_DIRECTORY = Path(__file__).resolve().parents[1] / "configs" / "yagi"
DESIGN_COUNTS = [16, 20, 25, 32, 40, 50, 63, 79, 99, 124, 155, 194, 243, 304]
TARGET_ERRORS = [0.05, 0.02, 0.01]
FAST_MODEL = {"kind": "auto", "hidden": [10, 10], "head": "linear", "members": 4, "effort": 0.015}
PROBLEMS = {
    # A transistor's gain, which collapses at pinch-off and below the knee.
    "mesfet": {
        "inputs": {"vgs": ["-5 V", "0 V"], "vds": ["0 V", "10 V"], "freq": "10 GHz"},
        "outputs": ["S21"],
        "generate": {"component": "mesfet"},
    },
    # A tunable filter's transmission at one frequency, as its passband moves across it.
    "filter": {
        "inputs": {"center": ["1.6 GHz", "3.2 GHz"], "bandwidth": ["100 MHz", "300 MHz"]},
        "outputs": ["S21"],
        "generate": {"component": "filter"},
    },
    # An antenna whose director passes through resonance, where the beam reverses.
    "yagi": {
        "inputs": {
            "director": ["700 mm", "1200 mm"],
            "spacing": ["150 mm", "500 mm"],
            "reflector": "1040 mm",
            "driver": "970 mm",
            "freq": {"range": ["144 MHz", "146 MHz"], "sweep": 2},
        },
        "outputs": ["S11", "gain"],
        "generate": {
            "command": ["{python}", str(YAGI_DIRECTORY / "solve.py")],
            "templates": str(YAGI_DIRECTORY / "yagi.nec"),
            "result": "yagi.csv",
        },
    },
}


def measure_error_curve(
    name: str, method: str, seed: int, effort: float | None, cache_directory: Path
) -> list[float]:
    """Return the worst error at each of DESIGN_COUNTS, until it meets all of TARGET_ERRORS."""
    problem, cache_path = PROBLEMS[name], cache_directory / f"{name}-{method}-{seed}.json"
    grid_config = problem | {"sample": {"method": "grid", "levels": 25 if name == "yagi" else 101}}
    grid_path = rfann.generate(grid_config, folder=cache_directory / f"{name}-grid")
    expected = artifacts.read_table(grid_path)
    model_section = {"effort": effort} if effort else FAST_MODEL
    errors = json.loads(cache_path.read_text()) if cache_path.exists() else []
    while len(errors) < len(DESIGN_COUNTS) and min(errors, default=1) > min(TARGET_ERRORS):
        design_count, run_directory = DESIGN_COUNTS[len(errors)], cache_directory / cache_path.stem
        config = problem | {"seed": seed, "split": {"test": 0}, "model": model_section}
        config["sample"] = {"count": design_count if method == "sobol" else DESIGN_COUNTS[0]}
        if method == "adaptive":
            config["adapt"] = {"target_error": 1e-9, "max_simulations": design_count}
        rfann.run(config, folder=run_directory, threads=1)
        model = rfann.load(run_directory / "model.h5")
        errors.append(
            compute_metrics(model.outputs, model.predict_table(expected), expected, 0)[
                "worst_error"
            ]
        )
        cache_path.write_text(json.dumps(errors))
    return errors


def format_required_count(curves: list[list[float]], target_error: float) -> str:
    """Format the median, over `curves`, of the first design count that meets `target_error`."""
    required_counts = []
    for curve in curves:
        points = zip(DESIGN_COUNTS, curve, strict=False)
        sufficient_counts = (count for count, error in points if error <= target_error)
        required_counts.append(next(sufficient_counts, np.inf))
    median = np.median(required_counts)
    return f"{median:.0f}" if np.isfinite(median) else f"over {DESIGN_COUNTS[-1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--effort", type=float)
    parser.add_argument("--dir", type=Path)
    options = parser.parse_args()
    log.setLevel("ERROR")
    print("| Problem | Worst error | Sobol | Adaptive |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = options.dir or Path(temporary_directory)
        for name in options.problems:
            curves_by_method = [
                [
                    measure_error_curve(name, method, seed, options.effort, cache_directory)
                    for seed in range(options.seeds)
                ]
                for method in ("sobol", "adaptive")
            ]
            for target_error in TARGET_ERRORS:
                cells = (format_required_count(curves, target_error) for curves in curves_by_method)
                print(f"| {name} | {target_error:.0%} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
