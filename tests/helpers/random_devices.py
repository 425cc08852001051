"""Device models with random weights, for the properties that hold without training."""

from dataclasses import replace

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.estimators.device import DeviceProblem, deembed_device, prepare_device_data
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import fit_columns
from rfann_cli.models.training_info import TrainingInfo
from rfann_cli.training.problem import Problem


def simulate_mosfet(vg, vd, vb, temp=27.0):
    """A symmetric EKV current, with constant capacitances to ground at gate, drain and bulk."""
    pinch_off = (vg - 0.5 + 0.2 * vb + 1e-3 * (temp - 27)) / 1.2
    squares = [np.logaddexp(0, (pinch_off - v) / 0.052) ** 2 for v in (0, vd)]
    gain = 1e-6 * ((temp + 273.15) / 300.15) ** -1.5
    columns = {"vg": vg, "vd": vd, "vb": vb, "temp": temp + 0 * vg}
    columns |= {"id": gain * (squares[0] - squares[1]), "ig": 1e-9 * (2 * vg - vd)}
    capacitances = 1e-15 * np.array([[3, -1, -1], [-1, 2, -1], [-1, -1, 3]])
    for (row, column), value in np.ndenumerate(capacitances):
        columns[f"dq{'gdb'[row]}_dv{'gdb'[column]}"] = value + 0 * vg
    return columns


def simulate_bipolar(vb, vc):
    """The Ebers-Moll currents."""
    forward, reverse = (1e-16 * np.expm1(v / 0.026) for v in (vb, vb - vc))
    return {"vb": vb, "vc": vc, "ic": forward - 1.5 * reverse, "ib": forward / 100 + reverse / 2}


def build_device_problem(columns, inputs, outputs, **settings):
    table = columns if isinstance(columns, Table) else Table(columns)
    table, names = prepare_device_data(Device(**settings), table, inputs, outputs)
    device, table = deembed_device(Device(**settings), table, inputs, outputs, inputs)
    scaling = tuple(fit_columns(table, inputs, names, {}))
    problem = Problem(table, scaling[: len(inputs)], scaling[len(inputs) :], tuple(inputs))
    return DeviceProblem.from_device(problem, device)


def build_random_model(problem, seed=0, scale=1.0, **device_fields):
    """With a `scale` of 0, the model is its baseline."""
    problem = replace(problem, device=problem.device.model_copy(update=device_fields))
    network = Mlp(hidden=(4,)).build_network(problem, np.random.default_rng(seed))
    return problem.build_model(network.with_weights(scale * network.weights), TrainingInfo())


def build_mosfet_problem(polarity=1, outputs=("id", "ig", "qg", "qd", "qb"), **settings):
    axes = np.mgrid[0:1.2:7j, 0:1.2:5j, -1.2:0:3j, -40:125:3j]
    columns = simulate_mosfet(*(axis.ravel() for axis in axes))
    columns = {name: x * (polarity if name[0] in "vi" else 1) for name, x in columns.items()}
    return build_device_problem(columns, ["vg", "vd", "vb", "temp"], outputs, **settings)


def build_bipolar_problem():
    columns = simulate_bipolar(*(axis.ravel() for axis in np.mgrid[0.65:0.85:11j, 0.4:1.6:4j]))
    return build_device_problem(columns, ["vb", "vc"], ["ic", "ib"], kind="bjt")
