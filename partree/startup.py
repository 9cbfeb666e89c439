"""Make partree's own processes start and end sooner.

These functions change the whole interpreter, so never call them in a user's Python session.
"""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.abc import MetaPathFinder


def spare_full_collections() -> None:
    """Make full garbage collections rare, and skip the one at exit.

    Each one walks all of numba's objects. Together they took a third of a small run's time.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def skip_unused_imports() -> None:
    """Keep Arrow from importing pandas, and numba from importing SciPy's algebra, which are slow.

    Each looks for its library only once, so this makes them look while it is hidden. Both libraries
    can still be imported afterwards. A command is never given a pandas frame, so Arrow does not
    need it.
    """
    with _hidden("pandas"):
        import_module("pyarrow").array([])
    with _hidden("scipy.linalg"), suppress(ImportError):  # numba may move that module
        import_module("numba.np.arraymath")


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Make a module seem not to be installed, during a block."""

    class Refuser(MetaPathFinder):
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name == module:
                raise ModuleNotFoundError(name=name)

    sys.meta_path.insert(0, refuser := Refuser())
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
