"""Columns as people keep them give the model of their clean numbers, from a file and from a frame."""

import datetime
import json
import struct
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from support import assert_close

import discrimen as dn

RNG = np.random.default_rng(0)
N = 160
SIGNAL = RNG.normal(size=N)
Y = np.where(SIGNAL + 0.3 * RNG.normal(size=N) > 0, "a", "b")
BASE = pd.DataFrame({"noise": RNG.normal(size=N).round(2), "y": Y})
DAYS = pd.Series(pd.Timestamp("2020-06-01") + pd.to_timedelta((400 * SIGNAL).round(), "D"))
SPANS = pd.Series(pd.to_timedelta((200_000 + 50_000 * SIGNAL).round(), "s"))
AMOUNTS = pd.Series((2_000 + 600 * SIGNAL).round(2))


@pytest.fixture
def fitted(run):
    """Fit a table by the command, and give its probabilities for the same table."""

    def fitted(column=None, name="t.csv", flags=""):
        if column is not None:
            table = BASE.assign(x=column)
            write = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
            write[Path(name).suffix](name, index=False)
        fitted.messages = run(f"fit {name} --target y -o m {flags}").err
        return run(f"predict m {name}").table.filter(like="p_").to_numpy()

    return fitted


def in_python(X):
    return dn.AutoDiscriminant().fit(X, Y).predict_proba(X)


def assert_frames_agree(probabilities, name="t.csv"):
    """pandas' frame of the file gives them too, under the command's model and under its own."""
    frame = pd.read_csv(name, keep_default_na=False, na_values=[""])
    assert_close(dn.load("m").predict_proba(frame), probabilities, 1e-12)
    with warnings.catch_warnings(action="ignore"):
        assert_close(in_python(frame.drop(columns="y")), probabilities, 1e-12)


def accuracy(probabilities):
    return np.mean((probabilities[:, 0] > 0.5) == (Y == "a"))


@pytest.fixture(scope="module")
def by_dates():
    probabilities = in_python(BASE[["noise"]].assign(x=DAYS))
    assert accuracy(probabilities) > 0.85
    return probabilities


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d 02:00+02:00", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y"),
        *("%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%m/%d/%y 12:00 AM"),
    ],
)
def test_every_spelling_of_a_date_gives_one_model(fitted, by_dates, form):
    assert_close(fitted(DAYS.dt.strftime(form)), by_dates, 1e-12)
    assert_frames_agree(by_dates)


