import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp

from discrimen.kernels.averages import AveragePlan, MemberTerms

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("each_build")]


@pytest.mark.parametrize(("n_rows", "n_members", "n_classes"), [(0, 2, 2), (1, 1, 2), (70, 5, 11)])
@pytest.mark.parametrize("spread", [1, 1e4], ids=["near", "past underflow"])
def test_it_is_the_log_of_the_average(rng, n_rows, n_members, n_classes, spread):
    shape = n_members, n_classes
    columns = rng.integers(9, size=shape)
    distances = spread * rng.chisquare(3, size=(n_rows, columns.max() + 1))
    rates = rng.random(shape) * (np.arange(n_members) % 2)[:, None]
    terms = MemberTerms(columns, rng.normal(size=shape), rng.uniform(0.5, 2, shape), rates)
    weights = rng.dirichlet(np.ones(n_members))
    log_priors = np.log(rng.dirichlet(np.ones(n_classes)))

    falls = np.where(rates > 0, np.log1p(rates * distances[:, columns]), distances[:, columns])
    log_posteriors = log_softmax(terms.offsets - terms.slopes * falls + log_priors, axis=2)
    expected = logsumexp(log_posteriors + np.log(weights)[:, None], axis=1)
    logs, are_within = AveragePlan(terms, weights, log_priors, 1e10).run(distances)
    assert_allclose(logs, expected, rtol=1e-13, atol=1e-13)
    assert are_within


@pytest.mark.parametrize("value", [1e11, np.inf, np.nan])
def test_one_score_past_the_limit_is_reported(value):
    scores = np.zeros((70, 4))
    scores[69, 3] = value
    assert not AveragePlan(MemberTerms.of_scores(2, 2), np.full(2, 0.5), np.zeros(2), 1e10).run(scores)[1]


def test_a_table_without_some_column_is_refused():
    with pytest.raises(ValueError, match="shape"):
        AveragePlan(MemberTerms.of_scores(2, 2), np.full(2, 0.5), np.zeros(2), 1e10).run(np.zeros((5, 3)))
