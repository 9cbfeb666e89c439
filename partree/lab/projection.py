"""Modelled times on more ranks than were run, from the formulas and one measured run."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from partree.lab.costs.formulas import predict
from partree.lab.records import Run
from partree.lab.shape import Shape

MOST_RANKS = 1024
POWERS_OF_TWO = tuple(2**power for power in range(MOST_RANKS.bit_length()))


class Modelled(NamedTuple):
    ranks: int
    bytes: float
    compute_seconds: float
    latency_seconds: float
    transfer_seconds: float

    @property
    def seconds(self) -> float:
        return self.compute_seconds + self.latency_seconds + self.transfer_seconds


def seconds_per_entry(runs: list[Run], shape: Shape) -> float:
    """Return the median time outside calls, summed over ranks, for each of `Shape.entries`."""
    busy = (
        sum(p.seconds - p.seconds_in_calls for rank in run.per_rank for p in rank.by_phase.values())
        for run in runs
    )
    return statistics.median(busy) / shape.entries


def project(
    run: Run,
    measured: Shape,
    per_entry: float,
    latency: float,
    bandwidth: float,
    rank_counts: Sequence[int] = POWERS_OF_TWO,
) -> list[Modelled]:
    """Model the run on each number of ranks. A weak-scaling case keeps its rows per rank.

    `measured` is the shape of `run`, and `per_entry` comes from `seconds_per_entry`.
    """
    models = []
    for ranks in rank_counts:
        shape = measured.scaled(ranks / run.ranks if "rows_per_rank" in run.parameters else 1)
        predicted = predict(run.algorithm, shape, ranks)
        sent, steps = sum(c.bytes for c in predicted), sum(c.steps for c in predicted)
        compute = per_entry * shape.entries / ranks
        models.append(Modelled(ranks, sent, compute, steps * latency, sent / ranks / bandwidth))
    return models
