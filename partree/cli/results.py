"""What rank 0 of a training command writes: the model, the report, and a summary."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from partree.cli.console import print_columns
from partree.cli.settings import Run
from partree.outputs import state_path, write_bytes

if TYPE_CHECKING:
    from partree.api.model import Model

_MOST_STEPS_SHOWN = 40


def outputs_of(run: Run, with_state: bool = False) -> list[Path]:
    """Return the paths of the model, any report, and BOAT's state if `with_state`."""
    named = [Path(name) for name in (run.output, run.report) if name]
    return [*named, state_path(Path(run.output))] if with_state else named


def write_results(model: "Model", run: Run) -> None:
    """Save the model and any report, and print a summary of the run."""
    from partree.api.for_commands import describe_size

    report = model.report or {}
    model.save(run.output)
    if run.report:
        write_bytes(Path(run.report), json.dumps(report, indent=1).encode() + b"\n")
    ranks, sent = report["ranks"], report["communication"]["bytes"]
    if 0 < len(table := report.get("complexity_table", ())) <= _MOST_STEPS_SHOWN:
        keys = [key for key, value in table[0].items() if value is not None]
        lines = [[f"{step[key]:.6g}" for key in keys] for step in table]
        print_columns([keys, *lines], ">" * len(keys))
    way = f"{report['algorithm']} on {ranks} rank{'s' if ranks > 1 else ''}"
    if sites := report.get("sites"):
        way = f"{report['algorithm']} at {len(sites)} site{'s' if len(sites) > 1 else ''}"
    print(
        f"{run.output}: {describe_size(model)}\n"
        f"{way}: {report['seconds']['fit']:.3f} s, {sent:,} bytes sent, "
        f"prune {model.options['prune']}\n"
        f"hash {model.hash}"
    )
    if measures := report.get("out_of_bag"):
        if "rmse" in measures:
            score = f"RMSE {measures['rmse']:.6g}"
        else:
            score = f"accuracy {measures['accuracy']:.2%}"
        print(f"out of bag: {score}, on {measures['rows']:,} rows")
