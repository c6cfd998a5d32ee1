"""`discrimen evaluate` on a model in use, and `discrimen monitor`, give what Python gives."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import blobs

import discrimen as dn

GOOD, BAD = "<i>good</i>", "bad $x$"
LOSS = {"lend": {GOOD: 0, BAD: "2*amount"}, "<b>check</b>": {GOOD: 1, BAD: 1}}
EVALUATE = "evaluate model new.csv --target y --json out.json"
MONITOR = "monitor model new.csv --reference old.csv --json out.json"


@pytest.fixture
def rows(folder):
    """Two saved models, a loss table, and their old and new rows."""
    X, y = blobs(900, 3, 2)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=["a", "<u>b</u>", "c"]).assign(
        y=np.array([GOOD, BAD])[y],
        amount=rng.uniform(1, 3, 900),
        site=rng.choice(["<s>x</s>", "z"], 900),
        day=pd.date_range("2024-01-01", periods=900).strftime("%Y-%m-%d"),
        rule=np.where(X[:, 0] > 0, *LOSS),
        points=(10 * X[:, 1]).round(),
        chance=dn.sigmoid(X[:, 2]),
    )
    for name, width in (("model", 3), ("other", 1)):
        dn.LinearDiscriminantAnalysis().fit(table.iloc[:300, :width], table.y[:300]).save(name)
    pd.DataFrame(LOSS).T.to_csv("loss.csv", index_label="action")
    table[300:600].to_csv("old.csv", index=False)
    table[600:].to_csv("new.csv", index=False)
    return table[600:]


def written():
    return json.loads(Path("out.json").read_text())


def assert_same(found, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("by", ["site", "day", "a"])
def test_segments_within_a_capacity(run, rows, any_batches, by):
    run(f"{EVALUATE} --by {by} --loss loss.csv --capacity '<b>check</b>=40'")
    model = dn.load("model")
    options = {"loss": LOSS, "data": rows, "capacity": {"<b>check</b>": 40}, "priors": model.priors}
    assert_same(written(), dn.evaluate(model.predict_proba(rows), rows.y, by=by, **options).to_dict())


@pytest.mark.parametrize("against", ["other", "rule", "points", "chance"])
@pytest.mark.parametrize("places", [None, 40])
def test_comparisons(run, rows, any_batches, against, places):
    shown = run(
        f"{EVALUATE} --against {against} --loss loss.csv"
        + f" --capacity '<b>check</b>={places}'" * bool(places)
    )
    second = rows[against] if against in rows else dn.load(against).predict_proba(rows)
    options = {"loss": LOSS, "data": rows, "capacity": places and {"<b>check</b>": places}}
    assert_same(
        written()["comparison"],
        dn.compare(dn.load("model").predict_proba(rows), second, rows.y, **options).to_dict(),
    )
    assert "Which does better?" in shown.out


def test_the_written_loss_table_makes_predict_act_at_the_threshold(run, rows):
    run(f"{EVALUATE} --positive '{BAD}' --sensitivity 0.9 --write-loss point.csv")
    point, predicted = written()["operating_point"], run("predict model new.csv --loss point.csv").table
    is_flagged = (predicted.action == BAD).to_numpy()
    assert (is_flagged == (predicted[f"p_{BAD}"] >= point["threshold"])).all()
    assert 0.9 <= is_flagged[rows.y == BAD].mean() == pytest.approx(point["sensitivity"])


def test_monitor_and_its_exit_status(run, rows, any_batches):
    old = pd.read_csv("old.csv", float_precision="round_trip")
    flags = "--target y --loss loss.csv --by site --fail-on-drift"
    run(f"{MONITOR} {flags}")
    assert_same(
        written(),
        dn.monitor(dn.load("model"), rows, old, reference_labels=old.y, loss=LOSS, by="site").to_dict(),
    )
    rows.assign(c=0).drop(columns="y").to_csv("new.csv", index=False)
    run(MONITOR)
    Path("out.json").unlink()
    assert "would mislead" in " ".join(run(f"{MONITOR} {flags}", status=3).out.split())
    assert written()["drifted"] == ["c"]


@pytest.mark.parametrize("command", [f"{EVALUATE} --against rule", f"{MONITOR} --target y"])
def test_on_a_page_the_users_text_stays_text(run, rows, command):
    run(f"{command} --loss loss.csv --by site -o page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    pictures = [base64.b64decode(each).decode() for each in re.findall('base64,([^"]+)', page)]
    assert len(pictures) >= 2
    assert all(text in page for text in ("&lt;s&gt;x", "&lt;b&gt;check", "&lt;i&gt;good"))
    assert not re.search("<[ibus]>", page + "".join(pictures))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{EVALUATE} --against nothing", "no model file"),
        (f"{EVALUATE} --against site --loss loss.csv", "new.csv, line 2 has the action"),
        (f"{EVALUATE} --against other --reweight", "Leave one out"),
        (f"{EVALUATE} --sensitivity 0.9", "Give --positive"),
        (f"{EVALUATE} --positive ugly --ppv 0.9 --write-loss point.csv", "no class 'ugly'"),
        (f"{EVALUATE} --positive '{BAD}' --ppv 0.5 --write-loss new.csv", "would overwrite"),
        (f"{MONITOR} -o old.csv", "would overwrite"),
        (f"{MONITOR} --target site", "old.csv, line 2 has the label"),
    ],
)
def test_a_refusal_leaves_no_file(refusal, rows, folder, command, message):
    before = set(folder.iterdir())
    assert message in refusal(command)
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("scale", [1, 50])
def test_a_column_about_the_first_class_is_questioned_and_the_remedy_works(run, rows, scale):
    rows.assign(risk=scale * dn.load("model").predict_proba(rows)[:, 0]).to_csv("new.csv", index=False)
    assert "pass --positive CLASS" in run(f"{EVALUATE} --against risk").err
    assert "higher for" not in run(f"{EVALUATE} --against risk --positive '{GOOD}'").err
    assert written()["comparison"]["auc"] == pytest.approx(0)
