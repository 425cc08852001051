"""A GaAs MESFET in common source, from its geometry and doping.

The gate depletes a fraction u = sqrt((Vbi - v) / Vp) of the channel, where Vp = q N a^2 / (2 eps).
The saturated current is that of a gradual channel with the velocity law v = mu E / (1 + mu E / vs).
It is reached along the knee of Curtice's model, tanh(alpha vds) (1 + lambda vds), whose conductance
at vds = 0 is that of the open channel and its access resistances. Each end of the gate holds the
charge of its half of the depletion layer. S is the linearisation of these currents and charges,
with a transit delay, behind the gate metal's resistance and the bond wires. The gate never
conducts.
"""

import math
from collections.abc import Callable

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.sources.components.base import EPSILON_0, REFERENCE_IMPEDANCE, Component, Parameter

ELEMENTARY_CHARGE = 1.602176634e-19
PERMITTIVITY = 12.9 * EPSILON_0
MOBILITY = 0.3  # m^2/(V s)
SATURATION_VELOCITY = 1e5  # m/s
BUILT_IN_VOLTAGE = 0.8  # V
CHANNEL_LENGTH_MODULATION = 0.03  # 1/V
ACCESS_LENGTH = 6e-6  # m of open channel, source and drain sides and their contacts together
GATE_SHEET_RESISTANCE = 0.01  # ohm per square, over the fingers
DRAIN_CAPACITANCE = 0.2e-9  # F/m
BOND_WIRE_INDUCTANCE = 0.1e-9  # H
PINCH_OFF_SMOOTHING = 0.08  # of Vp
FORWARD_SMOOTHING = 0.1  # V

_VOLTAGE_STEP = 1e-5  # V
_NEWTON_ITERATION_COUNT = 5


def compute_mesfet_outputs(
    length: Array,
    width: Array,
    thickness: Array,
    doping: Array,
    vgs: Array,
    vds: Array,
    freq: Array,
) -> dict[str, Array]:
    pinch_off_voltage = ELEMENTARY_CHARGE * doping * thickness**2 / (2 * PERMITTIVITY)
    channel_charge = ELEMENTARY_CHARGE * doping * thickness * width
    drift = MOBILITY * pinch_off_voltage / (SATURATION_VELOCITY * length)
    max_saturation = _compute_saturation_fraction(np.ones(1), drift)
    knee_voltage = max_saturation * SATURATION_VELOCITY * (length + ACCESS_LENGTH) / MOBILITY

    def compute_current(vgs: Array, vds: Array) -> Array:
        turn_on = np.tanh(vds / knee_voltage)
        # The end at the lower potential acts as the source, so the device is symmetric.
        control_voltage = vgs - vds * (1 - turn_on) / 2
        opening = _compute_channel_opening(control_voltage, pinch_off_voltage)
        saturation_current = (
            channel_charge * SATURATION_VELOCITY * _compute_saturation_fraction(opening, drift)
        )
        return saturation_current * turn_on * (1 + CHANNEL_LENGTH_MODULATION * vds * turn_on)

    def compute_charge(voltage: Array) -> Array:
        opening = _compute_channel_opening(voltage, pinch_off_voltage)
        zero_bias_opening = _compute_channel_opening(np.zeros(1), pinch_off_voltage)
        fringe_charge = math.pi / 2 * PERMITTIVITY * width * voltage
        return channel_charge * length * (opening - zero_bias_opening) / 2 + fringe_charge

    vgd = vgs - vds
    gm = _compute_derivative(lambda voltage: compute_current(voltage, vds), vgs)
    gds = _compute_derivative(lambda voltage: compute_current(vgs, voltage), vds)
    cgs, cgd = _compute_derivative(compute_charge, vgs), _compute_derivative(compute_charge, vgd)

    s = 2j * np.pi * freq
    delayed_gm = gm * np.exp(-s * length / (3 * SATURATION_VELOCITY))
    y11, y12, y21 = s * (cgs + cgd), -s * cgd, delayed_gm - s * cgd
    y22 = gds + s * (cgd + DRAIN_CAPACITANCE * width)
    drain_impedance = s * BOND_WIRE_INDUCTANCE
    gate_impedance = GATE_SHEET_RESISTANCE * width / length + s * BOND_WIRE_INDUCTANCE
    return {
        **_convert_y_to_s(y11, y12, y21, y22, gate_impedance, drain_impedance),
        "id": compute_current(vgs, vds),
        "qgs": compute_charge(vgs),
        "qgd": compute_charge(vgd),
    }


def _compute_derivative(function: Callable[[Array], Array], voltage: Array) -> Array:
    """Return the central difference of `function` at `voltage`."""
    difference = function(voltage + _VOLTAGE_STEP) - function(voltage - _VOLTAGE_STEP)
    return difference / (2 * _VOLTAGE_STEP)


def _compute_channel_opening(voltage: Array, pinch_off_voltage: Array) -> Array:
    """Return the undepleted fraction 1 - u of the channel, smoothly limited to (0, 1)."""
    depletion_voltage = FORWARD_SMOOTHING * np.logaddexp(
        0, (BUILT_IN_VOLTAGE - voltage) / FORWARD_SMOOTHING
    )
    overdrive = np.logaddexp(0, (1 - depletion_voltage / pinch_off_voltage) / PINCH_OFF_SMOOTHING)
    overdrive /= np.logaddexp(0, 1 / PINCH_OFF_SMOOTHING)
    return overdrive / (1 + np.sqrt(1 - overdrive))


def _compute_saturation_fraction(opening: Array, drift: Array) -> Array:
    """Return the saturation current as a fraction of q N a W vs, where drift = mu Vp / (vs L).

    It equals the opening at the drain end, narrower than the source's by the root d of
    opening - d = drift (u d^2 + d^3 / 3). Newton's method descends to it from an upper bound.
    """
    u = 1 - opening
    d = 2 * opening / (1 + np.sqrt(1 + 4 * drift * u * opening))
    bound = np.cbrt(3 * opening / drift)
    d = np.minimum(d, bound)
    for _ in range(_NEWTON_ITERATION_COUNT):
        d -= (drift * d * d * (u + d / 3) + d - opening) / (drift * d * (2 * u + d) + 1)
    return drift * d * d * (u + d / 3)


def _convert_y_to_s(
    y11: Array, y12: Array, y21: Array, y22: Array, gate_impedance: Array, drain_impedance: Array
) -> dict[str, Array]:
    """Return S = 1 - 2 R (1 + Y Z)^-1 Y, with Z each port's series impedance plus its load R."""
    z1, z2 = gate_impedance + REFERENCE_IMPEDANCE, drain_impedance + REFERENCE_IMPEDANCE
    determinant = y11 * y22 - y12 * y21
    scale = -2 * REFERENCE_IMPEDANCE / (1 + y11 * z1 + y22 * z2 + determinant * z1 * z2)
    return {
        "S11": 1 + scale * (y11 + determinant * z2),
        "S12": scale * y12,
        "S21": scale * y21,
        "S22": 1 + scale * (y22 + determinant * z1),
    }


MESFET = Component(
    compute_mesfet_outputs,
    {
        "length": Parameter(1e-6, "m"),
        "width": Parameter(300e-6, "m"),
        "thickness": Parameter(0.2e-6, "m"),
        "doping": Parameter(1.8e23, "m^-3"),
        "vgs": Parameter(-1.0, "V", -math.inf),
        "vds": Parameter(5.0, "V", -math.inf),
        "freq": Parameter(10e9, "Hz", 0),
    },
    {"id": "A", "qgs": "C", "qgd": "C"},
)
