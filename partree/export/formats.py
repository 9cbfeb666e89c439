"""From a format's name to its bytes."""

from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from partree.data.schema import Schema
from partree.errors import InputError, require_extra, suggest, warn
from partree.export.dot import dot_lines
from partree.export.logic import tested_columns
from partree.export.marks import Marks
from partree.export.page import page_lines
from partree.export.pmml import pmml_lines
from partree.export.rules import rule_lines
from partree.export.segments import segment_lines
from partree.export.settings import ExportSettings
from partree.export.sql.statement import DIALECTS, sql_lines
from partree.export.svg import svg_lines
from partree.export.text import text_lines
from partree.options import Format
from partree.tree.tree import Tree

_MOST_DRAWN = 100_000  # nodes, in a picture that is drawn whole
_DRAWN = ("dot", "svg", "html")
_FOR_MANY_TREES = ("onnx", "pmml")


def export(
    trees: Sequence[Tree],
    schema: Schema,
    name: str,
    importances: dict[str, float],
    settings: ExportSettings,
    na: Sequence[str],
) -> Iterable[bytes]:
    """Return a tree or a forest in the format `name`, as pieces of a file.

    It comes in pieces since a large tree's text may be far larger than the tree. `na` has the
    model's marks for missing. A forest must have passed `check_for_forest`.
    """
    tree = trees[0]
    _check(tree, name, settings)
    marks, depth = Marks(na), settings.depth
    if name in ("onnx", "pmml"):
        _warn_of_exact_matching(trees, schema, name)
    if name == "onnx":
        require_extra("onnx", "onnx")
        from partree.export.onnx import onnx_bytes

        return [onnx_bytes(trees, schema, marks)]
    writers: dict[str, Callable[[], Iterable[str]]] = {
        "text": lambda: text_lines(tree, schema, depth),
        "rules": lambda: rule_lines(tree, schema),
        "segments": lambda: segment_lines(tree, schema, settings.raw_text),
        "dot": lambda: dot_lines(tree, schema, depth),
        "svg": lambda: svg_lines(tree, schema, depth),
        "html": lambda: page_lines(tree, schema, depth, importances, marks),
        "sql": lambda: sql_lines(tree, schema, settings, marks),
        "pmml": lambda: pmml_lines(trees, schema, marks),
    }
    return (f"{line}\n".encode() for line in writers[name]())


def check_format(name: str) -> None:
    if name not in get_args(Format):
        raise InputError(f"there is no format {name!r}. {suggest(name, get_args(Format))}")


def check_for_forest(name: str, settings: ExportSettings) -> None:
    """Refuse a format or a setting that needs one tree. "text" passes: a forest has a summary."""
    check_format(name)
    refused = {
        f"the {name} export": name not in ("text", *_FOR_MANY_TREES),
        "--depth": name == "text" and settings.depth is not None,
        "--leaf": settings.leaf,
    }
    for what, is_refused in refused.items():
        if is_refused:
            raise InputError(
                f"{what} is for one tree, and this is a forest. Pick one with --tree K "
                "in partree export, or with its tree(K)"
            )
    settings.refuse_unused([name])


def _check(tree: Tree, name: str, settings: ExportSettings) -> None:
    """Refuse a format or a setting that does not suit this tree."""
    check_format(name)
    depth, dialect = settings.depth, settings.dialect
    if tree.rules and (name in _DRAWN or depth is not None):
        raise InputError(
            "this model is a rule set, which has no picture or depth. Use --format rules"
        )
    settings.refuse_unused([name])
    if depth is not None and depth < 0:
        raise InputError("--depth is 0 or more")
    shown = len(tree) if depth is None else int((tree.depths <= depth).sum())
    if name in ("dot", "svg") and shown > _MOST_DRAWN:
        raise InputError(
            f"that picture would have {shown:,} nodes, and the limit is {_MOST_DRAWN:,}. Pass "
            "--depth, or use --format html"
        )
    if dialect is not None and dialect not in DIALECTS:
        raise InputError(f"there is no dialect {dialect!r}. {suggest(dialect, DIALECTS)}")


def _warn_of_exact_matching(trees: Sequence[Tree], schema: Schema, name: str) -> None:
    for column in tested_columns(trees, schema):
        if column.categories:
            warn(
                f"the {name} needs each category as the model spells it, such as "
                f"{column.categories[0]!r} in column {column.name!r}, while predict also takes "
                "it padded, in another letter case, or with .0 after a number"
            )
            return
