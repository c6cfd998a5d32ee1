import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs

import discrimen as dn
from discrimen.rows import sample

SPECIES = ["p_Adelie", "p_Chinstrap", "p_Gentoo"]


def test_every_column_is_the_models(run, model, penguins, any_batches):
    penguins.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", index=False)
    table = run("predict model new.csv --loss penguin-loss.csv --keep species,year").table
    assert list(table) == ["SPECIES", "YEAR", "predicted", *SPECIES, "action", "expected_loss", "typicality"]
    decision = model.decide(penguins, pd.read_csv("penguin-loss.csv"))
    assert list(table.SPECIES) == list(penguins.species)
    assert list(table.predicted) == list(model.predict(penguins))
    assert list(table.action) == list(decision.action)
    assert_close(table[SPECIES], model.predict_proba(penguins), 1e-12)
    assert_close(table.expected_loss, decision.risk, 1e-12)
    assert_close(table.typicality, model.typicality(penguins), 1e-12)


def test_the_example_refers_doubtful_birds_and_exposes_a_wrong_unit(run, model):
    table = run("predict model new-penguins.csv --loss penguin-loss.csv").table
    assert list(table.action[:4]) == ["Adelie", "Gentoo", "Chinstrap", "refer"]
    assert list(table.typicality < 0.01) == [False] * 5 + [True]


def test_files_out_keep_labels_typed(run, write):
    X, y = blobs()
    write(X, y, note="=1+1")
    run("fit train.csv --target y -o model --ignore note")
    assert not run("predict model train.csv -o out.parquet").out
    assert list(pd.read_parquet("out.parquet").predicted) == list(dn.load("model").predict(X))
    assert run("predict model train.csv --keep note").table.note[0] == "'=1+1"
    assert run("predict model train.csv --keep note --verbatim").table.note[0] == "=1+1"


def test_priors_are_matched_by_label_however_odd(run, write):
    X, y = blobs()
    write(X, np.array(["<=50K", "a, b", "x=1"])[y])
    run("fit train.csv --target y -o model --model qda")
    outcome = run("predict model train.csv --priors 'x=1=5, a, b=3,<=50K=2'")
    assert outcome.err == "Warning: The priors sum to 10, not 1, so they were rescaled.\n"
    expected = dn.load("model").with_priors([0.2, 0.3, 0.5]).predict_proba(X)
    assert_close(outcome.table.filter(like="p_"), expected)


def test_estimated_priors(run, write, small_batches, monkeypatch):
    X, y = blobs(1500, spread=2)
    write(X, y)
    run("fit train.csv --target y -o model --model qda")
    shifted = (y > 0) | (np.arange(len(y)) < 150)
    write(X[shifted], y[shifted], "new.csv")
    model, X = dn.load("model"), X[shifted]
    priors = dn.estimate_priors(model.predict_proba(X), model.priors)
    outcome = run("predict model new.csv --priors estimate")
    assert f"0={priors[0]:.4g}," in outcome.err
    assert_close(outcome.table.filter(like="p_"), model.with_priors(priors).predict_proba(X), 1e-8)

    monkeypatch.setattr(sample, "_STREAM_CELLS", 1500)
    monkeypatch.setattr(sample, "_LEAST_STREAM_ROWS", 1)
    messages = run("predict model new.csv --priors estimate").err
    assert "from 500 of" in messages
    assert float(messages.split("0=")[1].split(",")[0]) == pytest.approx(priors[0], abs=0.02)


def test_unseen_levels_get_one_warning(run, model, penguins, small_batches):
    penguins.loc[[0, 300], "island"] = ["Anvers", "Ross"]
    penguins.to_csv("new.csv", index=False)
    (warning,) = run("predict model new.csv").err.splitlines()
    assert "'island=Anvers', 'island=Ross'" in warning


def test_only_a_column_that_is_empty_throughout_gets_a_warning(run, model, penguins, small_batches):
    penguins.loc[:200, "body_mass_g"] = np.nan
    penguins.assign(year=None, sex=None).to_csv("new.csv", index=False)
    assert "No row has a value in 'sex', 'year', so" in run("predict model new.csv").err


