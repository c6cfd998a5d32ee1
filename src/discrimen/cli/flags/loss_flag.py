"""`--loss`."""

from collections.abc import Iterable

from discrimen.bayes.loss import LossTable
from discrimen.cli.flags.reading_flags import Reading
from discrimen.scoring.loss_file import LossCells, read_loss_cells, respelled
from discrimen.table.read_options import ReadOptions


def read_loss(path: str, reading: Reading, classes: Iterable[object]) -> LossTable:
    return loss_table(loss_cells(path, reading), classes)


def loss_cells(path: str, reading: Reading) -> LossCells:
    """The data's layout is not this file's, so only the encoding and the decimal mark are shared."""
    return read_loss_cells(path, ReadOptions(reading.encoding, decimal=reading.decimal))


def loss_table(cells: LossCells, classes: Iterable[object]) -> LossTable:
    return LossTable(respelled(cells, [str(label) for label in classes]))
