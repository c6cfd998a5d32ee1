"""Findings as one self-contained HTML page."""

from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined

from discrimen import __version__
from discrimen.analysis.display import TextTable, p_value, percent, rows_text
from discrimen.analysis.report.findings import Findings, NotableRow, Validation
from discrimen.analysis.report.pictures import pictures
from discrimen.analysis.report.summary import answers, terms


def render(findings: Findings, table_name: str, target: str) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    model, validation, statistics = findings.classifier, findings.validation, findings.statistics
    assert model.counts is not None
    left_out = [note for note in model.notes if note.startswith("Left out")]
    return templates.get_template("page.html").render(
        version=__version__,
        table_name=table_name,
        target=target,
        rows=rows_text(model.counts.sum()),
        n_classes=len(model.classes),
        n_features=model.features.n_numeric + len(model.features.categorical),
        why_not_validated=findings.why_not_validated,
        answers=validation and answers(findings, validation.evaluation),
        terms=validation and terms(findings, validation),
        pictures=list(pictures(findings)),
        performance=validation and validation.evaluation._tables(),
        notable=validation and _notable_tables(validation),
        statistics=list(statistics._tables()),
        absent=list(statistics._absences()),
        model_notes=[note for note in model.notes if note not in left_out],
        left_out=[*left_out, *statistics.left_out],
    )


def _notable_tables(validation: Validation) -> Iterator[TextTable]:
    def names(row: NotableRow) -> list[str]:
        return [row.place, str(row.label), str(row.predicted)]

    yield TextTable(
        "Most doubtful rows",
        ["Row", "Label", "Predicted", "P(label)"],
        [[*names(row), percent(row.label_probability)] for row in validation.most_doubtful],
        "The rows whose own label got the lowest probability when they were held out. Check their labels.",
        n_names=3,
    )
    if validation.least_typical:
        yield TextTable(
            "Least typical rows",
            ["Row", "Label", "Predicted", "Typicality"],
            [[*names(row), p_value(row.typicality)] for row in validation.least_typical],
            "The rows furthest from every class when they were held out. About one ordinary row in a "
            "hundred falls below 0.01. Check their values.",
            n_names=3,
        )
