import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, blobs

import discrimen as dn
from discrimen.rows.labels import read_labels
from discrimen.rows.splits import Splits

LDA = dn.LinearDiscriminantAnalysis()


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.coo_matrix, np.ndarray.tolist])
def test_each_row_is_predicted_by_a_fit_to_the_other_folds(form):
    X, y = blobs(60)
    found = dn.cross_validate(KNeighborsClassifier(), form(X), y)
    held = found.folds == 3
    assert_close(
        found.probabilities[held], KNeighborsClassifier().fit(X[~held], y[~held]).predict_proba(X[held])
    )
    assert (pd.crosstab(found.folds, y).to_numpy() == 2).all()
    assert_close(found.evaluation.error_rate, (found.probabilities.argmax(axis=1) != y).mean())


def test_repeated_measurements_flatter_unless_their_groups_are_given():
    rng, people = np.random.default_rng(0), np.arange(40).repeat(8)
    X, y = rng.normal(size=(40, 5))[people] + 0.2 * rng.normal(size=(320, 5)), people % 2
    with pytest.warns(dn.DiscrimenWarning, match="give time.*give groups"):
        assert dn.cross_validate(KNeighborsClassifier(), X, y).evaluation.error_rate < 0.05
    found = dn.cross_validate(KNeighborsClassifier(), X, y, groups=[f"p{i}" for i in people])
    assert (pd.Series(found.folds).groupby(people).nunique() == 1).all()
    low, high = found.evaluation.error_interval
    assert low < 0.5 < high
    assert high - low > 0.25


def test_inner_fits_get_the_groups():
    class Spy(dn.LinearDiscriminantAnalysis):
        def fit(self, X, y, groups=None):
            sizes.append(len(set(groups)))
            return super().fit(X, y)

    (X, y), groups, sizes = blobs(), np.arange(120) // 6, []
    dn.cross_validate(make_pipeline(StandardScaler(), Spy()), X, y, groups=groups)
    assert sizes == [18] * 10
    dn.cross_validate(GridSearchCV(LDA, {"ddof": [0]}, cv=GroupKFold(2)), X, y, groups=groups)


def test_no_fold_takes_a_whole_class_or_part_of_a_group():
    rng = np.random.default_rng(0)
    for _ in range(200):
        codes, groups = read_labels(rng.geometric(0.25, 60)).codes, read_labels(rng.integers(30, size=60))
        folds = Splits.deal(codes, rng.permutation(60).astype(np.uint64), 5, groups.codes).folds
        assert len(set(zip(groups.codes, folds, strict=True))) == len(groups.levels)
        assert all(set(codes[folds != fold]) == set(codes) for fold in range(folds.max() + 1))


def test_the_only_row_of_a_class_is_named_and_never_held_out():
    X, y = blobs(60)
    y[7] = 9
    with pytest.warns(dn.DiscrimenWarning, match="1 row of 9"):
        found = dn.cross_validate(LDA, X, y)
    assert (found.folds[7], found.evaluation.n_rows) == (-1, 59)
    assert np.isnan(found.probabilities[7]).all()


def test_losses_may_name_a_column_of_the_table():
    X, y = blobs(60, 2, 2)
    table, loss = pd.DataFrame(X**2, columns=["a", "b"]), {"no": {0: 0, 1: "3*a"}, "yes": {0: 1, 1: 0}}
    found = dn.cross_validate(LDA, table, y, loss=loss)
    action = dn.decide(found.probabilities, loss, data=table).action
    assert_close(found.evaluation.cost.realised, np.where(action == "no", 3 * table.a * y, 1 - y).mean())


def test_scores_stand_in_for_probabilities_with_a_warning():
    with pytest.warns(dn.DiscrimenWarning, match="no predict_proba"):
        assert dn.cross_validate(RidgeClassifier(), *blobs(60, 2, 2, spread=9)).evaluation.error_rate == 0


