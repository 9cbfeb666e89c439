import platform
from importlib import metadata

import typer

from partree.errors import InputError
from partree.version import VERSION


def doctor() -> None:
    """Check the install: versions, cores, the kernels' cache, and a two-rank MPI job."""
    from partree.comm.diagnosis import LIBRARIES, available_cores, try_two_ranks
    from partree.comm.launcher import find_launcher
    from partree.kernels.jit import CACHE

    _line("partree", f"{VERSION} on Python {platform.python_version()}, {platform.platform()}")
    _line("libraries", ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES))
    _line("cores", str(available_cores()))
    for folder in CACHE.readable_folders:
        if folder == CACHE.writable_folder:
            _line("kernels", f"compiled on first use, into {folder}")
        else:
            _line("kernels", f"read from {folder}, which cannot be written")
    if CACHE.writable_folder is None:
        which = "any others are " if CACHE.readable_folders else ""
        _line("kernels", f"{which}compiled on every run: set NUMBA_CACHE_DIR to a writable folder")
    try:
        launcher = find_launcher()
    except InputError as error:
        _line("MPI", f"{error}. One process can train and predict without it")
        return
    _line("launcher", " ".join(launcher))
    try:
        link = try_two_ranks()
    except InputError as error:
        _line("MPI", f"not working: {error}")
        raise typer.Exit(1) from None
    _line("MPI", f"{link.library}, working on 2 ranks")
    _line("link", f"latency {link.latency * 1e6:.1f} us, bandwidth {link.bandwidth / 1e9:.2f} GB/s")


def _line(name: str, text: str) -> None:
    print(f"{name:<10} {text}", flush=True)
