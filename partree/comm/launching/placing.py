"""Tell a launcher how many ranks to put on each host. Each has its own flag for that."""

import functools
import math
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from partree.errors import InputError

# What a launcher's --version prints, and its flags. Slurm is last, since Hydra also names it.
_FLAGS = (
    (("open mpi", "openrte", "open-mpi", "prrte"), "--map-by ppr:{each}:node"),
    (("hydra", "intel(r) mpi"), "-ppn {each}"),
    (("slurm",), "--nodes={hosts} --ntasks-per-node={each}"),
)
_PLACEHOLDER = "{ranks_per_host}"  # with which a user writes the flag of any other launcher


def placing(launcher: Sequence[str], ranks: int, ranks_per_host: int | None) -> list[str]:
    """Return the launcher's command, up to its -n, with the flags for `ranks_per_host`."""
    if ranks_per_host is None:
        if any(_PLACEHOLDER in word for word in launcher):
            raise InputError(f"the launcher has {_PLACEHOLDER}, so the config must set that key")
        return list(launcher)
    each, hosts = min(ranks_per_host, ranks), math.ceil(ranks / ranks_per_host)
    if any(_PLACEHOLDER in word for word in launcher):
        return [word.replace(_PLACEHOLDER, str(each)) for word in launcher]
    for marks, flags in _FLAGS:
        if any(mark in _version_of(launcher[0]) for mark in marks):
            return [*launcher, *flags.format(each=each, hosts=hosts).split()]
    raise InputError(
        f"ranks_per_host needs a flag of {launcher[0]} that partree does not know. Add it to the "
        f'launcher, as in "{launcher[0]} -N {_PLACEHOLDER}"'
    )


@functools.cache
def _version_of(program: str) -> str:
    """Return what the program's --version prints, in lower case, or "" if it cannot run."""
    with suppress(OSError, subprocess.TimeoutExpired):
        ended = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
        return (ended.stdout + ended.stderr).decode(errors="replace").lower()
    return ""
