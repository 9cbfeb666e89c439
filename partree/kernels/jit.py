"""Compile kernels from their annotations, or load them from the cache."""

import functools
import importlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock

from partree.errors import InputError
from partree.kernels.cache import KernelCache, Signature
from partree.kernels.linking import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without numba's runtime and its reference counts, which
# cost an atomic operation for each array that is sliced or passed to a helper.
_FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_loaders: dict[str, list[Callable[[], object]]] = defaultdict(list)  # by module
_kernel_names: dict[str, list[str]] = defaultdict(list)  # likewise
_loaded: set[str] = set()

CACHE = KernelCache(Path(__file__).parent)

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
    """A function that Python calls, with the types of its annotations. It releases the GIL."""
    module = function.__module__.removeprefix(f"{__package__}.")
    name = f"{module}.{function.__name__}"

    @functools.cache
    def compiled() -> Any:
        with global_compiler_lock:  # several threads may make the first call at once
            return _compile(function, name)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled()(*arguments)

    _loaders[module].append(compiled)
    _kernel_names[module].append(name)
    return cast(Function, call)


def load(modules: Sequence[str], on_compile: Callable[[], None] = lambda: None) -> None:
    """Load these modules' kernels, after calling `on_compile` if any are not in the cache.

    A module is named within this package: `scoring`, or `sub.module`. One process compiles each.
    The others go on to the next, so the ranks of a job share the work.
    """
    modules = [module for module in modules if module not in _loaded]
    for module in modules:
        importlib.import_module(f"{__package__}.{module}")
    if uncached := _uncached(modules):
        on_compile()
    for wait in (False, True):
        for module in _uncached(uncached):
            with CACHE.turn_to_compile(module, wait) as is_our_turn:
                if is_our_turn:
                    _run_loaders(module)
    for module in modules:
        _run_loaders(module)
    _loaded.update(modules)


def load_all(on_compile: Callable[[], None] = lambda: None) -> None:
    load([module for module in CACHE.sources if not module.endswith("__init__")], on_compile)


def _uncached(modules: Sequence[str]) -> list[str]:
    return [module for module in modules if not all(map(CACHE.holds, _kernel_names[module]))]


def _run_loaders(module: str) -> None:
    for load_kernel in _loaders[module]:
        load_kernel()


def _for_kernels(function: Function, forceinline: bool) -> Function:
    """Compiled once: numba would do it again for each width of integer, and for each constant."""
    dispatcher = numba.njit(
        function,
        pipeline_class=HelperCompiler,
        no_cpython_wrapper=True,
        forceinline=forceinline,
        **_FLAGS,
    )
    find_template = dispatcher.get_call_template

    def with_plain_scalars(arguments: Any, keywords: Any) -> Any:
        plain = map(types.unliteral, arguments)
        wide = [types.int64 if isinstance(each, types.Integer) else each for each in plain]
        return find_template(wide, keywords)

    dispatcher.get_call_template = with_plain_scalars
    return cast(Function, dispatcher)


@functools.cache
def _compile(function: Callable[..., Any], name: str) -> Any:
    dispatcher = numba.njit(function, pipeline_class=KernelCompiler, nogil=True, **_FLAGS)
    CACHE.load_or_compile(name, dispatcher, _signatures(function))
    dispatcher.disable_compile()
    return dispatcher


def _signatures(function: Callable[..., Any]) -> list[Signature]:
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
