"""How a job was started and where it ran, so that its times can be judged and repeated."""

import functools
import os
import re
import shlex
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec

from partree.comm.communicator import Communicator
from partree.comm.placement import Host, hosts_of, is_oversubscribed
from partree.errors import without_passwords

_LAUNCHER = re.compile(r"(mpiexec|mpirun|orterun|prterun|srun|aprun|jsrun)\b.*")
_PROGRAM = re.compile(r"partree|python[\d.]*")
# Flags whose value is a folder, which may have the name of a program.
_TAKE_A_FOLDER = ("wdir", "wd", "chdir", "D", "path", "prefix", "PYTHONPATH")
# Launchers pass variables on as NAME=VALUE, or as NAME VALUE.
_SECRET_NAME = r"\w*(?:PASS|PWD|SECRET|TOKEN|KEY|CREDENTIAL)\w*"


class Provenance(msgspec.Struct, frozen=True):
    launcher: str | None  # None on one process, or where it runs on another host than rank 0
    mpi: str
    hosts: list[Host]
    binding: list[str]  # by rank: its host and the cores that it may run on, as in "a:0-3,8"
    more_ranks_than_cores: bool


def provenance_of(comm: Communicator) -> dict[str, Any]:
    placements = comm.placements
    provenance = Provenance(
        _own_launcher() if comm.size > 1 else None,
        comm.library,
        hosts_of(placements),
        [f"{each.host}:{as_ranges(each.cores)}" for each in placements],
        is_oversubscribed(placements),
    )
    return msgspec.to_builtins(provenance)  # type: ignore[no-any-return]


def as_ranges(cores: frozenset[int]) -> str:
    """Write cores as taskset does: 0-3,8."""
    runs = groupby(enumerate(sorted(cores)), lambda pair: pair[1] - pair[0])
    ends = ((run[0][1], run[-1][1]) for run in (list(group) for _, group in runs))
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in ends)


def describe_launcher(words: list[str]) -> str:
    """Write a launcher's command up to the program that it starts, with its secrets hidden."""
    shown: list[str] = []
    for word, before in zip(words, ["", *words], strict=False):
        is_setting = "=" in word or before.lstrip("-") in _TAKE_A_FOLDER
        if _PROGRAM.fullmatch(word.rpartition("/")[2]) and not is_setting:
            break
        is_value = re.fullmatch(_SECRET_NAME, before) and not word.startswith("-")
        shown.append("***" if is_value else re.sub(rf"({_SECRET_NAME}=).*", r"\1***", word))
    return without_passwords(shlex.join(shown))


@functools.cache
def _own_launcher() -> str | None:
    """Describe the launcher of this process, found among its ancestors or in Slurm's variables."""
    import psutil

    with suppress(psutil.Error):
        for ancestor in psutil.Process().parents():
            words = ancestor.cmdline()
            if words and _LAUNCHER.fullmatch(words[0].rpartition("/")[2]):
                return describe_launcher(words)
    if "SLURM_STEP_ID" in os.environ:  # srun's tasks are children of Slurm's daemon
        job, step = os.environ.get("SLURM_JOB_ID"), os.environ["SLURM_STEP_ID"]
        return f"Slurm job {job}, step {step}"
    return None
