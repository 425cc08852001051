"""Closed-form transistors, for the tests of device training and export."""

import numpy as np
import skrf

from rfann_cli.data.table import Table
from rfann_cli.estimators.device import DeviceProblem, deembed_device, prepare_device_data
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Scale, fit_columns
from rfann_cli.rf import ports
from rfann_cli.training.problem import Problem

VGS, VDS = (grid.ravel() for grid in np.mgrid[0.2:1.2:14j, 0:1.5:16j])
WIDE_VOLTAGES = np.r_[-np.geomspace(100, 0.01, 30), 0, np.geomspace(0.01, 100, 30)]
INPUTS, OUTPUTS = ["vgs", "vds"], ["id", "S"]
GRID = [axis.ravel() for axis in np.mgrid[0.4:1.2:7j, 0.5:3:8j, 1e9:2e10:6j]]


def simulate_square_law(vgs=VGS, vds=VDS):
    knee = np.tanh(3 * vds)
    return {
        "vgs": vgs,
        "vds": vds,
        "id": 1e-3 * vgs**2 * knee * (1 + 0.1 * vds),
        "gm": 2e-3 * vgs * knee * (1 + 0.1 * vds),
        "gds": 1e-3 * vgs**2 * (3 * (1 - knee**2) * (1 + 0.1 * vds) + 0.1 * knee),
    }


def simulate_fet(vgs, vds, freq, heating=0.0, resistances=(0, 0, 0), source_inductance=0.0):
    """A square law whose DC current falls with the power. Series elements act on S alone."""
    knee, s, zero = np.tanh(vds), 2j * np.pi * freq, 0 * freq
    isothermal = 0.02 * vgs**2 * knee
    gm, gds = 0.04 * vgs * knee, 0.02 * vgs**2 * (1 - knee**2) + 1e-9
    g, c = np.array([[zero, zero], [gm, gds]]), 1e-13 * np.array([[3, -0.5], [-0.5, 1]])
    y = g.transpose(2, 0, 1) + s[:, None, None] * c
    z = (
        np.linalg.inv(y)
        + np.diag(resistances[:2])
        + (resistances[2] + s * source_inductance)[:, None, None]
    )
    columns = {
        "vgs": vgs,
        "vds": vds,
        "freq": freq,
        "id": isothermal / (1 + heating * isothermal * vds),
    }
    return Table(columns).assign(ports.from_matrices(skrf.network.z2s(z)))


def build_untrained_network(seed, transform="linear"):
    table, outputs = prepare_device_data(
        Device(), Table(simulate_square_law()), ["vgs", "vds"], ["id"]
    )
    device, table = deembed_device(Device(), table, ["vgs", "vds"], ["id"], ["vgs", "vds"])
    *inputs, output = fit_columns(table, ["vgs", "vds"], outputs, {"id": Scale(kind=transform)})
    problem = DeviceProblem.from_device(Problem(table, tuple(inputs), (output,), ()), device)
    return problem, Mlp(hidden=(5,)).build_network(problem, np.random.default_rng(seed))


def write_csv(path, columns):
    rows = np.transpose(list(columns.values()))
    np.savetxt(path, rows, "%.17g", ",", header=",".join(columns), comments="")
