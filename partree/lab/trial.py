"""One run of a sweep, as its ranks do it."""

import math
from typing import Any

import msgspec

from partree.api.compiling import load_kernels
from partree.api.preparing import Loaded, prepare
from partree.api.progress import Progress
from partree.api.training import Unpruned, fit, fit_forest
from partree.comm.communicator import Communicator
from partree.comm.launching.jobs import serve
from partree.comm.placement import hosts_of, is_oversubscribed
from partree.comm.traces import tracing
from partree.data.agrawal import Agrawal, Recipe
from partree.data.given import Paths
from partree.errors import InputError
from partree.lab.costs.formulas import has_formula
from partree.lab.shape import find_shape
from partree.options import Options


class Trial(msgspec.Struct):
    """What the driver asks the ranks to do."""

    options: Options
    ranks: int
    ranks_per_host: int | None
    rows: int | None
    paths: list[str]
    recipe: Recipe | None
    warm_up: bool
    trace: bool


def _run(trial: Trial, comm: Communicator) -> dict[str, Any]:
    """Collective. Load and fit, and return the run report with the lab's own keys added."""
    if comm.size != trial.ranks:
        raise InputError(f"the launcher started a job of {comm.size} ranks, not {trial.ranks}")
    data = Agrawal(trial.recipe) if trial.recipe else Paths(trial.paths, trial.rows or None)
    hosts = hosts_of(comm.placements)
    _check_placement([host.ranks for host in hosts], trial)
    loaded = prepare(comm, data, trial.options, Progress())
    load_kernels(trial.options, loaded.shard.rounding is not None, lambda: None)
    first = None
    if trial.warm_up and (trial.trace or not is_oversubscribed(comm.placements)):
        first, _ = _fit(comm, loaded)
    with tracing(comm, trial.trace) as traces:
        report, grown = _fit(comm, loaded)
    for rank, earlier in zip(report["per_rank"], (first or report)["per_rank"], strict=True):
        rank["peak_memory_bytes"] = earlier["peak_memory_bytes"]  # a second fit may raise it
    shape = None
    if grown and has_formula(trial.options) and not loaded.shard.store.on_disk:
        shape = find_shape(loaded.shard, grown, trial.options, comm)
    return report | {"mpi": comm.library, "hosts": hosts, "shape": shape, "traces": traces}


def _fit(comm: Communicator, loaded: Loaded) -> tuple[dict[str, Any], Unpruned | None]:
    """Collective. Return the run's report, and its tree before pruning, or None for a forest."""
    if loaded.options.trees:
        return fit_forest(comm, loaded, Progress()).report or {}, None
    model, grown = fit(comm, loaded, Progress())
    return model.report or {}, grown


def _check_placement(ranks_by_host: list[int], trial: Trial) -> None:
    """Refuse a job whose ranks are not placed as asked.

    Some launchers start again at the first host when they run out of hosts.
    """
    if (wanted := trial.ranks_per_host) is None:
        return
    if max(ranks_by_host) > wanted or len(ranks_by_host) != math.ceil(trial.ranks / wanted):
        raise InputError(
            f"ranks_per_host is {wanted}, and the launcher put {max(ranks_by_host)} ranks on a "
            f"host. These {trial.ranks} ranks need {math.ceil(trial.ranks / wanted)} hosts"
        )


if __name__ == "__main__":
    serve(Trial, _run)
