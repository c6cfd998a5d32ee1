from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from discrimen.kernels.scores import (
    diagonal_plan,
    linear_plan,
    products,
    shared_plan,
    softmax,
    triangular_plan,
)

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("each_build")]
DIAGONAL_KINDS = ["linear", "diagonal", "shared diagonal", "student diagonal"]
KINDS = [*DIAGONAL_KINDS, "triangular", "shared triangular", "student triangular"]
every_kind = pytest.mark.parametrize("kind", KINDS)


class Scorer:
    """A random model of one kind, which the kernels and NumPy can both evaluate."""

    def __init__(self, rng, kind, p, n_classes, shift=0.0):
        self.is_linear = kind == "linear"
        self.means = rng.normal(size=(n_classes, p)) + shift
        self.offsets = rng.normal(size=n_classes)
        self.slopes = rng.uniform(0.5, 2, n_classes)
        self.rates = rng.uniform(0.1, 1, n_classes) if "student" in kind else None
        count = 1 if "shared" in kind else n_classes
        if "triangular" in kind:
            self.weights = np.tril(rng.normal(size=(count, p, p))) / p
        else:
            self.weights = rng.normal(size=(count, p)) / np.sqrt(p)

    def plan(self):
        if self.is_linear:
            return linear_plan(self.means[0], self.weights)
        if self.weights.ndim == 2:
            return diagonal_plan(self.means, self.weights)
        if len(self.weights) > 1:
            return triangular_plan(self.means, self.weights)
        return shared_plan(self.means[0], self.weights[0], (self.means - self.means[0]) @ self.weights[0].T)

    def __call__(self, X, normalise=False, **options):
        return self.plan().run(X, self.offsets, self.slopes, self.rates, normalise=normalise, **options)

    def distances(self, X):
        centred = X.astype(np.longdouble) - self.means[:, None]
        white = centred * self.weights[:, None] if self.weights.ndim == 2 else centred @ self.weights.mT
        return (white**2).sum(axis=2).T

    def reference(self, X):
        X = X.astype(np.longdouble)
        if self.is_linear:
            return (X - self.means[0]) @ self.weights.T + self.offsets
        distances = self.distances(X)
        decay = distances if self.rates is None else np.log1p(self.rates * distances)
        return self.offsets - self.slopes * decay


def reference_softmax(scores):
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def assert_matches_reference(scorer, X):
    expected = scorer.reference(X)
    for normalise, truth in [(False, expected), (True, reference_softmax(expected))]:
        out, flagged = scorer(X, normalise)
        assert (out.shape, out.dtype, flagged.shape, flagged.dtype) == (truth.shape, float, (0,), np.intp)
        assert_allclose(out, truth.astype(float), rtol=1e-13, atol=1e-13)


@every_kind
@pytest.mark.parametrize(
    ("n", "p", "n_classes"),
    [(0, 3, 2), (1, 1, 2), (101, 17, 7), (205, 128, 5), (40, 131, 3), (35, 259, 2), (37, 3, 2001)],
)
def test_scores_match_the_reference(rng, kind, n, p, n_classes):
    assert_matches_reference(Scorer(rng, kind, p, n_classes), rng.normal(size=(n, p)))


@every_kind
def test_every_small_size(rng, kind):
    for p in range(1, 20):
        assert_matches_reference(Scorer(rng, kind, p, p + 1), rng.normal(size=(30 + p, p)))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_distances_come_from_the_same_pass(rng, kind):
    scorer, X, distances = Scorer(rng, kind, 7, 5), rng.normal(size=(101, 7)), np.empty((101, 5))
    assert_array_equal(scorer(X, True, distances=distances)[0], scorer(X, True)[0])
    assert_allclose(distances, scorer.distances(X).astype(float), rtol=1e-13)


@pytest.mark.parametrize("kind", DIAGONAL_KINDS)
@pytest.mark.large
def test_wide_rows(rng, kind):
    assert_matches_reference(Scorer(rng, kind, 50_000, 2), rng.normal(size=(33, 50_000)))


@every_kind
def test_a_large_offset_costs_no_accuracy(rng, kind):
    assert_matches_reference(Scorer(rng, kind, 9, 3, shift=1e8), rng.normal(size=(50, 9)) + 1e8)


@pytest.mark.parametrize("kind", ["linear", "diagonal", "triangular"])
def test_types_and_layouts_change_no_bit(rng, in_layout, kind):
    scorer, X = Scorer(rng, kind, 141, 3), in_layout(rng.normal(size=(70, 141)))
    scorer.means.flags.writeable = False
    scorer.weights = np.asfortranarray(scorer.weights)
    assert_array_equal(scorer(X)[0], scorer(np.ascontiguousarray(X, float))[0])