def test_every_type_of_date_gives_that_model(fitted, by_dates):
    frame = BASE[["noise"]].assign(x=DAYS)
    for X in (
        frame.assign(x=DAYS.dt.date),
        frame.assign(x=DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        pl.from_pandas(frame).with_columns(pl.col("x").cast(pl.Date)),
        pa.RecordBatch.from_pandas(frame),
    ):
        assert_close(in_python(X), by_dates, 1e-12)
    pyreadstat.write_sav(BASE.assign(x=DAYS), "t.sav")
    pyreadstat.write_dta(BASE.assign(x=DAYS.dt.date), "t.dta")
    for column, name in ((DAYS, "t.parquet"), (DAYS, "t.xlsx"), (None, "t.sav"), (None, "t.dta")):
        assert_close(fitted(column, name), by_dates, 1e-12)
    row = {"noise": frame.noise[0], "x": DAYS[0].date()}
    assert_close(dn.load("m").predict_proba(row), by_dates[:1], 1e-12)


def test_the_order_of_day_and_month_is_remembered(fitted, run, refusal):
    fitted(DAYS.dt.strftime("%d/%m/%Y"))
    assert "Dates (day-first): 'x'" in run("show m").out
    Path("new.csv").write_text("noise,x\n0,01/12/2020\n0,2020-12-01\n0,2020-01-12\n")
    first, second, third = run("predict m new.csv").table.p_a
    assert first == second != third
    Path("new.csv").write_text("noise,x\n0,12/31/2020\n")
    assert "line 2, column 'x': '12/31/2020' is not day-first" in refusal("predict m new.csv")
    run("predict m new.csv --date-order month-first")


def test_dates_that_fit_both_orders_wait_for_the_option(fitted, refusal):
    firsts = DAYS.dt.to_period("M").dt.to_timestamp()
    expected = fitted(firsts)
    table = BASE.assign(x=firsts.dt.strftime("%d/%m/%Y"))
    table.to_csv("t.csv", index=False)
    assert all(
        words in refusal("fit t.csv --target y -o m") for words in ("Column 'x'", "--date-order day-first")
    )
    X = table.drop(columns="y")
    with pytest.raises(dn.InputError, match=r"Column 'x'.*date_order='day-first'"):
        in_python(X)
    assert_close(dn.AutoDiscriminant(date_order="day-first").fit(X, Y).predict_proba(X), expected, 1e-12)
    assert_close(fitted(flags="--date-order day-first"), expected, 1e-12)


def test_later_dates_are_a_surprise_only_without_time(fitted, run):
    Path("new.csv").write_text("noise,x\n0,2061-05-04\n")
    fitted(DAYS)
    assert "the first 2061-05-04 in new.csv, line 2" in run("predict m new.csv").err
    fitted(DAYS, flags="--time x")
    assert not run("predict m new.csv").err


@pytest.mark.parametrize("model", ["auto", "scorecard"])
def test_with_time_a_row_is_no_less_typical_for_being_later(fitted, model):
    fitted(DAYS, flags=f"--time x --model {model}")
    typicality = dn.load("m").typicality
    later = typicality(BASE.assign(x=DAYS + pd.Timedelta(days=9_000)))
    assert_close(later, typicality(BASE.assign(x=DAYS)), 1e-12)
    assert np.median(later) > 0.3
    assert typicality(BASE.assign(x=DAYS, noise=9)).max() < 0.01


def test_a_number_is_no_date_from_any_source(fitted, run, refusal):
    fitted(DAYS)
    model, serials, blanks = dn.load("m"), BASE.assign(x=44_286), BASE.assign(x=np.nan)
    for X in (serials, serials.astype(object), {"noise": 0, "x": 44_286.0}):
        with pytest.raises(dn.InputError, match="'x': '44286' is not a date"):
            model.predict(X)
    serials.to_parquet("serials.parquet")
    assert "'44286' is not a date" in refusal("predict m serials.parquet")
    blanks.to_parquet("blanks.parquet")
    without = run("predict m blanks.parquet").table.filter(like="p_")
    assert_close(model.predict_proba(blanks[:5]), without[:5], 1e-12)
    assert_close(model.predict_proba({"noise": BASE.noise[0], "x": np.nan}), without[:1], 1e-12)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_date_that_stands_for_none_is_named_and_can_be_called_missing(fitted, name):
    is_open = np.arange(N) % 20 == 0
    expected, days = fitted(DAYS.mask(is_open)), DAYS.dt.as_unit("s").mask(is_open, "9999-12-31")
    fitted(days, name)
    assert "--missing 9999-12-31 makes it plain" in fitted.messages
    assert_close(fitted(days, name, "--missing 9999-12-31"), expected, 1e-12)
    assert "9999" not in fitted.messages
    with warnings.catch_warnings(action="error"):
        assert_close(dn.load("m").predict_proba(BASE.assign(x=days)), expected, 1e-12)


def test_durations_and_amounts_are_not_taken_for_identifiers(fitted):
    distinct = pd.Series(SIGNAL.argsort().argsort())
    for column in (pd.to_timedelta(distinct, "s"), distinct.map("${}".format)):
        assert accuracy(fitted(column)) > 0.85
        assert "whole numbers" not in fitted.messages


def test_tables_and_plots_show_dates_as_dates():
    X, first = BASE[["noise"]].assign(x=DAYS), DAYS[Y == "a"]
    assert f"{first.mean():%Y-%m-%d} ({first.std().days}" in str(dn.statistics(X, Y))
    axis = dn.plot_regions(dn.Scorecard().fit(X, Y), X, Y).yaxis
    named = pd.to_datetime([label.get_text() for label in axis.get_ticklabels()])
    assert len(named) > 1
    assert named.tolist() == pd.to_datetime(axis.get_ticklocs(), unit="s").tolist()


def test_lda_refuses_a_date_by_name(fitted, refusal):
    fitted(DAYS, flags="--model lda --ignore x")
    assert "the dates in 'x'. Pass --ignore x" in refusal("fit t.csv --target y -o m --model lda")
    with pytest.raises(dn.InputError, match="the dates in 'x'"):
        dn.QuadraticDiscriminantAnalysis().fit(BASE[["noise"]].assign(x=DAYS), Y)


def test_durations_are_seconds(fitted):
    seconds = SPANS.dt.total_seconds()
    expected = fitted(seconds + 0.0, flags="--model lda")
    book = openpyxl.Workbook()
    for row in [("noise", "y", "x"), *zip(BASE.noise, Y, SPANS.dt.to_pytimedelta(), strict=True)]:
        book.active.append(row)
    book.save("t.xlsx")
    for name in ("TIME", "DTIME"):
        pyreadstat.write_sav(BASE.assign(x=seconds), f"{name}.sav", variable_format={"x": f"{name}12"})
    clocks = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds.astype(int)]
    tables = [(clocks, "t.csv"), (SPANS, "t.csv"), (SPANS, "t.parquet")]
    for column, name in tables + [(None, name) for name in ("t.xlsx", "TIME.sav", "DTIME.sav")]:
        assert_close(fitted(column, name, "--model lda"), expected, 1e-9)
    assert_close(dn.load("m").predict_proba(BASE.assign(x=SPANS)), expected, 1e-9)


