"""A microstrip with a thick conductor, by finite elements on its cross-section (scikit-fem).

Run as a script, this writes sample_data/thick-strip*.csv.
"""

from pathlib import Path

import numpy as np
from scipy.stats.qmc import Sobol
from skfem import Basis, BilinearForm, ElementQuad2, MeshQuad, condense, solve
from skfem.helpers import dot, grad

IMPEDANCE_OF_FREE_SPACE = 376.730313
WALL_DISTANCE = 300  # in substrate heights


def build_graded_axis(start: float, end: float, min_step: float, cell_count: int) -> np.ndarray:
    """Return points from `start` to `end`, whose spacing grows geometrically from `start`."""
    offsets = np.geomspace(min_step, abs(end - start) + min_step, cell_count + 1) - min_step
    return start + np.sign(end - start) * offsets


def solve_line(w: float, h: float, t: float, er: float) -> tuple[float, float]:
    """Return the characteristic impedance and the effective permittivity.

    `w` and `t` are the strip's width and thickness; `h` and `er` the substrate's height and
    relative permittivity. The mesh covers half of the cross-section, in units of `h`.
    """
    edge, top, min_step = w / h / 2, 1 + t / h, t / h / 50
    xs = np.r_[
        build_graded_axis(edge, 0, min_step, 8),
        build_graded_axis(edge, WALL_DISTANCE, min_step, 14),
    ]
    ys = np.r_[
        build_graded_axis(1, 0, min_step, 8),
        np.linspace(1, top, 5),
        build_graded_axis(top, WALL_DISTANCE, min_step, 14),
    ]
    mesh = MeshQuad.init_tensor(np.unique(xs.round(9)), np.unique(ys.round(9)))
    basis = Basis(mesh, ElementQuad2())
    x, y = basis.doflocs
    on_strip = (x < edge + 1e-8) & (y > 1 - 1e-8) & (y < top + 1e-8)
    dirichlet_dofs = np.flatnonzero(on_strip | (y < 1e-8))

    def compute_capacitance(permittivity: float) -> float:
        form = BilinearForm(
            lambda u, v, point: np.where(point.x[1] < 1, permittivity, 1) * dot(grad(u), grad(v))
        )
        matrix = form.assemble(basis)
        voltage = solve(*condense(matrix, x=on_strip * 1.0, D=dirichlet_dofs))
        return 2 * voltage @ matrix @ voltage

    capacitance, air_capacitance = compute_capacitance(er), compute_capacitance(1)
    impedance = IMPEDANCE_OF_FREE_SPACE / np.sqrt(capacitance * air_capacitance)
    return impedance, capacitance / air_capacitance


def write_results(name: str, designs: np.ndarray) -> None:
    """Solve `designs`, rows of (w, h, t, er) with lengths in um, into sample_data/NAME.csv."""
    rows = [(*design, *solve_line(*design)) for design in designs.round(2)]
    output_path = Path(__file__).parents[3] / "sample_data" / f"{name}.csv"
    header = "w [um],h [um],t [um],er,z0 [ohm],eps_eff"
    np.savetxt(output_path, rows, "%.7g", ",", header=header, comments="")


if __name__ == "__main__":
    lower, upper = np.array([100, 200, 5, 2.2]), np.array([1500, 800, 70, 10.2])
    designs = lower + (upper - lower) * Sobol(4, rng=0).random(256)
    write_results("thick-strip", designs[:30])
    write_results("thick-strip-more", designs[30:180])
    write_results("thick-strip-test", designs[180:])
    # Outside the training range, to measure extrapolation.
    lower, upper = np.array([1500, 200, 5, 10.2]), np.array([2500, 800, 70, 13])
    write_results("thick-strip-beyond", lower + (upper - lower) * Sobol(4, rng=1).random(32))
