"""Write sample_data/amplifier.csv: ngspice's transients of stage.cir under random tones."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

SCRIPT_DIRECTORY = Path(__file__).parent
WAVEFORM_COUNT = 14
DECK = """One waveform
.include stage.cir
{source}
.control
tran 20p 8n 0 2p
linearize in out
set wr_singlescale
wrdata waveform.txt in out
quit
.endc
.end
"""


def build_source(rng: np.random.Generator, peak_voltage: float) -> str:
    """Return the SPICE line of a source of six random tones up to 2 GHz, with `peak_voltage`."""
    freq, phase = rng.uniform(0.05e9, 2e9, 6), rng.uniform(0, 2 * np.pi, 6)
    time = np.arange(0, 8e-9, 2e-11)
    amplitude = peak_voltage / np.abs(np.sin(2 * np.pi * np.outer(time, freq) + phase).sum(1)).max()
    tones = (f"sin({2 * np.pi * f:.6e}*time+{p:.4f})" for f, p in zip(freq, phase, strict=True))
    return f"bin in 0 v={amplitude:.5f}*({'+'.join(tones)})"


def simulate_transient(source: str) -> np.ndarray:
    """Return rows of (time, input voltage, output voltage) for the SPICE line `source`."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(SCRIPT_DIRECTORY / "stage.cir", directory)
        Path(directory, "deck.cir").write_text(DECK.format(source=source))
        command = ["ngspice", "-b", "deck.cir"]
        subprocess.run(command, cwd=directory, capture_output=True, check=True)
        return np.loadtxt(Path(directory, "waveform.txt"))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    peak_voltages = np.linspace(0.1, 0.25, WAVEFORM_COUNT)
    rows = np.vstack([simulate_transient(build_source(rng, peak)) for peak in peak_voltages])
    output_path = SCRIPT_DIRECTORY.parents[1] / "sample_data" / "amplifier.csv"
    np.savetxt(output_path, rows, "%.5g", ",", header="time [s],vin [V],vout [V]", comments="")
