"""Fits on a real cluster of two worker processes. Workers cannot import this file, so tasks are closures."""

import os
import signal
import socket
import subprocess
import sys
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.metrics import log_loss
from support import applicants, assert_close, blobs

import discrimen as dn
from discrimen import distributed
from discrimen.dask_source import cluster_source
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows
from discrimen.table.schema import Schema

LDA, QDA = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis
CHUNKS = (150, 0, 1, 49, 100, 0, 200, 100)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Without a dashboard, the scheduler still serves health checks, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, scheduler_kwargs=scheduler, **options) as started:
        yield started


@pytest.fixture(scope="module", autouse=True)
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="module")
def data():
    """Sorted by class, so that most partitions lack some."""
    X, y = blobs(600)
    order = np.argsort(y, kind="stable")
    return X[order], np.array(["a", "bb", "ccc"])[y[order]]


def chunked(X):
    return da.from_array(X, chunks=(CHUNKS, 3))


def table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(label=y)


def split(frame):
    return frame.drop(columns="label"), frame["label"]


def assert_same(fitted, local, X):
    np.testing.assert_array_equal(fitted.classes_, local.classes_)
    assert_close(fitted.predict_proba(X), local.predict_proba(X), 1e-10)
    assert vars(fitted).keys() == vars(local).keys()
    assert fitted.n_features_in_ == local.n_features_in_


@pytest.mark.parametrize(
    "estimator",
    [LDA(), QDA(), LDA(shrinkage="auto"), QDA(shrinkage="auto"), QDA(diagonal=True), LDA(rank=1, ddof=1)],
    ids=repr,
)
def test_arrays_equal_the_local_fit(estimator, data):
    X, y = data
    fitted = distributed.fit(estimator, chunked(X), da.from_array(y, chunks=77))
    assert_same(fitted, clone(estimator).fit(X, y), X)
    assert not hasattr(estimator, "classes_")


@pytest.mark.filterwarnings("ignore:The pooled covariance is singular")
@pytest.mark.parametrize("estimator", [LDA(), QDA()], ids=repr)
def test_duplicate_columns(estimator, data):
    X, y = data[0][:, [0, 1, 1, 2, 3]], data[1]
    fitted = distributed.fit(estimator, chunked(X), y)
    assert_same(fitted, clone(estimator).fit(X, y), X)
    assert_close(
        fitted.predict_proba(X), clone(estimator).fit(data[0][:, :4], y).predict_proba(data[0][:, :4])
    )


@pytest.mark.parametrize("estimator", [LDA(), dn.AutoDiscriminant()], ids=repr)
def test_the_row_numbers_of_pandas_are_no_feature(estimator, data):
    order = np.argsort(data[1])
    frame = (
        pd.DataFrame(data[0][order]).add_prefix("x").reset_index(names="Unnamed: 0").assign(y=data[1][order])
    )
    partitioned = dd.from_pandas(frame, npartitions=3)
    fitted = distributed.fit(estimator, partitioned.drop(columns="y"), partitioned["y"])
    assert fitted.model_.features == clone(estimator).fit(frame.drop(columns="y"), frame["y"]).model_.features
    assert "Unnamed: 0" not in fitted.model_.features


def test_weights_unknown_chunks_and_a_later_partial_fit(data):
    X, y = data
    weights, kept = np.arange(600) % 4, X[:, 0] > -1
    rows, labels = chunked(X), da.from_array(y, chunks=250)
    rows, labels = rows[rows[:, 0] > -1], labels[da.from_array(kept, chunks=250)]
    fitted, local = (
        distributed.fit(QDA(), rows, labels, weights[kept]),
        QDA().fit(X[kept], y[kept], weights[kept]),
    )
    assert_same(fitted, local, X)
    assert_close(distributed.predict_proba(fitted, rows).compute(), local.predict_proba(X[kept]), 1e-10)
    assert_same(fitted.partial_fit(X, y), local.partial_fit(X, y), X)


