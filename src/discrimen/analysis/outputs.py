"""The files that evaluate, monitor and report write."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from discrimen.atomic import atomic_write, check_output
from discrimen.errors import InputError, listing, require_extra
from discrimen.results.strict_json import to_json

if TYPE_CHECKING:
    from discrimen.analysis.evaluation.table_evaluation import TableEvaluation
    from discrimen.analysis.monitoring.monitoring import Monitoring


class Outputs(NamedTuple):
    page: BinaryIO | None
    json: BinaryIO | None

    def write(self, result: "TableEvaluation | Monitoring", title: str, data_files: Sequence[str]) -> None:
        if self.page is not None:
            from discrimen.analysis.report.page import result_page

            subject = f"On {listing(Path(path).name for path in data_files)}."
            self.page.write(result_page(result, title, subject).encode())
        if self.json is not None:
            self.json.write(to_json(result))


@contextmanager
def outputs(
    page: str | None, json: str | None, inputs: Sequence[str | None], later: str | None = None
) -> Iterator[Outputs]:
    """Open the outputs before the work, so that a bad path fails early. Neither appears unless both do.

    `later` is one more, which the caller writes last.
    """
    if page is not None:
        require_extra("plot", "matplotlib", "jinja2")
    given = [path for path in (page, json, later) if path is not None]
    if len({Path(path).resolve() for path in given}) < len(given):
        raise InputError(f"Two of the outputs {listing(given)} are one file. Give each its own name.")
    for path in given:
        check_output(path, filter(None, inputs))
    with ExitStack() as files:
        yield Outputs(
            *(None if path is None else files.enter_context(atomic_write(path)) for path in (page, json))
        )