def test_a_model_without_names_says_how_it_matched(run, refusal, write):
    X, y = blobs()
    estimator = dn.LinearDiscriminantAnalysis().fit(X, y)
    estimator.save("model")
    write(X, y)
    assert "without names" in refusal("predict model train.csv")
    outcome = run("predict model train.csv --keep y")
    assert "taken in order: 'a', 'b', 'c', 'd'" in outcome.err
    assert_close(outcome.table.filter(like="p_"), estimator.predict_proba(X))
    pd.DataFrame(X).add_prefix("x").iloc[:, ::-1].to_csv("named.csv", index=False)
    assert_close(run("predict model named.csv").table.filter(like="p_"), estimator.predict_proba(X))


def test_a_late_bad_row_is_placed_and_leaves_the_old_output(run, refusal, write, folder, small_batches):
    X, y = blobs()
    write(X, y)
    run("fit train.csv --target y -o model --model qda")
    X[110] = 1e200
    write(X, y)
    (folder / "out.csv").write_text("old")
    assert "train.csv, line 112 lies so far" in refusal("predict model train.csv -o out.csv")
    assert (folder / "out.csv").read_text() == "old"
    assert not list(folder.glob(".*"))


def test_the_datas_layout_flags_do_not_reach_the_loss_file(run, model):
    with pd.ExcelWriter("new.xlsx") as book:
        pd.read_csv("penguin-loss.csv").to_excel(book, sheet_name="other")
        pd.read_csv("new-penguins.csv").to_excel(book, sheet_name="birds", startrow=2, index=False)
    flagged = run("predict model new.xlsx --sheet birds --header-line 3 --missing 10 --loss penguin-loss.csv")
    assert flagged.out == run("predict model new-penguins.csv --loss penguin-loss.csv").out


def test_no_rows_give_a_header(run, model, penguins):
    penguins[:0].to_csv("new.csv", index=False)
    assert run("predict model new.csv").out == f"predicted,{','.join(SPECIES)},typicality\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model penguins.csv -o model", "would overwrite"),
        ("model penguins.csv -o ./penguins.csv", "would overwrite"),
        ("model penguins.csv --loss loss.csv -o loss.csv", "would overwrite"),
        ("model penguins.csv --loss loss.csv", "nothing for 'Chinstrap'"),
        ("model penguins.csv --priors Adelie=1,Emperor=0", "'Emperor'"),
        ("model loss.csv", "no column 'bill_length_mm'"),
        ("penguins.csv model", "penguins.csv"),
        ("absent penguins.csv", "No such file"),
        ("model penguins.csv -o /dev/full", "No space left"),
    ],
)
def test_refusals(refusal, model, folder, arguments, message):
    (folder / "loss.csv").write_text("action,Adelie,Gentoo\nkeep,0,1\n")
    assert message in refusal(f"predict {arguments}")


def test_evaluate_reweights_classes_to_the_priors(run, refusal, penguins):
    run("fit penguins.csv --target species --model lda --features bill_depth_mm -o m")
    priors = "Adelie=.2,Chinstrap=.7,Gentoo=.1"
    run(f"evaluate m penguins.csv --target species --priors {priors} --reweight --json j")
    wrong = dn.load("m").with_priors([0.2, 0.7, 0.1]).predict(penguins) != penguins["species"]
    expected = wrong.groupby(penguins["species"]).mean() @ [0.2, 0.7, 0.1]
    assert_close(json.loads(Path("j").read_text())["error_rate"], expected)
    penguins[penguins["species"] != "Gentoo"].to_csv("two.csv", index=False)
    assert "'Gentoo'" in refusal("evaluate m two.csv --target species --reweight")


@pytest.mark.parametrize("kind", ["lda", "auto"])
def test_equal_priors(run, penguins, kind):
    fit = f"fit penguins.csv --target species --model {kind} --features bill_depth_mm"
    run(f"{fit} -o plain")
    assert "rescaled" not in run(f"{fit} --priors equal -o equal").err
    assert_close(dn.load("equal").priors, [1 / 3] * 3)
    expected = dn.load("plain").with_priors([1 / 3] * 3).predict_proba(penguins)
    assert_close(run("predict plain penguins.csv --priors equal").table[SPECIES], expected)
    assert_close(dn.load("plain").with_priors("equal").predict_proba(penguins), expected)
    with pytest.raises(dn.InputError, match="Give 'equal'"):
        dn.load("plain").with_priors("uniform")


