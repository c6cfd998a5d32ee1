import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from discrimen.kernels.moment_sums import class_moments

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("each_build")]
every_form = pytest.mark.parametrize("form", ["diagonal", "pooled", "per_class"])


def reference(X, codes, n_classes, weights, form):
    """Centre twice in extended precision, on the rows that have weight."""
    weights = np.ones(len(X)) if weights is None else weights
    weight = np.bincount(codes, weights, n_classes)
    mean = np.zeros((n_classes, X.shape[1]))
    scatter = np.zeros((n_classes, X.shape[1], X.shape[1]))
    for k in np.flatnonzero(weight):
        own = (codes == k) & (weights > 0)
        rows, w = X[own].astype(np.longdouble), weights[own]
        mean[k] = w @ rows / weight[k]
        rows -= mean[k]
        rows = (rows - w @ rows / weight[k]).astype(float)
        scatter[k] = (rows.T * w) @ rows
    forms = {"diagonal": diagonals(scatter), "pooled": scatter.sum(0, keepdims=True), "per_class": scatter}
    return weight, mean, forms[form]


def diagonals(scatter):
    return scatter if scatter.ndim == 2 else scatter.diagonal(axis1=1, axis2=2)


def assert_matches_reference(X, codes, n_classes, weights, form):
    """Each error is judged against the spread of its own columns."""
    weight, mean, scatter = class_moments(X, codes, n_classes, weights, form)
    true_weight, true_mean, true_scatter = reference(X, codes, n_classes, weights, form)
    assert_allclose(weight, true_weight, rtol=1e-13)
    assert (mean.shape, scatter.shape) == (true_mean.shape, true_scatter.shape)

    squares = reference(X, codes, n_classes, weights, "diagonal")[2]
    deviation = np.sqrt(squares / np.where(weight > 0, weight, 1)[:, None])
    assert np.all(abs(mean - true_mean) <= 1e-14 * deviation + 1e-15 * abs(true_mean))
    root = np.sqrt(diagonals(true_scatter))
    scale = root**2 if form == "diagonal" else root[:, :, None] * root[:, None, :]
    assert np.all(abs(scatter - true_scatter) <= 1e-13 * scale)
    if form != "diagonal":
        assert_array_equal(scatter, scatter.transpose(0, 2, 1))


@every_form
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "n_classes"),
    [(0, 3, 2), (1, 1, 2), (500, 17, 7), (700, 96, 2), (900, 131, 11), (140_000, 2, 3), (3000, 5, 1500)],
)
def test_moments_match_the_reference(rng, n, p, n_classes, weighted, form):
    weights = rng.integers(0, 4, n) / 4 if weighted else None
    assert_matches_reference(
        rng.normal(size=(n, p)), rng.integers(n_classes, size=n), n_classes, weights, form
    )


@every_form
def test_every_width_of_the_last_panel(rng, form):
    for p in range(1, 35):
        assert_matches_reference(rng.normal(size=(20, p)), np.arange(20) % 2, 2, None, form)


@every_form
def test_types_and_layouts(rng, in_layout, form):
    X, codes = in_layout(rng.normal(size=(300, 37))), rng.integers(3, size=300)
    weights = rng.integers(1, 4, 300).astype(float)
    codes.flags.writeable = weights.flags.writeable = False
    found = class_moments(X, codes, 3, weights, form)
    for result, expected in zip(found, reference(X.astype(float), codes, 3, weights, form), strict=True):
        assert_allclose(result, expected, rtol=0, atol=1e-13 * abs(expected).max())


@every_form
def test_offsets_far_classes_and_scales_cost_no_accuracy(rng, form):
    codes = rng.integers(3, size=150_000)
    X = rng.normal(size=(len(codes), 4)) * [1, 1, 1e-150, 1e150] + [1e8, 0, 0, 0]
    X[codes == 1, 1] += 1e5
    assert_matches_reference(X, codes, 3, None, form)


