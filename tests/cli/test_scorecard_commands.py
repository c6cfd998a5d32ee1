import pandas as pd
from support import assert_close

import discrimen as dn

FIT = "fit loans.csv --target outcome --ignore loan -o model --model scorecard"


def test_the_card_is_that_of_python_and_show_prints_it(run, any_batches):
    run(
        f"{FIT} --monotone late_payments=default,income=repaid --monotone debt_ratio=default --max-features 4"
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
    assert "estimates" not in run("predict model loans.csv --add reasons,typicalities").err


def test_refusals(refusal):
    assert "months_late=bad" in refusal(f"{FIT} --monotone income")
    assert "--monotone names 'age'" in refusal(f"{FIT} --monotone age=default")
    assert "pass --model scorecard" in refusal(f"{FIT} --model auto --max-features 2")
