"""Nested SELECTs, each of which computes named values from those of the one inside it."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.dialects import Dialect, Postgres, SQLite

from discrimen.data.columns.kinds import ONE_OR_BLANK
from discrimen.data.columns.missing import MISSING_NUMBERS
from discrimen.data.features import Features
from discrimen.export.sql.expressions import Sql, as_double, first_of, number
from discrimen.results.display import value_text

LARGEST = 1e308
_INPUT = "input"


class Stages:
    """Begin with the table's columns, `compute` from them in turn, and `finish`."""

    def __init__(self, table: Sequence[str], dialect: Dialect, features: Features) -> None:
        names = [exp.to_identifier(name, quoted=True) for name in reversed(table)]
        self._from: Sql = exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))
        self._from.set("alias", exp.TableAlias(this=exp.to_identifier(_INPUT, quoted=True)))
        self.features, self._dialect, self._depth = features, dialect, 0
        self._carried: dict[str, Sql] = {}

    def column(self, name: str) -> Sql:
        """Of the table. Without the qualifier, SQLite would read a name that is absent as text."""
        return exp.column(name, _INPUT, quoted=True)

    def number(self, name: str, bound: float = LARGEST) -> Sql:
        """A column as a double, or NULL if it is NaN, past the bound, or a declared sentinel."""
        column, is_sqlite = self.column(name), type(self._dialect) is SQLite
        conditions: list[Sql] = []
        if name in self.features.dates:
            column = exp.func("STRFTIME", "'%s'", column) if is_sqlite else exp.TimeToUnix(this=column)
        elif is_sqlite:  # Its columns can hold any text, which a cast would take for zero.
            numeric = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC")
            conditions.append(exp.Cast(this=column.copy(), to=numeric).eq(column))
        value = as_double(column)
        conditions.append(exp.Abs(this=value.copy()) <= number(bound))
        if self.features.declared_missing:
            conditions += [value.neq(number(sentinel)) for sentinel in self.features.declared_missing.numbers]
        blank = [(self.is_missing(name), number(0))] if self.features.kind_of(name) == ONE_OR_BLANK else []
        return first_of([(exp.and_(*conditions), value), *blank])

    def text(self, name: str) -> Sql:
        """A column as text without spaces around it, and empty for NULL."""
        return exp.func("COALESCE", exp.Trim(this=exp.cast(self.column(name), "text")), "''")

    def is_missing(self, name: str) -> Sql:
        """Whether a numeric column holds NULL, or a word or a declared sentinel for a missing value."""
        spellings, sentinels = self.features.declared_missing or ((), ())
        words = {
            *MISSING_NUMBERS,
            *map(str.lower, spellings),
            *map(value_text, sentinels),
            *map(str, sentinels),
        }
        return exp.Lower(this=self.text(name)).isin(*sorted(words))

    def carry(self, name: str, value: Sql) -> Sql:
        """Compute a value in the next stage, and pass it through all later ones."""
        self._carried[name] = value
        return exp.column(name)

    def compute(self, **groups: Sequence[Sql]) -> list[list[Sql]]:
        """Add a stage, and give the columns by which the next one finds each group's values."""
        named = [
            {f"{group}_{i}": value for i, value in enumerate(values)} for group, values in groups.items()
        ]
        values = self._carried | {name: value for group in named for name, value in group.items()}
        select = self._select(
            [
                value if value == exp.column(name) else exp.alias_(value.unnest(), name)
                for name, value in values.items()
            ]
        )
        # These two would paste each value into all its uses, which multiplies the work at every stage.
        if type(self._dialect) is SQLite:
            select = select.limit(-1, copy=False)
        if type(self._dialect) in (SQLite, Postgres):
            select = select.offset(0, copy=False)
        self._depth += 1
        self._from = select.subquery(f"stage_{self._depth}", copy=False)
        self._carried = {name: exp.column(name) for name in self._carried}
        return [[exp.column(name) for name in group] for group in named]

    def finish(self, columns: Sequence[tuple[str, Sql]]) -> str:
        select = self._select([exp.alias_(value, name, quoted=True) for name, value in columns])
        return select.sql(self._dialect, pretty=True)

    def _select(self, values: Sequence[Sql]) -> exp.Select:
        return exp.select(*values or [number(1)], copy=False).from_(self._from, copy=False)
