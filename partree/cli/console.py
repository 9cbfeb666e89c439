"""What the commands share: common arguments, and messages from one rank."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from partree.comm.environment import is_first_process

__all__ = ["DataArgument", "ModelArgument", "is_first_process", "print_columns", "relaunch", "say"]

DATA_HELP = "CSV, Parquet, Excel or ARFF files, a folder, a quoted glob, or a database URI."
DataArgument = Annotated[list[str], typer.Argument(metavar="DATA...", help=DATA_HELP)]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train wrote.")]


def relaunch(ranks: int) -> NoReturn:
    """The ranks get this command line, and see that they are under a launcher."""
    from partree.comm.launcher import run_ranks

    raise typer.Exit(run_ranks(ranks, ["-m", "partree", *sys.argv[1:]]).returncode % 256)


def print_columns(rows: list[list[str]], alignments: str) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def say(message: str) -> None:
    if is_first_process():
        sys.stderr.write(f"{message}\n")
        sys.stderr.flush()
