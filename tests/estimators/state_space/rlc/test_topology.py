import numpy as np
import pytest

from rfann_cli.estimators.state_space import dc
from rfann_cli.estimators.state_space.rlc.topology import find_branches, label_conductors


@pytest.mark.parametrize(
    ("resistors", "port_count", "expected"),
    [
        ({}, 2, ()),
        ({"1-2": 0}, 2, ((2, 1),)),
        ({"1": 3, "2": 200}, 3, ((1, 0), (2, 0))),
        ({"1-5": 1, "2-5": 1, "3-4": 2}, 5, ((4, 3), (5, 1), (5, 2))),
        ({"1-2": 1, "3-4": 1, "2-3": 1e5}, 4, ((2, 1), (3, 2), (4, 3))),
    ],
)
def test_branches_are_the_resistors_of_a_dc_network(resistors, port_count, expected):
    assert find_branches(dc.compute_s_matrix(resistors, port_count, 50)) == expected


def test_mutual_inductance_capacitance_and_noise_are_not_branches(rng):
    windings = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
    impedance = 0.05 * np.eye(2) + 0.5j * np.array([[1, 0.9], [0.9, 1]])
    admittance = windings.T @ np.linalg.inv(impedance) @ windings + 0.02j * np.eye(4)
    s_matrix = 2 * np.linalg.inv(np.eye(4) + admittance) - np.eye(4)
    noise = rng.normal(0, 1e-3, (4, 4))
    branches = find_branches(s_matrix + noise + noise.T)
    assert branches == ((2, 1), (4, 3))
    assert label_conductors(5, branches).tolist() == [0, 0, 1, 1, 2]
