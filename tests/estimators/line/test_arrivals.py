import numpy as np
import pytest
from line_structures import STRUCTURES, simulate_bus

from rfann_cli.estimators.line import arrivals
from rfann_cli.estimators.line.data import LineData
from rfann_cli.estimators.line.selection import MIN_LINE_TURNS, MIN_LONG_TURNS
from rfann_cli.rf import ports
from rfann_cli.sources import COMPONENTS


@pytest.mark.parametrize(
    "omega", [np.linspace(0, 1, 101), np.linspace(0.95, 1, 41), np.geomspace(1e-3, 1, 401)]
)
def test_find_arrivals_measures_the_delay_and_phase_of_each_trace(omega):
    delays, phases = np.array([0.0, 123.4, 260.0]), np.array([0.3, -2.0, 1.0])
    center = omega.mean()
    traces = 0.7 * np.exp(-1j * (phases[:, None] + np.outer(delays, omega - center)))
    arrival = arrivals.find_arrivals(omega, traces, center)
    np.testing.assert_allclose(arrival.delay, delays, atol=0.1 / np.ptp(omega))
    np.testing.assert_allclose(arrival.phase, phases, atol=0.02)
    assert arrival.coherence.min() > 0.99


def test_find_line_ends_does_not_depend_on_the_numbering_of_ports(build_problem, rng):
    freq, order = np.linspace(0, 2e10, 101), rng.permutation(8)
    s = simulate_bus(freq, 0.1, 2e-4, count=4)[:, order][:, :, order]
    near, far = arrivals.find_line_ends(
        LineData(build_problem({"freq": freq}, ports.from_matrices(s)))
    )
    assert sorted([sorted(order[near]), sorted(order[far])]) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert (order[near] % 4 == order[far] % 4).all()


@pytest.mark.parametrize("name", ["pads", "steps", "filter", "antenna", "tee", "optical-bend"])
def test_long_structures_have_many_turns(name, build_problem):
    structure = STRUCTURES[name]._replace(design_count=5)
    problem = build_problem(*structure.compute_columns(structure.draw_designs(0)))
    assert arrivals.count_delay_turns(LineData(problem)) > MIN_LONG_TURNS


@pytest.mark.parametrize("band", [(1e9, 4e9), (2.2e9, 2.6e9), (2.3e9, 2.5e9)])
def test_a_filter_without_feeds_has_few_turns(band, build_problem, build_sweeps):
    inputs = build_sweeps(5, 101, band)
    outputs = COMPONENTS["filter"](
        center=2.38e9 + 2e7 * inputs["w"], bandwidth=1.5e8, freq=inputs["freq"]
    )
    problem = build_problem(inputs, {name: outputs[name] for name in ("S11", "S21")})
    assert arrivals.count_delay_turns(LineData(problem)) < MIN_LINE_TURNS
