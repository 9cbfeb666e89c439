"""The run report: every rank's account, summed by phase, level and operation."""

import resource
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from partree.api.model import Model
from partree.comm.meter import Reading, Traffic
from partree.comm.provenance import provenance_of
from partree.engine.loop import levels_of
from partree.engine.task import Level, Task
from partree.storage.store import Transfers
from partree.tree.tree import Tree
from partree.version import VERSION

Json = dict[str, Any]
Key = TypeVar("Key", bound=Hashable)


class RankAccount(msgspec.Struct):
    """One rank's own times, traffic and memory, which it sends to rank 0 for the report."""

    rows: int | None  # None for a site that does not disclose its number of rows
    seconds: dict[str, float]
    peak_memory_bytes: int | None  # None for such a site too
    loading: Reading  # the meter's record of messages and phases
    fitting: Reading
    loading_transfers: Transfers  # the bytes moved to and from scratch files
    fitting_transfers: Transfers


def peak_memory_bytes() -> int:
    """Return the most memory that this process has had resident."""
    if sys.platform == "linux":  # where getrusage would count the parent's peak as well
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def build_report(
    model: Model,
    grown: Tree,
    searched: dict[int | None, Level],
    task: Task,
    accounts: list[RankAccount],
) -> Json:
    """Return the report of a tree's run. `grown` is the tree before pruning.

    `searched` has the levels that the ranks searched together, by depth. Those below the tree's own
    levels are reported too, since they had traffic.
    """
    levels = levels_of(grown, task.limits)
    levels += [level for depth, level in searched.items() if (depth or 0) >= max(len(levels), 1)]
    rows = max(round(grown.rows[0]), task.shard.total_rows)
    return report_of(model, task, accounts, rows, len(grown), levels)


def report_of(
    model: Model,
    task: Task,
    accounts: list[RankAccount],
    rows: int,
    nodes_grown: int,
    levels: list[Level],
) -> Json:
    """Return the keys that a tree's and a forest's report share. docs/communication.md has them."""
    store = task.shard.store
    fitting = _summed(each.fitting_transfers for each in accounts)
    return {
        "partree_version": VERSION,
        "algorithm": model.options["algorithm"],
        "ranks": len(accounts),
        "threads": task.workers.count,
        "rows": rows,
        "columns": len(model.columns),
        "classes": task.shard.n_classes,
        "options": model.options,
        "tree": {
            "hash": model.hash,
            "nodes": model.nodes,
            "leaves": model.leaves,
            "depth": model.depth,
            "rules": model.rules,
            "nodes_before_pruning": nodes_grown,
        },
        "seconds": {
            span: max(each.seconds[span] for each in accounts) for span in accounts[0].seconds
        },
        "communication": _communication([each.fitting for each in accounts], levels),
        "load_communication": _total(t for each in accounts for t in each.loading.traffic),
        "io": {
            "on_disk": store.on_disk,
            "memory": store.budget if store.is_limited else None,
            **fitting,
            "passes": fitting["bytes_read"] / (rows * task.shard.row_bytes),
        },
        "load_io": _summed(each.loading_transfers for each in accounts),
        "resumed_nodes": 0 if task.partial_tree is None else len(task.partial_tree),
        "provenance": provenance_of(task.comm),
        "per_rank": [_rank_entry(each) for each in accounts],
    }


def _summed(transfers: Iterable[Transfers]) -> Json:
    return dict(zip(Transfers._fields, map(sum, zip(*transfers, strict=True)), strict=True))


def _communication(readings: list[Reading], levels: list[Level]) -> Json:
    traffic = [entry for reading in readings for entry in reading.traffic]
    by_level = _grouped(traffic, lambda entry: entry.level)
    return {
        **_total(traffic),
        "by_phase": _totals_by(traffic, lambda entry: entry.phase),
        "by_operation": _totals_by(traffic, lambda entry: entry.operation),
        "by_level": [
            {
                **level._asdict(),
                **_total(by_level[level.level]),
                "by_phase": _totals_by(by_level[level.level], lambda entry: entry.phase),
            }
            for level in levels
        ],
    }


def _rank_entry(account: RankAccount) -> Json:
    """Return one rank's entry in `per_rank`. Traffic, disk bytes and phases cover only the fit."""
    reading = account.fitting
    traffic = _grouped(reading.traffic, lambda entry: entry.phase)
    by_phase: dict[str, float] = defaultdict(float)
    for phase, _level, spent in reading.seconds:
        by_phase[phase] += spent
    return {
        "rows": account.rows,
        **_flows(reading.traffic),
        **account.fitting_transfers._asdict(),
        "peak_memory_bytes": account.peak_memory_bytes,
        "seconds": account.seconds,
        "bytes_sent_to": reading.sent_to,
        "by_phase": {
            phase: {"seconds": spent, **_flows(traffic[phase])} for phase, spent in by_phase.items()
        },
    }


def _flows(traffic: list[Traffic]) -> Json:
    return {
        "bytes_sent": sum(entry.bytes_sent for entry in traffic),
        "bytes_received": sum(entry.bytes_received for entry in traffic),
        "calls": sum(entry.calls for entry in traffic),
        "seconds_in_calls": sum(entry.seconds for entry in traffic),
    }


def _total(traffic: Iterable[Traffic]) -> Json:
    flows = _flows(list(traffic))
    return {
        "bytes": flows["bytes_sent"],
        "calls": flows["calls"],
        "seconds_in_calls": flows["seconds_in_calls"],
    }


def _totals_by(traffic: list[Traffic], key: Callable[[Traffic], str]) -> Json:
    return {name: _total(group) for name, group in _grouped(traffic, key).items()}


def _grouped(traffic: list[Traffic], key: Callable[[Traffic], Key]) -> dict[Key, list[Traffic]]:
    groups = defaultdict(list)
    for entry in traffic:
        groups[key(entry)].append(entry)
    return groups
