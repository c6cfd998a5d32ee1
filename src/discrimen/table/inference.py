"""The one inference of a table's columns, for files and data frames alike.

The *head* of the table, about two million cells, is looked at in three steps:

1. A column of plain numbers throughout the head is numeric.
2. For any other, the first rows propose a kind, and the rest of the head is read that way as a check.
3. A column that fails the check is counted in full, and so is one whose first rows leave a doubt, for as
   far into the table as the doubt lasts.

A later cell that does not fit its column is refused when it is read.
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discrimen.errors import AUTOMATIC, InputError, Option, listing, warn
from discrimen.rows.arrays import Floats
from discrimen.table.arrow_columns import is_number, to_floats
from discrimen.table.fields import DATE, NUMBER, ONE_OR_BLANK, BadCell, Field, Kind
from discrimen.table.form_counts import Examples, FormCounts
from discrimen.table.forms import Form, form_of
from discrimen.table.kind_rules import Finding, KindRules, Remark, message
from discrimen.table.missing_values import blank_numbers
from discrimen.table.numbers import SHARE_OF_LIMIT
from discrimen.table.origin import HEAD_ROWS, Block, Origin, numbers_from_column

HEAD_CELLS = 2_000_000
_COUNTED_AT_ONCE = 20_000  # rows, after each lot of which a doubt may be gone

# More rows may settle these, or add to the cells that the message should name.
_OPEN_REMARKS = {Remark.FEW_VALUES, Remark.UNCLEAR_ORDER, Remark.WORD_AMONG_NUMBERS, Remark.BELOW_LIMIT}


class _Piece(NamedTuple):
    """A block, with where it is from."""

    origin: Origin
    block: Block
    positions: Mapping[str, int]

    def add_to(self, name: str, counts: FormCounts, start: int, stop: int) -> None:
        position = self.positions[name]
        column = self.block.columns[position] if counts.is_declared else self.block.values(position)

        def place(row: int) -> str:
            return f" in {self.origin.line_word} {self.block.line_of(start + row)}"

        counts.add(column[start:stop], self.origin.style, place)


@dataclass(frozen=True)
class Census:
    """What was seen of a table's columns. Those of several parts of it merge."""

    names: Sequence[str]
    counts: Mapping[str, FormCounts]  # of all but the columns of plain numbers
    rules: KindRules

    @classmethod
    def take(
        cls,
        origins: Sequence[Origin],
        names: Sequence[str],
        rules: KindRules,
        declared: Collection[str] = (),
        *,
        first_rows_only: bool = False,
        is_one_part: bool = False,
    ) -> "Census":
        """The user has `declared` some columns to be categorical.

        With `first_rows_only`, the head is one block. Of a table that `is_one_part` of many, all text is
        counted, since only the whole shows its kind.
        """
        first = origins[0]
        positions = dict(zip(names, first.locate(names), strict=True))
        declared = set(declared)
        if rules.numbers_only:
            unknown = [
                name for name in names if name in declared or not first.stores_numbers(positions[name])
            ]
        else:
            unknown = list(names)
            declared.update(name for name in names if first.is_categorical(positions[name]))

        head, is_whole = _head(origins, unknown, 1 if first_rows_only else HEAD_CELLS)
        plain = _plain_numbers(head, unknown) - declared
        counts = {}
        for name in unknown:
            is_text_of_part = is_one_part and not first.stores_numbers(positions[name])
            if name not in plain or is_text_of_part:
                counts[name] = _count_first_rows(head, name, FormCounts(name in declared))

        n_head_rows = sum(piece.block.n_rows for piece in head)
        if n_head_rows > HEAD_ROWS or not is_whole:
            unsure = [
                name
                for name, first_rows in counts.items()
                if _leaves_doubt(first_rows, rules) or not _fits(head, name, first_rows, rules, is_one_part)
            ]
            recounted = {name: FormCounts(name in declared) for name in unsure}
            _count_while_in_doubt(origins, recounted, rules, n_head_rows)
            counts |= recounted
        return cls(names, counts, _with_decimal_mark(rules, first, counts.values()))

    def merge(self, other: "Census") -> "Census":
        """A column that one part shows to be of plain numbers is no tick box."""
        counts = {
            name: own.merge(other.counts[name]) for name, own in self.counts.items() if name in other.counts
        }
        thousands = self.rules.thousands or other.rules.thousands
        doubts_point = not thousands and (self.rules.doubts_point or other.rules.doubts_point)
        return Census(self.names, counts, self.rules._replace(thousands=thousands, doubts_point=doubts_point))

    def finding(self, name: str) -> Finding:
        return self.rules.find(self.counts[name]) if name in self.counts else Finding(NUMBER)

    def kinds(self, table_name: str = "") -> dict[str, Kind]:
        """Each column's kind, or else one refusal that names every column in doubt."""
        findings = {name: self.finding(name) for name in self.counts}
        _report(findings, table_name)
        kinds = {name: findings[name].kind if name in findings else NUMBER for name in self.names}
        if self.rules.numbers_only:
            _refuse_all_but_numbers(kinds)
        return kinds

    def numeric_kind(self, name: str) -> Kind:
        """The kind of a column that has to be numeric, such as a time. Its reading refuses other cells."""
        kind, remarks = self.finding(name)
        unclear = (Remark.UNCLEAR_POINT, Remark.UNCLEAR_CENTURY, Remark.UNCLEAR_CLOCK)
        _report({name: Finding(kind, {each: remarks[each] for each in unclear if each in remarks})})
        return NUMBER if kind.is_categorical or kind == ONE_OR_BLANK else kind


