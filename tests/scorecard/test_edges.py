import io

import numpy as np
import pandas as pd
import pytest
from support import applicants, assert_close

import discrimen as dn
from discrimen.model import classifier_of
from discrimen.scorecard.edges import roundest_duration, roundest_number

DAY = 86_400


@pytest.mark.parametrize(
    ("low", "high", "edge"), [(0.61, 0.74, 0.7), (-3, 8, 0), (4_321, 5_678, 5_000), (-0.29, -0.21, -0.25)]
)
def test_round_numbers(low, high, edge):
    assert roundest_number(low, high) == edge


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [(27.2 * DAY, 33.1 * DAY, 30 * DAY), (3000, 4000, 3600), (61, 130, 120), (0.2, 0.6, 0.5)],
)
def test_round_durations(low, high, edge):
    assert roundest_duration(low, high) == edge


def edges_of(fitted):
    return classifier_of(fitted).scorecard.bins[0].edges


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize("seed", range(3))
def test_no_edge_is_one_persons_amount_and_no_bin_is_one_person(seed):
    rng = np.random.default_rng(seed)
    amounts = 48_211.25 + np.arange(30.0)
    y = rng.random(30) < 0.5
    # Each person has many rows, so that every amount would deserve a bin of its own.
    person = np.arange(30).repeat(40)
    rows = np.column_stack([amounts[person], rng.normal(size=len(person))])
    edges = edges_of(dn.Scorecard().fit(rows, y[person], groups=person))
    assert len(edges)
    assert (edges % 5 == 0).all()
    assert np.bincount(np.searchsorted(edges, amounts, "right")).min() >= 5


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
def test_a_few_payments_among_zeros_get_no_bins_of_their_own():
    rng = np.random.default_rng(0)
    paid = np.append(np.zeros(200), [7311.41, 7311.42, 7311.43, 9020.17, 9020.18, 9020.19])
    y = np.append(rng.random(200) < 0.1, [True] * 6)
    (edge,) = edges_of(dn.Scorecard().fit(np.column_stack([paid, rng.normal(size=206)]), y))
    assert edge == 5000


def test_durations_print_as_durations():
    rng = np.random.default_rng(0)
    minutes = rng.integers(40 * 24 * 60, size=1500)
    rows = pd.DataFrame({"wait": pd.to_timedelta(minutes, "min")})
    model = dn.Scorecard().fit(rows, rng.logistic(size=1500) < minutes / 1e4 - 3).model_
    first, *_, last, _ = model.points().bin
    assert pd.Series([first, last]).str.fullmatch(r"(<|>=) \d+ days?").all()

    texts = ["39 days", "1 day 2:30:00", "0:00:01.500000", "0:00:00", "-1:00:00", "-3 days +1:00:00"]
    new = pd.DataFrame({"wait": pd.to_timedelta(texts)})
    reasons = model.explain(new).reasons(1)[:, 0]
    assert reasons.tolist() == [f"wait={text}" for text in texts]
    as_printed = pd.read_csv(io.StringIO("\n".join(["wait", *texts])))
    assert_close(model.predict_proba(as_printed), model.predict_proba(new))


@pytest.mark.parametrize("most", [None, 2])
def test_the_order_of_the_columns_changes_nothing(most):
    rows, y = applicants(300)
    rows["twice"] = 2 * rows["late"] + rows["ratio"].round()
    forwards = dn.Scorecard(max_features=most).fit(rows, y)
    backwards = dn.Scorecard(max_features=most).fit(rows.iloc[:, ::-1], y)
    assert_close(forwards.predict_proba(rows), backwards.predict_proba(rows), 1e-12)
