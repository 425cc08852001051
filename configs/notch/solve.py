"""An open stub on a 50-ohm microstrip line, in openEMS. Lengths are in mm.

Usage: solve.py STUB_LENGTH STUB_WIDTH FREQ...; writes notch.csv.
"""

import sys
from pathlib import Path

try:
    import numpy as np

    # openEMS 0.0.35 uses aliases that NumPy has since removed.
    vars(np).update(float=float, int=int, complex=complex)
    from CSXCAD import ContinuousStructure
    from openEMS import openEMS
except ImportError:
    sys.exit("openEMS is not installed (Debian: sudo apt-get install openems python3-openems)")

SUBSTRATE_HEIGHT, PERMITTIVITY, LINE_WIDTH = 0.8, 3.66, 1.6
FEED_LENGTH, AIR_MARGIN = 8.0, 6.0

stub_length, stub_width, *freq = map(float, sys.argv[1:])
# The line runs along x, and the stub along y from the line's edge.
line_edge, stub_end, stub_edge = LINE_WIDTH / 2, LINE_WIDTH / 2 + stub_length, stub_width / 2
x_max, y_max = FEED_LENGTH + AIR_MARGIN, stub_end + AIR_MARGIN


def build_mesh_lines(start, *segments):
    """Return the coordinates from `start` through `segments`, each a (stop, cell count) pair.

    Cell counts are the same for every design, so that results vary smoothly with the geometry.
    """
    lines = [start]
    for stop, cell_count in segments:
        lines += list(np.linspace(lines[-1], stop, cell_count + 1)[1:])
    return lines


# A fixed number of time steps: the default energy criterion depends on the machine's speed.
solver = openEMS(NrTS=4000, EndCriteria=0)
solver.SetGaussExcite(5e9, 5e9)
solver.SetBoundaryCond(["MUR", "MUR", "MUR", "MUR", "PEC", "MUR"])
structure = ContinuousStructure()
solver.SetCSX(structure)

grid = structure.GetGrid()
grid.SetDeltaUnit(1e-3)
positive_x = build_mesh_lines(0, (stub_edge, 2), (stub_edge + 0.4, 1), (FEED_LENGTH, 8), (x_max, 4))
grid.SetLines("x", sorted({*positive_x, *(-x for x in positive_x)}))
line_segments = [(-line_edge - 0.4, 5), (-line_edge, 1), (line_edge, 4), (line_edge + 0.4, 1)]
stub_segments = [(stub_end - 0.4, 12), (stub_end + 0.4, 2), (y_max, 5)]
grid.SetLines("y", build_mesh_lines(-AIR_MARGIN, *line_segments, *stub_segments))
grid.SetLines("z", build_mesh_lines(0, (1.5 * SUBSTRATE_HEIGHT, 3), (2.5, 2), (AIR_MARGIN + 1, 3)))

substrate = structure.AddMaterial("substrate", epsilon=PERMITTIVITY)
substrate.AddBox([-x_max, -AIR_MARGIN, 0], [x_max, y_max, SUBSTRATE_HEIGHT])
copper = structure.AddMetal("copper")
metal_z = grid.GetLine("z", 2)
copper.AddBox([-FEED_LENGTH, -line_edge, metal_z], [FEED_LENGTH, line_edge, metal_z], priority=10)
copper.AddBox([-stub_edge, line_edge, metal_z], [stub_edge, stub_end, metal_z], priority=10)
port1, port2 = (
    solver.AddLumpedPort(
        number, 50, [x, -line_edge, 0], [x, line_edge, metal_z], "z", excitation, priority=5
    )
    for number, x, excitation in ((1, -FEED_LENGTH, 1), (2, FEED_LENGTH, 0))
)

output_path, field_directory = Path("notch.csv").resolve(), str(Path("fields").resolve())
solver.Run(field_directory, numThreads=1)
for port in (port1, port2):
    port.CalcPort(field_directory, np.array(freq))
s11, s21 = port1.uf_ref / port1.uf_inc, port2.uf_ref / port1.uf_inc
rows = np.column_stack([freq, s11.real, s11.imag, s21.real, s21.imag])
np.savetxt(output_path, rows, "%.7g", ",", header="freq,S11_re,S11_im,S21_re,S21_im", comments="")
