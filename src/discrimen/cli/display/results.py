"""The table that predict and decide write: one row for each input row."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from discrimen.bayes.decision import choose
from discrimen.bayes.loss import LossTable, align_loss
from discrimen.data.arrays import Floats, Labels
from discrimen.data.coded import Coded
from discrimen.io.tables import Batch, Column, TableWriter, open_output
from discrimen.io.tables.levels import cell_text

PREDICTED = "predicted"
PROBABILITY_OF = "p_"


@dataclass(frozen=True)
class Results:
    writer: TableWriter
    classes: Labels
    loss: tuple[Labels, Floats] | None  # the actions, and their losses in the order of the classes

    def write(self, batch: Batch, posteriors: Floats, *extras: Floats) -> None:
        columns: list[Column] = [
            *batch.verbatim,
            Coded(self.classes, posteriors.argmax(axis=1)),
            *posteriors.T,
        ]
        if self.loss is not None:
            actions, losses = self.loss
            # Deciding among positions spares each row a copy of its action's name.
            decision = choose(posteriors, np.arange(len(actions)), losses)
            columns += [Coded(actions, decision.action), decision.risk]
        self.writer.write([*columns, *extras])


@contextmanager
def open_results(
    output: str | None,
    verbatim: bool,
    kept: Sequence[str],
    classes: Labels,
    loss: LossTable | None,
    *extras: str,
) -> Iterator[Results]:
    """A file, CSV in a pipe, or a preview on a terminal. A loss table that does not fit stops it first."""
    aligned = None if loss is None else align_loss(loss, len(classes), classes)
    names = [*kept, PREDICTED, *(PROBABILITY_OF + cell_text(label) for label in classes.tolist())]
    probabilities = slice(len(kept) + 1, len(names))
    names += [*(() if loss is None else ("action", "expected_loss")), *extras]
    if output is None and sys.stdout.isatty():
        from discrimen.cli.display.preview import Preview

        preview = Preview(names, probabilities)
        yield Results(preview, classes, aligned)
        preview.show()
    else:
        with open_output(output, names, verbatim=verbatim) as writer:
            yield Results(writer, classes, aligned)
