"""Compile kernels from their annotations, or load them from the cache.

Python calls a `@kernel`, or one of its variants for sums. Only kernels and other helpers can call a
`@helper`, `@inlined` or `@view` function. criteria.py explains class counts and sums.
"""

import functools
import importlib
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock

from partree import clock
from partree.errors import InputError
from partree.kernels.arrays import Array, ByCriterion
from partree.kernels.cache import KernelCache, Signature
from partree.kernels.linking import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Loader = Callable[[], Any]  # gives a compiled kernel
Group = tuple[str, bool]  # a module, and whether the run has sums in place of class counts

# Kernels allocate nothing, so they go without numba's runtime and its reference counts, which
# cost an atomic operation for each array that is sliced or passed to a helper.
_FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_loaders: dict[Group, dict[str, Loader]] = defaultdict(dict)  # and then by the kernel's name
_loaded: set[Group] = set()
_before_compiling: list[Callable[[], None]] = []  # at most one, until it is called

CACHE = KernelCache(Path(__file__).parent)

if numba.config.DISABLE_JIT:
    raise InputError("partree's kernels must be compiled, so unset NUMBA_DISABLE_JIT")


def helper(function: Function) -> Function:
    """Mark a function that only kernels call. It is compiled into them."""
    return _for_kernels(function, forceinline=False)


def inlined(function: Function) -> Function:
    """Mark a helper for inner loops, where a call would cost more than its body."""
    return _for_kernels(function, forceinline=True)


def view(function: Function) -> Function:
    """Mark a helper that returns part of an array, which numba allows only if it is pasted in."""
    return cast(Function, numba.njit(function, inline="always"))


def in_python(function: Function) -> Function:
    """Return a helper's plain Python function, to call outside a kernel."""
    return cast(Function, cast(Any, function).py_func)


