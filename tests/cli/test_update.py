import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs

import discrimen as dn


@pytest.fixture
def parts(run):
    """An earlier table of two classes, and a later one of three with its columns in another order."""
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=np.array(["1", "x", "7"])[y])
    early = (y < 2) & (table.index < 60)
    table[early].to_csv("old.csv", index=False)
    table[~early].assign(note="text").iloc[:, ::-1].to_csv("new.csv", index=False)
    return table


@pytest.mark.parametrize("flags", ["--model lda", "--model qda --shrinkage 0.1"])
def test_update_equals_one_fit(run, parts, flags):
    parts.to_csv("all.csv", index=False)
    run(f"fit all.csv --target y -o whole {flags}")
    run(f"fit old.csv --target y -o model {flags}")
    assert "New classes: '7'" in run("update model new.csv --target y -o model").err
    assert_close(dn.load("model").predict_proba(parts), dn.load("whole").predict_proba(parts))


def test_incomplete_rows_count_in_the_priors_after_each_kind_of_update(run, parts):
    old = pd.read_csv("old.csv")
    old.loc[old.index[old.y == "x"][:8], "a"] = np.nan
    old.to_csv("old.csv", index=False)
    new = pd.read_csv("new.csv", dtype={"y": str})
    shares = parts["y"].value_counts(normalize=True).sort_index()
    run("fit old.csv --target y -o model --model lda")
    assert_close(dn.load("model").update(new, new["y"]).priors, shares)
    run("update model new.csv --target y -o model")
    assert_close(dn.load("model").priors, shares)


def test_the_automatic_model_is_advised_to_refit_or_recalibrate(run, refusal, parts):
    run("fit old.csv --target y -o model --no-flexible")
    message = refusal("update model old.csv --target y -o model")
    assert "Fit it again to all the rows, or use --recalibrate" in message
    assert "LDA" not in message
    assert "Recalibrated" in run("update model old.csv --target y -o model --recalibrate").err


def test_labels_that_look_like_numbers_join_their_text_classes(run, parts):
    parts[parts.y == "1"].assign(n=2).to_csv("ones.csv", index=False)
    run("fit old.csv --target y -o model --model lda")
    run("update model ones.csv --target y --weight n -o more")
    before, after = (dn.load(name)._classifier for name in ("model", "more"))
    assert after.classes.tolist() == ["1", "x"]
    assert (after.counts - before.counts).tolist() == [80, 0]


def test_a_refused_update_names_a_flag_and_leaves_the_model(run, refusal, parts, tmp_path):
    run("fit old.csv --target y -o model --model lda --priors equal")
    before = (tmp_path / "model").read_bytes()
    assert "--priors" in refusal("update model new.csv --target y -o model")
    assert (tmp_path / "model").read_bytes() == before
    run("update model new.csv --target y -o model --priors equal")
    assert_close(dn.load("model").priors, 1 / 3)
    run("fit old.csv --target y -o model --model lda --shrinkage auto")
    assert "--shrinkage auto" in refusal("update model new.csv --target y -o model")


def test_the_rule_for_detection_limits_is_learnt_and_kept_under_other_spellings(run, refusal):
    table = pd.DataFrame({"lead": [0.8, 0.4, 0.9, 2.4, 4.4, 3.0], "y": list("aaabbb")})
    table.to_csv("old.csv", index=False)
    table.assign(lead=["ND", 0.2, "<0.6", 2, 3, 4]).rename(columns=str.upper).to_csv("new.csv", index=False)
    run("fit old.csv --target y -o model --model lda")
    run("update model new.csv --target y -o model --below-limit half")
    run("update model new.csv --target y -o model")
    rows = pd.concat([table, *[table.assign(lead=[0.1, 0.2, 0.3, 2, 3, 4])] * 2])
    whole = dn.LinearDiscriminantAnalysis().fit(rows[["lead"]], rows.y)
    assert_close(dn.load("model").predict_proba({"lead": "ND"}), whole.predict_proba({"lead": 0.1}))
    assert "one of the model's features" in refusal("update model old.csv --target y --weight lead -o model")


def test_recalibrating_equals_python(run, refusal, model, penguins, any_batches):
    later = penguins.assign(body_mass_g=penguins["body_mass_g"] + 600, n=penguins.index % 3)
    later.assign(species=later["species"].mask(later.index == 1)).to_csv("later.csv", index=False)
    outcome = run("update model later.csv --target species --weight n --recalibrate -o better")
    assert "no label: 1 row" in outcome.err
    labelled = later.drop(index=1)
    expected = model.recalibrate(labelled, labelled["species"], labelled["n"])
    assert_close(dn.load("better").predict_proba(later), expected.predict_proba(later), 1e-6)
    assert "Recalibrated on 342 rows" in run("show better").out
    later.replace("Gentoo", "Emperor").to_csv("other.csv", index=False)
    assert "other.csv, line" in refusal("update model other.csv --target species --recalibrate -o better")
