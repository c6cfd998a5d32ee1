"""`discrimen predict`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.deciding import Deciding, Rejecting, Unknown, read_places
from discrimen.cli.flags.file_flags import PRIORS, DataFiles, ModelFile
from discrimen.cli.flags.reading_flags import Reading
from discrimen.cli.flags.writing_flags import Writing
from discrimen.errors import InputError

if TYPE_CHECKING:
    from discrimen.classifier.classifier import Classifier
    from discrimen.table.files import Table

_ESTIMATE = "estimate"


def predict(
    *,
    model: ModelFile,
    data: DataFiles,
    priors: Annotated[
        str | None,
        Option(
            metavar=f"{PRIORS}|equal|estimate",
            help="Each class's prior or its column, in place of the model's; or estimate them.",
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
    groups: Annotated[
        str | None, Option(metavar="COL", help="lda: give each row the posterior of its specimen's readings.")
    ] = None,
    unknown: Unknown = None,
    deciding: Deciding,
    rejecting: Rejecting,
    writing: Writing,
    reading: Reading,
) -> None:
    """Give each row's probabilities and least costly action."""
    from functools import partial

    from discrimen.classifier.specimens import SpecimenScorer
    from discrimen.cli.display.results import open_results
    from discrimen.cli.flags.additions import Additions
    from discrimen.cli.flags.lists import declare_unknown, find_columns, parse_column_priors, parse_priors
    from discrimen.cli.flags.loss_flag import read_loss
    from discrimen.model_file import read_classifier
    from discrimen.scoring.batch_scoring import BatchScoring
    from discrimen.scoring.new_rows import read_cells
    from discrimen.scoring.policy import Policy

    deciding.check()
    rejection = rejecting.rejection()
    writing.protect(model, *data, deciding.loss, deciding.sets)
    classifier = declare_unknown(read_classifier(model), unknown)
    classes = classifier.classes
    reading = reading.with_missing_of(classifier.features)
    loss = None if deciding.loss is None else read_loss(deciding.loss, reading, classes)
    column_priors = None if priors is None else parse_column_priors(priors)
    if priors not in (None, _ESTIMATE) and column_priors is None:
        classifier = classifier.with_priors(parse_priors(priors))
    is_plain = column_priors is None and groups is None
    additions = Additions(add, level, against, classifier, has_plain_posteriors=is_plain)
    if groups is not None:
        if deciding.sets is not None or priors == _ESTIMATE:
            raise InputError("--sets and --priors estimate are for single rows. Leave them out, or --groups.")
        specimen_scorer = SpecimenScorer(classifier)

    with reading.open(data) as table:
        kept = find_columns(table, writing.keep)
        policy = Policy(loss, read_places(deciding.capacity, loss), classes, table, rejection)
        names = [*policy.names, *deciding.set_names, "typicality", *additions.names]
        with open_results(writing.output, writing.verbatim, table, kept, classes, names) as results:
            if priors == _ESTIMATE:
                classifier = _with_estimated_priors(classifier, table, kept, policy.amounts)
            read = partial(read_cells, classifier=classifier)
            scoring = BatchScoring(classes, read, classifier.posteriors_and_typicality, column_priors)
            policy.sets = deciding.set_rule(scoring, reading)
            if groups is not None:
                scoring = scoring.by_specimen(
                    specimen_scorer, table, table.find(groups), kept, policy.amounts
                )
            policy.share_out(scoring, kept)
            with scoring.batches(table, keep=kept, amounts=policy.amounts, doing="Predicting") as batches:
                for scored in batches:
                    with scored.batch.placed():
                        added = additions.columns(classifier, scored.cells)
                    further = [*policy.columns(scored), scored.typicality, *added]
                    results.write(scored.batch, scored.posteriors, further)
    for saving in policy.savings():
        say(saving)


def _with_estimated_priors(
    classifier: "Classifier", table: "Table", kept: list[str], amounts: list[str]
) -> "Classifier":
    from discrimen.scoring.new_rows import read_cells
    from discrimen.scoring.refitting import estimate_prevalence

    with read_cells(table, classifier, keep=kept, amounts=amounts, doing="Estimating priors") as batches:
        shares, basis = estimate_prevalence(classifier, batches)
    named = [f"{label}={share:.4g}" for label, share in zip(classifier.classes, shares, strict=True)]
    say(f"Estimated priors, from {basis}: {', '.join(named)}")
    return classifier.with_priors(shares)
