"""Whole pipelines through skl2onnx, run in ONNX Runtime against scikit-learn's answers."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DoubleTensorType, Int64TensorType, StringTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import assert_close, blobs

import discrimen as dn
import discrimen.skl2onnx

LDA, QDA, Auto = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis, dn.AutoDiscriminant
X, Y = blobs()
NAMES = np.array(["ant", "bée", "cat"])[Y]
FRAME = pd.DataFrame({"kind": np.where(X[:, 0] > 0, "p", "q"), "a": X[:, 1], "n": (9 * X[:, 2]).astype(int)})
TYPES = [("n", Int64TensorType([None, 1])), ("a", DoubleTensorType([None, 1]))]
TENSORS = {"zipmap": False}


def run(converted, **feed):
    onnx.checker.check_model(converted)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(converted.SerializeToString(), options).run(None, feed)


@pytest.mark.parametrize("kind", [LDA, QDA, Auto])
def test_a_pipeline_of_any_precision_with_and_without_zipmap(kind):
    pipeline = make_pipeline(StandardScaler(), kind()).fit(X, NAMES)
    for dtype, zipmap in [(np.float32, True), (np.float32, False), (np.float64, True), (np.float64, False)]:
        rows = X.astype(dtype)
        label, probabilities = run(to_onnx(pipeline, rows[:1], options={"zipmap": zipmap}), X=rows)
        if zipmap:
            probabilities = np.float32(pd.DataFrame(probabilities)[pipeline.classes_])
        assert probabilities.dtype == (np.float32 if zipmap else dtype)
        assert_close(probabilities, pipeline.predict_proba(X), 1e-9 if probabilities.itemsize == 8 else 1e-5)
        assert label.tolist() == pipeline.predict(X).tolist()


@pytest.mark.parametrize("opset", [13, 18])
def test_the_automatic_model_takes_gaps_after_another_step(opset):
    pipeline = make_pipeline(StandardScaler(), Auto()).fit(X, Y)
    rows = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    _, probabilities = run(to_onnx(pipeline, X[:1], options=TENSORS, target_opset=opset), X=rows)
    assert_close(probabilities, pipeline.predict_proba(rows))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(LDA(), QDA()),
        make_pipeline(LDA(select="stepwise", priors=[0.6, 0.2, 0.2]), LDA()),
        make_pipeline(make_pipeline(StandardScaler(), LDA(n_components=1)), LogisticRegression()),
        make_pipeline(make_union(LDA(), StandardScaler()), QDA(shrinkage=0.1)),
        make_pipeline(make_column_transformer((LDA(), [0, 1, 2]), remainder="passthrough"), QDA()),
        GridSearchCV(make_pipeline(LDA(), QDA()), {"lineardiscriminantanalysis__ddof": [0]}, cv=2),
        VotingClassifier(
            [("a", LDA()), ("b", make_pipeline(LDA(), QDA()))], voting="soft", flatten_transform=False
        ),
    ],
    ids=["step", "selected", "nested", "union", "columns", "search", "vote"],
)
def test_within_other_estimators(model):
    rows = np.c_[X, np.random.default_rng(1).normal(size=len(X))][:, ::-1].astype(np.float32)
    model.fit(rows, Y)
    label, probabilities = run(to_onnx(model, rows[:1], options=TENSORS), X=rows)
    assert_close(probabilities, model.predict_proba(rows), 1e-5)
    assert label.tolist() == model.predict(rows).tolist()


def test_a_column_for_each_class():
    model = QDA().fit(X, NAMES)
    _, *columns = run(to_onnx(model, X[:1], options={"zipmap": "columns"}), X=X)
    assert_close(np.column_stack(columns), model.predict_proba(X))


def test_canonical_scores_on_request():
    lda = LDA()
    model = make_pipeline(StandardScaler(with_mean=False), lda).fit(X + 1e3, Y)
    (scores,) = run(to_onnx(model, X[:1], options={id(lda): {"transform": True}}), X=X + 1e3)
    assert_close(scores, model.transform(X + 1e3))


@pytest.mark.parametrize("classes", [[False, True], [-1.0, 3.0], np.uint8([7, 9])], ids=repr)
def test_other_labels_become_integers(classes):
    model = LDA().fit(X, np.asarray(classes)[Y % 2])
    label, _ = run(to_onnx(model, X[:1]), X=X)
    np.testing.assert_array_equal(label, model.predict(X).astype(np.int64), strict=True)


def test_the_columns_of_a_frame_are_matched_by_name():
    feed = {name: FRAME[[name]].to_numpy() for name in FRAME}
    types = [*TYPES, ("kind", StringTensorType([None, 1]))]
    coded = make_column_transformer((OneHotEncoder(drop="first"), ["kind"]), (StandardScaler(), ["a"]))
    for model in Auto().fit(FRAME, Y), make_pipeline(coded, LDA()).fit(FRAME, Y):
        _, probabilities = run(to_onnx(model, initial_types=types, options=TENSORS), **feed)
        assert_close(probabilities, model.predict_proba(FRAME), 1e-6)


def test_refusals():
    with pytest.raises(dn.InputError, match="column 'kind'"):
        to_onnx(Auto().fit(FRAME, Y), initial_types=TYPES)
    with pytest.raises(dn.InputError, match="3 columns"):
        to_onnx(LDA().fit(X, Y), X[:1, :3])
    with pytest.raises(dn.InputError, match="target_opset=13"):
        to_onnx(LDA().fit(X, Y), X[:1], target_opset=12)
    with pytest.raises(ValueError, match="raw_scores"):
        to_onnx(CalibratedClassifierCV(LDA(), cv=2).fit(X, Y), X[:1])


OTHERS = """
import numpy as np
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 3
columns = make_column_transformer((StandardScaler(), [0]), ("drop", [1]), remainder="passthrough")
nested = make_pipeline(columns, make_union(StandardScaler(), StandardScaler()), LinearDiscriminantAnalysis())
vote = VotingClassifier([("a", nested), ("b", LogisticRegression())], voting="soft", flatten_transform=False)

def convert():
    options = None, {"zipmap": False}
    return [to_onnx(m.fit(X, y), X[:1], "name", options=o).graph for m in (nested, vote) for o in options]

before = convert()
import discrimen.skl2onnx
assert convert() == before
"""


def test_importing_changes_no_conversion_of_other_estimators():
    subprocess.run([sys.executable, "-c", OTHERS], check=True)
