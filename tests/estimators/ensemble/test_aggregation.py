import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.estimators.ensemble.aggregation import aggregate_networks
from rfann_cli.graph import Graph, affine, differentiate


def build_line(gain, offset=0.0):
    return Graph.trace(lambda x: affine(x, [[gain]], offset), 1)


@given(outlier=st.floats(1, 1e6), member_count=st.integers(3, 8))
def test_outlying_member_has_a_bounded_effect(outlier, member_count):
    inliers = [build_line(0, offset) for offset in np.linspace(-0.01, 0.01, member_count - 1)]
    y = aggregate_networks([*inliers, build_line(0, outlier)], 0.01).evaluate(np.zeros((1, 1)))
    assert abs(y.item()) < 0.002


def test_aggregate_is_smooth_where_one_member_crosses_the_others():
    members = [build_line(0, -0.01), build_line(0), build_line(0, 0.01), build_line(1)]
    ensemble, x = aggregate_networks(members, 0.01), np.linspace(-1, 1, 20001)[None]
    derivatives = Graph(ensemble.input, differentiate(ensemble, 0)).evaluate(x)[0]
    np.testing.assert_allclose(derivatives, np.gradient(ensemble.evaluate(x)[0], x[0]), atol=1e-4)
    assert np.abs(derivatives).max() < 0.5
