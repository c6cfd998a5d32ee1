"""--unknown, --reject, priors in columns, losses that are sums, and a single column of scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import applicants, assert_close

import discrimen as dn

LOSS = {
    "lend": {"bad": "20 + 0.15*amount", "good": "2 - 0.01*amount"},
    "refuse": {"bad": 0, "good": 3},
    "review": {"bad": 2, "good": 2},
}


@pytest.fixture(scope="module")
def model():
    return dn.AutoDiscriminant(flexible=False).fit(*applicants(2500)).model_


@pytest.fixture
def new(model, folder):
    rows = applicants(300, seed=1)[0].assign(amount=np.arange(300.0), pretest=np.linspace(0, 1, 300))
    rows.to_csv("new.csv", index=False)
    model.save("m.model")
    pd.DataFrame(LOSS).T.rename_axis("action").to_csv("loss.csv")
    return rows


def test_the_remedy_for_a_lost_column_works_as_printed(run, model, new):
    new.assign(income=None).to_csv("lost.csv", index=False)
    assert "score with --unknown income." in run("predict m.model lost.csv").err
    expected = model.with_unknown("income").predict_proba(new)[:, 0]
    outcome = run("predict m.model lost.csv --unknown income")
    assert "income" not in outcome.err
    assert_close(outcome.table["p_bad"], expected)
    new[:1].drop(columns="income").to_csv("one.csv", index=False)
    assert_close(run("predict m.model one.csv --unknown Income").table["p_bad"], expected[:1])


@pytest.mark.parametrize("reject_as", ["review", "none"])
def test_all_the_flags_together_give_pythons_decisions(run, model, new, reject_as):
    flags = f"--reject 0.1 --reject-as {reject_as} --capacity review=50 --priors bad=pretest"
    outcome = run(f"predict m.model new.csv --loss loss.csv {flags}")
    options = {"reject": 0.1, "reject_as": reject_as, "capacity": {"review": 50}}
    expected = model.decide(new, LOSS, **options, priors={"bad": new["pretest"]})
    assert outcome.table["action"].tolist() == expected.action.tolist()
    assert (expected.action == reject_as).sum() > 5
    assert_close(outcome.table["expected_loss"], expected.risk)
    assert "review: 50 of 50 places used" in outcome.err


def test_rejection_needs_no_loss(run, model, new):
    found = run("predict m.model new.csv --reject 0.1").table["action"]
    assert found.tolist() == model.decide(new, reject=0.1).action.tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--priors bad=pertest", "--priors names a column"),
        ("--priors bad=amount", "line 4"),
        ("--priors bad=pretest --add reasons", "one set of priors"),
        ("--reject-as review", "--reject 0.01"),
        ("--unknown nothing", "no column 'nothing'"),
    ],
)
def test_refusals(refusal, new, flags, message):
    assert message in refusal(f"predict m.model new.csv {flags} -o out.csv")


@pytest.mark.parametrize(("name", "sign"), [("margin", 1), ("good", 1), ("p_bad", -1), ("prob_BAD", -1)])
@pytest.mark.parametrize("holds", ["scores", "probabilities"])
def test_decide_takes_a_single_column(run, new, name, sign, holds):
    log_odds = np.linspace(-3, 6, 300)
    column = sign * log_odds if holds == "scores" else expit(sign * log_odds)
    new[["amount"]].assign(**{name: column}).to_csv("scores.csv", index=False)
    found = run(f"decide scores.csv --from {holds} --loss loss.csv").table
    assert_close(found["p_good"], expit(log_odds))
    assert_close(found["expected_loss"], dn.decide(expit(log_odds)[:, None], LOSS, data=new).risk)


def test_priors_may_mix_columns_and_numbers_in_any_order(run, new):
    new[["pretest"]].assign(pretest=0.3, a=0.0, b=0.0, c=0.0).to_csv("scores.csv", index=False)
    for priors in ("a=pretest,b=2e-1", "b=0.2,a=pretest"):
        found = run(f"decide scores.csv --from scores --priors {priors}").table
        assert_close(found[["p_a", "p_b", "p_c"]].mean(), [0.3, 0.2, 0.5])


def test_a_rival_column_is_about_the_class_that_it_is_named_after(run, model, new):
    labelled = new.assign(outcome=applicants(300, seed=1)[1], p_bad=model.predict_proba(new)[:, 0])
    labelled.to_csv("test.csv", index=False)
    outcome = run("evaluate m.model test.csv --target outcome --against p_bad --json found.json")
    assert "Warning" not in outcome.err
    assert_close(json.loads(Path("found.json").read_text())["comparison"]["log_loss"], 0)


def test_points_that_may_mark_thousands_are_refused_in_new_rows(run, refusal, folder):
    counts = pd.DataFrame({"n": [400, 800, 900, 2100, 2600, 3000]})
    model = dn.LinearDiscriminantAnalysis().fit(counts, list("aaabbb"))
    model.save("counts.model")
    (folder / "counts.csv").write_text("n,tag\n2.234,x\n998,y\n")
    assert "--decimal" in refusal("predict counts.model counts.csv")
    assert run("predict counts.model counts.csv --decimal ,").table["predicted"].tolist() == ["b", "a"]


def test_decide_takes_priors_from_a_column(run, new):
    new[["pretest"]].assign(bad=0.2, good=0.8).to_csv("scores.csv", index=False)
    flags = "--priors bad=pretest --training-priors bad=0.2,good=0.8"
    assert_close(run(f"decide scores.csv --from probabilities {flags}").table["p_bad"], new["pretest"])


def test_a_sum_in_a_file_follows_its_decimal_mark_and_the_datas_names(run, folder):
    (folder / "loss.csv").write_text("action;a;b\ngo;20-0,5*Loan-Fee;0,5\nstay;x-1;0\n")
    (folder / "scores.csv").write_text("a,b,loan-fee,x\n1,0,10,100\n1,0,10,3\n")
    found = run("decide scores.csv --from probabilities --loss loss.csv").table
    assert found["expected_loss"].tolist() == [15, 2]


def test_specimens_get_one_posterior_by_every_route(run, refusal, folder, monkeypatch):
    rng = np.random.default_rng(0)
    specimen = rng.permutation(np.arange(400) % 80)
    y = specimen % 2
    readings = rng.normal(size=(80, 2))[specimen] + y[:, None] + 2 * rng.normal(size=(400, 2))
    X = pd.DataFrame(readings, columns=["a", "b"])
    table = X.assign(specimen=specimen, y=y, pretest=(specimen + 1) / 100)
    table.to_csv("spots.csv", index=False)
    model = dn.LinearDiscriminantAnalysis().fit(X, y, groups=specimen).model_
    run("fit spots.csv --target y --model lda --groups specimen --ignore pretest -o m.model")

    monkeypatch.setattr("discrimen.table.files.BATCH_CELLS", 100)
    for flags, priors in (("", None), ("--priors 1=pretest", {1: table["pretest"]})):
        expected = model.predict_proba(X, groups=specimen, priors=priors)
        assert pd.Series(expected[:, 1]).groupby(specimen).nunique().eq(1).all()
        found = run(f"predict m.model spots.csv --groups specimen --reject 0 {flags}").table
        assert_close(found[["p_0", "p_1"]], expected)
        assert found["predicted"].tolist() == model.predict(X, groups=specimen, priors=priors).tolist()
        assert_close(found["expected_loss"], model.decide(X, groups=specimen, priors=priors).risk)

    run("fit spots.csv --target y --model lda --features a,b -o plain.model")
    assert "--groups" in refusal("predict plain.model spots.csv --groups specimen")
