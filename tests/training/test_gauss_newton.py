import numpy as np
import pytest

from rfann_cli.training.gauss_newton import factorize_damped_matrix


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-3)])
def test_damped_solver_matches_a_dense_solve_for_a_singular_matrix(rng, dtype, tolerance):
    jacobian, vector = rng.normal(size=(3, 6)), rng.normal(size=6)
    matrix = jacobian.T @ jacobian
    solution = factorize_damped_matrix(matrix.astype(dtype), 0.1)(vector)
    assert solution.dtype == np.float64
    expected = np.linalg.solve(matrix + 0.1 * np.eye(6), vector)
    np.testing.assert_allclose(solution, expected, atol=tolerance * np.abs(expected).max())


def test_factorization_of_an_indefinite_matrix_returns_none():
    assert factorize_damped_matrix(np.diag([1.0, -1.0]), 0.5) is None
