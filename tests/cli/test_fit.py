import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs, reference, reference_folder

import discrimen as dn
from discrimen.table.files import open_table
from discrimen.table.layout import Roles
from discrimen.table.training import Training

LDA, QDA = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis
FIT = "fit train.csv --target y -o model"
PENGUINS = "fit penguins.csv --target species -o model"


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("", dn.AutoDiscriminant()),
        ("--priors 2=0.5,0=0.2,1=0.3", dn.AutoDiscriminant(priors=[0.2, 0.3, 0.5])),
        ("--model lda", LDA()),
        ("--model lda --shrinkage 0.3 --priors 0=.2,1=.3,2=.5", LDA(shrinkage=0.3, priors=[0.2, 0.3, 0.5])),
        ("--model lda --shrinkage auto", LDA(shrinkage="auto")),
        ("--model lda --rank 1 --ddof 1", LDA(rank=1, ddof=1)),
        ("--model lda --predictive", LDA(predictive=True)),
        ("--model qda", QDA()),
        ("--model qda --reg-param 0.2", QDA(reg_param=0.2)),
        ("--model qda --pooling 0.4 --shrinkage 0.1", QDA(pooling=0.4, shrinkage=0.1)),
        ("--model qda --diagonal", QDA(diagonal=True)),
    ],
)
def test_flags_give_the_estimators_model(run, write, any_batches, flags, estimator):
    X, y = blobs()
    write(X, y)
    run(f"{FIT} {flags}")
    assert_close(dn.load("model").predict_proba(X), estimator.fit(X, y).predict_proba(X), 1e-7)


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_results_are_those_of_r(run, kind):
    folder, expected = reference_folder("penguins"), reference("penguins").expected
    # R's priors are the shares of the complete rows.
    pd.read_csv(folder / "train.csv").drop(columns=["island", "sex", "year"]).dropna().to_csv(
        "t.csv", index=False
    )
    run(f"fit t.csv --target class -o m --model {kind} --ddof 1")
    table = run(f"predict m {folder}/test.csv").table
    assert_close(table.filter(like="p_").iloc[expected["test_rows"]], expected[kind]["moment"])


def test_gaps_and_categories_are_learned_as_from_a_data_frame(any_batches, model, penguins):
    X = penguins.drop(columns="species")
    assert_close(
        model.predict_proba(X), dn.AutoDiscriminant().fit(X, penguins.species).predict_proba(X), 1e-6
    )


def test_choosing_columns(run, write):
    run(f"{PENGUINS} --features 'Year, island' --features body_mass_g --categorical year")
    assert dn.load("model").features == ("body_mass_g", "year", "island")
    write(*blobs(), **{"mass, g": np.arange(120) % 7})
    for flag in ("--ignore 'mass, g' --ignore a", """--ignore 'a,"mass, g"'"""):
        run(f"{FIT} {flag}")
        assert dn.load("model").features == ("b", "c", "d")


def test_weights_are_frequencies(run, refusal, write, any_batches):
    X, y = blobs()
    weights = np.arange(len(y)) % 4
    write(X, y, n=weights)
    run(f"{FIT} --model qda --weight n")
    copies = QDA().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_close(dn.load("model").predict_proba(X), copies.predict_proba(X))
    write(X, y, n=np.where(np.arange(len(y)) == 70, np.nan, 1))
    assert "train.csv, line 72, column 'n'" in refusal(f"{FIT} --weight n")


def test_several_files_are_one_table(run, write):
    X, y = blobs()
    write(X[:40], y[:40])
    write(X[40:], y[40:], "more.parquet")
    run(f"{FIT} more.parquet --model lda")
    assert_close(dn.load("model").predict_proba(X), LDA().fit(X, y).predict_proba(X))


def test_reading_flags(run, folder):
    X, y = blobs()
    frame = pd.DataFrame(X).add_prefix("é").assign(y=y)
    text = frame.to_csv(sep="~", decimal=",", index=False) + "1~2~3~-999~0\n"
    (folder / "train.csv").write_text(f"a~b~c~d~e\n{text}", "cp1252")
    run(f"{FIT} --model lda --encoding cp1252 --delimiter '~' --decimal , --header-line 2 --missing -999")
    priors = np.bincount([*y, 0]) / (len(y) + 1)
    assert_close(dn.load("model").predict_proba(frame), LDA(priors=priors).fit(X, y).predict_proba(X))