@pytest.mark.parametrize("label_type", ["str", "category"])
def test_frames_and_arrays_mix(data, label_type):
    whole = table(*data).astype({"label": label_type})
    frame = dd.from_pandas(whole, npartitions=5)
    X, y = split(frame)
    local = LDA().fit(*split(whole))
    fitted = distributed.fit(LDA(), X, da.from_array(data[1], chunks=77))
    assert_same(fitted, local, split(whole)[0])
    np.testing.assert_array_equal(fitted.feature_names_in_, local.feature_names_in_, strict=True)
    assert_same(distributed.fit(LDA(), chunked(data[0]), y), LDA().fit(*data), data[0])
    unnamed = dd.from_pandas(pd.DataFrame(data[0]), npartitions=5)
    assert_same(distributed.fit(LDA(), unnamed, y), LDA().fit(*data), data[0])


def test_filtered_parquet_with_empty_partitions(data, tmp_path):
    whole = table(*data).assign(row=np.arange(600))
    dd.from_pandas(whole, npartitions=6).to_parquet(tmp_path)
    frame, whole = (f[(f["row"] < 100) | (f["row"] > 250)] for f in (dd.read_parquet(tmp_path), whole))
    names = ["x0", "x1", "x2"]
    fitted = distributed.fit(QDA(), frame[names], frame["label"], frame["row"])
    assert_same(fitted, QDA().fit(whole[names], whole["label"], whole["row"]), whole[names])
    posteriors = distributed.predict_proba(fitted.model_, frame).compute()
    assert posteriors.columns.tolist() == ["a", "bb", "ccc"]
    assert posteriors.index.equals(whole.index)
    assert_close(posteriors, fitted.predict_proba(whole[names]), 1e-12)


def test_the_automatic_model_with_text_and_gaps():
    X, y = blobs(8000, seed=1)
    rng = np.random.default_rng(0)
    whole = table(np.where(rng.random(X.shape) < 0.01, np.nan, np.exp(X / 2)), y)
    whole.insert(0, "colour", np.array(["red", "green", "blue"])[(y + (rng.random(8000) < 0.3)) % 3])
    whole.loc[:1500, "colour"] = None  # Alone, the first partition would take it for numeric.
    whole["size"] = pd.Categorical(rng.choice([1, 2, 3], 8000))
    train, (X_test, y_test) = whole[:5000], split(whole[5000:])
    fitted = distributed.fit(dn.AutoDiscriminant(), *split(dd.from_pandas(train, npartitions=5)))
    local = dn.AutoDiscriminant().fit(*split(train))
    assert fitted.model_.features == local.model_.features
    assert fitted.feature_names_in_.tolist() == local.feature_names_in_.tolist()
    posteriors = distributed.predict_proba(fitted, dd.from_pandas(X_test, npartitions=2)).compute()
    assert log_loss(y_test, posteriors) == pytest.approx(
        log_loss(y_test, local.predict_proba(X_test)), rel=0.02
    )


def test_trees_draw_their_larger_sample_from_the_cluster():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60_000), "kind": rng.choice(list("abcdef"), 60_000)})
    y = ((X["x"] > 0) ^ X["kind"].isin(list("abc")) ^ (rng.random(len(X)) < 0.2)).astype(int)
    fitted = distributed.fit(dn.AutoDiscriminant(), *(dd.from_pandas(each, npartitions=3) for each in (X, y)))
    assert "trees, grown on 60,000 rows" in fitted.model_.describe()
    assert fitted.score(X, y) > 0.79


def test_a_scorecard():
    X, y = applicants()
    frames = (dd.from_pandas(part, npartitions=3) for part in (X, pd.Series(y)))
    fitted, local = (
        distributed.fit(dn.Scorecard(max_features=4), *frames),
        dn.Scorecard(max_features=4).fit(X, y),
    )
    assert fitted.model_.points().rows.tolist() == local.model_.points().rows.tolist()
    assert_close(fitted.predict_proba(X), local.predict_proba(X), 1e-6)


