"""Scores to posteriors to decisions."""

import mpmath as mp
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from support import assert_close

import discrimen as dn

TREAT = {"treat": {"ill": 0, "well": 1}, "wait": {"ill": 20, "well": 0}}


def test_known_posteriors():
    assert_close(dn.posterior([2.4, 1.1, -0.7]), [0.75897, 0.20684, 0.03419], 5e-6)
    assert_close(dn.posterior([-1.1931, -1.8971, -3.6094]), [0.6314, 0.3123, 0.0564], 5e-5)
    assert dn.posterior([[0, -np.inf], [1e308, -1e308], [5, 5]]).tolist() == [[1, 0], [1, 0], [0.5, 0.5]]
    assert dn.posterior(np.zeros((2, 3, 4), np.float32)).dtype == np.float32


@given(st.lists(st.floats(-700, 700), min_size=2, max_size=6))
def test_log_posterior_has_full_relative_accuracy(scores):
    expected = oracle.log_softmax([mp.mpf(s) for s in scores])
    assert_allclose(dn.log_posterior(scores), expected, rtol=2e-13, atol=1e-307)


def test_the_winner_keeps_its_digits():
    assert_allclose(dn.log_posterior([0, -50]), [-1.9287498479639178e-22, -50], rtol=1e-15)


def test_priors_are_added_as_logs():
    assert_close(dn.posterior([1e300, 1e300], [0.2, 0.8]), [0.2, 0.8], 1e-15)
    assert_close(dn.posterior([1e300, 0, np.log(3)], [0, 0.5, 0.5]), [0, 0.25, 0.75], 1e-15)
    assert dn.log_posterior([3, 1], [0, 1]).tolist() == [-np.inf, 0]
    assert_close(dn.posterior(pd.DataFrame({"b": [0], "a": [0]}), {"a": 0.9, "b": 0.1}), [[0.1, 0.9]])
    with pytest.warns(dn.DiscrimenWarning, match="rescaled"):
        assert_close(dn.posterior([0, 0], [1, 3]), [0.25, 0.75])


@given(st.floats(-700, 30))
def test_sigmoid_and_logit(a):
    p = dn.sigmoid(a)
    assert_allclose(p, float(1 / (1 + mp.exp(-mp.mpf(a)))), rtol=1e-15)
    assert_allclose(dn.logit(p), float(mp.log(mp.mpf(p) / (1 - mp.mpf(p)))), rtol=1e-15)


def test_sigmoid_and_logit_at_the_ends():
    assert dn.sigmoid([-np.inf, -1e308, np.inf]).tolist() == [0, 0, 1]
    assert dn.logit([0, 1]).tolist() == [-np.inf, np.inf]


def test_the_best_action_need_not_be_the_most_probable_class():
    decision = dn.decide([[0.5, 0.3, 0.2]], [[0, 4, 4], [1, 0, 1], [1, 1, 0]])
    assert_close(decision.risks, [[2.0, 0.7, 0.8]])
    assert_close(decision.risk, [0.7])
    assert decision.action.tolist() == [1]


@pytest.mark.parametrize(
    "loss",
    [
        TREAT,
        {"treat": {"well": 1, "ill": 0}, "wait": {"ill": 20, "well": 0}},
        pd.DataFrame(TREAT).T,
        pd.DataFrame(TREAT).rename_axis("true"),
        pl.DataFrame({"action": ["treat", "wait"], "well": [1, 0], "ill": [0, 20]}),
    ],
)
def test_losses_are_matched_by_label(loss):
    decision = dn.decide([[0.9, 0.1], [0.99, 0.01]], dn.LossTable(loss), classes=["well", "ill"])
    assert decision.action.tolist() == ["treat", "wait"]
    assert_close(decision.risk, [0.9, 0.2])
    assert dn.decide(pd.DataFrame({"well": [0.9], "ill": [0.1]}), loss).action.tolist() == ["treat"]


def test_an_extra_action_keeps_every_label_typed():
    loss = {0: {0: 0, 1: 1}, 1: {0: 1, 1: 0}, "refer": {0: 0.2, 1: 0.2}}
    assert dn.decide([[0.9, 0.1], [0.6, 0.4], [0, 1]], loss).action.tolist() == [0, "refer", 1]


def test_ties_go_to_the_first_action_despite_rounding():
    assert dn.decide([0.1, 0.2, 0.3, 0.4], [[1, 1, 0, 0], [0, 0, 1, 0]]).action == 0


