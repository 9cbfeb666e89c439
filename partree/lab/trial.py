"""One run of a sweep, as its ranks do it."""

from typing import Any

import msgspec

from partree.api.training import Progress, fit, prepare
from partree.comm.communicator import Communicator
from partree.comm.cores import find_placements
from partree.comm.jobs import serve
from partree.comm.placement import hosts_of
from partree.data.agrawal import Agrawal, Recipe
from partree.data.given import Paths
from partree.errors import InputError
from partree.lab.costs.formulas import has_formula
from partree.lab.shape import find_shape
from partree.options import Options


class Trial(msgspec.Struct):
    options: Options
    ranks: int
    rows: int | None
    paths: list[str]
    recipe: Recipe | None
    warm_up: bool


def _run(trial: Trial, comm: Communicator) -> dict[str, Any]:
    if comm.size != trial.ranks:
        raise InputError(f"the launcher started a job of {comm.size} ranks, not {trial.ranks}")
    data = Agrawal(trial.recipe) if trial.recipe else Paths(trial.paths, trial.rows or None)
    hosts = hosts_of(find_placements(comm))
    loaded = prepare(comm, data, trial.options, Progress())
    model, grown = fit(comm, loaded, Progress())
    report = model.report or {}
    if trial.warm_up and all(host.ranks <= host.cores for host in hosts):
        first, report = report, fit(comm, loaded, Progress())[0].report or {}
        for rank, earlier in zip(report["per_rank"], first["per_rank"], strict=True):
            rank["peak_memory_bytes"] = earlier["peak_memory_bytes"]  # as a lone fit has it
    shape = None
    if has_formula(trial.options) and not loaded.shard.store.on_disk:
        shape = find_shape(loaded.shard, grown, trial.options, comm)
    return report | {"mpi": comm.library, "hosts": hosts, "shape": shape}


if __name__ == "__main__":
    serve(Trial, _run)
