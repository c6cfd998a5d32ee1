"""Score a pandas frame through a model's exports, on a real runtime or engine, as the manual tells a user to.

`through_onnx` and `through_sql` let an export's refusal pass as the `InputError` that it is.
"""

import json
import multiprocessing
import os
import sqlite3
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from discrimen.model import classifier_of

DIALECTS = ("sqlite", "duckdb", "postgres", "mysql", "clickhouse")

_ROW_NUMBER = "row number"
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
# By NumPy's letter for a kind of column. "Z" is for times with a zone, and "O" for all else.
_STANDARD_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}
_TYPES = {
    "sqlite": _STANDARD_TYPES | {"Z": "TIMESTAMP"},
    "duckdb": _STANDARD_TYPES | {"Z": "TIMESTAMPTZ"},
    "postgres": _STANDARD_TYPES | {"Z": "TIMESTAMPTZ"},
    "mysql": _STANDARD_TYPES | {"M": "DATETIME(6)", "Z": "DATETIME(6)", "O": "TEXT CHARACTER SET utf8mb4"},
    "clickhouse": _STANDARD_TYPES | {"M": "String"},  # Each of its types for a time has a zone.
}


def through_onnx(model, frame, **options):
    """The graph's outputs by name, such as "label" and "probabilities". `options` go to `export_onnx`."""
    return run_onnx(onnx_session(model, **options), _with_bare_values(model, frame))


def through_sql(model, frame, dialect, *, table="new", types=None, **options):
    """The query's result as a frame, in the order of the rows. `options` go to `to_sql`.

    A column that `types` gives an SQL type goes into the table as it stands. The test is skipped if the
    engine is absent; `has_engine` tells beforehand.
    """
    query = model.to_sql(table, dialect=dialect, keep=[_ROW_NUMBER], **options)
    types = types or {}
    rows = _with_bare_values(model, frame, leave=types)
    rows[_ROW_NUMBER] = range(len(rows))
    found = run_sql(query, rows, dialect, table, types)
    return found.set_index(_ROW_NUMBER).sort_index().rename_axis(None)


def _with_bare_values(model, frame, leave=()):
    """An export takes no "$1,200" or "31/03/2021", so such text becomes the number or date that it means."""
    features = classifier_of(model).features
    frame = frame.rename(columns=str).reset_index(drop=True)
    for position, name in enumerate(features.names):
        if name not in frame or name in leave:
            continue
        column = frame[name]
        if is_timedelta64_dtype(column):
            frame[name] = column.dt.total_seconds()
        elif not (is_numeric_dtype(column) or is_datetime64_any_dtype(column)):
            with warnings.catch_warnings(action="ignore"):
                numbers = features.read(frame).numbers[:, position]
            is_date = name in features.dates
            frame[name] = pd.to_datetime(np.round(numbers * 1e6), unit="us") if is_date else numbers
    return frame


def onnx_session(model, **options):
    """A checked export of the model, ready to run."""
    import onnx
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        model.export_onnx(path, **options)
        onnx.checker.check_model(path, full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])


def onnx_metadata(session):
    return {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}


def run_onnx(session, frame):
    """The outputs by name. A column that the frame lacks is sent as missing."""
    metadata = onnx_metadata(session)
    column_of = dict(zip(metadata.get("inputs", ()), metadata["features"], strict=False))
    column_of |= dict(zip(metadata.get("amount_inputs", ()), metadata.get("amounts", ()), strict=True))
    feed = {}
    for port in session.get_inputs():
        names = [column_of[port.name]] if port.name in column_of else metadata["features"]
        columns = [frame.get(name, pd.Series(np.nan, frame.index)) for name in names]
        zones = [metadata.get("zones", {}).get(name) for name in names]
        if port.type == "tensor(string)":
            feed[port.name] = _as_texts(columns[0])[:, None]
        else:
            dtype = np.float32 if port.type == "tensor(float)" else np.float64
            feed[port.name] = np.column_stack(list(map(_as_numbers, columns, zones))).astype(dtype)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def _as_texts(column):
    return np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)


def _as_numbers(column, zone):
    """A date is sent as Unix time if the graph has a zone for it, and otherwise as its own clock reads."""
    if is_datetime64_any_dtype(column):
        if zone is None:
            column = column.dt.tz_localize(None)
        elif column.dt.tz is None:
            column = column.dt.tz_localize(zone, ambiguous=np.ones(len(column), bool))
        column = (pd.to_datetime(column, utc=True) - _EPOCH) / pd.Timedelta(seconds=1)
    return column.to_numpy(np.float64, na_value=np.nan)


