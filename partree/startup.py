"""For a process that is partree's own, and never for one that only imports it."""

import atexit
import gc


def spare_full_collections() -> None:
    """Each one walks all of numba's objects. Together they took a third of a small run's time."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
