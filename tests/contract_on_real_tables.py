"""For `make quality`: each shared table, from its file through `fit`, `predict` and the contract."""

import pandas as pd
import pytest
from contract import check_every_route, run_command
from support import SHARED, assert_close

import discrimen as dn

TABLES = [
    path
    for folder in ("panel", "tables", "more-tables", "raw")
    for path in sorted(SHARED.glob(f"{folder}/*.csv.gz"))
]
TIMES = {"flight_delays_later": "time_hour", "hotel_guests": "arrival_date"}
N_ROWS = 300


def test_the_tables_are_there():
    assert {path.parent.name for path in TABLES} == {"panel", "tables", "more-tables", "raw"}


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize("path", TABLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_from_the_file_by_every_route(path, tmp_path):
    time = TIMES.get(path.name.removesuffix(".csv.gz"))
    flags = ["--time", time] if time else []
    run_command("fit", path, "--target", "class", *flags, "-o", tmp_path / "fitted.model")
    run_command("predict", tmp_path / "fitted.model", path, "-o", tmp_path / "all.parquet")

    model = dn.load(tmp_path / "fitted.model")
    table = pd.read_csv(path, float_precision="round_trip").drop(columns="class")
    from_file = pd.read_parquet(tmp_path / "all.parquet").iloc[:, 1 : 1 + len(model.classes_)]
    assert_close(from_file, model.predict_proba(table))
    check_every_route(model, table.sample(min(N_ROWS, len(table)), random_state=0), tmp_path)