def test_incomplete_rows_count_in_the_priors(run, write, any_batches):
    X, y = blobs()
    X[(y == 0) & (np.arange(len(y)) % 4 > 0), 0] = np.nan
    weights = 1 + np.arange(len(y)) % 5
    write(X, y, n=weights)
    run(f"{FIT} --model lda --weight n")
    assert_close(dn.load("model").priors, np.bincount(y, weights) / weights.sum())
    write(X[y > 0], y[y > 0], "more.csv")
    run("update model more.csv --target y -o model")
    totals = np.bincount(y, weights) + np.bincount(y[y > 0])
    assert_close(dn.load("model").priors, totals / totals.sum())
    run(f"{FIT} --model lda --weight n --priors 0=0.5,1=0.25,2=0.25")
    assert_close(dn.load("model").priors, [0.5, 0.25, 0.25])


@pytest.mark.parametrize("stray", ["NA", "GOOD"])
def test_a_doubtful_label_waits_until_a_flag_says_what_it_is(run, refusal, write, any_batches, stray):
    X, _ = blobs()
    write(X, ["good", "bad"] * 59 + ["bad", stray])
    error = refusal(f"{FIT} --model lda")
    for remedy, n_classes in ((f"--missing {stray}", 2), ("--categorical y", 3)):
        assert remedy in error
        assert f"{n_classes} classes" in run(f"{FIT} --model lda {remedy}").err


def test_rows_left_out_are_counted_once(run, write, any_batches):
    X, y = blobs(200)
    X[[3, 160, 170], 1] = np.nan
    labels = np.array(list("abc"), object)[y]
    labels[50:101], labels[170] = None, "rare"
    write(X, labels)
    messages = run(f"{FIT} --model lda --shrinkage auto").err
    for note in (
        "Left out 51 rows with no label.",
        "Left out 3 rows with missing values in 'b'. By class: 1 of 'a', 1 of 'c', 1 of 'rare'.",
    ):
        assert note in messages
        assert note in dn.load("model").describe()
    assert "Every row of 'rare' has a missing value" in messages
    assert "from 149 rows" in run(FIT).err


@pytest.mark.parametrize(
    ("last", "classes"),
    [("-1", [-1, 2, 10]), ("x", ["10", "2", "x"]), ("02", ["02", "10", "2"]), ("0.5", ["0.5", "10", "2"])],
)
def test_labels_are_integers_only_if_all_are(run, write, any_batches, last, classes):
    X, _ = blobs()
    y = np.array(["2", "10"] * 55 + [last] * 10)
    write(X, y)
    run(f"{FIT} --model lda")
    model = dn.load("model")
    assert model.classes_.tolist() == classes
    assert_close(model.predict_proba(X), LDA().fit(X, y.astype(type(classes[0]))).predict_proba(X))


@pytest.mark.parametrize("target", ["bill_length_mm", "body_mass_g", "flipper_length_mm", "tag"])
def test_a_measurement_or_identifier_is_no_target(refusal, penguins, target):
    penguins.assign(tag=[f"N{i}" for i in penguins.index]).to_csv("train.csv", index=False)
    assert "measurement" in refusal(f"fit train.csv --target {target} -o model")


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        ([0.5, 1.0, 1.5], ""),
        (range(1000), ""),
        (range(10_000, 90_000, 80), ""),
        (np.arange(30) / 4, "--categorical y"),
    ],
)
def test_numbers_can_be_classes(run, write, labels, flags):
    write(blobs(3000)[0], np.resize(labels, 3000))
    run(f"{FIT} --model lda {flags}")
    assert len(dn.load("model").classes_) == len(labels)


def test_many_classes_in_short_batches_are_no_identifier(run, write, small_batches):
    write(blobs(300)[0], np.arange(300) % 60)
    assert "60 classes" in run(f"{FIT} --model lda").err


