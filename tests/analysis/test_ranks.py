import json
from functools import reduce

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import assert_close, reference, reference_folder

import discrimen as dn
from discrimen.analysis.evaluation import ranks
from discrimen.analysis.evaluation.roc import Area


@pytest.mark.parametrize("name", ["default", "pima"])
def test_auc_and_its_interval_agree_with_r(name):
    data, expected = reference(name), json.loads((reference_folder(name) / "selection.json").read_text())
    p = dn.LinearDiscriminantAnalysis(ddof=1).fit(data.X, data.y).predict_proba(data.X_test)[:, 1]
    for kind, given in {"exact": p, "tied": np.floor(10 * p) / 10}.items():
        found = dn.evaluate(np.column_stack([1 - given, given]), data.y_test)
        assert_close(found.auc, expected["roc"][kind]["auc"])
        assert_close(found.delong_interval, expected["roc"][kind]["interval"])


def test_each_of_several_classes_is_ranked_against_the_rest_with_its_ties():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=500)
    votes = rng.multinomial(10, 0.2 + 0.2 * np.eye(4)[y]) / 10
    assert_close(dn.evaluate(votes, y).auc, [roc_auc_score(y == k, votes[:, k]) for k in range(4)], 1e-12)


def test_the_interval_is_clipped_and_certain_rows_are_still_ranked():
    probabilities = dn.posterior([[0, score] for score in (50, 60, 80, 70, 90, 100)])
    found = dn.evaluate(probabilities, [0, 0, 0, 1, 1, 1])
    assert_close([found.auc, found.delong_interval[1]], [8 / 9, 1])


def test_past_the_limit_rows_become_bins_that_lose_little(monkeypatch):
    monkeypatch.setattr(ranks, "EXACT_ROWS", 2500)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    logs = dn.log_posterior(30 * (rng.normal(size=(6000, 2)) + np.eye(2)[y]))

    def of(rows):
        return ranks.Ranks.of(logs[rows], y[rows], np.ones(len(rows)), 0 * rows)

    merged = reduce(ranks.Ranks.merge, map(of, np.arange(6000).reshape(6, -1)))
    assert not merged.blocks
    for k in (0, 1):
        binned, exact = (Area.of(each.ranking(k)) for each in (merged, of(np.arange(6000))))
        assert_close([binned.auc, *binned.interval], [exact.auc, *exact.interval], 1e-5)


def test_logits_survive_underflow_and_certainty():
    logs = np.array([[0, -2000, -2000], [0, -np.inf, -np.inf], np.log([0.5, 0.3, 0.2])])
    expected = [[2000 - np.log(2), -2000, -2000], [np.inf, -np.inf, -np.inf], np.log([1, 3 / 7, 1 / 4])]
    np.testing.assert_allclose(ranks.logits_of(logs), expected, atol=1e-9)


def test_reweighting_gives_the_rest_the_mixture_of_the_priors():
    rng, priors = np.random.default_rng(0), np.array([0.9, 0.08, 0.02])
    y = np.arange(900) % 3
    probabilities = dn.posterior(rng.normal(size=(900, 3)) + np.array([[3, 0, 0], [0, 1, 1], [0, 1, 1.5]])[y])
    found = dn.evaluate(probabilities, y, priors=priors, reweight=True)
    for k, curve in enumerate(found.roc):
        assert_close(found.auc[k], roc_auc_score(y == k, probabilities[:, k], sample_weight=priors[y]), 1e-12)
        (at,), rest = curve.reaching(np.array([0.05])), y != k
        assert_close(
            curve.specificity[at], np.average(probabilities[rest, k] < 0.05, weights=priors[y[rest]])
        )


def test_a_class_of_no_worth_adds_nothing_to_an_interval():
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    probabilities = dn.posterior(rng.normal(size=(300, 3)) + np.eye(3)[y])
    found = dn.evaluate(probabilities, y, priors=[0.9, 0.1, 0], reweight=True)
    without = dn.evaluate(probabilities[y < 2], y[y < 2], classes=[0, 1, 2])
    assert_close(found.auc_interval[:2], without.auc_interval[:2], 1e-12)


def test_binned_rows_say_that_they_are_not_reweighted(monkeypatch):
    monkeypatch.setattr(ranks, "EXACT_ROWS", 5)
    part = ranks.Ranks.of(np.log(np.full((3, 3), 1 / 3)), np.arange(3), np.ones(3), np.zeros(3, np.intp))
    with pytest.warns(dn.DiscrimenWarning, match="not at the priors"):
        part.merge(part).ranking(0, np.array([0.5, 0.3, 0.2, 0]))
