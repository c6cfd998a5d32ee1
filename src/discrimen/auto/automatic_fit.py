"""The automatic model.

1. Screening leaves out identifiers, pools rare levels, sets outliers and sentinels aside, and records each
   column's range. New values are held within that range.
2. Rows are held out so that copies, near copies and groups stay together, and are predicted only from earlier
   rows where there is a time.
3. Each learner in turn offers scorers, with their scores on the held-out rows.
4. Stacking adds those scores up, with the weights that give the least log loss. It keeps an offer only if
   the loss falls by more than luck would give.
5. Each column that matters gets weights of its own, for the rows that lack it.
6. With few rows, or a gain that could be luck, every posterior is smoothed towards the priors.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from discrimen.auto.absent_columns import calibrated_without_columns
from discrimen.auto.learners.boosted_trees import learn_trees
from discrimen.auto.learners.gaussians.learn_gaussians import learn_gaussians
from discrimen.auto.learners.learner import Member
from discrimen.auto.learners.level_frequencies import learn_frequencies
from discrimen.auto.learners.nystrom import learn_kernel_ridge
from discrimen.auto.learners.word_regression import learn_words, without_idle_texts
from discrimen.auto.screening.leaks import warn_of_leaks
from discrimen.auto.screening.screen import screen
from discrimen.auto.screening.screened import Screened
from discrimen.auto.screening.unused import without_unused
from discrimen.auto.smoothing import smoothed_towards_priors
from discrimen.auto.stacking import Stacking
from discrimen.auto.survey import Survey
from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Transformed
from discrimen.gaussian.fitting.gaussian_fit import check_classes, class_priors
from discrimen.rows.rows import Source
from discrimen.table.schema import Schema

# Given the stack so far, a learner makes offers, each of members that are kept or left out together.
Learner: TypeAlias = Callable[[Screened, Stacking], Iterator[Sequence[Member]]]

LEARNERS: tuple[Learner, ...] = (
    learn_gaussians,  # numbers, as an average of regularised discriminant analyses
    learn_frequencies,  # levels, informative missing values and the calendar, as in naive Bayes
    learn_words,  # free text, by logistic regression on its hashed words
)
FLEXIBLE_LEARNERS: tuple[Learner, ...] = (
    learn_trees,  # thresholds and interactions in a large table, by gradient boosting
    learn_kernel_ridge,  # thresholds, interactions and clusters, from similarity to some training rows
)


def fit_automatic(
    source: Source,
    features: Schema,
    priors: Priors | None = None,
    flexible: bool = True,
    not_identifiers: Iterable[Any] = (),
) -> Classifier:
    """`features` names the source's categorical columns; the result's features also hold their levels."""
    check_classes(source, features)
    survey = source.summarise(partial(Survey.of, categorical=features.categorical))
    classes = survey.totals.classes
    counts = survey.totals.weight
    shares = class_priors(classes, counts, priors, features.has_declared_classes)
    table = screen(survey, source, features, not_identifiers=not_identifiers)

    stacking = Stacking.empty(table.held)
    typicality = None
    learners = LEARNERS + FLEXIBLE_LEARNERS if flexible else LEARNERS
    for learner in learners:
        for offer in learner(table, stacking):
            stacking = stacking.offered(offer)
            typicality = typicality or offer[0].typicality
    assert typicality is not None  # The Gaussians always give it.

    features = without_idle_texts(table, stacking)
    scorer = calibrated_without_columns(stacking, table, features)
    warn_of_leaks(scorer, table.cells, table.cases, table.features)
    scorer, smoothing_notes = smoothed_towards_priors(scorer, stacking, table)

    notes = (*stacking.notes(), *table.notes, *smoothing_notes)
    scorer = Transformed(table.ranges, scorer)
    return without_unused(Classifier(classes, shares, features, scorer, typicality, counts, notes))