def test_doubtful_labels_levels_and_identifiers_get_a_warning(run, write):
    X, y = blobs()
    write(X, np.array(["cat", "Cat", "None"])[y], sex=["m", "M", "f"] * 40, id=range(120))
    messages = run(FIT).err
    for part in ("'Cat' and 'cat'", "values of 'sex'"):
        assert messages.count(part) == 1
    assert "'id' counts the rows" not in messages
    assert run(f"{FIT} --model lda --ignore sex").err.count("'id' counts the rows") == 1


def test_classes_of_one_row_are_fitted_if_declared(run, refusal, write, any_batches):
    write(blobs(75)[0], [f"k{k % 60}" for k in range(75)])
    assert "pass --categorical y" in refusal(f"{FIT} --model lda")
    assert "60 classes" in run(f"{FIT} --model lda --categorical y").err


class Seen(list):
    """Each row's position, first number and group."""

    @classmethod
    def of(cls, rows):
        groups = rows.groups.levels[rows.groups.codes]
        return cls(zip(rows.start + np.arange(len(rows)), rows.numbers[:, 0], groups, strict=True))

    def merge(self, other):
        return Seen(self + other)


@pytest.mark.parametrize("complete_only", [False, True])
def test_rows_keep_their_groups_and_are_numbered_without_those_left_out(write, any_batches, complete_only):
    X, y = blobs()
    X[[3, 70], 1] = np.nan
    frame = write(X, np.where(np.arange(120) % 40 == 5, None, y), who=[f"p{k // 7}" for k in range(120)])
    kept = frame.dropna(subset=None if complete_only else "y")
    with open_table("train.csv") as table:
        training = Training(table, Roles("y", groups="who"), complete_only=complete_only)
        assert training.source.summarise(Seen.of) == list(
            zip(range(len(kept)), kept.a, kept.who, strict=True)
        )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--ddof 0",
            "--ddof does not apply to --model auto. Leave it out, or pass --model lda or --model qda.",
        ),
        ("--model lda --pooling 0", "pass --model qda"),
        ("--model lda --reg-param 0.1", "--reg-param does not apply"),
        ("--model qda --rank 1", "pass --model lda"),
        ("--model qda --reg-param 2", "--reg-param is 2.0. It must be a number from 0 to 1."),
        ("--model lda --shrinkage lots", "--shrinkage is 'lots'. It must be a number from 0 to 1, or auto."),
        ("--model lda --predictive --diagonal", "--predictive cannot be combined with --diagonal"),
        ("--model lda --diagonal --shrinkage auto", "--diagonal cannot be combined with --shrinkage auto"),
        ("--model lda --ignore island,sex --rank 3", "--rank is 3"),
        ("--model lda", "Pass --ignore island,sex"),
        ("--ignore yeer", "Did you mean 'year'?"),
        ("--features year --ignore year", "left to learn from"),
        ("--features species,year", "share a column"),
        ("--priors Adelie=1", "nothing for 'Chinstrap', 'Gentoo'"),
        ("--priors Adelie=0,5,Gentoo=0,5", "decimal points"),
        ("--priors Adelie=0.5,Adelie=0.5", "twice"),
        ("--scheduler tcp://127.0.0.1:0", "only Parquet"),
        ("-o penguins.csv", "would overwrite"),
        ("-o nowhere/model", "folder that exists"),
        ("absent.csv", "absent.csv: No such file"),
    ],
)
def test_mistakes_name_a_remedy_and_spare_the_old_model(refusal, folder, flags, message):
    (folder / "model").write_text("old")
    assert message in refusal(f"{PENGUINS} {flags}")
    assert (folder / "model").read_text() == "old"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,y\n", "no rows"),
        ("a,y\n1,\n2,\n", "2 rows with no label"),
        ("a,b,y\n1,,u\n2,,v\n", "missing values in 'b'"),
        ("a,y\n1,u\n2,u\n", "only one class"),
    ],
)
def test_tables_with_too_little(refusal, folder, text, message):
    (folder / "train.csv").write_text(text)
    assert message in refusal(f"{FIT} --model lda")


