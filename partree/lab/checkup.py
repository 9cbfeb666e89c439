"""Collect what `doctor` reports about the hosts of a job."""

import hashlib
import platform
import tempfile
from importlib import metadata
from pathlib import Path

import msgspec

from partree.comm.checks.diagnosis import LIBRARIES
from partree.comm.checks.links import Links, measure_links
from partree.comm.checks.shared_folders import FolderView, view_folders
from partree.comm.communicator import Communicator
from partree.comm.placement import Placement
from partree.data.loading.copies import digest_of_files
from partree.data.readers.files import find_files, path_of
from partree.errors import InputError, without_passwords
from partree.kernels.cache_folders import read_sources
from partree.kernels.jit import CACHE
from partree.version import VERSION

WORKING_FOLDER = "the working folder"
TEMPORARY_FOLDER = "the temporary folder"
KERNEL_CACHE = "the kernel cache"


class DataView(msgspec.Struct, frozen=True):
    """What one host has at a path."""

    files: int = 0  # a database on a server has none
    digest: str = ""
    error: str | None = None


class HostFacts(msgspec.Struct, frozen=True):
    """What a host's first rank finds there."""

    versions: dict[str, str]
    data: dict[str, DataView]  # by path
    folders: dict[str, FolderView]  # by path, or by one of the three names above


class Checkup(msgspec.Struct, frozen=True):
    placements: list[Placement]  # by rank
    facts: dict[str, HostFacts]  # by host, on rank 0 only
    links: Links


def check_hosts(data: list[str], folders: list[Path], world: Communicator) -> Checkup:
    """Collective, on all ranks.

    Look at each host's software, data and folders, and at the links.
    """
    hosts = [each.host for each in world.placements]
    is_first_on_host = hosts.index(hosts[world.rank]) == world.rank
    views = view_folders(_named_folders(folders) if is_first_on_host else {}, world)
    own = {}
    if is_first_on_host:
        found = {_label(path): _view_data(path) for path in data}
        own[hosts[world.rank]] = HostFacts(_versions(world), found, views)
    by_rank = world.gather_messages(own, dict[str, HostFacts])
    facts = {host: each for message in by_rank for host, each in message.items()}
    return Checkup(world.placements, facts, measure_links(world))


def _named_folders(given: list[Path]) -> dict[str, Path]:
    folders = {WORKING_FOLDER: Path(), TEMPORARY_FOLDER: Path(tempfile.gettempdir())}
    if CACHE.writable_folder:
        folders[KERNEL_CACHE] = CACHE.writable_folder.parent  # it has one for each processor
    return folders | {_label(str(folder)): folder for folder in given}


def _versions(world: Communicator) -> dict[str, str]:
    # Two checkouts may have the same version and different code.
    sources = repr(read_sources(Path(__file__).parents[1]))
    return {
        "partree": f"{VERSION} (code {hashlib.sha256(sources.encode()).hexdigest()[:8]})",
        "Python": platform.python_version(),
        **{name: metadata.version(name) for name in LIBRARIES},
        "MPI": world.library,
    }


def _view_data(path: str) -> DataView:
    try:
        found = find_files([path])
        return DataView(sum(path_of(each) is not None for each in found), digest_of_files(found))
    except (InputError, OSError) as error:
        return DataView(error=_label(str(error)))


def _label(text: str) -> str:
    """Make text safe to send and to print.

    A path may be any bytes, and a URI may have a password.
    """
    return without_passwords(text.encode(errors="backslashreplace").decode())
