"""`discrimen update`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Target
from discrimen.cli.flags.file_flags import PRIORS, DataFiles, ModelFile
from discrimen.cli.flags.reading_flags import Reading
from discrimen.errors import InputError, counted, listing

if TYPE_CHECKING:
    from discrimen.bayes.priors import Priors
    from discrimen.classifier.classifier import Classifier
    from discrimen.table.files import Table
    from discrimen.table.layout import Roles


def update(
    *,
    model: ModelFile,
    data: DataFiles,
    target: Target,
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="The model file to write, which may be the same.")
    ],
    weight: Annotated[
        str | None, Option(metavar="COL", help="A column that says how many cases each row stands for.")
    ] = None,
    categorical: Annotated[
        str | None, Option(metavar="COL", help="The target, if its values are classes that do not look it.")
    ] = None,
    priors: Annotated[
        str | None,
        Option(
            metavar=f"{PRIORS}|equal", help="Each class's prior. Needed if a new class joins given priors."
        ),
    ] = None,
    recalibrate: Annotated[
        bool, Option("--recalibrate", help="Only fit a temperature and class offsets, which any model takes.")
    ] = False,
    reading: Reading,
) -> None:
    """Give an LDA or QDA model new rows and classes, or recalibrate any model."""
    from discrimen.atomic import check_output
    from discrimen.classifier.updating import updatable
    from discrimen.cli.flags.lists import parse_priors
    from discrimen.model_file import read_classifier, write_classifier

    check_output(output, data)
    earlier = read_classifier(model)
    given_priors = None if priors is None else parse_priors(priors)
    if not recalibrate:
        updatable(earlier)  # before any rows are read

    with reading.with_missing_of(earlier.features).open(data) as table:
        if recalibrate:
            classifier = _recalibrated(earlier, table, target, weight, given_priors)
            notes = [f"Wrote {output}. {classifier.notes[-1]}"]
        else:
            roles = _roles(earlier, table, target, weight, categorical)
            classifier, notes = _updated(earlier, table, roles, given_priors)
            notes += _notes_on_update(earlier, classifier, output)
    write_classifier(classifier, output)
    for note in notes:
        say(note)


def _roles(
    earlier: "Classifier", table: "Table", target: str, weight: str | None, categorical: str | None
) -> "Roles":
    """Which of the table's columns are the labels, the weights and the model's features."""
    from discrimen.scoring.new_rows import numeric_columns
    from discrimen.table.layout import Roles

    target = table.find(target)
    others = {target}
    if weight is not None:
        weight = table.find(weight)
        others.add(weight)
    if categorical is not None and table.find(categorical) != target:
        raise InputError(f"Here --categorical can only name the target, {target!r}. Leave it out.")
    columns = [table.find(name) for name in numeric_columns(table, earlier.features, others)]
    if shared := others.intersection(columns):
        raise InputError(
            f"{listing(shared)} is one of the model's features. Give --target and --weight other columns."
        )
    return Roles(target, weight, features=columns, categorical=[target] if categorical else [])


def _updated(
    earlier: "Classifier", table: "Table", roles: "Roles", priors: "Priors | None"
) -> tuple["Classifier", list[str]]:
    """The new model, and notes on the rows that were left out."""
    from discrimen.classifier.updating import update
    from discrimen.table.training import Training

    table.expect_classes(earlier.classes)
    training = Training(table, roles, complete_only=True, earlier=earlier.features)
    # These rows may bring a new code for a missing value, or the first results below a limit.
    earlier = replace(earlier, features=training.features)
    is_declared = bool(roles.categorical)
    classifier = training.fit(lambda source, _: update(earlier, source, priors, declared=is_declared))
    return classifier, list(training.left_out.notes)


def _notes_on_update(earlier: "Classifier", later: "Classifier", output: str) -> Iterator[str]:
    assert earlier.counts is not None
    assert later.counts is not None
    new_classes = sorted(set(later.classes.tolist()) - set(earlier.classes.tolist()))
    if new_classes:
        yield f"New classes: {listing(new_classes)}."
    n_earlier = earlier.counts.sum()
    n_new = later.counts.sum() - n_earlier
    yield (
        f"Wrote {output}: {len(later.classes):,} classes, from {counted(n_earlier, 'earlier row')} and "
        f"{counted(n_new, 'new row')}."
    )


def _recalibrated(
    earlier: "Classifier", table: "Table", target: str, weight: str | None, priors: "Priors | None"
) -> "Classifier":
    from discrimen.cli.flags.lists import find_target
    from discrimen.scoring.new_rows import read_cells
    from discrimen.scoring.refitting import recalibrate_on

    labels = [find_target(table, target, earlier.features)]
    is_spss_weight = weight is None
    weight = weight or table.weighted_by
    amounts = [] if weight is None else [table.find(weight)]
    with read_cells(table, earlier, labels=labels, amounts=amounts, doing="Recalibrating") as batches:
        classifier = recalibrate_on(earlier, batches, is_spss_weight)
    return classifier if priors is None else classifier.with_priors(priors)
