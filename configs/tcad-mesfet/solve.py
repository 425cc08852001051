"""Step one MESFET through its biases, and write its current and S-parameters to mesfet.csv."""

import argparse

import numpy as np
from device import build_device, devsim

PORTS = ("Vgate", "Vdrain")
MAX_BIAS_STEP = 0.5  # V

parser = argparse.ArgumentParser(description=__doc__)
for option in ("length", "width", "thickness", "doping"):
    parser.add_argument(f"--{option}", type=float, required=True)
for option in ("vgs", "vds", "freq"):
    parser.add_argument(f"--{option}", type=float, required=True, nargs="+")
options = parser.parse_args()


def ramp_bias(start, stop):
    """Solve from bias `start` to `stop`, each (vgs, vds), in steps of at most MAX_BIAS_STEP."""
    step_count = max(1, int(np.ceil(np.abs(np.subtract(stop, start)).max() / MAX_BIAS_STEP)))
    for bias in np.linspace(start, stop, step_count + 1)[1:]:
        for port, voltage in zip(PORTS, bias, strict=True):
            devsim.circuit_alter(name=port, value=voltage)
        # Only the electron density's absolute error decides convergence: potentials cross zero.
        devsim.solve(type="dc", absolute_error=1e10, relative_error=1e30, maximum_iterations=100)


def get_current(port, solution):
    return -devsim.get_circuit_node_value(node=f"{port}.I", solution=solution)


def compute_s_parameters(freq):
    y = np.empty((2, 2), complex)
    for column, driven_port in enumerate(PORTS):
        for port in PORTS:
            devsim.circuit_alter(name=port, param="acreal", value=float(port == driven_port))
        devsim.solve(type="ac", frequency=freq)
        y[:, column] = [
            get_current(p, "ssac_real") + 1j * get_current(p, "ssac_imag") for p in PORTS
        ]
    return np.linalg.solve(np.eye(2) + 50 * y, np.eye(2) - 50 * y)


build_device(options.length, options.width, options.thickness, options.doping)
bias, rows = (0, 0), []
ramp_bias(bias, bias)
for vds_index, vds in enumerate(options.vds):
    # Alternate the sweep direction, so that each solve starts from the adjacent bias.
    for vgs in sorted(options.vgs, reverse=vds_index % 2 == 0):
        ramp_bias(bias, (vgs, vds))
        bias, drain_current = (vgs, vds), get_current("Vdrain", "dcop")
        for freq in options.freq:
            s = compute_s_parameters(freq)
            rows.append([*bias, freq, drain_current, *s.ravel().view(float)])

s_columns = [f"S{i}{j}_{part}" for i in "12" for j in "12" for part in ("re", "im")]
header = ",".join(["vgs", "vds", "freq", "id", *s_columns])
np.savetxt("mesfet.csv", rows, "%.7g", ",", header=header, comments="")
