"""`discrimen evaluate` and `discrimen report`."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assert_close, blobs, reference, shared
from typer.testing import CliRunner

import discrimen as dn
from discrimen.analysis.report import page, validation
from discrimen.cli.app import app
from discrimen.specification import Automatic
from discrimen.table import files as tables

PENGUINS, PENGUIN_LOSS = (ROOT / "examples" / name for name in ("penguins.csv", "penguin-loss.csv"))
LDA = ("--model", "lda")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing is most of a small report's time."""
    monkeypatch.setattr(page, "pictures", lambda _: [])


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def written():
    return json.loads(Path("out.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)


def frame(*shape, **options):
    X, y = blobs(*shape, **options)
    return pd.DataFrame(X).add_prefix("x").assign(label=y)


def report(table, *flags, target="label"):
    if isinstance(table, pd.DataFrame):
        table.to_csv("train.csv", index=False)
        table = "train.csv"
    run("report", table, "--target", target, "-o", "out.html", "--json", "out.json", *flags)
    return Path("out.html").read_text(encoding="utf-8"), written()


def test_evaluate_agrees_with_r():
    folder, expected = shared("reference", "vowel"), reference("vowel").expected["qda"]
    run("fit", folder / "train.csv", "--target", "class", "--model", "qda", "--ddof", 1, "-o", "model")
    shown = run("evaluate", "model", folder / "test.csv", "--target", "class", "--json", "out.json")
    assert "Error rate 52.8%" in shown
    assert written()["confusion"] == expected["test_confusion"]


def test_evaluate_warns_when_the_rows_are_far_from_the_priors():
    run("fit", PENGUINS, "--target", "species", *LDA, "--ignore", "island,sex", "-o", "model")
    command = ("evaluate", "model", PENGUINS, "--target", "species")
    assert "its prior" not in run(*command)
    assert "its prior" not in run(*command, "--priors", "Adelie=0.4,Chinstrap=0.3,Gentoo=0.3")
    shown = run(*command, "--priors", "Adelie=0.58,Chinstrap=0.02,Gentoo=0.4")
    assert "Class 'Chinstrap' is 19.8% of these rows, but its prior is 2.0%" in shown


def test_evaluate_in_batches_counts_unseen_and_unlabelled_rows(monkeypatch):
    monkeypatch.setattr(tables, "MAX_BATCH_ROWS", 7)
    table = frame()
    X, labels = table.drop(columns="label"), ["new", None, None, *map(str, table.label[3:])]
    model = dn.LinearDiscriminantAnalysis().fit(X, table.label).model_
    model.save("model")
    table.assign(label=labels).to_csv("test.csv", index=False)
    Path("loss.csv").write_text("action,2,1,0\nact,0,1,2\nwait,3,1,0\n")
    flags = ("--loss", "loss.csv", "--priors", "0=0.5,1=0.3,2=0.2", "--json", "out.json")
    assert "'new'" in run("evaluate", "model", "test.csv", "--target", "label", *flags)

    priors, loss, found = [0.5, 0.3, 0.2], [[2, 1, 0], [0, 1, 3]], written()
    probabilities = model.with_priors(priors).predict_proba(X)
    expected = dn.evaluate(probabilities, labels, classes=range(3), loss=loss, priors=priors)
    assert (found["n_rows"], found["n_unlabelled"], found["unseen"]) == (118, 2, {"new": 1})
    for name in ("error_rate", "log_loss", "brier", "prior_log_loss"):
        assert_close(found[name], getattr(expected, name))
    assert_close(found["cost"]["realised"], expected.cost.realised)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate model train.csv --target x0", "one of the model's features"),
        ("evaluate model empty.csv --target label", "no rows"),
        ("evaluate model train.csv --target label --json model", "would overwrite"),
        ("report train.csv --target label -o train.csv", "would overwrite"),
        ("report train.csv --target label -o out.html --json ./out.html", "its own name"),
        ("report train.csv --target label -o out.html --json nowhere/out.json", "No such folder"),
        ("report train.csv --target label -o out.html --model lda --loss loss.csv", "do not fit"),
    ],
)
def test_a_refusal_leaves_no_trace(command, message):
    frame().to_csv("train.csv", index=False)
    frame()[:0].to_csv("empty.csv", index=False)
    shutil.copy(PENGUIN_LOSS, "loss.csv")
    run("fit", "train.csv", "--target", "label", *LDA, "-o", "model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(*command.split(), status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_missing_extra_is_named_before_any_reading(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "[plot]" in run("report", "absent.csv", "--target", "label", "-o", "out.html", status=1)


@pytest.mark.usefixtures("no_plots")
def test_the_json_has_the_keys_and_figures_of_r():
    text, found = report(shared("reference", "fgl", "train.csv"), *LDA, target="class")
    expected = reference("fgl").expected
    assert_close(found["canonical"]["svd"], expected["canonical"]["svd"])
    assert set(expected["canonical"]) <= set(found["canonical"])
    rows = reference("fgl").X[found["canonical"]["score_rows"]] - reference("fgl").X.mean(axis=0)
    assert_close(np.abs(found["canonical"]["scores"]), np.abs(rows @ expected["canonical"]["scaling"]))
    assert_close(found["univariate"]["F"], expected["univariate"]["F"])
    assert found["manova"]["roy"] == pytest.approx(expected["manova"]["roy"], rel=1e-9)
    assert found["box_m"] is None
    assert found["unavailable"]["box_m"] in html.unescape(text)


@pytest.mark.usefixtures("no_plots")
def test_ten_rows_in_ten_folds_are_leave_one_out():
    table = frame(10, 2, 2)
    X, y = table[["x0", "x1"]].to_numpy(), table.label.to_numpy()
    lda = dn.LinearDiscriminantAnalysis(priors=[0.8, 0.2])
    given = np.array(
        [lda.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0, y[i]] for i in range(10)]
    )
    text, found = report(table, *LDA, "--priors", "0=0.8,1=0.2")
    expected = np.average(-np.log(given), weights=np.array([0.8, 0.2])[y])
    assert_close(found["cross_validation"]["evaluation"]["log_loss"], expected)
    assert "given priors" in text


