"""A command's help: its examples, what it does, and its flags in groups."""

import inspect
import re
import textwrap
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

_EXAMPLES = "Examples:\n"  # in a command's docstring, where they come last
_HELP_COLUMN = 29  # where each flag's help starts
_NOTE = re.compile(r"\s+(?=One of: |\[default: )")  # parts a flag's help from what follows it


class GroupedCommand(TyperCommand):
    """A command whose help has its flags in groups.

    Typer groups flags only under Rich, which is slow to load and cuts long choices short.
    """

    def format_help(self, ctx: Any, formatter: Any) -> None:
        text, _, examples = inspect.cleandoc(self.help or "").partition(_EXAMPLES)
        if examples:
            formatter.write(f"{_EXAMPLES}{examples}\n\n")
        names = [each.metavar for each in self.params if each.param_type_name == "argument"]
        formatter.write_usage(ctx.command_path, " ".join([*filter(None, names), "[OPTIONS]"]))
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(text.strip())
        groups = defaultdict(list)
        for each in self.get_params(ctx):
            if (record := each.get_help_record(ctx)) is None:
                continue
            if each.param_type_name == "argument":
                groups["Arguments"].append((each.metavar or "", getattr(each, "help", None) or ""))
            else:
                groups[getattr(each, "rich_help_panel", None) or "Options"].append(record)
        for title, records in groups.items():
            formatter.write(f"\n{title}:\n")
            for usage, help_text in records:
                formatter.write(_entry(usage, help_text, formatter.width))


def _entry(usage: str, help_text: str, width: int) -> str:
    """Lay out one flag. Its choices and its default each start a line, unless they fit on one."""
    room = max(width - _HELP_COLUMN, 20)
    lines: list[str] = []
    for part in _NOTE.split(help_text):
        if lines and len(lines[-1]) + 1 + len(part) <= room:
            lines[-1] += f" {part}"
        else:
            lines += textwrap.wrap(part, room, break_on_hyphens=False)
    name, margin = f"  {usage}  ", " " * _HELP_COLUMN
    start = name.ljust(_HELP_COLUMN) if len(name) <= _HELP_COLUMN else f"  {usage}\n{margin}"
    return (start + f"\n{margin}".join(lines)).rstrip() + "\n"
