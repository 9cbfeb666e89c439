"""Compile kernels from their annotations, into a cache that is never stale and never raced for."""

import fcntl
import functools
import hashlib
import importlib
import os
import pickle
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import llvmlite.binding
import numba
from numba import types

from partree.errors import InputError, warn

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without numba's runtime and its reference counts, which
# cost an atomic operation for each array that is sliced or passed to a helper.
_FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_PACKAGE = Path(__file__).parent
# Read as the kernels are imported, in case they are edited or upgraded while a run loads its data.
_SOURCES = [
    (path, path.stat().st_mtime_ns, path.stat().st_size) for path in sorted(_PACKAGE.glob("*.py"))
]
_loaders: dict[str, list[Callable[[], object]]] = defaultdict(list)  # by module
_cache_faults: list[Exception] = []  # a full disk, or a damaged file

if numba.config.DISABLE_JIT:
    raise InputError("partree's kernels must be compiled, so unset NUMBA_DISABLE_JIT")


def helper(function: Function) -> Function:
    """A function that only kernels call. It is compiled into them."""
    return _for_kernels(function, forceinline=False)


def inlined(function: Function) -> Function:
    """A helper for inner loops, where a call would cost more than its body."""
    return _for_kernels(function, forceinline=True)


def view(function: Function) -> Function:
    """A helper that returns part of an array, which numba allows only if it is pasted in."""
    return cast(Function, numba.njit(function, inline="always"))


def in_python(function: Function) -> Function:
    """A helper, for Python to call on a few scalars."""
    return cast(Function, cast(Any, function).py_func)


def kernel(function: Function) -> Function:
    """A function that Python calls. It accepts only the types that it is annotated with."""

    @functools.cache
    def compiled() -> Any:
        try:
            return _compile(function, cache_folder())
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            if not _cache_faults:
                warn(
                    f"cannot use the kernels' cache ({error}), so they are compiled afresh. Make "
                    f"room in {cache_folder()}, or delete it"
                )
            _cache_faults.append(error)
            return _compile(function, None)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled()(*arguments)

    _loaders[function.__module__.rpartition(".")[2]].append(compiled)
    return cast(Function, call)


def load(modules: Sequence[str], on_compile: Callable[[], None] = lambda: None) -> None:
    """Load these modules' kernels, after calling `on_compile` if any are not in the cache.

    One process compiles each. The others go on to the next, so the ranks of a job share the work.
    """
    for name in modules:
        importlib.import_module(f"{__package__}.{name}")
    if uncompiled(modules):
        on_compile()
    if folder := cache_folder():
        for waiting in (fcntl.LOCK_NB, 0):
            for name in uncompiled(modules):
                with (folder / f"{name}.lock").open("w") as lock, suppress(BlockingIOError):
                    _acquire(lock, waiting)
                    _run_loaders(name)
                    if not _cache_faults:
                        (folder / f"{name}.done").touch()
    for name in modules:
        _run_loaders(name)


def load_all(on_compile: Callable[[], None] = lambda: None) -> None:
    load([module.name for module in pkgutil.iter_modules([str(_PACKAGE)])], on_compile)


def uncompiled(modules: Sequence[str]) -> list[str]:
    folder = cache_folder()
    return [name for name in modules if folder is None or not (folder / f"{name}.done").exists()]


@functools.cache
def cache_folder() -> Path | None:
    """The first writable place for compiled code, or None.

    numba checks only a function's own file, and would miss a change to a helper in another. So
    the folder is named after the state of all the kernels' files.
    """
    state = (_SOURCES, sys.version, numba.__version__, llvmlite.binding.get_host_cpu_name())
    name = "kernels-" + hashlib.sha256(repr(state).encode()).hexdigest()[:16]
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for parent in (numba.config.CACHE_DIR, _PACKAGE / "__pycache__", user_cache / "partree"):
        if parent:
            with suppress(OSError):
                (Path(parent) / name).mkdir(parents=True, exist_ok=True)
            if os.access(Path(parent) / name, os.W_OK):
                return Path(parent) / name
    return None


def _acquire(lock: IO[str], waiting: int) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | waiting)
    except BlockingIOError:
        raise
    except OSError:
        pass  # some cluster file systems have no locks, so all compile


def _run_loaders(module: str) -> None:
    for load_kernel in _loaders[module]:
        load_kernel()


def _for_kernels(function: Function, forceinline: bool) -> Function:
    """Compiled once: numba would do it again for each width of integer, and for each constant."""
    dispatcher = numba.njit(function, no_cpython_wrapper=True, forceinline=forceinline, **_FLAGS)
    find_template = dispatcher.get_call_template

    def with_plain_scalars(arguments: Any, keywords: Any) -> Any:
        plain = map(types.unliteral, arguments)
        wide = [types.int64 if isinstance(each, types.Integer) else each for each in plain]
        return find_template(wide, keywords)

    dispatcher.get_call_template = with_plain_scalars
    return cast(Function, dispatcher)


def _compile(function: Callable[..., Any], cache: Path | None) -> Any:
    dispatcher = numba.njit(function, **_FLAGS)
    if cache is not None:
        users_setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_setting
    for signature in _signatures(function):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _signatures(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    hints = get_type_hints(function, include_extras=True)
    arguments = [_numba_types(hint) for name, hint in hints.items() if name != "return"]
    variants = max(map(len, arguments))
    return [tuple(kinds[i % len(kinds)] for kinds in arguments) for i in range(variants)]


def _numba_types(hint: Any) -> tuple[Any, ...]:
    if get_origin(hint) is Annotated:
        return get_args(hint)[1:]
    if hint in _SCALARS:
        return (_SCALARS[hint],)
    fields = get_type_hints(hint, include_extras=True).values()  # a named tuple
    return (types.BaseTuple.from_types([_numba_types(field)[0] for field in fields], hint),)
