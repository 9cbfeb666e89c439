"""A coordinator and its sites as threads of one process, so that many cases run quickly."""

import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from partree.api.progress import Progress
from partree.api.sites.coordinating import coordinate, finish, options_for_sites
from partree.comm.communicator import Communicator
from partree.comm.star import Star
from partree.data.given import Table
from partree.data.loading.encoding import joined_as_read
from partree.data.loading.shards import read_share
from partree.options import parse_options
from partree.sites.answering import answer_until_finished
from partree.sites.channel import Channel
from partree.sites.holdings import Holdings
from partree.storage.store import Store

DEADLINE = 120


class HungUpError(Exception):
    pass


class QueueStar(Star):
    """`queues[a, b]` has what party a has sent to party b."""

    _audit = None

    def __init__(self, rank, size, queues):
        super().__init__(rank, size, "queues", f"party {rank}")
        self._queues, self._peers = queues, [0] if rank else range(1, size)

    def _send(self, items):
        for peer in self._peers:
            self._queues[self.rank, peer].put(items.copy())
        return 8 + items.nbytes

    def _receive(self, like):
        parts = [self._queues[peer, self.rank].get(timeout=DEADLINE) for peer in self._peers]
        if any(part is None for part in parts):
            raise HungUpError
        return parts

    def abort(self, message, status):
        raise AssertionError(message)

    def close(self):
        for peer in self._peers:
            self._queues[self.rank, peer].put(None)


def pooled_holdings(table, options):
    schema, chunks, *_ = read_share(Table(table), options, Communicator(), Store())
    return Holdings(schema, *joined_as_read(chunks.batches, schema))


def dealt(holdings, site_of_row, sites):
    """The coordinator's, which has no rows, and then each site's."""
    masks = [site_of_row == site for site in range(-1, sites)]
    return [
        Holdings(holdings.schema, [c[own] for c in holdings.columns], holdings.observed.where(own))
        for own in masks
    ]


def train_at_sites(table, target, sites=3, seed=0, star=QueueStar, checkpoint=None, **given):
    """The sites' shares are uneven, and one may be empty."""
    options = options_for_sites(parse_options({"target": target, **given}))
    holdings, chance = pooled_holdings(table, options), np.random.default_rng(seed)
    site_of_row = chance.choice(sites, holdings.rows, p=chance.dirichlet(np.ones(sites)))
    no_rows, *shares = dealt(holdings, site_of_row, sites)
    queues = {(a, b): queue.SimpleQueue() for a in range(sites + 1) for b in range(sites + 1)}

    def serve(rank):
        comm = Communicator(star(rank, sites + 1, queues))
        try:
            answer_until_finished(shares[rank - 1], options.max_depth, Channel(comm))
        finally:
            comm.close()

    with ThreadPoolExecutor(sites) as threads:
        served = [threads.submit(serve, rank) for rank in range(1, sites + 1)]
        channel = Channel(Communicator(star(0, sites + 1, queues)))
        try:
            model = coordinate(channel, no_rows, options, {}, checkpoint, Progress())
            finish(channel)
        except HungUpError:
            channel.comm.close()
            raise next(
                error for each in served if not isinstance(error := each.exception(), HungUpError)
            ) from None
        finally:
            channel.comm.close()
    for each in served:
        each.result()
    return model
