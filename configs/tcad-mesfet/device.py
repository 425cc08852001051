"""A GaAs channel under a Schottky gate, for DEVSIM. Lengths are in cm; holes are not modelled."""

import math
import os
import sys

import numpy as np

os.environ.setdefault("DEVSIM_MATH_LIBS", "libopenblas.so.0")
try:
    import devsim
except (ImportError, RuntimeError):
    sys.exit("DEVSIM is not installed: pip install devsim; apt-get install libopenblas0-pthread")

CHANNEL = {"device": "fet", "region": "channel"}
CONSTANTS = {"q": 1.602e-19, "eps": 12.9 * 8.854e-14, "Vt": 0.02585, "mu": 4000, "vsat": 1e7}
BUILT_IN_VOLTAGE = 0.75  # V
ACCESS_LENGTH = 0.6e-4


def build_device(length, width, thickness, doping):
    """Create the DEVSIM device "fet": its mesh, equations and three contacts."""
    _build_mesh(length, thickness)
    for name, value in {**CONSTANTS, "Nd": doping, "width": width}.items():
        devsim.set_parameter(name=name, value=value)
    _set_initial_solution(length, doping)
    _add_equations()
    for name, built_in_voltage in (("source", 0), ("gate", BUILT_IN_VOLTAGE), ("drain", 0)):
        _add_contact(name, built_in_voltage, doping)


def _build_mesh(length, thickness):
    """Source and drain are the channel's ends. DEVSIM's contacts need a thin adjoining region."""
    drain_x, padding = length + ACCESS_LENGTH, 1e-7
    devsim.create_2d_mesh(mesh="fet")
    # Cell counts are the same for every design, so that results vary smoothly with the geometry.
    xs = [-ACCESS_LENGTH * k**2 / 16 for k in range(4, 0, -1)]
    xs += [length * math.sin(math.pi * k / 24) for k in range(13)]
    xs += [length + ACCESS_LENGTH * (k / 9) ** 1.5 for k in range(1, 10)]
    ys = [thickness * k / 14 for k in range(15)]
    for axis, lines in (
        ("x", [-ACCESS_LENGTH - padding, *xs, drain_x + padding]),
        ("y", [-padding, *ys]),
    ):
        for position in lines:
            devsim.add_2d_mesh_line(mesh="fet", dir=axis, pos=position, ps=1)
    devsim.add_2d_region(mesh="fet", material="metal", region="outside")
    devsim.add_2d_region(
        mesh="fet",
        material="GaAs",
        region="channel",
        xl=-ACCESS_LENGTH,
        xh=drain_x,
        yl=0,
        yh=thickness,
    )
    for name, box in {
        "source": {"xl": -ACCESS_LENGTH, "xh": -ACCESS_LENGTH},
        "gate": {"xl": 0, "xh": length, "yl": 0, "yh": 0},
        "drain": {"xl": drain_x, "xh": drain_x},
    }.items():
        devsim.add_2d_contact(mesh="fet", name=name, material="metal", region="channel", **box)
    devsim.finalize_mesh(mesh="fet")
    devsim.create_device(mesh="fet", device="fet")


def _set_initial_solution(length, doping):
    """Set the depletion approximation under the gate, from which Newton's method converges."""
    x, y = (np.array(devsim.get_node_model_values(**CHANNEL, name=axis)) for axis in "xy")
    depth = math.sqrt(2 * CONSTANTS["eps"] * BUILT_IN_VOLTAGE / (CONSTANTS["q"] * doping))
    distance = np.hypot(x - np.clip(x, 0, length), y)
    potential = -BUILT_IN_VOLTAGE * np.maximum(1 - distance / depth, 0) ** 2
    for name, values in {"V": potential, "n": doping * np.exp(potential / CONSTANTS["Vt"])}.items():
        devsim.node_solution(**CHANNEL, name=name)
        devsim.set_node_values(**CHANNEL, name=name, values=values.tolist())
        devsim.edge_from_node_model(**CHANNEL, node_model=name)


def _add_equations():
    """Add Poisson's equation, and Scharfetter-Gummel currents with velocity saturation."""
    for name, formula in {
        "charge": "width * q * (n - Nd)",
        "charge:n": "width * q",
        "stored": "-width * q * n",
        "stored:n": "-width * q",
    }.items():
        devsim.node_model(**CHANNEL, name=name, equation=formula)
    field = "((V@n0 - V@n1) * EdgeInverseLength)"
    potential_step = "((V@n1 - V@n0) / Vt)"
    mobility = f"mu * (1 + (mu * {field} * unitx / vsat)^2)^(-0.5)"
    density_term = f"(n@n1 * B({potential_step}) - n@n0 * B(-{potential_step})) * EdgeInverseLength"
    for name, formula in {
        "flux": f"width * eps * {field}",
        "current": f"width * q * Vt * {mobility} * {density_term}",
    }.items():
        devsim.edge_model(**CHANNEL, name=name, equation=formula)
        for variable in ("V@n0", "V@n1", "n@n0", "n@n1"):
            derivative = f"diff({formula}, {variable})"
            devsim.edge_model(**CHANNEL, name=f"{name}:{variable}", equation=derivative)
    devsim.equation(
        **CHANNEL, name="poisson", variable_name="V", node_model="charge", edge_model="flux",
        variable_update="log_damp",
    )  # fmt: skip
    devsim.equation(
        **CHANNEL, name="continuity", variable_name="n", time_node_model="stored",
        edge_model="current", variable_update="positive",
    )  # fmt: skip


def _add_contact(name, built_in_voltage, doping):
    """Connect the contact `name` to a new voltage source, V<name>."""
    node, contact = f"{name}_node", {"device": "fet", "contact": name}
    devsim.circuit_element(name=f"V{name}", n1=node, n2=0, value=0, acreal=0)
    for model, formula in {
        f"{name}_V": f"V - {node} + {built_in_voltage}",
        f"{name}_V:V": "1",
        f"{name}_V:{node}": "-1",
        f"{name}_n": f"n - {doping * math.exp(-built_in_voltage / CONSTANTS['Vt'])}",
        f"{name}_n:n": "1",
    }.items():
        devsim.contact_node_model(**contact, name=model, equation=formula)
    contact["circuit_node"] = node
    devsim.contact_equation(
        **contact, name="poisson", node_model=f"{name}_V", edge_charge_model="flux"
    )
    devsim.contact_equation(
        **contact, name="continuity", node_model=f"{name}_n", edge_current_model="current"
    )