@pytest.mark.parametrize(
    ("spell", "scale"),
    [
        ("${:,.2f} ".format, 1),
        (lambda amount: f"{amount:.2f} €".replace(".", ","), 1),
        (lambda amount: f"(£{amount:.2f})", -1),
        ("{}%".format, 0.01),
        (lambda amount: f"{100 * amount:,.0f}", 100),  # The other column's fractions settle the comma.
    ],
)
def test_amounts_are_numbers(fitted, spell, scale):
    expected = fitted(AMOUNTS * scale + 0.0, flags="--model lda")
    assert_close(fitted(AMOUNTS.map(spell), flags="--model lda"), expected, 1e-9)
    assert_close(dn.load("m").predict_proba(BASE.assign(x=AMOUNTS * scale)), expected, 1e-9)
    assert_frames_agree(fitted())


def test_a_loss_reads_an_amount_as_the_model_does(fitted, run):
    fitted(AMOUNTS.map("{:,.2f}".format))
    Path("new.csv").write_text('noise,x\n0,"1,200"\n')
    Path("loss.csv").write_text("action,a,b\npay,1*x,1*x\nwait,1e9,1e9\n")
    assert run("predict m new.csv --loss loss.csv").table.expected_loss[0] == pytest.approx(1_200)


def test_mixed_currencies_are_refused(fitted, refusal):
    fitted("$" + AMOUNTS.astype(str))
    BASE.assign(x=np.where(SIGNAL > 1, "€", "$") + AMOUNTS.astype(str)).to_csv("t.csv", index=False)
    assert "mixes currencies" in refusal("fit t.csv --target y -o other")
    assert "not in the unit of its column" in refusal("predict m t.csv")


@pytest.mark.parametrize(
    ("column", "note"),
    [
        (np.array(["0", "1", "2", "3+"])[np.digitize(SIGNAL, [-1, 0, 1])], "read as a category"),
        (np.where(Y == "a", "none", np.where(SIGNAL < -1, "heavy", "")), ""),
        (np.where(SIGNAL > 0, "x", ""), ""),
        (np.where(SIGNAL > 0, "1", ""), ""),
        (AMOUNTS.astype(str).mask(np.arange(N) % 40 == 0, "?").mask(np.arange(N) % 40 == 1, " "), ""),
    ],
    ids=["open-ended", "none", "tick", "one", "marks for missing"],
)
def test_ordinary_columns_are_used(fitted, column, note):
    probabilities = fitted(column)
    assert accuracy(probabilities) > 0.85
    assert note in fitted.messages
    assert_frames_agree(probabilities)


def test_one_message_names_every_faulty_column_and_its_remedy_works(fitted, refusal):
    text, rows = AMOUNTS.astype(str), np.arange(N)
    table = BASE.assign(
        u=text.mask(rows == 5, "lost"), v=text.mask(rows == 9, "<1"), w=text.mask(rows == 7, "ill")
    )
    table.to_csv("t.csv", index=False)
    message = refusal("fit t.csv --target y -o m")
    remedies = ("--missing lost --missing ill", "--below-limit half")
    assert all(words in message for words in ("'u' ('lost' in line 7)", "'v'", "'w'", *remedies))
    assert accuracy(fitted(flags=" ".join(remedies))) > 0.85