@pytest.mark.usefixtures("no_plots")
def test_class_names_do_not_change_the_folds():
    table = frame(47)
    reports = (report(named, *LDA)[1] for named in (table, table.assign(label=-table.label)))
    assert_close(*(found["cross_validation"]["evaluation"]["log_loss"] for found in reports))


@pytest.mark.usefixtures("no_plots")
def test_each_fold_repeats_the_selection_without_its_rows(monkeypatch):
    fitted, fit = [], Automatic.fit
    monkeypatch.setattr(Automatic, "fit", lambda *given: fitted.append(given[1]) or fit(*given))
    report(frame(30, 2, 3))
    everyone, *folds = (set(rows.numbers[:, 0]) for rows in fitted)
    assert sorted(x for fold in folds for x in everyone - fold) == sorted(everyone)
    assert [np.bincount(rows.labels.codes).tolist() for rows in fitted[1:]] == [[9, 9, 9]] * 10


@pytest.mark.usefixtures("no_plots")
def test_a_long_file_is_sampled_alike_in_any_batches_and_rows_keep_their_lines(monkeypatch):
    monkeypatch.setattr(validation, "_MOST_ROWS", 100)
    table = frame(400, 2, 2, spread=5).astype({"label": "Int64"})
    table.loc[3, "label"] = table.loc[280, "x0"] = None
    table.loc[300, ["x0", "label"]], table.loc[301, "label"] = (40, 7), 7
    text, whole = report(table, *LDA)
    monkeypatch.setattr(tables, "MAX_BATCH_ROWS", 64)
    batched = report(table, *LDA)[1]["cross_validation"]
    assert 100 <= batched["rows_used"] < 110
    assert f"sample of {batched['rows_used']} of the 398 rows" in text
    for found in (batched, whole["cross_validation"]):
        assert found["least_typical"][0]["place"] == "line 302"
    assert_close(batched["evaluation"]["log_loss"], whole["cross_validation"]["evaluation"]["log_loss"])
    assert "1 row with no label" in text


