"""The part of `train` that each rank runs."""

import json
from pathlib import Path

from partree.comm.world import join_world
from partree.errors import InputError
from partree.options import Options
from partree.outputs import check_writable, write_bytes


def train_here(
    data: list[str],
    options: Options,
    output: Path,
    report: Path | None,
    wanted_ranks: int | None,
    quiet: bool,
) -> None:
    comm = join_world()
    with comm.aborting_on_failure():
        from partree.api.training import train_on
        from partree.cli.progress import ConsoleProgress
        from partree.data.files import find_files

        with comm.sharing_input_errors():
            if wanted_ranks not in (None, comm.size):
                raise InputError(
                    f"-n {wanted_ranks} was given under a launcher that started {comm.size}. Leave "
                    "out -n, and give the number to the launcher: srun -n, or mpirun -n"
                )
            if report and report.resolve() == output.resolve():
                raise InputError(f"the model and the report would both be written to {output}")
            for path in (output, report):
                if path and comm.rank == 0:
                    check_writable(path, find_files(data))
        with ConsoleProgress(options.max_depth, quiet) as progress:
            model = train_on(comm, data, options, progress)
    if comm.rank == 0 and model.report:
        model.save(output)
        if report:
            write_bytes(report, json.dumps(model.report, indent=1).encode() + b"\n")
        seconds, sent = model.report["seconds"]["fit"], model.report["communication"]["bytes"]
        print(
            f"{output}: {model.n_nodes:,} nodes, {model.n_leaves:,} leaves, depth {model.depth}\n"
            f"{model.report['algorithm']} on {comm.size} rank{'s' * (comm.size > 1)}: "
            f"{seconds:.3f} s, {sent:,} bytes sent\n"
            f"hash {model.hash}"
        )
