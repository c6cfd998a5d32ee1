import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from support import assert_close

import discrimen as dn

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=2000)
SCORE = 2 * Y - 1 + 1.5 * RNG.normal(size=2000)
FIRST, SECOND = expit(SCORE), expit(SCORE / 2 + 0.3 * RNG.normal(size=2000))
LOSS = {"wait": {0: 0, 1: 3}, "act": {0: 1, 1: 0}}


def costs(acts):
    return np.where(acts, 1 - Y, 3 * Y)


def delong_reach(first, second):
    wins = [(p[Y == 1, None] > p[Y == 0]).astype(float) for p in (first, second)]
    placements = [(wins[0] - wins[1]).mean(axis=axis) for axis in (0, 1)]
    return 1.96 * sum(each.var(ddof=1) / len(each) for each in placements) ** 0.5


def test_probabilities_give_three_paired_differences():
    found, differences = dn.compare(FIRST, SECOND, Y, loss=LOSS), costs(FIRST > 0.25) - costs(SECOND > 0.25)
    assert_close(found.auc, roc_auc_score(Y, FIRST) - roc_auc_score(Y, SECOND))
    assert_close(found.log_loss, log_loss(Y, FIRST) - log_loss(Y, SECOND))
    assert_close(found.cost, differences.mean())
    assert np.ptp(found.auc_interval) / 2 == pytest.approx(delong_reach(FIRST, SECOND), rel=0.05)
    assert np.ptp(found.cost_interval) / 2 == pytest.approx(1.96 * differences.std() / 2000**0.5, rel=0.05)


def test_a_score_gives_only_an_auc_and_actions_only_a_cost():
    points = (50 * SECOND).round()
    found = dn.compare(FIRST, points, Y, loss=LOSS)
    assert_close(found.auc, roc_auc_score(Y, FIRST) - roc_auc_score(Y, points))
    assert found.log_loss is found.cost is found.cost_interval is None
    found = dn.compare(FIRST, np.where(points > 20, "act", "wait"), Y, loss=LOSS)
    assert_close(found.cost, np.mean(costs(FIRST > 0.25) - costs(points > 20)))
    assert found.auc is found.auc_interval is found.log_loss is None


def test_a_model_differs_from_itself_by_nothing_whatever_the_order_of_its_columns():
    found = dn.compare(FIRST, pd.DataFrame({"b": FIRST, "a": 1 - FIRST}), np.array(["a", "b"])[Y])
    assert_close([*found.auc_interval, *found.log_loss_interval], 0)


def test_copies_in_groups_add_no_precision():
    once = dn.compare(FIRST, SECOND, Y, loss=LOSS)
    copies = dn.compare(
        *(each.repeat(4) for each in (FIRST, SECOND, Y)), loss=LOSS, groups=np.arange(8000) // 4
    )
    for name in ("auc_interval", "log_loss_interval", "cost_interval"):
        assert np.ptp(getattr(copies, name)) == pytest.approx(np.ptp(getattr(once, name)), rel=0.03)


def test_rows_without_a_score_are_left_out_of_both_sides():
    with pytest.warns(dn.DiscrimenWarning, match="leaves out 100 rows"):
        found = dn.compare(FIRST, np.r_[[np.nan] * 100, SECOND[100:]], Y)
    assert_close(found.auc, dn.compare(FIRST[100:], SECOND[100:], Y[100:]).auc)


@pytest.mark.parametrize(
    ("second", "loss", "message"),
    [(["act"] * 2000, None, "by their cost"), (["go"] * 2000, LOSS, "the action 'go'"), ([1], None, "shape")],
)
def test_what_cannot_be_compared_is_refused(second, loss, message):
    with pytest.raises(dn.InputError, match=message):
        dn.compare(FIRST, second, Y, loss=loss)


@pytest.mark.parametrize("second_name", ["p_bad", "risk", "good"])
def test_single_columns_are_about_the_class_that_they_name(second_name):
    bad = np.random.default_rng(0).random(200)
    y = np.where(np.random.default_rng(1).random(200) < bad, "bad", "good")
    second = pd.DataFrame({second_name: 1 - bad if second_name == "good" else bad})
    assert dn.compare(pd.DataFrame({"p_bad": bad}), second, y).auc == pytest.approx(0, abs=1e-12)
