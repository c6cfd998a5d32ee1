import html
import json
import re

import pandas as pd
from support import assert_close

import discrimen as dn

FIT = "fit loans.csv --target outcome --ignore loan -o model --model scorecard"


def test_the_card_is_that_of_python_and_show_prints_it(run, any_batches):
    run(
        f"{FIT} --monotone late_payments=default,income=repaid --monotone DEBT_RATIO=default --max-features 4"
    )
    loans, model = pd.read_csv("loans.csv"), dn.load("model")
    X, monotone = (
        loans.drop(columns=["loan", "outcome"]),
        {"late_payments": "default", "debt_ratio": "default"},
    )
    fitted = dn.Scorecard(monotone=monotone | {"income": "repaid"}, max_features=4).fit(X, loans["outcome"])
    assert model.points().bin == fitted.model_.points().bin
    assert_close(run("predict model loans.csv").table["p_default"], fitted.predict_proba(X)[:, 0], 1e-6)
    assert str(model.points()) in run("show model").out
    assert "'default' never gets less probable" in run("show model").out
    assert (
        str(model.points(40, favours="default"))
        in run("show model --points-to-double 40 --favours default").out
    )
    assert "estimates" not in run("predict model loans.csv --add reasons,typicalities").err


def test_the_report_draws_every_bin_and_keeps_levels_as_text(run, folder):
    loans = pd.read_csv("loans.csv")[:400]
    loans.assign(home=loans["home"].replace("rent", "<b>rent")).to_csv("loans.csv", index=False)
    run(
        "report loans.csv --target outcome --id loan --model scorecard --max-features 5 -o page.html --json j"
    )
    page, card = (folder / "page.html").read_text(), json.loads((folder / "j").read_text())["scorecard"]
    lines = re.findall(r'"name">(.*)</td><td>.*\s*<td>(.*)</td>\s*<td class="bar">[^%]*%; width: (.*)%', page)
    assert [html.unescape(name) for name, *_ in lines] == card["bin"]
    assert [int(points) for _, points, _ in lines] == list(map(round, card["points"]))
    longest = max(map(abs, card["points"]))
    assert_close([float(width) for *_, width in lines], [50 * abs(p) / longest for p in card["points"]], 1)
    assert "<b>rent" in card["bin"]
    assert "<b>rent" not in page


def test_refusals(refusal):
    assert "months_late=bad" in refusal(f"{FIT} --monotone income")
    assert "--monotone names 'age'" in refusal(f"{FIT} --monotone age=default")
    assert "pass --model scorecard" in refusal(f"{FIT} --model auto --max-features 2")


def test_special_codes_are_those_of_python(run, refusal, any_batches):
    loans = pd.read_csv("loans.csv")
    loans.loc[::9, "late_payments"] = -7
    loans.loc[1::9, "late_payments"] = -8
    loans.to_csv("loans.csv", index=False)
    X = loans.drop(columns=["loan", "outcome"])
    fitted = dn.Scorecard(special={"late_payments": [-7, -8]}).fit(X, loans["outcome"])
    for flags in ("late_payments=-7 --special late_payments=-8", "late_payments=-8,-7.0"):
        run(f"{FIT} --special {flags}")
        assert_close(dn.load("model").predict_proba(X), fitted.predict_proba(X))
    assert "-7 (special)" in run("show model").out

    assert "--special months=-7" in refusal(f"{FIT} --special late_payments=none")
    assert "only one of them" in refusal(f"{FIT} --special late_payments=-7 --missing -7")
    assert "--recalibrate" in refusal("update model loans.csv --target outcome -o model")
