"""Spoiled tables give the model of their tidy twins, and a warning that names the column."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import Stream, assert_close, blobs

import discrimen as dn
from discrimen.auto import settings, survey
from discrimen.auto.automatic_fit import fit_automatic
from discrimen.auto.screening.stored_ranges import student_quantile
from discrimen.rows.coded import encode
from discrimen.rows.rows import Rows
from discrimen.table.schema import Schema

pytestmark = pytest.mark.filterwarnings("error", "ignore:No row has a value", "ignore:Far outside")
ROWS, LABELS = blobs(3_000, 4, spread=0.8)
TABLE = pd.DataFrame(ROWS, columns=list("abcd"))
X, Y, NEW, TRUTH = TABLE[:1_000], LABELS[:1_000], TABLE[1_000:], LABELS[1_000:]


def fit(X, y=Y, **given):
    return dn.AutoDiscriminant(flexible=False).fit(X, y, **given)


def loss(model, new=NEW, truth=TRUTH):
    return -model.predict_log_proba(new)[np.arange(len(truth)), truth].mean()


@pytest.mark.parametrize("column", [X["a"], np.where(X["a"] > 0, "p", "q")], ids=["numbers", "text"])
def test_a_column_that_one_class_lacks_tells_only_the_others_apart(column):
    spoiled = X.assign(a=column)
    with pytest.warns(dn.DiscrimenWarning, match="'a' is empty throughout class 2.*whether it is filled"):
        model = fit(spoiled.assign(a=spoiled["a"].mask(Y == 2)))
    without = fit(X.drop(columns="a"))
    assert_close(model.predict_proba(spoiled.assign(a=None)).mean(axis=0), np.bincount(Y) / len(Y), 0.02)
    assert abs(model.predict_proba(spoiled)[:, 2].mean() - without.predict_proba(X)[:, 2].mean()) < 0.05


@pytest.mark.parametrize(("value", "n_cells"), [(999_999, 1), (-999, 20), (-999, 600), (1e300, 2)])
def test_wild_training_cells_count_as_gaps(value, n_cells):
    with pytest.warns(dn.DiscrimenWarning, match="'a' holds") as caught:
        model = fit(X.assign(a=X["a"].mask(X.index < n_cells, value)))
    assert f"--missing {value:.12g}" in caught[0].message.in_flags()
    assert_close(model.predict_proba(NEW), fit(X.assign(a=X["a"].mask(X.index < n_cells))).predict_proba(NEW))


def test_a_wild_cell_outside_the_sample_of_a_stream_is_found(monkeypatch):
    monkeypatch.setattr(settings, "SAMPLED_ROWS", 1)
    rows = Rows(ROWS.copy(), encode(LABELS))
    unsampled = np.setdiff1d(np.arange(3_000), survey.Survey.of(rows, ()).sample.positions)[0]
    rows.numbers[unsampled, 0] = 999_999
    chunks = [replace(rows.take(slice(a, a + 1_000)), start=a) for a in (0, 1_000, 2_000)]
    with pytest.warns(dn.DiscrimenWarning, match="999999"):
        model = dn.Model(fit_automatic(Stream(lambda: chunks), Schema.unnamed(4), flexible=False))
    assert loss(model, ROWS, LABELS) < 1.01 * loss(fit(ROWS, LABELS), ROWS, LABELS)


@pytest.mark.parametrize(
    ("value", "meaning"), [(-999, np.nan), (25, X["a"].max() + 0.5), (-1e200, X["a"].min() - 0.5)]
)
def test_a_far_new_value_is_held_just_past_the_edge_or_missing_and_still_atypical(value, meaning):
    model = fit(X)
    assert_close(model.predict_proba(NEW.assign(a=value)), model.predict_proba(NEW.assign(a=meaning)))
    assert model.typicality(NEW.assign(a=value)).max() < 1e-3


@pytest.mark.parametrize(("n_rows", "n_columns"), [(40, 1_500), (25, 30)])
def test_the_warning_of_far_values_allows_for_the_number_of_cells(n_rows, n_columns):
    rows = np.random.default_rng(0).normal(size=(n_rows + 1_000, n_columns))
    model = fit(rows[:n_rows], np.arange(n_rows) % 2)
    with warnings.catch_warnings(action="error"):
        model.predict_proba(rows[n_rows:])
    rows[-1, 7] = 20
    with pytest.warns(dn.DiscrimenWarning, match="column 7 has 1 value, the first 20"):
        model.predict_proba(rows[n_rows:])


def test_a_long_tail_is_not_cut_short():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    amounts = rng.lognormal(3 + 1.5 * y)[:, None]
    assert fit(amounts, y).predict_proba(amounts.max() * np.array([[1], [2], [5]]))[:, 1].min() > 0.9


def test_a_code_that_tells_the_class_stays_evidence():
    coded = np.random.default_rng(0).random(3_000) < np.where(LABELS == 0, 0.6, 0.1)
    table = TABLE.assign(a=TABLE["a"].mask(coded, 999))
    with pytest.warns(dn.DiscrimenWarning, match="999"):
        model = fit(table[:1_000])
    gappy = TABLE.assign(a=TABLE["a"].mask(coded))
    assert_close(model.predict_proba(table), fit(gappy[:1_000]).predict_proba(gappy))
    assert "a missing value in 'a'" in model.model_.describe()


@pytest.mark.parametrize("present", [0.01, 0.05])
def test_nearly_empty_columns_do_no_harm(present):
    sparse = X.mask((np.random.default_rng(0).random(X.shape) > present) & [True, True, False, False])
    assert loss(fit(sparse)) < 1.03 * loss(fit(X[["c", "d"]]))


def test_telling_gaps_are_evidence_and_unknowns_are_not():
    rng, y = np.random.default_rng(0), (np.arange(4_000) % 5 < 2).astype(int)
    table = pd.DataFrame(rng.normal(size=(4_000, 2)), columns=["a", "b"]).assign(
        c=rng.choice(["p", "q"], 4_000)
    )
    for column in "ac":
        table[column] = table[column].mask(rng.random(4_000) < np.where(y, 0.4, 0.2))
    table["b"] = table["b"].mask(rng.random(4_000) < 0.3)
    model = dn.AutoDiscriminant().fit(table, y)
    assert [f"a missing value in '{name}'" in model.model_.describe() for name in "abc"] == [
        True,
        False,
        True,
    ]
    cells = model._classifier.features.read(table[:3].assign(a=np.nan, c=None))
    found = model._classifier.score(
        cells.without(np.array([[0, 1, 1], [1, 1, 0], [1, 1, 1]], bool)), "posterior"
    )
    assert_close(found[:2, 1], 0.16 / (0.16 + 0.12), 0.03)
    assert_close(found[2], [0.6, 0.4])


@pytest.mark.parametrize("n_features", [6, 100])
@pytest.mark.parametrize("flexible", [False, True])
def test_copies_and_equal_weights_change_nothing(n_features, flexible):
    X, y = blobs(60, n_features, spread=0.2)
    model, new = dn.AutoDiscriminant(flexible=flexible), X + 0.5
    expected = model.fit(X, y).predict_proba(new)
    assert_close(model.fit(X.repeat(7, axis=0), y.repeat(7)).predict_proba(new), expected)
    assert_close(model.fit(X, y, np.full(60, 100)).predict_proba(new), expected)


def test_an_identifier_does_not_hide_copies():
    copies = X[:60].loc[np.arange(60).repeat(5)].assign(id=[f"r{i}" for i in range(300)])
    with pytest.warns(dn.DiscrimenWarning, match="identifier"):
        model = fit(copies, Y[:60].repeat(5))
    assert_close(model.predict_proba(NEW), fit(X[:60], Y[:60]).predict_proba(NEW))


def test_uneven_copies_of_noise_give_no_confidence():
    rng, y, losses = np.random.default_rng(0), np.arange(460) % 2, []
    for _ in range(6):
        X, copies = rng.normal(size=(460, 20)), rng.integers(1, 200, 60)
        losses.append(loss(dn.AutoDiscriminant().fit(X[:60], y[:60], copies), X[60:], y[60:]))
    assert np.mean(losses) < 0.75


@pytest.mark.parametrize("as_rows", [False, True])
def test_a_table_of_counts_stays_sharp(as_rows):
    table = pd.DataFrame({"smoker": list("nnnnyyyy"), "old": list("nnyynnyy")})
    y, counts = np.arange(8) % 2, np.array([900, 10, 300, 30, 200, 20, 100, 100])
    model = dn.AutoDiscriminant()
    if as_rows:
        model.fit(table.loc[table.index.repeat(counts)], y.repeat(counts))
    else:
        model.fit(table, y, counts)
    assert_close(model.predict_proba(table[::2])[:, 1], counts[1::2] / (counts[::2] + counts[1::2]), 0.025)


@pytest.mark.parametrize(("n_features", "share"), [(8, 0), (8, 0.1), (150, 0)])
def test_groups_are_held_out_whole(n_features, share):
    rng, groups, y = np.random.default_rng(0), np.arange(40).repeat(3), np.arange(440) % 2
    losses = []
    for _ in range(5):
        people = rng.normal(size=(440, n_features))
        visits = people[groups] + 0.2 * rng.normal(size=(120, n_features))
        visits[rng.random(visits.shape) < share] = np.nan
        models = [dn.AutoDiscriminant().fit(visits, y[groups], groups=groups)]
        with pytest.warns(dn.DiscrimenWarning, match="next to each other"):
            models.append(dn.AutoDiscriminant().fit(visits, y[groups]))
        losses.append([loss(model, people[40:], y[40:]) for model in models])
    grouped, ungrouped = np.mean(losses, axis=0)
    assert grouped < 0.78
    assert ungrouped > 0.9


def test_groups_cost_real_signal_little_and_their_names_nothing():
    groups = np.arange(1_000) // 5
    table = X.assign(kind=np.where(X["a"] > 0, "p", "q"))
    new, model = NEW.assign(kind=np.where(NEW["a"] > 0, "p", "q")), fit(table, groups=groups)
    assert loss(model, new) < 1.02 * loss(fit(table), new)
    assert_close(fit(table, groups=groups.astype(str)).predict_proba(new), model.predict_proba(new), 0)


def test_a_class_in_one_group_is_learnt_but_never_held_out():
    table = X.assign(e=np.sign(X["a"] * X["b"]) * (Y - 0.5) + X["c"] / 9, kind=np.where(X["a"] > 0, "p", "q"))
    model = dn.AutoDiscriminant().fit(table, Y, groups=np.where(Y == 2, -1, np.arange(1_000) // 5))
    assert model.score(table[Y == 2], Y[Y == 2]) > 0.9


def test_one_group_for_each_class_gets_a_warning():
    with pytest.warns(dn.DiscrimenWarning, match="Too few groups can be held out"):
        fit(X, groups=Y)


def test_five_rows_a_class_claim_no_certainty():
    X, y = blobs(15, spread=4)
    assert 0.9 < dn.AutoDiscriminant().fit(X, y).predict_proba(X).max() < 0.99


def test_copies_of_a_category_share_one_weight():
    rng = np.random.default_rng(0)
    strong, weak = (
        np.where(rng.random(3_000) < hit, LABELS, rng.integers(3, size=3_000)) for hit in (0.85, 0.4)
    )
    table = pd.DataFrame({"strong": strong} | {f"weak {j}": weak for j in range(8)}, dtype="category")
    assert loss(fit(table[:1_000]), table[1_000:]) < 1.02 * loss(fit(table.iloc[:1_000, :2]), table[1_000:])


def test_a_table_of_counts_keeps_levels_that_have_one_row_each():
    table, y = pd.DataFrame({"town": list("abcdefghijklab")}), np.append(np.arange(12) % 2, [1, 0])
    counts = np.array([30, 41, 25, 18, 60, 33, 27, 45, 52, 20, 36, 29, 4, 6])
    expected = fit(table.loc[table.index.repeat(counts)], y.repeat(counts)).predict_proba(table)
    assert expected[:12].max(axis=1).min() > 0.8
    assert_close(dn.AutoDiscriminant().fit(table, y, counts).predict_proba(table), expected, 1e-9)
    with pytest.warns(dn.DiscrimenWarning, match="identifier"):
        assert_close(fit(table[:12], y[:12]).predict_proba(table), 0.5, 1e-12)


def test_ordinary_columns_get_no_warning():
    rng = np.random.default_rng(0)
    ordinary = X.assign(
        age=rng.integers(18, 90, 1_000), income=rng.lognormal(10, 1.5, 1_000), flag=np.arange(1_000) < 3
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit(ordinary.assign(claims=rng.poisson(0.02, 1_000) * rng.exponential(900, 1_000)))
    assert not caught


def test_among_many_large_rounded_amounts_only_an_identifier_is_named():
    amounts = pd.DataFrame(np.random.default_rng(0).normal(1e9, 1e8, (60, 6)).round(-2)).add_prefix("x")
    with pytest.warns(dn.DiscrimenWarning, match="^Column 'id' is left out as a running number"):
        fit(amounts.assign(id=np.arange(60) * 2 + 1_000), Y[:60])


def test_one_row_classes_fit_once_they_are_declared():
    X, y = np.random.default_rng(0).normal(size=(50, 8)), pd.Series(np.arange(50))
    with pytest.raises(dn.InputError, match="identifier"):
        fit(X, y)
    assert fit(X, y.astype("category")).predict(X + 0.01).tolist() == y.tolist()


def test_many_small_classes_keep_their_own_directions_in_a_small_file(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(1_200) % 60
    own = np.einsum("nr,nrj->nj", rng.normal(size=(1_200, 2)), rng.normal(size=(60, 2, 200))[y])
    X = rng.normal(size=(1_200, 200)) + 0.15 * rng.normal(size=(60, 200))[y] + 0.5 * own
    model = fit(X[:720], y[:720])
    assert model.score(X[720:], y[720:]) > 0.2 + dn.LinearDiscriminantAnalysis(shrinkage=0.5).fit(
        X[:720], y[:720]
    ).score(X[720:], y[720:])
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 60 * 200 * 200


@pytest.mark.parametrize("tail", [1e-7, 1e-11])
def test_the_margin_for_new_rows_follows_students_quantile(tail):
    freedom = np.array([20.0, 39, 300, 50_000])
    np.testing.assert_allclose(student_quantile(tail, freedom), stats.t.isf(tail, freedom), rtol=0.01)
