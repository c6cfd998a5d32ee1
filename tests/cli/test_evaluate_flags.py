"""`discrimen evaluate` on a file of scores, with a positive class, and with rejected rows."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from support import assert_close, blobs

import discrimen as dn

RNG = np.random.default_rng(0)
P_BAD = expit(RNG.normal(-1.5, 1.5, 400))
ROWS = pd.DataFrame(
    {
        "id": np.arange(400),
        "site": RNG.choice(["north", "south"], 400),
        "y": np.where(RNG.random(400) < P_BAD, "bad", "good"),
    }
)
IS_BAD = (ROWS.y == "bad").to_numpy()
AMOUNT = RNG.uniform(1, 9, 400)
LOSS = {"lend": {"bad": "0.8*amount", "good": 0}, "check": {"bad": 1, "good": 1}}


@pytest.fixture
def evaluate(run):
    """Evaluate the rows with some more columns, and give the JSON."""

    def evaluate(columns, flags, rows=ROWS):
        rows.assign(**columns).to_csv("scores.csv", index=False)
        pd.DataFrame(LOSS).T.to_csv("loss.csv", index_label="action")
        run(f"evaluate scores.csv --target y --json out.json {flags}")
        return written()

    return evaluate


def written():
    return json.loads(Path("out.json").read_text())


def assert_same(found, expected):
    found, expected = (pd.json_normalize(each).iloc[0].dropna() for each in (found, expected))
    for name, value in expected.items():
        if not re.search("roc|precision_recall", name):
            is_text = np.asarray(value).dtype.kind == "U"
            assert found[name] == value if is_text else np.allclose(found[name], value, atol=1e-7), name


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"good": 1 - P_BAD, "bad": P_BAD, "price": AMOUNT}, "--from probabilities"),
        ({"predicted": "good", "p_bad": P_BAD, "p_good": 1 - P_BAD}, "--from probabilities"),
        ({"bad": np.log(P_BAD) + 3, "good": np.log1p(-P_BAD) + 3}, "--from scores"),
        ({"chance": 1 - P_BAD, "price": AMOUNT}, "--from probabilities"),
        ({"P_GOOD": 1 - P_BAD, "P_BAD": P_BAD}, "--from probabilities"),
        ({".pred_bad": P_BAD}, "--from probabilities"),
        ({"risk": P_BAD}, "--from probabilities --positive bad"),
        ({"margin": -logit(P_BAD)}, "--from scores --positive bad"),
        ({"margin": -logit(P_BAD), "price": AMOUNT}, "--from scores --columns margin"),
        ({"bad": logit(P_BAD), "price": AMOUNT}, "--from scores --ignore price"),
    ],
)
def test_each_form_of_scores_gives_scikit_learns_figures(evaluate, columns, flags):
    found = evaluate(columns, flags)
    assert found["positive"] == "bad"
    assert_close(found["log_loss"], metrics.log_loss(IS_BAD, P_BAD))
    assert_close(found["average_precision"], metrics.average_precision_score(IS_BAD, P_BAD))
    assert_close(found["observed_over_expected"], IS_BAD.sum() / P_BAD.sum())


def test_the_other_flags_give_what_python_does(evaluate, any_batches):
    both = np.column_stack([P_BAD, 1 - P_BAD])
    points = (10 * P_BAD).round()
    columns = {"p_bad": P_BAD, "amount": AMOUNT, "points": points}
    flags = "--loss loss.csv --capacity check=50 --by site --against points --positive bad --sensitivity 0.8"
    found = evaluate(columns, f"--from probabilities {flags}")

    options = {"loss": LOSS, "data": {"amount": AMOUNT}, "capacity": {"check": 50}, "positive": "bad"}
    expected = dn.evaluate(both, ROWS.y, by=ROWS.site, priors=[IS_BAD.mean(), 1 - IS_BAD.mean()], **options)
    assert_same(found, expected.to_dict())
    assert_same(found["comparison"], dn.compare(both, points, ROWS.y, **options).to_dict())
    assert_close(found["operating_point"]["ppv"], expected.operating_point("bad", sensitivity=0.8).ppv)


def test_priors_reweight_the_rows_and_move_the_probabilities_only_when_told_the_old_ones(evaluate):
    flags = "--from probabilities --priors bad=0.05,good=0.95 --reweight"
    weights = np.where(IS_BAD, 0.05 / IS_BAD.mean(), 0.95 / (1 - IS_BAD.mean()))
    as_they_are = evaluate({"bad": P_BAD}, flags)
    assert_close(as_they_are["log_loss"], metrics.log_loss(IS_BAD, P_BAD, sample_weight=weights))
    moved = evaluate({"bad": P_BAD}, f"{flags} --training-priors bad=0.25,good=0.75")
    expected = expit(logit(P_BAD) + logit(0.05) - logit(0.25))
    assert_close(moved["log_loss"], metrics.log_loss(IS_BAD, expected, sample_weight=weights))


def test_numbered_classes_sort_as_numbers_and_one_may_have_no_rows(evaluate):
    rows = ROWS.assign(y=np.where(IS_BAD, 10, 2))
    columns = {"p_10": 0.9 * P_BAD, "p_7": 0.1, "p_2": 0.9 * (1 - P_BAD)}
    found = evaluate(columns, "--from probabilities", rows)
    assert found["classes"] == [2, 7, 10]
    assert_close(found["log_loss"], metrics.log_loss(IS_BAD, P_BAD) - np.log(0.9))
    assert_close(evaluate({"risk": P_BAD}, "--from probabilities", rows)["auc"], found["auc"][2])


def test_a_log_loss_survives_underflow(evaluate):
    rows = pd.DataFrame({"y": ["a", "b"]})
    assert_close(evaluate({"margin": [2000, 3000]}, "--from scores", rows)["log_loss"], 1000)


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"risk": P_BAD}, "--from probabilities", "pass --positive bad"),
        ({"a": P_BAD, "b": 1 - P_BAD}, "--from probabilities", "with --columns"),
        ({"bad": P_BAD, "good": 0.0, "price": AMOUNT}, "--from scores", "numbers in 'price'"),
        ({"bad": P_BAD, "p_bad": P_BAD}, "--from probabilities", "several columns for one class"),
        ({"bad": 100 * P_BAD}, "--from probabilities", "line 2 has the probability"),
        (
            {"bad": np.where(np.arange(400) == 3, np.nan, P_BAD)},
            "--from scores",
            "line 5 has no value in 'bad'",
        ),
        ({"bad": P_BAD}, "", "pass --from probabilities"),
        ({"bad": P_BAD}, "--from probabilities --reject 0.01", "need a model"),
        ({"bad": P_BAD}, "--from probabilities --reweight", "Pass --priors"),
    ],
)
def test_what_is_unclear_is_refused(refusal, columns, flags, message):
    ROWS.assign(**columns).to_csv("scores.csv", index=False)
    assert message in refusal(f"evaluate scores.csv --target y --json out.json {flags}")
    assert not Path("out.json").exists()


def test_by_default_it_prints_the_verdicts_and_one_table(run):
    ROWS.assign(bad=P_BAD).to_csv("scores.csv", index=False)
    command = "evaluate scores.csv --from probabilities --target y"
    brief = run(command).out
    full = run(f"{command} --full").out
    assert len(brief.splitlines()) < 35
    assert "The positive class is “bad”" in brief
    assert "Can the probabilities be trusted?" in brief
    for title in ("Gains by decile", "Confusion matrix", "Calibration\n"):
        assert title in full
        assert title not in brief
    assert full.count("Sensitivity") == 1
    assert "Operating point for bad" in run(f"{command} --sensitivity 0.9").out


@pytest.mark.parametrize(("flags", "about"), [("", "bad"), ("--positive good", "good")])
def test_a_report_is_about_one_class_throughout(run, flags, about):
    ROWS.assign(x=logit(P_BAD)).to_csv("train.csv", index=False)
    run(f"report train.csv --target y --features x --model lda -o page.html --json out.json {flags}")
    titles = re.findall("<h3>(.*?)</h3>", Path("page.html").read_text(encoding="utf-8"))
    assert [name for title in titles for name in re.findall("“(.*)”", title)] == [about] * 6
    assert written()["cross_validation"]["evaluation"]["calibration"]["label"] == about


@pytest.fixture
def strangers(write):
    """A model of two classes, and rows of which the first 20 belong to neither."""
    X, y = blobs(500, 2, 2)
    table = write(X[300:] + 30 * (np.arange(200) < 20)[:, None], np.array(["a", "b"])[y[300:]], "test.csv")
    train = write(X[:300], np.array(["a", "b"])[y[:300]])
    dn.LinearDiscriminantAnalysis().fit(train[["a", "b"]], train.y).save("model")
    Path("loss.csv").write_text("action,a,b\ngo,0,5\nstop,3,0\nreview,1,1\n")
    return table


@pytest.mark.parametrize("flags", ["", "--reject-as review", "--reject-as review --capacity review=45"])
def test_rejected_rows_get_the_actions_that_predict_gives(run, strangers, any_batches, flags):
    flags = f"--loss loss.csv --reject 0.01 {flags}"
    actions = run(f"predict model test.csv {flags}").table.action
    run(f"evaluate model test.csv --target y --json out.json {flags}")
    cost = written()["cost"]
    counts = pd.crosstab(strangers.y, actions).reindex(columns=cost["actions"], fill_value=0)
    assert cost["actions_by_class"] == counts.to_numpy().tolist()

    table = pd.read_csv("loss.csv", index_col="action")
    losses = [table.loc[pair] for pair in zip(actions, strangers.y, strict=True) if pair[0] != "none"]
    assert_close(cost["realised"], np.mean(losses))
    assert_close(written()["rejected"]["share"], (dn.load("model").typicality(strangers) < 0.01).mean())


def test_rejection_without_a_loss_table_counts_errors_and_other_labels(run, strangers):
    strangers.assign(y=strangers.y.mask(strangers.index < 20, "new")).to_csv("test.csv", index=False)
    shown = " ".join(run("evaluate model test.csv --target y --reject 0.01 --json out.json").out.split())
    model = dn.load("model")
    accepted = strangers[model.typicality(strangers) >= 0.01]
    error_rate = (model.predict(accepted) != accepted.y).mean()
    assert_close([written()["rejected"]["error_rate"], written()["cost"]["realised"]], error_rate)
    assert "100.0% of the rows with other labels" in shown


def test_a_model_that_rejects_differs_from_itself_by_nothing(run, refusal, strangers):
    command = (
        "evaluate model test.csv --target y --loss loss.csv --reject 0.01 --against model --json out.json"
    )
    run(f"{command} --reject-as review --capacity review=45")
    assert written()["comparison"]["cost"] == 0
    assert_close(written()["comparison"]["first"]["cost"], written()["cost"]["realised"])
    assert "Give --reject-as" in refusal(command)
