import datetime
import json

import numpy as np
import pandas as pd
import pytest
from support import blobs

import discrimen as dn

X, CODES = blobs()
Y = np.array(["<b>a</b>", "b", "c"])[CODES]
LOSS = {action: {label: float(label != action) for label in set(Y)} for action in sorted(set(Y))}
LDA = dn.LinearDiscriminantAnalysis


@pytest.mark.parametrize(
    "result_of",
    [
        lambda model: model.decide(X, LOSS),
        lambda model: dn.calibrate(model.scores(X), Y),
        lambda model: dn.evaluate(model.predict_proba(X), Y, loss=LOSS),
        lambda model: dn.evaluate(model.predict_proba(X), Y, by=Y).operating_point(min(Y), sensitivity=0.9),
        lambda model: dn.compare(model.predict_proba(X), model.predict_proba(-X), Y, loss=LOSS),
        lambda model: dn.monitor(model, X, X, reference_labels=Y, loss=LOSS, by=Y),
        lambda _: dn.cross_validate(LDA(), X, Y),
        lambda _: dn.statistics(X, Y),
        lambda _: dn.stepwise(pd.DataFrame(X, columns=[f"<b>a</b>{j}" for j in range(4)]), Y),
    ],
)
def test_a_result_becomes_json_and_tables_in_which_text_stays_text(result_of):
    result = result_of(LDA().fit(X, Y))
    data = result.to_dict()
    assert data
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    page = result._repr_html_()
    assert "<table>" in page
    assert "&lt;b&gt;a" in page
    assert "<b>" not in page


def test_a_decision_is_a_table_with_a_row_for_each_row():
    loss = {"act": {"a": 1, "b": 0}, "wait": {"a": 0, "b": 3}}
    table = pd.DataFrame(dn.decide([[0.5, 0.5], [1, 0]], loss).to_dict())
    assert list(table) == ["action", "risk", "risk_act", "risk_wait"]
    assert table.to_numpy().tolist() == [["act", 0.5, 0.5, 1.5], ["wait", 0, 1, 0]]
    assert len(pd.DataFrame(dn.decide([0.5, 0.5], loss).to_dict())) == 1


def test_labels_that_json_lacks_become_text():
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]
    assert dn.evaluate(np.eye(2), days).to_dict()["classes"] == ["2024-01-01", "2024-01-02"]


def test_a_decision_prints_as_a_table():
    decision = dn.decide([[0.2, 0.8]], {"go": {0: 0, 1: 1}, "stop": {0: 1, 1: 0}}, [0, 1])
    assert str(decision).split()[:6] == ["Decisions", "action", "risk", "risk_go", "risk_stop", "stop"]
