import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from rfann_cli.estimators.domain.quadric_search import compute_surprisal, propose_quadrics


@given(probe_count=st.integers(1, 60), point_count=st.integers(1, 60))
def test_surprisal_matches_the_hypergeometric_distribution(probe_count, point_count):
    counts = np.arange(probe_count + 1)
    expected = -hypergeom.logpmf(counts, probe_count + point_count, probe_count, counts)
    surprisal = compute_surprisal(counts, probe_count, point_count)
    np.testing.assert_allclose(surprisal, expected, atol=1e-9)


@given(axis_count=st.integers(1, 5), seed=st.integers(0, 99))
def test_proposed_quadrics_touch_the_points_and_contain_none(axis_count, seed):
    rng = np.random.default_rng(seed)
    points, probes = rng.uniform(-1, 1, (2, axis_count, 30))
    quadrics, _ = propose_quadrics(points, probes, rng)
    depths = quadrics @ np.vstack([points, points**2, np.ones(30)])
    np.testing.assert_allclose(depths.max(axis=1), 0, atol=1e-12)