@pytest.mark.parametrize(
    ("table", "flags", "expected"),
    [
        (frame(), "--model lda --rank 1 --shrinkage auto --priors 0=0,1=0.5,2=0.5", "given priors"),
        (frame().assign(n=[0, 1, 5] * 40), "--model qda --predictive --weight n", "all of its weight"),
        (frame(30).assign(x1=np.nan), "", "at their most separate"),
        (frame(30, 400), "--model lda --shrinkage 0.5", "perfectly separate"),
        (pd.DataFrame({"site": list("aabbb" * 4), "label": list("xxxyy" * 4)}), "", "no numeric column"),
        (frame(6, 1).assign(label=list("aaabbc")), "", "1 row of 'c'. The figures leave"),
        (frame(15, 4), "--model qda", "cannot be fitted once a fold is held out"),
    ],
    ids=["zero prior", "weights", "empty column", "wide", "only text", "tiny classes", "folds too small"],
)
def test_awkward_tables_get_a_report_that_says_so(table, flags, expected):
    assert expected in html.unescape(report(table, *flags.split())[0])


def test_the_page_in_a_browser(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    table = pd.read_csv(PENGUINS).rename(columns={"species": "<i>kind", "flipper_length_mm": "<u>$x$"})
    text, _ = report(table.replace({"Adelie": "<b>_a", "Gentoo": "<script>$"}), target="<i>kind")
    assert not re.search(r"https?:|src=\"(?!data:)", text)
    # The page allows no script, so a frame of a phone's width is measured from outside it.
    Path("phone.html").write_text(
        f"""<meta charset="utf-8"><iframe width="360" srcdoc="{html.escape(text)}"></iframe><script>
        onload = () => {{ const page = frames[0].document; document.body.textContent = JSON.stringify({{
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
          images: [...page.images].filter(image => image.naturalWidth).length,
          injected: page.querySelectorAll("b, i, u, script").length,
          title: page.querySelector("h1").textContent }}) }}</script>""",
        encoding="utf-8",
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output([*command, (tmp_path / "phone.html").as_uri()], text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1]))
    assert seen == {"overflow": 0, "images": 5, "injected": 0, "title": "Predicting <i>kind"}


@pytest.mark.usefixtures("no_plots")
def test_the_report_holds_groups_out_as_cross_validate_does():
    rng, people = np.random.default_rng(0), np.arange(20).repeat(6)
    X = rng.normal(size=(20, 12))[people] + 0.1 * rng.normal(size=(120, 12))
    table = pd.DataFrame(X).add_prefix("x").assign(label=people % 2, person=people)
    qda = ("--model", "qda", "--reg-param", 0.01)
    assert report(table, *qda, "--ignore", "person")[1]["cross_validation"]["evaluation"]["error_rate"] < 0.02
    text, found = report(table, *qda, "--groups", "person")
    estimator = dn.QuadraticDiscriminantAnalysis(priors=[0.5, 0.5], reg_param=0.01)
    expected = dn.cross_validate(estimator, X, people % 2, groups=people).evaluation
    assert expected.error_rate > 0.25
    assert_close(found["cross_validation"]["evaluation"]["error_interval"], expected.error_interval)
    assert "coming in 20 groups" in text
    assert found["reclassification"]["leave_one_out"] is None


@pytest.mark.usefixtures("no_plots")
def test_python_and_the_command_agree_on_losses_by_row_and_on_names(monkeypatch):
    monkeypatch.setattr(tables, "MAX_BATCH_ROWS", 32)
    table = (
        frame(100, 2, 2)
        .astype({"label": "Int64"})
        .assign(sum=np.arange(100.0) ** 2, name=lambda t: "n" + t.index.astype(str))
    )
    table.loc[3, "label"] = table.loc[40, "x0"] = None
    table.loc[70, "x1"] = 40
    Path("loss.csv").write_text("action,0,1\nno,0,0.5*sum\nyes,900,0\n")
    flags = (*LDA, "--ignore", "sum", "--id", "name", "--loss", "loss.csv")
    found = report(table, *flags)[1]["cross_validation"]
    options = {
        "estimator": dn.LinearDiscriminantAnalysis(),
        "loss": pd.read_csv("loss.csv"),
        "ids": table.name,
    }
    dn.report(table[["x0", "x1"]], table.label, "out.html", data=table, json="out.json", **options)
    used = table.dropna()
    fixed = min((0.5 * used["sum"] * used.label).mean(), 900 * (1 - used.label).mean())
    for figures in (found, written()["cross_validation"]):
        assert figures["least_typical"][0]["place"] == "n70"
        assert_close(figures["evaluation"]["cost"]["fixed"], fixed)
        assert_close(figures["evaluation"]["cost"]["realised"], found["evaluation"]["cost"]["realised"])

    run("fit", "train.csv", "--target", "label", *LDA, "--features", "x0,x1", "-o", "model")
    used.to_csv("test.csv", index=False)
    run("evaluate", "model", "test.csv", "--target", "label", "--loss", "loss.csv", "--json", "out.json")
    assert_close(written()["cost"]["fixed"], fixed)
    table.assign(sum=table["sum"].mask(table.index == 50)).to_csv("train.csv", index=False)
    assert "line 52 has no finite value" in run(
        "report", "train.csv", "--target", "label", "-o", "x", *flags, status=1
    )


