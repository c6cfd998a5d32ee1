"""What a report is made from, whether the rows came from a file or from Python."""

from collections.abc import Callable
from dataclasses import dataclass

from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.rows import Rows, Source
from discrimen.errors import Message
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.specification import Gaussian, Specification


@dataclass(frozen=True)
class Study:
    table_name: str
    target: str
    source: Source  # It must deliver its chunks in order.
    features: Features
    specification: Specification
    classifier: Classifier  # fitted to the whole source
    # From positions in the source to what a reader calls those rows, and to the actions and their losses.
    names_at: Callable[[Indices], list[str]]
    losses_at: Callable[[Indices], tuple[Labels, Floats] | None]
    spell: Callable[[Message], str]  # with options as flags, or as arguments

    @property
    def options(self) -> CovarianceOptions | None:
        """Those of LDA and QDA, which have tables of their own."""
        return self.specification.options if isinstance(self.specification, Gaussian) else None

    @property
    def selects(self) -> bool:
        return self.options is not None and self.options.select is not None

    def cells(self, rows: Rows, classifier: Classifier) -> Cells:
        """The columns of the source's rows that a classifier reads."""
        categories = dict(zip(self.features.categorical, rows.categories, strict=True))
        return Cells(
            classifier.features.narrow(rows.numbers),
            tuple(categories[name] for name in classifier.features.categorical),
        )
