"""results.jsonl: one line for each run, whether it finished or not. docs/lab.md has its keys."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from partree.comm.diagnosis import Host
from partree.errors import InputError
from partree.lab.config import Bandwidth, Latency, Parameters, describe, identity
from partree.lab.shape import Shape
from partree.options import AlgorithmName
from partree.strategies import algorithm_named
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 1
RESULTS = "results.jsonl"
_KEEP_THE_TREE = ("algorithm", "ranks", "layout", "memory", "scratch", "public_bound")


class Presentation(msgspec.Struct, frozen=True):
    """What the report needs of the config."""

    title: str
    baseline: str | None = None
    latency: Latency | None = None
    bandwidth: Bandwidth | None = None


class Record(Versioned):
    """Every line has these keys."""

    status: Literal["ok", "failed", "timeout"]
    parameters: Parameters
    repeat: int
    started: str
    wall_seconds: float
    sweep: Presentation
    versions: dict[str, str]
    error: str | None = None


class Traffic(msgspec.Struct):
    bytes: int


class _Communication(Traffic):
    by_phase: dict[str, Traffic]
    by_level: list[Traffic]


class _PhaseTime(msgspec.Struct):
    seconds: float
    seconds_in_calls: float


class _Rank(msgspec.Struct):
    bytes_received: int
    bytes_sent_to: list[int]
    peak_memory_bytes: int
    by_phase: dict[str, _PhaseTime]


class _Seconds(msgspec.Struct):
    fit: Annotated[float, Meta(gt=0)]


class _Tree(msgspec.Struct):
    hash: str
    nodes: int


class Transfers(msgspec.Struct, frozen=True):
    on_disk: bool = False
    bytes_read: int = 0
    bytes_written: int = 0
    passes: float = 0


class Run(Record, kw_only=True):
    """A finished run's line: those keys of its run report that the lab reads."""

    algorithm: AlgorithmName
    ranks: Annotated[int, Meta(ge=1)]
    rows: int
    tree: _Tree
    seconds: _Seconds
    communication: _Communication
    per_rank: list[_Rank]
    mpi: str
    hosts: list[Host]
    shape: Shape | None  # None where no cost formula applies
    io: Transfers = Transfers()

    @property
    def is_oversubscribed(self) -> bool:
        return any(host.ranks > host.cores for host in self.hosts)


def append(folder: Path, record: Record, report: dict[str, Any]) -> None:
    """A line that a crash left unfinished is overwritten."""
    line = msgspec.json.encode(msgspec.to_builtins(record) | report) + b"\n"
    with (folder / RESULTS).open("a+b") as file:
        file.seek(0)
        whole, _, rest = file.read().rpartition(b"\n")
        if _is_torn(rest):
            file.truncate(len(whole) + bool(whole))
        elif rest:
            file.write(b"\n")
        file.write(line)
        file.flush()
        os.fsync(file.fileno())


def read_records(folder: Path) -> list[Record]:
    path = folder / RESULTS
    try:
        *lines, rest = path.read_bytes().split(b"\n")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    lines += [rest] * (not _is_torn(rest))
    return [_decode(line, f"{path}, line {n}") for n, line in enumerate(lines, 1) if line.strip()]


def latest(records: list[Record]) -> dict[tuple[str, int], Record]:
    """By case and repeat. A run that was tried again counts as its last try."""
    return {(identity(record.parameters), record.repeat): record for record in records}


def hash_conflicts(records: list[Record]) -> list[str]:
    """Runs on the same rows with the same tree options must grow the same tree."""
    hashes: dict[str, dict[str, Run]] = defaultdict(dict)
    for run in records:
        if isinstance(run, Run):
            same = {k: v for k, v in run.parameters.items() if k not in _KEEP_THE_TREE}
            family = id(algorithm_named(run.algorithm).family)
            rows = run.rows if "rows_per_rank" in run.parameters else None
            hashes[identity(same | {"total_rows": rows, "family": family})].setdefault(
                run.tree.hash, run
            )
    return [
        "the trees differ: "
        + "; ".join(
            f"{digest[:12]} from {describe(run.parameters)}" for digest, run in runs.items()
        )
        for runs in hashes.values()
        if len(runs) > 1
    ]


def _is_torn(last_line: bytes) -> bool:
    try:
        msgspec.json.decode(last_line)
    except msgspec.DecodeError:
        return True
    return False


def _decode(line: bytes, where: str) -> Record:
    try:
        check_version(line, FORMAT_VERSION, where)
        record = msgspec.json.decode(line, type=Record)
        return msgspec.json.decode(line, type=Run) if record.status == "ok" else record
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{where} is not the record of a run: {error}") from None