def test_a_late_cell_decides_as_an_early_one_does(run, any_batches):
    table = pd.DataFrame({"x": np.tile(["0", "1", "2"], 500), "y": np.tile(["a", "b", "b"], 500)})
    table.loc[1_400, "x"] = "3+"
    table.to_csv("t.csv", index=False)
    assert "read as a category" in run("fit t.csv --target y -o m").err


def test_an_unused_column_is_never_read(fitted, run):
    BASE.assign(x=AMOUNTS, remark="").to_csv("t.csv", index=False)
    expected = fitted()
    for new in (BASE.assign(x=AMOUNTS, remark="see note"), BASE.assign(x=AMOUNTS)):
        new.to_csv("new.csv", index=False)
        assert_close(run("predict m new.csv").table.filter(like="p_"), expected, 1e-12)
        assert_close(dn.load("m").predict_proba(new), expected, 1e-12)


def test_a_space_that_does_not_break_is_a_space(fitted):
    towns = np.where(SIGNAL > 0, "New York", "Oslo")
    expected = fitted(towns)
    assert_close(fitted(np.where(SIGNAL > 1, "New\u00a0York", towns)), expected, 1e-12)


def test_spaces_around_names(fitted):
    BASE.assign(**{" x ": AMOUNTS}).to_csv("t.csv", index=False)
    assert_frames_agree(fitted())


def test_a_code_matches_in_float32_beside_other_types(fitted):
    column = AMOUNTS.mask(np.arange(N) % 9 == 0, -999.9)
    expected = fitted(column, flags="--missing -999.9")
    assert_close(dn.load("m").predict_proba(BASE.assign(x=column.astype("float32"))), expected, 1e-5)


def test_our_own_guarded_labels_are_read_back(run):
    BASE.assign(x=AMOUNTS, y=np.where(Y == "a", "+ve", "-ve")).to_csv("t.csv", index=False)
    run("fit t.csv --target y -o m")
    run("predict m t.csv --keep y -o scored.csv")
    assert "'+ve" in Path("scored.csv").read_text()
    sets = run("decide scored.csv --from probabilities --sets scored.csv --target y").table
    assert sets["set"].equals(run("predict m t.csv --sets t.csv --target y").table["set"])


def test_codes_that_share_a_label_stay_apart(fitted, run):
    codes = np.digitize(SIGNAL, [-2, 0, 2]) + 1.0
    labels = {1: "Left", 2: "..", 3: "..", 4: "Right"}
    pyreadstat.write_sav(BASE.assign(x=codes), "t.sav", variable_value_labels={"x": labels})
    assert accuracy(fitted(name="t.sav")) > 0.85
    # A model that has just the label takes both codes for it.
    expected = fitted(pd.Series(codes).map(labels))
    assert_close(run("predict m t.sav").table.filter(like="p_"), expected, 1e-12)
    pyreadstat.write_sav(BASE.assign(y=codes), "t.sav", variable_value_labels={"y": labels})
    fitted(name="t.sav")
    assert dn.load("m")._classifier.features.class_order == ("Left", ".. (2)", ".. (3)", "Right")


def test_codes_stay_together_for_a_model_that_has_their_label_as_a_class(run):
    codes, labels = np.digitize(SIGNAL, [-1, 0, 1]) + 1.0, {1: "Left", 2: "..", 3: "..", 4: "Right"}
    pyreadstat.write_sav(BASE.assign(y=codes), "t.sav", variable_value_labels={"y": labels})
    BASE.assign(y=pd.Series(codes).map(labels)).to_csv("t.csv", index=False)
    run("fit t.csv --target y --model lda -o m")
    assert run("evaluate m t.sav --target y").out == run("evaluate m t.csv --target y").out
    run("update m t.sav --target y -o m")
    assert dn.load("m").classes_.tolist() == ["..", "Left", "Right"]


def test_a_value_label_can_be_called_missing(fitted):
    is_refused = np.arange(N) % 9 == 0
    expected = fitted(AMOUNTS.mask(is_refused))
    table = BASE.assign(x=AMOUNTS.mask(is_refused, 99))
    pyreadstat.write_sav(table, "t.sav", variable_value_labels={"x": {99: "Refused"}})
    assert_close(fitted(name="t.sav", flags="--missing Refused"), expected, 1e-12)


