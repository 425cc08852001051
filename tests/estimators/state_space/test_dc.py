import numpy as np
import pytest

from rfann_cli.estimators.state_space import dc
from rfann_cli.estimators.state_space.estimator import StateSpace
from rfann_cli.utils.errors import SettingError


def test_s_matrix_of_series_and_shunt_resistors():
    def compute_s_matrix(setting):
        return dc.compute_s_matrix(StateSpace(dc=setting).dc, 2, 50.0)

    np.testing.assert_allclose(compute_s_matrix({"1-2": "100 ohm"}), np.full((2, 2), 0.5))
    np.testing.assert_allclose(compute_s_matrix(["Short", 50]), np.diag([-1, 0]), atol=1e-6)
    with pytest.raises(SettingError, match=r"model\.dc.*'1-3'"):
        compute_s_matrix({"1-3": 5})


def test_topology_of_a_short_is_inferred_from_s21():
    def infer_topology(s21):
        return dc.infer_topology({"all": 0.0}, np.array([[[0, s21], [s21, 0]]]))

    assert infer_topology(0.9 - 0.2j) == {"1-2": 0}
    assert infer_topology(0.01j) == {"all": 0}
    with pytest.raises(SettingError, match=r"model\.dc.*1-2"):
        infer_topology(0.9 + 0.2j)
