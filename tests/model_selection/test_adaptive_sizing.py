import numpy as np

from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.model_selection.adaptive_sizing import _transfer_weights
from rfann_cli.model_selection.members import Member


def test_adding_and_pruning_new_neurons_preserves_the_outputs(build_problem, build_sweeps, rng):
    x = build_sweeps(5, 5)
    problem = build_problem(x, {"S11": np.exp(1j * x["w"])})
    small, large = (
        Member(architecture, architecture.build_network(problem, rng), 0, 0)
        for architecture in (Architecture((3, 3), "quotient"), Architecture((5, 5), "quotient"))
    )
    grown, points = _transfer_weights(small, large), rng.normal(size=(2, 9))
    assert grown.network.parameter_count == large.network.parameter_count
    for member in (grown, _transfer_weights(grown, small)):
        np.testing.assert_allclose(member.network.evaluate(points), small.network.evaluate(points))
