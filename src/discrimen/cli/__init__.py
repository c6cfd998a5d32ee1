"""The command line: arguments in, text out. Start at `app`.

The commands, the modules that declare their flags, and `display.messages` load for ``--help``, so they
import NumPy, Arrow and Rich only inside functions.
"""

import atexit
import gc
import io
import os
import signal
import sys

from discrimen.kernels.threads import thread_count


def main() -> None:
    # Arrow's own allocator holds on to freed batches, which raises the peak memory.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Idle BLAS threads would spin on the cores that read the next batch.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # BLAS and Arrow count the host's cores, not a container's share of them.
    os.environ.setdefault("OMP_NUM_THREADS", str(thread_count()))
    # Importing libraries makes many objects and no garbage, so collect seldom, and not at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Unwind as Ctrl-C does, so that unfinished files are removed.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may lie outside the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")

    from discrimen.cli.app import app

    # Typer builds every command's parser first, so it gets only the one that is asked for.
    asked = [command for command in app.registered_commands if command.name in sys.argv[1:2]]
    app.registered_commands = asked or app.registered_commands
    # Typer would also expand the ? of --missing ?, so `flags.file_flags` expands the names of tables alone.
    app(prog_name="discrimen", windows_expand_args=False)
