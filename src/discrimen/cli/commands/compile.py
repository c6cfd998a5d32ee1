"""`discrimen compile`."""


def compile() -> None:
    """Compile the fast loops now, so that large jobs use them from the first."""
    from discrimen.cli.display.messages import say
    from discrimen.errors import InputError
    from discrimen.kernels.gate import is_compiler_off
    from discrimen.kernels.ledger import cache_folder

    if is_compiler_off():
        raise InputError("NUMBA_DISABLE_JIT is set, which turns the compiler off. Unset it.")
    if (folder := cache_folder()) is None:
        raise InputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    from discrimen.kernels.ahead import SMALLEST_JOBS, compile_each

    for number, kernel in enumerate(compile_each(), 1):
        say(f"{number} of {len(SMALLEST_JOBS)} ready: {kernel}")
    say(f"The cache is in {folder}. Run this again after upgrading discrimen, Numba or Python.")
