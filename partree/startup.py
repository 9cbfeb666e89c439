"""For a process that is partree's own, and never for one that only imports it."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.abc import MetaPathFinder


def spare_full_collections() -> None:
    """Each one walks all of numba's objects. Together they took a third of a small run's time."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def skip_unused_imports() -> None:
    """Arrow looks once for pandas, and numba for SciPy's algebra. Let them find neither.

    It is for a process that runs only a command, and so is never given a pandas frame. Both
    libraries can still be imported afterwards.
    """
    with _hidden("pandas"):
        import_module("pyarrow").array([])
    with _hidden("scipy.linalg"), suppress(ImportError):  # numba may move that module
        import_module("numba.np.arraymath")


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    class Refuser(MetaPathFinder):
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name == module:
                raise ModuleNotFoundError(name=name)

    sys.meta_path.insert(0, refuser := Refuser())
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
