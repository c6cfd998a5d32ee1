"""The files that evaluate, monitor and report write."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from discrimen.errors import InputError, listing, require_extra
from discrimen.io.atomic import atomic_write, check_output
from discrimen.results.strict_json import to_json


@contextmanager
def outputs(
    paths: Sequence[str | None], inputs: Sequence[str | None], later: str | None = None
) -> Iterator[list[BinaryIO | None]]:
    """Open the given outputs before the work, so that a bad path fails early. None appears unless all do.

    `later` is one that the caller writes last.
    """
    given = [path for path in (*paths, later) if path is not None]
    if len({Path(path).resolve() for path in given}) < len(given):
        raise InputError(f"Two of the outputs {listing(given)} are one file. Give each its own name.")
    for path in given:
        check_output(path, filter(None, inputs))
    with ExitStack() as files:
        yield [None if path is None else files.enter_context(atomic_write(path)) for path in paths]


@contextmanager
def result_outputs(
    page: str | None, json: str | None, inputs: Sequence[str | None], later: str | None = None
) -> Iterator[Callable[[Any, str, Sequence[str]], None]]:
    """A function that writes a result, given what the page is about and the data's files."""
    if page is not None:
        require_extra("plot", "matplotlib", "jinja2")

    def write(result: Any, title: str, data: Sequence[str]) -> None:
        if page_file:
            from discrimen.analysis.report.page import result_page

            subject = f"On {listing(Path(path).name for path in data)}."
            page_file.write(result_page(result, title, subject).encode())
        if json_file:
            json_file.write(to_json(result))

    with outputs([page, json], inputs, later) as (page_file, json_file):
        yield write