@pytest.mark.usefixtures("no_plots")
def test_a_rare_class_is_judged_by_what_the_decisions_catch():
    flags = ("--features", "marker_a,marker_b", *LDA, "--loss", ROOT / "examples" / "screening-loss.csv")
    text, found = report(ROOT / "examples" / "screening.csv", *flags, target="diagnosis")
    evaluation = found["cross_validation"]["evaluation"]
    missed, caught = evaluation["cost"]["actions_by_class"][0]
    headlines = re.findall('class="headline">(.*?)<', text)
    assert headlines[0] == f"{caught / (caught + missed):.1%} of “ill” caught"
    assert f"AUC {evaluation['auc']:.3f}" in headlines
    assert "misclassified" not in text


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_the_classification_tables_agree_with_r(kind):
    found = report(shared("reference", "pima", "train.csv"), "--model", kind, "--ddof", 1, target="class")[1]
    for ours, theirs in {"resubstitution": "train_errors", "leave_one_out": "loo_errors"}.items():
        assert 200 - np.trace(found["reclassification"][ours]) == reference("pima").expected[kind][theirs]


@pytest.mark.usefixtures("no_plots")
def test_columns_are_ranked_on_held_out_rows_and_few_of_a_wide_table_are_tried():
    table = frame(120, 70, 2, spread=0).assign(x9=lambda t: t.x9 + 3 * t.label)
    found = report(table, *LDA, "--shrinkage", 0.5)[1]["cross_validation"]["importance"]
    best, *others = found
    assert (best, len(found)) == ("x9", 30)
    assert found["x9"] > 5 * max(found[name] for name in others)


@pytest.mark.usefixtures("no_plots")
def test_a_selection_from_pure_noise_is_reported_as_chance():
    table = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(60, 400)))
        .add_prefix("x")
        .assign(label=[0, 1] * 30)
    )
    text, found = report(table, *LDA, "--select", "stepwise")
    assert np.trace(found["reclassification"]["resubstitution"]) == 60
    assert np.trace(found["reclassification"]["leave_one_out"]) < 40
    assert found["cross_validation"]["evaluation"]["error_rate"] > 1 / 3
    assert np.median(list(found["cross_validation"]["times_chosen"].values())) == 1
    assert set(found["canonical"]["features"]) == set(found["stepwise"]["selected"])
    assert len(found["univariate"]["q"]) == 400
    assert "Steps of the selection" in text
    assert found["cross_validation"]["most_doubtful"][0]["label_interval"] is None


@pytest.mark.usefixtures("no_plots")
def test_a_class_that_cannot_be_held_out_does_not_lead_the_report():
    text, _ = report(frame(60).assign(label=["a"] * 52 + ["b"] * 7 + ["c"]), *LDA)
    assert "of rows are “b”" in text


@pytest.mark.usefixtures("no_plots")
def test_the_figures_for_one_row_and_the_cutting_score_are_the_models():
    table = frame(10, 2, 2)
    X, y = table[["x0", "x1"]].to_numpy(), table.label.to_numpy()
    text, found = report(table, *LDA, "--priors", "equal")
    worst = found["cross_validation"]["most_doubtful"][0]
    i = int(worst["place"].removeprefix("line ")) - 2
    lda = dn.LinearDiscriminantAnalysis(priors="equal").fit(np.delete(X, i, 0), np.delete(y, i))
    assert_close(worst["label_squared_distance"], lda.squared_distances(X[[i]])[0, y[i]])
    assert_close(worst["label_typicality"], lda.typicality(X[[i]], per_class=True)[0, y[i]])
    assert_close(worst["label_interval"], [end[0, y[i]] for end in lda.posterior_interval(X[[i]])], 0.05)
    assert_close(found["fisher"]["cut"]["score"], np.mean(found["fisher"]["cut"]["centroids"]))
    assert "The cutting score is" in text


