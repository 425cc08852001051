import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.graph import Graph, Node, affine, concat, dense, differentiate, parameters
from rfann_cli.graph.rules import FUNCTIONS, RULES
from rfann_cli.training.graph_objective import GraphObjective

WIDTH = 3


def build_layer(x, rng):
    return dense(x, rng.uniform(-0.6, 0.6, (WIDTH, x.width + 1)))


def build_shared_layers(x, rng):
    shared = build_layer(x, rng)
    return dense(shared.apply("tanh"), shared.data)


def build_elementwise(name):
    # The argument stays in 0.5..1.5, where every function is smooth.
    return lambda x, rng: (1 + 0.5 * x.apply("sin")).apply(name)


# Each maps a node to another of the same width.
BLOCKS = {name: build_elementwise(name) for name in FUNCTIONS} | {
    "dense": build_layer,
    "unbiased": lambda x, rng: Node("unbiased", WIDTH, (x,), build_layer(x, rng).data),
    "affine": lambda x, rng: affine(x, rng.uniform(-1, 1, (WIDTH, WIDTH)), 0.3),
    "take": lambda x, rng: x[[2, 0, 0]],
    "concat": lambda x, rng: concat([x[1:], parameters(x, [0.4])]),
    "add": lambda x, rng: x + x[0] + x,
    "multiply": lambda x, rng: x * x.apply("cos") * x[1].apply("tanh"),
    "neuron": lambda x, rng: build_layer(x, rng).apply("tanh"),
    "shared weights": build_shared_layers,
    "scaling": lambda x, rng: x * rng.uniform(-1, 1, WIDTH) + 0.2,
    "widening": lambda x, rng: build_layer(x[0] * np.arange(WIDTH), rng),
    "shared pre-activation": lambda x, rng: (
        (sums := build_layer(x, rng)).apply("tanh") * (sums + 1.0)
    ),
}


def build_chain(names, rng):
    def build(x):
        x = build_layer(x, rng)
        for name in names:
            x = BLOCKS[name](x, rng)
        return x

    return Graph.trace(build, 2)


def compute_central_differences(function, point):
    """Differentiate `function` along the first axis of `point`."""
    steps = 1e-6 * np.eye(len(point)).reshape(len(point), len(point), *[1] * (point.ndim - 1))
    return np.array([(function(point + step) - function(point - step)) / 2e-6 for step in steps])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6 * (1 + np.abs(expected).max()))


def check_derivatives(graph, rng):
    """Compare input derivatives, the gradient and J'J with central differences."""
    x = rng.uniform(-1, 1, (2, 5))
    y, sample_weight = rng.uniform(0.1, 1, (2, graph.output.width, 5))
    jacobian = [Graph(graph.input, differentiate(graph, i)).evaluate(x) for i in range(2)]
    assert_close(jacobian, compute_central_differences(graph.evaluate, x))

    def compute_residuals(weights):
        values = graph.forward(graph.get_node_data(weights), x)[-1]
        return (np.sqrt(sample_weight / y.size) * (values - y)).ravel()

    r, jacobian = (
        compute_residuals(graph.weights),
        compute_central_differences(compute_residuals, graph.weights),
    )
    loss, gradient, matrix = GraphObjective(graph, x, y, sample_weight).compute_normal_equations(
        graph.weights
    )
    assert loss == pytest.approx(r @ r / 2)
    assert_close(gradient, jacobian @ r)
    assert_close(matrix, jacobian @ jacobian.T)


@pytest.mark.parametrize("name", sorted({*RULES, *BLOCKS}))
def test_rule_derivatives_match_finite_differences(name):
    rng = np.random.default_rng(0)
    check_derivatives(build_chain([name], rng), rng)


@pytest.mark.parametrize("max_explicit_size", [0, np.inf], ids=["structured", "direct"])
@given(names=st.lists(st.sampled_from(sorted(BLOCKS)), max_size=5), seed=st.integers(0, 1000))
def test_random_graph_derivatives_match_finite_differences(max_explicit_size, names, seed):
    rng = np.random.default_rng(seed)
    graph = build_chain(names, rng)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "rfann_cli.training.gauss_newton.MAX_EXPLICIT_JACOBIAN_SIZE", max_explicit_size
        )
        check_derivatives(graph, rng)
        check_derivatives(Graph(graph.input, concat([differentiate(graph, 0), graph.output])), rng)


