"""The coordinator and a site of a run with an agreement, each a process of its own."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from partree.api.checkpoints import Checkpoint, claiming_checkpoint
from partree.api.model import Model
from partree.api.progress import Progress
from partree.api.sites.coordinating import (
    coordinate,
    finish,
    load_coordinators_kernels,
    options_for_sites,
)
from partree.comm.communicator import Communicator
from partree.data.given import Paths
from partree.data.loading.encoding import joined_as_read
from partree.engine.weighing import refuse_unknown_names
from partree.errors import InputError, ProtocolError
from partree.sites.agreement import COORDINATOR, Address, Agreement, read_agreement
from partree.sites.answering import answer_until_finished, load_sites_kernels
from partree.sites.channel import Channel
from partree.sites.holdings import Holdings
from partree.sites.reading import read_holdings
from partree.sites.tls.audit import Audit
from partree.sites.tls.hub import Hub
from partree.sites.tls.identity import Identity, identify
from partree.sites.tls.spoke import Spoke

Say = Callable[[str], None]


def open_agreement(path: Path) -> Agreement:
    """Read an agreement, and check its options and its certificates' dates.

    The options' defaults are filled in, so that spelling one out does not change the digest.
    """
    agreement = read_agreement(path)
    try:
        agreement = replace(agreement, options=options_for_sites(agreement.options))
        refuse_unknown_names(agreement.options, agreement.schema)
    except InputError as error:
        raise InputError(f"in {path}: {error}") from None
    for name, certificate in _parties(agreement).items():
        certificate.check_dates(name)
    return agreement


def identity_in(agreement: Agreement, key: Path, is_coordinator: bool) -> Identity:
    """Return the party that this key belongs to. Refuse a key of the other role, or of no party."""
    identity = identify(key, _parties(agreement))
    if identity is None:
        raise InputError(f"the agreement has no certificate for the key {key}")
    if (identity.name == COORDINATOR) != is_coordinator:
        command = "site" if is_coordinator else "coordinator"
        raise InputError(f"{key} is the key of {identity.name}, which runs: partree {command}")
    return identity


def run_coordinator(
    agreement: Agreement,
    identity: Identity,
    listen: Address | None,
    timeout: float,
    checkpoint_folder: str | None,
    progress: Progress,
    say: Say,
    keep: Callable[[Model], None],
) -> None:
    """Wait for the sites, train, and pass the model to `keep`.

    The sites hear that the run is over only after that, so that their success means it was saved.
    """
    options = msgspec.structs.replace(agreement.options, checkpoint=checkpoint_folder)
    with claiming_checkpoint(options, Communicator()):
        checkpoint = Checkpoint(options, Communicator()) if checkpoint_folder else None
        load_coordinators_kernels(options, progress)
        with _hanging_up(hub := Hub(agreement, identity, timeout, say)):
            hub.start(listen or agreement.address)
            channel = Channel(Communicator(hub))
            no_rows = Holdings(agreement.schema, *joined_as_read([], agreement.schema))
            model = coordinate(channel, no_rows, options, agreement.edges, checkpoint, progress)
            assert model.report is not None
            model.report |= {
                "run": hub.run,
                "sites": list(agreement.sites),
                "masks": agreement.masks,
            }
            keep(model)
            try:
                finish(channel)
            except ProtocolError as error:  # the model is whole, so this is no failure
                say(f"after the model was written: {error}")


def read_site(agreement: Agreement, data: Paths, reading: dict[str, Any]) -> Holdings:
    """Read a site's rows as the agreement says. `reading` has its own flags for reading files."""
    agreed = agreement.options
    own = dict(reading)
    for key in own.keys() & {"na", "parse"}:  # what all parties agreed still holds
        own[key] = (*(getattr(agreed, key) or ()), *own[key])
    return read_holdings(data, agreement, msgspec.structs.replace(agreed, **own))


def run_site(
    agreement: Agreement,
    identity: Identity,
    holdings: Holdings,
    timeout: float,
    audit_path: Path | None,
    progress: Progress,
    say: Say,
) -> str:
    """Connect to the coordinator, and answer until it has finished. Return a one-line summary."""
    with closing(Audit(audit_path)) as audit:
        load_sites_kernels(agreement.options.has_sums, progress.compiling)
        with _hanging_up(spoke := Spoke(agreement, identity, timeout, audit)):
            spoke.start(say)
            say(f"run {audit.run} has started")
            channel = Channel(Communicator(spoke), audit.received)
            depth = agreement.options.max_depth
            answer_until_finished(holdings, depth, channel, lambda level: say(f"level {level}"))
    traffic = [each for each in spoke.meter.read().traffic if each.bytes_sent]
    answers, sent = sum(each.calls for each in traffic), sum(each.bytes_sent for each in traffic)
    how = "masked" if agreement.masks else "not masked"
    return (
        f"run {audit.run} is over: {identity.name} sent {answers:,} answers, {sent:,} bytes, {how}"
    )


@contextmanager
def _hanging_up(end: Hub | Spoke) -> Iterator[None]:
    """Close the connections after a block, and tell the other end why if the block failed.

    A cause that could reveal this party's files is not passed on.
    """
    reason: str | None = "it failed. Its own terminal has the cause"
    try:
        yield
        reason = None
    except ProtocolError as error:
        reason = str(error)
        raise
    except KeyboardInterrupt:
        reason = "it was stopped by a signal"
        raise
    finally:
        end.close(reason)


def _parties(agreement: Agreement) -> dict[str, Any]:
    return {COORDINATOR: agreement.coordinator, **agreement.sites}
