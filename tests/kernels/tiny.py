"""An install whose only kernels are tiny, so that a test can compile them again and again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import partree

MACHINERY = ("__init__.py", "arrays.py", "jit.py", "linking.py", "cache.py", "cache_folders.py")
HELPERS = """
from partree.kernels.jit import helper, inlined, view

@helper
def by_helper(values, index):
    return values[index]

@inlined
def by_inlined(values, index):
    return values[index]

@view
def by_view(values, index):
    return values[index]
"""
KERNELS = """
from partree.kernels.arrays import ColumnValues, Offsets, at
from partree.kernels.helpers import by_helper, by_inlined, by_view
from partree.kernels.jit import kernel

@kernel
def item(values: Offsets, index: int, way: int) -> int:
    if way == 0:
        return by_helper(values, index)
    if way == 1:
        return by_inlined(values, index)
    if way == 2:
        return by_view(values, index)
    if way == 3:
        return values[at(index)]
    return values[index]

@kernel
def first(values: ColumnValues) -> float:
    return values[0]
"""
START = """
import numpy as np
from partree.kernels import jit
from partree.kernels.sub.picking import first, item
"""


class TinyInstall:
    def __init__(self, root):
        self.root, self.kernels = root, root / "partree" / "kernels"
        real = Path(partree.__file__).parent
        (self.kernels / "sub").mkdir(parents=True)
        for path in real.glob("[!_]*.py"):
            shutil.copy(path, root / "partree")
        for name in MACHINERY:
            shutil.copy(real / "kernels" / name, self.kernels)
        (root / "partree" / "__init__.py").touch()
        (self.kernels / "sub" / "__init__.py").touch()
        (self.kernels / "helpers.py").write_text(HELPERS)
        (self.kernels / "sub" / "picking.py").write_text(KERNELS)

    def folders(self):
        return set(self.kernels.glob("__pycache__/kernels-*"))

    def run(self, program, **variables):
        own = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        ended = subprocess.run(
            [sys.executable, "-B", "-c", START + program],
            cwd=self.root,
            env=own | {"XDG_CACHE_HOME": os.devnull} | variables,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        assert ended.returncode == 0, ended.stderr
        return ended
