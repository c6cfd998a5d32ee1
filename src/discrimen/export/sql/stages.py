"""Nested SELECTs, each of which computes named values from those of the one inside it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlglot import exp

from discrimen.export.sql.engines import Engine
from discrimen.export.sql.expressions import Sql, number

_INPUT = "input"


class Stages:
    """Begin with the table's columns, `compute` values from them, go to the `next` stage, and so on."""

    def __init__(self, table: Sequence[str], engine: Engine, user_names: Iterable[str]) -> None:
        """`user_names` are those of the table's columns and the result's, which no value here may have."""
        self.engine = engine
        parts = [exp.to_identifier(name, quoted=True) for name in reversed(table)]
        self._source: Sql = exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))
        self._source.set("alias", exp.TableAlias(this=exp.to_identifier(_INPUT, quoted=True)))
        self._user_names = {name.lower() for name in user_names}
        self._name_counts: Counter[str] = Counter()
        self._values: dict[str, Sql] = {}  # of the present stage
        self._stages: list[dict[str, Sql]] = []

    def column(self, name: str) -> Sql:
        """A column of the table, for the first stage."""
        # Without the qualifier, SQLite would read a name that is absent as text.
        return exp.column(name, _INPUT, quoted=True)

    def compute(self, kind: str, value: Sql) -> Sql:
        """Add a value to the present stage, and return the column by which any later stage finds it."""
        name = self._new_name(kind)
        self._values[name] = value.unnest()
        return exp.column(name)

    def compute_all(self, kind: str, values: Iterable[Sql]) -> list[Sql]:
        """Compute some values, and go to the next stage."""
        columns = [self.compute(kind, value) for value in values]
        self.next()
        return columns

    def next(self) -> None:
        self._stages.append(self._values)
        self._values = {}

    def finish(self, columns: Sequence[tuple[str, Sql]]) -> str:
        """The text of the query that gives these named values."""
        results = [exp.alias_(value, name, quoted=True) for name, value in columns]
        source = self._source
        for depth, values in enumerate(self._select_lists(results), 1):
            select = exp.select(*values or [number(1)], copy=False).from_(source, copy=False)
            source = self.engine.computed_once(select).subquery(f"stage_{depth}", copy=False)
        query = exp.select(*results, copy=False).from_(source, copy=False)
        return query.sql(self.engine.dialect, pretty=True)

    def _select_lists(self, results: Sequence[Sql]) -> list[list[Sql]]:
        """For each stage, just what the next one reads: its own values, and earlier ones to hand on."""
        select_lists = []
        outer = results
        for values in reversed(self._stages):
            read = dict.fromkeys(column.name for value in outer for column in value.find_all(exp.Column))
            handed_on = [exp.column(name) for name in read if name not in values]
            computed = [exp.alias_(value, name) for name, value in values.items() if name in read]
            outer = [*handed_on, *computed]
            select_lists.append(outer)
        return select_lists[::-1]

    def _new_name(self, kind: str) -> str:
        """No name is used twice, since in ClickHouse an alias hides a column of the same name."""
        while True:
            name = f"{kind}_{self._name_counts[kind]}"
            self._name_counts[kind] += 1
            if name not in self._user_names:
                return name
