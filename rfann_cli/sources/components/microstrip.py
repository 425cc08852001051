"""A uniform microstrip line with a thin, smooth conductor.

Impedance, effective permittivity, their dispersion and the current-distribution factor of the
conductor loss are Hammerstad and Jensen's closed forms. They are written in the filling factor q,
with effective permittivity 1 + q (er - 1), which keeps them finite in air.
"""

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.sources.components.base import (
    EPSILON_0,
    MU_0,
    Component,
    Parameter,
    convert_abcd_to_s,
)

_FREE_SPACE_IMPEDANCE = (MU_0 / EPSILON_0) ** 0.5
_SPEED_OF_LIGHT = (MU_0 * EPSILON_0) ** -0.5


def compute_microstrip_outputs(
    width: Array,
    height: Array,
    length: Array,
    er: Array,
    loss_tangent: Array,
    conductivity: Array,
    freq: Array,
) -> dict[str, Array]:
    static_filling = _compute_filling_factor(width / height, er)
    static_permittivity = 1 + static_filling * (er - 1)
    static_impedance = _compute_air_impedance(width / height) / np.sqrt(static_permittivity)

    dispersion_factor = np.pi**2 / 12 * (er - 1) / static_permittivity
    dispersion_factor *= np.sqrt(2 * np.pi * static_impedance / _FREE_SPACE_IMPEDANCE)
    dispersion = dispersion_factor * (2 * MU_0 * height * freq / static_impedance) ** 2
    filling = 1 - (1 - static_filling) / (1 + dispersion)
    permittivity = 1 + filling * (er - 1)
    impedance = static_impedance * np.sqrt(static_permittivity / permittivity)
    impedance *= filling / static_filling

    omega = 2 * np.pi * freq
    surface_resistance = np.sqrt(np.pi * freq * MU_0 / conductivity)
    resistance = (
        2 * surface_resistance / width * np.exp(-1.2 * (impedance / _FREE_SPACE_IMPEDANCE) ** 0.7)
    )
    inductance = impedance * np.sqrt(permittivity) / _SPEED_OF_LIGHT
    capacitance = inductance / impedance**2
    conductance = omega * capacitance * loss_tangent * filling * er / permittivity

    series_impedance = (resistance + 1j * omega * inductance) * length
    shunt_admittance = (conductance + 1j * omega * capacitance) * length
    electrical_length = np.sqrt(-series_impedance * shunt_admittance)
    cosine, sinc = np.cos(electrical_length), np.sinc(electrical_length / np.pi)
    return {
        **convert_abcd_to_s(cosine, series_impedance * sinc, shunt_admittance * sinc, cosine),
        "R": resistance,
        "L": inductance,
        "G": conductance,
        "C": capacitance,
    }


def _compute_air_impedance(u: Array) -> Array:
    """Return the characteristic impedance without a dielectric, where u = width / height."""
    shape_factor = 6 + (2 * np.pi - 6) * np.exp(-((30.666 / u) ** 0.7528))
    return (
        _FREE_SPACE_IMPEDANCE / (2 * np.pi) * np.log(shape_factor / u + np.sqrt(1 + (2 / u) ** 2))
    )


def _compute_filling_factor(u: Array, er: Array) -> Array:
    """Return the quasi-static filling factor q, where u = width / height."""
    a = 1 + np.log((u**4 + (u / 52) ** 2) / (u**4 + 0.432)) / 49 + np.log1p((u / 18.1) ** 3) / 18.7
    b = 0.564 * ((er - 0.9) / (er + 3)) ** 0.053
    return (1 + (1 + 10 / u) ** (-a * b)) / 2


MICROSTRIP = Component(
    compute_microstrip_outputs,
    {
        "width": Parameter(1.1e-3, "m"),
        "height": Parameter(0.508e-3, "m"),
        "length": Parameter(10e-3, "m", 0),
        "er": Parameter(3.66, "", 1),
        "loss_tangent": Parameter(0.004, "", 0),
        "conductivity": Parameter(5.8e7, "S/m"),
        "freq": Parameter(5e9, "Hz", 0),
    },
    {"R": "ohm/m", "L": "H/m", "G": "S/m", "C": "F/m"},
)
