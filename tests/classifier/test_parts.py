"""One driver for every kind of part. A new kind needs only an example here."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from export_routes import through_onnx
from scipy import special, stats
from scipy.spatial import distance
from support import assert_close, blobs

import discrimen as dn
from discrimen.classifier.codings import Level
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.directions import Directions
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.kernel_ridge import Coordinates, KernelRidge
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.points import Intervals, LevelSets, Points
from discrimen.classifier.power import PowerTransform
from discrimen.classifier.ranges import Ranges
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.classifier.smoothed import Smoothed
from discrimen.classifier.stack import Stack
from discrimen.classifier.tree_inputs import Encoding, TreeInputs
from discrimen.classifier.trees import Forest, Trees
from discrimen.classifier.words import Bags, Words
from discrimen.export.onnx.emitters import EMITTERS
from discrimen.model_file.codecs import CODECS
from discrimen.table.schema import Schema

X, Y = blobs(90, 3)
LEVELS = np.array(["p", "q"], dtype=object)
ROWS = pd.DataFrame(X, columns=list("abc")).assign(kind=LEVELS[(X[:, 0] > 0).astype(int)])
ROWS["note"] = np.where(X[:, 1] > 0, "Up", "so-so")
PRIORS, TRAINED_UNDER = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.2, 0.6])
LDA = dn.LinearDiscriminantAnalysis().fit(X, Y)._classifier
QDA = dn.QuadraticDiscriminantAnalysis().fit(X, Y)._classifier
TABLE = np.log([[0.1, 0.5, 0.7], [0.9, 0.5, 0.3]])
POWER = PowerTransform(np.zeros(3), np.full(3, 2.0), np.array([0.5, 1.0, 2.5]))


def normal(rows, shared=False):
    covariances = np.array([np.cov(X[k == Y].T, ddof=0) for k in range(3)])
    laws = (
        stats.multivariate_normal(
            X[k == Y].mean(axis=0), covariances.mean(axis=0) if shared else covariances[k]
        )
        for k in range(3)
    )
    return np.column_stack([law.logpdf(rows) for law in laws])


def posterior(logs, priors=TRAINED_UNDER):
    return special.softmax(logs + np.log(priors), axis=1)


BENT = np.column_stack([stats.yeojohnson(x / 2, power) for x, power in zip(X.T, POWER.exponent, strict=True)])
MIXED = 0.25 * posterior(normal(X)) + 0.75 * posterior(normal(X, shared=True))
EDGES = np.full(3, -np.abs(X).max()), np.array([np.abs(X).max()] * 2 + [np.median(X[:, 2])])
RANGES = Ranges(*EDGES, EDGES[0] - 99, EDGES[1] + 99, np.array([2]), np.array([99.0]), np.empty(0, np.intp))
OFFSETS = np.array([0.2, 0.0, -0.1])
POINTS, COEFFICIENTS = np.array([[0.5, 0.0, 0], [-1, 1, 1], [0, -2, 1]]), np.eye(3) - 0.3
BINS = Intervals(1, np.array([0.7])), LevelSets(3, np.array([1, 0]))
SLANTS = np.random.default_rng(0).normal(size=(3, 2, 2)) / 3
AXES = Coordinates(
    np.array([0, 2]),
    np.tile([-20.0, 0, 20], (2, 1)),
    np.tile([-10.0, 0, 20], (2, 1)),
    np.array([0]),
    np.empty(0, np.intp),
)
LANDMARKS = KernelRidge(
    AXES,
    np.array([0.5, 1, 2]),
    np.full(3, 1 / 3),
    POINTS,
    COEFFICIENTS,
    OFFSETS / 4,
    (3.0, 0.5),
    -OFFSETS,
    TRAINED_UNDER,
)
# "Up" has three distinct terms: " up", "up " and " up ".
WORDS = Words(4, Bags.of(["up"]).terms, np.array([[1.0, 0], [1, -2], [1, 0]]), np.array([0.5, 0.25]))
TREES = Trees(
    TreeInputs(np.array([1, 2]), (Encoding(Level(3, 2), np.array([[5.0], [7.0]])),)),
    np.array([[-1.0, 1], [0, 2], [6, 9]]),
    Forest(
        classes=np.array([0, 2]),
        leaves=np.array([[0, 1, 0], [0, 0, 0]], np.uint8),
        inputs=np.array([[0, 2, 4], [0, 0, 0]]),
        cuts=np.array([[1, 1, 253], [2, 255, 255]], np.uint8),
        values=np.array([[0.5, 1, -1, 2], [-0.25, 0.75, 9, 9]]),
    ),
    3,
)


def through_trees():
    first = np.where(X[:, 1] > -1, np.where(X[:, 0] > 0, -1, 1), np.where(X[:, 2] <= 2, 2, 0.5))
    return np.column_stack([first, np.zeros(len(X)), np.where(X[:, 1] > 1, 0.75, -0.25)])


def near_landmarks():
    u = np.column_stack([np.maximum(X[:, [0, 2]], X[:, [0, 2]] / 2), X[:, 0] > 0])
    sums = np.exp(-distance.cdist(u, POINTS, "cityblock", w=LANDMARKS.weights)) @ COEFFICIENTS + OFFSETS / 4
    estimate = sums + TRAINED_UNDER
    return 3 * sums + 0.5 * np.log((estimate + np.sqrt(estimate**2 + 0.05**2)) / TRAINED_UNDER) - OFFSETS


# Each kind, in a scorer, with its log likelihoods of ROWS computed by other means.
EXAMPLES = {
    Gaussians: (QDA.scorer, normal(X)),
    Frequencies: (Frequencies(Level(3, 2), TABLE), TABLE[(X[:, 0] > 0).astype(int)]),
    Points: (
        Points(BINS, (COEFFICIENTS, POINTS), (np.ones(3), np.ones(3)), np.zeros(3), np.zeros(3), None),
        COEFFICIENTS[(X[:, 1] >= 0.7).astype(int)] + POINTS[(X[:, 0] <= 0).astype(int)],
    ),
    Sum: (Sum((QDA.scorer, LDA.scorer), (0.3, 1.5)), 0.3 * normal(X) + 1.5 * normal(X, shared=True)),
    Average: (Average((QDA.scorer, LDA.scorer), (0.25, 0.75), TRAINED_UNDER), np.log(MIXED / TRAINED_UNDER)),
    Recalibrated: (Recalibrated(QDA.scorer, 2.5, np.zeros(3)), normal(X) / 2.5),
    Transformed: (Transformed(POWER, LDA.scorer), normal(BENT, shared=True)),
    PowerTransform: (Transformed(POWER, QDA.scorer), normal(BENT)),
    Ranges: (Transformed(RANGES, QDA.scorer), normal(np.clip(X, *EDGES))),
    Smoothed: (
        Smoothed(QDA.scorer, np.full(3, 0.1 / 0.9), TRAINED_UNDER),
        np.log(0.9 * posterior(normal(X)) / TRAINED_UNDER + 0.1),
    ),
    Directions: (
        Directions(np.array([0, 2]), np.ones(2), SLANTS, POINTS[:, :2]),
        np.column_stack(
            [(((X[:, [0, 2]] - 1) @ SLANTS[k].T - POINTS[k, :2]) ** 2).sum(axis=1) for k in range(3)]
        ),
    ),
    KernelRidge: (LANDMARKS, near_landmarks()),
    Trees: (TREES, through_trees()),
    Words: (WORDS, [0, 0.5, 0.25] + (X[:, 1:2] > 0) * np.array([0, 3, -2]) / np.sqrt(3)),
    Stack: (
        Stack(
            (QDA.scorer, LANDMARKS),
            np.array([[0.4, 0.7], [0.9, 0.2]]),
            np.array([OFFSETS, -OFFSETS]),
            np.array([1]),
            np.array([1.0, 0]),
            np.array([0.25] * 4 + [0]),
            np.empty(0, np.intp),
        ),
        0.4 * normal(X) + 0.7 * near_landmarks() + OFFSETS,
    ),
}


@pytest.fixture(params=EXAMPLES, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


def model_of(scorer):
    features = Schema.named("abc", {"kind": LEVELS, "note": LEVELS[:0]}, texts=["note"])
    return dn.Model(replace(QDA, metadata=None, scorer=scorer, features=features, priors=PRIORS))


@pytest.fixture
def model(kind):
    return model_of(EXAMPLES[kind][0])


def test_every_kind_has_an_example_a_codec_and_an_emitter():
    kinds = {*Scorer.__subclasses__(), *Transform.__subclasses__()}
    assert kinds == set(EXAMPLES) == set(EMITTERS) <= {part for part, *_ in CODECS.values()}


@pytest.mark.parametrize("priors", [PRIORS, TRAINED_UNDER])
def test_scoring_under_any_priors(kind, model, priors):
    expected, model = posterior(EXAMPLES[kind][1], priors), model.with_priors(priors)
    assert_close(model.predict_proba(ROWS), expected)
    assert_close(np.exp(model.predict_log_proba(ROWS)), expected)
    assert_close(special.softmax(model.scores(ROWS), axis=1), expected)
    assert_close(model.predict_proba(ROWS[:1]), expected[:1])
    assert not model.with_priors([0, 0.5, 0.5]).predict_proba(ROWS)[:, 0].any()


def test_gaps(model):
    gappy = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.3)
    together, complete = model.predict_proba(gappy), gappy.notna().all(axis=1)
    assert_close(together[complete], model.predict_proba(ROWS)[complete])
    assert_close(together[:9], np.vstack([model.predict_proba(gappy[i : i + 1]) for i in range(9)]))


def test_a_row_of_unknowns_gets_the_priors(model):
    classifier = model._classifier
    unknown = classifier.features.read(ROWS).without(np.ones(5, bool))
    assert_close(classifier.score(unknown, "posterior"), np.tile(PRIORS, (len(ROWS), 1)))


def test_its_log_odds_split_exactly(model):
    gappy = ROWS[:20].mask(np.random.default_rng(0).random((20, 5)) < 0.2)
    logs = model.predict_log_proba(gappy)
    assert_close(model.explain(gappy, 0, 2).log_odds, logs[:, 0] - logs[:, 2])


def test_saving(model, tmp_path):
    model.save(tmp_path / "first")
    loaded = dn.load(tmp_path / "first")
    assert_close(loaded.predict_proba(ROWS), model.predict_proba(ROWS), 1e-14)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_export(model):
    rows = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.2)
    without_text = model.with_unknown("note")
    assert_close(through_onnx(without_text, rows)["probabilities"], without_text.predict_proba(rows))


@pytest.mark.parametrize("n_rows", [50, 50_000])
def test_an_average_never_rounds_above_one(n_rows):
    weights = (0.33, 0.56, 0.11)
    assert weights[0] + weights[1] + weights[2] > 1
    certain = model_of(Average((LDA.scorer,) * 3, weights, PRIORS))
    far = ROWS.assign(a=1e4 * ROWS["a"]).sample(n_rows, replace=True, random_state=0)
    assert certain.predict_proba(far).max() == 1
