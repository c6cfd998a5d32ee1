import re
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from export_routes import run_onnx
from support import assert_close, blobs

import discrimen as dn


def test_show_gives_the_notes_classes_and_levels(run, model):
    text = run("show model").out
    assert model.describe() in text
    assert ["Chinstrap", "68", "0.1977"] in map(str.split, text.splitlines())
    assert "'Biscoe', 'Dream', 'Torgersen'" in text


def test_show_gives_means_and_weights(run, write):
    X, y = blobs()
    write(X, y)
    run("fit train.csv --target y -o model --model lda")
    lines = map(str.split, run("show model").out.splitlines())
    means, weights, intercepts = (
        np.array(line[1:], float) for line in lines if line[:1] in (["b"], ["(intercept)"])
    )
    model = dn.load("model")
    assert_close(means, [X[y == k, 1].mean() for k in range(3)], 1e-4)
    assert_close(weights, model.weights[:, 1], 1e-4)
    assert_close(intercepts, model.intercepts, 1e-4)


@pytest.mark.parametrize(("n_classes", "n_features"), [(1000, 3), (2, 50_000)])
def test_show_stays_short(run, n_classes, n_features):
    X = np.random.default_rng(0).normal(size=(3 * n_classes, n_features))
    dn.LinearDiscriminantAnalysis(diagonal=True).fit(X, np.arange(len(X)) % n_classes).save("model")
    text = run("show model").out
    assert f"{max(n_classes, n_features):,}" in text
    assert len(text.splitlines()) < 120
    assert max(map(len, text.splitlines())) <= 120


def test_export(run, refusal, penguins):
    run("fit penguins.csv --target species -o model --model qda --ignore island,sex")
    run("export model -o model.onnx --loss penguin-loss.csv")
    model = dn.load("model")
    X = penguins[list(model.features)].dropna().to_numpy(float)
    probabilities, actions = onnxruntime.InferenceSession("model.onnx").run(
        ["probabilities", "action"], {"X": X}
    )
    assert_close(probabilities, model.predict_proba(X))
    assert list(actions) == list(model.decide(X, pd.read_csv("penguin-loss.csv")).action)
    assert "would overwrite" in refusal("export model -o model")


def test_the_cutting_score_classifies_as_the_model_does(run, write):
    X, y = blobs(n_classes=2, spread=0.5)
    write(X, y)
    run("fit train.csv --target y -o model --model lda --priors 0=0.8,1=0.2")
    text = run("show model").out.split("Discriminant function")[1]
    *coefficients, constant = map(float, re.findall(r"^ *(?:[a-d]|\(constant\)) +(\S+) *$", text, re.M))
    cut, above = re.search(r"score is (\S+), .* classed as (\d)", " ".join(text.split())).groups()
    by_hand = np.where(X @ coefficients + constant > float(cut), int(above), 1 - int(above))
    assert (by_hand == dn.load("model").predict(X)).all()


def test_a_selected_model_needs_only_its_columns(run, refusal):
    X, y = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 3
    table = pd.DataFrame(X + np.outer(y, [0, 2, 0]), columns=list("abc")).assign(y=y)
    table.to_csv("train.csv", index=False)
    table[["b"]].to_csv("new.csv", index=False)
    run("fit train.csv --target y -o model --model lda --select stepwise")
    assert "Selected 1 of 3 features" in run("show model").out
    assert run("predict model new.csv").out == run("predict model train.csv").out
    assert "--model lda" in refusal("fit train.csv --target y -o model --select sparse")
    assert "--no-flexible" in refusal("fit train.csv --target y -o model --model lda --no-flexible")


def test_a_dash_is_not_taken_for_the_name_of_a_file(refusal, model):
    assert "needs a file" in refusal("export model -o -")


def test_export_as_sql_gives_the_columns_of_predict(run, refusal, folder):
    run("fit loans.csv --target outcome --ignore loan,home --model lda -o model")
    run("export model -o model.sql --loss loan-loss.csv --table loans --dialect sqlite --keep loan,home")
    with closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv("applications.csv").dropna().to_sql("loans", database)
        found = pd.read_sql((folder / "model.sql").read_text(), database)
    expected = run("predict model applications.csv --loss loan-loss.csv --keep loan,home").table
    expected = expected[expected["loan"].isin(found["loan"])].drop(columns="typicality")
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), rtol=1e-9)
    assert "for ONNX" in refusal("export model -o other.sql --float32")
    assert "ends in .sql" in refusal("export model -o other.onnx --table loans")


def test_export_gives_the_actions_of_predict_with_rejection(run, refusal, model):
    flags = "--loss penguin-loss.csv --reject 0.2 --reject-as other --unknown sex"
    run(f"export model -o model.onnx {flags}")
    expected = run(f"predict model penguins.csv {flags}").table["action"]
    found = run_onnx(onnxruntime.InferenceSession("model.onnx"), pd.read_csv("penguins.csv"))
    assert list(found) == ["label", "probabilities", "action"]
    assert found["action"].tolist() == expected.tolist()
    assert 0.1 < (expected == "other").mean() < 0.3
    assert "ends in .onnx" in refusal("export model -o model.sql --reject 0.01")


def test_the_flags_reach_the_graph(run, refusal, model):
    run("export model -o model.onnx --float32 --typicality")
    graph = onnx.load("model.onnx").graph
    kinds = {port.name: port.type.tensor_type.elem_type for port in graph.input}
    assert (kinds["island"], kinds["body_mass_g"]) == (onnx.TensorProto.STRING, onnx.TensorProto.FLOAT)
    assert graph.output[-1].name == "typicality"
    assert "Use --inputs columns" in refusal("export model -o other.onnx --inputs matrix")


def test_free_text_is_refused_with_a_remedy_that_works(run, refusal, folder):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    words = [f"word{number}" for number in range(40)]
    remarks = [" ".join(rng.choice(words[10 * k : 30 + 10 * k], 8)) for k in y]
    table = pd.DataFrame({"remarks": remarks, "size": rng.normal(y), "y": y})
    table.to_csv("train.csv", index=False)
    run("fit train.csv --target y -o model")
    assert "--unknown remarks" in refusal("export model -o model.onnx")
    assert not (folder / "model.onnx").exists()

    run("export model -o model.onnx --unknown remarks")
    found = run_onnx(onnxruntime.InferenceSession("model.onnx"), table)
    assert_close(
        found["probabilities"], run("predict model train.csv --unknown remarks").table[["p_0", "p_1"]]
    )


def test_show_keeps_the_order_of_ordered_classes(run):
    X, y = blobs()
    labels = pd.Categorical.from_codes(y, ["low", "mid", "high"], ordered=True)
    dn.LinearDiscriminantAnalysis().fit(X, labels).save("model")
    shown = run("show model").out
    assert re.findall(r"\b(low|mid|high)\b", shown) == ["low", "mid", "high"] * 3
    assert_close(
        np.array(re.search(r"x0(.*)", shown)[1].split(), float), [X[y == k, 0].mean() for k in range(3)], 1e-5
    )
