"""Mixed-mode network parameters, with the modes in any order, as Touchstone 2 defines them.

For a pair of ports (p, n), each with the reference impedance Z:

    differential:  V_d = V_p - V_n          I_d = (I_p - I_n) / 2      Z_d = 2 Z
    common:        V_c = (V_p + V_n) / 2    I_c = I_p + I_n            Z_c = Z / 2

scikit-rf's `Network.gmm2se` needs one fixed order of modes, and S-parameters as its input.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.rf import conversions
from rfann_cli.rf.conversions import PortState

_VOLTAGE_WEIGHTS = {"D": (1, -1), "C": (0.5, 0.5), "S": (1,)}
_IMPEDANCE_RATIOS = {"D": 2, "C": 0.5, "S": 1}


class Mode(NamedTuple):
    """One row and column of a mixed-mode matrix."""

    kind: str
    """D (differential), C (common) or S (single-ended)."""
    ports: tuple[int, ...]
    """The zero-based indices of the positive and the negative port, or of the single port."""


def compute_mode_impedances(port_impedances: Array, modes: Sequence[Mode]) -> Array:
    """Return the (..., modes) reference impedances for (..., ports) `port_impedances`.

    Raises ValueError if the two ports of a pair have different impedances.
    """
    positive = port_impedances[..., [mode.ports[0] for mode in modes]]
    negative = port_impedances[..., [mode.ports[-1] for mode in modes]]
    if (positive != negative).any():
        raise ValueError("a mixed-mode pair needs equal reference impedances")
    return positive * _get_impedance_ratios(modes)


def compute_single_ended_s(mode_state: PortState, modes: Sequence[Mode], reference: float) -> Array:
    """Return the (frequencies, ports, ports) S-parameters at the real impedance `reference`.

    `mode_state` holds the modal voltages V_m = T V and currents I_m = T^-T I, each of shape
    (frequencies, modes, excitations). Row k of T holds the voltage weights of `modes[k]`.
    """
    transform = np.zeros((len(modes), len(modes)))
    for row, mode in enumerate(modes):
        transform[row, list(mode.ports)] = _VOLTAGE_WEIGHTS[mode.kind]
    voltage, current = mode_state
    port_state = np.linalg.inv(transform) @ voltage, transform.T @ current
    return conversions.state_to_matrices(port_state, "S", reference)


def compute_mixed_mode_s(mode_state: PortState, modes: Sequence[Mode], reference: float) -> Array:
    """Return the (frequencies, modes, modes) S-parameters for ports of real impedance `reference`.

    `mode_state` is as for `compute_single_ended_s`.
    """
    return conversions.state_to_matrices(mode_state, "S", reference * _get_impedance_ratios(modes))


def _get_impedance_ratios(modes: Sequence[Mode]) -> Array:
    return np.array([_IMPEDANCE_RATIOS[mode.kind] for mode in modes])
