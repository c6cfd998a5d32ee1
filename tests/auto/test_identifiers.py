"""Identifiers are left out, measurements that look like them are not, and leaks are named."""

import re
import shlex
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from support import assert_close

import discrimen as dn
from discrimen.auto import settings

pytestmark = pytest.mark.filterwarnings("error")

N_ROWS = 400
RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=N_ROWS)
X = pd.DataFrame(RANDOM.normal(size=(N_ROWS, 2)) + 0.7 * Y[:, None], columns=["a", "b"])
SIGNAL = RANDOM.normal(2.4 * Y)  # alone it errs in 12% of rows
ROW = np.arange(N_ROWS)
SHUFFLED = RANDOM.permutation(N_ROWS)
PERSON = np.argsort(np.argsort(Y, kind="stable")) // 4 + 1_000 * Y  # four rows each, numbered class by class


def fit(X, y=Y, kind=dn.AutoDiscriminant, groups=None, **options):
    """The model, and its warnings as the command line words them."""
    if kind is dn.AutoDiscriminant:
        options["flexible"] = False
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = kind(**options).fit(X, y, groups=groups)
    return model, [warning.message.in_flags() for warning in caught]


@pytest.mark.parametrize("kind", [dn.AutoDiscriminant, dn.Scorecard])
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        pytest.param([f"c-{i}" for i in SHUFFLED], "different value in every row", id="codes"),
        pytest.param(ROW + 1, "running number", id="running"),
        pytest.param(9_000 - 3 * ROW, "running number", id="falling"),
        pytest.param(np.cumsum(RANDOM.integers(1, 900, N_ROWS)), "running number", id="with gaps"),
        pytest.param(SHUFFLED, "running number", id="shuffled"),
        pytest.param(SHUFFLED + 80_000 * Y, "in blocks", id="two blocks"),
        pytest.param(RANDOM.permutation(10**6)[:N_ROWS] + 10**6 * Y, "in blocks", id="sparse blocks"),
        pytest.param(SHUFFLED + 1_000 * (Y + 2 * (ROW % 5)), "in blocks", id="ten blocks"),
    ],
)
def test_a_name_for_each_row_is_left_out(column, cause, kind):
    table = X.assign(id=column)
    model, (message,) = fit(table, kind=kind)
    assert cause in message
    assert "--not-identifiers id" in message
    assert_close(model.predict_proba(table), fit(X, kind=kind)[0].predict_proba(X))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("n_rows", [60, N_ROWS])
def test_a_price_that_never_repeats_is_a_measurement(n_rows, is_sorted):
    prices = (1e7 * np.exp(SIGNAL[:n_rows] / 2)).round()
    rows = np.argsort(prices) if is_sorted else ROW[:n_rows]
    table = pd.DataFrame({"noise": np.random.default_rng(1).normal(size=n_rows), "price": prices[rows]})
    model, messages = fit(table, Y[rows])
    assert not messages
    assert model.score(table, Y[rows]) > 0.8


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_rank_is_a_measurement(repeats):
    rows = ROW.repeat(repeats)
    table = X.assign(rank=SIGNAL.argsort().argsort()).iloc[rows]
    model, messages = fit(table, Y[rows])
    assert not messages
    assert model.score(table, Y[rows]) > 0.85


def test_whole_numbers_that_set_the_classes_far_apart_are_measurements():
    table = X.assign(area=(1e7 * (SIGNAL + 9 * Y + 20)).round())
    assert fit(table)[0].score(table, Y) == 1


def test_a_score_with_a_pass_mark_is_a_leak_and_no_group():
    score = np.random.default_rng(1).integers(100, size=N_ROWS)
    model, (message,) = fit(X.assign(score=score), score >= 50)
    assert "gives the label away" in message
    assert model.score(X.assign(score=score), score >= 50) > 0.95


@pytest.mark.parametrize("kind", [dn.AutoDiscriminant, dn.Scorecard])
@pytest.mark.parametrize(
    "column",
    [PERSON, RANDOM.permutation(90_000)[PERSON], [f"p{person}" for person in PERSON]],
    ids=["in blocks", "at random", "text"],
)
def test_a_name_for_each_person_is_left_out_and_groups_the_rows(column, kind):
    table = X.assign(person=column)
    model, (message,) = fit(table, kind=kind)
    assert "'person' is left out" in message
    assert "--groups person" in message
    assert_close(model.predict_proba(table), fit(X, kind=kind, groups=PERSON)[0].predict_proba(X))


def visits(n_people, seed):
    """People with 1 to 11 like rows, numbered a class at a time. Only their income tells the class."""
    random = np.random.default_rng(seed)
    ill = np.arange(n_people) >= n_people / 2
    person = random.permutation(np.arange(n_people).repeat(random.integers(1, 12, n_people)))
    traits = random.normal(size=(n_people, 6))[person] + 0.3 * random.normal(size=(len(person), 6))
    income = (1e6 * random.lognormal(ill, 0.5)).round()
    table = pd.DataFrame(traits).add_prefix("x").assign(person=person, income=income[person])
    return table, ill[person]


