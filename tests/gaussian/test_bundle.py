"""Densities scored together, against SciPy's marginals."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal, multivariate_t

from discrimen.classifier.combinations import Average
from discrimen.classifier.gaussians import Gaussians
from discrimen.errors import RowError
from discrimen.gaussian.covariance.factors import DenseFactor
from discrimen.gaussian.density.bundle import Bundle
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile
from discrimen.rows.cells import Cells

N_CLASSES = 3
TAILS = 5.0
PRIORS = np.array([0.5, 0.3, 0.2])
WEIGHTS = (0.1, 0.2, 0.3, 0.25, 0.15)


def make_members(p, rng):
    """Pairs of densities and their classes' covariances. Some differ only in tails, means or columns."""
    own = [a @ a.T / p + np.eye(p) for a in rng.normal(size=(N_CLASSES, p, p))]
    means, every = rng.normal(size=(N_CLASSES, p)), np.arange(p)
    factors = tuple(map(DenseFactor.of_matrix, own))
    normal = Profile(np.ones(N_CLASSES))
    student = Profile(np.full(N_CLASSES, 1 / TAILS), np.full(N_CLASSES, TAILS))
    return [
        (Densities(means, every, factors, normal), own),
        (Densities(means, every, factors[:1], student), own[:1] * N_CLASSES),
        (Densities(means, every, factors, student), own),
        (Densities(means + 1, every, factors, normal), own),
        (Densities(means, every[1:], tuple(DenseFactor.of_matrix(c[1:, 1:]) for c in own), normal), own),
    ]


def log_density(row, densities, k, covariance):
    seen = densities.kept[~np.isnan(row[densities.kept])]
    if not seen.size:
        return 0.0
    shape = densities.means[k, seen], covariance[np.ix_(seen, seen)]
    law = (
        multivariate_normal(*shape)
        if densities.profile.degrees_of_freedom is None
        else multivariate_t(*shape, df=TAILS)
    )
    return law.logpdf(row[seen])


@pytest.mark.parametrize(("p", "n_measured"), [(4, 2), (40, 4)], ids=["joined", "apart"])
@pytest.mark.parametrize("n_rows", [1, 12])
@pytest.mark.parametrize("gap_share", [0, 0.3, 1])
def test_each_member_gets_its_own_marginal_density(p, n_measured, n_rows, gap_share):
    rng = np.random.default_rng(0)
    members = make_members(p, rng)
    rows = np.where(rng.random((n_rows, p)) < gap_share, np.nan, rng.normal(size=(n_rows, p)))
    bundle = Bundle.of([densities for densities, _ in members])
    expected = [
        [[log_density(row, densities, k, covariance) for row in rows] for k, covariance in enumerate(own)]
        for densities, own in members
    ]
    found = bundle.log_densities(rows).T.reshape(len(members), N_CLASSES, n_rows)
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)
    assert len(bundle.measured) == n_measured

    posteriors = softmax(np.array(expected) + np.log(PRIORS)[:, None], axis=1)
    likelihoods = np.einsum("m,mkn->nk", WEIGHTS, posteriors) / PRIORS
    found = average_of(members).log_likelihoods(Cells(rows))
    np.testing.assert_allclose(found, np.log(likelihoods), rtol=1e-11, atol=1e-11)


def average_of(members):
    return Average(tuple(Gaussians(densities) for densities, _ in members), WEIGHTS, PRIORS)


def test_far_rows_get_each_members_care_and_infinite_ones_are_refused():
    average = average_of(make_members(4, np.random.default_rng(0)))
    assert np.isfinite(average.log_likelihoods(Cells(np.full((2, 4), 1e8)))).all()
    with pytest.raises(RowError, match="lies so far"):
        average.log_likelihoods(Cells(np.full((2, 4), 1e200)))
    with pytest.raises(RowError, match="infinity in column 2"):
        average.log_likelihoods(Cells(np.array([[0, 0, np.inf, 0]])))
