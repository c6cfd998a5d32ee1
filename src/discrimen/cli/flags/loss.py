"""`--loss`."""

from collections.abc import Iterable

from discrimen.bayes.loss import LossTable
from discrimen.cli.flags.reading import Reading
from discrimen.io.tables.losses import read_loss_cells
from discrimen.io.tables.options import ReadOptions


def read_loss(path: str, reading: Reading, classes: Iterable[object]) -> LossTable:
    """The data's layout is not this file's, so only the encoding and the decimal mark are shared."""
    options = ReadOptions(reading.encoding, decimal=reading.decimal)
    return LossTable(read_loss_cells(path, options, [str(label) for label in classes]))
