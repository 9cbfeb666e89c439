"""Find the kernels that some Python code may call, by following what its modules import."""

import sys
from types import ModuleType
from typing import Any

_KERNELS = f"{__package__}."
_PARTREE = f"{_KERNELS.partition('.')[0]}."


def kernel_modules_used_by(*users: Any) -> list[str]:
    """Name the kernel modules that these modules, classes or functions reach, for `jit.load`."""
    found, visited = set(), set()
    waiting = list(users)
    while waiting:
        item = waiting.pop()
        is_module = isinstance(item, ModuleType)
        name = item.__name__ if is_module else getattr(item, "__module__", None)
        if not isinstance(name, str) or not name.startswith(_PARTREE):
            continue
        if name.startswith(_KERNELS):
            if is_module or hasattr(item, "is_kernel"):
                found.add(name.removeprefix(_KERNELS))
        elif name not in visited:
            visited.add(name)
            # A package also holds each submodule that any code has imported, so those are left out.
            held = vars(sys.modules[name]).items()
            waiting += [each for key, each in held if each is not sys.modules.get(f"{name}.{key}")]
    return sorted(found)
