"""`discrimen predict`."""

from typing import Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.files import DataFiles, LossFile, ModelFile
from discrimen.cli.flags.reading import Reading
from discrimen.cli.flags.writing import Writing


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

    from discrimen.analysis.prevalence import estimate_prevalence
    from discrimen.cli.display.results import open_results
    from discrimen.cli.flags.lists import class_priors, find_columns
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.model_file import read_classifier
    from discrimen.io.rows.new_rows import read_cells

    writing.protect(model, *data, loss)
    classifier = read_classifier(model)
    losses = None if loss is None else read_loss(loss, reading, classifier.classes)
    if priors is not None and priors != "estimate":
        classifier = replace(classifier, priors=class_priors(priors, classifier.classes))
    with reading.open(data) as table:
        kept = find_columns(table, writing.keep)
        with open_results(
            writing.output, writing.verbatim, kept, classifier.classes, losses, "typicality"
        ) as results:
            if priors == "estimate":
                with read_cells(table, classifier.features, keep=kept, doing="Estimating priors") as batches:
                    shares, basis = estimate_prevalence(classifier, batches)
                named = (f"{label}={p:.4g}" for label, p in zip(classifier.classes, shares, strict=True))
                say(f"Estimated priors, from {basis}: {', '.join(named)}")
                classifier = replace(classifier, priors=shares)
            with read_cells(table, classifier.features, keep=kept) as batches:
                for batch, cells in batches:
                    with batch.placed():
                        posteriors = classifier.score(cells, "posterior")
                        typicality = classifier.typicality(cells)
                    results.write(batch, posteriors, typicality)
