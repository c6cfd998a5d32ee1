"""Cells as tables really hold them get Python's answer from every export."""

import unicodedata
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from contract import run_command
from export_routes import DIALECTS, onnx_session, through_onnx, through_sql
from support import assert_close

import discrimen as dn

ROUTES = ("onnx", *DIALECTS)

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")


def probabilities(route, model, frame, types=None):
    if route == "onnx":
        return through_onnx(model, frame, inputs="columns")["probabilities"]
    return through_sql(model, frame, route, types=types).filter(like="p_").to_numpy(float)


@cache
def card_of_levels(*levels):
    """A scorecard of one column, "kind", whose levels run from safe to risky. Some cells are missing."""
    shares = {**dict(zip(levels, np.linspace(5, 95, len(levels)).astype(int), strict=True)), None: 70}
    kinds = pd.Categorical([level for level in shares for _ in range(100)])
    y = np.concatenate([np.arange(100) < share for share in shares.values()])
    order = np.random.default_rng(0).permutation(len(y))
    return dn.Scorecard().fit(pd.DataFrame({"kind": kinds[order]}), y[order]).model_


def assert_read_as(route, model, meanings, sql_type=None):
    """Each cell gets the answer of the plain cell that it means, from Python and from the export."""
    cells, plain = (
        pd.DataFrame({"kind": pd.Series(each, dtype=object)}) for each in zip(*meanings, strict=True)
    )
    expected = model.predict_proba(plain)
    assert len(np.unique(expected[:, 0])) > 1
    assert_close(model.predict_proba(cells), expected)
    assert_close(probabilities(route, model, cells, sql_type and {"kind": sql_type}), expected)


@pytest.mark.parametrize("route", ROUTES)
def test_white_space_around_and_inside_a_level(route):
    model = card_of_levels("own", "for rent", "free")
    meanings = [
        ("own\t", "own"),
        ("\u00a0own\u00a0", "own"),
        ("\r\n free\u3000\u2009", "free"),
        ("for\u00a0rent", "for rent"),
        ("for  rent", "unseen"),
        ("o wn", "unseen"),
        ("x0own", "unseen"),
        ("\t", None),
        (" N/a\u00a0", None),
    ]
    assert_read_as(route, model, meanings)


@pytest.mark.parametrize("route", ROUTES)
def test_accents_and_the_signs_of_patterns_matter(route):
    model = card_of_levels("é.[*?", "côte", "coté", "a|b\\d%")
    decomposed = unicodedata.normalize("NFD", "côte")
    meanings = [(f"{level} ", level) for level in ("é.[*?", "coté", "a|b\\d%")]
    meanings += [(decomposed, "côte"), ("cote", "unseen"), ("é.[ab", "unseen"), ("a", "unseen")]
    assert_read_as(route, model, meanings)


@pytest.mark.parametrize("route", ROUTES)
def test_case_matters_only_between_levels_that_differ_by_it(route):
    model = card_of_levels("yes", "Zürich", "hid", "Москва", "hId", "οδός", "İzmir")
    meanings = [
        ("Yes", "yes"),
        (" yEs", "yes"),
        ("ZÜRICH", "Zürich"),
        ("zÜrich", "Zürich"),
        ("Zurich", "unseen"),
    ]
    meanings += [("мОСКвА", "Москва"), ("ΟΔΌΣ", "οδός"), ("İZMIR", "İzmir"), ("İzmir ", "İzmir")]
    meanings += [("hid ", "hid"), ("hId ", "hId"), ("HID", "unseen")]
    assert_read_as(route, model, meanings)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("true", "false"), [("t", "f"), ("True", "False"), ("Yes", "No")])
def test_booleans_are_the_levels_of_a_pair(route, true, false):
    model = card_of_levels(true, false)
    booleans = pd.DataFrame({"kind": pd.array([True, False, None], "boolean")})
    expected = model.predict_proba(pd.DataFrame({"kind": [true, false, None]}))
    assert_close(model.predict_proba(booleans), expected)
    assert_close(probabilities(route, model, booleans), expected)


