"""Results as tables of text, which the terminal, a notebook and the pages all show."""

import html
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from discrimen.errors import listing, printable
from discrimen.results.strict_json import fields_of, jsonable

_WIDTH = 88
# Longer tables show their most telling rows; the results themselves hold all.
MOST_ROWS = 30
# A function to apply by hand is listed whole, up to this many features.
MOST_TERMS = 100


@dataclass(frozen=True)
class TextTable:
    """Cells as text, with a sentence on how to read them. The first `n_names` columns are not numbers."""

    title: str
    header: Sequence[object]
    rows: list[list[str]]
    note: str
    n_names: int = 1

    @classmethod
    def of(cls, title: str, rows: Sequence[Mapping[str, str]], note: str, n_names: int = 1) -> "TextTable":
        """From rows that hold each cell under its heading."""
        return cls(title, list(rows[0]) if rows else [], [list(row.values()) for row in rows], note, n_names)

    @property
    def headings(self) -> list[str]:
        return [str(heading) for heading in self.header]

    @property
    def width(self) -> int:
        """In characters, with two between columns."""
        return sum(max(map(len, column)) + 2 for column in zip(self.headings, *self.rows, strict=True))

    def __str__(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.headings, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [printable(self.title)]
        for row in rows:
            cells = [
                cell.ljust(widths[j]) if j < self.n_names else cell.rjust(widths[j])
                for j, cell in enumerate(row)
            ]
            lines.append(f"  {'  '.join(cells)}".rstrip())
        lines.append(_paragraph(self.note, "  "))
        return "\n".join(lines).rstrip()

    def html(self) -> str:
        head = self._html_row("th", self.headings)
        body = "".join(self._html_row("td", row) for row in self.rows)
        return (
            f"<h4>{_escaped(self.title)}</h4><table><thead>{head}</thead><tbody>{body}</tbody></table>"
            f"<p>{_escaped(self.note)}</p>"
        )

    def _html_row(self, tag: str, cells: Sequence[str]) -> str:
        inside = ""
        for j, cell in enumerate(cells):
            side = "left" if j < self.n_names else "right"
            inside += f'<{tag} style="text-align: {side}">{_escaped(cell)}</{tag}>'
        return f"<tr>{inside}</tr>"


class Answer(NamedTuple):
    question: str
    headline: str
    detail: str

    def __str__(self) -> str:
        return f"{self.question} {self.headline}. {self.detail}"


class Result:
    """Prints as its remarks, answers and tables, in a terminal and in a notebook.

    A subclass fills in the hooks below, whose underscores keep them out of the public API. Other code reads
    them through `remarks_of`, `answers_of` and `tables_of`.
    """

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain lists, numbers and text, which ``json.dumps`` takes.

        Returns
        -------
        dict
            NaN and infinity are None.
        """
        return {key: jsonable(value) for key, value in self._data().items()}

    def _data(self) -> dict[str, Any]:
        return fields_of(self)

    def _remarks(self) -> Iterator[str]:
        yield from ()

    def _answers(self) -> Iterator[Answer]:
        yield from ()

    def _tables(self) -> Iterator[TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._remarks(), self._answers(), self._tables())

    def _repr_html_(self) -> str:
        remarks = (f"<p>{_escaped(str(text))}</p>" for text in (*self._remarks(), *self._answers()))
        # These classes keep a notebook from reading the text between two dollar signs as mathematics.
        inside = "".join([*remarks, *(table.html() for table in self._tables())])
        return f'<div class="tex2jax_ignore mathjax_ignore">{inside}</div>'


def remarks_of(result: Result) -> list[str]:
    return list(result._remarks())


def answers_of(result: Result) -> list[Answer]:
    return list(result._answers())


def tables_of(result: Result) -> list[TextTable]:
    return list(result._tables())


def as_text(remarks: Iterable[str], answers: Iterable[Answer], tables: Iterable[TextTable]) -> str:
    blocks = ["\n".join(map(_paragraph, remarks))]
    blocks += [_paragraph(str(answer)) for answer in answers]
    blocks += [str(table) for table in tables]
    return "\n\n".join(block for block in blocks if block)


def number(value: float) -> str:
    """Three decimals where they suit, and a dash for what is undefined."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "infinite"
    if value and not 1e-3 <= abs(value) < 1e9:
        return f"{value:.1e}"
    return f"{value:,.3f}" if abs(value) < 100 else f"{value:,.1f}"


def decimals(value: float, places: int) -> str:
    return "-" if math.isnan(value) else f"{value:.{places}f}"


def figure(value: float) -> str:
    """Six significant digits, for a coefficient that a reader applies by hand."""
    return "-" if math.isnan(value) else f"{value + 0.0:.6g}"


def value_text(value: float, is_date: bool = False) -> str:
    """The shortest text that reads back as the value. A date is in seconds, and is shown in UTC."""
    if is_date and abs(value) < 1e14:
        return str(np.datetime64(int(np.floor(value)), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return str(value + 0).removesuffix(".0")


def count(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.1f}"


def rows_text(n_rows: float) -> str:
    return "1 row" if n_rows == 1 else f"{count(n_rows)} rows"


def by_class(n_rows: Mapping[Any, float]) -> str:
    """A sentence that counts some rows by class, the most first."""
    ranked = sorted((label for label in n_rows if n_rows[label]), key=lambda label: (-n_rows[label], label))
    shown = ", ".join(f"{count(n_rows[label])} of {listing([label])}" for label in ranked[:MOST_ROWS])
    if len(ranked) > MOST_ROWS:
        shown += ", and others"
    return f"By class: {shown}."


def percent(share: float) -> str:
    """Never rounded to exactly none or all."""
    if math.isnan(share):
        return "-"
    if 0 < share < 9.5e-4:
        return "<0.001%" if share < 1e-5 else f"{100 * share:.1g}%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-14 else f"{share:.1%}"


def span(low: float, high: float) -> str:
    return "-" if math.isnan(low) else f"{percent(low)} to {percent(high)}"


def with_interval(form: str, value: float, low: float, high: float) -> str:
    if math.isnan(low):
        return "-" if math.isnan(value) else form.format(value)
    return f"{form} ({form}-{form})".format(value, low, high)


def ranged(value: float, low: float, high: float) -> str:
    """A number of either sign, with its interval."""
    if math.isnan(value) or math.isnan(low):
        return number(value)
    return f"{number(value)} ({number(low)} to {number(high)})"


def cut_short(n_shown: int, n_all: int, which: str, things: str) -> str:
    """The end of the note on a table that shows only some of its rows."""
    return f" These are the {which} {n_shown} of {n_all:,} {things}." if n_shown < n_all else ""


def p_value(p: float) -> str:
    return "<0.0001" if p < 1e-4 else decimals(p, 4)


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), _WIDTH, initial_indent=indent, subsequent_indent=indent)
