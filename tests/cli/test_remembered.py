"""A saved model reads new rows as it read its training rows."""

import numpy as np
import onnxruntime
import pandas as pd
import pyreadstat
import pytest
from support import assert_close, blobs

import discrimen as dn

LDA = dn.LinearDiscriminantAnalysis


def probabilities(outcome):
    return outcome.table.filter(like="p_")


@pytest.fixture
def coded(write):
    """Rows with a code in train.csv, and with a gap in its place."""
    X, y = blobs()
    X[::7, 0] = -999.9
    return write(X, y).replace(-999.9, np.nan)


@pytest.mark.parametrize("kind", ["lda", "auto", "lda --select stepwise"])
def test_a_code_for_gaps_needs_no_flag_again(run, coded, kind):
    run(f"fit train.csv --target y --model {kind} --missing=-999,9 -o model")
    model, raw = dn.load("model"), coded.fillna(-999.9).drop(columns="y")
    expected = model.predict_proba(coded)
    assert_close(probabilities(run("predict model train.csv")), expected)
    assert run("evaluate model train.csv --target y").out == (
        run("evaluate model train.csv --target y --missing=-999.9").out
    )
    assert "-999,9" in run("show model").out
    for rows in (raw, raw.to_numpy(), raw.to_dict("records"), raw.astype(object).replace(-999.9, "-999,9")):
        assert_close(model.predict_proba(rows), expected)
    assert_close(model.with_priors(model.priors).predict_proba(raw.astype("float32")), expected, 1e-5)

    run("export model -o model.onnx --inputs columns --float32")
    feed = {name: raw[[name]].to_numpy("float32") for name in model.features}
    assert_close(onnxruntime.InferenceSession("model.onnx").run(["probabilities"], feed)[0], expected, 1e-5)


def test_an_update_keeps_the_codes_and_learns_more(run, write, coded):
    run("fit train.csv --target y --model lda --missing=-999.9 -o model")
    run("update model train.csv --target y --missing=-1 -o model")
    twice = pd.concat([coded, coded]).dropna()
    rows = coded.drop(columns="y")
    priors = coded["y"].value_counts(normalize=True).to_dict()
    expected = LDA(priors=priors).fit(twice.drop(columns="y"), twice["y"]).model_.predict_proba(rows)
    for code in (-999.9, -1):
        assert_close(dn.load("model").predict_proba(rows.fillna(code)), expected)


@pytest.mark.filterwarnings("ignore:No row has a value in 'a'")
@pytest.mark.filterwarnings("error")
def test_a_spelling_of_a_gap_is_neither_a_level_nor_a_low_result(run, write):
    X, y = blobs()
    frame = write(np.abs(X), y, site=np.where(y == 0, "ND", np.resize(["n", "s"], len(y))))
    run("fit train.csv --target y --missing ND --below-limit half -o model")
    model = dn.load("model")
    gappy = frame.assign(a=np.nan, site=frame["site"].where(y != 0))
    assert_close(model.predict_proba(frame.assign(a="ND")), model.predict_proba(gappy))


@pytest.mark.parametrize("name", ["train.csv", "train.parquet"])
def test_a_level_that_the_model_knows_is_not_a_gap(run, write, name):
    X, y = blobs()
    frame = write(X, y, name, pain=np.where(y == 0, "None", "severe"))
    frame.loc[::9, "pain"] = "severe"
    write(X, y, name, pain=frame["pain"])
    fitted = dn.AutoDiscriminant().fit(frame.drop(columns="y"), y)
    fitted.save("model")
    assert_close(probabilities(run(f"predict model {name}")), fitted.predict_proba(frame))


def test_value_labels_are_levels_and_lda_takes_their_codes(run, write):
    X, y = blobs()
    frame = write(X, y, rating=np.resize([0.0, 1, 2, 1], len(y)))
    labels = {"rating": {0: "None", 1: "Some", 2: "All"}}
    pyreadstat.write_sav(frame, "train.sav", variable_value_labels=labels)
    run("fit train.sav --target y -o model")
    assert dn.load("model")._classifier.features.levels[0].tolist() == ["All", "None", "Some"]

    assert (
        "codes behind the value labels of 'rating'" in run("fit train.sav --target y --model lda -o lda").err
    )
    rows = frame.drop(columns="y")
    assert_close(probabilities(run("predict lda train.sav")), LDA().fit(rows, y).predict_proba(rows))


@pytest.mark.parametrize(("first", "later"), [(float, int), (int, float)])
def test_labels_with_and_without_a_point_are_the_same_classes(run, write, first, later):
    X, y = blobs()
    write(X, y.astype(first))
    write(X, y.astype(later), "later.csv")
    run("fit train.csv --target y --model lda -o model")
    assert run("evaluate model later.csv --target y").out == run("evaluate model train.csv --target y").out
    assert "3 classes" in run("update model later.csv --target y -o more").err
    priors = {later(0): 0.2, later(1): 0.3, later(2): 0.5}
    assert_close(dn.load("model").with_priors(priors).priors, [0.2, 0.3, 0.5])
