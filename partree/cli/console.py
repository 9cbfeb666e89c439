"""What the commands share: common arguments, and messages from one rank."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from partree.comm.environment import is_first_process

__all__ = ["DataArgument", "ModelArgument", "is_first_process", "say"]

DATA_HELP = "CSV or Parquet: files, a folder of them, or a quoted glob."
DataArgument = Annotated[list[str], typer.Argument(metavar="DATA...", help=DATA_HELP)]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train wrote.")]


def say(message: str) -> None:
    if is_first_process():
        sys.stderr.write(f"{message}\n")
        sys.stderr.flush()