@every_kind
@pytest.mark.parametrize("normalise", [False, True])
def test_float32_output_is_rounded_once(rng, kind, normalise):
    scorer, X = Scorer(rng, kind, 5, 3), rng.normal(size=(50, 5))
    expected = scorer(X, normalise)[0].astype(np.float32)
    assert_array_equal(scorer(X, normalise, dtype=np.float32)[0], expected, strict=True)


@every_kind
def test_a_zero_prior(rng, kind):
    scorer, X = Scorer(rng, kind, 5, 3), rng.normal(size=(50, 5))
    scorer.offsets[1] = -np.inf
    assert_matches_reference(scorer, X)
    assert not scorer(X, normalise=True)[0][:, 1].any()


@every_kind
@pytest.mark.parametrize("normalise", [False, True])
def test_cells_that_are_not_finite_are_flagged_even_at_zero_weight(rng, kind, normalise):
    scorer, X = Scorer(rng, kind, 133, 3), rng.normal(size=(300, 133))
    scorer.weights[..., ::2] = 0
    scorer.weights[:, ::2] = 0
    rows = 2 * np.arange(133)
    X[rows, np.arange(133)] = np.resize([np.nan, np.inf, -np.inf], 133)
    out, flagged = scorer(X, normalise)
    assert_array_equal(flagged, rows)
    assert_array_equal(np.delete(out, rows, axis=0), scorer(np.delete(X, rows, axis=0), normalise)[0])


@pytest.mark.parametrize("kind", ["linear", "diagonal", "triangular", "student triangular"])
@pytest.mark.parametrize("normalise", [False, True])
def test_one_score_that_overflows_is_flagged(rng, kind, normalise):
    scorer, X = Scorer(rng, kind, 1, 3), rng.normal(size=(20, 1))
    scorer.weights[2], X[7] = (-1e300 if kind == "linear" else 1e150), 1e20
    assert_array_equal(scorer(X, normalise)[1], [7])


@every_kind
@pytest.mark.large
def test_rows_beyond_the_limit_are_flagged_across_blocks_and_threads(rng, monkeypatch, kind):
    scorer, X = Scorer(rng, kind, 2, 3), rng.normal(size=(500_000, 2))
    sizes = abs(scorer(X)[0].max(axis=1))
    limit = np.sort(sizes)[-100]
    results = set()
    for threads in (1, 3):
        monkeypatch.setattr("discrimen.kernels.threads.thread_count", lambda threads=threads: threads)
        out, flagged = scorer(X, normalise=True, limit=limit)
        assert_array_equal(flagged, np.flatnonzero(sizes > limit))
        results.add(out.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("kind", ["linear", "diagonal", "triangular"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.large
def test_the_input_is_not_copied(rng, peak_bytes, kind, dtype):
    X = np.ones((300_000, 16), dtype, order="F")
    assert peak_bytes(partial(Scorer(rng, kind, 16, 3), X)) < X.nbytes / 10


@every_kind
def test_wrong_shapes_and_types_are_refused(rng, kind):
    scorer = Scorer(rng, kind, 4, 3)
    with pytest.raises(ValueError, match="shape"):
        scorer(np.ones((2, 5)))
    with pytest.raises(ValueError, match="float32 or float64"):
        scorer(np.ones((2, 4)), dtype=np.int64)


@pytest.mark.parametrize(("n", "n_classes"), [(0, 2), (1, 2), (77, 10), (40, 3001)])
def test_softmax_matches_the_reference(rng, n, n_classes):
    scores = 10 * rng.normal(size=(n, n_classes))
    out, flagged = softmax(scores)
    assert_allclose(out, reference_softmax(scores), rtol=1e-14)
    assert not flagged.size


def test_softmax_types_and_layouts(rng, in_layout):
    scores = in_layout(rng.normal(size=(70, 11)))
    expected = softmax(np.ascontiguousarray(scores, float))[0]
    dtype = np.float32 if scores.dtype == np.float32 else np.float64
    assert_array_equal(softmax(scores)[0], expected.astype(dtype), strict=True)


def test_softmax_of_infinities():
    inf, nan = np.inf, np.nan
    scores = [
        [0, -inf, -inf],
        [nan, 0, 0],
        [0, nan, 0],
        [0, inf, 0],
        [-inf, -inf, -inf],
        [0, 0, inf],
        [-1e308, 1e308, 0],
    ]
    out, flagged = softmax(np.array(scores))
    assert_array_equal(flagged, [1, 2, 3, 4, 5])
    assert_array_equal(out[[0, 6]], [[1, 0, 0], [0, 1, 0]])


def test_large_products_match_the_reference(rng):
    vectors = rng.normal(size=(11, 200))
    matrix = rng.normal(size=(200, 150)).T
    assert_allclose(products(vectors, matrix), vectors @ matrix.T, rtol=0, atol=1e-13)
