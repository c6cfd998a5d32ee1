"""With two classes, a single column stands for both."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import assert_close

import discrimen as dn

RNG = np.random.default_rng(0)
LOG_ODDS = RNG.normal(-1, 2, size=(400, 1))
GOOD = expit(LOG_ODDS)
BOTH = np.c_[1 - GOOD, GOOD]
LABELS = np.where(RNG.random(400) < GOOD[:, 0], "good", "bad")
LOSS = {"lend": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}}
COLUMNS = {
    "array": GOOD,
    "unnamed frame": pd.DataFrame(GOOD),
    "any name": pd.DataFrame(GOOD, columns=["score"]),
    "second class": pd.DataFrame(GOOD, columns=["good"]),
    "another prefix": pd.DataFrame(1 - GOOD, columns=[".pred_Bad"]),
    "first class": pd.DataFrame(1 - GOOD, columns=["p_bad"]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_it_equals_the_two_columns(column):
    assert_close(dn.decide(column, LOSS).risks, dn.decide(BOTH, LOSS, ["bad", "good"]).risks)
    assert (dn.prediction_sets(column, column, LABELS) == dn.prediction_sets(BOTH, BOTH, LABELS)).all()
    assert_close(dn.estimate_priors(column, {"good": 0.4, "bad": 0.6}), dn.estimate_priors(BOTH, [0.6, 0.4]))


def test_a_column_of_scores_holds_log_odds():
    assert_close(dn.posterior(LOG_ODDS), BOTH, 1e-15)
    assert_close(dn.log_posterior(pd.DataFrame(LOG_ODDS, columns=["margin"])), np.log(BOTH))
    for priors in ([0.8, 0.2], {"good": 0.2, "bad": 0.8}):
        assert_close(dn.posterior(LOG_ODDS, priors)[:, 1:], expit(LOG_ODDS + np.log(0.25)))
    assert dn.posterior([[np.inf], [-np.inf]]).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda flat: dn.decide(flat, LOSS),
        lambda flat: dn.decide(flat / flat.sum(), LOSS),
        lambda flat: dn.estimate_priors(flat, "equal"),
        lambda flat: dn.prediction_sets(flat, flat, LABELS),
    ],
)
def test_a_flat_array_is_one_row_and_its_error_shows_the_remedy(call):
    with pytest.raises(dn.InputError, match=r"np.reshape\(p, \(-1, 1\)\)"):
        call(GOOD.ravel())


def test_three_classes_need_three_columns():
    with pytest.raises(dn.InputError, match="second of two classes"):
        dn.decide(GOOD, {"go": {"a": 0, "b": 1, "c": 2}})
