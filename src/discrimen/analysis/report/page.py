"""A report, an evaluation or a monitoring as one self-contained HTML page."""

from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined

from discrimen import __version__
from discrimen.analysis.evaluation.evaluation import figures_of
from discrimen.analysis.evaluation.evaluation_tables import positive_remark
from discrimen.analysis.evaluation.table_evaluation import TableEvaluation
from discrimen.analysis.evaluation.verdicts import COST_QUESTION, verdicts
from discrimen.analysis.monitoring.monitoring import Monitoring
from discrimen.analysis.report.findings import Findings, terms
from discrimen.analysis.report.notable import notable_tables
from discrimen.analysis.report.pictures import pictures, result_pictures
from discrimen.analysis.report.study import Study
from discrimen.analysis.report.validation import Validation
from discrimen.errors import Message, Option, counted, printable
from discrimen.results.display import Answer, TextTable, answers_of, remarks_of, rows_text, tables_of
from discrimen.scorecard.card import Card

_TELLING_RISE = 0.001  # in log loss


def report_page(findings: Findings) -> str:
    study = findings.study
    model = study.classifier
    validation = findings.validation
    statistics = findings.statistics
    return _fill(
        "page.html",
        title=f"Predicting {study.table.target}",
        table_name=study.table.name,
        rows=rows_text(study.counts.sum()),
        n_classes=len(model.classes),
        features=counted(study.table.features.n_columns, "feature"),
        # The classical statistics are the very model of LDA and QDA, and only background to any other.
        is_classical=study.options is not None,
        why_not_validated=findings.why_not_validated,
        answers=[] if validation is None else list(_answers(study, validation)),
        terms=[] if validation is None else _terms(study, validation),
        pictures=list(pictures(findings)),
        performance=[] if validation is None else tables_of(validation.evaluation),
        reclassification=[] if findings.reclassification is None else findings.reclassification.tables(),
        columns=list(_column_tables(findings)),
        rows_to_check=list(_row_tables(findings)),
        statistics=tables_of(statistics),
        level=statistics._level,
        selects=study.selects,
        absent=list(statistics._absences()),
        card=None if model.scorecard is None else Card.of(model),
        notes=[*model.notes, *statistics.left_out],
        model_tables=[] if findings.fisher is None else tables_of(findings.fisher),
    )


def result_page(result: TableEvaluation | Monitoring, title: str, subject: str) -> str:
    return _fill(
        "result.html",
        title=title,
        subject=subject,
        remarks=remarks_of(result),
        answers=answers_of(result),
        pictures=list(result_pictures(result)),
        tables=tables_of(result),
    )


def _answers(study: Study, validation: Validation) -> Iterator[Answer]:
    most_needed = None
    if len(validation.importance) > 1:
        name, rise = next(iter(validation.importance.items()))
        most_needed = name if rise > _TELLING_RISE else None
    yield from verdicts(figures_of(validation.evaluation), most_needed)
    if validation.evaluation.cost is None:
        loss = Option("loss", python="loss=")
        hint = Message("If some mistakes cost more than others, pass a loss table with ", loss, ".")
        yield Answer(COST_QUESTION, "No costs given", study.table.spell(hint))


def _terms(study: Study, validation: Validation) -> list[str]:
    figures = figures_of(validation.evaluation)
    sentences = list(terms(study, validation))
    return sentences if figures.positive is None else [positive_remark(figures), *sentences]


def _column_tables(findings: Findings) -> Iterator[TextTable]:
    if findings.stepwise is not None:
        yield from tables_of(findings.stepwise)
    if findings.validation is not None:
        yield from findings.validation.column_tables(findings.study.classifier)


def _row_tables(findings: Findings) -> Iterator[TextTable]:
    if findings.validation is not None:
        yield from notable_tables(findings.validation.most_doubtful, findings.validation.least_typical)
    if findings.outliers is not None:
        yield from tables_of(findings.outliers)


def _fill(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_without_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(remarks_of=remarks_of, tables_of=tables_of)
    return templates.get_template(template).render(version=__version__, **values)


def _without_controls(value: object) -> object:
    """Every value passes through here on its way into the page. The template's own markup stays as it is."""
    return value if hasattr(value, "__html__") else printable(value)
