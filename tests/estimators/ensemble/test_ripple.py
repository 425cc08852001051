import numpy as np
import pytest

from rfann_cli.estimators.ensemble import ripple
from rfann_cli.graph import Graph, affine


def test_rank_one_correction_removes_an_offset_and_a_gain_at_each_frequency(
    build_problem, build_sweeps, rng
):
    x = build_sweeps(200, 6)
    offsets, gains = np.tile(rng.normal(0, 0.05, (2, 6)), 200)
    problem = build_problem(x, {"y": x["w"] + offsets + gains * (x["w"] - 1.5)})
    network = Graph.trace(lambda x: affine(x, [[1.0, 0.0]]), 2)

    def compute_loss(rank):
        corrected = ripple.add_correction(network, problem, rank)
        return problem.build_objective(corrected, problem.table).compute_loss(corrected.weights)

    assert compute_loss(1) < compute_loss(0) / 1000
    assert ripple.count_parameters(problem, 1) == 12


@pytest.mark.parametrize(
    ("design_count", "frequency_count", "expected"),
    [(8, 2, True), (7, 2, False), (8, 1, False), (8, 501, False)],
)
def test_correction_needs_enough_designs_and_a_bounded_frequency_count(
    build_problem, build_sweeps, design_count, frequency_count, expected
):
    x = build_sweeps(design_count, frequency_count)
    assert ripple.is_applicable(build_problem(x, {"y": x["w"]})) == expected
