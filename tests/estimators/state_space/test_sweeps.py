from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st


@given(point_count=st.integers(12, 200), unpadded_count=st.integers(20, 300))
def test_decimate_preserves_total_weight_and_dc_point(
    create_random_map, simulate_sweeps, point_count, unpadded_count
):
    s = 1j * np.minimum(np.arange(300), unpadded_count - 1) / 100
    sample_weight = np.tile(np.append(50.0, np.arange(1, 300) < unpadded_count), (3, 1))
    sweeps = replace(simulate_sweeps(create_random_map(), s), sample_weight=sample_weight)
    decimated = sweeps.decimate(point_count)
    assert decimated.s.shape == (3, point_count)
    np.testing.assert_allclose(decimated.sample_weight.sum(axis=1), sample_weight.sum(axis=1))
    np.testing.assert_array_equal(decimated.sample_weight[:, 0], 50)
    assert not decimated.s[:, 0].any()
