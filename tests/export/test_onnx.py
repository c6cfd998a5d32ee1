"""Exported models, run in ONNX Runtime against our own answers."""

import json
import warnings

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from export_routes import onnx_metadata, onnx_session, run_onnx, through_onnx
from sklearn.base import clone
from support import applicants, assert_close, blobs

import discrimen as dn
from discrimen.export.onnx import graph
from discrimen.gaussian.covariance.factors import LowRankFactor

LDA, QDA, Auto = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis, dn.AutoDiscriminant
LOSS = np.array([[0, 1, 5], [2, 0, 1], [1, 3, 0], [0.3, 0.3, 0.3]])
NO_INTEGER = np.iinfo(np.int64).min
ESTIMATORS = [
    LDA(),
    LDA(diagonal=True, ddof=1),
    LDA(rank=1),
    LDA(predictive=True),
    LDA(shrinkage="auto", priors=[0.4, 0, 0.6]),
    QDA(priors=[0, 0.5, 0.5]),
    QDA(diagonal=True),
    QDA(predictive=True),
    QDA(pooling=0.5, shrinkage=0.2, reg_param=0.1),
    QDA(pooling=1.0),
    Auto(),
]

pytestmark = pytest.mark.filterwarnings("ignore:The pooled covariance is singular")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def run(path):
    def export_and_run(model, X, loss=None):
        model.export_onnx(path, loss)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return session.run(None, {"X": np.asarray(X, np.float64)})

    return export_and_run


@pytest.fixture
def check(run):
    def compare(model, X):
        loss = LOSS[:, : len(model.classes_)] if len(model.classes_) <= 3 else 1 - np.eye(len(model.classes_))
        label, probabilities, action = run(model, X, loss)
        assert_close(probabilities, model.predict_proba(X))
        second, best = np.sort(probabilities)[:, -2:].T
        np.testing.assert_array_equal(label[best - second > 1e-12], model.predict(X)[best - second > 1e-12])
        np.testing.assert_array_equal(action, model.decide(X, loss).action)

    return compare


def with_far_rows(X):
    centre = X.mean(axis=0)
    return np.vstack([X, *(centre + stretch * (X[:30] - centre) for stretch in (10, 1e3))])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("change", ["none", "shifted", "dropped columns"])
def test_every_option(check, estimator, change):
    X, y = blobs()
    X = {"none": X, "shifted": X + 1e8, "dropped columns": np.c_[np.full(120, 7.0), X[:, 0], X]}[change]
    check(clone(estimator).fit(X, y), with_far_rows(X))


@pytest.mark.parametrize(
    "estimator",
    [LDA(shrinkage=0.3), QDA(shrinkage=0.3), QDA(shrinkage="auto", pooling=0.5), Auto()],
    ids=repr,
)
def test_wide_models_stay_small(check, path, estimator):
    X, y = blobs(90, 600, spread=0.08)
    check(estimator.fit(X[:30], y[:30]), with_far_rows(X))
    assert path.stat().st_size < 8 * 600**2 / 4
    if isinstance(estimator, QDA):
        assert isinstance(estimator._classifier.scorer.densities.factors[0], LowRankFactor)


@pytest.mark.parametrize("priors", [None, [1e-30, 0, 1], [0.7, 0.2, 0.1]])
def test_the_automatic_model_with_a_transform(check, priors):
    X, y = blobs(600)
    X = np.exp(X) * [1, -1, 1e-9, 1e9]
    model = Auto().fit(X, y)
    assert "Yeo-Johnson" in model.model_.describe()
    assert "as an average of" in model.model_.describe()
    check(model if priors is None else model.with_priors(priors), with_far_rows(X))


def test_close_classes_far_from_the_centre(check):
    means = np.array([[0, 0], [1, 0], [0, 1], [1e8, 1e8], [1e8 + 1, 1e8]])
    model = dn.Model.from_parameters(means, [[1, 0.3], [0.3, 2]])
    assert model._classifier.scorer.densities.linear.is_stiff
    check(model, means.repeat(20, axis=0) + np.random.default_rng(0).normal(size=(100, 2)))


@pytest.mark.parametrize("estimator", [LDA(), QDA(), QDA(diagonal=True), Auto()], ids=repr)
@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_a_lone_column_keeps_float64(check, estimator, unit):
    X, y = blobs(n_features=1)
    X = X / X[y == 0].std() * (1 + 2e-8) * unit
    check(clone(estimator).fit(X, y), X)


def test_heavy_tails_after_very_many_rows(check):
    X, y = blobs()
    check(QDA(predictive=True).fit(X, y, sample_weight=1e9), X)


def test_a_model_with_no_useful_column(check):
    check(Auto().fit(np.ones((9, 2)), [0, 0, 1, 1, 1, 1, 2, 2, 2]), np.eye(2))


def test_a_selection_takes_every_column_of_the_fit(check, path):
    X, y = blobs()
    X = np.c_[np.random.default_rng(1).normal(size=len(X)), X]
    model = LDA(select="stepwise").fit(X, y)
    X[:, 0] = np.nan
    check(model, X)
    assert json.loads(onnx.load(path).metadata_props[0].value)[:2] == [None, "x1"]


