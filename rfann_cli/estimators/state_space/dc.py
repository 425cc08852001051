"""The `model.dc` key: a part's DC equivalent, as resistors between its ports and ground."""

import re
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, NonNegativeFloat

from rfann_cli.data.table import Array
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import with_unit

SHORT_RESISTANCE, OPEN_RESISTANCE = 1e-6, 1e15  # ohm
MAX_SHUNT_S21, MIN_SERIES_S21 = 0.1, 0.5  # at the lowest frequency
MIN_CONDUCTANCE = 0.02  # of the reference admittance; noise does not pass for this much
MAX_STATIC_BAND_FRACTION, MAX_STATIC_REACTANCE = 1e-3, 0.01
_ALL_PORTS = "all"
_NAMED_RESISTANCES = {"open": OPEN_RESISTANCE, "short": 0.0}
_BRANCH = re.compile(r"(\d+)(?:-(\d+))?")
Pair = tuple[int, int]
"""Two port numbers, or one and 0 for ground."""


def _parse_resistors(setting: Any) -> Any:
    """Return `setting` by branch. A scalar applies to all ports, and a list has one per port."""
    if isinstance(setting, list | tuple):
        setting = dict(enumerate(setting, 1))
    branches = setting if isinstance(setting, dict) else {_ALL_PORTS: setting}
    return {
        str(branch): _NAMED_RESISTANCES.get(str(value).lower(), value)
        for branch, value in branches.items()
    }


Resistance = Annotated[NonNegativeFloat, with_unit("ohm")]
Resistors = Annotated[dict[str, Resistance], BeforeValidator(_parse_resistors)]


def infer_topology(resistors: dict[str, float], lowest_frequency_s: Array) -> dict[str, float]:
    """Decide whether a two-port's single resistance is in series, or a shunt at each port.

    `lowest_frequency_s` is (designs, ports, ports). At a low frequency, a series path transmits
    with a phase lag, and a shunt path hardly transmits.
    """
    is_ambiguous = lowest_frequency_s.shape[1] == 2 and set(resistors) == {_ALL_PORTS}
    if not is_ambiguous or resistors[_ALL_PORTS] == OPEN_RESISTANCE:
        return resistors
    s21 = np.nan_to_num(lowest_frequency_s[:, 1, 0])
    if np.median(abs(s21)) < MAX_SHUNT_S21:
        log.info("S21 is small at the lowest frequency, so `dc` is from each port to ground.")
        return resistors
    if np.median(s21.real) > MIN_SERIES_S21 and np.median(s21.imag) <= 0:
        log.info("S21 is large and lags at the lowest frequency, so `dc` is between the ports.")
        return {"1-2": resistors[_ALL_PORTS]}
    raise SettingError(
        "model.dc",
        "the data does not show whether this is in series or in shunt; write `{1-2: short}` for a "
        "path between the ports, or `[short, short]` for one from each port to ground",
    )


def compute_s_matrix(
    resistors: dict[str, float], port_count: int, reference_impedance: float
) -> Array:
    """Return S = 2 (1 + Z0 Y)^-1 - 1 of the `resistors`, as (ports, ports)."""
    nodes = np.eye(port_count + 1)  # node 0 is ground
    admittance = np.zeros_like(nodes)
    for (first, second), resistance in list_branches(resistors, port_count):
        stamp = np.outer(nodes[first] - nodes[second], nodes[first] - nodes[second])
        admittance += stamp * reference_impedance / resistance
    identity = np.eye(port_count)
    matrix: Array = 2 * np.linalg.inv(identity + admittance[1:, 1:]) - identity
    return matrix


def compute_admittance(s_matrix: Array) -> Array:
    """Return Y in units of the reference admittance. An ideal short gets a finite value."""
    identity = np.eye(s_matrix.shape[-1])
    return np.linalg.solve((1 + 1e-9) * identity + s_matrix, identity - s_matrix)


def is_static(s_matrices: Array, band_fraction: float) -> bool:
    """Return whether S, as (designs, ports, ports), is already what it is at DC.

    `band_fraction` is its frequency over the highest one. A conducting path must be inductive,
    since a blocking capacitor can be large enough to pass for a short.
    """
    if (
        band_fraction > MAX_STATIC_BAND_FRACTION
        or abs(s_matrices.imag).max() > MAX_STATIC_REACTANCE
    ):
        return False
    admittances = np.linalg.eigvals(compute_admittance(s_matrices))
    return bool(np.all(admittances[abs(admittances) > MIN_CONDUCTANCE].imag <= 0))


def list_branches(resistors: dict[str, float], port_count: int) -> list[tuple[Pair, float]]:
    """Return the ends and the resistance of each branch that is not open."""
    return [
        (pair, max(resistance, SHORT_RESISTANCE))
        for branch, resistance in resistors.items()
        for pair in _parse_branch(branch, port_count)
        if resistance < OPEN_RESISTANCE
    ]


def _parse_branch(branch: str, port_count: int) -> list[Pair]:
    """Return the pairs of nodes that `branch` connects, with 0 for ground."""
    if branch == _ALL_PORTS:
        return [(port + 1, 0) for port in range(port_count)]
    match = _BRANCH.fullmatch(branch)
    first, second = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
    if not first or first == second or max(first, second) > port_count:
        raise SettingError(
            "model.dc",
            f"'{branch}' is neither a port from 1 to {port_count}, nor a pair such as '1-2'",
        )
    return [(first, second)]
