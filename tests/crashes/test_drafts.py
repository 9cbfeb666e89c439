import errno
import fcntl
import os
import stat
from pathlib import Path

import pytest

from partree import InputError
from partree.outputs import claiming, hidden_beside, write_bytes
from tests.crashes.stopping import hidden_files, paused_at_first_rename

OUT = Path("out")


def test_a_draft_in_use_is_left_alone():
    with paused_at_first_rename(lambda: write_bytes(OUT, b"slow")) as slow:
        write_bytes(OUT, b"quick")
    assert slow.exitcode == 0
    assert OUT.read_bytes() == b"slow"


def test_a_killed_writers_draft_goes_with_the_next_write():
    with paused_at_first_rename(lambda: write_bytes(OUT, b"lost")) as writer:
        writer.kill()
    assert len(hidden_files()) == 1
    write_bytes(OUT, b"kept")
    assert not hidden_files()


def test_the_file_is_synced_before_its_rename_and_the_folder_after(monkeypatch):
    synced = []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, OUT.exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    write_bytes(OUT, b"12345")
    assert synced == [(5, False), ("folder", True)]


def test_a_file_system_without_locks(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    (perhaps_in_use := hidden_beside(OUT, "other.draft")).touch()
    with claiming(OUT, "test", "busy"):
        write_bytes(OUT, b"whole")
    assert OUT.read_bytes() == b"whole"
    assert perhaps_in_use.exists()


def test_a_link_in_a_locks_place_is_not_followed():
    Path("precious").write_text("kept")
    hidden_beside(OUT, "test.lock").symlink_to("precious")
    with pytest.raises(InputError, match="cannot write out"), claiming(OUT, "test"):
        pass
    assert Path("precious").read_text() == "kept"
