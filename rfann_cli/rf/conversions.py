"""Conversions between S, Y, Z, H and G parameters, on complex (rows, ports, ports) arrays.

Each conversion goes through a port state: the voltages V and inward currents I of as many
independent excitations as there are ports, with a row per port and a column per excitation.

    Z = V I^-1,    Y = I V^-1,    S = b a^-1

No conversion passes through a matrix that may not exist, such as Z of a series element. A row whose
result does not exist is NaN.
"""

from collections.abc import Collection
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.rf.ports import find_entries

PortState = tuple[Array, Array]
"""V and I, each (rows, ports, excitations)."""
WaveDefinition = Literal["travelling", "power", "pseudo"]
"""The incident and reflected waves at a port of reference impedance z. All agree if z is real.

    travelling:  a = (V + z I) / (2 sqrt(z))           b = (V - z I) / (2 sqrt(z))
    power:       a = (V + z I) / (2 sqrt(Re z))        b = (V - conj(z) I) / (2 sqrt(Re z))
    pseudo:      a = (V + z I) sqrt(Re z) / (2 |z|)    b = (V - z I) sqrt(Re z) / (2 |z|)
"""
UNITS = {"S": "", "Y": "S", "Z": "ohm"}


def count_ports(names: Collection[str], kind: str = "S") -> int:
    """Return the highest port number among the entries of the matrix `kind` in `names`."""
    return 1 + max(map(max, find_entries(names, kind).values()), default=-1)


def is_full_matrix(names: Collection[str], kind: str = "S") -> bool:
    """Return whether the column `names` hold every entry of the matrix `kind`."""
    return len(find_entries(names, kind)) == count_ports(names, kind) ** 2 > 0


def matrices_to_state(
    matrices: Array,
    kind: str,
    impedance: Array | float = 50.0,
    waves: WaveDefinition = "travelling",
) -> PortState:
    """Return V and I for a unit excitation of each port of `matrices`, the parameters `kind`.

    For S, the excitation is a = 1, and `impedance` is the reference z in ohm: a scalar, (ports,)
    or (rows, ports). Travelling waves give V = sqrt(z) (1 + S) and I = (1 - S) / sqrt(z).
    """
    identity = np.eye(matrices.shape[-1])
    if kind != "S":
        is_current_driven = _find_current_driven_ports(kind, len(identity))
        voltage = np.where(is_current_driven, matrices, identity)
        return voltage, np.where(is_current_driven, identity, matrices)
    z = np.asarray(impedance, complex)[..., None]
    with np.errstate(all="ignore"):
        if waves == "power":
            root = np.sqrt(z.real)
            return (z.conj() * identity + z * matrices) / root, (identity - matrices) / root
        root = np.sqrt(z) if waves == "travelling" else np.abs(z) / np.sqrt(z.real)
        return root * (identity + matrices), root / z * (identity - matrices)


def state_to_matrices(state: PortState, kind: str, reference: Array | float = 50.0) -> Array:
    """Return the parameters `kind` of a port `state`, as (rows, ports, ports).

    S = (V / sqrt(R) - I sqrt(R)) (V / sqrt(R) + I sqrt(R))^-1, where R is the real `reference`
    impedance in ohm: a scalar, or one value per port.
    """
    voltage, current = state
    if kind != "S":
        is_current_driven = _find_current_driven_ports(kind, voltage.shape[-1])
        excitation = np.where(is_current_driven, current, voltage)
        return _divide_right(np.where(is_current_driven, voltage, current), excitation)
    root = np.sqrt(np.expand_dims(reference, -1))
    with np.errstate(all="ignore"):
        return _divide_right(voltage / root - current * root, voltage / root + current * root)


def convert_parameters(matrices: Array, kind: str, to: str, reference: float) -> Array:
    """Convert `matrices` from the parameters `kind` to `to`. S refers to `reference`, in ohm."""
    if kind == to:
        return matrices
    return state_to_matrices(matrices_to_state(matrices, kind, reference), to, reference)


def renormalize_reflection(reflection: Array, old_reference: float, new_reference: float) -> Array:
    """Return (reflection - r) / (1 - r reflection), where r = (new - old) / (new + old)."""
    r = (new_reference - old_reference) / (new_reference + old_reference)
    return (reflection - r) / (1 - r * reflection)


def pair_to_complex(first: Array, second: Array, form: str) -> Array:
    """Return complex numbers from pairs in a Touchstone `form`, with angles in degrees.

    'ri' is real and imaginary part, 'db' is 20 log10 magnitude and angle, and any other form is
    magnitude and angle.
    """
    with np.errstate(all="ignore"):
        if form == "ri":
            return first + 1j * second
        return (10 ** (first / 20) if form == "db" else first) * np.exp(1j * np.radians(second))


def _find_current_driven_ports(kind: str, port_count: int) -> Array:
    """Return a (ports, 1) mask of the ports whose current is an independent variable of `kind`."""
    masks = {
        "Z": [True] * port_count,
        "Y": [False] * port_count,
        "H": [True, False],
        "G": [False, True],
    }
    return np.array(masks[kind], bool)[:, None]


def _divide_right(numerator: Array, denominator: Array) -> Array:
    """Return `numerator @ inv(denominator)`, with NaN in the rows where that is singular."""
    with np.errstate(all="ignore"):
        is_invertible = np.isfinite(np.linalg.slogdet(denominator)[1])[:, None, None]
        invertible = np.where(is_invertible, denominator, np.eye(denominator.shape[-1]))
        quotient = np.linalg.solve(invertible.mT, numerator.mT).mT
    return np.where(is_invertible, quotient, complex(np.nan, np.nan))
