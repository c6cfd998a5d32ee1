import re
import warnings
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support import applicants, assert_close, blobs

import discrimen as dn
from discrimen.auto import settings

X, Y = applicants()
NEW, NEW_Y = applicants(4000, seed=1)


@pytest.fixture(scope="module")
def model():
    return dn.Scorecard(monotone={"late": "bad"}).fit(X, Y).model_


def by_hand(card, rows, key="points"):
    """(n_rows, n_features) each row's points, from nothing but the words on the card."""

    def holds(name, column):
        if name == "(missing)" or column.dtype.kind not in "fiM":
            return column.isna() if name == "(missing)" else column.isin(name.split(", "))
        read = pd.Timestamp if column.dtype.kind == "M" else float
        low, high = (re.search(pattern, name) for pattern in (r"^(?:>= )?([-\d][^ ]*)", r"< (.*)"))
        return column.notna() & (not low or column >= read(low[1])) & (not high or column < read(high[1]))

    lines = pd.DataFrame(card.to_dict()).groupby("feature", sort=False)
    return pd.DataFrame(
        {
            name: sum(holds(b, rows[name]) * p for b, p in zip(of["bin"], of[key], strict=True))
            for name, of in lines
        }
    )


def test_the_card_is_the_model_under_any_scale_priors_and_recalibration(model):
    for each in (model, model.with_priors("equal"), model.recalibrate(NEW[:300], NEW_Y[:300])):
        card = each.points(40, score=500, odds=9, favours="bad")
        totals = card.base_points + by_hand(card, NEW).sum(axis=1)
        assert_close(expit(np.log(9 * 2 ** ((totals - 500) / 40))), each.predict_proba(NEW)[:, 0])
        assert card.probabilities[520] == pytest.approx(9 * 2**0.5 / (1 + 9 * 2**0.5))
        assert min(card.probabilities) <= totals.min()
        assert max(card.probabilities) >= totals.max()


def test_bins_are_few_and_count_the_rows(model):
    lines = pd.DataFrame(model.points().to_dict())
    assert list(lines) == ["feature", "bin", "rows", "points"]
    assert (lines.groupby("feature")["rows"].sum() == len(X)).all()
    assert lines["feature"].value_counts().max() <= 11
    assert lines.set_index(["feature", "bin"])["rows"]["income", "(missing)"] == X["income"].isna().sum()
    assert_close(by_hand(model.points(), X).mean(), 0)
    assert lines.query("feature == 'income'")["bin"].str.contains(r"000$|missing|any").all()


def test_the_stated_cost_of_whole_points(model):
    card, exact = model.points(5), model.predict_proba(NEW)[:, 1]
    errors = (parts := by_hand(card, NEW)).round() - parts
    shift = (errors.sum(axis=1) + round(card.base_points) - card.base_points) * np.log(2) / 5
    whole = expit(logit(exact) + shift)
    divergence = np.mean(exact * np.log(exact / whole) + (1 - exact) * np.log((1 - exact) / (1 - whole)))
    assert card.rounding_shift / 4 < np.abs(whole - exact).max() <= card.rounding_shift
    assert card.rounding_loss / 4 < divergence < card.rounding_loss


def test_many_classes_have_points_each():
    rows, y = blobs(300)
    rows = pd.DataFrame(rows, columns=list("abcd"))
    card = (model := dn.Scorecard().fit(rows, y).model_).points()
    totals = card.base_points + np.transpose(
        [by_hand(card, rows, f"points_{k}").sum(axis=1) for k in range(3)]
    )
    assert_close(softmax(totals * np.log(2) / 20, axis=1), model.predict_proba(rows))
    assert (model.predict(rows) == y).mean() > 0.7


def test_it_nears_the_true_form_and_beats_a_line(model):
    def loss(terms):
        return log_loss(NEW_Y, LogisticRegression().fit(terms(X), Y).predict_proba(terms(NEW)))

    def line(rows):
        return np.transpose([rows["ratio"], rows["late"], rows["income"].isna(), rows["home"] == "rent"])

    true_form = loss(lambda rows: np.column_stack([line(rows), 8 * (rows["ratio"] - 0.5) ** 2]))
    assert log_loss(NEW_Y, model.predict_proba(NEW)) < min(1.03 * true_form, 0.97 * loss(line))


