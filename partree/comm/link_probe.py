"""Time messages between ranks, in about the same time on any link."""

import time

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator

_SMALL_BYTES = 8
_SMALL_EXCHANGES_PER_SAMPLE = 10
_FIRST_BYTES = 2**12
_MOST_BYTES = 2**22
_MOST_BANDWIDTH_SAMPLES = 32  # unless the link is so fast that the largest message allows more
_FEWEST_SAMPLES = 5


def probe_latency(pair: Communicator, seconds: float) -> float:
    """Collective, on two ranks, for about `seconds`. The time of one small exchange."""
    message = np.ones(_SMALL_BYTES, np.uint8)
    return _undisturbed_time(pair, message, _SMALL_EXCHANGES_PER_SAMPLE, seconds)


def probe_bandwidth(pairs: Communicator, seconds: float) -> float:
    """Collective, for about `seconds`. Bytes a second for each pair, each way at once.

    Each rank of the first half is paired with one of the second, and all pairs send together.
    """
    # Growing the message also takes TCP through its slow start, and uses up any burst that a
    # rate limiter allows.
    message = np.ones(_FIRST_BYTES, np.uint8)
    while message.size < _MOST_BYTES:
        # Twice, so that one stall does not pass for a slow link.
        if min(_sample(pairs, message, 1) for _ in range(2)) > seconds / _MOST_BANDWIDTH_SAMPLES:
            break
        message = np.ones(2 * message.size, np.uint8)
    # One exchange a sample, so that both sides start each together. If one side gets ahead, its
    # reply to the other's request to send queues behind its own data, and the rate halves.
    return message.size / _undisturbed_time(pairs, message, 1, seconds)


def _undisturbed_time(
    pairs: Communicator, message: NDArray[np.uint8], exchanges: int, seconds: float
) -> float:
    """Of one exchange. Other work on a machine slows messages, so it comes from a fast sample."""
    samples: list[float] = []
    spent = 0.0
    while len(samples) < _FEWEST_SAMPLES or spent < seconds:
        samples.append(_sample(pairs, message, exchanges))
        spent += samples[-1]
    # Not the very fastest: after a stall, a rate limiter allows another burst.
    return sorted(samples)[1 + len(samples) // 10] / exchanges


def _sample(pairs: Communicator, message: NDArray[np.uint8], exchanges: int) -> float:
    """The slowest rank's time, so that all ranks take the same decisions from it."""
    sizes = np.zeros(pairs.size, np.int64)
    sizes[(pairs.rank + pairs.size // 2) % pairs.size] = message.size
    started = time.perf_counter()
    for _ in range(exchanges):
        pairs.send_batches(message, sizes, incoming=sizes)
    return float(pairs.allreduce(np.array([time.perf_counter() - started]), "max")[0])
