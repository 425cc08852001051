"""Fields on a 40 mm square plane, normalised to their peaks. `x` and `y` are in metres."""

import numpy as np
from scipy.special import j1

SCAN_HEIGHT = 2e-3
# x in mm, y in mm, relative charge
CHARGES = [(8, 9, 1.0), (30, 12, -0.7), (17, 27, 0.8), (33, 33, 0.5), (6, 31, -0.4)]


def compute_board_field(x, y):
    """Return the normal field at SCAN_HEIGHT above the point charges in CHARGES."""
    field = 0
    for x_mm, y_mm, charge in CHARGES:
        relative_distance = np.hypot(x - x_mm * 1e-3, y - y_mm * 1e-3) / SCAN_HEIGHT
        field = field + charge / np.hypot(1, relative_distance) ** 3
    return {"e": field}


def compute_focal_field(x, y):
    """Return the Airy pattern 2 J1(r) / r in the focal plane of a circular lens."""
    radius = np.hypot(x - 15e-3, y - 22e-3) / 1.2e-3 + 1e-9
    return {"e": 2 * j1(radius) / radius}