@pytest.mark.parametrize("sample_count", [0, 1, 100, 5001])
def test_evaluate_matches_numpy(sample_count):
    rng = np.random.default_rng(0)
    first, second, x = rng.normal(size=(9, 3)), rng.normal(size=(2, 10)), rng.normal(size=(2, 5001))
    graph = Graph.trace(lambda x: dense(dense(x, first).apply("tanh"), second), 2)
    expected = second[:, :-1] @ np.tanh(first[:, :-1] @ x + first[:, -1:]) + second[:, -1:]
    result = graph.evaluate(x[:, :sample_count])
    graph.evaluate(-x[:, :sample_count])
    GraphObjective(graph, x, expected).compute_loss(0 * graph.weights)
    np.testing.assert_allclose(result, expected[:, :sample_count], atol=1e-13)
    np.testing.assert_array_equal(graph.evaluate(x[:, :sample_count]), result)


@given(st.lists(st.sampled_from(sorted(BLOCKS)), max_size=6), st.sampled_from([1, 300]))
def test_folded_execution_plan_matches_forward(names, sample_count):
    rng = np.random.default_rng(0)
    graph, x = build_chain(names, rng), rng.uniform(-1, 1, (2, sample_count))
    expected = graph.forward(graph.get_node_data(graph.weights), x)[-1]
    np.testing.assert_allclose(graph.evaluate(x), expected, atol=1e-13)


def test_evaluate_is_thread_safe():
    rng = np.random.default_rng(0)
    graph, inputs = build_chain(["neuron"] * 3, rng), rng.normal(size=(16, 2, 6000))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(graph.evaluate, inputs))
    np.testing.assert_array_equal(results, [graph.evaluate(x) for x in inputs])


def test_plan_cache_is_bounded_and_freed_with_the_graph():
    graph = build_chain(sorted(BLOCKS), np.random.default_rng(0))
    plans = weakref.WeakSet()
    gc.disable()
    try:
        for sample_count in range(1, 40):
            x, y = np.ones((2, sample_count)), np.ones((WIDTH, sample_count))
            GraphObjective(graph, x, y).compute_normal_equations(graph.weights)
            plans.add(graph.get_execution_plan(sample_count, x.dtype))
        assert 0 < len(plans) < 10
        del graph
        assert not plans
    finally:
        gc.enable()


def test_serialization_preserves_values_and_shared_weights():
    rng = np.random.default_rng(0)
    graph, x = build_chain(sorted(BLOCKS), rng), rng.uniform(-1, 1, (2, 4))
    for copy in (Graph.from_tree(graph.to_tree()), pickle.loads(pickle.dumps(graph))):
        np.testing.assert_array_equal(copy.weights, graph.weights)
        np.testing.assert_array_equal(copy.evaluate(x), graph.evaluate(x))


@given(*[st.lists(st.sampled_from(list(BLOCKS)), max_size=3)] * 2, st.integers(0, 100))
def test_precomputed_features_leave_the_loss_and_gradient_unchanged(first, second, seed):
    rng = np.random.default_rng(seed)

    def build(x):
        y = fixed = concat([x.apply("sin"), x[0] * x[1]])
        for name in first:
            y = BLOCKS[name](y, rng)
        y = build_layer(y, rng) * fixed + x[1]
        for name in second:
            y = BLOCKS[name](y, rng)
        return y

    graph = Graph.trace(build, 2)
    objective = GraphObjective(graph, rng.uniform(-1, 1, (2, 7)), rng.uniform(-1, 1, (WIDTH, 7)))
    reduced, weights = objective.precompute_features(), 0.9 * graph.weights
    assert reduced.graph is not graph
    for actual, expected in zip(
        *(o.compute_gradient(weights) for o in (reduced, objective)), strict=True
    ):
        assert_close(actual, expected)