def by_criterion(for_classes: Function, for_sums: Function) -> Function:
    """Make one helper of two: the first for class counts, and the second for sums.

    The choice is made as the caller is compiled, so it costs nothing at run time. It goes by the
    type of `summed` in a `Scoring` argument. With no such argument, an int64 first array means
    sums.
    """

    def chosen(arguments: Sequence[Any]) -> Any:
        for each in arguments:
            if "summed" in getattr(each, "fields", ()):
                return for_classes if each[each.fields.index("summed")] == types.none else for_sums
        return for_sums if arguments[0].dtype == types.int64 else for_classes

    dispatcher = numba.njit(in_python(for_classes))
    dispatcher.get_call_template = lambda own, named: chosen(own).get_call_template(own, named)
    dispatcher.get_overload = lambda own: chosen(own).get_overload(own)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Mark a function that Python calls, with the types of its annotations. It releases the GIL."""
    compiled = _loader(function, for_sums=False, serves=(False, True))
    return _as_kernel(function, lambda *arguments: compiled()(*arguments))


def kernel_for_sums(function: Function) -> Function:
    """Mark a kernel whose `ByCriterion` arguments always have their types for sums."""
    compiled = _loader(function, for_sums=True, serves=(True,))
    return _as_kernel(function, lambda *arguments: compiled()(*arguments))


def kernel_by_criterion(function: Function) -> Function:
    """Mark a kernel that is compiled twice, for class counts and for sums, as each is needed.

    A call goes by its first `ByCriterion` argument or field: None or int32 means class counts.
    """
    for_classes, for_sums = (_loader(function, each, serves=(each,)) for each in (False, True))
    path = functools.cache(lambda: _path_to_criterion(function))

    def call(*arguments: Any) -> Any:
        deciding = functools.reduce(operator.getitem, path(), arguments)
        is_for_classes = deciding is None or getattr(deciding, "dtype", None) == np.int32
        return (for_classes if is_for_classes else for_sums)()(*arguments)

    return _as_kernel(function, call)


def _as_kernel(function: Function, call: Any) -> Function:
    call.is_kernel = True  # for users.py
    return cast(Function, functools.wraps(function)(call))


def _loader(function: Callable[..., Any], for_sums: bool, serves: tuple[bool, ...]) -> Loader:
    """Return a function that compiles or loads the kernel once, and register it for `load`.

    `serves` has False if runs with class counts need this kernel, and True if runs with sums do.
    """
    module = function.__module__.removeprefix(f"{__package__}.")
    name = f"{module}.{function.__name__}{'-for-sums' if for_sums else ''}"

    @functools.cache
    def compiled() -> Any:
        # Several threads may make the first call at once.
        with global_compiler_lock, clock.paused():
            if _before_compiling and not CACHE.holds(name):
                _before_compiling.pop()()
            return _compile(function, name, for_sums)

    for with_sums in serves:
        _loaders[module, with_sums][name] = compiled
    return compiled


def call_before_compiling(announce: Callable[[], None]) -> None:
    """Have `announce` called once, when a kernel that is not in the cache is first called."""
    _before_compiling[:] = [announce]


def load(
    modules: Sequence[str], on_compile: Callable[[], None] = lambda: None, with_sums: bool = False
) -> None:
    """Load these modules' kernels, after calling `on_compile` if any are not in the cache.

    A module is named within this package: `scoring`, or `sub.module`. One process compiles each.
    The others go on to the next, so the ranks of a job share the work.
    """
    _load([(module, with_sums) for module in modules], on_compile)


def load_all(on_compile: Callable[[], None] = lambda: None) -> None:
    modules = [module for module in CACHE.sources if not module.endswith("__init__")]
    _load([(module, with_sums) for with_sums in (False, True) for module in modules], on_compile)


def _load(groups: list[Group], on_compile: Callable[[], None]) -> None:
    """Compile what no other process is compiling, then wait for the rest, and load it all."""
    _before_compiling.clear()
    groups = [group for group in groups if group not in _loaded]
    for module, _ in groups:
        importlib.import_module(f"{__package__}.{module}")
    if uncached := _uncached(groups):
        on_compile()
    for wait in (False, True):
        for group in _uncached(uncached):
            with CACHE.turn_to_compile(group[0], wait) as is_our_turn:
                if is_our_turn:
                    _run_loaders(group)
    for group in groups:
        _run_loaders(group)
    _loaded.update(groups)


def _uncached(groups: list[Group]) -> list[Group]:
    return [group for group in groups if not all(map(CACHE.holds, _loaders[group]))]


def _run_loaders(group: Group) -> None:
    for load_kernel in _loaders[group].values():
        load_kernel()


def _for_kernels(function: Function, forceinline: bool) -> Function:
    """Make a helper that takes every integer as an int64.

    numba would otherwise compile it again for each width of integer, and for each constant.
    """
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
def _compile(function: Callable[..., Any], name: str, for_sums: bool) -> Any:
    dispatcher = numba.njit(function, pipeline_class=KernelCompiler, nogil=True, **_FLAGS)
    CACHE.load_or_compile(name, dispatcher, _signatures(function, for_sums))
    dispatcher.disable_compile()
    return dispatcher


def _signatures(function: Callable[..., Any], for_sums: bool) -> list[Signature]:
    """List the kernel's signatures: more than one if an annotation offers several types."""
    arguments = [_numba_types(hint, for_sums) for hint in _hints_in(function)]
    variants = max(map(len, arguments))
    return [tuple(kinds[i % len(kinds)] for kinds in arguments) for i in range(variants)]


def _numba_types(hint: Any, for_sums: bool) -> tuple[Any, ...]:
    """Return the numba types that an annotation allows. Most allow one."""
    if isinstance(hint, types.Type):
        return (hint,)
    if isinstance(hint, Array):
        item = numba.from_dtype(np.dtype(hint.dtype))
        return (types.Array(item, hint.dimensions, "C", readonly=hint.readonly),)
    if isinstance(hint, ByCriterion):
        return _numba_types(hint.for_sums if for_sums else hint.for_classes, for_sums)
    if get_origin(hint) is Annotated:
        return tuple(_numba_types(each, for_sums)[0] for each in get_args(hint)[1:])
    if hint in _SCALARS:
        return (_SCALARS[hint],)
    fields = [_numba_types(field, for_sums)[0] for field in _hints_in(hint)]  # a named tuple
    return (types.BaseTuple.from_types(fields, hint),)


def _path_to_criterion(holder: Any) -> list[int]:
    """Return the indexes that lead to the first `ByCriterion` argument or field, or []."""
    for place, hint in enumerate(_hints_in(holder)):
        if get_origin(hint) is Annotated:
            if isinstance(get_args(hint)[1], ByCriterion):
                return [place]
        elif hint not in _SCALARS and (rest := _path_to_criterion(hint)):
            return [place, *rest]
    return []


def _hints_in(holder: Any) -> list[Any]:
    """List the annotations of a function's arguments, or of a named tuple's fields."""
    hints = get_type_hints(holder, include_extras=True)
    return [hint for name, hint in hints.items() if name != "return"]
