"""A progress bar for tables of more than one batch."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager

from discrimen.table.batches import Batch


@contextmanager
def progress(batches: Generator[Batch, None, None], doing: str) -> Iterator[Iterator[Batch]]:
    """The same batches, with a bar on a terminal if `doing` names it. The block's end closes bar and file."""
    with closing(batches), ExitStack() as stack:
        yield _with_bar(batches, doing, stack) if doing and sys.stderr.isatty() else batches


def _with_bar(batches: Iterator[Batch], doing: str, stack: ExitStack) -> Iterator[Batch]:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(doing, total=1)
    for batch in batches:
        if not (batch.is_last or bar.live.is_started):
            stack.enter_context(bar)
        yield batch
        bar.update(task, completed=batch.done)
