"""Time messages between ranks, in about the same time on any link.

Other work on a machine only ever slows a message, so each probe takes many samples and keeps one
of the fastest.
"""

import math
import time

import numpy as np

from partree.comm.communicator import Communicator

_SMALL_BYTES = 8
_EXCHANGES_PER_LATENCY_SAMPLE = 10
_FIRST_BYTES = 2**12
_MOST_BYTES = 2**22
_BANDWIDTH_SAMPLES = 8
_FEWEST_SAMPLES = 4


def probe_latency(pair: Communicator, seconds: float) -> float:
    """Collective, on two ranks, for about `seconds`. The time of one small exchange."""
    samples = _sample(pair, _SMALL_BYTES, _EXCHANGES_PER_LATENCY_SAMPLE, seconds)
    return samples[len(samples) // 10] / _EXCHANGES_PER_LATENCY_SAMPLE


def probe_bandwidth(pairs: Communicator, seconds: float) -> float:
    """Collective, for about `seconds`. Bytes a second for each pair, each way at once.

    Each rank of the first half is paired with one of the second, and all pairs send together.
    """
    sample_seconds = seconds / _BANDWIDTH_SAMPLES
    # Growing the message also takes TCP through its slow start, and uses up any burst that a
    # rate limiter allows.
    size = _FIRST_BYTES
    while (taken := _time_fastest_of_two(pairs, size)) < sample_seconds / 2 and size < _MOST_BYTES:
        size *= 2
    exchanges = math.ceil(sample_seconds / taken)
    # Not the very fastest: after a stall, a rate limiter allows another burst.
    return size * exchanges / _sample(pairs, size, exchanges, seconds)[1]


def _time_fastest_of_two(pairs: Communicator, size: int) -> float:
    """So that one stall does not pass for a slow link."""
    return min(_time_exchanges(pairs, size, 1) for _ in range(2))


def _sample(pairs: Communicator, size: int, exchanges: int, seconds: float) -> list[float]:
    """The times of batches of exchanges, fastest first. They are the same on every rank."""
    samples: list[float] = []
    while len(samples) < _FEWEST_SAMPLES or sum(samples) < seconds:
        samples.append(_time_exchanges(pairs, size, exchanges))
    return sorted(samples)


def _time_exchanges(pairs: Communicator, size: int, exchanges: int) -> float:
    """The slowest rank's time, so that all ranks take the same decisions from it."""
    message, sizes = np.ones(size, np.uint8), np.zeros(pairs.size, np.int64)
    sizes[(pairs.rank + pairs.size // 2) % pairs.size] = size
    started = time.perf_counter()
    for _ in range(exchanges):
        pairs.send_batches(message, sizes, incoming=sizes)
    return float(pairs.allreduce(np.array([time.perf_counter() - started]), "max")[0])
