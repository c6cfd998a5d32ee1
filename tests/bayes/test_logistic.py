import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from support import assert_close

from discrimen.bayes.logistic import fit_logistic


@pytest.mark.parametrize("signed", [False, True])
def test_it_finds_the_minimum_that_scipy_finds(signed):
    rng = np.random.default_rng(0)
    fixed, scores = rng.normal(size=3), rng.normal(size=(3, 200, 3))
    codes = (scores[0] - scores[1] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    weights, usual = rng.uniform(0.5, 2, 200), np.array([1.0, 0.5, 0.0])

    def objective(v):
        logs = log_softmax(fixed + np.tensordot(v[:3], scores, 1) + v[3:], axis=1)
        return -weights @ logs[np.arange(200), codes] + 2 * ((v[:3] - usual) ** 2).sum() + 5 * v[3:] @ v[3:]

    bounds = [(None if signed else 0, None)] * 3 + [(None, None)] * 3
    best = minimize(objective, np.zeros(6), bounds=bounds, tol=1e-14).x
    fit = fit_logistic(fixed, scores, codes, weights, usual, 2.0, 5.0, signed=signed, tolerance=1e-12)
    assert_close(np.append(fit.weights, fit.offsets), best, 1e-5)
    assert fit.weights[1] < 0 if signed else fit.weights[1] == 0


def test_offsets_alone_give_the_log_shares():
    codes = np.arange(3)
    fit = fit_logistic(0.0, np.empty((0, 3, 3)), codes, np.array([1.0, 2, 5]), np.empty(0), 0, 0, tolerance=0)
    assert_close(np.exp(log_softmax(fit.offsets)), np.array([1, 2, 5]) / 8, 1e-7)


def test_shares_of_a_row_are_weighted_copies_of_it():
    rng = np.random.default_rng(0)
    scores, shares, weights = rng.normal(size=(1, 50, 3)), rng.dirichlet([1, 1, 1], 50), rng.random(50)
    options = {"usual": np.ones(1), "offset_penalty": 0.1, "signed": True, "tolerance": 1e-12}
    soft = fit_logistic(0.0, scores, shares, weights, **options)
    copies = scores.repeat(3, axis=1), np.arange(150) % 3, (weights[:, None] * shares).ravel()
    hard = fit_logistic(0.0, *copies, **options)
    assert_close([*soft.weights, *soft.offsets, soft.loss], [*hard.weights, *hard.offsets, hard.loss])