def test_bits_are_booleans_in_mysql():
    model = card_of_levels("True", "False")
    booleans = pd.DataFrame({"kind": [True, False]})
    assert_close(probabilities("mysql", model, booleans, {"kind": "BIT(1)"}), model.predict_proba(booleans))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_days_that_are_levels_match_their_midnights(dialect):
    days = pd.DataFrame({"kind": ["2024-01-01", "2024-02-01"]})
    model = card_of_levels(*days["kind"])
    expected = model.predict_proba(days)
    assert np.ptp(expected[:, 0]) > 0.5
    midnights = days.apply(pd.to_datetime)
    assert_close(model.predict_proba(midnights), expected)
    assert_close(probabilities(dialect, model, midnights), expected)


@pytest.mark.parametrize("route", ROUTES)
def test_codes_in_a_column_of_decimals(route):
    model = card_of_levels("3", "10", "2.5", "0", "-1")
    meanings = [(Decimal(code).quantize(Decimal("0.01")), code) for code in ("3", "10", "2.5", "0", "-1")]
    meanings += [(Decimal("1.00"), "unseen"), (Decimal("30.00"), "unseen")]
    assert_read_as(route, model, meanings, "NUMERIC(8,2)")
    assert_read_as(route, model, [("2.500", "2.5"), ("2.5.0", "unseen"), ("03", "unseen"), ("100", "unseen")])


@cache
def card_of_towns():
    rng = np.random.default_rng(0)
    common = rng.choice([f"town {number}" for number in range(25)], 1200)
    towns = np.array([*common, *(f"hamlet {number}" for number in range(300))])
    is_risky = np.char.startswith(towns, "hamlet") | np.char.endswith(towns, "3")
    order = rng.permutation(len(towns))
    y = rng.random(len(towns)) < np.where(is_risky, 0.8, 0.1)
    table = pd.DataFrame({"kind": towns[order], "size": rng.normal(size=len(y))})
    return dn.Scorecard().fit(table, y[order]).model_.with_unknown("size")


@pytest.mark.parametrize("route", ROUTES)
def test_rare_levels_and_new_ones_share_one_level(route):
    model = card_of_towns()
    meanings = [(f" town {number}", f"town {number}") for number in range(25)]
    assert_read_as(route, model, [*meanings, ("hamlet 7", "never seen"), ("NA", None)])


@pytest.fixture(scope="module")
def fit_from_file(tmp_path_factory):
    """The model of a table with a date and a number, in each of which a code stands for a missing value."""
    folder = tmp_path_factory.mktemp("codes")
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.4
    days = pd.Timestamp("2020") + pd.to_timedelta(rng.normal(200 * y, 100).round(), "D")
    table = pd.DataFrame({"closed": days.strftime("%Y-%m-%d"), "level": rng.normal(y).round(2), "y": y})
    table.loc[rng.random(600) < np.where(y, 0.02, 0.3), "closed"] = "2099-12-31"
    table.loc[rng.random(600) < np.where(y, 0.3, 0.02), "level"] = -999.9
    table.to_csv(folder / "train.csv", index=False)

    @cache
    def fit(kind):
        flags = f"--target y --model {kind} --missing 2099-12-31 --missing=-999.9".split()
        if kind == "lda":
            flags += ["--ignore", "closed"]
        run_command("fit", folder / "train.csv", "-o", folder / kind, *flags)
        return dn.load(folder / kind)

    return fit


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", ["scorecard", "lda"])
def test_declared_codes_are_missing_in_dates_and_in_single_precision(route, kind, fit_from_file):
    model = fit_from_file(kind)
    closed = pd.to_datetime(["2099-12-31", "2020-03-01", "2020-09-01 12:00:00.5"], format="ISO8601")
    rows = pd.DataFrame({"closed": closed, "level": np.float32([0.5, -999.9, 0.25]).astype(float)})
    expected = model.predict_proba(rows.mask(np.eye(3, 2, dtype=bool)))
    if kind == "lda" and route != "onnx":
        expected[1] = np.nan
    single = "FLOAT" if route == "mysql" else "REAL"
    assert_close(probabilities(route, model, rows, {"level": single}), expected)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_lda_takes_columns_of_any_numeric_type(dialect):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    frame = pd.DataFrame({"flag": rng.random(60) < 0.3 + 0.4 * y, "count": rng.poisson(3 + y)})
    frame["price"] = rng.normal(10 + y).round(2)
    frame["ratio"] = rng.normal(y).astype(np.float32).astype(float)
    model = dn.LinearDiscriminantAnalysis().fit(frame, y).model_
    types = {"price": "DECIMAL(8,2)", "ratio": "FLOAT" if dialect == "mysql" else "REAL"}
    assert_close(probabilities(dialect, model, frame, types), model.predict_proba(frame))


