import re

import numpy as np
import pandas as pd
import pytest
from support import assert_close

import discrimen as dn

LOSS = {"pass": {0: 0, 1: 5}, "stop": {0: 1, 1: 0}}
TRIALS = 100


def draw(rng, n_rows, share=0.3):
    """Three normal columns that tell the classes apart; a skewed, a bounded and a mostly empty one."""
    y = (rng.random(n_rows) < share).astype(int)
    others = rng.exponential(size=n_rows), rng.random(n_rows), rng.poisson(0.06, n_rows)
    return np.column_stack([rng.normal(size=(n_rows, 3)) + np.outer(y, [1, 0.8, 0.5]), *others]), y


MODEL = dn.LinearDiscriminantAnalysis().fit(*draw(np.random.default_rng(1), 2000))


def trials(n_rows, n_reference, *, labelled, share=0.3, change=lambda X: X, n_trials=TRIALS):
    rng = np.random.default_rng(0)
    samples = ((draw(rng, n_rows, share)[0], *draw(rng, n_reference)) for _ in range(n_trials))
    return [
        dn.monitor(MODEL, change(X), old, reference_labels=y if labelled else None) for X, old, y in samples
    ]


@pytest.mark.parametrize("sizes", [(5, 500), (40, 40), (500, 500), (5000, 100)])
def test_false_alarms_are_rare_at_any_size(sizes):
    assert np.mean([bool(each.drifted) for each in trials(*sizes, labelled=False)]) < 0.05


def test_a_change_too_small_to_matter_is_no_drift_however_sure():
    (found,) = trials(100_000, 100_000, labelled=False, change=lambda X: X + 0.08 * np.eye(6)[0], n_trials=1)
    assert 0.04 < found.columns["x0"].shift < 0.1
    assert not found.drifted


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(("j", "is_stuck"), [(0, False), (3, False), (4, False), (0, True), (5, True)])
def test_500_rows_show_half_a_deviation_and_a_stuck_column(j, is_stuck, labelled):
    def change(X):
        X[:, j] = 0 if is_stuck else X[:, j] + X[:, j].std() / 2
        return X

    found = trials(500, 500, labelled=labelled, change=change, n_trials=30)
    assert np.mean([each.drifted == [f"x{j}"] and not each.explained_by_priors for each in found]) >= 0.9
    assert ("would mislead" in " ".join(repr(found[0]).split())) == labelled


@pytest.mark.parametrize(("n_rows", "n_reference", "share"), [(3000, 300, 0.7), (200, 2000, 0.05)])
def test_other_class_shares_are_measured_and_are_no_drift(n_rows, n_reference, share):
    found = trials(n_rows, n_reference, labelled=True, share=share)
    low, high = np.array([each.priors_interval[1] for each in found]).T
    assert np.mean((low <= share) & (share <= high)) >= 0.9
    assert np.mean(high - low) < 0.3
    assert min(each.priors.min() for each in found) >= 0.5 / n_rows
    assert np.mean([bool(each.drifted) or not each.explained_by_priors for each in found]) < 0.05


def test_without_labels_the_same_change_looks_like_drift():
    (found,) = trials(3000, 3000, labelled=False, share=0.7, n_trials=1)
    assert found.drifted[0] == "x0"
    assert found.priors is None
    assert "no labels" in found.unavailable["priors"]


def test_what_the_model_expects_is_what_decide_gives():
    rng = np.random.default_rng(0)
    new, old = draw(rng, 300, 0.6)[0], draw(rng, 200)[0]
    found = dn.monitor(MODEL, new, old, loss=LOSS)
    for outlook, X in ((found.expected, new), (found.reference, old)):
        decision = MODEL.decide(X, LOSS)
        assert_close(outlook.error_rate, MODEL.predict_proba(X).min(axis=1).mean())
        assert_close(
            [outlook.cost, outlook.action_shares[1]],
            [decision.risk.mean(), np.mean(decision.action == "stop")],
        )


@pytest.mark.filterwarnings("ignore:Levels that the model has not seen")
def test_missing_cells_and_unseen_levels_by_month():
    rng = np.random.default_rng(0)

    def frame(n_rows):
        X, y = draw(rng, n_rows)
        shop = np.where(rng.random(n_rows) < 0.2 + 0.5 * y, "web", "street")
        return pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(shop=shop), y

    (train, y), (new, _) = frame(600), frame(1200)
    new["day"] = np.repeat(["2024-01-09", "2024-03-09"], 600)
    new.loc[600:749, "a"], new.loc[1140:, "shop"] = np.nan, "app"
    found = dn.monitor(dn.AutoDiscriminant(flexible=False).fit(train, y), new, train, by="day")
    march = found.by["week of 2024-03-04"]
    assert (found.by["week of 2024-01-08"].drifted, march.drifted) == ([], ["a", "shop"])
    assert (march.columns["a"].missing, march.columns["a"].event) == (0.25, "missing")
    assert (march.columns["shop"].unseen, march.columns["shop"].unseen_levels) == (0.1, ["app"])
    assert found.by["week of 2024-02-05"] is None
    assert found.unavailable["week of 2024-02-05"] == "It has no rows."


