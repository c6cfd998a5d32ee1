"""The command line as whole processes: start-up time, peak memory, and each large job beside a yardstick.

It needs about 6 GB in the temporary folder, and the peer about 8 GB of memory.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import make_rows, print_table

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
N_FEATURES, N_CLASSES, GROUP_ROWS = 20, 5, 1_000_000
DISCRIMEN = [sys.executable, "-m", "discrimen"]
PEER = """
import sys, pandas
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
table = pandas.read_parquet(sys.argv[1])
labels = table.pop("label")
QuadraticDiscriminantAnalysis(solver=sys.argv[2]).fit(table, labels)
"""
COPY = """
import sys, pyarrow.parquet as pq
pq.write_table(pq.read_table(sys.argv[1]), sys.argv[2])
"""


def run(command):
    """The seconds and the peak megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed with status {status}: {messages}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def median_seconds(commands, repeats):
    turns = [[run(command)[0] for command in commands] for _ in range(repeats)]
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def write_table(path, n_rows):
    """Row groups of a million rows, as pandas writes them, which all hold the same rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    X, y = make_rows(min(n_rows, GROUP_ROWS), N_FEATURES, N_CLASSES)
    group = pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"label": y})
    with pq.ParquetWriter(path, group.schema) as writer:
        for start in range(0, n_rows, GROUP_ROWS):
            writer.write_table(group.slice(0, n_rows - start))


def small_jobs(folder):
    model = folder / "penguins.model"
    jobs = {
        "--help": ["--help"],
        "fit, 344 rows": ["fit", EXAMPLES / "penguins.csv", "--target", "species", "-o", model],
        "predict, 6 rows": ["predict", model, EXAMPLES / "new-penguins.csv"],
        "report, 344 rows": [
            "report",
            EXAMPLES / "penguins.csv",
            "--target",
            "species",
            "-o",
            folder / "page",
        ],
    }
    seconds = median_seconds([DISCRIMEN + job for job in jobs.values()], repeats=5)
    print_table(["job", "seconds"], [[name, f"{s:.2f}"] for name, s in zip(jobs, seconds, strict=True)])


def large_jobs(table):
    fit = [*DISCRIMEN, "fit", table, "--target", "label", "-o", table.with_suffix(".model")]
    out = ["-o", table.with_name("out.parquet")]
    return {
        "fit": fit,
        "fit --model qda": [*fit, "--model", "qda"],
        "predict (qda)": [*DISCRIMEN, "predict", table.with_suffix(".model"), table, *out],
        "decide (20 classes)": [*DISCRIMEN, "decide", table, "--from", "scores", "--keep", "label", *out],
    }


def peak_memory(tables):
    small, large = (large_jobs(table) for table in tables.values())
    rows = []
    for name in small:
        (_, low), (seconds, high) = run(small[name]), run(large[name])
        rows.append([name, f"{low:.0f}", f"{high:.0f}", f"{high / low - 1:+.0%}", f"{seconds:.1f}"])
    sizes = [f"MB at {n_rows:,} rows" for n_rows in tables]
    print_table(["job", *sizes, "growth", "seconds"], rows)


def against_peer(table, repeats):
    peers = [[sys.executable, "-c", PEER, table, solver] for solver in ("eigen", "svd")]
    ours, *theirs = median_seconds([large_jobs(table)["fit --model qda"], *peers], repeats)
    print_table(
        ["fit --model qda", "pandas + scikit-learn, eigen", "svd", "ratio to the faster"],
        [[*(f"{seconds:.1f} s" for seconds in (ours, *theirs)), f"{min(theirs) / ours:.1f}"]],
    )


def against_yardsticks(table, repeats):
    jobs = large_jobs(table)
    jobs["pyarrow reads and writes it"] = [sys.executable, "-c", COPY, table, table.with_name("out.parquet")]
    rows = []
    for job, yardstick in (
        ("predict (qda)", "fit --model qda"),
        ("decide (20 classes)", "pyarrow reads and writes it"),
    ):
        theirs, ours = median_seconds([jobs[yardstick], jobs[job]], repeats)
        rows.append([job, f"{ours:.1f}", yardstick, f"{theirs:.1f}", f"{ours / theirs:.2f}"])
    print_table(["job", "seconds", "yardstick", "seconds", "ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the larger table")
    parser.add_argument("--repeats", type=int, default=3, help="of each comparison")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        small_jobs(folder)
        tables = {n_rows: folder / f"{n_rows}.parquet" for n_rows in (options.rows // 10, options.rows)}
        # In another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            list(pool.map(write_table, tables.values(), tables))
        peak_memory(tables)
        against_yardsticks(tables[options.rows], options.repeats)
        against_peer(tables[options.rows], options.repeats)


if __name__ == "__main__":
    main()
