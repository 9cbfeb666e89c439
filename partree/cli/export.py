import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from partree.cli import flags
from partree.errors import InputError
from partree.options import Format
from partree.outputs import check_writable, replacing

_SUFFIXES = {"txt": "text", "gv": "dot", "htm": "html", "csv": "segments"}


def export(
    model: flags.Model,
    format_name: Annotated[
        Format | None, flags.flag("[default: by the suffix of -o]", "--format")
    ] = None,
    output: Annotated[
        Path | None, flags.flag("[default: standard output]", "-o", "--output", metavar="FILE")
    ] = None,
    table: Annotated[
        str | None, flags.flag("For sql: the table to read.  [default: data]", metavar="NAME")
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "duckdb", "postgresql"] | None,
        flags.flag("For sql: the database that will run it.  [default: any of the three]"),
    ] = None,
    depth: flags.Depth = None,
) -> None:
    """Write a model as text, as a picture, or for another program to predict with.

    Examples:
      partree export model.json -o tree.html
      partree export model.json --format sql --table loans --dialect postgresql
    """
    from partree.api.model import load

    suffix = output.suffix.lower().lstrip(".") if output else ""
    if not (name := format_name or _SUFFIXES.get(suffix, suffix)):
        raise InputError("name a format with --format")
    if output:
        check_writable(output, [model])
    elif name == "onnx" and sys.stdout.isatty():
        raise InputError("onnx is not text: name a file with -o")
    pieces = load(model)._exported(name, depth, table, dialect)
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines(pieces)
