"""A model in words and tables, cut to what a person can read."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from discrimen.analysis.classical.fisher import Cut, Fisher
from discrimen.classifier.classifier import Classifier
from discrimen.cli.display.terminal import Screen, number_column, text_column
from discrimen.errors import counted, listing
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.target import in_order
from discrimen.scorecard.card import Card
from discrimen.table.fields import DATE, DURATION, NUMBER, ONE_OR_BLANK, UNUSED
from discrimen.table.schema import Schema

_KINDS = {
    NUMBER.name: "Numbers",
    DATE.name: "Dates",
    DURATION.name: "Durations",
    ONE_OR_BLANK.name: "Ticks, as 1 or blank",
    UNUSED.name: "Not used",
}
_MOST_ROWS = 40
_LINE = 80
_MOST_CLASSES_ACROSS = 12


def print_summary(classifier: Classifier, card: Card | None) -> None:
    screen = Screen()
    for note in classifier.notes:
        screen.paragraph(note)
    order = in_order(classifier.classes, classifier.features.class_order)
    _print_classes(screen, classifier, order)
    _print_features(screen, classifier.features)
    densities = classifier.fitted_scorer.densities_alone
    classes = classifier.classes[order]
    if card is not None:
        for line in ["", *str(card).splitlines()]:
            screen.paragraph(line)
    if densities is not None:
        names = classifier.features.names[:_MOST_ROWS]
        which = _first(len(names), classifier.features.n_numeric, "features")
        which += _first(_MOST_CLASSES_ACROSS, len(classes), "classes")
        screen.heading(f"Class means{which}")
        _print_by_class(screen, classes, names, densities.means[order, :_MOST_ROWS])
        if (fisher := Fisher.of(classifier)) is not None:
            screen.heading(f"Weights of the linear scores (Fisher's classification functions){which}")
            terms = np.column_stack([fisher.weights[:, :_MOST_ROWS], fisher.constants])
            _print_by_class(screen, classes, [*names, "(intercept)"], terms[order])
            if fisher.cut is not None:
                _print_cut(screen, fisher.cut, classifier)


def _print_cut(screen: Screen, cut: Cut, classifier: Classifier) -> None:
    screen.heading("Discriminant function and cutting score")
    if classifier.features.n_numeric <= _MOST_ROWS:
        terms = np.append(cut.coefficients, cut.constant)[None]
        _print_by_class(screen, np.array(["LD1"]), [*classifier.features.names, "(constant)"], terms)
    else:
        screen.paragraph("A row's score is the LD1 that predict --add canonical gives.")
    for line in textwrap.wrap(cut.in_words(classifier.classes), _LINE):
        screen.paragraph(line)


def _print_classes(screen: Screen, classifier: Classifier, order: Indices) -> None:
    classes = classifier.classes
    counts = classifier.counts
    of_target = f" of {target!r}" if (target := classifier.features.target) else ""
    screen.heading(f"{len(classes):,} classes{of_target}{_first(_MOST_ROWS, len(classes), 'classes')}")
    rows = [
        [str(classes[k]), "" if counts is None else f"{counts[k]:,.10g}", f"{classifier.priors[k]:.4g}"]
        for k in order[:_MOST_ROWS]
    ]
    screen.table([text_column("class"), number_column("rows"), number_column("prior")], rows)


def _print_features(screen: Screen, features: Schema) -> None:
    screen.heading(counted(features.n_columns, "feature"))
    if features.numeric is None:
        screen.paragraph("They have no names, and are matched by position.")
    by_kind = defaultdict(list)
    for name in features.numeric or ():
        kind = features.kind_of(name)
        by_kind[_KINDS[kind.name], kind.unit or kind.order].append(name)
    for (heading, form), names in by_kind.items():
        title = f"{heading} ({form})" if form else heading
        screen.paragraph(f"{title}: {listing(names, _MOST_ROWS)}")
    if features.reads_below_limit:
        screen.paragraph("Results below a limit are read as half of it.")
    if features.declared_missing:
        screen.paragraph(
            f"Also read as missing values: {listing(features.declared_missing.spellings, _MOST_ROWS)}"
        )
    if features.texts:
        screen.paragraph(f"Free text: {listing(features.texts, _MOST_ROWS)}")
    for name, levels in zip(features.categorical[:_MOST_ROWS], features.levels, strict=False):
        if name not in features.texts:
            screen.paragraph(f"Levels of {name!r}: {listing(levels)}")
    if rest := features.categorical[_MOST_ROWS:]:
        screen.paragraph(f"Further categories: {listing(rest)}")


def _print_by_class(screen: Screen, classes: Labels, names: Sequence[str], values: Floats) -> None:
    """Features down and classes across, in as many tables as the width of the screen calls for."""
    columns = [text_column(""), *map(number_column, classes[:_MOST_CLASSES_ACROSS])]
    shown = zip(names, values[:_MOST_CLASSES_ACROSS].T, strict=True)
    rows = [[name, *(f"{value:.6g}" for value in row)] for name, row in shown]
    while len(columns) > 1:
        stop = len(columns)
        while stop > 2 and not screen.fits(columns[:stop], [row[:stop] for row in rows]):
            stop -= 1
        screen.table(columns[:stop], [row[:stop] for row in rows])
        # The next table has the features' names again, beside the classes that did not fit.
        columns = columns[:1] + columns[stop:]
        rows = [row[:1] + row[stop:] for row in rows]
        if len(columns) > 1:
            screen.paragraph()


def _first(shown: int, total: int, what: str) -> str:
    return f", first {shown} {what} shown" if shown < total else ""