def test_the_remedies_for_a_singular_covariance_work(run, refusal, write):
    X, y = blobs()
    X[y == 0, 0] = 1
    write(X, np.array(["AutoDiscriminant", "b", "c"])[y])
    error = refusal(f"{FIT} --model qda")
    assert "class 'AutoDiscriminant'" in error
    assert "--pooling 0.5, or use --model auto" in error
    run(f"{FIT} --model qda --pooling 0.5")

    write(X, y, leak=y)
    assert "use --shrinkage 0.1 or --model auto" in run(f"{FIT} --model lda").err
    assert "Warning" not in run(f"{FIT} --model lda --shrinkage 0.1").err


def test_a_very_wide_table(run):
    X, y = np.random.default_rng(0).normal(size=(8, 10_001)).round(3), np.arange(8) % 2
    pd.DataFrame(X).assign(y=y).to_csv("train.csv", index=False)
    run(f"{FIT} --model lda --diagonal")
    assert_close(dn.load("model").weights, LDA(diagonal=True).fit(X, y).model_.weights, 1e-6)


def test_batches_do_not_change_the_automatic_model_when_rows_are_left_out(run, monkeypatch):
    X, y = blobs(3_000)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(label=pd.Series(y, dtype=str).mask(frame.index == 3)).to_csv("rows.csv", index=False)
    run("fit rows.csv --target label -o whole.model")
    monkeypatch.setattr("discrimen.table.files.MAX_BATCH_ROWS", 700)
    run("fit rows.csv --target label -o streamed.model")
    assert_close(dn.load("streamed.model").predict_proba(frame), dn.load("whole.model").predict_proba(frame))


@pytest.mark.parametrize("name", ["train.csv", "train.parquet"])
@pytest.mark.parametrize("code", ["-999", "-999.0"])
def test_a_code_for_gaps_matches_a_category_however_it_is_spelled(run, write, name, code):
    X, y = blobs()
    write(X, y, name, code=np.resize([1.0, 2.0, -999.0, 1.0], len(y)))
    run(f"fit {name} --target y --categorical code --missing={code} -o model")
    assert dn.load("model")._classifier.features.levels[0].tolist() == ["1", "2"]


@pytest.mark.parametrize("flags", ["--time when", "--in-time-order"])
def test_time_reaches_the_fit_as_in_python(run, refusal, any_batches, flags):
    X, y = blobs(200)
    days = np.random.default_rng(0).permutation(200) if "when" in flags else np.arange(200)
    frame = pd.DataFrame(X).add_prefix("x")
    table = frame.assign(y=y, when=np.datetime64("2020-01-01") + days)
    table.to_csv("train.csv", index=False)
    run(f"{FIT} {flags} --ignore when")
    timed, plain = (dn.AutoDiscriminant().fit(frame, y, time=t).predict_proba(frame) for t in (days, None))
    assert_close(dn.load("model").predict_proba(frame), timed, 1e-6)
    assert abs(timed - plain).max() > 1e-3
    table.assign(when=table["when"].mask(table.index == 120)).to_csv("train.csv", index=False)
    assert "line 122, column 'when': the time is missing" in refusal(f"{FIT} --time when")


def test_months_as_the_time_are_refused_with_a_remedy_that_works(run, refusal):
    X, y = blobs(120)
    frame, months = (
        pd.DataFrame(X).add_prefix("x"),
        pd.period_range("2023-01", "2023-12", freq="M").repeat(10),
    )
    frame.assign(y=y, when=months).to_csv("train.csv", index=False)
    assert "add a day, as in 2023-01-01" in refusal(f"{FIT} --time when --ignore when")
    with pytest.raises(dn.InputError, match="add a day, as in 2023-01-01"):
        dn.AutoDiscriminant().fit(frame, y, time=months)

    frame.assign(y=y, when=months.astype(str) + "-01").to_csv("train.csv", index=False)
    run(f"{FIT} --time when --ignore when")
    numbered = dn.AutoDiscriminant().fit(frame, y, time=months.month)
    assert_close(dn.load("model").predict_proba(frame), numbered.predict_proba(frame), 1e-6)
