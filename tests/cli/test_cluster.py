import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs

import discrimen as dn
from discrimen.table.files import open_table
from discrimen.table.formats import parquet
from discrimen.table.layout import Roles
from discrimen.table.training import Training


@pytest.fixture(scope="module")
def address():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def rows(folder, monkeypatch):
    """Three files: one of several parts, one with no label, and one with the only label that is text."""
    monkeypatch.setattr(parquet, "PART_CELLS", 1000)
    X, y = blobs(900)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y.astype(str))
    frame.loc[::100, "b"], frame.loc[700:799, "y"], frame.loc[880:, "y"] = np.nan, None, "late"
    frame[:700].to_parquet("1.parquet", row_group_size=100)
    frame[700:800].to_parquet("2.parquet")
    frame[800:].to_parquet("3.parquet")
    return frame


@pytest.mark.parametrize("flags", ["--model lda --shrinkage auto", "--model qda", "--model auto"])
def test_a_cluster_gives_the_local_fit(run, address, rows, small_batches, flags):
    fit = f"fit 1.parquet 2.parquet 3.parquet --target y -o model {flags}"
    local_messages, local = run(fit).err, dn.load("model")
    assert "100 rows with no label" in local_messages
    assert run(f"{fit} --scheduler {address}").err == local_messages
    assert_close(dn.load("model").predict_proba(rows), local.predict_proba(rows), 1e-10)


def test_a_worker_names_the_row_of_a_bad_cell(refusal, address, rows, small_batches):
    rows.loc[650, "a"] = np.inf
    rows.to_parquet("1.parquet", row_group_size=100)
    assert "1.parquet, row 651, column 'a'" in refusal(f"fit 1.parquet --target y -o m --scheduler {address}")


def test_parts_cover_a_file_once(rows):
    with open_table("1.parquet") as table:
        parts = [np.concatenate([batch.numbers for batch in part.batches(["a"])]) for part in table.parts()]
    assert [len(part) for part in parts] == [200, 200, 200, 100]
    assert_close(np.concatenate(parts)[:, 0], rows.a[:700], 0)


def test_workers_read_a_partitioned_folder_with_its_groups(address, rows, small_batches):
    from discrimen.dask_source import cluster_source

    class Pairs(set):
        def merge(self, other):
            return Pairs(self | other)

    def pairs_of(rows):
        return Pairs(zip(rows.numbers[:, 0], rows.groups.levels[rows.groups.codes], strict=True))

    kept = rows.assign(who=[f"p{k % 9}" for k in rows.index]).dropna(subset="y")
    kept.to_parquet("data", partition_cols=["y"])
    with open_table("data") as table:
        training = Training(table, Roles("y", groups="who"), complete_only=False)
        with cluster_source(address, training.cluster_parts(table)) as source:
            training.read_from(source)
            assert training.source.summarise(pairs_of) == set(zip(kept.a, kept.who, strict=True))
