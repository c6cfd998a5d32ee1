"""The files that evaluate and report write."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from discrimen.errors import InputError
from discrimen.io.atomic import atomic_write, check_output


@contextmanager
def outputs(paths: Sequence[str | None], inputs: Sequence[str | None]) -> Iterator[list[BinaryIO | None]]:
    """Open the given outputs before the work, so that a bad path fails early. None appears unless all do."""
    given = [path for path in paths if path is not None]
    if len({Path(path).resolve() for path in given}) < len(given):
        raise InputError(f"Both outputs are {given[0]}. Give each its own name.")
    for path in given:
        check_output(path, filter(None, inputs))
    with ExitStack() as files:
        yield [None if path is None else files.enter_context(atomic_write(path)) for path in paths]