def test_refusals():
    X, y = blobs()
    for estimator, labels, groups, message in [
        (LDA.fit(X, y).model_, y, None, "cannot be fitted"),
        (StandardScaler(), y, None, "neither"),
        (LogisticRegression(), y[1:], None, "one label per row"),
        (LogisticRegression(), y, y, "Too few groups"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            dn.cross_validate(estimator, X, labels, groups=groups)


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize(
    "analyse",
    [
        dn.statistics,
        dn.stepwise,
        lambda X, y: dn.cross_validate(dn.LinearDiscriminantAnalysis(), X, y),
        lambda X, y: dn.report(X, y, "page.html", estimator=dn.LinearDiscriminantAnalysis()),
    ],
)
def test_declaring_classes_is_a_remedy_everywhere(analyse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 30
    with pytest.raises(dn.InputError, match="categorical"):
        analyse(X, y)
    for declared in (pd.Series(y, dtype="category"), pd.Categorical(y)):
        analyse(X, declared)


@pytest.mark.parametrize("estimator", [LDA, LogisticRegression()])
@pytest.mark.parametrize("cv", [StratifiedKFold(4, shuffle=True, random_state=0), GroupKFold(3)])
def test_a_splitter_gives_what_cross_val_predict_does(estimator, cv):
    X, y = blobs()
    groups = np.arange(120) // 5 if isinstance(cv, GroupKFold) else None
    expected = cross_val_predict(estimator, X, y, groups=groups, cv=cv, method="predict_proba")
    for given in (cv, list(cv.split(X, y, groups))):
        found = dn.cross_validate(estimator, X, y, groups=groups, cv=given)
        assert_close(found.probabilities, expected)
        assert_close(found.evaluation.log_loss, log_loss(y, expected))
        assert found.folds.max() + 1 == cv.get_n_splits()


def test_a_number_of_folds_and_splitters_that_skip_or_repeat_rows():
    X, y = blobs()
    assert np.bincount(dn.cross_validate(LDA, X, y, cv=3).folds).tolist() == [40] * 3
    in_time = dn.cross_validate(LDA, X, y, cv=TimeSeriesSplit(3))
    assert in_time.folds.tolist() == np.repeat([-1, 0, 1, 2], 30).tolist()
    assert in_time.evaluation.n_rows == 90

    cv = RepeatedStratifiedKFold(n_splits=4, n_repeats=3, random_state=0)
    repeated = dn.cross_validate(LDA, X, y, cv=cv).evaluation
    assert_close(repeated.log_loss, -cross_val_score(LDA, X, y, cv=cv, scoring="neg_log_loss").mean())
    assert_close(repeated.n_rows, 120)


def test_weights_reach_the_fits_and_the_figures():
    X, y = blobs()
    weights = np.arange(120) % 4
    logistic = LogisticRegression(tol=1e-10)
    options = {"method": "predict_proba", "params": {"sample_weight": weights}}
    expected = cross_val_predict(logistic, X, y, cv=StratifiedKFold(3), **options)
    for estimator in (logistic, make_pipeline(logistic), GridSearchCV(logistic, {"C": [1]}, cv=2)):
        found = dn.cross_validate(estimator, X, y, cv=StratifiedKFold(3), sample_weight=weights)
        assert_close(found.probabilities, expected)
        assert_close(found.evaluation.log_loss, log_loss(y, expected, sample_weight=weights))

    found = dn.cross_validate(LDA, X, y, sample_weight=weights)
    held = found.folds == 0
    refit = dn.LinearDiscriminantAnalysis(priors=np.bincount(y, weights) / weights.sum())
    assert_close(
        found.probabilities[held], refit.fit(X[~held], y[~held], weights[~held]).predict_proba(X[held])
    )


def test_folds_that_flatter_are_questioned_and_bad_ones_refused():
    X, y = blobs()
    with pytest.warns(dn.DiscrimenWarning, match="one group in both parts"):
        dn.cross_validate(LDA, X, y, cv=StratifiedKFold(3), groups=np.arange(120) % 10)
    with pytest.warns(dn.DiscrimenWarning, match="later rows"):
        dn.cross_validate(LDA, X, y, cv=StratifiedKFold(3), time=np.arange(120))
    for cv in (1, True, 2.5, "five", [], [(np.arange(120), np.arange(10))]):
        with pytest.raises(dn.InputError, match="cv "):
            dn.cross_validate(LDA, X, y, cv=cv)
    with pytest.raises(dn.InputError, match="takes no sample_weight"):
        dn.cross_validate(make_pipeline(StandardScaler(), KNeighborsClassifier()), X, y, sample_weight=y + 1)


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
def test_people_that_the_automatic_model_finds_are_held_out_whole():
    rng = np.random.default_rng(0)
    people = rng.permutation(np.arange(60).repeat(5))
    table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]).assign(
        person=[f"p{i}" for i in people]
    )
    found = dn.cross_validate(dn.AutoDiscriminant(flexible=False), table, people % 2, cv=3)
    assert (pd.Series(found.folds).groupby(people).nunique() == 1).all()
