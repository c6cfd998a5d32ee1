"""Exported models with one input per column: gaps, categories, names and typicality."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from export_routes import onnx_metadata, onnx_session, run_onnx
from scipy import stats
from sklearn.base import clone
from support import ROOT, assert_close, blobs

import discrimen as dn
from discrimen.export.onnx import operations
from discrimen.gaussian.density.typicality import HotellingDistribution
from discrimen.model import classifier_of
from discrimen.table.schema import Schema

LDA, QDA, Auto = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis, dn.AutoDiscriminant

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")


def serve(model, **options):
    return onnx_session(model, **{"inputs": "columns", "typicality": True} | options)


def run(session, rows):
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows).add_prefix("x")
    return list(run_onnx(session, frame).values())


def assert_agrees(session, model, rows, tolerance=1e-9):
    _, probabilities, typicality = run(session, rows)
    assert_close(probabilities, model.predict_proba(rows), tolerance)
    np.testing.assert_allclose(typicality, model.typicality(rows), rtol=100 * tolerance, atol=1e-290)


def with_gaps(X):
    """From complete rows to empty ones."""
    hidden = np.random.default_rng(0).random(X.shape) < np.linspace(-0.2, 1.1, len(X))[:, None]
    return X.mask(hidden) if isinstance(X, pd.DataFrame) else np.where(hidden, np.nan, X)


@pytest.mark.parametrize(
    ("estimator", "n_features"),
    [
        (LDA(), 1),
        (LDA(), 6),
        (LDA(diagonal=True), 6),
        (LDA(rank=1), 6),
        (LDA(predictive=True), 6),
        (LDA(select="stepwise"), 12),
        (QDA(priors=[0, 0.5, 0.5]), 6),
        (QDA(diagonal=True), 6),
        (QDA(predictive=True), 6),
        (Auto(), 6),
    ],
    ids=repr,
)
def test_gaps_are_integrated_out(monkeypatch, estimator, n_features):
    monkeypatch.setattr(operations, "_BLOCK_CELLS", 700)
    X, y = blobs(100, n_features)
    X = np.c_[np.ones(100), X * np.logspace(-40, 40, n_features)]
    model = clone(estimator).fit(X, y).model_
    session = serve(model)
    for rows in with_gaps(np.r_[X, 4 * X[:20]]), X, X[:1] * np.nan:
        assert_agrees(session, model, rows)
    assert [len(output) for output in run(session, X[:0])] == [0, 0, 0]
    rows = with_gaps(X)
    rows[::2, model._classifier.features.positions[-1]] = np.inf
    _, probabilities, typicality = run(session, rows)
    assert np.isnan(probabilities[::2]).all()
    assert np.isnan(typicality[::2]).all()
    assert_close(probabilities[1::2], model.predict_proba(rows[1::2]))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_gaps_beside_nearly_collinear_columns(kind):
    X, y = blobs(300, 8)
    X = X[:, :1] + np.c_[np.zeros(300), X[:, 1:] * np.logspace(-5, -1, 7)] + 1e3
    assert np.linalg.cond(np.cov(X.T)) > 1e10
    model = kind().fit(X, y).model_
    assert len(model._classifier.typicality_model.densities.kept) == 8
    assert_agrees(serve(model), model, with_gaps(X), 1e-7)


@pytest.mark.parametrize("estimator", [LDA(), LDA(predictive=True), QDA(), QDA(predictive=True)], ids=repr)
def test_gaps_among_dependent_columns(estimator):
    X, y = blobs(150, 5)
    mixtures = X[:, :3] @ np.random.default_rng(0).normal(size=(3, 3))
    X = np.c_[X, 1e3 * X[:, 0], mixtures]
    model = clone(estimator).fit(X, y).model_
    assert classifier_of(model).typicality_model.densities.dimension == 5
    off_the_subspace = X + 0.1 * np.random.default_rng(1).normal(size=X.shape)
    session = serve(model)
    assert_agrees(session, model, with_gaps(X))
    assert_agrees(session, model, with_gaps(off_the_subspace))


def test_a_row_without_values_has_no_typicality_and_is_rejected():
    X, y = blobs()
    model = LDA().fit(X, y).model_
    rows = np.r_[X[:20], 9 * X[:2], np.nan * X[:1]]
    _, _, action, typicality = run(serve(model, reject=0.01, reject_as=-1), rows)
    assert np.isnan(typicality).tolist() == [False] * 22 + [True]
    assert action[-3:].tolist() == [-1] * 3
    np.testing.assert_array_equal(action, model.decide(rows, reject=0.01, reject_as=-1).action)


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/fixtures/format-1/*.model")), ids=lambda p: p.stem)
def test_models_of_format_1(path):
    model, rng = dn.load(path), np.random.default_rng(0)
    features, means = model._classifier.features, model._classifier.typicality_model.densities.means
    numbers = rng.dirichlet(np.ones(len(means)), 20) @ means + 0.1 * rng.normal(size=(20, means.shape[1]))
    rows = pd.DataFrame(numbers, columns=features.names)
    for name, levels in zip(features.categorical, features.levels, strict=True):
        rows[name] = rng.choice([*levels, "unseen"], 20)
    assert_agrees(serve(model), model, with_gaps(rows))


def test_gaps_in_wide_models():
    X, y = blobs(24, 300, spread=0.1)
    for kind in LDA, QDA:
        model = kind(shrinkage=0.3).fit(X[:15], y[:15]).model_
        assert "LowRankFactor" in repr(type(model._classifier.typicality_model.densities.factors[0]))
        session = serve(model)
        assert_agrees(session, model, with_gaps(X))
        assert_agrees(session, model, np.where(np.eye(*X.shape) + np.eye(*X.shape, 9), np.nan, X))


def test_an_untidy_table():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 600))
    kind = rng.choice(["p", "q", "r", "rare"], 600, p=[0.4, 0.3, 0.28, 0.02])
    y = (a * b > 0) ^ (kind == "p") & (rng.random(600) < 0.9)
    table = pd.DataFrame({"a": a, "kind": kind, "b": b, "c": np.exp(c)})
    table.loc[rng.random(600) < np.where(y, 0.3, 0.03), "c"] = -999
    table.loc[rng.random(600) < np.where(y, 0.03, 0.3), "kind"] = None
    model = Auto().fit(table, y).model_
    scorer = repr(model._classifier.scorer)
    assert all(part in scorer for part in ("KernelRidge", "Presence(column=2", "sentinels=array([-999."))
    rows = with_gaps(table[:200])
    rows.loc[::5, "kind"], rows.loc[::7, "c"], rows.loc[::11, "a"] = "unseen", 1e9, -1e200
    session = serve(model, inputs=None)
    assert_agrees(session, model, rows)
    assert onnx_metadata(session)["levels"] == [["p", "q", "r", "rare"]]


def test_levels_match_as_in_the_library():
    y = np.arange(90) % 3
    noisy = np.where(np.arange(90) % 7, y, 0)
    table = pd.DataFrame(
        {"word": np.array(["é", "NA", "01"])[noisy], "flag": noisy == 1, "code": pd.Categorical(noisy * 1.0)}
    )
    model = Auto().fit(table, y).model_
    rows = pd.DataFrame(
        {
            "word": ["é", "e\u0301", "É", "NA", "na", "01", "1", "?", None],
            "flag": ["true", "True", "TRUE", "false", "False", "FALSE", "1", "yes", None],
            "code": ["0", "1", "2", "1.0", "01", "3", "2", "2", None],
        }
    )
    assert_agrees(serve(model), model, rows)


def test_any_name_can_be_a_column():
    names = ["label", "label_", "probabilities", "typicality", "", "_0", "__1", "X", "a b/ü:\n", "rows"]
    X, y = blobs(n_features=len(names))
    table = pd.DataFrame(X, columns=names)
    model = LDA().fit(table, y).model_
    session = serve(model)
    assert_agrees(session, model, with_gaps(table))
    expected = ["label__", "label_", "probabilities_", "typicality_", "_", *names[5:]]
    assert [port.name for port in session.get_inputs()] == onnx_metadata(session)["inputs"] == expected
    assert [port.name for port in session.get_outputs()] == ["label", "probabilities", "typicality"]


def test_float32_is_only_the_input():
    X, y = blobs()
    model, rows = QDA().fit(X, y).model_, with_gaps(X).astype(np.float32)
    assert_close(run(serve(model, float32=True), rows)[1], model.predict_proba(rows.astype(float)))
    _, probabilities, _ = serve(model, inputs="matrix", float32=True).run(None, {"X": rows})
    assert_close(probabilities, model.predict_proba(rows.astype(float)))


def test_dates_keep_their_seconds_beside_float32():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    seconds = rng.normal(60 * y, 30).round()
    frame = pd.DataFrame(
        {"when": pd.Timestamp("2024") + pd.to_timedelta(seconds, "s"), "size": y + seconds % 7}
    )
    model = dn.Scorecard().fit(frame, y).model_
    session = onnx_session(model, float32=True)
    assert [port.type for port in session.get_inputs()] == ["tensor(double)", "tensor(float)"]
    assert_close(run_onnx(session, frame)["probabilities"], model.predict_proba(frame))
    with pytest.raises(dn.InputError, match=r"dates of 'when'.*Use inputs='columns'"):
        onnx_session(model, inputs="matrix", float32=True)


@pytest.mark.parametrize("n_features", [1, 2, 7, 900])
@pytest.mark.parametrize("spare", [0.5, 30, 1e4, 1e12, None])
def test_the_normal_law_far_into_its_tail(n_features, spare):
    model = dn.Model.from_parameters(np.zeros((2, 1)), [[1]])._classifier
    densities = LDA(diagonal=True).fit(*blobs(9, n_features, 2))._classifier.typicality_model.densities
    densities = replace(densities, means=0 * densities.means)
    freedom = None if spare is None else n_features - 1 + spare
    distribution = HotellingDistribution(np.ones(2), freedom and np.full(2, freedom))
    typicality_model, features = (
        replace(model.typicality_model, densities=densities, distribution=distribution),
        model.features,
    )
    scorer, features = replace(model.scorer, densities=densities), Schema.unnamed(n_features)
    model = dn.Model(replace(model, typicality_model=typicality_model, scorer=scorer, features=features))
    squared = n_features * np.r_[0, np.logspace(-9, 3, 40), np.linspace(0.5, 4, 200)]
    rows = np.sqrt(squared[:, None] / n_features) / densities.factors[0].whitener
    if spare is None:
        expected = stats.chi2.sf(squared, n_features)
    else:
        expected = stats.beta.sf(squared / (freedom + squared), n_features / 2, spare / 2)
    found = serve(model, inputs="matrix").run(["typicality"], {"X": rows})[0]
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-250)
