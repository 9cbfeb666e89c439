"""Kernels from their source to a call, in new processes."""

import pytest

from tests.kernels.tiny import HELPERS, TinyInstall

pytestmark = pytest.mark.thorough

USE = """
jit.load_all(lambda: print("compiling"))
print(item(np.arange(5), 3, 0), first(np.float32([1.5])), first(np.float64([2.5])))
"""
OUT_OF_RANGE = """
for way in range(5):
    try:
        print(item(np.arange(9)[:5], 7, way), end=" ")
    except IndexError:
        print("caught", end=" ")
"""
IN_THREADS = """
import numba, threading
from concurrent.futures import ThreadPoolExecutor
from numba.core.event import install_recorder

together = threading.Barrier(4)
def first_call(index):
    together.wait()
    return item(np.arange(5), index, 0)

with install_recorder("numba:compile") as recorder, ThreadPoolExecutor(4) as pool:
    print(*pool.map(first_call, range(4)))
compiled = [event.data["dispatcher"] for _, event in recorder.buffer if event.is_start]
(dispatcher,) = [each for each in compiled if each.__name__ == "item"]
print("PyEval_SaveThread" in dispatcher.inspect_llvm(dispatcher.signatures[0]))
print(repr(numba.config.CACHE_DIR))
"""


@pytest.fixture
def install(tmp_path):
    return TinyInstall(tmp_path)


def test_a_zeroed_block_gives_one_warning_and_is_repaired(install):
    assert install.run(USE).stdout == "compiling\n3 1.5 2.5\n"
    (file,) = install.kernels.rglob("sub.picking.item.nbc")
    with file.open("r+b") as opened:
        opened.seek(512)
        opened.write(bytes(4096))
    repaired, again = install.run(USE), install.run(USE)
    assert repaired.stdout == again.stdout == "3 1.5 2.5\n"
    assert repaired.stderr.count(f"{file} is damaged") == 1
    assert again.stderr == ""


def test_a_changed_helper_is_compiled_in_and_the_old_folder_goes(install):
    install.run(USE)
    (old,) = install.folders()
    (install.kernels / "helpers.py").write_text(HELPERS.replace("[index]", "[index] + 10"))
    assert install.run(USE).stdout == "compiling\n13 1.5 2.5\n"
    (new,) = install.folders()
    assert new != old


def test_bounds_checks_reach_every_kind_of_helper_and_have_their_own_folder(install):
    assert install.run(OUT_OF_RANGE).stdout == "7 " * 5
    for _ in ("compiled", "from the cache"):
        assert install.run(OUT_OF_RANGE, NUMBA_BOUNDSCHECK="1").stdout == "caught " * 5
    assert len(install.folders()) == 2


def test_threads_compile_a_kernel_once_and_run_it_without_the_gil(install):
    assert install.run(IN_THREADS).stdout == "0 1 2 3\nTrue\n''\n"