@every_form
@pytest.mark.parametrize("position", [0, 1, 127, 999])
@pytest.mark.parametrize("weight", [0, 1e-20, 1, 5])
def test_a_wild_row_costs_no_accuracy(rng, position, weight, form):
    X, codes, weights = rng.normal(size=(1000, 5)), np.arange(1000) // 600, np.ones(1000)
    X[position, :3], weights[position] = 1e8, weight
    assert_matches_reference(X, codes, 2, weights, form)


@every_form
def test_a_long_stretch_of_weightless_wild_rows_is_ignored(rng, form):
    X, weights = rng.normal(size=(70_000, 3)), np.ones(70_000)
    X[:66_000], weights[:66_000] = 1e200, 0
    assert_matches_reference(X, np.zeros(70_000, np.intp), 2, weights, form)


@every_form
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_column_is_exact(rng, weighted, form):
    codes, constants = rng.integers(3, size=140_000), np.array([0.1, 1e8 / 3, -0.7])
    X = rng.normal(size=(len(codes), 3))
    X[:, 1] = constants[codes]
    weights = rng.random(len(codes)) if weighted else None
    if weighted:
        X[:300, 1], weights[:300] = 12.3, 0
    _, mean, scatter = class_moments(X, codes, 3, weights, form)
    assert_array_equal(mean[:, 1], constants)
    assert not scatter[:, 1].any()


@every_form
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weightless", [slice(0), slice(200, 201), slice(None)])
@pytest.mark.parametrize("row", [0, 200])
def test_cells_that_are_not_finite_propagate(rng, row, weightless, value, form):
    X, weights = rng.normal(size=(400, 14)), np.ones(400)
    X[row, 13], weights[weightless] = value, 0
    _, mean, scatter = class_moments(X, np.arange(400) % 2, 2, weights, form)
    is_finite = np.isfinite(mean).all(axis=0) & np.isfinite(diagonals(scatter)).all(axis=0)
    assert_array_equal(np.flatnonzero(~is_finite), [13])


@every_form
def test_overflow_propagates(rng, form):
    scatter = class_moments(rng.normal(size=(50, 2)) * 1e200, np.zeros(50, np.intp), 1, None, form)[2]
    assert not np.isfinite(diagonals(scatter)).any()


@every_form
@pytest.mark.parametrize(("n", "p", "n_classes"), [(300_000, 3, 4), (17_000, 270, 5)])
@pytest.mark.large
def test_the_thread_count_changes_no_bit(rng, monkeypatch, n, p, n_classes, form):
    X, codes = rng.normal(size=(n, p)), rng.integers(n_classes, size=n)
    results = set()
    for threads in (1, 2, 5):
        monkeypatch.setattr("discrimen.kernels.moment_sums.thread_count", lambda threads=threads: threads)
        results.add(b"".join(result.tobytes() for result in class_moments(X, codes, n_classes, None, form)))
    assert len(results) == 1


@pytest.mark.large
def test_wide_diagonal_moments(rng):
    X, codes = rng.normal(size=(12, 50_000)), np.arange(12) % 2
    _, mean, scatter = class_moments(X, codes, 2, None, "diagonal")
    assert_allclose(mean[1], X[1::2].mean(axis=0), rtol=0, atol=1e-14)
    assert_allclose(scatter[1], 6 * X[1::2].var(axis=0), rtol=1e-13)


@every_form
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.large
def test_the_input_is_not_copied(peak_bytes, dtype, form):
    X, codes = np.ones((1_000_000, 16), dtype, order="F"), np.arange(1_000_000) % 8
    assert peak_bytes(lambda: class_moments(X, codes, 8, None, form)) < X.nbytes / 10


@pytest.mark.large
def test_pooling_many_classes_keeps_few_matrices(peak_bytes):
    X, codes = np.ones((2000, 768)), np.arange(2000) % 1000
    assert peak_bytes(lambda: class_moments(X, codes, 1000, None, "pooled")) < 10 * 768**2 * 8


@pytest.mark.parametrize("codes", [[0, 2], [-1, 0], [0]])
def test_bad_codes_are_refused(codes):
    with pytest.raises(ValueError, match="code"):
        class_moments(np.ones((2, 2)), np.array(codes), 2, None, "pooled")
