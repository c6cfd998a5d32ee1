"""A report, an evaluation or a monitoring as one self-contained HTML page."""

from collections.abc import Iterator
from typing import BinaryIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from discrimen import __version__
from discrimen.analysis.evaluation.appraisal import Appraisal
from discrimen.analysis.evaluation.verdicts import COST, verdicts
from discrimen.analysis.monitoring.monitoring import Monitoring
from discrimen.analysis.report.findings import Findings
from discrimen.analysis.report.notable import notable_tables
from discrimen.analysis.report.pictures import pictures, result_pictures
from discrimen.analysis.report.study import Study
from discrimen.analysis.report.terms import terms
from discrimen.analysis.report.validation import Validation
from discrimen.errors import Message, Option, printable
from discrimen.results.display import Answer, rows_text
from discrimen.results.strict_json import to_json
from discrimen.scorecard.card import Card

_TELLING_RISE = 0.001  # in log loss
_LOSS = Option("loss", python="loss=")


def write_report(study: Study, page: BinaryIO, figures: BinaryIO | None) -> None:
    findings = Findings.of(study)
    page.write(_render(findings).encode())
    if figures:
        figures.write(to_json(findings.figures()))


def result_page(result: Appraisal | Monitoring, title: str, subject: str) -> str:
    return _fill(
        "result.html",
        title=title,
        subject=subject,
        remarks=list(result._remarks()),
        answers=list(result._answers()),
        pictures=list(result_pictures(result)),
        tables=result._tables(),
    )


def _fill(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_without_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(version=__version__, **values)


def _answers(findings: Findings, validation: Validation) -> Iterator[Answer]:
    best, rise = next(iter(validation.importance.items()), ("", 0))
    yield from verdicts(
        validation.evaluation,
        findings.has_own_priors,
        best * (rise > _TELLING_RISE and len(validation.importance) > 1),
    )
    if validation.evaluation.cost is None:
        hint = Message("If some mistakes cost more than others, pass a loss table with ", _LOSS, ".")
        yield Answer(COST, "No costs given", findings.study.spell(hint))


def _render(findings: Findings) -> str:
    study, validation, statistics = findings.study, findings.validation, findings.statistics
    model, reclassification = study.classifier, findings.reclassification
    assert model.counts is not None
    left_out = [note for note in model.notes if note.startswith("Left out")]
    return _fill(
        "page.html",
        title=f"Predicting {study.target}",
        table_name=study.table_name,
        rows=rows_text(model.counts.sum()),
        n_classes=len(model.classes),
        n_features=study.features.n_columns,
        why_not_validated=findings.why_not_validated,
        answers=validation and list(_answers(findings, validation)),
        terms=validation and terms(findings, validation),
        pictures=list(pictures(findings)),
        performance=validation and validation.evaluation._tables(),
        reclassification=reclassification and reclassification.tables(),
        columns=[
            *(findings.stepwise._tables() if findings.stepwise else ()),
            *(validation.column_tables(model.features.names) if validation else ()),
        ],
        notable=validation and notable_tables(validation.most_doubtful, validation.least_typical),
        statistics=list(statistics._tables()),
        level=statistics._level,
        selects=study.selects,
        absent=list(statistics._absences()),
        model_notes=[note for note in model.notes if note not in left_out],
        card=model.scorecard and Card.of(model),
        model_tables=findings.fisher._tables() if findings.fisher else [],
        left_out=[*left_out, *statistics.left_out],
    )


def _without_controls(value: object) -> object:
    """Every value passes through here on its way into the page. The template's own markup stays as it is."""
    return value if hasattr(value, "__html__") else printable(value)
