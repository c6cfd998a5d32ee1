"""Made-up files in the shapes that people have."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assert_close, blobs

import discrimen as dn

LDA = dn.LinearDiscriminantAnalysis


@pytest.fixture(autouse=True)
def _tables(folder):
    shutil.copytree(ROOT / "tests/fixtures/tables", folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("name", "target", "high", "low"),
    [("lod-category", "kiln", "B", "A"), ("lod-remedy", "source", "mine", "clean")],
)
def test_results_below_a_limit_are_refused_until_the_flag_says_how(run, refusal, name, target, high, low):
    fit = f"fit {name}.csv --target {target} -o model"
    error = refusal(fit)
    assert "--below-limit half" in error
    assert "--missing" not in error
    with pytest.raises(dn.InputError, match="below a detection limit"):
        dn.AutoDiscriminant().fit((frame := pd.read_csv(f"{name}.csv")).drop(columns=target), frame[target])

    run(f"{fit} --below-limit half")
    table = run(f"predict model {name}-new.csv").table
    assert table.predicted.tolist() == [high, low]
    assert table[f"p_{high}"][0] > 0.9
    assert_close(dn.load("model").predict_proba(pd.read_csv(f"{name}-new.csv")), table.filter(like="p_"))
    run(f"evaluate model {name}.csv --target {target}")


def test_marks_stand_for_half_the_limit_or_half_the_least_in_training(run, write, folder, any_batches):
    X, y = blobs()
    X = np.abs(X) + 1
    X[110, 0] = 0.8
    cells, meant = X.astype(object), X.copy()
    cells[:5, 0], meant[:5, 0] = ["ND", "n/d", "< LOD", "<0.1", "≤ 3"], [0.4, 0.4, 0.4, 0.05, 1.5]
    write(cells, y)
    run("fit train.csv --target y -o model --model lda --below-limit half --missing 3")
    (folder / "new.csv").write_text("a;b;c;d\nnd;bdl;<0,5;2\n0,2;1;1;1\n")
    expected = LDA().fit(meant, y).predict_proba([[0.4, X[:, 1].min() / 2, 0.25, 2], [0.2, 1, 1, 1]])
    assert_close(run("predict model new.csv").table.filter(like="p_"), expected)


def test_a_bare_mark_needs_a_value_from_training(run, refusal, write, folder):
    write(*blobs())
    (folder / "new.csv").write_text("a,b,c,d\n<1,1,1,1\n1,ND,1,1\n")
    run("fit train.csv --target y -o model --model lda")
    assert "line 2, column 'a': '<1' is a result below" in refusal("predict model new.csv")
    assert "line 3, column 'b': 'ND' names no limit" in refusal("predict model new.csv --below-limit half")
    run("fit train.csv --target y -o model --model lda --below-limit half")
    assert "negative values" in refusal("predict model new.csv")


def test_categories_that_resemble_marks_stay_categories(run, write):
    X, y = blobs()
    frame = write(X, y, state=["ND", "ND", "SD"] * 40, income=["<=50K", ">50K"] * 60)
    run("fit train.csv --target y -o model")
    fitted = dn.AutoDiscriminant().fit(frame.drop(columns="y"), y)
    assert_close(dn.load("model").predict_proba(frame), fitted.predict_proba(frame), 1e-6)


def test_a_file_without_a_header(run, refusal):
    assert "--header-line 0" in refusal("fit headerless.csv --target oak -o model")
    run("fit headerless.csv --target 'column 4' --header-line 0 --model lda -o model")
    frame = pd.read_csv("headerless.csv", header=None)
    expected = LDA().fit(frame[[0, 1, 2]], frame[3]).predict_proba(frame[[0, 1, 2]])
    assert_close(run("predict model headerless.csv --header-line 0").table.filter(like="p_"), expected)


@pytest.mark.parametrize(
    ("header", "row", "target", "is_header"),
    [
        ("5,3,1", "{k},{k}{k},{y}", "1", False),
        ("red,big,1", "red,big,{y}", "1", False),
        ("0,1,2", "{k},{k}{k},{y}", "2", True),
        ("links,words,1", "{k},{k}{k},{y}", "1", True),
        ("400,402,class", "{k},{k}{k},{y}", "class", True),
    ],
)
def test_a_header_is_doubted_only_if_it_is_like_the_rows(run, folder, header, row, target, is_header):
    rows = (row.format(k=k % 7, y=k % 3) for k in range(30))
    (folder / "train.csv").write_text("\n".join([header, *rows]))
    outcome = run(f"fit train.csv --target {target} -o model", status=0 if is_header else 1)
    assert ("--header-line 0" in outcome.err) != is_header


@pytest.mark.parametrize(
    ("name", "target", "features"),
    [("whitespace.txt", "kind", ("len", "wid")), ("rownames.csv", "paid", ("age", "income"))],
)
def test_what_r_writes(run, name, target, features):
    assert "from 12 rows" in run(f"fit {name} --target {target} -o model").err
    assert dn.load("model").features == features


@pytest.mark.parametrize(
    ("name", "target", "rows"), [("transposed.tsv", "group", 8), ("transposed-labels.csv", "diet", 6)]
)
def test_samples_in_columns(run, refusal, name, target, rows):
    fit = f"fit {name} --target {target} -o model"
    assert "--transpose" in refusal(fit)
    assert f"from {rows} rows" in run(f"{fit} --transpose").err
    samples = pd.read_csv(name, sep="\t" if name.endswith("tsv") else ",", header=None, index_col=0).T
    measurements = samples.filter(regex="gene|lipid").astype(float)
    run(f"{fit} --transpose --model lda --diagonal --features {','.join(measurements)}")
    expected = dn.LinearDiscriminantAnalysis(diagonal=True).fit(measurements, samples[target])
    assert_close(dn.load("model").weights, expected.model_.weights)


def test_the_column_whose_gaps_remove_classes_is_named(run, refusal):
    fit = "fit oneclass.csv --target source -o model --model lda"
    error = refusal(fit)
    assert "Every row of 'Q', 'R' has a missing value, most often in 'height'" in error
    assert "--ignore height" in error
    assert "3 classes" in run(f"{fit} --ignore height").err


def test_a_stored_index_is_a_feature_only_if_named(run, write):
    frame = write(*blobs()).set_axis(pd.Index(np.arange(120) % 7, name="site"))
    frame.to_parquet("train.parquet")
    for flags, features in [("", "abcd"), ("--features a,site", ["a", "site"]), ("--categorical site", None)]:
        run(f"fit train.parquet --target y -o model {flags}")
        assert dn.load("model").features == tuple(features or [*"abcd", "site"])
        assert run("predict model train.parquet --keep site").table.site.tolist() == frame.index.tolist()


def test_patterns_are_expanded_in_the_names_of_tables(run, refusal, write):
    write(*blobs(), "part1.csv")
    write(*blobs(), "part2.csv")
    assert "from 240 rows" in run("fit part?.csv --target y -o model --model lda").err
    assert "would overwrite" in refusal("fit part*.csv --target y -o part2.csv")
