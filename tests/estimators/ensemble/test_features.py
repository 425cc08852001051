import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.estimators.ensemble.features import InputFeatures
from rfann_cli.graph import Graph


def trace_features(problem, power_laws, rng):
    features = InputFeatures(problem, power_laws)
    return Graph.trace(lambda x: features.build_features(x, rng), len(problem.inputs))


def test_log_feature_is_bounded_at_zero_for_a_range_sampled_from_zero(build_problem, rng):
    """The smallest sample is far below the next one only by chance."""
    v = np.r_[0.01, np.linspace(0.1, 10, 100)]
    problem = build_problem({"v": v}, {"y": v})
    (column,) = InputFeatures(problem, power_laws=True).log_inputs
    features = trace_features(problem, True, rng).evaluate(column.scale(np.zeros((1, 1))))
    assert np.abs(features).max() < 1.05


@pytest.mark.parametrize("min_frequency", [0, 1e9, 1.98e9])
def test_initial_frequency_scaling_is_small_relative_to_the_band(
    build_problem, build_sweeps, rng, min_frequency
):
    x = build_sweeps(5, 5, band=(min_frequency, 2e9))
    problem = build_problem(x, {"y": x["w"]})
    scaled = problem.scale_columns(problem.inputs, problem.table)
    features = trace_features(problem, True, rng).evaluate(scaled)
    np.testing.assert_allclose(features[-1], scaled[1], atol=0.15)


@given(
    low=st.floats(-5, 5),
    span=st.floats(1e-3, 500),
    power_laws=st.booleans(),
    seed=st.integers(0, 99),
)
def test_features_are_bounded_monotonic_and_finite(build_problem, low, span, power_laws, seed):
    x = {
        "w": np.repeat(np.linspace(low, low + span, 9), 2),
        "constant": np.full(18, 3.0),
        "freq": np.tile([1.0, 2.0], 9),
    }
    problem, rng = build_problem(x, {}), np.random.default_rng(seed)
    graph = trace_features(problem, power_laws, rng)
    features = graph.evaluate(problem.scale_columns(problem.inputs, problem.table))
    assert np.abs(features).max() < 1.3
    assert np.diff(features[0, ::2]).min() > 0
    assert np.isfinite(graph.evaluate(rng.normal(0, 1e6, (3, 50)))).all()
