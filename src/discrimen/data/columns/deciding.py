"""From the tallies of a table's columns to their kinds, with one message for all that share a fault."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from discrimen.data.columns.dates import ORDER_OPTION
from discrimen.data.columns.forms import is_unit
from discrimen.data.columns.kinds import (
    CATEGORY,
    DATE,
    DATE_ORDERS,
    DURATION,
    NUMBER,
    ONE_OR_BLANK,
    TICK_BOX,
    Kind,
)
from discrimen.data.columns.tally import FEW_WORDS, ColumnTally
from discrimen.errors import AUTOMATIC, InputError, Option, listing, warn

_REFUSED = ("words", "below limit", "units")
_IGNORE = "X without them"


class Verdict(NamedTuple):
    kind: Kind
    remark: str = ""  # what the user is told: a key of `_message`
    forms: Collection[str] = ()  # of the cells that it is about


class Judge(NamedTuple):
    """The rules, and what the user or the table has said that bears on them."""

    thousands: str = ""  # the table's separator, where a cell has shown it
    date_order: str = ""
    reads_below_limit: bool = False
    # In a frame, which has a type for numbers, text is some evidence that a column is not of numbers.
    is_frame: bool = False

    def verdict(self, tally: ColumnTally) -> Verdict:
        if tally.is_declared:
            return Verdict(TICK_BOX if tally.has_one_mark else CATEGORY)
        if not (forms := tally.forms):
            return Verdict(NUMBER)
        dates, units = [form for form in forms if form.startswith("date")], list(filter(is_unit, forms))
        n_numbers = tally.count("number", "quantity", *units)
        if tally.has_one_mark and (tally.levels == {"1"} or forms == ["word"]):
            return Verdict(ONE_OR_BLANK if tally.levels == {"1"} else TICK_BOX)
        if 2 * tally.count(*dates) > tally.count(*forms):
            return self._of_dates(forms, dates)
        if forms == ["duration"]:
            return Verdict(DURATION)
        if 2 * tally.rows["duration"] > tally.count(*forms) and not tally.has_few_values:
            return Verdict(CATEGORY, "times", [form for form in forms if form != "duration"])
        if n_numbers < tally.count("word", "duration", *dates):
            return Verdict(CATEGORY)
        return self._of_numbers(tally, units)

    def as_numbers(self, tally: ColumnTally) -> Kind:
        """The kind of a column that has to be numeric, such as a time. Other cells are then refused."""
        dates = [form for form in tally.forms if form.startswith("date")]
        if 2 * tally.count(*dates) > tally.count(*tally.forms):
            return DATE._replace(order=self._of_dates(dates, dates).kind.order)
        kind = self.verdict(tally).kind
        return NUMBER if kind.is_categorical or kind == ONE_OR_BLANK else kind

    def refuses(self, tallies: Mapping[str, ColumnTally]) -> bool:
        return any(self.verdict(tally).remark in _REFUSED for tally in tallies.values())

    def needs_thousands(self, tallies: Mapping[str, ColumnTally]) -> bool:
        """Whether the table's separator could matter, which may take a pass to find."""
        return any(
            each.separators and not self.verdict(each).kind.is_categorical for each in tallies.values()
        )

    def leaves_doubt(self, tally: ColumnTally) -> bool:
        """Whether the rows after those tallied must be seen too."""
        if tally.is_declared:
            return len(tally.levels) <= 1
        return not tally.forms or tally.has_one_mark or bool(self.verdict(tally).remark)

    def _of_dates(self, forms: list[str], dates: list[str]) -> Verdict:
        shown = [order for order in DATE_ORDERS if f"date {order}" in dates]
        if others := [form for form in forms if form not in dates]:
            return Verdict(CATEGORY, "times", others)
        if dates == ["date"]:
            return Verdict(DATE._replace(order=self.date_order))
        if len(shown) == 1 and ("date" not in dates or self.date_order):
            return Verdict(DATE._replace(order=shown[0]))
        if shown or ("date" in dates and not self.date_order):
            return Verdict(CATEGORY, "formats", dates)
        if self.date_order:
            return Verdict(DATE._replace(order=self.date_order))
        return Verdict(CATEGORY, "order", dates)

    def _of_numbers(self, tally: ColumnTally, units: list[str]) -> Verdict:
        words = [form for form in tally.forms if form not in ("number", "limit", *units)]
        kind = NUMBER._replace(
            unit=units[0] if units and tally.count(*units) >= tally.rows["number"] else "",
            thousands=self.thousands if self.thousands in tally.separators else "",
        )
        if len(units) > 1:
            return Verdict(kind, "units", units)
        # A bare amount among dollars is dollars, but a bare 5 among percentages could be 5% or 500%.
        if units and tally.rows["number"] and kind.unit in ("", "%"):
            is_few = tally.has_few_values
            return Verdict(CATEGORY, "few", units) if is_few else Verdict(kind, "units", ["number", *units])
        if words and tally.has_few_values:
            return Verdict(CATEGORY, "few", words)
        if "limit" in tally.forms and not (words or self.reads_below_limit):
            return Verdict(kind, "below limit", ["limit"])
        n_words = sum(tally.spellings[form] for form in words)
        if self.is_frame and n_words > max(FEW_WORDS, tally.spellings.total() / 10):
            return Verdict(CATEGORY, "codes", words)
        return Verdict(kind, "words", words) if words else Verdict(kind)

    def decide(self, tallies: Mapping[str, ColumnTally], where: str = "") -> dict[str, Kind]:
        """Each column's kind. `where` names the table in a refusal."""
        verdicts = {name: self.verdict(tally) for name, tally in tallies.items()}
        remarked: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for name, (_, remark, forms) in verdicts.items():
            examples = tallies[name].examples
            if remark:
                cells = [list(examples.get(form, {}).items()) for form in forms]
                is_each_named = remark in ("formats", "units")
                remarked[remark][name] = dict(
                    cell for some in cells for cell in some[: is_each_named or None]
                )
            if remark == "words" and "limit" in examples and not self.reads_below_limit:
                remarked["below limit"][name] = examples["limit"]
        if refused := [remark for remark in _REFUSED if remark in remarked]:
            pieces = [piece for remark in refused for piece in (" ", *_message(remark, remarked[remark]))]
            raise InputError(where and f"{where}: ", *pieces[1:])
        for remark, columns in remarked.items():
            warn(*_message(remark, columns))
        return {name: verdict.kind for name, verdict in verdicts.items()}