def test_groups_stay_with_their_rows(data, monkeypatch):
    class Pairs(list):
        def merge(self, other):
            return Pairs(self + other)

    def pairs_of(rows):
        return Pairs(zip(rows.numbers[:, 0], rows.groups.levels[rows.groups.codes], strict=True))

    def fit_source(self, source, features, fit_source=LDA._fit_source):
        seen.append(source.summarise(pairs_of))
        fit_source(self, source, features)

    monkeypatch.setattr(LDA, "_fit_source", fit_source)
    (X, y), groups, seen = data, np.arange(600) % 17, []
    frame = dd.from_pandas(table(X, y).assign(who=groups), npartitions=5)
    distributed.fit(LDA(), frame[["x0", "x1"]], frame["label"], groups=frame["who"])
    distributed.fit(LDA(), chunked(X), y, groups=da.from_array(groups, chunks=77))
    distributed.fit(LDA(), chunked(X), y, groups=groups)
    assert seen == [list(zip(X[:, 0], groups, strict=True))] * 3


def test_a_categorical_y_declares_classes(data):
    X, y = split(dd.from_pandas(table(data[0][:60], np.arange(60) % 50), npartitions=2))
    with pytest.raises(dn.InputError, match="as a pandas categorical"):
        distributed.fit(LDA(), X, y)
    assert distributed.fit(LDA(), X, y.astype("category")).classes_.tolist() == [*range(50)]


def test_objects_that_dask_made_text_get_a_warning_whose_remedy_works(tmp_path):
    X, y = blobs(120)
    whole = table(X, np.array([2, 10, 30], object)[y]).assign(count=(np.arange(120) % 5).astype(object))
    with pytest.warns(dn.DiscrimenWarning, match="convert-string") as caught:
        distributed.fit(dn.AutoDiscriminant(), *split(dd.from_pandas(whole, npartitions=2)))
    assert {"y holds", "Column 'count'"} <= {" ".join(str(w.message).split()[:2]) for w in caught}

    with dask.config.set({"dataframe.convert-string": False}):
        rows, labels = split(dd.from_pandas(whole, npartitions=2))
    fitted, local = (
        distributed.fit(dn.AutoDiscriminant(), rows, labels),
        dn.AutoDiscriminant().fit(*split(whole)),
    )
    assert fitted.classes_.tolist() == [2, 10, 30]
    lazy = distributed.predict_proba(fitted, rows)
    assert list(lazy.columns) == [2, 10, 30]
    lazy.to_parquet(tmp_path)
    assert_close(pd.read_parquet(tmp_path)[["2", "10", "30"]], local.predict_proba(whole), 1e-6)


def test_labels_that_look_alike_get_a_warning(data):
    with pytest.warns(dn.DiscrimenWarning, match="letter width"):
        distributed.fit(LDA(), chunked(data[0]), np.where(data[1] == "bb", "\uff41", data[1]))


def test_prediction_is_lazy_and_keeps_float32(data):
    X, y = data[0].astype(np.float32), data[1]
    model = QDA().fit(X, y)
    lazy = distributed.predict_proba(model, chunked(X))
    assert (lazy.shape, lazy.dtype, lazy.compute().dtype) == ((600, 3), np.float32, np.float32)
    assert_close(lazy.compute(), model.predict_proba(X), 1e-7)
    with pytest.raises(dn.InputError, match="rows of 4 features"):
        distributed.predict_proba(model, chunked(X)[:, :3])


def test_a_bad_cell_names_its_partition(data):
    X, y = data[0].copy(), data[1]
    X[205, 2] = np.nan
    with pytest.raises(dn.InputError, match="Partition 4: Row 5 has NaN in column 2"):
        distributed.fit(LDA(), chunked(X), y)
    lazy = distributed.predict_proba(LDA().fit(*data), chunked(X))
    with pytest.raises(dn.InputError, match="Partition 4: Row 5 has NaN in column 2"):
        lazy.compute()


