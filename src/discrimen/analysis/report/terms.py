"""The terms on which a report's figures hold."""

from collections.abc import Iterator

from discrimen.analysis.report.findings import Findings
from discrimen.analysis.report.validation import Validation
from discrimen.errors import Message, Option
from discrimen.results.display import percent


def terms(findings: Findings, validation: Validation) -> Iterator[str]:
    study, model, folds = findings.study, findings.study.classifier, validation._held_out.folds
    has_groups, has_time = folds.rows.groups is not None, folds.rows.time is not None
    when = " It saw only strictly earlier rows, so the earliest were never predicted." * has_time
    itself = "it" if folds.splits.units is None else "it or its copies"
    yield (
        f"These figures are cross-validated in {validation.folds} folds: each row was predicted by a model "
        f"that was selected and fitted without {'any row of its group' if has_groups else itself}.{when}"
    )
    if n_groups := validation.evaluation.n_groups:
        units = "groups" if has_groups else "sets of copies"
        yield f"The intervals allow for the rows coming in {n_groups:,} {units}."
    if folds.has_alike_neighbours:
        yield "Rows that stand next to each other are far more alike than chance would make them."
    if not has_groups:
        hint = "If rows come in groups, such as several from one person, these figures flatter: pass "
        yield study.spell(Message(hint, Option("groups", python="groups="), "."))
    if folds.has_alike_neighbours:
        yield study.spell(Message("If they are a series, pass ", Option("time", python="time="), "."))
    if validation.rows_used < validation.rows_available:
        yield (
            "Cross-validation, classification tables and plots use a random sample of "
            f"{validation.rows_used:,} of the {validation.rows_available:,} rows, with extra rows of rare "
            "classes. The model and the classical statistics use them all."
        )
    if findings.has_own_priors:
        shares = [f"{percent(p)} {label}" for label, p in zip(model.classes, model.priors, strict=True)]
        yield (
            "Rates and costs hold where the classes are as common as the given priors say "
            f"({', '.join(shares)}), not as in this table. Counts of rows are not reweighted."
        )
    else:
        where = "the rows judged" if has_time else "this table"
        yield f"Rates and costs hold where the classes are as common as in {where}."
    if len(folds.rows) > len(findings.sample.rows):
        yield "Weights count as numbers of cases, which are held out apart, since this is a table of counts."
    elif folds.rows.weights is not None:
        yield "Weights count as numbers of cases, and each row is held out with all of its weight."
    if folds.never_judged:
        yield folds.never_judged
