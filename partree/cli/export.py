import sys
from pathlib import Path
from typing import Annotated

from partree.cli import flags
from partree.cli.console import ModelArgument
from partree.errors import InputError
from partree.options import Format
from partree.outputs import check_writable, write_bytes

_SUFFIXES = {"txt": "text", "gv": "dot", "htm": "html"}


def export(
    model: ModelArgument,
    format_name: Annotated[
        Format | None, flags.flag("[default: by the suffix of -o]", "--format")
    ] = None,
    output: Annotated[
        Path | None, flags.flag("[default: standard output]", "-o", "--output", metavar="FILE")
    ] = None,
    table: Annotated[
        str | None, flags.flag("For sql: the table to read.  [default: data]", metavar="NAME")
    ] = None,
    depth: flags.Depth = None,
) -> None:
    """Write a model as text, as a picture, or for another program to predict with."""
    from partree.api.model import load

    suffix = output.suffix.lower().lstrip(".") if output else ""
    if not (name := format_name or _SUFFIXES.get(suffix, suffix)):
        raise InputError("name a format with --format")
    if output:
        check_writable(output, [model])
    elif name == "onnx" and sys.stdout.isatty():
        raise InputError("onnx is not text: name a file with -o")
    exported = load(model).export(name, depth=depth, table=table)
    content = exported.encode() if isinstance(exported, str) else exported
    if output:
        write_bytes(output, content)
    else:
        sys.stdout.buffer.write(content)
