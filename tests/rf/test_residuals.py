import numpy as np
import pytest

from rfann_cli.rf.residuals import compute_relative_residuals, compute_residuals


def test_only_phase_residuals_are_wrapped():
    predicted, measured = np.array([179.0]), np.array([-179.0])
    assert compute_residuals("S21_deg", predicted, measured) == -2
    assert compute_residuals("S21_db", predicted, measured) == 358


@pytest.mark.parametrize(
    ("name", "bounds", "expected_range"),
    [("y", (0, 1000), 1000), ("y_deg", (0, 1000), 360), ("y", (-4, -4), 4), ("y", (0, 0), 1)],
)
def test_relative_residuals_are_normalized_by_range(name, bounds, expected_range):
    residuals = compute_relative_residuals(name, np.array([3.0, 3]), np.array([1, np.nan]), bounds)
    assert residuals.tolist() == [2 / expected_range]


def test_transform_applies_to_values_and_bounds():
    residuals = compute_relative_residuals("y", np.array([100.0]), np.array([10]), (1, 1e4), np.log)
    assert residuals == pytest.approx([0.25])
