"""`discrimen predict`."""

from typing import Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.deciding import Deciding, read_places
from discrimen.cli.flags.files import PRIORS, DataFiles, ModelFile
from discrimen.cli.flags.reading import Reading
from discrimen.cli.flags.writing import Writing


def predict(
    *,
    model: ModelFile,
    data: DataFiles,
    priors: Annotated[
        str | None,
        Option(
            metavar=f"{PRIORS}|equal|estimate",
            help="Each class's prior, in place of the model's; or estimate them from these rows.",
        ),
    ] = None,
    add: Annotated[
        list[str] | None,
        Option(
            metavar="WHAT,...",
            help="Further columns: reasons, canonical, distances, typicalities or interval.",
        ),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="CLASS", help="Let --add reasons say why not this class, for every row.")
    ] = None,
    level: Annotated[
        float | None, Option(metavar="P", help="The level of --add interval; 0.9 by default.")
    ] = None,
    deciding: Deciding,
    writing: Writing,
    reading: Reading,
) -> None:
    """Give each row's probabilities and least costly action."""
    from dataclasses import replace
    from functools import partial

    from discrimen.cli.display.results import open_results
    from discrimen.cli.flags.additions import Additions
    from discrimen.cli.flags.lists import find_columns, flag_priors
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.model_file import read_classifier
    from discrimen.io.rows.new_rows import read_cells
    from discrimen.io.scoring.batch_scoring import BatchScoring
    from discrimen.io.scoring.policy import Policy
    from discrimen.io.scoring.refitting import estimate_prevalence

    deciding.check()
    writing.protect(model, *data, deciding.loss, deciding.sets)
    classifier = read_classifier(model)
    classes, read = classifier.classes, partial(read_cells, classifier=classifier)
    reading = reading.with_missing_of(classifier.features)
    additions = Additions(add, level, against, classifier)
    loss = None if deciding.loss is None else read_loss(deciding.loss, reading, classes)
    if priors is not None and priors != "estimate":
        classifier = replace(classifier, priors=flag_priors(priors, classes))
    with reading.open(data) as table:
        kept = find_columns(table, writing.keep)
        policy = Policy(loss, read_places(deciding.capacity, loss), classes, table)
        names = [*deciding.names, "typicality", *additions.names]
        with open_results(writing.output, writing.verbatim, table, kept, classes, names) as results:
            if priors == "estimate":
                with read(table, keep=kept, amounts=policy.amounts, doing="Estimating priors") as batches:
                    shares, basis = estimate_prevalence(classifier, batches)
                named = (f"{label}={p:.4g}" for label, p in zip(classes, shares, strict=True))
                say(f"Estimated priors, from {basis}: {', '.join(named)}")
                classifier = replace(classifier, priors=shares)
            scoring = BatchScoring(classes, read, partial(classifier.score, output="posterior"))
            policy.sets = deciding.set_rule(scoring, reading)
            policy.share_out(scoring, kept)
            with read(table, keep=kept, amounts=policy.amounts) as batches:
                for batch, cells in batches:
                    with batch.placed():
                        posteriors, typicality = classifier.posteriors_and_typicality(cells)
                        concluded = policy.columns(batch, posteriors)
                        added = additions.columns(classifier, cells)
                    results.write(batch, posteriors, [*concluded, typicality, *added])
    for saving in policy.savings():
        say(saving)
