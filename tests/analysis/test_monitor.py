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
    assert ("--priors estimate" in " ".join(repr(found[0]).split())) == labelled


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