@pytest.mark.parametrize("are_given", [False, True])
def test_people_of_uneven_visits_lose_their_number_and_keep_their_income(are_given):
    table, y = visits(80, 0)
    model, (message,) = fit(table, y, groups=table["person"] if are_given else None)
    assert message.startswith("Column 'person' is left out")
    new, truth = visits(400, 1)
    with warnings.catch_warnings(action="ignore"):
        assert model.score(new, truth) > 0.75


def test_implied_groups_reach_the_rows_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(settings, "SAMPLED_ROWS", 1)
    table, y = visits(1_000, 0)
    table["person"] = ("p" + table["person"].astype(str)).mask(table.index % 50 == 0)
    with pytest.warns(dn.DiscrimenWarning, match="'person' is left out"):
        model = dn.AutoDiscriminant().fit(table.drop(columns="income"), y)
    assert abs(model.predict_proba(visits(100, 1)[0].drop(columns="income")) - 0.5).max() < 0.2


def test_breeds_are_used_since_the_common_ones_will_be_met_again():
    breed = np.random.default_rng(1).zipf(1.5, N_ROWS) % 40 + 100 * Y
    table = X.assign(breed=[f"b{each}" for each in breed])
    model, (message,) = fit(table)
    assert "--groups breed" in message
    assert model.score(table, Y) > 0.9


@pytest.mark.parametrize("kind", [dn.AutoDiscriminant, dn.Scorecard])
@pytest.mark.parametrize("column", [SHUFFLED + N_ROWS * Y, PERSON], ids=["rows", "people"])
def test_the_rules_can_be_overruled(column, kind):
    table = X.assign(id=column)
    model, messages = fit(table, kind=kind, not_identifiers=["id"])
    assert not any("left out" in message for message in messages)
    assert model.score(table, Y) > 0.98
    assert fit(table.to_numpy(), kind=kind, not_identifiers=[2])[0].score(table.to_numpy(), Y) > 0.98
    with pytest.raises(dn.InputError, match="not_identifiers names 'di', which is no feature"):
        fit(table, kind=kind, not_identifiers=["di"])


def test_the_printed_remedy_works_on_the_command_line(tmp_path):
    table = X.assign(**{"id, old": SHUFFLED + N_ROWS * Y})
    table.assign(y=Y).to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-m", "discrimen", "fit", "rows.csv", "--target", "y", "-o", "model"]
    told = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, check=True).stderr
    (remedy,) = re.findall(r"pass (--not-identifiers .*)\.", " ".join(told.split()).split(" Wrote")[0])
    subprocess.run(command + shlex.split(remedy), cwd=tmp_path, capture_output=True, check=True)
    assert (dn.load(tmp_path / "model").predict(table) == Y).mean() > 0.98


@pytest.mark.parametrize("recoded", [np.array(["no", "yes"])[Y], 2.5 - Y], ids=["words", "numbers"])
def test_the_label_under_other_names_is_always_named(recoded):
    """Even beside a column that does nearly as well."""
    table = X.assign(recoded=recoded, rival=SIGNAL + 3 * Y)
    assert any("one to one" in message and "--ignore recoded" in message for message in fit(table)[1])


def test_a_payment_that_one_class_lacks_is_a_leak_and_no_group():
    paid = 20 * np.random.default_rng(1).integers(1, 80, N_ROWS) * Y
    fee = np.random.default_rng(2).gamma(4, 5, N_ROWS) * (Y ^ (ROW < 14))  # which nearly gives it away too
    _, (message,) = fit(X.assign(paid=paid, fee=fee))
    assert "gives the label away" in message
    assert "--ignore paid" in message


@pytest.mark.parametrize("kind", [dn.AutoDiscriminant, dn.Scorecard])
@pytest.mark.parametrize("n_rows", [150, 1_500])
def test_the_order_of_the_columns_changes_nothing(n_rows, kind):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=list("abcd")).assign(
        e=random.integers(2, size=n_rows),
        f=random.integers(2, size=n_rows),
        g=random.choice(list("pqr"), n_rows),
        h=random.choice([f"town {i}" for i in range(30)], n_rows),
    )
    y = table["a"] * table["b"] + table["c"] + (table["g"] == "p") * table["e"] > random.normal(size=n_rows)
    table["d"] = table["d"].mask(random.random(n_rows) < 0.1 + 0.3 * y)
    with warnings.catch_warnings(action="ignore"):
        expected = kind().fit(table, y).predict_proba(table)
        assert_close(kind().fit(table[list("hdfbgeac")], y).predict_proba(table), expected, 1e-6)


def test_a_number_that_was_entered_twice_does_not_hide_a_running_number():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 150)
    X = pd.DataFrame({"case": np.arange(300), "marker": rng.normal(y)})
    X.loc[20, "case"] = 19
    with pytest.warns(dn.DiscrimenWarning, match="'case' is left out as a running number"):
        dn.AutoDiscriminant(flexible=False).fit(X, y)
