"""results.jsonl: one line for each run, whether it finished or not. docs/lab.md has its keys."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from partree.comm.placement import Host
from partree.comm.provenance import Provenance
from partree.configs import is_too_deep
from partree.errors import InputError
from partree.lab.config import Bandwidth, Latency, Parameters, describe, identity
from partree.lab.costs.formulas import FORMULAS
from partree.lab.number_types import Bytes, Count, PositiveCount, Seconds, Total
from partree.lab.shape import Shape
from partree.lab.traces import Activity, TraceName
from partree.options import AlgorithmChoice, AlgorithmName
from partree.strategies import algorithm_named
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 1
RESULTS = "results.jsonl"
# The parameters that cannot change the tree, among algorithms of one family.
_KEEP_THE_TREE = (
    "algorithm", "ranks", "ranks_per_host", "layout", "memory", "scratch", "threads",
    "public_bound",
)  # fmt: skip
_CLOCK_SLACK = 1e-3  # seconds


class Presentation(msgspec.Struct, frozen=True):
    """What the report needs of the config."""

    title: str
    baseline: str | None = None
    latency: Latency | None = None
    bandwidth: Bandwidth | None = None


class Record(Versioned):
    """The keys that every line has, whether its run finished or not."""

    status: Literal["ok", "failed", "timeout"]
    parameters: Parameters
    repeat: Count
    started: str
    wall_seconds: Seconds
    sweep: Presentation
    versions: dict[str, str]
    error: str | None = None
    launcher: str | None = None


class _Axes(msgspec.Struct):
    """The parameters that the report computes with. It only prints the others."""

    algorithm: AlgorithmChoice
    ranks: PositiveCount
    ranks_per_host: PositiveCount = 1
    rows: PositiveCount = 1
    rows_per_rank: PositiveCount = 1
    extra_columns: Count = 0


class Traffic(msgspec.Struct):
    bytes: Bytes


class _Communication(Traffic):
    by_phase: dict[str, Traffic]
    by_level: list[Traffic]


class _PhaseTime(msgspec.Struct):
    seconds: Seconds
    seconds_in_calls: Seconds


class _Rank(msgspec.Struct):
    bytes_received: Bytes
    bytes_sent_to: list[Bytes]
    peak_memory_bytes: Bytes
    by_phase: dict[str, _PhaseTime]


class _Seconds(msgspec.Struct):
    fit: Annotated[float, Meta(ge=1e-9, le=1e9)]


class _Tree(msgspec.Struct):
    hash: str
    nodes: PositiveCount


class Transfers(msgspec.Struct, frozen=True):
    """A run's traffic to and from its scratch files."""

    on_disk: bool = False
    bytes_read: Bytes = 0
    bytes_written: Bytes = 0
    passes: Total = 0


class Run(Record, kw_only=True):
    """A finished run's line: those keys of its run report that the lab reads."""

    algorithm: AlgorithmName
    ranks: PositiveCount
    rows: PositiveCount
    tree: _Tree
    seconds: _Seconds
    communication: _Communication
    per_rank: list[_Rank]
    mpi: str
    hosts: list[Host]
    shape: Shape | None  # None where no cost formula applies
    io: Transfers = Transfers()
    threads: PositiveCount = 1
    provenance: Provenance | None = None
    trace: TraceName | None = None  # in the folder traces/
    activity: list[Activity] | None = None  # by rank, from the trace

    @property
    def is_oversubscribed(self) -> bool:
        if self.provenance and self.provenance.more_ranks_than_cores:
            return True
        return any(host.ranks > host.cores for host in self.hosts)


def append(folder: Path, record: Record, report: dict[str, Any]) -> None:
    """Add a run's line to the results. A last line that a crash left unfinished is overwritten."""
    line = msgspec.json.encode(msgspec.to_builtins(record) | report) + b"\n"
    with (folder / RESULTS).open("a+b") as file:
        file.seek(0)
        whole, _, rest = file.read().rpartition(b"\n")
        if _is_torn(rest):
            file.truncate(len(whole) + 1 if whole else 0)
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
    if not _is_torn(rest):
        lines.append(rest)
    return [_decode(line, f"{path}, line {n}") for n, line in enumerate(lines, 1) if line.strip()]


