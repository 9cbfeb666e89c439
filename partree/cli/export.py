"""`partree export`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal, get_args

from partree.cli import flags
from partree.errors import InputError
from partree.options import Format
from partree.outputs import check_writable, refuse_sharing, replacing

_SUFFIXES = {"txt": "text", "gv": "dot", "htm": "html", "csv": "segments"}
_FORMAT_HELP = f"{flags.one_of(get_args(Format))}  [default: by the suffix of -o]"


def export(
    model: flags.Model,
    format_name: Annotated[
        Format | None, flags.flag(_FORMAT_HELP, "--format", metavar="NAME")
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        flags.flag(
            "Repeat it for several formats.  [default: standard output]",
            "-o",
            "--output",
            metavar="FILE",
        ),
    ] = None,
    table: Annotated[
        str | None, flags.flag("For sql: the table to read.  [default: data]", metavar="NAME")
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "duckdb", "postgresql"] | None,
        flags.flag("For sql: the database that will run it.  [default: any of the three]"),
    ] = None,
    proba: Annotated[
        bool, flags.flag("For sql: add a column p_CLASS for each class.", "--proba")
    ] = False,
    leaf: Annotated[
        bool, flags.flag("For sql: add the number of each row's leaf.", "--leaf")
    ] = False,
    tree: Annotated[
        int | None,
        flags.flag("Of a forest: only this tree, from 0. A .json is its model.", metavar="K"),
    ] = None,
    depth: flags.Depth = None,
    raw_text: flags.RawText = False,
) -> None:
    """Write a model as text, as a picture, or for another program to predict with.

    With several -o, each option applies to the formats that it suits.

    Examples:
      partree export model.json -o tree.html
      partree export model.json --format sql --table loans --dialect postgresql
      partree export model.json -o segments.csv -o tree.svg -o score.sql --table loans --leaf
    """
    from partree.api.for_commands import export_in_pieces, file_content
    from partree.api.forest import Forest
    from partree.api.model import load
    from partree.export.formats import check_format
    from partree.export.settings import ExportSettings

    paths = outputs or []
    names = _formats_of(paths, format_name)
    for name in names:
        if name != "json":
            check_format(name)
        elif tree is None:
            raise InputError("only one tree of a forest exports to json: pick it with --tree K")
    settings = ExportSettings(depth, table, dialect, proba, leaf, raw_text)
    settings.refuse_unused(names)
    refuse_sharing(paths)
    for path in paths:
        check_writable(path, [model])
    if not paths and names == ["onnx"] and sys.stdout.isatty():
        raise InputError("onnx is not text: name a file with -o")
    loaded = load(model)
    if tree is not None:
        if not isinstance(loaded, Forest):
            raise InputError(f"--tree is for a forest, and {model} is one tree")
        loaded = loaded.tree(tree)
    contents = [
        [file_content(loaded)]
        if name == "json"
        else export_in_pieces(loaded, name, settings.for_format(name))
        for name in names
    ]
    with ExitStack() as stack:  # so that if one format is refused, no file is replaced
        files = [stack.enter_context(replacing(path)) for path in paths] or [sys.stdout.buffer]
        for file, pieces in zip(files, contents, strict=True):
            file.writelines(pieces)
            file.flush()


def _formats_of(paths: list[Path], format_name: str | None) -> list[str]:
    """Return the format of each path, or a list of one format for standard output."""
    suffixes = [path.suffix.lower().lstrip(".") for path in paths]
    if len(paths) > 1 and (format_name or not all(suffixes)):
        advice = ". Leave out --format" if format_name else ""
        raise InputError(
            "with several -o, each file's suffix names its format, as in -o tree.svg -o score.sql"
            + advice
        )
    if format_name:
        return [format_name]
    if not any(suffixes):
        raise InputError("name a format with --format")
    return [_SUFFIXES.get(suffix, suffix) for suffix in suffixes]
