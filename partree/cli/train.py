import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Option

from partree.cli.console import DATA_HELP
from partree.comm.environment import launched_as
from partree.errors import InputError
from partree.options import (
    Algorithm,
    Criterion,
    Options,
    Pruning,
    convert,
    parse_options,
    patterns_from,
    read_toml,
)


class _Run(msgspec.Struct):
    """The settings that are about this run and not about the tree."""

    data: list[str] = []
    output: str = "model.json"
    report: str | None = None
    ranks: Annotated[int, msgspec.Meta(ge=1)] | None = None
    quiet: bool = False


def _flag(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help_text, metavar=metavar, case_sensitive=False)


def train(
    context: typer.Context,
    data: Annotated[list[str] | None, typer.Argument(metavar="DATA...", help=DATA_HELP)] = None,
    target: Annotated[str | None, _flag("The column to predict.", metavar="COLUMN")] = None,
    output: Annotated[
        str | None, _flag("The model.  [default: model.json]", "-o", "--output", metavar="FILE")
    ] = None,
    report: Annotated[
        str | None, _flag("Write times, bytes and memory as JSON.", metavar="FILE")
    ] = None,
    ranks: Annotated[
        int | None, _flag("Launch this many MPI ranks.", "-n", "--ranks", metavar="N")
    ] = None,
    algorithm: Annotated[
        Algorithm | None, _flag("How the tree is computed.  [default: auto]")
    ] = None,
    criterion: Annotated[Criterion | None, _flag("How splits are scored.  [default: gini]")] = None,
    prune: Annotated[Pruning | None, _flag("mdl is SLIQ's hybrid.  [default: mdl]")] = None,
    max_depth: Annotated[int | None, _flag("The root has depth 0.", metavar="N")] = None,
    min_samples_split: Annotated[
        int | None, _flag("Least rows in a node that splits.  [default: 2]", metavar="N")
    ] = None,
    min_samples_leaf: Annotated[
        int | None, _flag("Least rows in a leaf.  [default: 1]", metavar="N")
    ] = None,
    categorical: Annotated[
        list[str] | None, _flag("Columns whose numbers are codes.", metavar="A,B")
    ] = None,
    ignore: Annotated[list[str] | None, _flag("Columns to leave out.", metavar="A,B")] = None,
    config: Annotated[
        Path | None, _flag("Read these settings from TOML. Flags override it.", metavar="FILE")
    ] = None,
    quiet: Annotated[bool, _flag("Show no progress.", "-q", "--quiet")] = False,
) -> None:
    """Train a tree, on one process or on many ranks.

    \b
        partree train data.csv --target class -o model.json -n 4
        mpirun -n 4 partree train data.csv --target class -o model.json
    """
    from partree.cli.train_run import train_here
    from partree.comm.launcher import run_ranks

    flags = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in context.params.items()
        if name != "config" and value is not None and value is not False and value != ()
    }
    run, options = _split_settings((_read_config(config) if config else {}) | flags)
    for written in (run.output, run.report):
        if config and written and Path(written).resolve() == config.resolve():
            raise InputError(f"cannot write {written}: it is also an input")
    if launched_as() is None and run.ranks and run.ranks > 1:
        if config and not config.is_file():
            raise InputError(f"{config} is not a regular file, and each rank must read it")
        # The ranks get the same command line, and see that they are under a launcher.
        raise typer.Exit(run_ranks(run.ranks, ["-m", "partree", *sys.argv[1:]]).returncode % 256)
    report_path = Path(run.report) if run.report else None
    train_here(run.data, options, Path(run.output), report_path, ranks, run.quiet)


def _read_config(path: Path) -> dict[str, Any]:
    """Paths in a config file start from its folder."""

    def anchored(item: object) -> object:
        return str(path.parent / Path(item).expanduser()) if isinstance(item, str) else item

    settings = read_toml(path)
    if "data" in settings:
        named = settings["data"]
        settings["data"] = patterns_from(path.parent, named)
    return settings | {
        key: anchored(settings[key]) for key in settings.keys() & {"output", "report"}
    }


def _split_settings(settings: dict[str, Any]) -> tuple[_Run, Options]:
    run_keys = settings.keys() & set(_Run.__struct_fields__)
    run = convert({key: settings.pop(key) for key in run_keys}, _Run)
    if "target" not in settings and settings.keys() <= set(Options.__struct_fields__):
        raise InputError("name the column to predict with --target")
    options = parse_options(settings)
    if not run.data:
        raise InputError("name the data to train on: partree train DATA --target COLUMN")
    return run, options
