"""The time and memory of whole commands: start-up, each stage at two sizes, and streaming.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = Path(__file__).parents[1].resolve() / "configs" / "sampling" / "fet-paper.yaml"
RFANN = str(Path(sys.executable).with_name("rfann"))
SWEEP_LENGTH = 8  # frequencies per design in CONFIG


def measure_command(*command: object, repeats: int = 1) -> tuple[float, float]:
    """Return the wall time in seconds and the peak memory in MB of the fastest of `repeats`."""
    measurements = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(list(map(str, command)), **streams) as process:
            _, wait_status, usage = os.wait4(process.pid, 0)
        if (exit_code := os.waitstatus_to_exitcode(wait_status)) not in (0, 3):
            sys.exit(f"exit code {exit_code} from {command}")
        measurements.append((time.perf_counter() - start_time, usage.ru_maxrss / 1024))
    return min(measurements)


def print_measurement(label: str, *command: object, repeats: int = 1) -> None:
    seconds, megabytes = measure_command(*command, repeats=repeats)
    print(f"{label:48}{seconds:7.3f} s {megabytes:6.0f} MB", flush=True)


def build_arguments(row_count: int) -> list[object]:
    """Return the stage arguments for `row_count` rows and one second of training."""
    return [
        CONFIG,
        f"--dir={row_count}",
        f"--set=sample.count={row_count // SWEEP_LENGTH}",
        "--set=model={hidden: [24, 24]}",
        "--set=train={max_seconds: 1}",
        "--set=split.validation=0",
    ]


def main() -> None:
    print_measurement("python -c 'import click'", sys.executable, "-c", "import click", repeats=10)
    print_measurement("rfann --help", RFANN, "--help", repeats=10)
    arguments = build_arguments(5000)
    measure_command(RFANN, "run", *arguments)
    print_measurement("run, up to date", RFANN, "run", *arguments, repeats=5)
    label = "train on 5,000 rows, with 1 s of fitting"
    print_measurement(label, RFANN, "train", "--force", *arguments, repeats=5)
    for row_count in (100_000, 1_000_000):
        for stage in ("sample", "generate", "split", "scale", "train", "test"):
            label = f"{stage} on {row_count:,} rows"
            print_measurement(label, RFANN, stage, *build_arguments(row_count))
    axes = "length=0.6um:1um:10 width=200um:400um:10 thickness=0.2um doping=1.8e23 vgs=-2:0:10"
    grid_options = [f"--at={axis}" for axis in f"{axes} vds=2:10:100".split()]
    predict_command = [RFANN, "predict", "5000/model.h5"]
    for suffix, frequency_count in [("h5", 100), ("csv", 10)]:
        sweep_option = f"--at=freq=1GHz:20GHz:{frequency_count}"
        measure_command(*predict_command, *grid_options, sweep_option, "-o", f"in.{suffix}")
        label = f"predict {frequency_count * 100_000:,} rows, .{suffix} to .{suffix}"
        print_measurement(label, *predict_command, f"in.{suffix}", "-o", f"out.{suffix}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        main()
