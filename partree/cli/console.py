"""Text for the user, from one rank."""

import sys

from partree.comm.environment import is_first_process


def print_columns(rows: list[list[str]], alignments: str) -> None:
    """Print a table. `alignments` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def say(message: str) -> None:
    """Write a line to standard error, on the first process only."""
    if is_first_process():
        sys.stderr.write(f"{message}\n")
        sys.stderr.flush()