def test_what_does_not_line_up_is_refused(data):
    X, y = split(dd.from_pandas(table(*data), npartitions=4))
    for rows, labels, message in [
        (X, y.repartition(npartitions=2), "differ in their partitions"),
        (X, y.map_partitions(lambda part: part[::-1]), r"Partition \d: X and y differ in their index"),
        (X, data[1], "y is not on Dask"),
        (X, y.to_frame(), "2 dimensions"),
        (X.assign(word=y), y, "only numbers, not the text or categories in 'word'"),
        (X[X["x0"] > 99], y[X["x0"] > 99], "no rows"),
        (chunked(data[0]), data[1][1:], "600 rows and y has 599"),
        (*data, "two-dimensional Dask array"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            distributed.fit(LDA(), rows, labels)
    with pytest.raises(dn.InputError, match="Cannot fit a Model"):
        distributed.fit(LDA().fit(*data).model_, X, y)


def test_cluster_source_merges_in_order_with_distinct_positions(cluster, data):
    class Starts(list):
        def merge(self, other):
            return Starts(self + other)

    X, y = data
    chunks = [Rows(X[i : i + 50], read_labels(y[i : i + 50])) for i in range(0, 600, 50)]
    parts = [list, *(partial(list, chunks[i : i + 2]) for i in range(0, 12, 2))]
    fitted = QDA()
    fitted.n_features_in_ = 4
    with cluster_source(cluster.scheduler_address, parts) as source:
        seen = source.summarise(lambda rows: Starts([(rows.start, os.getpid())]))
        fitted._fit_source(source, Schema.unnamed(4))
    starts, pids = zip(*seen, strict=True)
    assert list(starts) == [(part << 40) + row for part in range(1, 7) for row in (0, 50)]
    assert os.getpid() not in pids
    assert_close(fitted.predict_proba(X), QDA().fit(X, y).predict_proba(X), 1e-10)


def test_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("discrimen.dask_source._CONNECT_SECONDS", 0.3)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    with pytest.raises(dn.InputError, match="Cannot connect"), cluster_source(address, []):
        pass


def test_the_module_does_not_import_scikit_learn():
    code = "import sys, discrimen.distributed; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("estimator", [LDA(), QDA(shrinkage="auto")], ids=repr)
def test_a_worker_killed_mid_run_changes_nothing(estimator, client, data, tmp_path):
    client.wait_for_workers(2, timeout=60)
    workers = client.run(os.getpid).values()
    victim, tester = tmp_path / "victim", os.getpid()

    def die_once(block, block_id=None):
        if block_id == (4, 0) and not victim.exists() and os.getpid() != tester:
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    X, y = data
    fitted = distributed.fit(estimator, chunked(X).map_blocks(die_once, meta=X[:0]), y)
    killed = int(victim.read_text())
    assert killed in workers
    assert killed not in client.run(os.getpid, on_error="ignore").values()
    assert_same(fitted, clone(estimator).fit(X, y), X)


def test_a_lazy_prediction_outlives_a_refit_and_writes_columns_assigned_since(data, tmp_path):
    X, y = data
    model, rows = LDA().fit(X, y), dd.from_pandas(pd.DataFrame(X), npartitions=3)
    expected, lazy = model.predict_proba(X), distributed.predict_proba(model, rows)
    model.fit(-X, y)
    lazy["first"] = rows[0]
    lazy.to_parquet(tmp_path)
    assert_close(pd.read_parquet(tmp_path), np.column_stack([expected, X[:, 0]]))


def test_time_reaches_the_fit(data):
    (X, y), time = data, np.random.default_rng(0).permutation(600)
    model = dn.AutoDiscriminant(flexible=False)
    fitted = distributed.fit(model, chunked(X), y, time=time)
    assert "later rows" in fitted.model_.describe()
    assert_close(fitted.predict_proba(X), model.fit(X, y, time=time).predict_proba(X), 1e-6)