def _pieces(origins: Sequence[Origin], names: Sequence[str]) -> Generator[_Piece, None, None]:
    for origin in origins if names else ():
        positions = dict(zip(names, origin.locate(names), strict=True))
        with closing(origin.blocks(list(positions.values()))) as blocks:
            for block in blocks:
                yield _Piece(origin, block, positions)


def _head(origins: Sequence[Origin], names: Sequence[str], n_cells: int) -> tuple[list[_Piece], bool]:
    """The first blocks, and whether they are all."""
    head: list[_Piece] = []
    with closing(_pieces(origins, names)) as pieces:
        for piece in pieces:
            if n_cells <= 0:
                return head, False
            head.append(piece)
            n_cells -= piece.block.n_rows * len(piece.block.columns)
    return head, True


def _plain_numbers(head: Sequence[_Piece], names: Sequence[str]) -> set[str]:
    """The columns whose head holds only plain numbers, and not just the ones of a tick box."""
    if not head:
        return set()
    stored = []
    spelled = []
    for name in names:
        first_cell = head[0].block.values(head[0].positions[name])[0]
        if is_number(first_cell.type):
            stored.append(name)
        elif first_cell.type == pa.string() and _may_be_number(first_cell.as_py() or ""):
            spelled.append(name)

    # One call for all the text, since a call for each column is slow in a wide table.
    together = _with_amounts(head, spelled) if spelled else None
    # One odd cell fails that call for all, and then each column of text is tried alone.
    one_by_one = stored if together is not None else stored + spelled
    plain: set[str] = set(together or ())
    for name in one_by_one:
        plain.update(_with_amounts(head, [name]) or ())
    return plain


def _may_be_number(text: str) -> bool:
    """Asked of one cell first, since Arrow would go through every word of a category before it gave up."""
    return form_of(text.strip().lower()) in (Form.NUMBER, Form.MISSING)


def _with_amounts(head: Sequence[_Piece], names: Sequence[str]) -> set[str] | None:
    """Those of the columns that hold a number other than 1; or None, unless all their cells are plain."""
    has_amount = np.zeros(len(names), bool)
    for origin, block, positions in head:
        columns = [block.values(positions[name]) for name in names]
        style = origin.style
        if len(columns) == 1 and is_number(columns[0].type):
            values: Floats | None = to_floats(columns[0][:HEAD_ROWS])
        elif all(column.type == pa.string() for column in columns):
            cells = pa.concat_arrays(columns)
            may_group_thousands = not style.is_settled and pc.match_substring(cells, ".").true_count
            values = None if may_group_thousands else style.parse_plain(cells)
        else:
            values = None
        if values is None:
            return None
        by_column = blank_numbers(values, style.missing_numbers).reshape(len(names), -1)
        rules_out_ticks = (by_column != 1) & ~np.isnan(by_column)
        has_amount |= rules_out_ticks.any(axis=1)
    return set(compress(names, has_amount))


