import pandas as pd
from support import blobs

import discrimen as dn

REASONS = ["reason_1", "reason_2", "reason_3", "reason_4"]


def test_reasons_are_those_of_python(run, refusal, model, any_batches):
    rows = pd.read_csv("penguins.csv")
    for flag, second in (("", None), ("--against Gentoo", "Gentoo")):
        found = run(f"predict model penguins.csv --add reasons {flag}").table[REASONS].fillna("")
        assert found.to_numpy().tolist() == model.explain(rows, second=second).reasons().tolist()
    assert "Pick two of" in refusal("predict model penguins.csv --add reasons --against Emperor")
    assert "--add reasons" in refusal("predict model penguins.csv --against Gentoo")


def test_estimates_are_called_so(run, write):
    write(*blobs(n_features=10))
    for kind, is_exact in (("auto", False), ("lda", True)):
        run(f"fit train.csv --target y --model {kind} -o model")
        assert ("estimates" in run("predict model train.csv --add reasons").err) != is_exact
        assert dn.load("model").explain(pd.read_csv("train.csv")[:1]).is_exact == is_exact