@pytest.mark.parametrize("label", ["bad", "good"])
@pytest.mark.parametrize("column", ["ratio", "late", "income"])
def test_monotone_at_any_value_even_against_the_data(column, label):
    values = np.sort(
        [*np.linspace(0, 1, 50), *range(12), *X["income"].dropna(), -1e300, -999, 99, 9999, 1e300]
    )
    fitted = dn.Scorecard(monotone={column: label}).fit(X, Y)
    sweep = X.dropna().iloc[[0] * len(values)].assign(**{column: values})
    found = fitted.predict_proba(sweep)[:, int(label == "good")]
    assert (np.diff(found) >= 0).all()
    assert (column, label) != ("late", "bad") or np.ptp(found) > 0.4


def test_rare_levels_are_merged_and_an_unseen_one_is_neutral():
    rows = X.assign(
        home=np.where(np.arange(len(X)) < 6, np.resize(["van", "tent", "hut"], len(X)), X["home"])
    )
    model = dn.Scorecard().fit(rows, Y).model_
    assert model.points().bin[-4:] == ("own", "rent", "hut, tent, van", "(missing)")
    with pytest.warns(dn.DiscrimenWarning, match="home=boat"):
        assert not model.explain(X[:9].assign(home="boat"), "bad", "good").parts[:, -1].any()


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize("n_rare", [2, 30])
def test_the_card_names_no_rare_level_of_a_column_with_many(n_rare):
    shops = np.array([f"shop {i % 25}" for i in range(len(X))], object)
    shops[:n_rare] = [f"Ann {i}" for i in range(n_rare)]
    rows = X.assign(shop=shops)
    model = dn.Scorecard().fit(rows, Y).model_
    assert "Ann" not in str(model.points())
    assert ("(rare levels)" in model.points().bin) == (n_rare >= 5)
    assert_close(model.predict_proba(rows[:2]), model.predict_proba(rows[:2].assign(shop="Bob")))


def test_reasons_are_the_points(model):
    found = model.explain(NEW, "good", "bad")
    assert found.is_exact
    assert_close(found.parts * 20 / np.log(2), by_hand(model.points(), NEW))
    assert_close(found.log_odds, logit(model.predict_proba(NEW)[:, 1]))


def test_a_short_card_passes_over_a_near_duplicate(tmp_path):
    rows = X.assign(again=X["late"] + (np.arange(len(X)) % 9 == 0))
    dn.Scorecard(monotone={"late": "bad"}, max_features=3).fit(rows, Y).save(tmp_path / "model")
    model = dn.load(tmp_path / "model")
    assert set(model.points().feature) == {"late", "ratio", "home"}
    short = rows[["late", "ratio", "home"]]
    assert_close(model.predict_proba(short), model.predict_proba(rows), 0)
    assert_close(model.to_estimator().fit(rows, Y).predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("most", [None, 5])
def test_noise_gets_next_to_no_points(most):
    noise, y = np.random.default_rng(0).normal(size=(2100, 60)), np.arange(2100) % 2
    fitted = dn.Scorecard(max_features=most).fit(noise[:100], y[:100])
    assert log_loss(y[100:], fitted.predict_proba(noise[100:])) < 0.71


def test_weights_are_copies_and_counts_are_cases():
    weights = np.random.default_rng(0).integers(4, size=len(X))
    copied = dn.Scorecard().fit(X.loc[X.index.repeat(weights)], Y.repeat(weights))
    assert_close(dn.Scorecard().fit(X, Y, weights).predict_proba(NEW), copied.predict_proba(NEW), 1e-6)
    cells, counts = pd.DataFrame({"sex": list("ffmm")}), [900, 100, 300, 700]
    found = dn.Scorecard().fit(cells, [0, 1, 0, 1], counts).predict_proba(cells)
    assert_close(found[:, 1], [0.1, 0.1, 0.7, 0.7], 0.01)


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize("given", ["groups", "time"])
def test_groups_and_time_keep_it_from_learning_batches(given):
    rng, batch = np.random.default_rng(0), np.arange(100).repeat(20)
    rows, y = (
        rng.normal(size=(100, 12))[batch] + 0.3 * rng.normal(size=(2000, 12)),
        rng.integers(2, size=100)[batch],
    )
    naive, told = (dn.Scorecard().fit(rows[:600], y[:600], **extra) for extra in ({}, {given: batch[:600]}))
    assert (
        log_loss(y[600:], told.predict_proba(rows[600:]))
        < 0.8
        < log_loss(y[600:], naive.predict_proba(rows[600:]))
    )


def test_a_sample_rich_in_a_rare_class_keeps_the_rates_and_the_counts(monkeypatch):
    monkeypatch.setattr(settings, "SAMPLED_ROWS", 2000)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40_000, 2))
    y = rng.logistic(size=len(rows)) < rows[:, 0] - 4
    fitted = dn.Scorecard().fit(rows, y)
    assert fitted.predict_proba(rows)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)
    assert fitted.model_.points().rows.sum() == rows.size
    assert "a sample of" in fitted.model_.describe()


