"""Regenerate the Touchstone files in this directory from a model of two stacked circular coils.

Each half turn is a branch with skin effect, coupled to all others by the mutual inductance of
coaxial rings. Each node has oxide capacitance to a lossy substrate, and capacitance to the same
node of the next turn and of the other winding. Ports 1 and 2 are the upper winding.
"""

from pathlib import Path

import numpy as np
from scipy.constants import epsilon_0, mu_0
from scipy.special import ellipe, ellipk
from scipy.stats import qmc

SPACING, GAP, OXIDE_PERMITTIVITY, CONDUCTIVITY = 3e-6, 3e-6, 3.9 * epsilon_0, 4e7
THICKNESSES, HEIGHTS = np.array([3e-6, 2e-6]), np.array([10e-6, 7e-6])
SUBSTRATE_CONDUCTANCE, SUBSTRATE_CAPACITANCE = 0.1, 1.05e-10  # per metre of trace


def simulate_transformer(diameter: float, width: float, turns: int, freq: np.ndarray) -> np.ndarray:
    """Return S at 50 ohm, as (frequencies, 4, 4), for an inner `diameter` in metres."""
    s, count = 2j * np.pi * freq[:, None, None], 2 * turns
    layers, positions = np.divmod(np.arange(2 * count), count)
    radii = (diameter + width) / 2 + positions // 2 * (width + SPACING)
    lengths, thicknesses = np.pi * radii, THICKNESSES[layers]
    # A trace's distance from itself is its geometric mean distance.
    axial = np.hypot(GAP * (layers[:, None] != layers), 0.2235 * (width + THICKNESSES.mean()))
    product = np.outer(radii, radii)
    m = 4 * product / ((radii[:, None] + radii) ** 2 + axial**2)
    inductance = mu_0 * np.sqrt(product / m) * ((2 - m) * ellipk(m) - 2 * ellipe(m)) / 4
    inductance += np.diag(1e-7 * lengths)  # what opposite halves of a turn do not share
    skin = np.sqrt(1 + s * mu_0 * CONDUCTIVITY * (width * thicknesses / (width + thicknesses)) ** 2)
    impedance = s * inductance + np.diag(lengths / (CONDUCTIVITY * width * thicknesses)) * skin

    nodes = np.eye(2 * count + 2)
    starts = np.arange(2 * count) + layers
    incidence = nodes[starts] - nodes[starts + 1]
    admittance = incidence.T @ np.linalg.inv(impedance) @ incidence
    oxide = OXIDE_PERMITTIVITY * (width / HEIGHTS[layers] + 1)
    for index, length in enumerate(lengths):
        substrate = SUBSTRATE_CONDUCTANCE + s * SUBSTRATE_CAPACITANCE
        shunt = s * oxide[index] * substrate / (s * oxide[index] + substrate)
        for node in (starts[index], starts[index] + 1):
            stamps = [(shunt, nodes[node])]
            if positions[index] + 2 < count:
                lateral = OXIDE_PERMITTIVITY * thicknesses[index] / SPACING
                stamps.append((s * lateral, nodes[node] - nodes[node + 2]))
            if not layers[index]:
                vertical = OXIDE_PERMITTIVITY * width / GAP
                stamps.append((s * vertical, nodes[node] - nodes[node + count + 1]))
            admittance += sum(y * length / 2 * np.outer(ends, ends) for y, ends in stamps)
    ports = nodes[[0, count, count + 1, -1]]
    return 2 * ports @ np.linalg.inv(50 * admittance + ports.T @ ports) @ ports.T - np.eye(4)


if __name__ == "__main__":
    freq = np.array([0, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20]) * 1e9
    for index, point in enumerate(qmc.LatinHypercube(2, rng=0).random(36)):
        diameter, width = np.round([60, 4] + point * [120, 8], 1)
        turns = 1 + index % 3
        matrices = simulate_transformer(diameter * 1e-6, width * 1e-6, turns, freq)
        lines = ["# GHz S RI R 50"]
        for frequency, matrix in zip(freq, np.ascontiguousarray(matrices), strict=True):
            rows = (" ".join(f"{x:.7g}" for x in row.view(float).round(9)) for row in matrix)
            lines.append(f"{frequency / 1e9:g} " + "\n".join(rows))
        path = Path(__file__).with_name(f"d{diameter:g}_w{width:g}_n{turns}.s4p")
        path.write_text("\n".join(lines) + "\n")
