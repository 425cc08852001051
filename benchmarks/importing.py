"""The time to import many Touchstone files, compared with scikit-rf's reader.

Usage: python benchmarks/importing.py [FILES] [POINTS]. Each figure is the processor time of a whole
process, start-up included, and the minimum of three runs.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

PEER_SCRIPT = "import glob, skrf; data = [{} for name in glob.glob('*.s2p')]"
COMMANDS = {
    "scikit-rf, Network(path)": ["-c", PEER_SCRIPT.format("skrf.Network(name)")],
    "scikit-rf, its parser alone": ["-c", PEER_SCRIPT.format("skrf.io.Touchstone(name)")],
    "rfann import -o data.h5": [
        "-m",
        "rfann_cli",
        "import",
        ".",
        "--pattern=w{w}",
        "-o",
        "data.h5",
    ],
}


def write_touchstone_files(directory: Path, file_count: int, frequency_count: int) -> None:
    """Write two-port files whose entries are delays of random length and magnitude."""
    rng, freq = np.random.default_rng(0), np.linspace(1, 20, frequency_count)
    for index in range(file_count):
        delay = np.exp(-1j * freq[:, None] * rng.uniform(0.1, 1, 4))
        rows = np.c_[freq, (delay * rng.uniform(0.1, 1, 4)).view(float)]
        np.savetxt(directory / f"w{index}.s2p", rows, "%.9e", header="GHz S RI R 50")


def measure_cpu_seconds(arguments: list[str], directory: Path) -> float:
    """Return the user plus system time of `python ARGUMENTS`, run in `directory`."""
    start_time = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], cwd=directory, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_time


def main(file_count: int = 1000, frequency_count: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_touchstone_files(Path(directory), file_count, frequency_count)
        for label, arguments in COMMANDS.items():
            seconds = min(measure_cpu_seconds(arguments, Path(directory)) for _ in range(3))
            print(f"{label:30} {seconds:6.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
