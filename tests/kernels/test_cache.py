"""The cache's files and folders. Each new KernelCache stands for a new process."""

import errno
import fcntl
import os
import shutil
import time
from pathlib import Path

import numba
import pytest
from numba.core.codegen import JITCPUCodegen

from partree.errors import PartreeWarning
from partree.kernels import cache, cache_folders
from partree.kernels.cache import KernelCache

pytestmark = pytest.mark.filterwarnings("error::partree.errors.PartreeWarning")


def double(number):
    return 2 * number


def compiles(kernels, name="sub.sums.double"):
    """Whether the kernel had to be compiled. It must work either way."""
    dispatcher = numba.njit(double, _nrt=False, no_cfunc_wrapper=True)
    kernels.load_or_compile(name, dispatcher, [(numba.int64,)])
    dispatcher.disable_compile()
    assert dispatcher(21) == 42
    return bool(dispatcher.stats.cache_misses)


def write_package(folder, text="one"):
    (folder / "sub").mkdir(parents=True, exist_ok=True)
    (folder / "sub" / "sums.py").write_text("sums")
    (folder / "helpers.py").write_text(text)
    return folder


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Its cache is in tmp_path/shared."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "shared"))
    yield write_package(tmp_path / "kernels")
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.fixture
def file(package):
    kernels = KernelCache(package)
    assert compiles(kernels)
    return kernels.writable_folder / "sub.sums.double.nbc"


def make_read_only(monkeypatch, *folders):
    """Permissions would not stop root."""
    access = os.access

    def restricted(path, mode):
        is_inside = any(Path(path).is_relative_to(folder) for folder in folders)
        return access(path, mode) and not (is_inside and mode & os.W_OK)

    monkeypatch.setattr(os, "access", restricted)


def test_any_damage_gives_a_warning_and_is_repaired(package, file):
    sound = file.read_bytes()
    flipped = sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:]
    for damaged in (sound[:512] + bytes(512) + sound[1024:], flipped, sound[:-1], b""):
        file.write_bytes(damaged)
        with pytest.warns(PartreeWarning, match="double.nbc is damaged"):
            assert compiles(KernelCache(package))
        assert not compiles(KernelCache(package))


def test_a_sound_file_under_another_name_is_not_run(package, file):
    file.rename(file.with_name("sub.sums.other.nbc"))
    with pytest.warns(PartreeWarning, match="is damaged"):
        assert compiles(KernelCache(package), "sub.sums.other")


def test_a_filled_read_only_cache_is_used_wherever_it_is_copied(package, file, monkeypatch):
    root = package.parent
    image = write_package(root / "image")
    shutil.move(root / "shared", image / "__pycache__")
    make_read_only(monkeypatch, image)
    assert not compiles(KernelCache(image))
    make_read_only(monkeypatch, root)
    kernels = KernelCache(image)
    assert (kernels.writable_folder, compiles(kernels)) == (None, False)


def test_a_damaged_read_only_file_is_repaired_in_a_writable_folder(package, file, monkeypatch):
    file.write_bytes(b"")
    make_read_only(monkeypatch, file.parent)
    with pytest.warns(PartreeWarning, match="is damaged"):
        assert compiles(KernelCache(package))
    assert not compiles(KernelCache(package))


def test_a_full_disk_gives_one_warning(package, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache, "write_bytes", refuse)
    kernels = KernelCache(package)
    with pytest.warns(PartreeWarning, match="No space left"):
        assert compiles(kernels)
    assert compiles(kernels)


def test_kernels_that_are_upgraded_under_a_run_bypass_the_cache(package, file):
    running, written = KernelCache(package), file.stat().st_ino
    (package / "sub" / "sums.py").write_text("new sums")
    assert compiles(running)
    assert file.stat().st_ino == written


def test_code_from_other_helpers_than_the_folders_is_not_kept(package):
    running = KernelCache(package)
    write_package(package, "two")
    assert compiles(running)
    assert not running.holds("sub.sums.double")


@pytest.mark.parametrize(
    ("variable", "value", "matters"),
    [
        ("NUMBA_OPT", "1", True),
        ("NUMBA_LOOP_VECTORIZE", "0", True),
        ("NUMBA_DEBUGINFO", "1", True),
        ("NUMBA_CPU_NAME", "generic", True),
        ("NUMBA_CPU_FEATURES", "-avx2", True),
        ("NUMBA_THREADING_LAYER", "omp", False),
        ("NUMBA_CACHE_DIR", "elsewhere", False),
    ],
)
def test_the_folders_name_covers_the_settings(package, monkeypatch, variable, value, matters):
    before = cache_folders.folder_name({})
    monkeypatch.setenv(variable, value)
    assert (cache_folders.folder_name({}) != before) == matters


def test_the_folders_name_covers_the_processors_features(monkeypatch):
    before, describe = cache_folders.folder_name({}), JITCPUCodegen.magic_tuple
    monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda own: (*describe(own)[:2], "-avx2"))
    assert cache_folders.folder_name({}) != before


def left_by(package, folder, days_ago=0):
    """A folder that this install used, in a job that has ended."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / cache_folders._mark_name(package)).touch()
    for path in (*folder.iterdir(), folder):
        os.utime(path, (time.time() - days_ago * 86400,) * 2)
    return folder


def test_only_folders_that_nobody_uses_are_cleared(package):
    shared, other = package.parent / "shared", package.parent / "other-install"
    running = KernelCache(package).writable_folder
    ours, foreign = running.name.rpartition("-")[0], "kernels-" + "f" * 16
    kept = {
        left_by(package, running, days_ago=40),
        left_by(other, shared / f"{ours}-{1:016}", days_ago=20),
        left_by(package, left_by(other, shared / f"{ours}-{2:016}")),
        left_by(package, shared / f"{foreign}-{3:016}", days_ago=20),  # another processor's
        left_by(package, shared / "kernels-of-another-program", days_ago=40),
    }
    left_by(package, shared / f"{ours}-{4:016}")
    left_by(other, shared / f"{foreign}-{5:016}", days_ago=40)
    left_by(other, shared / foreign, days_ago=40)
    upgraded = KernelCache(write_package(package, "two"))
    assert compiles(upgraded)
    assert set(shared.iterdir()) == kept | {upgraded.writable_folder}


@pytest.mark.parametrize("doubt", ["an image at the same path", "no locks"])
def test_a_folder_that_may_be_in_use_stays(package, monkeypatch, doubt):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    current = KernelCache(package).writable_folder
    earlier = left_by(package, current.with_name(f"{current.name[:-16]}{0:016}"))
    if doubt == "no locks":
        monkeypatch.setattr(fcntl, "flock", refuse)
    else:
        make_read_only(monkeypatch, package)
    cache_folders.clear_old_folders(current, package)
    assert earlier.exists()


def test_one_process_at_a_time_compiles_a_module(package):
    first, second = KernelCache(package), KernelCache(package)
    with (
        first.turn_to_compile("sub.sums", wait=False) as taken,
        second.turn_to_compile("sub.sums", wait=False) as same,
        second.turn_to_compile("helpers", wait=False) as another,
    ):
        assert (taken, same, another) == (True, False, True)
