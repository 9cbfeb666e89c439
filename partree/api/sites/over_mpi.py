"""One process's part in an MPI job of a coordinator and its sites."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from partree.api.checkpoints import Checkpoint, claiming_checkpoint
from partree.api.compiling import load_kernels
from partree.api.model import Model
from partree.api.preparing import prepare
from partree.api.progress import Progress
from partree.api.sites.coordinating import (
    coordinate,
    finish,
    load_coordinators_kernels,
    options_for_sites,
)
from partree.api.training import fit_or_serve
from partree.comm.communicator import Communicator
from partree.comm.launching.supervision import start_up_deadline, withhold
from partree.comm.world import join_star, join_world
from partree.data.given import Paths
from partree.data.loading.encoding import joined_as_read
from partree.data.loading.shards import read_share
from partree.errors import InputError
from partree.options import Options
from partree.sites.answering import answer_until_finished
from partree.sites.channel import Channel
from partree.sites.holdings import Holdings
from partree.storage.store import Store
from partree.version import VERSION

_LEAST_START_UP_SECONDS = 60


class Member(msgspec.Struct):
    """What a process tells all the others as it joins. Only the coordinator has options."""

    name: str
    timeout: float
    options: Options | None = None
    version: str = VERSION


def take_part(
    member: Member, data: Paths, audit: Path | None, progress: Progress, reading: dict[str, Any]
) -> Model | None:
    """Collective. Run as the coordinator, which gets the model, or as a site, which gets None.

    `reading` has this site's own flags for reading files, which override the coordinator's.
    """
    checkpoint = None
    with ExitStack() as stack:
        if member.options:
            member.options = _coordinators_options(member.options)
            stack.enter_context(claiming_checkpoint(member.options, Communicator()))
            if member.options.checkpoint:
                checkpoint = Checkpoint(member.options, Communicator())
            load_coordinators_kernels(member.options, progress)
        try:
            audit_file = stack.enter_context(audit.open("wb")) if audit else None
        except OSError as error:
            complaint = f"cannot write {audit}: {error.strerror}"
            raise InputError(withhold(member.name, complaint)) from None
        # Compile first, so that it does not count against the timeout.
        load_kernels(Options(target="", algorithm="id3"), False, progress.compiling)
        with start_up_deadline(max(member.timeout, _LEAST_START_UP_SECONDS)):
            world = join_world()
            with world.sharing_input_errors():
                pass  # a process with bad usage reports it here
            members = world.allgather_messages(member, Member)
            options = msgspec.structs.replace(_check_members(members), **reading)
            comm = join_star([each.name for each in members], members[0].timeout, audit_file)
        with comm.aborting_on_failure():
            if options.algorithm != "id3":
                return _ask_or_answer(comm, data, options, checkpoint, progress)
            fitted = fit_or_serve(comm, prepare(comm, data, options, progress), progress)
    return fitted[0] if fitted else None


def _coordinators_options(options: Options) -> Options:
    if options.algorithm == "id3" and options.checkpoint:
        raise InputError("over MPI, id3 works in one go, so it takes no --checkpoint")
    return options_for_sites(options)


def _ask_or_answer(
    comm: Communicator,
    data: Paths,
    options: Options,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> Model | None:
    """Collective. Grow `auto`'s tree: the coordinator asks for counts, and the sites answer.

    There is no agreement to give the columns, so the parties first tell each other theirs.
    """
    with comm.new_meter("load").phase("load"):
        schema, chunks, *_ = read_share(data, options, comm, Store())
    holdings, channel = Holdings(schema, *joined_as_read(chunks.batches, schema)), Channel(comm)
    del chunks
    if comm.rank:
        answer_until_finished(holdings, options.max_depth, channel)
        return None
    model = coordinate(channel, holdings, options, {}, checkpoint, progress)
    finish(channel)
    return model


def _check_members(members: list[Member]) -> Options:
    """Refuse all but one coordinator and then its sites, of one version. Return its options."""
    coordinator, *sites = members
    if not sites or coordinator.options is None or any(site.options for site in sites):
        raise InputError(
            "start one coordinator and then its sites: mpirun -n 1 partree coordinator ... "
            ": -n 1 partree site A : -n 1 partree site B"
        )
    for site in sites:
        if site.version != coordinator.version:
            raise InputError(
                f"{site.name} has partree {site.version}, and the coordinator {coordinator.version}"
            )
    return coordinator.options
