"""Comparisons between model kinds. Each figure is the median over seeds, on test rows.

python benchmarks/structures.py [local] [knowledge] [waveforms] [measured] [--seeds N]
"""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np
import yaml

import rfann_cli as rfann

ROOT = Path(__file__).resolve().parents[1]
SAMPLE_DATA = ROOT / "sample_data"


def benchmark_example(
    label: str, name: str, seed_count: int, *extrapolation_files: Path, **sections: object
) -> None:
    """Run the example config `name` with `sections` replaced, and print a table row.

    The row has the weight count, the training time, the test error, the error on each of
    `extrapolation_files`, and the test error of each seed.
    """
    config_path = next(ROOT.glob(f"configs/**/{name}.yaml"))
    config, rows = yaml.safe_load(config_path.read_text()) | sections, []
    for seed in range(seed_count):
        # The paths in a config dictionary are relative to the working directory.
        with tempfile.TemporaryDirectory() as run_directory, contextlib.chdir(config_path.parent):
            results = rfann.run(config | {"seed": seed}, folder=run_directory)
            model = rfann.load(Path(run_directory, "model.h5"))
        test_error = results.get("nmse", 100 * results["rms_error"])
        other_errors = [compute_relative_error(model, path) for path in extrapolation_files]
        rows.append(
            [model.graph.parameter_count, model.training_info.seconds, test_error, *other_errors]
        )
    weight_count, seconds, *errors = np.median(rows, axis=0)
    unit = " dB" if "nmse" in results else "%"
    medians = " | ".join(f"{error:.4g}{unit}" for error in errors)
    by_seed = ", ".join(f"{row[2]:.4g}" for row in rows)
    print(f"| {label} | {weight_count:.0f} | {seconds:.1f} s | {medians} | {by_seed} |", flush=True)


def compute_relative_error(model: rfann.Model, path: Path) -> float:
    """Return the RMS relative error, in per cent, on the thick-strip table at `path`."""
    w, h, t, er, *expected = np.loadtxt(path, delimiter=",", skiprows=1).T
    predicted = model.predict({"w": w * 1e-6, "h": h * 1e-6, "t": t * 1e-6, "er": er})
    return 100 * np.sqrt(np.mean((np.array(list(predicted.values())) / expected - 1) ** 2))


def benchmark_local_peaks(seed_count: int) -> None:
    """Compare RBF and wavelet networks with MLPs of about the same weight count."""
    models = [{"kind": kind, "neurons": 12} for kind in ("rbf", "wavelet")]
    models += [{"hidden": [16]}, {"hidden": [6, 6]}]
    for name in ("near-field-rbf", "near-field-wavelet"):
        for model in models:
            label = f"{name} | {model}"
            benchmark_example(label, name, seed_count, model=model, train={"max_seconds": 2})


def benchmark_knowledge(seed_count: int) -> None:
    """Compare the knowledge-based kinds with the formula alone, with MLPs and with `auto`."""

    def benchmark_strip(
        label: str, kind: str = "difference", seed_count: int = seed_count, **sections: object
    ) -> None:
        extrapolation_file = SAMPLE_DATA / "thick-strip-beyond.csv"
        benchmark_example(label, f"thick-strip-{kind}", seed_count, extrapolation_file, **sections)

    regularized = {
        "loss": {"regularisation": "bayesian"},
        "split": {"validation": 0},
        "train": {"max_epochs": 500},
    }
    for kind in ("difference", "prior-input", "space-mapping", "knowledge"):
        benchmark_strip(f"{kind} | 30", kind)
        benchmark_strip(f"{kind}, regularised | 30", kind, **regularized)
    # Each kind is initialised to the formula, which a negligible learning rate leaves unchanged.
    untrained = {"method": "backprop", "learning_rate": 1e-30, "max_epochs": 1}
    benchmark_strip("formula alone | 0", seed_count=1, train=untrained)
    lines = (SAMPLE_DATA / "thick-strip.csv").read_text().splitlines()
    lines += (SAMPLE_DATA / "thick-strip-more.csv").read_text().splitlines()[1:]
    with tempfile.TemporaryDirectory() as directory:
        training_file = Path(directory, "solves.csv")
        data = {"files": training_file, "test_files": SAMPLE_DATA / "thick-strip-test.csv"}
        for design_count in (30, 90):
            training_file.write_text("\n".join(lines[: 1 + design_count]))
            for hidden in ([6], [12], [8, 8]):
                mlp = {"data": data, "model": {"hidden": hidden}}
                benchmark_strip(f"mlp {hidden} | {design_count}", **mlp)
                benchmark_strip(f"mlp {hidden}, regularised | {design_count}", **mlp, **regularized)
            auto = {"data": data, "model": "auto"}
            benchmark_strip(f"auto | {design_count}", **auto)
            benchmark_strip(f"auto, 5 s | {design_count}", **auto, train={"max_seconds": 5})


def benchmark_waveforms(seed_count: int) -> None:
    """Compare optimizers on the transient examples, and model kinds on the I/Q example."""
    for name in ("amplifier", "amplifier-sampled"):
        for method in ("auto", "quasi-newton"):
            train = {"method": method, "max_seconds": 3}
            benchmark_example(f"{name} | {method}", name, seed_count, train=train)
    benchmark_example("power-amplifier | envelope", "power-amplifier", seed_count)
    recurrent = {"kind": "recurrent", "output_delays": 0}
    benchmark_example(
        f"power-amplifier | {recurrent}", "power-amplifier", seed_count, model=recurrent
    )


def benchmark_measured_amplifier(seed_count: int) -> None:
    """Fit OpenDPD's APA_200MHz. Its validation set is the last quarter of the training file."""
    source_directory = Path(os.environ["RFANN_SHARED"], "data", "opendpd-apa")

    def load_subset(subset: str) -> np.ndarray:
        paths = (source_directory / f"{subset}_{signal}.csv" for signal in ("input", "output"))
        return np.hstack([np.loadtxt(path, delimiter=",", skiprows=1) for path in paths])

    with tempfile.TemporaryDirectory() as directory:
        data = {"files": Path(directory, "train.csv"), "test_files": Path(directory, "test.csv")}
        for path, subsets in zip(data.values(), [("train", "val"), ("test",)], strict=True):
            table = np.vstack([load_subset(subset) for subset in subsets])
            np.savetxt(path, table, delimiter=",", header="i_in,q_in,i_out,q_out", comments="")
        sections = {
            "model": "envelope",
            "split": {"validation": 0.25},
            "train": {"max_seconds": 20},
        }
        benchmark_example("opendpd-apa", "power-amplifier", seed_count, data=data, **sections)


BENCHMARKS = {
    "local": benchmark_local_peaks,
    "knowledge": benchmark_knowledge,
    "waveforms": benchmark_waveforms,
    "measured": benchmark_measured_amplifier,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.names or BENCHMARKS:
        BENCHMARKS[name](options.seeds)
