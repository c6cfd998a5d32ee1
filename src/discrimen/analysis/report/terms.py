"""The terms on which a report's figures hold."""

from collections.abc import Iterator

from discrimen.analysis.report.findings import Findings
from discrimen.analysis.report.validation import Validation
from discrimen.errors import Message, Option, listing
from discrimen.results.display import percent


def terms(findings: Findings, validation: Validation) -> Iterator[str]:
    model, n_groups = findings.study.classifier, validation.evaluation.n_groups
    yield (
        f"These figures are cross-validated in {validation.folds} folds: each row was predicted by a model "
        f"that was selected and fitted without {'any row of its group' if n_groups else 'it'}."
    )
    if n_groups:
        yield f"The intervals allow for the rows coming in {n_groups:,} groups."
    else:
        hint = "If rows come in groups, such as several from one person, these figures flatter: pass "
        yield findings.study.spell(Message(hint, Option("groups", python="groups="), "."))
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
        yield "Rates and costs hold where the classes are as common as in this table."
    if findings.sample.rows.weights is not None:
        yield "Weights count as numbers of cases, and each row is held out with all of its weight."
    if validation.classes_not_held_out.size:
        yield (
            f"A class with a single {'group' if n_groups else 'row'} cannot be held out, so the figures say "
            f"nothing of finding {listing(validation.classes_not_held_out)}."
        )