def test_control_characters_do_not_reach_the_page_or_the_json():
    odd = "\x1b[2J\x07\x9b\u202e"
    table = frame(30, 2, 2).rename(columns={"x0": f"a{odd}b"}).assign(name=f"n{odd}m")
    text, _ = report(table.replace({"label": {0: f"c{odd}d", 1: "e"}}), *LDA, "--id", "name")
    images = [base64.b64decode(code).decode() for code in re.findall('base64,(.*?)"', text)]
    for output in (text, Path("out.json").read_text(encoding="utf-8"), *images):
        assert not set(output) & set("\x1b\x07\x9b\u202e")
    assert r"n\x1b[2J" in text


def test_refusals_of_the_report_from_python():
    table = frame().assign(site="a")
    for options, message in [
        ({"estimator": dn.LinearDiscriminantAnalysis()}, "AutoDiscriminant"),
        ({"estimator": "lda"}, "use cross_validate"),
        ({"ids": [1, 2]}, "ids has shape"),
        ({"json": "out.html"}, "its own name"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            dn.report(table.drop(columns="label"), table.label, "out.html", **options)
    assert not list(Path().iterdir())


def test_extra_rows_of_rare_classes_do_not_move_the_figures_of_a_report(folder, monkeypatch):
    monkeypatch.setattr(validation, "_MOST_ROWS", 6_000)
    rng = np.random.default_rng(0)
    y = rng.choice(3, 80_000, p=[0.98, 0.015, 0.005])
    X = rng.normal(size=(len(y), 2)) + np.array([[0, 0], [2, 0], [2, 0.5]])[y]
    dn.report(X, y, "page.html", estimator=dn.LinearDiscriminantAnalysis(), json="page.json")
    whole = dn.evaluate(dn.LinearDiscriminantAnalysis().fit(X, y).predict_proba(X), y)
    found = json.loads((folder / "page.json").read_text())
    low, high = np.transpose(found["cross_validation"]["evaluation"]["auc_interval"])
    assert ((low < whole.auc) & (whole.auc < high)).all()
    shown = re.findall(
        r"(?:Resubstitution|Leave-one-out)[^<%]*?([0-9.]+)%", (folder / "page.html").read_text()
    )
    assert_close([float(share) / 100 for share in shown], [1 - whole.error_rate] * 2, 0.003)


@pytest.mark.usefixtures("no_plots")
def test_an_automatic_models_report_leads_with_the_columns_that_matter():
    text, _ = report(frame(40, 2, 2), "--no-flexible")
    headings = re.findall("<h2>(.*?)</h2>", text)
    assert headings[3:5] == ["The columns that matter", "Cross-validated performance"]
    assert headings[-1] == "Classical statistics"
    assert "single rows on purpose" in text


@pytest.mark.usefixtures("no_plots")
def test_a_robust_fits_outliers_are_listed(monkeypatch):
    monkeypatch.setattr(tables, "MAX_BATCH_ROWS", 32)
    table = frame(80, 2, 2).astype({"label": "Int64"})
    table.loc[0, "label"] = None
    table.loc[[10, 70], "x0"] = 40, 90
    text, found = report(table, *LDA, "--robust")
    used = table.dropna()
    fitted = dn.LinearDiscriminantAnalysis(robust=True).fit(used[["x0", "x1"]], used.label.astype(int))
    places = [row["place"] for row in found["outliers"]["farthest"]]
    assert places[:2] == ["line 72", "line 12"]
    assert set(places) == {f"line {i + 2}" for i in used.index[fitted.outliers_]}
    assert f"Outliers of the robust fit: {len(places)}" in text
    assert "79 rows" in text
    assert_close(found["cross_validation"]["evaluation"]["class_shares"][1], used.label.mean())


def test_a_report_from_python_counts_incomplete_rows_in_the_priors():
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b"], 100)
    X = pd.DataFrame(rng.normal(size=(200, 2)) + (y == "a")[:, None], columns=["u", "v"])
    X.loc[:59, "u"] = np.nan
    dn.report(X, y, "r.html", estimator=dn.LinearDiscriminantAnalysis(), json="r.json")
    found = json.loads(Path("r.json").read_text())
    assert_close(found["model"]["priors"], [0.5, 0.5])
    assert_close(found["correlations"], dn.statistics(X, y).correlations)
