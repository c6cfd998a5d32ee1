"""`discrimen update`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Target
from discrimen.cli.flags.files import PRIORS, DataFiles, ModelFile
from discrimen.cli.flags.reading import Reading
from discrimen.errors import InputError, counted, listing

if TYPE_CHECKING:
    from discrimen.classifier.classifier import Classifier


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
    from discrimen.classifier.update import updatable, update as updated
    from discrimen.cli.flags.lists import parse_priors
    from discrimen.io.model_file import read_classifier, write_classifier
    from discrimen.io.scoring.new_rows import numeric_columns
    from discrimen.table.layout import Roles
    from discrimen.table.training import Training

    check_output(output, data)
    earlier, given = read_classifier(model), None if priors is None else parse_priors(priors)
    if recalibrate:
        classifier = _recalibrated(earlier, reading, data, target, weight)
        write_classifier(classifier if given is None else classifier.with_priors(given), output)
        say(f"Wrote {output}. {classifier.notes[-1]}")
        return
    updatable(earlier)
    with reading.with_missing_of(earlier.features).open(data) as table:
        target, weight = table.find(target), weight and table.find(weight)
        if categorical is not None and table.find(categorical) != target:
            raise InputError(f"Here --categorical can only name the target, {target!r}. Leave it out.")
        others, features = {target, weight or target}, earlier.features
        columns = [*map(table.find, numeric_columns(table, features, others))]
        if shared := others.intersection(columns):
            raise InputError(
                f"{listing(shared)} is one of the model's features. Give --target and --weight other columns."
            )
        roles = Roles(target, weight, features=columns, categorical=[target] if categorical else [])
        table.expect_classes(earlier.classes)
        training = Training(table, roles, complete_only=True, earlier=features)
        # These rows may bring a new code for a missing value, or the first results below a limit.
        earlier = replace(earlier, features=training.features)
        classifier = training.fit(
            lambda source, _: updated(earlier, source, given, declared=bool(categorical))
        )
    write_classifier(classifier, output)

    assert classifier.counts is not None
    assert earlier.counts is not None
    for note in training.left_out.notes:
        say(note)
    if new := sorted(set(classifier.classes.tolist()) - set(earlier.classes.tolist())):
        say(f"New classes: {listing(new)}.")
    say(
        f"Wrote {output}: {len(classifier.classes):,} classes, from "
        f"{counted(earlier.counts.sum(), 'earlier row')} and "
        f"{counted(classifier.counts.sum() - earlier.counts.sum(), 'new row')}."
    )


def _recalibrated(
    earlier: "Classifier", reading: Reading, data: list[str], target: str, weight: str | None
) -> "Classifier":
    from discrimen.cli.flags.lists import find_target
    from discrimen.io.scoring.new_rows import read_cells
    from discrimen.io.scoring.refitting import recalibrate_on

    features = earlier.features
    with reading.with_missing_of(features).open(data) as table:
        labels, amounts = (
            [find_target(table, target, features)],
            [] if weight is None else [table.find(weight)],
        )
        with read_cells(table, earlier, labels=labels, amounts=amounts, doing="Recalibrating") as batches:
            return recalibrate_on(earlier, batches)