def test_a_typed_table_may_round():
    assert_close(dn.decide([0.33, 0.33, 0.33], [[3, 0, 0]]).risk, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dn.posterior([[0, 1], [np.nan, 0]]), "Row 1 has a score that is NaN"),
        (lambda: dn.log_posterior([np.inf, 0]), r"\+inf"),
        (lambda: dn.posterior([-np.inf, -np.inf]), "rules out every class"),
        (lambda: dn.posterior([0, -np.inf], [0, 1]), "rules out every class"),
        (lambda: dn.posterior([1]), "as a column"),
        (lambda: dn.posterior([0, 1], [1]), "1 priors for 2 classes"),
        (lambda: dn.posterior([0, 1], [-1, 2]), "non-negative"),
        (lambda: dn.posterior([0, 1], {"a": 0.5, "b": 0.5}), "the columns do not"),
        (lambda: dn.logit(1.5), "outside 0 to 1"),
        (lambda: dn.sigmoid(np.nan), "NaN"),
        (lambda: dn.decide([-0.1, 1.1], TREAT), "negative"),
        (lambda: dn.decide([0.5, 0.4], TREAT), "sum to 0.9"),
        (
            lambda: dn.decide([0.5, 0.5], TREAT, ["ill", "fine"]),
            "nothing for 'fine'; unknown or repeated 'well'",
        ),
        (lambda: dn.decide([0.5, 0.5], [[0, 1, 2]]), "3 columns for 2 classes"),
        (lambda: dn.decide([0.5, 0.5], {"x": {"well": 0, "ill": 1}}), "Pass classes="),
        (lambda: dn.LossTable({"a": {"x": 0, "y": 1}, "b": {"x": 1}}), "nothing for 'y'"),
        (lambda: dn.decide(pd.DataFrame({"1": [0.9], "0": [0.1]}), [[0, 1]], [0, 1]), "Leave classes out"),
        (lambda: dn.LossTable({"a": {"x": np.nan}}), "finite"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(dn.InputError, match=message):
        call()


def simulate(rng, n_rows, shares, assumed):
    y = rng.choice(len(shares), size=n_rows, p=shares)
    x = rng.normal(1.5 * y)
    return dn.posterior(norm.logpdf(x[:, None], 1.5 * np.arange(len(shares))), assumed), y


def marker(rng, n_rows, prevalence, separation):
    """Posteriors under equal priors."""
    values = rng.normal(size=n_rows) + separation * ((rng.random(n_rows) < prevalence) - 0.5)
    return dn.posterior(np.column_stack([0 * values, separation * values]))


def test_an_estimated_share_is_the_likeliest_of_at_least_half_a_row():
    rng, n_at_bound = np.random.default_rng(0), 0
    grid = np.linspace(1 / 400, 0.3, 3000)
    for _ in range(12):
        probabilities = marker(rng, 200, 0.02, 1.0)
        with pytest.warns(dn.DiscrimenWarning, match="boundary|cannot fix") as caught:
            shares = dn.estimate_priors(probabilities, "equal")
        assert shares.min() >= 1 / 400
        assert_close(shares[1], grid[np.log(probabilities @ [1 - grid, grid]).sum(axis=0).argmax()], 2e-4)
        n_at_bound += "boundary" in str(caught[0].message)
    assert n_at_bound > 1


def test_only_rows_that_cannot_fix_the_shares_get_a_warning(recwarn):
    rng = np.random.default_rng(0)
    dn.estimate_priors(marker(rng, 5000, 0.02, 2.5), "equal")
    dn.estimate_priors(marker(rng, 200, 0.5, 1.5), "equal")
    assert not recwarn
    for probabilities in (marker(rng, 300, 0.5, 0.1), np.full((50, 2), 0.5), [[0.2, 0.3, 0.5]]):
        with pytest.warns(dn.DiscrimenWarning, match="boundary|cannot fix"):
            assert_close(dn.estimate_priors(probabilities, "equal").sum(), 1)


def test_estimate_priors_recovers_a_shift():
    probabilities, _ = simulate(np.random.default_rng(0), 100_000, [0.7, 0.25, 0.05], [0.2, 0.3, 0.5])
    assert_close(dn.estimate_priors(probabilities, [0.2, 0.3, 0.5]), [0.7, 0.25, 0.05], 0.01)


@pytest.mark.parametrize("per_class", [False, True])
def test_prediction_sets_cover_even_with_wrong_probabilities(per_class):
    rng, covered, truths = np.random.default_rng(0), [], []
    for _ in range(400):
        probabilities, y = simulate(rng, 300, [0.5, 0.3, 0.2], [0.9, 0.08, 0.02])
        sets = dn.prediction_sets(probabilities[200:], probabilities[:200], y[:200], per_class=per_class)
        covered.extend(sets[np.arange(100), y[200:]])
        truths.extend(y[200:])
    by_class = pd.Series(covered).groupby(truths).mean()
    assert 0.893 < np.mean(covered) < 0.92
    assert (by_class.min() > 0.89) == per_class


def test_prediction_sets_say_when_rows_are_too_few():
    held_out, labels = [[0.9, 0.1]] * 9 + [[0.2, 0.8]] * 8, ["a"] * 9 + ["b"] * 8
    with pytest.warns(dn.DiscrimenWarning, match="needs 9 per class: class 'b'"):
        sets = dn.prediction_sets([[0.5, 0.5], [1, 0]], held_out, labels, per_class=True)
    assert sets.tolist() == [[False, True], [True, True]]


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("sharpness", [0.3, 1, 4])
def test_adaptive_sets_cover_and_are_never_empty(sharpness, per_class):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        honest = rng.normal(size=(400, 6)) * rng.choice([0.5, 4], (400, 1))
        y, p = (honest + rng.gumbel(size=honest.shape)).argmax(axis=1), dn.posterior(sharpness * honest)
        sets = dn.prediction_sets(p[200:], p[:200], y[:200], per_class=per_class, method="adaptive")
        assert sets[np.arange(200), p[200:].argmax(axis=1)].all()
        covered.append(sets[np.arange(200), y[200:]].mean())
    assert 0.895 < np.mean(covered) < 0.95


def test_adaptive_sets_grow_on_a_toss_up_even_if_the_classifier_is_seldom_wrong():
    rng = np.random.default_rng(0)
    p = rng.beta(0.05, 0.05, 2000)
    held_out, y = np.c_[1 - p, p], (rng.random(2000) < p).astype(int)
    rows = [[0.99, 0.01], [0.55, 0.45]]
    assert dn.prediction_sets(rows, held_out, y).sum(axis=1).tolist() == [1, 0]
    assert dn.prediction_sets(rows, held_out, y, method="adaptive").sum(axis=1).tolist() == [1, 2]
    with pytest.raises(dn.InputError, match="'smallest', 'adaptive'"):
        dn.prediction_sets(rows, held_out, y, method="aps")
