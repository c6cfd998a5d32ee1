import io
import json
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import logit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from support import assert_close

import discrimen as dn
from discrimen.analysis.decoding import decode as decode_module, trials
from discrimen.analysis.decoding.permutations import Relabelling, class_contrasts, correlations, exact_design

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")


def epochs(n_rows=45, n_features=6, n_slices=4, n_classes=2, effect=1.0, seed=0):
    """Correlated features. The classes differ in the later half of the slices."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    mixing = np.eye(n_features) + rng.normal(size=(n_features, n_features)) / n_features**0.5
    X = mixing @ rng.normal(size=(n_rows, n_features, n_slices))
    X[:, :, n_slices // 2 :] += effect * rng.normal(size=(n_classes, n_features, 1))[y]
    return X, np.array(list("abc"))[y]


def by_loop(X, y, folds, shrinkage="auto", test_slice=None):
    found = np.full((len(y), X.shape[2], len(set(y))), np.nan)
    for train, test in folds:
        for at in range(X.shape[2]):
            lda = dn.LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(X[train, :, at], y[train])
            rows = X[test, :, at if test_slice is None else test_slice]
            found[test, at] = lda.predict_proba(rows.astype(np.float64))
    return found


def scores_of(probabilities, y):
    """(3, n_slices) by scikit-learn."""
    classes = np.unique(y)
    scores = []
    for p in probabilities.transpose(1, 0, 2):
        auc = roc_auc_score(y, p[:, 1] if len(classes) == 2 else p, multi_class="ovr")
        scores.append([auc, (classes[p.argmax(axis=1)] == y).mean(), log_loss(y, p)])
    return np.transpose(scores)


def with_feature(X, values):
    X = X.copy()
    X[:, 2] = values
    return X


CHANGES = {
    "plain": lambda X, y: X,
    "float32 with an offset": lambda X, y: (X + 300).astype(np.float32),
    "counts": lambda X, y: (3 * X).astype(np.int16),
    "teslas beside volts": lambda X, y: X * np.repeat([1e-13, 1e-5], 3)[:, None],
    "too small to square": lambda X, y: X * 1e-170,
    "flat": lambda X, y: with_feature(X, 0.1),
    "flat in volts": lambda X, y: with_feature(X * 1e-6, 0),
    "flat in one class": lambda X, y: with_feature(X, X[:, 2] * (y == "a")[:, None]),
    "flat but for one row": lambda X, y: with_feature(X, (np.arange(len(y)) == 3)[:, None]),
    "average reference": lambda X, y: X - X.mean(axis=1, keepdims=True),
    "float32 average reference": lambda X, y: (X - X.mean(axis=1, keepdims=True)).astype(np.float32),
    "one feature": lambda X, y: X[:, :1],
}


@pytest.mark.parametrize("shrinkage", ["auto", 0.2, None])
@pytest.mark.parametrize("change", CHANGES)
def test_it_equals_a_loop_over_lda(change, shrinkage):
    X, y = epochs(n_slices=2, n_classes=3)
    X = CHANGES[change](X, y)
    found = dn.decode(X, y, shrinkage=shrinkage, cv=3)
    assert_close(found.probabilities, by_loop(X, y, found.folds, shrinkage), 1e-8)


@pytest.mark.parametrize("shrinkage", ["auto", 0.2])
@pytest.mark.parametrize(("n_rows", "n_features"), [(30, 50), (30, 300), (30, 520), (6, 20), (7, 20)])
def test_few_rows_equal_the_loop(n_rows, n_features, shrinkage):
    X, y = epochs(n_rows, n_features, n_slices=2, effect=0.1)
    found = dn.decode(X, y, shrinkage=shrinkage, cv=3, permutations=9)
    assert_close(found.probabilities, by_loop(X, y, found.folds, shrinkage), 1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_are_scikit_learns_for_every_pair_of_slices(n_classes):
    X, y = epochs(n_slices=3, n_classes=n_classes, effect=0.5)
    X[:, :, 0] = X[:, :, 0] > 1.5  # so that rows tie
    sliding = dn.decode(X, y, cv=StratifiedKFold(3))
    assert_close([sliding.auc, sliding.accuracy, sliding.log_loss], scores_of(sliding.probabilities, y))

    pairs = dn.decode(X, y, cv=StratifiedKFold(3), generalize=True)
    assert_close(pairs.probabilities, sliding.probabilities, 0)
    for at in range(3):
        expected = scores_of(by_loop(X, y, pairs.folds, test_slice=at), y)
        assert_close([pairs.auc[:, at], pairs.accuracy[:, at], pairs.log_loss[:, at]], expected)


def test_a_slice_in_which_nothing_varies_is_at_chance():
    X, y = epochs(40)
    X[:, :, 0] = 0
    found = dn.decode(X, y, permutations=19)
    assert_close(found.probabilities[:, 0], 0.5)
    assert found.auc[0] == 0.5
    assert found.p_values[0] > 0.5
    assert not found.patterns[:, 0].any()


def test_patterns_show_the_source_and_not_the_channel_that_cancels_noise():
    rng = np.random.default_rng(0)
    y = np.arange(4000) % 2
    noise, shared = rng.normal(size=(2, 4000))
    X = np.column_stack([y + 0.5 * noise + 2 * shared, shared])
    (pattern,) = dn.decode(X[:, :, None], y, shrinkage=None).patterns.T
    assert abs(pattern[1]) < 0.05 * pattern[0]
    log_odds = logit(dn.LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)[:, 1])
    assert_close(pattern, np.polyfit(log_odds, X, 1)[0], 1e-8)
    assert dn.decode(*epochs(n_classes=3)).patterns.shape == (3, 6, 4)


def test_splitters_that_hold_a_row_out_never_or_twice():
    X, y = epochs(n_slices=2)
    in_time = dn.decode(X, y, cv=TimeSeriesSplit(2))
    assert np.isnan(in_time.probabilities[:15]).all()
    assert_close(in_time.probabilities[15:], by_loop(X, y, in_time.folds)[15:])
    assert_close(in_time.auc, scores_of(in_time.probabilities[15:], y[15:])[0])

    twice = dn.decode(X, y, cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0))
    rounds = [by_loop(X, y, twice.folds[:2]), by_loop(X, y, twice.folds[2:])]
    assert_close(twice.probabilities, np.mean(rounds, axis=0))
    assert_close(twice.auc, scores_of(np.concatenate(rounds), np.tile(y, 2))[0])
    singly = dn.decode(X, y, cv=LeaveOneOut())
    assert_close(singly.probabilities, by_loop(X, y, singly.folds))
    assert_close(dn.decode(X, y, cv=iter(twice.folds), permutations=3).auc, twice.auc, 0)


def test_groups_and_copies_stay_on_one_side_of_a_fold():
    X, y = epochs()
    X[:, :, 0] = 0  # so that copies show only in a later slice
    groups = np.arange(45) // 5
    for cv in (3, GroupKFold(3)):
        for train, test in dn.decode(X, y, cv=cv, groups=groups).folds:
            assert not set(groups[train]) & set(groups[test])
    folds = dn.decode(np.tile(X, (2, 1, 1)), np.tile(y, 2)).folds
    assert len(folds) == 5
    for train, test in folds:
        assert not set(train % 45) & set(test % 45)


def test_the_seed_decides_all_and_blocks_and_threads_nothing(monkeypatch):
    X, y = epochs(effect=0.3)
    whole = dn.decode(X, y, generalize=True, permutations=50)
    assert (dn.decode(X, y, random_state=1).probabilities != whole.probabilities).any()
    monkeypatch.setattr(decode_module, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(decode_module, "slices_at_once", lambda: 1)
    in_blocks = dn.decode(X, y, generalize=True, permutations=50)
    for name in ("probabilities", "auc", "patterns", "p_values"):
        assert_close(getattr(in_blocks, name), getattr(whole, name), 1e-12)


def test_generalising_keeps_no_array_of_all_probabilities(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    X, y = epochs(200, 32, 200)
    dn.decode(X[:, :, :1], y)
    tracemalloc.start()
    dn.decode(X, y, generalize=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes  # All the probabilities would take 12 times as much as X.


# The permutation test.


@pytest.mark.parametrize("n_features", [4, 40])
def test_the_statistic_is_that_of_held_out_ridge_regression(n_features):
    from sklearn.covariance import ledoit_wolf

    X, y = epochs(24, n_features, n_slices=1, n_classes=3)
    codes = np.unique(y, return_inverse=True)[1]
    indicators = np.eye(3)[codes] - 1 / 3
    folds = [trials.TrainTest(*fold) for fold in KFold(3).split(X)]
    predicted = np.empty((24, 3))
    for train, test in folds:
        z = (X[:, :, 0] - X[train, :, 0].mean(axis=0)) / X[train, :, 0].std(axis=0)
        predicted[test] = z[test] @ np.linalg.solve(ledoit_wolf(z[train])[0], z[train].T @ indicators[train])
    expected = np.vdot(predicted, indicators) / np.linalg.norm(predicted) / np.linalg.norm(indicators)
    assert_close(correlations(X, folds, class_contrasts(codes[None], 3)), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_slices_with_an_effect_are_found(n_classes):
    found = dn.decode(*epochs(60, n_classes=n_classes), permutations=199)
    assert (found.p_values[:2] > 0.05).all()
    assert (found.p_values[2:] == 1 / 200).all()
    assert "199 permutations: 2 to 3." in str(found).replace("\n", " ")
    assert json.loads(json.dumps(found.to_dict()))["p_values"] == found.p_values.tolist()


def test_permutations_respect_groups():
    groups = np.arange(6).repeat(3)
    y = np.array([0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0, 1])
    relabelling = Relabelling.of(trials.Trials.of(epochs(18)[0], y, groups))
    drawn = relabelling.draw(2000, np.random.default_rng(0)).reshape(-1, 6, 3)
    assert (drawn[:, :4] == drawn[:, :4, :1]).all()
    assert {tuple(np.flatnonzero(each)) for each in drawn[:, :4, 0]} == set(combinations(range(4), 2))
    assert (drawn[:, 4:].sum(axis=2) == [2, 1]).all()
    assert len(np.unique(drawn, axis=0)) == 6 * 3 * 3
    assert_close(relabelling.log_count, np.log(6 * 3 * 3))


def test_labels_stay_in_their_fold_unless_that_leaves_no_permutations():
    rows = trials.Trials.of(*epochs(), None)
    rng = np.random.default_rng(0)
    keys = rng.permutation(45).astype(np.uint64)
    given = rows.checked_folds(StratifiedKFold(3), keys)
    relabelling, folds = exact_design(rows, given, keys)
    drawn = relabelling.draw(200, rng)
    assert folds is given
    assert drawn.std(axis=0).all()
    for _, test in folds:
        assert (drawn[:, test].sum(axis=1) == rows.codes[test].sum()).all()

    found = dn.decode(*epochs(), cv=LeaveOneOut(), permutations=99)
    assert (found.p_values <= 0.05).tolist() == [False, False, True, True]


@pytest.mark.parametrize("design", ["rows", "people"])
def test_false_alarms_over_all_slices(design):
    rng = np.random.default_rng(0)
    people = np.arange(32) // 4
    alarms = 0
    for study in range(150):
        X = rng.normal(size=(32, 3, 8))
        if design == "people":
            X += 3 * rng.normal(size=(8, 3, 1))[people]
        groups = people if design == "people" else None
        found = dn.decode(X, people % 2, cv=2, groups=groups, permutations=19, random_state=study)
        alarms += found.p_values.min() <= 0.05
    assert alarms <= 14  # A rate of 5% gives more once in a hundred seeds. Without correction it is 34%.


# Bad input, long jobs and pictures.


def test_refusals():
    X, y = epochs()
    with_gap = X.copy()
    with_gap[7, 2, 3] = np.nan
    rare = np.where(np.arange(45) < 3, "rare", y)
    for arguments, options, message in [
        ((with_gap, y), {}, "Row 7 has NaN in feature 2 of slice 3"),
        ((np.ma.masked_invalid(with_gap), y), {}, "Row 7 has NaN"),
        ((X[:, :, 0], y), {}, "rows × features × slices"),
        ((X, y[1:]), {}, "45 rows and y has 44"),
        ((X, ["a"] * 45), {}, "only one class"),
        ((X, rare), {}, "'rare' has 3 rows, too few for 5 folds. Use cv=3"),
        ((X, rare), {"cv": KFold(3)}, "Fold 0 of cv has no row of class 'rare'"),
        ((X, y), {"groups": y}, "two or more groups"),
        ((X, y), {"groups": [1, 2]}, "groups has shape"),
        ((X, y), {"cv": GroupKFold(3)}, "groups"),
        ((X, y), {"cv": [(range(45), range(9))]}, "tests rows that it also fits"),
        ((X, y), {"cv": [(range(9), [99])]}, "pairs of positions"),
        ((X, y), {"cv": 1}, "from 2 up"),
        ((X, y), {"cv": "five"}, "from 2 up"),
        ((X, y), {"shrinkage": 2}, "from 0 to 1"),
        ((X, y), {"permutations": True}, "such as 1000"),
        ((X, y), {"random_state": "x"}, "random_state"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            dn.decode(*arguments, **options)
    assert dn.decode(X, rare, cv=3).auc.shape == dn.decode(X, rare, cv=LeaveOneOut()).auc.shape == (4,)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_progress_shows_only_on_a_terminal(stream, monkeypatch):
    monkeypatch.setattr(decode_module, "_QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    dn.decode(*epochs())
    assert ("Fitting" in sys.stderr.getvalue()) == (stream is Terminal)


def test_an_interrupt_drops_the_blocks_that_have_not_started(monkeypatch):
    started = []

    def interrupted(*_, **__):
        started.append(1)
        raise KeyboardInterrupt

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(decode_module, "SliceFitter", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dn.decode(*epochs(n_slices=400))
    assert len(started) < 10


def test_the_curve_and_the_matrix():
    X, y = epochs(60)
    curve = dn.decode(X, y, permutations=99)
    ax = dn.plot_decoding(curve, times=[0, 0.1, 0.2, 0.3], ax=Figure().add_subplot())
    line, chance = ax.lines
    assert_close(line.get_ydata(), curve.auc)
    assert_close(chance.get_ydata(), 0.5)
    (span,) = ax.patches
    assert_close([span.get_x(), span.get_width()], [0.15, 0.2])

    matrix = dn.decode(X, y, generalize=True)
    ax = dn.plot_decoding(matrix, score="accuracy", ax=Figure().add_subplot())
    assert_close(ax.collections[0].get_array(), matrix.accuracy)
    assert ax.get_ylabel() == "Training slice"
    for options, message in [({"times": [1, 2]}, "4 ascending"), ({"score": "f1"}, "'auc'")]:
        with pytest.raises(dn.InputError, match=message):
            dn.plot_decoding(curve, **options)
