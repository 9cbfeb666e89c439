"""`partree doctor`. lab/checkup.py examines the hosts, and checkup_lines.py words the result."""

import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partree.cli import flags
from partree.cli.running import Finish, run_collectively
from partree.comm.environment import launched_as
from partree.data.readers.locations import refuse_passwords
from partree.errors import InputError
from partree.outputs import refuse_overwriting, write_bytes
from partree.version import VERSION

if TYPE_CHECKING:
    from partree.comm.communicator import Communicator
    from partree.lab.checkup import Checkup

_FEWEST_RANKS_WITH_A_LINK = 2


def doctor(
    data: flags.DataOrConfig = None,
    ranks: Annotated[
        int | None, flags.flag("Check the hosts of N ranks.", "-n", "--ranks", metavar="N", min=1)
    ] = None,
    folders: Annotated[
        list[Path] | None,
        flags.flag("Also see which hosts share this one. Repeatable.", "--folder", metavar="DIR"),
    ] = None,
    local_files: Annotated[
        bool, flags.flag("Each host is meant to have its own DATA.", "--local-files")
    ] = False,
    platform_file: Annotated[
        Path | None,
        flags.flag("Write what was measured as a SimGrid platform.", "--platform", metavar="FILE"),
    ] = None,
) -> None:
    """Check the install, or with -n or under a launcher, every host of a job.

    On hosts it compares versions and DATA, finds shared folders and cores, and measures the links.

    Examples:
      partree doctor
      mpirun -n 8 partree doctor loans.parquet --platform cluster.xml
    """
    if launched_as() is None:
        if not (data or ranks or folders or platform_file):
            _check_install()
            return
        refuse_passwords(data or [])

    def work(comm: "Communicator") -> Finish:
        from partree.lab.checkup import check_hosts

        with comm.sharing_input_errors():
            if platform_file and comm.rank == 0:
                _check_platform_file(platform_file, data or [], comm.size)
        checkup = check_hosts(data or [], folders or [], comm)
        return lambda: _report(checkup, local_files, platform_file)

    outputs = [platform_file] if platform_file else []
    # DATA is not passed as an input, since a missing file is a finding here.
    run_collectively(work, ranks or _FEWEST_RANKS_WITH_A_LINK, ranks, [], outputs, threads=1)


def _check_platform_file(path: Path, data: list[str], ranks: int) -> None:
    from partree.data.readers.files import local_files

    if ranks < _FEWEST_RANKS_WITH_A_LINK:
        raise InputError("--platform needs at least 2 ranks, to measure a link")
    inputs = []
    for name in data:
        with suppress(InputError):
            inputs += local_files([name])
    refuse_overwriting(path, inputs)


def _report(checkup: "Checkup", local_files: bool, platform_file: Path | None) -> None:
    """Print the checkup, with warnings and then faults last. A fault gives exit status 1."""
    from partree.cli.checkup_lines import describe
    from partree.lab.calibration import platform_xml

    lines = list(describe(checkup, local_files))
    for line in sorted(lines, key=lambda line: (line.topic == "fault", line.topic == "warning")):
        _line(*line)
    if platform_file:
        write_bytes(platform_file, platform_xml(checkup).encode())
        assumed = "" if checkup.links.within else ", with an assumed link within a host"
        _line("platform", f"wrote {platform_file}{assumed}")
    if any(line.topic == "fault" for line in lines):
        raise typer.Exit(1)


def _check_install() -> None:
    from partree.cli.checkup_lines import format_speed
    from partree.comm.checks.diagnosis import LIBRARIES, available_cores, measure_link
    from partree.comm.launching.launcher import find_launcher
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
        link = measure_link(2)
    except InputError as error:
        _line("MPI", f"not working: {error}")
        raise typer.Exit(1) from None
    _line("MPI", f"{link.library}, working on 2 ranks")
    _line("link", format_speed(link.latency, link.bandwidth))


def _line(name: str, text: str) -> None:
    print(f"{name:<10} {text}", flush=True)
