"""Which models can combine the readings of a specimen. The formula is in `gaussian.density.readings`."""

from discrimen.bayes.priors import log_of
from discrimen.classifier.classifier import Classifier
from discrimen.gaussian.density.readings import specimen_posteriors
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells


class SpecimenScorer:
    """Making one refuses a model that is not LDA fitted with groups, before any rows are read."""

    def __init__(self, classifier: Classifier) -> None:
        metadata = classifier.metadata_for("combine the readings of a specimen")
        densities = classifier.scorer.densities_alone
        assert densities is not None
        self._correlation = metadata.reading_correlation()
        self._densities = densities
        self._log_priors = classifier.log_priors

    def posteriors(self, cells: Cells, specimens: Indices, priors: Floats | None) -> Floats:
        """(n_rows, n_classes) for each row, the posterior of its specimen. `priors` may differ by row."""
        log_priors = self._log_priors if priors is None else log_of(priors)
        return specimen_posteriors(self._densities, self._correlation, cells, specimens, log_priors)
