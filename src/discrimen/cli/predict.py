"""`discrimen predict`."""

from typing import Annotated

from typer import Option

from discrimen.cli.options import DataFiles, LossFile, ModelFile, Reading, Writing


def predict(
    *,
    model: ModelFile,
    data: DataFiles,
    loss: LossFile = None,
    priors: Annotated[
        str | None,
        Option(
            metavar="LABEL=P,...|estimate",
            help="Each class's prior, in place of the model's; or estimate them from these rows.",
        ),
    ] = None,
    writing: Writing,
    reading: Reading,
) -> None:
    """Give each row's probabilities and least costly action."""
    from dataclasses import replace

    from discrimen.cli.inputs import placed, read_cells, read_loss
    from discrimen.cli.lists import class_priors, find_columns
    from discrimen.cli.prevalence import estimate_prevalence
    from discrimen.cli.results import open_results
    from discrimen.io.model_file import read_classifier
    from discrimen.io.tables import open_table

    writing.protect(model, *data, loss)
    classifier = read_classifier(model)
    losses = None if loss is None else read_loss(loss, reading, classifier.classes)
    if priors is not None and priors != "estimate":
        classifier = replace(classifier, priors=class_priors(priors, classifier.classes))
    with open_table(data, reading.options) as table:
        kept = find_columns(table, writing.keep)
        with open_results(writing, kept, classifier.classes, losses, "typicality") as results:
            if priors == "estimate":
                classifier = replace(classifier, priors=estimate_prevalence(table, classifier, kept))
            with read_cells(table, classifier.features, keep=kept) as batches:
                for batch, cells in batches:
                    with placed(batch):
                        posteriors = classifier.score(cells, "posterior")
                        typicality = classifier.likelihood.typicality(cells, allow_gaps=True)
                    results.write(batch, posteriors, typicality)
