"""Private. The command line: arguments in, text out.

`app`, `options`, `messages` and the commands' own modules load for ``--help``, so they import NumPy, Arrow
and Rich only inside functions.
"""

import os
import signal
import sys


def main() -> None:
    # Arrow's own allocator holds on to freed batches, which doubles the peak memory.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Unwind as Ctrl-C does, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    from discrimen.cli.app import app

    app(prog_name="discrimen")