def latest(records: list[Record]) -> dict[tuple[str, int], Record]:
    """Return the last record of each (case, repeat), since a run may have been tried again."""
    return {(identity(record.parameters), record.repeat): record for record in records}


def hash_conflicts(records: list[Record]) -> list[str]:
    """Describe each set of runs with the same rows and tree options, but different trees."""
    hashes: dict[str, dict[str, Run]] = defaultdict(dict)
    for run in records:
        if isinstance(run, Run):
            same = {k: v for k, v in run.parameters.items() if k not in _KEEP_THE_TREE}
            family = id(algorithm_named(run.algorithm).family)
            rows = run.rows if "rows_per_rank" in run.parameters else None
            key = identity(same | {"total_rows": rows, "family": family})
            hashes[key].setdefault(run.tree.hash, run)
    return [
        "the trees differ: "
        + "; ".join(
            f"{digest[:12]} from {describe(run.parameters)}" for digest, run in runs.items()
        )
        for runs in hashes.values()
        if len(runs) > 1
    ]


def _is_torn(last_line: bytes) -> bool:
    """Tell whether the bytes after the last newline are empty, or a line that a crash cut short."""
    try:
        msgspec.json.decode(last_line)
    except msgspec.ValidationError:  # whole, with a number that is out of range
        return False
    except (msgspec.DecodeError, UnicodeDecodeError):
        return True
    except RecursionError:  # no run wrote it, so it is to be refused and not overwritten
        return False
    return False


def _decode(line: bytes, where: str) -> Record:
    try:
        check_version(line, FORMAT_VERSION, where)
        record = msgspec.json.decode(line, type=Record)
        if record.status == "ok":
            record = msgspec.json.decode(line, type=Run)
        msgspec.convert(record.parameters, _Axes)
        fault = _find_fault(record)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        fault = str(error)
    if fault:
        raise InputError(f"{where} is not the record of a run: {fault}")
    return record


def _find_fault(run: Record) -> str | None:
    """Describe the first contradiction between values that are each within bounds, if any."""
    if is_too_deep(run.parameters):
        return "its parameters are nested too deeply"
    if not isinstance(run, Run):
        return None
    if (run.algorithm, run.ranks) != (run.parameters["algorithm"], run.parameters["ranks"]):
        return "its algorithm or ranks are not those of its parameters"
    if {len(run.per_rank), *(len(rank.bytes_sent_to) for rank in run.per_rank)} != {run.ranks}:
        return "it does not have one entry for each rank"
    if run.activity is not None and len(run.activity) != run.ranks:
        return "its activity does not have one entry for each rank"
    if not run.hosts or any(host.ranks < 1 or host.cores < 1 for host in run.hosts):
        return "a host has no ranks or no cores"
    phases = (phase for rank in run.per_rank for phase in rank.by_phase.values())
    if any(phase.seconds_in_calls > phase.seconds + _CLOCK_SLACK for phase in phases):
        return "a phase took less time than its calls"
    sent = run.communication.bytes
    if sent != sum(sum(rank.bytes_sent_to) for rank in run.per_rank) or (
        run.ranks > 1 and not sent
    ):
        return "its bytes do not add up"
    if run.shape and not _shape_fits(run, run.shape):
        return "its shape does not fit it"
    return None


def _shape_fits(run: Run, shape: Shape) -> bool:
    """Whether the formulas will find each column and level that the shape names."""
    tested = (place for each in shape.levels for place, _ in each.split_rows + each.going_on_rows)
    return (
        run.algorithm in FORMULAS
        and shape.rows == run.rows
        and max(tested, default=0) < len(shape.columns)
        and (run.ranks == 1 or len(shape.levels) <= len(run.communication.by_level))
        and (run.algorithm == "auto" or not any(each.counted_values for each in shape.columns))
    )
