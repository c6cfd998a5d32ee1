"""The flags that give columns their roles in a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.flags.file_flags import COLUMNS

if TYPE_CHECKING:
    from discrimen.table.files import Table
    from discrimen.table.layout import Roles

Target = Annotated[str, Option("--target", metavar="COL", help="The column of class labels.")]

By = Annotated[
    str | None,
    Option(
        "--by", metavar="COL", help="Also for each level of this column, period of dates or band of numbers."
    ),
]

Ignore = Annotated[list[str] | None, Option("--ignore", metavar=COLUMNS, help="Leave these columns out.")]


@dataclass(frozen=True)
class Columns:
    """Which columns to learn from."""

    target: Target
    features: Annotated[
        list[str] | None, Option(metavar=COLUMNS, help="Use only these columns. By default all are used.")
    ] = None
    ignore: Ignore = None
    categorical: Annotated[
        list[str] | None, Option(metavar=COLUMNS, help="Columns whose numbers are codes, not amounts.")
    ] = None
    weight: Annotated[
        str | None, Option(metavar="COL", help="A column that says how many cases each row stands for.")
    ] = None
    groups: Annotated[
        str | None,
        Option(metavar="COL", help="A column of people or batches, whose rows are held out together."),
    ] = None
    time: Annotated[
        str | None,
        Option(
            metavar="COL", help="A column of dates or numbers. Rows are judged by models of earlier rows."
        ),
    ] = None
    in_time_order: Annotated[
        bool, Option("--in-time-order", help="Like --time, where the rows run from earliest to latest.")
    ] = False

    def roles(self, table: "Table") -> "Roles":
        from discrimen.cli.flags.lists import find_columns
        from discrimen.table.layout import Roles

        def find(name: str | None) -> str | None:
            return None if name is None else table.find(name)

        return Roles(
            table.find(self.target),
            weight=find(self.weight),
            groups=find(self.groups),
            features=find_columns(table, self.features),
            ignored=find_columns(table, self.ignore),
            categorical=find_columns(table, self.categorical),
            time=find(self.time),
            in_time_order=self.in_time_order,
        )
