"""A Chebyshev band-pass filter: a ladder of series and shunt resonators of finite Q.

The element values g are those of the equal-ripple low-pass prototype, and the band-pass mapping is
p = (j (f / f0 - f0 / f) + 1 / Q) f0 / bandwidth. An even order ends in an ideal transformer.
"""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.sources.components.base import (
    REFERENCE_IMPEDANCE,
    Component,
    Parameter,
    convert_abcd_to_s,
)
from rfann_cli.utils.errors import SettingError

MAX_ORDER = 20


def compute_bandpass_outputs(
    center: Array, bandwidth: Array, ripple: Array, order: Array, q: Array, freq: Array
) -> dict[str, Array]:
    if (order % 1).any() or (order > MAX_ORDER).any():
        raise SettingError(
            "inputs.order", f"must be an integer up to {MAX_ORDER}; set integer: true"
        )
    p = (1j * (freq / center - center / freq) + 1 / q) * center / bandwidth
    beta = -np.log(np.tanh(ripple * np.log(10) / 40))
    gamma, angle_step = np.sinh(beta / (2 * order)), np.pi / (2 * order)

    # The ABCD matrix, normalized to the reference impedance. Past a row's order, g is zero.
    a, b, c, d = (np.full(len(p), entry, complex) for entry in (1, 0, 0, 1))
    g = 2 * np.sin(angle_step) / gamma
    for k in range(1, int(order.max(initial=0)) + 1):
        if k % 2:
            b, d = b + a * g * p, d + c * g * p
        else:
            a, c = a + b * g * p, c + d * g * p
        # g[k] g[k + 1]
        product = 4 * np.sin((2 * k - 1) * angle_step) * np.sin((2 * k + 1) * angle_step)
        product /= gamma**2 + np.sin(2 * k * angle_step) ** 2
        g = np.divide(product, g, out=np.zeros(len(p)), where=k < order)

    turns_ratio = np.where(order % 2, 1, 1 / np.tanh(beta / 4))
    return convert_abcd_to_s(
        a * turns_ratio,
        b / turns_ratio * REFERENCE_IMPEDANCE,
        c * turns_ratio / REFERENCE_IMPEDANCE,
        d / turns_ratio,
    )


FILTER = Component(
    compute_bandpass_outputs,
    {
        "center": Parameter(2.4e9, "Hz"),
        "bandwidth": Parameter(200e6, "Hz"),
        "ripple": Parameter(0.1, "dB"),
        "order": Parameter(3, "", 1),
        "q": Parameter(200, ""),
        "freq": Parameter(2.4e9, "Hz"),
    },
    {},
)
