"""`fit --scheduler`: Parquet files, read where the workers of a Dask cluster run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial

from discrimen.cli.layout import Layout
from discrimen.errors import require_extra
from discrimen.gaussian.rows import Rows, Source
from discrimen.io.tables import Table


def on_cluster(address: str, table: Table, layout: Layout) -> AbstractContextManager[Source]:
    require_extra("dask", "dask", "distributed")
    from discrimen.distributed import cluster_source

    return cluster_source(address, [partial(_read, layout, part) for part in table.parts()])


def _read(layout: Layout, part: Table) -> Iterator[Rows]:
    return map(layout.rows, layout.batches(part))
