import numpy as np
import pytest

from rfann_cli.estimators.mlp import Mlp
from rfann_cli.graph import Graph
from rfann_cli.utils.errors import SettingError


def build_network(**settings):
    """Return an MLP with two inputs and one output."""
    return Graph.trace(lambda x: Mlp(**settings).build_layers(x, 1, np.random.default_rng(0)), 2)


@pytest.mark.parametrize(
    ("activation", "function"),
    [("tanh", np.tanh), ("arctan", np.arctan), ("sigmoid", lambda x: 1 / (1 + np.exp(-x)))],
)
def test_activation_matches_its_definition(activation, function):
    graph = build_network(hidden=1, activation=activation).with_weights([1, 0, 0, 1, 0])
    x = np.linspace(-5, 5, 11)
    np.testing.assert_allclose(graph.evaluate(np.array([x, x]))[0], function(x), atol=1e-15)


@pytest.mark.parametrize(
    ("init", "expected"),
    [
        ("uniform", 0.5 / 3**0.5),
        ("gaussian", 0.5),
        ("fan-in", 1.5 / (2 * 3) ** 0.5),
        ("nguyen-widrow", 0.7 * 900**0.5 / 2**0.5),
    ],
)
def test_initial_weights_have_the_expected_standard_deviation(init, expected):
    first_layer = build_network(hidden=900, init=init).nodes[1].data
    assert first_layer[:, :-1].std() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("hidden", [(100_000, 100_000), (2,) * 101])
def test_oversized_network_is_rejected(hidden):
    with pytest.raises(SettingError, match=r"model\.hidden: .*1,000,000"):
        build_network(hidden=hidden)
