import numpy as np
import pytest
from numpy.testing import assert_allclose

from discrimen.classifier.kernel_ridge import LEAST_KNOWN_SHARE, Coordinates, KernelRidge, Metric
from discrimen.kernels.landmarks import LandmarkPlan, interpolate
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, Coded

pytestmark = pytest.mark.usefixtures("each_build")
N_ORDERED = 4
N_COORDINATES = 6


def random_coordinates(rng, n_rows, missing_share=0.0):
    ordered = rng.uniform(-2, 2, (n_rows, N_ORDERED))
    coordinates = np.hstack([ordered, rng.integers(3, size=(n_rows, N_COORDINATES - N_ORDERED))])
    return np.where(rng.random(coordinates.shape) < missing_share, np.nan, coordinates)


def reference_similarities(metric, coordinates, points):
    sizes = np.abs(coordinates[:, None] - points)
    sizes[..., N_ORDERED:] = np.sign(sizes[..., N_ORDERED:])
    known_share = np.maximum(~np.isnan(coordinates) @ metric.shares, LEAST_KNOWN_SHARE)
    return np.exp(-np.nansum(sizes * metric.weights, axis=2) / known_share[:, None])


def random_metric(rng, narrowing=1):
    weights = narrowing * rng.uniform(0.1, 0.5, N_COORDINATES)
    return Metric(weights, rng.dirichlet(np.ones(N_COORDINATES)), N_ORDERED)


@pytest.mark.parametrize(("n_rows", "n_landmarks"), [(0, 3), (1, 1), (37, 9), (50, 32)])
def test_similarities_match_the_reference(rng, n_rows, n_landmarks):
    metric = random_metric(rng)
    rows = random_coordinates(rng, n_rows, missing_share=0.2)
    points = random_coordinates(rng, n_landmarks)
    assert_allclose(
        metric.similarities(rows, points), reference_similarities(metric, rows, points), rtol=1e-13
    )


@pytest.mark.parametrize("missing_share", [0, 0.2])
@pytest.mark.parametrize(("narrowing", "sparsity"), [(1, 0), (20, 0), (1000, 0), (1, 0.7)])
def test_kernel_ridge_matches_the_reference_at_any_bandwidth(rng, narrowing, sparsity, missing_share):
    """Products of exponentials would overflow at the narrowest. They skip a landmark's lowest values."""
    metric = random_metric(rng, narrowing)
    points = random_coordinates(rng, 23)
    points[:, :N_ORDERED][rng.random((23, N_ORDERED)) < sparsity] = -2
    rows = np.vstack([random_coordinates(rng, 101, missing_share), points])
    identity = np.tile([-2.0, 2.0], (N_ORDERED, 1))
    coordinates = Coordinates(np.arange(N_ORDERED), identity, identity, np.arange(2), np.arange(0))
    coefficients = rng.normal(size=(23, 3))
    ridge = KernelRidge(
        coordinates=coordinates,
        weights=metric.weights,
        shares=metric.shares,
        points=points,
        coefficients=coefficients,
        intercepts=np.zeros(3),
        slopes=(1.0, 0.0),
        offsets=np.zeros(3),
        training_priors=np.full(3, 1 / 3),
    )
    codes = np.nan_to_num(rows[:, N_ORDERED:], nan=MISSING).astype(np.intp)
    cells = Cells(rows[:, :N_ORDERED], tuple(Coded(np.arange(3), column) for column in codes.T))
    expected = reference_similarities(metric, rows, points) @ coefficients
    assert_allclose(ridge.log_likelihoods(cells), expected, rtol=0, atol=1e-11)


def test_interpolation_is_numpys():
    knots = np.array([[0.0, 1, 1, 1], [-3e200, 0, 1e200, 5e200]])
    heights = np.array([[-1.0, 2, 2, 2], [-2, 0, 0.5, 3]])
    values = np.tile([[-1e308, 0, 0.3, 1, 7, np.nan], [1e308, -1e200, 0, 2e200, np.nan, -np.inf]], 3)
    expected = [np.interp(*line) for line in zip(values, knots, heights, strict=True)]
    assert_allclose(interpolate(values, knots, heights), expected, atol=1e-15)


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="shape"):
        LandmarkPlan(np.ones((3, 2)), 2, np.ones((4, 2)))
    with pytest.raises(ValueError, match="ordered"):
        LandmarkPlan(np.ones((3, 2)), 3)
    with pytest.raises(ValueError, match="shape"):
        LandmarkPlan(np.ones((3, 2)), 2).run(np.ones((5, 2)))
