"""Regenerate the Touchstone files in this directory from the built-in third-order filter."""

from itertools import product
from pathlib import Path

import numpy as np

from rfann_cli.sources import COMPONENTS

freq = np.linspace(2e9, 2.8e9, 41)
for center_mhz, bandwidth_mhz in product(range(2300, 2501, 50), range(150, 241, 30)):
    s = COMPONENTS["filter"](center=center_mhz * 1e6, bandwidth=bandwidth_mhz * 1e6, freq=freq)
    entries = [s[name] for name in ("S11", "S21", "S12", "S22")]
    columns = [part(entry) for entry in entries for part in (np.real, np.imag)]
    path = Path(__file__).with_name(f"fc{center_mhz}_bw{bandwidth_mhz}.s2p")
    np.savetxt(path, np.column_stack([freq / 1e9, *columns]), "%.6g", header="GHz S RI R 50")
