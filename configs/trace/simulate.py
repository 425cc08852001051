"""A microstrip on 0.2 mm of a low-loss laminate, between pads of 60 fF, in closed form."""

import numpy as np
import skrf
from scipy.constants import speed_of_light
from skrf.media import DefinedGammaZ0, MLine

HEIGHT, PERMITTIVITY, LOSS_TANGENT = 0.2e-3, 3.7, 0.008
COPPER_THICKNESS, COPPER_RESISTIVITY = 35e-6, 1.7e-8


def simulate(length: float, width: float, freq: np.ndarray) -> dict[str, np.ndarray]:
    frequency, s = skrf.Frequency.from_f(freq, unit="Hz"), 2j * np.pi * freq
    static = MLine(frequency, w=width, h=HEIGHT, ep_r=PERMITTIVITY, tand=0, disp="none")
    impedance, slowness = static.zl_eff.real, np.sqrt(static.ep_reff.real) / speed_of_light
    # The skin effect has its internal inductance, and the laminate its dispersion, so it is causal.
    skin = np.sqrt(COPPER_THICKNESS**-2 + s * 4e-7 * np.pi / COPPER_RESISTIVITY)
    z = s * slowness * impedance + COPPER_RESISTIVITY * skin / width
    y = s * slowness / impedance * (s / (2e9 * np.pi)) ** (-2 / np.pi * LOSS_TANGENT)
    line = DefinedGammaZ0(frequency, z0_port=50, z0=np.sqrt(z / y), gamma=np.sqrt(z * y))
    pad = line.shunt_capacitor(60e-15)
    return {"S": (pad ** line.line(length, "m") ** pad).s}
