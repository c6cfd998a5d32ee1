"""Tables and paragraphs for people to read."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from discrimen.errors import printable

_PIPE_WIDTH = 120
_LONGEST_CELL = 60


class Screen:
    """Standard output. All text is shown as it is, never as markup or control codes."""

    def __init__(self) -> None:
        self._console = Console()
        if not self._console.is_terminal:
            self._console.width = _PIPE_WIDTH

    def paragraph(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=not self._console.is_terminal)

    def heading(self, text: str) -> None:
        self.paragraph()
        self.paragraph(text, "bold")

    def table(self, columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> None:
        self._console.print(_table(columns, rows, padding=int(self.fits(columns, rows, padding=1))))

    def fits(self, columns: Sequence[Column], rows: Sequence[Sequence[str]], padding: int = 0) -> bool:
        width = self._console.width
        if len(columns) > width:
            return False
        roomy = self._console.options.update_width(2 * width)
        return self._console.measure(_table(columns, rows, padding), options=roomy).maximum <= width


def text_column(name: object) -> Column:
    return Column(_cell(name), overflow="fold")


def number_column(name: object) -> Column:
    return Column(_cell(name), justify="right", overflow="fold")


def _table(columns: Sequence[Column], rows: Sequence[Sequence[str]], padding: int) -> Table:
    table = Table(
        *(column.copy() for column in columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, padding, 0, 0),
    )
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def _cell(value: object) -> Text:
    text = Text(printable(value))
    text.truncate(_LONGEST_CELL, overflow="ellipsis")
    return text