def only_numbers(kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    """The kinds for LDA and QDA, which take no categories or dates, and to which a blank is missing."""
    dates = [name for name, kind in kinds.items() if kind.name == DATE.name]
    words = [name for name, kind in kinds.items() if kind.is_categorical]
    found = {"the text or categories": words, "the dates": dates}
    if which := [f"{what} in {listing(names)}" for what, names in found.items() if names]:
        raise InputError(
            f"LDA and QDA take only numbers, not {' or '.join(which)}. Pass ",
            Option("ignore", ",".join([*words, *dates][:12]), python=_IGNORE),
            ", or use ",
            AUTOMATIC,
            ". A date can also be given as a number, such as the days since a start." if dates else ".",
        )
    return {name: NUMBER if kind == ONE_OR_BLANK else kind for name, kind in kinds.items()}


def _message(remark: str, columns: Mapping[str, Mapping[str, str]]) -> tuple[str | Option, ...]:
    """`columns` holds the cells in question, with their places."""
    named = "Column " + ", ".join(
        f"{name!r} ({listing([text[:60] for text in cells][:3])}{next(iter(cells.values()), '')})"
        for name, cells in list(columns.items())[:40]
    )
    categorical = Option("categorical", ",".join(columns), python="a categorical type")
    match remark:
        case "few":
            return (f"{named} has few values and not all are numbers, so it is read as a category.",)
        case "codes":
            return (f"{named} has numbers and many other texts, so it is read as a category.",)
        case "order":
            cause = f"{named} holds dates that could be {' or '.join(DATE_ORDERS)}, so it is read as text."
            return f"{cause} To use them as dates, pass ", ORDER_OPTION, "."
        case "formats":
            return (f"{named} holds dates in several formats, so it is read as text. Write them alike.",)
        case "times":
            cause = f"{named} holds something else among its dates or times, so it is read as text."
            return cause, *_remedies(columns, categorical)
        case "below limit":
            half = Option("below_limit", "half", python="numbers in their place, such as half the limit")
            cause = f"{named} holds results below a detection limit."
            return f"{cause} Pass ", half, "; or, if its values are categories, ", categorical, "."
        case "units":
            return (f"{named} mixes currencies or units. Write all its amounts in the same one.",)
    return f"{named} holds a cell that is not a number, among numbers.", *_remedies(columns, categorical)


def _remedies(columns: Mapping[str, Mapping[str, str]], categorical: Option) -> Iterator[str | Option]:
    """A few words mark missing values, and to call their column a category would lose its numbers."""
    many = [name for name, cells in columns.items() if len(cells) > FEW_WORDS]
    words = dict.fromkeys(word for name, cells in columns.items() if name not in many for word in cells)
    if words:
        yield " Correct those cells; or, if they mark missing values, pass"
        for at, word in enumerate(words):
            yield " "
            yield Option("missing", word, python=f"{'and ' * bool(at)}NaN for {word!r}")
        yield "."
    if many:
        yield f" If {listing(many)} holds amounts, write them as bare numbers; if codes, pass "
        yield categorical._replace(value=",".join(many))
        yield "."