def test_far_values_are_named_and_count_as_they_stand():
    rows = X.assign(late=X["late"].mask(np.arange(len(X)) % 50 == 0, 999))
    with pytest.warns(dn.DiscrimenWarning, match="'late' holds 999.* count as the numbers they are"):
        card = dn.Scorecard().fit(rows, Y).model_.points()
    assert_close(by_hand(card, rows).mean(), 0)


def test_a_new_far_value_gets_a_warning_and_the_last_bin(model, tmp_path):
    model.save(tmp_path / "model")
    rows = X.dropna()[:3]
    for each in (model, dn.load(tmp_path / "model"), model.recalibrate(X, Y)):
        with pytest.warns(dn.DiscrimenWarning, match=r"'late' has 3 values, the first 9999 in row 0\. Check"):
            far = each.predict_proba(rows.assign(late=9999))
        with warnings.catch_warnings(action="error"):
            assert_close(far, each.predict_proba(rows.assign(late=X["late"].max())))


def test_float32_falls_in_the_same_bins_in_python_and_onnx(tmp_path):
    rows = np.resize(np.arange(10) / 10, (1000, 1))
    y = np.random.default_rng(0).random(1000) < np.where(rows[:, 0] >= 0.7, 0.9, 0.1)
    rows = np.column_stack([rows, np.random.default_rng(1).normal(size=1000)])
    fitted = dn.Scorecard().fit(rows, y)
    assert any(name.endswith("< 0.7") for name in fitted.model_.points().bin)
    fitted.export_onnx(tmp_path / "onnx", inputs="matrix", float32=True)
    narrow = rows.astype(np.float32)
    (found,) = onnxruntime.InferenceSession(tmp_path / "onnx").run(["probabilities"], {"X": narrow})
    assert_close(found, fitted.predict_proba(rows))
    assert_close(fitted.predict_proba(narrow), found, 1e-6)


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    dn.Scorecard().fit(NEW, NEW_Y).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    assert not any(value.tobytes() in stored for value in NEW["income"].dropna().to_numpy())


def test_refusals(model):
    for options, message in [
        ({"monotone": {"home": "bad"}}, "'home', which is no numeric column"),
        ({"monotone": {"late": "up"}}, "unknown class 'up'. Use 'bad'"),
        ({"monotone": "late"}, "must be {column: class}"),
        ({"max_features": 0}, "1 or more"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            dn.Scorecard(**options).fit(X, Y)
    with pytest.raises(dn.InputError, match="needs two classes, not 0, 1"):
        dn.Scorecard(monotone={0: 1}).fit(*blobs())
    with pytest.raises(dn.InputError, match="Only a scorecard has points"):
        dn.LinearDiscriminantAnalysis().fit(*blobs()).model_.points()
    with pytest.raises(dn.InputError, match="above 0"):
        model.points(0)
    with pytest.raises(dn.InputError, match=r"A scorecard cannot.*all the rows, or .*recalibrate"):
        model.update(X, Y)
