"""Open-short de-embedding of on-wafer measurements."""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.rf.conversions import convert_parameters, matrices_to_state, state_to_matrices


def deembed_open_short(
    s: Array, s_open: Array | None, s_short: Array | None, reference: float
) -> Array:
    """Return `s` without the shunt admittance of the open and the series impedance of the short.

        Z_device = (Y - Y_open)^-1 - (Y_short - Y_open)^-1

    A dummy that is None is omitted. The equation is applied to the port voltages V and currents I,
    as I' = I - Y_open V and V' = V - (Y_short - Y_open)^-1 I'. Unlike scikit-rf's `OpenShort`, this
    needs no Y or Z matrix of the device, and so is exact for a through or a series element.

    All arrays are (frequencies, ports, ports) S-parameters at the real impedance `reference`, for
    which all wave definitions agree. The result is NaN at a frequency where it does not exist.
    """
    y_open = np.zeros_like(s) if s_open is None else convert_parameters(s_open, "S", "Y", reference)
    voltage, current = matrices_to_state(s, "S", reference)
    current = current - y_open @ voltage
    if s_short is not None:
        short_voltage, short_current = matrices_to_state(s_short, "S", reference)
        z_series = state_to_matrices((short_voltage, short_current - y_open @ short_voltage), "Z")
        voltage = voltage - z_series @ current
    return state_to_matrices((voltage, current), "S", reference)
