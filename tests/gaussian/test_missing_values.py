"""Every route to the marginal densities, against the observed block of the covariance."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal, multivariate_t

import discrimen as dn
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor, LowRankFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile
from discrimen.gaussian.density.scoring import posteriors_and_distances, score_rows
from discrimen.rows.cells import Cells

pytestmark = pytest.mark.filterwarnings("error", "ignore:No row has a value")


def make(shape="dense", shared=True, student=False, p=7, n_classes=4, units=1.0):
    """Densities whose column 1 is dropped, and their covariances over the rest."""
    rng, factors, matrices = np.random.default_rng(5), [], []
    for _ in range(1 if shared else n_classes):
        root, ridge = rng.normal(size=(3, p - 1)) * (shape != "diagonal"), rng.uniform(0.3, 1, p - 1)
        matrices.append(root.T @ root + np.diag(ridge))
        factor = {
            "dense": DenseFactor.of_matrix(matrices[-1]),
            "diagonal": DiagonalFactor(ridge**-0.5),
            "low rank": LowRankFactor.of_root(root, ridge),
        }[shape]
        factors.append(factor.stretch(np.full(p - 1, units)))
    degrees_of_freedom = 3.0 + np.arange(n_classes) % 2 if student else None
    profile = Profile(1 / degrees_of_freedom if student else np.ones(n_classes), degrees_of_freedom)
    means = rng.normal(size=(n_classes, p)) * units
    return Densities(means, np.delete(np.arange(p), 1), tuple(factors), profile), matrices


def expected_scores(densities, matrices, rows):
    scores = np.zeros((len(rows), len(densities.means)))
    rows, means = rows[:, densities.kept], densities.means[:, densities.kept]
    patterns, pattern_of = np.unique(~np.isnan(rows), axis=0, return_inverse=True)
    for i, seen in enumerate(patterns):
        for k, mean in enumerate(means if seen.any() else ()):
            given, degrees_of_freedom = (
                (mean[seen], matrices[k % len(matrices)][seen][:, seen]),
                densities.profile.degrees_of_freedom,
            )
            law = (
                multivariate_normal(*given)
                if degrees_of_freedom is None
                else multivariate_t(*given, degrees_of_freedom[k])
            )
            scores[pattern_of.ravel() == i, k] = law.logpdf(rows[pattern_of.ravel() == i][:, seen])
    return scores


def incomplete_rows(p, share=0.3, n_scattered=30):
    """Scattered gaps, an empty row, and patterns common enough for marginals of their own."""
    rng = np.random.default_rng(6)
    rows = rng.normal(size=(n_scattered + 9000, p))
    rows[:n_scattered][rng.random((n_scattered, p)) < share] = np.nan
    rows[2] = rows[n_scattered::3, 2:5] = rows[n_scattered + 1 :: 3, 1] = np.nan
    return rows


@pytest.mark.parametrize("shape", ["dense", "diagonal", "low rank"])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("student", [True, False])
def test_batches_and_single_rows_get_the_marginal_densities(shape, shared, student):
    (densities, matrices), rows = make(shape, shared, student), incomplete_rows(7)
    log_priors = np.log([0.1, 0.2, 0.3, 0.4])
    expected = expected_scores(densities, matrices, rows) + log_priors
    mostly_complete = np.r_[:30, 32:9000:3]
    for chosen in [slice(None), mostly_complete, slice(5), *(slice(i, i + 1) for i in range(34))]:
        cells = Cells(rows[chosen])
        assert_allclose(
            score_rows(densities, cells, log_priors, "scores"), expected[chosen], atol=1e-11, rtol=0
        )
        posteriors, distances = posteriors_and_distances(densities, cells, log_priors)
        assert_allclose(densities.log_densities(distances) + log_priors, expected[chosen], atol=1e-11, rtol=0)
        for found in (posteriors, score_rows(densities, cells, log_priors, "posterior")):
            assert_allclose(found, softmax(expected[chosen], axis=1), atol=1e-12, rtol=0)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_many_columns(shared, share):
    (densities, matrices), rows = (
        make(shared=shared, p=170, n_classes=2),
        incomplete_rows(170, share, 12)[:12],
    )
    expected = expected_scores(densities, matrices, rows)
    for chosen in (slice(None), slice(1)):
        found = score_rows(densities, Cells(rows[chosen]), np.zeros(2), "scores")
        assert_allclose(found, expected[chosen], atol=1e-10, rtol=0)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("units", [1e-170, 1e170])
def test_units_change_no_distance(shared, units):
    rows = incomplete_rows(7)
    found = make(shared=shared, units=units)[0].distances(rows * units).squared
    assert_allclose(found, make(shared=shared)[0].distances(rows).squared, atol=1e-11)


@pytest.mark.parametrize("shape", ["dense", "diagonal"])
def test_far_classes_cost_no_digits(shape):
    densities, matrices = make(shape, student=True, n_classes=40)
    densities.means[:10] += 1e5
    rows = incomplete_rows(7, n_scattered=6)[:300] + 1e5
    found = score_rows(densities, Cells(rows), np.zeros(40), "scores")
    assert_allclose(found, expected_scores(densities, matrices, rows), atol=1e-9, rtol=0)


@pytest.mark.parametrize("shared", [True, False])
def test_gaps_in_nearly_collinear_columns(shared):
    """Column 1 is column 0 but for 1e-8, and column 2 is independent."""
    whitener = np.array([[1, 0, 0], [-1e8, 1e8, 0], [0, 0, 1]])
    means = np.array([[0.0, 0, 0], [1, 1, 2]])
    densities = Densities(means, np.arange(3), (DenseFactor(whitener),) * (2 - shared), Profile(np.ones(2)))
    rows = np.tile([[np.nan, np.nan, 0.5], [0.25, np.nan, 0.5]], (20, 1))
    expected = np.nansum((rows[:, None] - means) ** 2, axis=2)
    assert_allclose(densities.distances(rows).squared, expected, atol=1e-7)


def test_errors_name_the_row_whatever_its_route():
    densities, rows = make(shared=False)[0], incomplete_rows(7)
    for row in (4, 3030):
        for value, message in [(1e200, "lies so far"), (np.inf, "has infinity")]:
            spoilt = rows.copy()
            spoilt[row, 0] = value
            for run in (posteriors_and_distances, lambda *given: score_rows(*given, "posterior")):
                with pytest.raises(dn.InputError, match=f"Row {row} {message}"):
                    run(densities, Cells(spoilt), np.zeros(4))


def test_remembered_marginals_are_bounded_and_change_nothing():
    densities, rows = make(p=12)[0], incomplete_rows(12, 0.5, 400)[:400]
    size = len(pickle.dumps(densities))
    first, second = (
        [score_rows(densities, Cells(r[None]), np.zeros(4), "scores") for r in rows] for _ in "12"
    )
    assert_array_equal(first, second)
    assert len(densities._marginals) <= 256
    assert len(pickle.dumps(densities)) == size


@pytest.mark.parametrize("share", [0, 0.1])
def test_memory_does_not_grow_with_classes_times_features(share):
    rng = np.random.default_rng(0)
    model, rows = (
        dn.Model.from_parameters(rng.normal(size=(1000, 64)), np.eye(64)),
        rng.normal(size=(500, 64)),
    )
    rows[:, 3] = rows[rng.random(rows.shape) < share] = np.nan
    tracemalloc.start()
    model.predict_proba(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 8 * 500 * 1000


def test_a_tempered_normal_profile_is_not_taken_for_a_linear_one():
    plain, rows = make()[0], Cells(incomplete_rows(7)[:90])
    tempered = replace(plain, profile=Profile(np.ones(4), inverse_temperature=0.5))
    expected = softmax(0.5 * score_rows(plain, rows, np.zeros(4), "scores"), axis=1)
    assert_allclose(score_rows(tempered, rows, np.zeros(4), "posterior"), expected, atol=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("p", [7, 300])
def test_columns_that_are_nearly_always_empty(order, p):
    (densities, matrices), rng = make(p=p), np.random.default_rng(1)
    rows = np.asarray(rng.normal(size=(200, p)), order=order)
    rows[:, [0, p - 2]] = rows[5, 3] = np.nan
    rows[7, 0] = rows[199, p - 2] = rows[101, [0, p - 2]] = 0.5
    expected = softmax(expected_scores(densities, matrices, rows), axis=1)
    assert_allclose(score_rows(densities, Cells(rows), np.zeros(4), "posterior"), expected, atol=1e-11)
    with pytest.raises(dn.InputError, match="Row 0 has NaN"):
        score_rows(densities, Cells(rows, allow_missing=False), np.zeros(4), "posterior")
    rows[9, 0] = np.inf
    with pytest.raises(dn.InputError, match="Row 9 has infinity"):
        score_rows(densities, Cells(rows), np.zeros(4), "posterior")


@pytest.mark.parametrize("share", [0.02, 0.3, 0.7, 0.9])
def test_wide_classes_in_one_basis(share):
    """At the last share, too few columns are left to span the basis."""
    rng = np.random.default_rng(2)
    scale, basis = rng.uniform(0.5, 2, 60), np.linalg.qr(rng.normal(size=(60, 12)))[0]
    factors = tuple(LowRankFactor(scale, basis, root.T @ root) for root in 5 * rng.normal(size=(3, 4, 12)))
    matrices = [(np.eye(60) + basis @ f.excess @ basis.T) * np.outer(scale, scale) for f in factors]
    densities = Densities(rng.normal(size=(3, 60)), np.arange(60), factors, Profile(np.ones(3)))
    rows = np.where((rng.random((4, 60)) < share)[[0, 1, 2, 1, 3, 1]], np.nan, rng.normal(size=(6, 60)))
    found = score_rows(densities, Cells(rows), np.zeros(3), "scores")
    assert_allclose(found, expected_scores(densities, matrices, rows), atol=1e-9, rtol=0)


@pytest.mark.parametrize("p", [3, 9, 60])
def test_conditionals_are_the_schur_complements(p):
    rng = np.random.default_rng(p)
    covariances = np.array([np.cov(rng.normal(size=(p, 3 * p))) for _ in range(3)])
    precisions, which = np.linalg.inv(covariances), rng.integers(3, size=(2, 50))
    missing, residuals = (rng.random((8, p)) < 0.7)[rng.integers(8, size=50)], rng.normal(size=(50, p))
    pulls, reached = np.einsum("fnij,nj->fni", precisions[which], residuals * ~missing), []
    for given in conditionals(missing, precisions, which):
        reached += given.rows.tolist()
        means, spreads, growths = given.means(given.at(pulls)), given.covariances(), given.log_determinants()
        for f, i in np.ndindex(growths.shape):
            row = given.rows[i]
            whole, unseen, seen = covariances[which[f, row]], missing[row], ~missing[row]
            slopes = whole[unseen][:, seen] @ np.linalg.inv(whole[seen][:, seen])
            spread = whole[unseen][:, unseen] - slopes @ whole[seen][:, unseen]
            assert_allclose(means[f, :, i], slopes @ residuals[row, seen], atol=1e-11)
            assert_allclose(spreads[f, i], spread, atol=1e-11)
            assert_allclose(growths[f, i], -np.linalg.slogdet(spread)[1], atol=1e-10)
    assert sorted(reached) == np.flatnonzero(missing.any(axis=1)).tolist()
