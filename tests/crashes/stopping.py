"""Run work in a forked child, and send that a signal just before a chosen file operation."""

import itertools
import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

DEADLINE = 120
_FORK = multiprocessing.get_context("fork")
_ON_PATHS = ("open", "os.rename", "os.remove", "os.mkdir", "os.chmod", "os.truncate", "os.link")
_ON_DESCRIPTORS = ("fcntl.flock", "os.fsync", "exit")


def stop_at(moment, work, stop=signal.SIGKILL, is_counted=lambda event: True):
    """The name of the operation at which the child was stopped, or None if it had no more.

    Operations are those on the working folder, numbered from 0. The last is the exit.
    """
    receiver, sender = _FORK.Pipe(duplex=False)
    child = _FORK.Process(target=_in_child, args=(moment, work, stop, is_counted, sender))
    child.start()
    try:
        child.join(DEADLINE)
        event = receiver.recv() if receiver.poll() else None
        assert child.exitcode is not None
        assert event or child.exitcode == 0
        return event
    finally:
        child.kill()


@contextmanager
def paused_at_first_rename(work):
    """Yields a child that has a draft open. It goes on after the block, unless it was killed."""
    has_paused, (receiver, sender) = _FORK.Event(), _FORK.Pipe(duplex=False)

    def pause(event, _):
        if event == "os.rename" and not has_paused.is_set():
            has_paused.set()
            receiver.recv()

    child = _FORK.Process(target=lambda: (sys.addaudithook(pause), work()))
    child.start()
    try:
        assert has_paused.wait(DEADLINE)
        yield child
        sender.send("go on")
        child.join(DEADLINE)
    finally:
        child.kill()


def hidden_files():
    return list(Path().rglob(".*"))


def _in_child(moment, work, stop, is_counted, sender):
    numbers, fsync, folder = itertools.count(), os.fsync, Path.cwd()

    def is_in_folder(path):
        return isinstance(path, str | Path) and Path(folder, path).is_relative_to(folder)

    def on_event(event, arguments):
        is_ours = event in _ON_DESCRIPTORS or (event in _ON_PATHS and is_in_folder(arguments[0]))
        if is_ours and is_counted(event) and next(numbers) == moment:
            sender.send(event)
            signal.raise_signal(stop)

    os.fsync = lambda file: (sys.audit("os.fsync"), fsync(file))  # Python does not audit it
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as the command line does
    sys.addaudithook(on_event)
    work()
    sys.audit("exit")