def has_engine(dialect):
    if dialect == "postgres":
        return "DISCRIMEN_TEST_POSTGRES" in os.environ
    if dialect == "mysql":
        return "DISCRIMEN_TEST_MARIADB" in os.environ
    return dialect != "clickhouse" or find_spec("chdb") is not None


def run_sql(query, frame, dialect, table="new", types=None):
    """Put the frame in a temporary table, and give the query's result as a frame."""
    if not has_engine(dialect):
        stop = pytest.fail if os.environ.get("DISCRIMEN_REQUIRE_DATABASES") else pytest.skip
        stop(f"no engine for {dialect}: install chdb, and run through .ci/with-postgres .ci/with-mariadb")
    definitions = []
    for name, column in frame.items():
        sql_type = (types or {}).get(name) or _sql_type(column, dialect)
        if dialect == "clickhouse":
            sql_type = f"Nullable({sql_type})"
        definitions.append(f"{_quoted(name, dialect)} {sql_type}")
    table = _quoted(table, dialect)
    create = f"CREATE TEMPORARY TABLE {table} ({', '.join(definitions)})"
    rows = list(zip(*(_cells(column, dialect) for _, column in frame.items()), strict=True))
    if dialect == "clickhouse":
        names, found = _clickhouse_process().submit(_in_clickhouse, create, table, rows, query).result()
    else:
        names, found = _in_database(dialect, create, table, rows, query)
    return pd.DataFrame(list(found), columns=names)


def _quoted(name, dialect):
    mark = "`" if dialect == "mysql" else '"'
    if dialect == "clickhouse":
        name = name.replace("\\", "\\\\")
    return mark + name.replace(mark, 2 * mark) + mark


def _sql_type(column, dialect):
    kind = "Z" if isinstance(column.dtype, pd.DatetimeTZDtype) else column.dtype.kind.replace("u", "i")
    if kind == "Z" and dialect == "clickhouse":
        return f"DateTime64(6, '{column.dt.tz}')"
    return _TYPES[dialect].get(kind, "TEXT")


def _cells(column, dialect):
    """Plain Python values, with None where one is missing."""
    if isinstance(column.dtype, pd.DatetimeTZDtype) and dialect == "mysql":
        column = column.dt.tz_localize(None)
    is_plain = column.dtype.kind in "fiub"
    cells = [None if pd.isna(cell) else cell if is_plain else str(cell) for cell in column.tolist()]
    if dialect == "mysql":  # It has no infinity.
        cells = [np.sign(cell) * 1.7e308 if cell in (np.inf, -np.inf) else cell for cell in cells]
    return cells


def _connect(dialect):
    if dialect == "postgres":
        import psycopg

        return psycopg.connect(os.environ["DISCRIMEN_TEST_POSTGRES"], cursor_factory=psycopg.RawCursor)
    if dialect == "mysql":
        import pymysql

        return pymysql.connect(unix_socket=os.environ["DISCRIMEN_TEST_MARIADB"], user="root", database="test")
    if dialect == "duckdb":
        import duckdb

        return duckdb.connect(":memory:", config={"threads": 1})
    return sqlite3.connect(":memory:")


def _in_database(dialect, create, table, rows, query):
    """The result's column names and its rows."""
    mark = {"postgres": "${}", "mysql": "%s"}.get(dialect, "?")
    marks = ", ".join(mark.format(position + 1) for position in range(len(rows[0])))
    with closing(_connect(dialect)) as database:
        cursor = database.cursor()
        cursor.execute(create)
        cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        cursor.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


@cache
def _clickhouse_process():
    """ClickHouse starts threads of its own, which must stay out of the process that other tests fork."""
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))


@cache
def _clickhouse_session():
    from chdb.session import Session

    session = Session()
    session.query("SET date_time_input_format = 'best_effort', cast_string_to_date_time_mode = 'best_effort'")
    session.query("SET precise_float_parsing = 1, output_format_json_quote_64bit_integers = 0")
    return session


def _in_clickhouse(create, table, rows, query):
    """The result's column names and its rows."""
    session = _clickhouse_session()
    session.query(f"DROP TEMPORARY TABLE IF EXISTS {table}")
    session.query(create)
    values = ", ".join(f"({', '.join(map(_clickhouse_literal, row))})" for row in rows)
    session.query(f"INSERT INTO {table} VALUES {values}")
    result = json.loads(session.query(query, "JSONCompact").bytes())
    return [column["name"] for column in result["meta"]], result["data"]


def _clickhouse_literal(cell):
    if isinstance(cell, str):
        return "'" + cell.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return "NULL" if cell is None else repr(cell).lower()
