"""A command's help: its examples, what it does, and its flags in groups."""

import inspect
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

_EXAMPLES = "Examples:\n"  # in a command's docstring, where they come last


class GroupedCommand(TyperCommand):
    """Typer groups flags only under Rich, which is slow to load and cuts long choices short."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        text, _, examples = inspect.cleandoc(self.help or "").partition(_EXAMPLES)
        formatter.write(f"{_EXAMPLES}{examples}\n\n" * bool(examples))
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
                groups["Arguments"].append((each.metavar, getattr(each, "help", "")))
            else:
                groups[getattr(each, "rich_help_panel", None) or "Options"].append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)
