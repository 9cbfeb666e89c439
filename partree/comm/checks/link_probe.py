"""Time messages between ranks, in about the same time on any link.

Other work on a machine slows messages, so a probe takes many samples and keeps a fast one.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator

_SMALL_BYTES = 8
_SMALL_EXCHANGES_PER_SAMPLE = 10
_FIRST_BYTES = 2**14
_MOST_BYTES = 2**22
_LEAST_SAMPLE_SHARE = 1 / 32  # of a probe's time: the message grows until it takes this long
_FEWEST_SAMPLES = 5
_STEADY_SPREAD = 1.05  # samples are steady if their median is within this factor of the one kept
_MOST_TRIES = 3


def probe_latency(pair: Communicator, seconds: float) -> float:
    """Collective, on two ranks.

    Sample for about `seconds`, and return one small exchange's time.
    """
    message = np.ones(_SMALL_BYTES, np.uint8)
    samples = _repeat(lambda: _time_exchanges(pair, message, _SMALL_EXCHANGES_PER_SAMPLE), seconds)
    return float(np.quantile(samples, 0.1)) / _SMALL_EXCHANGES_PER_SAMPLE


def probe_bandwidth(pairs: Communicator, seconds: float) -> float:
    """Collective. Return the bytes a second that each pair of ranks sends, each way at once.

    Each rank of the first half is paired with one of the second, and all pairs send together. It
    takes about `seconds`, or a few times that if the samples are not steady.
    """
    message = np.ones(_FIRST_BYTES, np.uint8)

    def sample() -> float:
        # One exchange, which both sides start together. If one side gets ahead, its reply to the
        # other's request to send queues behind its own data, and the rate halves.
        return _time_exchanges(pairs, message, 1)

    # Growing the message also takes TCP through its slow start, and uses up any burst that a rate
    # limiter allows. Each size gets two samples, so that one stall does not pass for a slow link.
    while message.size < _MOST_BYTES and min(sample(), sample()) < seconds * _LEAST_SAMPLE_SHARE:
        message = np.ones(2 * message.size, np.uint8)
    samples: list[float] = []
    for _ in range(_MOST_TRIES):
        samples += _repeat(sample, seconds)
        # Not the very fastest: after a stall, a rate limiter allows another burst.
        kept = sorted(samples)[1 + len(samples) // 50]
        if statistics.median(samples) < _STEADY_SPREAD * kept:
            break
    return message.size / kept


def _repeat(sample: Callable[[], float], seconds: float) -> list[float]:
    """Take samples, each a time, until they add up to `seconds`."""
    samples: list[float] = []
    while len(samples) < _FEWEST_SAMPLES or sum(samples) < seconds:
        samples.append(sample())
    return samples


def _time_exchanges(pairs: Communicator, message: NDArray[np.uint8], exchanges: int) -> float:
    """Collective. Have each pair swap the message so many times, and return the seconds it took.

    Every rank gets the slowest rank's time, so that all take the same decisions from it.
    """
    sizes = np.zeros(pairs.size, np.int64)
    sizes[(pairs.rank + pairs.size // 2) % pairs.size] = message.size
    started = time.perf_counter()
    for _ in range(exchanges):
        pairs.send_batches(message, sizes, incoming=sizes)
    if pairs.size > 2:
        pairs.barrier()  # or pairs that happen to take turns would each seem to have the whole link
    return float(pairs.allreduce(np.array([time.perf_counter() - started]), "max")[0])
