"""Changing the reference impedance of network parameters."""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.rf import conversions
from rfann_cli.rf.conversions import WaveDefinition


def renormalize_s_parameters(
    s: Array, impedances: Array, reference: float, waves: WaveDefinition
) -> Array:
    """Return `s` referred to the real impedance `reference` at every port.

    S' = (V - R I) (V + R I)^-1, where R is `reference`, and the port voltages V and currents I
    follow from `s` by the wave definition `waves`. With Z the diagonal matrix of `impedances`:

        travelling:  V = Z^(1/2) (1 + S)              I = Z^(-1/2) (1 - S)
        power:       V = Re(Z)^(-1/2) (Z* + Z S)      I = Re(Z)^(-1/2) (1 - S)
        pseudo:      V = |Z| Re(Z)^(-1/2) (1 + S)     I = |Z| Re(Z)^(-1/2) Z^-1 (1 - S)

    The definitions agree for real impedances. `s` and the result are (frequencies, ports, ports);
    `impedances` broadcasts to (frequencies, ports).
    """
    state = conversions.matrices_to_state(s, "S", impedances, waves)
    return conversions.state_to_matrices(state, "S", reference)


def convert_normalized_to_s(
    matrices: Array, kind: str, resistances: Array, reference: float
) -> Array:
    """Return the S-parameters at `reference` of normalized Y, Z, H or G parameters.

    `matrices` relates v = V / sqrt(R) and i = I sqrt(R), as in Touchstone 1, where R is each port's
    entry of `resistances`. `matrices` and the result are (frequencies, ports, ports);
    `resistances` is (ports,) or (1,).
    """
    voltage, current = conversions.matrices_to_state(matrices, kind)
    scale = np.sqrt(resistances)[:, None]
    return conversions.state_to_matrices((voltage * scale, current / scale), "S", reference)