def test_a_reference_of_one_class_gives_no_priors_and_says_why():
    X, y = draw(np.random.default_rng(0), 100)
    with pytest.warns(dn.DiscrimenWarning, match="of every class"):
        assert dn.monitor(MODEL, X, X, reference_labels=0 * y).priors is None
    with pytest.raises(dn.InputError, match="has the label 2"):
        dn.monitor(MODEL, X, X, reference_labels=2 * y)


@pytest.mark.filterwarnings("ignore:Levels that the model has not seen")
def test_rare_levels_are_no_drift_from_the_training_rows():
    rng = np.random.default_rng(0)
    X, y = draw(rng, 2000)
    table = pd.DataFrame({"a": X[:, 0], "town": [f"t{k}" for k in rng.zipf(1.5 + y / 2)]})
    model = dn.AutoDiscriminant(flexible=False).fit(table[:1000], y[:1000])
    found = dn.monitor(model, table[1000:], table[:1000])
    assert found.columns["town"].unseen > 0.03
    assert not found.drifted
    assert dn.monitor(model, table[:1000], table[:1000]).columns["town"].shift == 0


WORDS = np.array(
    [
        "bird",
        "hit",
        "the",
        "wing",
        "no",
        "damage",
        "found",
        "on",
        "landing",
        "engine",
        "failed",
        "aborted",
        "takeoff",
    ]
)


def reports(n_rows, seed, share=0.3):
    """Free text and a time stamp that both tell the classes apart."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    notes = [" ".join(rng.choice(WORDS[: 9 + 4 * k], rng.integers(6, 16))) for k in y]
    days = pd.to_timedelta(rng.integers(700, size=n_rows), "D")
    hours = pd.to_timedelta((rng.integers(16, size=n_rows) + 8 * y) % 24, "h")
    table = pd.DataFrame({"size": rng.normal(y), "note": notes, "when": pd.Timestamp("2020") + days + hours})
    return table, y


@pytest.fixture(scope="module")
def watch():
    """Monitors rows under a model of text and dates, against a labelled reference."""
    model = dn.AutoDiscriminant(flexible=False).fit(*reports(1000, seed=0))
    reference, labels = reports(1000, seed=1)
    return lambda new, **options: dn.monitor(model, new, reference, reference_labels=labels, **options)


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize(
    ("column", "change", "event"),
    [
        ("note", lambda notes: notes.str[:30], "characters"),
        ("note", lambda notes: notes.str[::-1], "common words|has the word"),
        ("note", lambda notes: notes.str.replace("bird", "wing"), "has the word “bird”"),
        ("when", lambda dates: pd.Timestamp(0), "1970-01-01|before|no time of day"),
        ("when", lambda dates: dates - pd.DateOffset(years=50), "before 2019"),
        (
            "when",
            lambda dates: dates.mask(dates.index % 5 == 0, pd.Timestamp("2200-01-01 12:00")),
            "after 2071",
        ),
        ("when", lambda dates: pd.Timestamp("2020-06-01 12:00"), "on 2020-06-01 12:00"),
        ("when", lambda dates: dates.dt.normalize(), "no time of day"),
    ],
)
def test_broken_text_and_dates_are_drift_that_no_class_shares_explain(watch, column, change, event):
    new, _ = reports(600, seed=2)
    found = watch(new.assign(**{column: change(new[column])}))
    assert found.drifted == [column]
    assert found.explained_by_priors is False
    assert re.search(event, found.columns[column].event)


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
def test_dates_that_move_on_and_text_of_other_class_shares_are_no_drift(watch):
    new, _ = reports(900, seed=2, share=0.7)
    for dates in (new.when, new.when + pd.Timedelta(days=3000)):
        found = watch(new.assign(when=dates), by="when")
        assert (found.drifted, found.explained_by_priors) == ([], True)
        assert not any(part.drifted for part in found.by.values())
        assert found.priors_interval[1, 0] < 0.7 < found.priors_interval[1, 1]
    one_later_day = pd.Timestamp("2023-05-05") + (new.when - new.when.dt.normalize())
    assert not watch(new.assign(when=one_later_day)).drifted
    one_later_hour = pd.Timestamp("2023-05-05 12:00")
    assert "when" not in watch(new.assign(when=one_later_hour)).drifted
