"""Run SimGrid's replay."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from partree.errors import InputError
from partree.lab.simulation.platforms import Platform, SimulatedHost

_PROGRAM = "smpirun"
# A usual algorithm for each collective. SimGrid's own defaults are naive, and its whole copies of
# MPICH's and Open MPI's choices crash in a replay (version 3.32).
_COLLECTIVES = {
    "smpi/allgather": "bruck",
    "smpi/allgatherv": "mpich",
    "smpi/allreduce": "rdb",
    "smpi/alltoall": "basic_linear",
    "smpi/barrier": "ompi_bruck",
    "smpi/bcast": "binomial_tree",
    "smpi/gather": "ompi_binomial",
}


def simgrid_version() -> str:
    if shutil.which(_PROGRAM) is None:
        raise InputError(
            f"simulating needs SimGrid's {_PROGRAM} on the PATH. On Debian or Ubuntu, run: apt "
            "install libsimgrid-dev. For other systems, see https://simgrid.org"
        )
    printed = subprocess.run([_PROGRAM, "-version"], capture_output=True, text=True).stdout
    return printed.partition("\n")[0].replace(" version", "").strip()


def replay(actions: list[list[str]], platform: Platform, hosts: list[SimulatedHost]) -> float:
    """Return the simulated seconds until the last rank ends. `actions` and `hosts` are by rank."""
    # smpirun is a shell script that splits its arguments, so it gets only plain names.
    with tempfile.TemporaryDirectory(prefix="partree-") as name:
        folder = Path(name)
        for rank, lines in enumerate(actions):
            (folder / f"{rank}.txt").write_text("".join(f"{rank} {line}\n" for line in lines))
        (folder / "ranks.txt").write_text("".join(f"{rank}.txt\n" for rank in range(len(actions))))
        (folder / "hosts.txt").write_text("".join(f"{host.name}\n" for host in hosts))
        (folder / "platform.xml").write_bytes(platform.content)
        command = [_PROGRAM, "-np", str(len(actions)), "-platform", "platform.xml"]
        command += ["-hostfile", "hosts.txt", "-replay", "ranks.txt"]
        if "smpi/coll-selector" not in platform.settings:
            unset = [key for key in _COLLECTIVES if key not in platform.settings]
            command += [f"--cfg={key}:{_COLLECTIVES[key]}" for key in unset]
        ended = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    found = re.search(r"Simulation time ([\d.e+-]+)", ended.stderr)
    if ended.returncode or found is None:
        said = [line for line in ended.stderr.splitlines() if "/INFO]" not in line]
        raise InputError(f"SimGrid failed on {platform.name}:\n" + "\n".join(said[:8]))
    return float(found[1])
