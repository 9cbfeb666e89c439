"""Give damaged files to a loader. Each must be loaded right or refused, within the caps.

A target is a file in targets/. Its `samples(folder)` writes sound files into an empty folder, which
is also the working directory, and returns a `Sample` for each way to damage and use one of them.
Its `QUICK_INPUTS` is the length of the run in `make test`. Any `slow_samples(folder)` are only for
`make stress`.

Inputs are tried in a forked child, so a crash or a hang fails one input and the run goes on.
"""

import faulthandler
import importlib
import multiprocessing
import os
import pkgutil
import random
import resource
import shutil
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
import typer

from partree import InputError
from partree.cli import app
from tests.fuzz import targets

CPU_SECONDS = 30
WALL_SECONDS = 300  # for an input that blocks, and so uses no processor time
MEMORY_BYTES = 4 * 2**30  # of address space, over what the sound files need


class Sample(NamedTuple):
    """`use` runs in a fresh copy of the folder, in which `path` is damaged.

    It raises InputError to refuse, and asserts that whatever it loads is right.
    """

    path: str  # from the folder
    mutate: Callable[[bytes, random.Random], bytes]
    use: Callable[[], object]


@dataclass
class Tally:
    loaded: int = 0
    refused: int = 0
    failures: list[str] = field(default_factory=list)

    def __str__(self):
        counts = f"{self.loaded:,} loaded, {self.refused:,} refused, {len(self.failures):,} failed"
        return "\n\n".join([*self.failures, counts])


def target_names():
    return [module.name for module in pkgutil.iter_modules(targets.__path__)]


def target_named(name):
    return importlib.import_module(f"{targets.__name__}.{name}")


def fuzz(make_samples, inputs, folder, seed=0, cpu_seconds=CPU_SECONDS):
    """An input depends only on the seed and its number. One that fails is kept in the folder."""
    folder = Path(folder).absolute()
    (sound := folder / "sound").mkdir(parents=True)
    with chdir(sound), warnings.catch_warnings(action="ignore"):
        run = _Run(make_samples(sound), folder, seed, cpu_seconds)
    tally, number = Tally(), 0
    while number < inputs:
        for outcome in run.outcomes(range(number, inputs)):
            if outcome == "loaded":
                tally.loaded += 1
            elif outcome == "refused":
                tally.refused += 1
            else:
                sample, content = run.input(number)
                kept = folder / f"failed-{number}-{Path(sample.path).name}"
                kept.write_bytes(content)
                tally.failures.append(f"{kept}, in place of {sample.path}: {outcome}")
            number += 1
    return tally


def command(*arguments):
    """Run the command line in this process. Returns its status, or raises InputError for 2."""
    sys.argv = ["partree", *map(str, arguments)]
    status = _command_line()(sys.argv[1:], prog_name="partree", standalone_mode=False) or 0
    if status == 2:
        raise InputError("exit 2")
    return status


@cache
def _command_line():
    return typer.main.get_command(app)


class _Run(NamedTuple):
    samples: list[Sample]
    folder: Path
    seed: int
    cpu_seconds: float

    def input(self, number):
        sample = self.samples[number % len(self.samples)]
        sound = (self.folder / "sound" / sample.path).read_bytes()
        return sample, sample.mutate(sound, random.Random(f"{self.seed} {number}"))

    def outcomes(self, numbers):
        """Of these inputs, up to the first that ends the child."""
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=self._in_child, args=(numbers, sender))
        child.start()
        sender.close()
        try:
            if (outcome := _receive(receiver, child)) != "ready":
                raise AssertionError(f"a sound file was not loaded: {outcome}")
            for _ in numbers:
                yield (outcome := _receive(receiver, child))
                if child.exitcode is not None:
                    return
        finally:
            child.kill()
            child.join()
            receiver.close()

    def _in_child(self, numbers, sender):
        faulthandler.disable()
        os.fsync = lambda _: None  # which would take most of the time
        warnings.simplefilter("ignore")
        sys.stdout = sys.stderr = Path(os.devnull).open("w", errors="backslashreplace")  # noqa: SIM115
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:  # before the caps, since this may compile kernels
            for sample in self.samples:
                self._use(sample, None)
        except Exception:
            sender.send(traceback.format_exc())
            return
        sender.send("ready")
        most = psutil.Process().memory_info().vms + MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        for timer in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(timer, signal.SIG_DFL)  # which also ends a loop in a kernel
        for number in numbers:
            signal.setitimer(signal.ITIMER_PROF, self.cpu_seconds)
            signal.alarm(WALL_SECONDS)
            sample, content = self.input(number)
            try:
                self._use(sample, content)
                sender.send("loaded")
            except InputError:
                sender.send("refused")
            except Exception:
                sender.send(traceback.format_exc(limit=-6)[-3000:])

    def _use(self, sample, content):
        copy = self.folder / "damaged"
        shutil.rmtree(copy, ignore_errors=True)
        with chdir(shutil.copytree(self.folder / "sound", copy)):
            if content is not None:
                Path(sample.path).write_bytes(content)
            sample.use()


def _receive(receiver, child):
    try:
        return receiver.recv()
    except EOFError:
        child.join()
    if -child.exitcode in (signal.SIGPROF, signal.SIGALRM):
        return "it ran out of time"
    if child.exitcode < 0:
        return f"it died of {signal.Signals(-child.exitcode).name}"
    return f"it exited with {child.exitcode}"
