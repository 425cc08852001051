"""The paths that conduct at DC, from S at the lowest frequency."""

import itertools

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.dc import MIN_CONDUCTANCE, compute_admittance

# In units of the reference admittance. The first finds the windings even in noisy data, and the
# second adds the leaks between them.
CONDUCTANCE_THRESHOLDS = MIN_CONDUCTANCE, 1e-5
MAX_OPEN_OVERLAP = 0.15  # of a branch's incidence vector with the open circuits


def find_branches(s_matrix: Array) -> tuple[tuple[int, int], ...]:
    """Return a forest of conducting paths, as pairs of port numbers with 0 for ground.

    G - B is positive for a resistor or an inductor, and not for an open circuit or a capacitor.
    Its other eigenvectors are therefore the voltage patterns that draw no direct current. Kruskal's
    algorithm takes the strongest paths across which those patterns have no voltage.
    """
    admittance = compute_admittance(s_matrix)
    conductances, patterns = np.linalg.eigh(admittance.real - admittance.imag)
    grounded = np.vstack([-admittance.sum(axis=0), admittance])
    patterns = np.pad(patterns, [(1, 0), (0, 0)])
    trees, branches = np.arange(len(patterns)), []
    pairs = sorted(
        itertools.combinations(range(len(trees)), 2),
        key=lambda pair: -abs(grounded[pair[0], pair[1] - 1]),
    )
    for threshold in CONDUCTANCE_THRESHOLDS:
        open_patterns = patterns[:, conductances < threshold]
        for minus, plus in pairs:
            overlap = np.linalg.norm(open_patterns[plus] - open_patterns[minus])
            if trees[plus] != trees[minus] and overlap < MAX_OPEN_OVERLAP:
                trees[trees == trees[plus]] = trees[minus]
                branches.append((plus, minus))
    return tuple(sorted(branches))


def label_conductors(port_count: int, branches: tuple[tuple[int, int], ...]) -> Array:
    """Return an index for each port, which is equal for ports that `branches` join."""
    labels = np.arange(port_count + 1)
    for plus, minus in branches:
        if minus:
            labels[labels == labels[plus]] = labels[minus]
    return np.unique(labels[1:], return_inverse=True)[1]
