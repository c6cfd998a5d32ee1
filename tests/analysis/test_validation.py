"""What an evaluation gives for a model in use: the calibration line, segments, capacities and thresholds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve, roc_curve
from support import assert_close

import discrimen as dn
from discrimen.results.display import answers_of

LOSS = {"pass": {0: 0, 1: 10}, "review": {0: 1, 1: 1}}


def cohort(n_rows=600, seed=0, slope=0.7, shift=0.3, centre=-1, spread=1.5):
    rng = np.random.default_rng(seed)
    logits = rng.normal(centre, spread, n_rows)
    return expit(logits), (rng.random(n_rows) < expit(slope * logits + shift)).astype(int)


P, Y = cohort()


@pytest.mark.parametrize("n_rows", [600, 20_000])
def test_the_line_is_a_logistic_regression_on_the_logits(n_rows):
    p, y = cohort(n_rows)
    found = dn.evaluate(p, y)
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(logit(p)[:, None], y)
    assert_close(found.calibration_slope, fit.coef_.item(), 1e-5)
    assert_close(found.calibration_intercept, brentq(lambda a: (expit(logit(p) + a) - y).sum(), -5, 5), 1e-5)
    assert_close(found.observed_over_expected, y.sum() / p.sum())
    assert found.to_dict() == dn.evaluate(np.column_stack([1 - p, p]), y).to_dict()


def test_a_single_column_about_the_first_class_is_questioned():
    with pytest.warns(dn.DiscrimenWarning, match=r"classes=\[1, 0\]"):
        dn.evaluate(1 - P, Y)
    assert_close(dn.evaluate(1 - P, Y, classes=[1, 0]).auc, dn.evaluate(P, Y).auc)


def test_a_segment_is_evaluated_as_its_rows_alone_would_be():
    site = np.where(np.arange(600) < 200, "north", "south").astype(object)
    site[:10], site[np.flatnonzero(Y == 0)[-5:]] = None, "well"
    by = pd.Categorical(site, ["south", "north", "closed", "well"])
    found = dn.evaluate(P, Y, loss=LOSS, by=by)
    assert list(found.by) == ["south", "north", "closed", "well", "(missing)"]
    assert found.by["north"].to_dict() == dn.evaluate(P[by == "north"], Y[by == "north"], loss=LOSS).to_dict()
    assert found.by["closed"] is found.by["well"] is None
    assert "no row" in found.unavailable["closed"]
    assert "only the class 0, in 5 rows" in found.unavailable["well"]
    assert "Actions by segment" in repr(found)


def test_any_kind_of_column_gives_segments():
    def sizes(by):
        return {str(name): part.n_rows for name, part in dn.evaluate(P, Y, by=by).by.items()}

    numbers = pd.Series(np.arange(600) * 10.0)
    bands = sizes(numbers)
    for by in (
        numbers.map("${:.2f}".format),
        pd.to_timedelta(numbers, "s"),
        pa.array(numbers),
        numbers.array,
    ):
        assert sizes(by) == bands
    days = pd.Series(pd.date_range("2024-01-01", periods=300).repeat(2))
    assert sizes(days.dt.to_period("M")) == sizes(days.array) == sizes(pa.array(days)) == sizes(days)
    assert sizes(pa.array(["a", "b"] * 300)) == {"a": 300, "b": 300}


def test_dates_give_periods_and_numbers_bands():
    days = pd.Series(pd.date_range("2024-01-01", periods=300).repeat(2))
    for by in (days, days.dt.strftime("%Y-%m-%d"), days.to_numpy(), list(days.dt.date)):
        months = dn.evaluate(P, Y, by=by).by
        assert (len(months), months["2024-02"].n_rows) == (10, 58)
    bands = dn.evaluate(P, Y, by="age", data={"age": 20 + np.arange(600) // 10}).by
    assert list(bands)[:2] == ["under 31", "31 to under 43"]
    assert [band.n_rows for band in bands.values()] == [110, 120, 120, 120, 130]


def test_a_capacity_prices_the_actions_that_decide_gives():
    cost = dn.evaluate(P, Y, loss=LOSS, capacity={"review": 60}).cost
    is_reviewed = np.sort(P)[-60] <= P
    assert_close([*cost.shares, cost.realised], [0.9, 0.1, np.where(is_reviewed, 1, 10 * Y).mean()])
    assert cost.fixed_action == "pass"


@pytest.mark.parametrize("p", [P, P.round(1)], ids=["distinct", "tied"])
def test_an_operating_point_is_the_best_that_reaches_its_rate(p):
    found, (false, true, _) = dn.evaluate(p, Y), roc_curve(Y, p, drop_intermediate=False)
    precision, recall, _ = precision_recall_curve(Y, p)
    points = [found.operating_point(1, **{name: 0.8}) for name in ("sensitivity", "specificity", "ppv")]
    assert_close(points[0].specificity, 1 - false[true >= 0.8].min())
    assert_close(points[1].sensitivity, true[false <= 0.2].max())
    assert_close(points[2].sensitivity, recall[precision >= 0.8].max())
    for point in points:
        is_flagged = p >= point.threshold
        assert_close([point.sensitivity, point.ppv], [is_flagged[Y == 1].mean(), Y[is_flagged].mean()])
        assert (dn.decide(np.column_stack([1 - p, p]), point.loss).action == is_flagged).all()


def test_with_more_classes_the_rest_get_their_most_probable():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    probabilities = dn.posterior(rng.normal(size=(300, 3)) + np.eye(3)[y])
    point = dn.evaluate(probabilities, y).operating_point(1, sensitivity=0.9)
    expected = np.where(probabilities[:, 1] >= point.threshold, 1, 2 * probabilities[:, ::2].argmax(axis=1))
    assert (dn.decide(probabilities, point.loss).action == expected).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dn.evaluate(P, Y).operating_point(1), "Give just one"),
        (lambda: dn.evaluate(P, Y).operating_point(1, sensitivity=90), "is no share"),
        (
            lambda: dn.evaluate([0.2, 0.6, 0.7], [0, 1, 0]).operating_point(1, ppv=0.9),
            "most on these rows is 0.5",
        ),
        (lambda: dn.evaluate(P, Y, by=np.arange(600).astype(str).astype(object) + "a"), "over 200 segments"),
        (lambda: dn.evaluate(P, Y, by="site"), "no such column"),
        (lambda: dn.evaluate(P, Y, capacity={"review": 5}), "Give a loss"),
    ],
)
def test_bad_requests_name_a_remedy(call, message):
    with pytest.raises(dn.InputError, match=message):
        call()


def headlines(p, y, **options):
    return [answer.headline for answer in answers_of(dn.evaluate(p, y, **options))]


def test_guessing_is_seldom_praised_and_few_rows_never():
    guesses = [cohort(120, seed, slope=0, shift=0, centre=0, spread=0.2) for seed in range(60)]
    assert sum(headlines(*each)[-1] == "In line with outcomes" for each in guesses) <= 3
    sound = [headlines(*cohort(n_rows, slope=1, shift=0))[-1] for n_rows in (55, 3000)]
    assert sound == ["Too few rows to tell", "In line with outcomes"]
    assert headlines(*cohort(3000, slope=1, shift=0.8))[-1] == "Too low for “1”"


def test_with_a_loss_table_the_headline_is_about_its_decisions():
    assert headlines(P, Y, loss=LOSS)[0] == f"{(P[Y == 1] > 0.1).mean():.1%} of “1” caught"
    no_cases = headlines(P, 0 * Y, classes=[0, 1], loss=LOSS, priors=[0.995, 0.005])
    assert no_cases[0] == f"{(P > 0.1).mean():.1%} get “review”"


def test_ordered_classes_are_shown_in_their_order_and_the_arrays_stay_sorted():
    y = pd.Series(pd.Categorical(["low", "mid", "high", "high"], ["low", "mid", "high"], ordered=True))
    found = dn.evaluate(
        np.eye(3)[[1, 2, 0, 0]] * 0.7 + 0.1, y, classes=["high", "low", "mid"], loss=1 - np.eye(3)
    )
    assert found.confusion.diagonal().tolist() == [2, 1, 1]
    tables = {table.title: table for table in found._tables()}
    assert tables["Confusion matrix"].rows[2] == ["high", "0", "0", "2"]
    for title in ("Each class against the rest", "Rates of each class", "Actions by true class"):
        assert [row[0] for row in tables[title].rows[:3]] == ["low", "mid", "high"]