@pytest.mark.parametrize("inputs", ["matrix", "columns"])
def test_a_loss_that_names_columns_reads_them_from_the_inputs(inputs):
    X, y = blobs(n_features=2, n_classes=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = LDA().fit(frame, y).model_
    frame = frame.assign(X=np.arange(len(X)) - 10.0, action=X[::-1, 0])
    loss = {"lend": {0: "0.6*X", 1: "1 - 0.1*X + a"}, "refer": {0: "3*b", 1: "action"}, "wait": {0: 1, 1: 2}}
    expected = model.decide(frame, loss).action.tolist()
    assert set(expected) == {"lend", "refer", "wait"}

    session = onnx_session(model, loss=loss, inputs=inputs)
    names = {"matrix": ["X", "X_", "action_"], "columns": ["a", "b", "X", "action_"]}[inputs]
    assert [port.name for port in session.get_inputs()] == names
    assert onnx_metadata(session)["amounts"] == ["X", "action"]
    frame.loc[0, "X"] = np.nan
    found = run_onnx(session, frame)
    assert found["action"].tolist() == ["", *expected[1:]]
    assert_close(found["probabilities"], model.predict_proba(frame))


def test_ties_go_to_the_first(run):
    model = dn.Model.from_parameters([[-1], [1]], [[1]], classes=["a", "b"])
    loss = {"first": {"a": 0.1 + 0.2, "b": 0.1 + 0.2}, "second": {"a": 0.3, "b": 0.3}}
    label, _, action = run(model, [[0]], loss)
    assert (label.tolist(), action.tolist()) == (["a"], ["first"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_matrix_may_have_gaps_but_infinity_gets_no_answer(run, estimator):
    X, y = blobs()
    X = np.c_[np.exp(X), np.ones(120)]
    model = clone(estimator).fit(X, y).model_
    rows = X[:7].copy()
    rows[range(6), [1, 2, 4, 4, 0, 4]] = [np.inf, -np.inf, np.inf, -np.inf, np.nan, np.nan]
    label, probabilities, action = run(model, rows, LOSS)
    assert np.isnan(probabilities[:4]).all()
    assert label[:4].tolist() == action[:4].tolist() == [NO_INTEGER] * 4
    assert_close(probabilities[4:], model.predict_proba(rows[4:]))
    assert [len(output) for output in run(model, rows[:0], LOSS)] == [0, 0, 0]


@pytest.mark.parametrize("kind", [Auto, dn.Scorecard])
def test_the_default_input_scores_a_missing_value_without_a_warning(kind):
    X, y = applicants(400)
    X = X[["late", "income"]]
    model = kind().fit(X, y == "good").model_
    with warnings.catch_warnings(action="error"):
        found = through_onnx(model, X)
    assert X["income"].isna().any()
    assert_close(found["probabilities"], model.predict_proba(X), 1e-6)
    np.testing.assert_array_equal(found["label"], model.predict(X))


@pytest.mark.parametrize("row", [[1e200, 0], [1e9, 0.3]])
def test_rows_that_the_core_refuses_as_too_far(run, row):
    model = dn.Model.from_parameters([[0, 0], [0, 1]], [np.eye(2), np.diag([1, 2])])
    with pytest.raises(dn.InputError, match="so far"):
        model.predict_proba([row])
    assert np.isnan(run(model, [row])[1]).all()


@pytest.mark.parametrize(
    ("classes", "dtype", "blank"),
    [
        (np.array(["é", "ü"]), object, ""),
        (np.array(["no", "yes"], object), object, ""),
        (np.array([3, 200], np.uint8), np.int64, NO_INTEGER),
        (np.array([-1, 1], np.float32), np.float64, np.nan),
        (np.array([False, True]), bool, False),
    ],
)
def test_labels_keep_their_type(run, classes, dtype, blank):
    X, y = blobs(n_classes=2)
    model = LDA().fit(X, classes[y])
    label, _, action = run(model, np.vstack([X, np.full(4, np.inf)]), 1 - np.eye(2))
    expected = np.array([*model.predict(X).tolist(), blank], dtype)
    np.testing.assert_array_equal(label, expected, strict=True)
    np.testing.assert_array_equal(action, expected, strict=True)


def test_the_interface_and_metadata(run, path):
    X, y = blobs(n_features=2, n_classes=2)
    LDA().fit(pd.DataFrame(X, columns=["höhe", "mass"]), y).export_onnx(
        path, {1: {1: 0, 0: 1}, "refer": {1: 2, 0: 0}}
    )
    model = onnx.load(path)
    assert {entry.key: json.loads(entry.value) for entry in model.metadata_props} == {
        "features": ["höhe", "mass"],
        "classes": [0, 1],
        "actions": ["1", "refer"],
    }
    assert [output.name for output in model.graph.output] == ["label", "probabilities", "action"]
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (8, [("", 17)])
    assert len(run(LDA().fit(X, y), X)) == 2


def test_refusals_leave_no_file(path, monkeypatch):
    X, y = blobs(n_features=20)
    frame = pd.DataFrame({"mass": X[:, 0], "island": np.array(["a", "b", "c"])[y[::-1]]})
    with pytest.raises(dn.InputError, match=r"categorical 'island'. Use inputs='columns'"):
        Auto().fit(frame, y).export_onnx(path, inputs="matrix")
    with pytest.raises(dn.InputError, match="no inputs 'rows'"):
        LDA().fit(X, y).export_onnx(path, inputs="rows")
    monkeypatch.setattr(graph, "_MOST_BYTES", 8000)
    with pytest.raises(dn.InputError, match="2 GB"):
        QDA().fit(X, y).export_onnx(path)
    assert not list(path.parent.iterdir())
