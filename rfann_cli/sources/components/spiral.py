"""A square spiral inductor on silicon.

The inductance is the current-sheet expression of Mohan, Hershenson, Boyd and Lee. It sits in Yue
and Wong's pi circuit: skin resistance in series, the underpass's capacitance across, and at each
end the oxide's capacitance leading to a lossy substrate.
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
from rfann_cli.utils.errors import SettingError

CONDUCTIVITY = 3.3e7  # S/m, aluminium
OXIDE_PERMITTIVITY = 3.9 * EPSILON_0
UNDERPASS_GAP = 1.3e-6  # m
SUBSTRATE_CAPACITANCE = 1.6e-6  # F/m^2
SUBSTRATE_CONDUCTANCE = 4e4  # S/m^2


def compute_spiral_outputs(
    turns: Array,
    diameter: Array,
    width: Array,
    spacing: Array,
    thickness: Array,
    oxide: Array,
    freq: Array,
) -> dict[str, Array]:
    inner_diameter = diameter - 2 * turns * width - 2 * (turns - 1) * spacing
    if (inner_diameter <= 0).any():
        raise SettingError(
            "inputs.diameter", "the turns do not fit; raise it, or lower turns, width or spacing"
        )
    mean_diameter = (diameter + inner_diameter) / 2
    fill_ratio = (diameter - inner_diameter) / (diameter + inner_diameter)
    inductance = 1.27 * MU_0 * turns**2 * mean_diameter / 2
    inductance *= np.log(2.07 / fill_ratio) + 0.18 * fill_ratio + 0.13 * fill_ratio**2

    trace_length = 4 * turns * mean_diameter
    skin_depth = 1 / np.sqrt(np.pi * freq * MU_0 * CONDUCTIVITY)
    resistance = trace_length / (
        CONDUCTIVITY * width * skin_depth * -np.expm1(-thickness / skin_depth)
    )

    s = 2j * np.pi * freq
    underpass_capacitance = turns * width**2 * OXIDE_PERMITTIVITY / UNDERPASS_GAP
    series_impedance = 1 / (1 / (resistance + s * inductance) + s * underpass_capacitance)
    specific_impedance = oxide / (s * OXIDE_PERMITTIVITY)
    specific_impedance += 1 / (SUBSTRATE_CONDUCTANCE + s * SUBSTRATE_CAPACITANCE)
    shunt_admittance = trace_length * width / 2 / specific_impedance

    abcd_diagonal = 1 + series_impedance * shunt_admittance
    # L and Q are those of 1 / Y11, with port 2 shorted.
    input_impedance = series_impedance / abcd_diagonal
    return {
        **convert_abcd_to_s(
            abcd_diagonal, series_impedance, shunt_admittance * (1 + abcd_diagonal), abcd_diagonal
        ),
        "L": input_impedance.imag / s.imag,
        "Q": input_impedance.imag / input_impedance.real,
    }


SPIRAL = Component(
    compute_spiral_outputs,
    {
        "turns": Parameter(3.5, "", 1),
        "diameter": Parameter(250e-6, "m"),
        "width": Parameter(10e-6, "m"),
        "spacing": Parameter(3e-6, "m"),
        "thickness": Parameter(2e-6, "m"),
        "oxide": Parameter(5e-6, "m"),
        "freq": Parameter(2.4e9, "Hz"),
    },
    {"L": "H"},
)