@pytest.mark.parametrize("dialect", [each for each in DIALECTS if each != "postgres"])
def test_text_among_numbers_is_never_taken_for_zero(dialect, fit_from_file):
    model = fit_from_file("scorecard")
    rows = pd.DataFrame({"closed": pd.Timestamp("2020-03-01"), "level": ["0.5", "NA", "", "<0.01", "1,200"]})
    found = probabilities(dialect, model, rows, {"level": "TEXT"})
    assert_close(found[:3], model.predict_proba(rows[:3].assign(level=[0.5, np.nan, np.nan])))
    assert np.isnan(found[3:]).all()


BERLIN = "Europe/Berlin"
# Around a change to summer time, and in a summer that training did not see.
INSTANTS = pd.Series(
    [*pd.date_range("2024-03-30 20:59:59", periods=12, freq="h"), pd.Timestamp("2024-07-01 06:30"), pd.NaT]
).dt.tz_localize("UTC")


@cache
def model_of_hours(clock):
    """A scorecard whose bins are a few hours wide, fitted on times with a zone, an offset or neither."""
    rng = np.random.default_rng(0)
    hours = rng.uniform(0, 14, 1500)
    times = pd.Series(pd.Timestamp("2024-03-30 20:00", tz="UTC") + pd.to_timedelta(hours, "h").round("s"))
    local = times.dt.tz_convert(BERLIN)
    written = {"zone": local, "offset": local.astype(str), "naive": local.dt.tz_localize(None)}[clock]
    y = rng.random(1500) < 0.1 + 0.8 * (hours // 2 % 2)
    return dn.Scorecard().fit(pd.DataFrame({"when": written}), y).model_


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("clock", ["zone", "offset", "naive"])
def test_times_are_read_on_the_clock_of_their_column(route, clock):
    model = model_of_hours(clock)
    local = pd.DataFrame({"when": INSTANTS.dt.tz_convert(BERLIN).dt.tz_localize(None)})
    expected = model.predict_proba(local)
    an_hour_off = model.predict_proba(local - pd.Timedelta(hours=1))
    assert np.abs(expected - an_hour_off).max() > 0.3
    assert_close(probabilities(route, model, local), expected)

    if clock == "zone" and route != "mysql":
        for zone in ("UTC", "America/New_York"):
            elsewhere = pd.DataFrame({"when": INSTANTS.dt.tz_convert(zone)})
            assert_close(model.predict_proba(elsewhere), expected)
            assert_close(probabilities(route, model, elsewhere), expected)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "clickhouse"])
def test_a_time_that_has_lost_its_offset_gets_no_answer(dialect):
    rows = pd.DataFrame({"when": INSTANTS[:2]})
    model = model_of_hours("offset")
    with pytest.raises(dn.InputError, match="UTC"):
        model.predict_proba(rows)
    types = None
    if dialect == "sqlite":
        rows = pd.DataFrame({"when": ["2024-03-30T21:00:00Z"]})
        types = {"when": "TEXT"}
    assert np.isnan(probabilities(dialect, model, rows, types)).all()


def test_sqlite_reads_a_time_with_an_offset_on_its_own_clock():
    model = model_of_hours("offset")
    rows = pd.DataFrame({"when": INSTANTS.dt.tz_convert(BERLIN)})
    assert_close(probabilities("sqlite", model, rows), model.predict_proba(rows))


def test_an_input_that_takes_local_time_says_so():
    model = model_of_hours("offset")
    assert [port.name for port in onnx_session(model).get_inputs()] == ["when_local"]
    with pytest.raises(dn.InputError, match=r"local times of 'when'.*Use inputs='columns'"):
        onnx_session(model, inputs="matrix")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_column_of_days_with_a_zone_and_a_loss(dialect):
    """In SQLite this is the most deeply nested query, which its parser must take."""
    model = model_of_hours("zone")
    rows = pd.DataFrame({"when": ["2024-03-30", "2024-03-31", "2024-04-01"]})
    loss = [[0, 1], [2, 0]]
    found = through_sql(model, rows, dialect, types={"when": "DATE"}, loss=loss)
    assert_close(found["expected_loss"].to_numpy(float), model.decide(rows, loss).risk)
