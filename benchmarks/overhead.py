"""rfann's overhead per design, measured with simulations that take negligible time.

Usage: python benchmarks/overhead.py [DESIGNS]. The figure is the wall time of the whole
`rfann generate` command on one core, including start-up and the simulations.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = {
    "deck.s1p": "# Hz S RI R 50\n1e9 {x} 0\n2e9 0 {x}\n",
    "model.py": "def solve(x, freq):\n    return {'S11': x + 0j * freq}\n",
}
GENERATE_SECTIONS = {
    "program": "{command: cp deck.s1p out.s1p, templates: deck.s1p, result: out.s1p, timeout: 60}",
    "function": "{function: model.py:solve, timeout: 60}",
}


def measure_generate_seconds(directory: Path) -> float:
    command = [sys.executable, "-m", "rfann_cli", "generate", "trivial.yaml", "--threads", "1"]
    start_time = time.perf_counter()
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start_time


def main(design_count: int) -> None:
    for label, section in GENERATE_SECTIONS.items():
        config = (
            "inputs: {x: [0, 1], freq: {sweep: [1 GHz, 2 GHz]}}\noutputs: [S11]\n"
            f"sample: {{count: {design_count}}}\ngenerate: {section}\n"
        )
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory)
            for file_name, text in {**FILES, "trivial.yaml": config}.items():
                (directory / file_name).write_text(text)
            uncached_seconds = measure_generate_seconds(directory)
            (directory / "runs/trivial/data.h5").unlink()
            cached_seconds = measure_generate_seconds(directory)
        print(
            f"{label}: {1e3 * uncached_seconds / design_count:.1f} ms a design to run, "
            f"{1e3 * cached_seconds / design_count:.1f} ms to reuse ({design_count:,} designs)"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