def _count_first_rows(head: Sequence[_Piece], name: str, counts: FormCounts) -> FormCounts:
    n_wanted = HEAD_ROWS
    for piece in head:
        if n_wanted > 0:
            piece.add_to(name, counts, 0, n_wanted)
            n_wanted -= piece.block.n_rows
    return counts


def _leaves_doubt(counts: FormCounts, rules: KindRules) -> bool:
    """Whether the rows after those counted must be seen too."""
    if counts.is_declared:
        return len(counts.levels) <= 1
    if not counts.forms or counts.has_one_mark or len(counts.levels) == 1:
        return True
    return not _OPEN_REMARKS.isdisjoint(rules.find(counts).remarks)


def _fits(head: Sequence[_Piece], name: str, counts: FormCounts, rules: KindRules, is_one_part: bool) -> bool:
    """Whether the whole head can be read as its first rows suggest."""
    kind, remarks = rules.find(counts)
    if kind.is_categorical:
        return True
    # What a short year or an unsettled point means depends on the other cells, which reading would not show.
    may_hide_thousands = kind.name == NUMBER.name and not head[0].origin.style.is_settled
    if remarks or is_one_part or counts.short_years or may_hide_thousands:
        return False
    share_of_limit = SHARE_OF_LIMIT if rules.reads_below_limit else None
    field = Field(name, kind, stand_in=0.0)
    try:
        for origin, block, positions in head:
            numbers_from_column(block.values(positions[name]), field, origin.style, share_of_limit)
    except BadCell:
        return False
    return True


def _count_while_in_doubt(
    origins: Sequence[Origin], counts: Mapping[str, FormCounts], rules: KindRules, n_head_rows: int
) -> None:
    def needs_more(name: str) -> bool:
        if _leaves_doubt(counts[name], rules):
            return True
        return n_counted < n_head_rows and not rules.find(counts[name]).kind.is_categorical

    pending = list(counts)
    n_counted = 0
    with closing(_pieces(origins, pending)) as pieces:
        for piece in pieces:
            for start in range(0, piece.block.n_rows, _COUNTED_AT_ONCE):
                stop = min(start + _COUNTED_AT_ONCE, piece.block.n_rows)
                for name in pending:
                    piece.add_to(name, counts[name], start, stop)
                n_counted += stop - start
                pending = list(filter(needs_more, pending))
                if not pending:
                    return


def _with_decimal_mark(rules: KindRules, origin: Origin, columns: Iterable[FormCounts]) -> KindRules:
    """The rules with what the table shows of its mark, which may take a pass to find, if that matters."""
    if not any(counts.separators and not rules.find(counts).kind.is_categorical for counts in columns):
        return rules
    style = origin.settled_style
    doubts_point = not (style.is_settled or origin.spells_stored_numbers)
    return rules._replace(thousands=style.thousands, doubts_point=doubts_point)


def _report(findings: Mapping[str, Finding], table_name: str = "") -> None:
    """Refuse the columns that are in doubt, or warn of those whose kind may surprise."""
    columns_with: dict[Remark, dict[str, Examples]] = defaultdict(dict)
    for name, finding in findings.items():
        for remark, examples in finding.remarks.items():
            columns_with[remark][name] = examples

    pieces: list[str | Option] = []
    for remark in Remark:
        if remark.is_refusal and remark in columns_with:
            pieces += [" ", *message(remark, columns_with[remark])]
    if pieces:
        raise InputError(f"{table_name}: " if table_name else "", *pieces[1:])
    for remark, columns in columns_with.items():
        warn(*message(remark, columns))


def _refuse_all_but_numbers(kinds: Mapping[str, Kind]) -> None:
    dates = [name for name, kind in kinds.items() if kind.name == DATE.name]
    words = [name for name, kind in kinds.items() if kind.is_categorical]
    found = {"the text or categories": words, "the dates": dates}
    if which := [f"{what} in {listing(names)}" for what, names in found.items() if names]:
        raise InputError(
            f"LDA and QDA take only numbers, not {' or '.join(which)}. Pass ",
            Option("ignore", ",".join([*words, *dates][:12]), python="X without them"),
            ", or use ",
            AUTOMATIC,
            ". A date can also be given as a number, such as the days since a start." if dates else ".",
        )