def test_losses_by_row_capacity_and_sets_are_the_librarys(run, write, folder, small_batches):
    X, y = blobs(spread=1)
    rows = write(X, y, fee=np.arange(len(y)) % 7)
    run("fit train.csv --target y --ignore fee -o model --model qda")
    (folder / "loss.csv").write_text("action,0,1,2\npass,0,fee,3*a\ncheck,0.1,0.1,0.1\n")
    flags = "--loss loss.csv --capacity check=9 --sets train.csv --target y --adaptive"
    table, model = run(f"predict model train.csv {flags}").table, dn.load("model")
    decision = model.decide(rows, pd.read_csv("loss.csv"), capacity={"check": 9})
    assert list(table.action) == list(decision.action)
    assert_close(table.expected_loss, decision.risk)
    sets = dn.prediction_sets(*[model.predict_proba(rows)] * 2, y, method="adaptive")
    assert list(table.set) == ["|".join(map(str, np.flatnonzero(members))) for members in sets]


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_added_columns_are_the_models(run, write, small_batches, kind):
    X, y = blobs(spread=1)
    write(X, y)
    run(f"fit train.csv --target y -o model --model {kind}")
    X[::9, 1] = np.nan
    rows, model = write(X, y), dn.load("model").with_priors([0.2, 0.3, 0.5])
    flags = "--add distances,interval --add typicalities --level 0.8 --priors 0=.2,1=.3,2=.5"
    table = run(f"predict model train.csv {flags}").table
    low, high = model.posterior_interval(rows, 0.8)
    expected = {
        "squared_distance": model.squared_distances(rows),
        "low": low,
        "high": high,
        "typicality": model.typicality(rows, per_class=True),
    }
    assert list(table)[5:] == [f"{name}_{k}" for name in expected for k in range(3)]
    assert_close(table.iloc[:, 5:], np.hstack(list(expected.values())))


def test_canonical_scores_are_named_as_in_r(run, write):
    X, y = blobs()
    write(X, y)
    run("fit train.csv --target y -o model --model lda")
    scores = run("predict model train.csv --add canonical").table.filter(like="LD")
    assert list(scores) == ["LD1", "LD2"]
    assert_close(scores, dn.LinearDiscriminantAnalysis().fit(X, y).transform(X))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--add canonical", "--model lda"),
        ("--add interval", "only LDA and QDA"),
        ("--add distance", "Choose among reasons,canonical"),
        ("--level 0.5", "--add interval"),
    ],
)
def test_a_column_that_cannot_be_added_is_refused_before_the_data_is_opened(refusal, model, flags, message):
    assert message in refusal(f"predict model absent.csv {flags}")


def test_the_automatic_model_adds_distances_and_typicalities(run, model, penguins):
    table = run("predict model penguins.csv --add distances,typicalities").table
    assert_close(table.filter(like="squared_"), model.squared_distances(penguins))
    assert_close(table.filter(like="typicality_"), model.typicality(penguins, per_class=True))


def test_only_the_selected_columns_are_needed(run, write):
    X, y = blobs()
    rows = write(np.c_[X, np.random.default_rng(1).normal(size=(len(y), 4))], y)
    run("fit train.csv --target y -o model --model lda --select stepwise")
    selected = list(dn.load("model").features)
    assert len(selected) < 8
    rows[selected].to_csv("few.csv", index=False)
    predict = "predict model --add canonical,distances"
    assert run(f"{predict} few.csv").out == run(f"{predict} train.csv").out


def test_a_feature_in_another_case_can_also_be_an_amount(run):
    run("fit loans.csv --target outcome --ignore loan -o model")
    pd.read_csv("applications.csv").rename(columns=str.title).to_csv("titled.csv", index=False)
    plain, titled = (
        run(f"predict model {name}.csv --loss loan-loss.csv") for name in ("applications", "titled")
    )
    assert titled.out == plain.out


def test_far_values_are_named_once_with_their_line(run, model, penguins, any_batches):
    penguins.loc[[70, 200], "body_mass_g"] = 4e6
    penguins.to_csv("slips.csv", index=False)
    said = run("predict model slips.csv --priors estimate").err
    assert said.count("'body_mass_g' has 2 values, the first 4000000 in slips.csv, line 72") == 1
