"""One driver for every kind of part. A new kind needs only an example here."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import special, stats
from support import assert_close, blobs

import discrimen as dn
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.power import PowerTransform
from discrimen.data.features import Features
from discrimen.io.model_file.codecs import CODECS

X, Y = blobs(90, 3)
LEVELS = np.array(["p", "q"], dtype=object)
ROWS = pd.DataFrame(X, columns=list("abc")).assign(kind=LEVELS[(X[:, 0] > 0).astype(int)])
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
# Each kind, in a scorer, with its log likelihoods of ROWS computed by other means.
EXAMPLES = {
    Gaussians: (QDA.scorer, normal(X)),
    Frequencies: (Frequencies(0, TABLE), TABLE[(X[:, 0] > 0).astype(int)]),
    Sum: (Sum((QDA.scorer, LDA.scorer), (0.3, 1.5)), 0.3 * normal(X) + 1.5 * normal(X, shared=True)),
    Average: (Average((QDA.scorer, LDA.scorer), (0.25, 0.75), TRAINED_UNDER), np.log(MIXED / TRAINED_UNDER)),
    Transformed: (Transformed(POWER, LDA.scorer), normal(BENT, shared=True)),
    PowerTransform: (Transformed(POWER, QDA.scorer), normal(BENT)),
}


@pytest.fixture(params=EXAMPLES, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


def model_of(scorer, categories=True):
    features = Features(3, tuple("abc"), *((("kind",), (LEVELS,)) if categories else ()))
    return dn.Model(replace(QDA, scorer=scorer, features=features, priors=PRIORS))


@pytest.fixture
def model(kind):
    return model_of(EXAMPLES[kind][0], categories=kind is Frequencies)


def test_every_kind_has_an_example_and_a_codec():
    kinds = {*Scorer.__subclasses__(), *Transform.__subclasses__()}
    assert kinds == set(EXAMPLES) <= {part for part, _ in CODECS.values()}


@pytest.mark.parametrize("priors", [PRIORS, TRAINED_UNDER])
def test_scoring_under_any_priors(backend, kind, model, priors):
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
    assert_close(model.predict_proba(ROWS.mask(ROWS.notna()))[0], PRIORS)


def test_saving(model, tmp_path):
    model.save(tmp_path / "first")
    loaded = dn.load(tmp_path / "first")
    assert_close(loaded.predict_proba(ROWS), model.predict_proba(ROWS), 1e-14)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_export(kind, model, tmp_path):
    if kind is Frequencies:
        with pytest.raises(dn.InputError, match="numeric features only"):
            model.export_onnx(tmp_path / "onnx")
        return
    model.export_onnx(tmp_path / "onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "onnx").run(["probabilities"], {"X": X})
    assert_close(found, model.predict_proba(ROWS))


def test_it_describes_itself(model):
    classifier = model._classifier
    first, *inner = classifier.scorer.describe(classifier.features)
    assert first[0].isupper()
    assert all(line.startswith("  ") for line in inner)


def test_an_average_never_rounds_above_one():
    weights = (0.33, 0.56, 0.11)
    assert weights[0] + weights[1] + weights[2] > 1
    certain = model_of(Average((LDA.scorer,) * 3, weights, PRIORS), categories=False)
    assert certain.predict_proba(1e4 * X).max() == 1
