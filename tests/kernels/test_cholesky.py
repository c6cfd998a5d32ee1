import numpy as np
import pytest
from scipy.linalg import solve_triangular

from discrimen.kernels.cholesky import inverse_cholesky, inverse_triangle, solve_cholesky

pytestmark = pytest.mark.usefixtures("each_build")


def scatter(rng, size):
    rows = rng.normal(size=(2 * size + 3, size))
    return rows.T @ rows


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 11, 12, 13, 31, 32, 33, 131, 300])
def test_it_is_the_inverse_of_lapacks_factor(rng, size):
    matrix = scatter(rng, size)
    expected = 3 * solve_triangular(np.linalg.cholesky(matrix), np.eye(size), lower=True)
    unread = np.triu(np.full_like(matrix, np.nan), 1)
    for given in (matrix + unread, np.asfortranarray(matrix)):
        whitener = inverse_cholesky(given, 3)
        np.testing.assert_allclose(whitener, expected, rtol=0, atol=1e-14 * expected.max())
        assert not np.triu(whitener, 1).any()


@pytest.mark.parametrize("size", [0, 1, 5, 16, 17, 150])
def test_a_triangle_is_inverted_as_lapack_does_it(rng, size):
    lower = np.linalg.cholesky(scatter(rng, size))
    expected = np.linalg.inv(lower.T).T
    unread = np.triu(np.full_like(lower, np.nan), 1)
    tolerance = 1e-14 * expected.max(initial=0)
    np.testing.assert_allclose(inverse_triangle(lower + unread), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("size", "n_vectors"), [(1, 1), (7, 0), (33, 70), (150, 3)])
def test_vectors_are_solved_for_as_lapack_does_it(rng, size, n_vectors):
    matrix = scatter(rng, size)
    vectors = rng.normal(size=(n_vectors, size))
    solved, log_determinant = solve_cholesky(matrix, vectors)
    np.testing.assert_allclose(solved @ np.linalg.cholesky(matrix).T, vectors, rtol=0, atol=1e-13)
    assert log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1], rel=1e-13)


def test_a_matrix_that_is_not_square_is_refused():
    with pytest.raises(ValueError, match="shape"):
        inverse_cholesky(np.eye(3, 2), 1)


def test_units_change_no_digit(rng):
    matrix, units = scatter(rng, 50), 2.0 ** rng.integers(-200, 200, size=50)
    rescaled = inverse_cholesky(matrix * units * units[:, None], 1)
    np.testing.assert_array_equal(rescaled * units, inverse_cholesky(matrix, 1))


def test_a_nearly_singular_matrix_is_whitened_as_well_as_rounding_allows(rng):
    rotation = np.linalg.qr(rng.normal(size=(150, 150)))[0]
    matrix = rotation * np.logspace(0, -10, 150) @ rotation.T
    whitener = inverse_cholesky(matrix, 1)
    np.testing.assert_allclose(whitener @ matrix @ whitener.T, np.eye(150), atol=1e10 * np.finfo(float).eps)


@pytest.mark.parametrize("column", [0, 17, 36])
@pytest.mark.parametrize("variance", [0.0, -1.0, np.nan])
def test_a_pivot_that_is_not_positive_is_refused(column, variance):
    matrix = np.eye(37)
    matrix[column, column] = variance
    with pytest.raises(np.linalg.LinAlgError):
        inverse_cholesky(matrix, 1)
    with pytest.raises(np.linalg.LinAlgError):
        solve_cholesky(matrix, matrix)
