"""Line networks that have every kind of element, and models of them with known coefficients."""

import numpy as np

from rfann_cli.data.column_names import list_part_names
from rfann_cli.estimators.line.topology import Topology
from rfann_cli.graph import Graph, affine
from rfann_cli.models.line import LineModel
from rfann_cli.models.line_modes import Modes
from rfann_cli.models.scaling import Column
from rfann_cli.rf import ports


def build_topology(kind, rng):
    """Return a `pair` of coupled lines, a `cascade` of two sections, or a band-pass `star`."""
    modes = Modes(
        lowest=0.8 if kind == "star" else 0.0, loss_scale=0.05, has_shifter=kind == "star"
    )
    if kind == "star":
        topology = (
            Topology.create_star(modes, 2).add_resonator(2, 0.9, 0.02, rng).add_all_pass(1.0, 0.3)
        )
    elif kind == "pair":
        patterns = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
        topology = Topology.create_chain(modes, np.array([0, 2]), np.array([1, 3]), patterns)
    else:
        topology = Topology.create_chain(modes, np.array([0]), np.array([1]), np.eye(1))
        topology = (
            topology.add_ladder()
            .split_section(0, 0.3)
            .add_series_capacitors(2, 0.01)
            .add_all_pass(1.0, 0.3)
        )
    for line in topology.lines:
        line[0] = rng.uniform(20, 40)
    return topology


def build_line_model(kind, rng):
    """Return a model of `w` in 1..2 and `freq` up to 10 GHz."""
    topology = build_topology(kind, rng)
    offsets, slopes = rng.normal(0, 0.05, (2, len(topology.coefficients)))
    entries = ports.from_matrices(np.zeros((1, topology.port_count, topology.port_count)))
    return LineModel(
        inputs=[
            Column(name="w", low=1, high=2),
            Column(name="freq", unit="Hz", low=1e10 * topology.modes.lowest, high=1e10),
        ],
        outputs=[Column(name=name, low=-1, high=1) for name in list_part_names(entries)],
        graph=Graph.trace(lambda x: affine(x, np.c_[slopes], topology.coefficients + offsets), 1),
        swept=("freq",),
        frequency_unit=1e10,
        dc_known=kind != "star",
        network=topology.build_network(),
        section_count=len(topology.sections),
    )