@pytest.mark.parametrize("width", [3, 9, 255, 1_000])
def test_weight_by_is_applied(run, width):
    counts = np.resize([1, 3, np.nan, -1, 0], N)  # SPSS leaves out the last three.
    pyreadstat.write_sav(BASE.assign(note="x" * width, count=counts), "t.sav")
    assert "WEIGHT" not in run("fit t.sav --target y --features noise -o m").err
    content = bytearray(Path("t.sav").read_bytes())
    content[76:80] = content[68:72]  # The weight's index becomes that of a row's last 8 bytes.
    assert struct.unpack("<i", content[76:80])[0] >= 4
    Path("t.sav").write_bytes(content)
    fit = "fit t.sav --target y --model lda -o m --ignore note"
    assert "WEIGHT BY count" in run(fit).err
    weighted = dn.LinearDiscriminantAnalysis().fit(BASE[["noise"]], Y, sample_weight=np.fmax(counts, 0))
    assert dn.load("m").features == ("noise",)
    assert_close(dn.load("m").predict_proba(BASE), weighted.model_.predict_proba(BASE))

    model = dn.load("m")
    weights = np.fmax(counts, 0)
    run("evaluate m t.sav --target y --json e.json")
    expected = dn.evaluate(model.predict_proba(BASE), Y, sample_weight=weights).log_loss
    assert_close(json.loads(Path("e.json").read_text())["log_loss"], expected)
    run("update m t.sav --target y --recalibrate -o r")
    assert_close(
        dn.load("r").predict_proba(BASE), model.recalibrate(BASE, Y, weights).predict_proba(BASE), 1e-6
    )
    assert "WEIGHT OFF" in run("predict m t.sav --sets t.sav --target y", status=1).err
    assert f"from {N} rows" in run(f"{fit},count").err


def test_formulas_without_values_get_a_warning(fitted):
    book = openpyxl.Workbook()
    book.active.append(["Nothing here"])
    sheet = book.create_sheet("Data")
    for row in [("noise", "y", "x"), *zip(BASE.noise, Y, ["=A2*2"] * N, strict=True)]:
        sheet.append(row)
    book.save("t.xlsx")
    fitted(name="t.xlsx")
    assert "formulas without stored values, which are read as missing: cell 'C2'" in fitted.messages


def test_times_of_day(fitted):
    minutes = (720 + 200 * SIGNAL).astype(int)
    expected = fitted(60.0 * minutes, flags="--model lda")
    times = [datetime.time(*divmod(int(minute), 60)) for minute in minutes]
    for name in ("t.csv", "t.parquet"):
        assert_close(fitted(times, name, "--model lda"), expected, 1e-9)


@pytest.mark.parametrize("actions", [["0%", "10%"], ["$0", "$500"]])
def test_actions_that_look_like_amounts_are_compared_as_actions(fitted, run, actions):
    probabilities, rule = fitted(AMOUNTS), np.where(BASE.noise > 0, *actions)
    loss = pd.DataFrame({"action": actions, "a": [1, 0], "b": [0, 3]})
    loss.to_csv("loss.csv", index=False)
    BASE.assign(x=AMOUNTS, rule=rule).to_csv("new.csv", index=False)
    run("evaluate m new.csv --target y --loss loss.csv --against rule --json found.json")
    found = json.loads(Path("found.json").read_text())["comparison"]
    assert found["auc"] is None
    assert_close(found["cost"], dn.compare(probabilities, rule, Y, loss=loss).cost)


def test_reweighting_is_advised_only_with_the_rows_that_it_needs(fitted, run):
    fitted(AMOUNTS)
    BASE.assign(x=AMOUNTS)[Y == "a"].to_csv("new.csv", index=False)
    assert "add rows of every class, and pass --reweight" in run("evaluate m new.csv --target y").err


@pytest.mark.filterwarnings("ignore:No row has a value", "ignore:Far outside")
def test_dates_drift_by_going_missing_and_not_by_moving_on(fitted):
    fitted(DAYS)
    model, reference = dn.load("m"), BASE.assign(x=DAYS)
    assert not dn.monitor(model, BASE.assign(x=DAYS + pd.Timedelta(days=900)), reference).drifted
    assert dn.monitor(model, BASE.assign(x=DAYS.mask(BASE.noise > 0)), reference).drifted == ["x"]


def test_the_fit_counts_the_features_in_use(fitted):
    fitted(AMOUNTS, flags="--model scorecard --max-features 1")
    assert "2 classes and 1 of 2 features" in fitted.messages
