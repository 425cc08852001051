"""Write sample_data/power-amplifier.csv: the envelopes of an amplifier with memory, with noise."""

from pathlib import Path

import numpy as np
from scipy.signal import firwin, lfilter

SAMPLE_COUNT = 5000

rng = np.random.default_rng(0)
noise = rng.normal(size=(2, SAMPLE_COUNT, 2)) @ [1, 1j]
x = lfilter(firwin(63, 0.2), 1, noise[0])
x *= 0.3 / x.std()
filtered = lfilter([0.85, 0.2j, -0.05], 1, x)
power = np.abs(filtered) ** 2
supply = 1 - 0.3 * lfilter([0.3], [1, -0.7], power)  # the supply voltage droops under load
compressed = filtered / (1 + (power / supply**2) ** 2) ** 0.25 * np.exp(0.4j * power / (1 + power))
y = 10 * lfilter([0.9, 0.15 - 0.1j, 0, 0.03], 1, compressed) + 0.005 * noise[1]

output_path = Path(__file__).parents[3] / "sample_data" / "power-amplifier.csv"
rows = np.column_stack([x.real, x.imag, y.real, y.imag])
np.savetxt(output_path, rows, "%.4f", ",", header="i_in,q_in,i_out,q_out", comments="")
