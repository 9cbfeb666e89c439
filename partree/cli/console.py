"""What the commands share: common arguments, and messages from one rank."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from partree.comm.environment import is_first_process

__all__ = ["DataArgument", "ModelArgument", "is_first_process", "relaunch", "say"]

DATA_HELP = "CSV or Parquet files, a folder of them, a quoted glob, or a database URI."
DataArgument = Annotated[list[str], typer.Argument(metavar="DATA...", help=DATA_HELP)]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train wrote.")]


def relaunch(ranks: int) -> NoReturn:
    """The ranks get this command line, and see that they are under a launcher."""
    from partree.comm.launcher import run_ranks

    raise typer.Exit(run_ranks(ranks, ["-m", "partree", *sys.argv[1:]]).returncode % 256)


def say(message: str) -> None:
    if is_first_process():
        sys.stderr.write(f"{message}\n")
        sys.stderr.flush()
