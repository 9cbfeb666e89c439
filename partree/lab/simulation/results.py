"""simulated/NAME.json: one platform's times, which are kept apart from the measured ones."""

from pathlib import Path

import msgspec

from partree.errors import InputError
from partree.lab.number_types import PositiveCount, Seconds
from partree.lab.traces import TraceName
from partree.outputs import write_bytes
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 1
FOLDER = "simulated"


class Simulated(msgspec.Struct, frozen=True):
    """The simulated times of one run's fit."""

    simulated_seconds: Seconds
    computing_seconds: Seconds  # of the mean rank. The rest is transfer and waiting
    hosts: PositiveCount  # of the platform, that had a rank
    is_same_processor: bool  # whether they have the speed of the processor that made the trace


class Simulation(Versioned):
    """The file's content: every replayed run on one platform, by the name of its trace."""

    platform: str
    platform_sha256: str
    simgrid: str
    ranks_per_host: PositiveCount | None  # if it was asked for
    runs: dict[TraceName, Simulated]


def save_simulation(folder: Path, simulation: Simulation) -> None:
    try:
        (folder / FOLDER).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    content = msgspec.json.format(msgspec.json.encode(simulation), indent=1)
    write_bytes(folder / FOLDER / f"{simulation.platform}.json", content + b"\n")


def read_simulations(folder: Path) -> list[Simulation]:
    """Read all of a sweep's simulations, in the order of their platforms' names."""
    return [_read(path) for path in sorted((folder / FOLDER).glob("*.json"))]


def _read(path: Path) -> Simulation:
    try:
        content = path.read_bytes()
        check_version(content, FORMAT_VERSION, path)
        return msgspec.json.decode(content, type=Simulation)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. Delete it, and simulate again") from None
