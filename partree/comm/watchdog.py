"""Notice a call that does not return, as when a link is cut. MPI itself would wait in silence."""

import sys
import threading
import time
from collections.abc import Callable

from partree.comm.transport import OpenCall, Transport

WARNING_SECONDS = 300
_CAUSES = "Another rank is slow, has stopped, or cannot be reached"
_CHECK_SECONDS = 0.5


class Watchdog:
    """Warns of a long wait in a call, and aborts the job after `timeout` seconds, if that is set.

    It has a thread of its own, since the rank's main thread may be blocked inside MPI.
    """

    def __init__(self, transport: Transport, host: str) -> None:
        self.timeout: float | None = None
        self._transport = transport
        self._host = host
        self._stopped = threading.Event()
        self.stop: Callable[[], None] = self._stopped.set
        threading.Thread(target=self._watch, name="partree watchdog", daemon=True).start()

    def _watch(self) -> None:
        rank = self._transport.rank
        warned_of = None
        # Most ranks wait at once, and a thousand messages would hide the cause. So only ranks 0,
        # 1, 2, 4, ... warn, and higher ranks leave lower ones a moment to end the job.
        warns = rank.bit_count() <= 1
        delay = 2 * _CHECK_SECONDS * min(rank.bit_length(), 3)
        while not self._stopped.wait(_CHECK_SECONDS):
            if (call := self._transport.open_call) is None:
                continue
            waited = time.perf_counter() - call.started
            if self.timeout is not None and waited > self.timeout + delay:
                where = self._describe(call, f"over {self.timeout:g} s")
                self._transport.abort(f"error: {where}, which is the job's timeout. {_CAUSES}", 1)
            elif warns and waited > WARNING_SECONDS and call is not warned_of:
                warned_of = call
                where = self._describe(call, f"{waited:.0f} s")
                advice = ". --timeout ends a job that waits so long" if self.timeout is None else ""
                sys.stderr.write(f"partree: warning: {where}. {_CAUSES}{advice}\n")
                sys.stderr.flush()

    def _describe(self, call: OpenCall, length: str) -> str:
        phase, level = self._transport.meter.current
        place = f"phase {phase}" if level is None else f"phase {phase} of level {level}"
        rank = self._transport.rank
        return f"rank {rank} on {self._host} has waited {length} in {call.operation}, in {place}"
