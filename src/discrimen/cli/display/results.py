"""The table that predict and decide write: one row for each input row."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from discrimen.bayes.probabilities import PROBABILITY_OF
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.coded import Coded
from discrimen.scoring.batch_scoring import PREDICTED
from discrimen.table.batches import Batch
from discrimen.table.files import Table
from discrimen.table.levels import cell_text
from discrimen.table.output.choosing_writer import open_output
from discrimen.table.output.table_writer import Column, TableWriter


@dataclass(frozen=True)
class Results:
    writer: TableWriter
    classes: Labels

    def write(self, batch: Batch, posteriors: Floats, further: Sequence[Column]) -> None:
        predicted = Coded(self.classes, posteriors.argmax(axis=1))
        self.writer.write([*batch.verbatim, predicted, *posteriors.T, *further])


def class_headers(prefix: str, classes: Labels) -> list[str]:
    return [prefix + cell_text(label) for label in classes.tolist()]


@contextmanager
def open_results(
    output: str | None,
    verbatim: bool,
    table: Table,
    kept: Sequence[str],
    classes: Labels,
    further: Sequence[str],
) -> Iterator[Results]:
    """A file, CSV in a pipe, or a preview on a terminal."""
    names = [*kept, PREDICTED, *class_headers(PROBABILITY_OF, classes), *further]
    if output is None and sys.stdout.isatty():
        from discrimen.cli.display.preview import Preview

        preview = Preview(names, slice(len(kept) + 1, len(kept) + 1 + len(classes)))
        yield Results(preview, classes)
        preview.show()
    else:
        with open_output(output, names, verbatim, table) as writer:
            yield Results(writer, classes)
