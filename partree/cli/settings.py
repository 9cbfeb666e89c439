"""A training command's settings, from its flags and its config file."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from msgspec import Meta

from partree.cli.flags import given
from partree.configs import path_from, patterns_from, read_toml
from partree.data.readers.locations import with_query
from partree.errors import InputError, suggest
from partree.options import Options, Timeout, convert, parse_options

_PATH_KEYS = {"output", "report", "trace", "audit", "scratch", "checkpoint"}


class Run(msgspec.Struct):
    """The settings that are about this run and not about the tree."""

    data: list[str] = []
    query: str | None = None
    output: str = "model.json"
    report: str | None = None
    trace: str | None = None
    audit: str | None = None
    ranks: Annotated[int, Meta(ge=1)] | None = None
    timeout: Timeout | None = None
    quiet: bool = False


def read_settings(
    context: typer.Context, algorithm: str | None = None, **fixed: Any
) -> tuple[Run, Options]:
    """Merge a command's flags over its config file, and part them into the run's and the tree's.

    `algorithm` is the command's own default. `fixed` overrides all else. A config may have those
    keys even if the command has no such flags, so that the same config can serve `train`.
    """
    flags = given(context, *context.params)
    config = Path(str(flags.pop("config"))) if "config" in flags else None
    keys, command = [*context.params, *fixed], str(context.info_name)
    settings = {"algorithm": algorithm} | (_read_config(config, keys, command) if config else {})
    settings |= flags | fixed
    settings = {key: value for key, value in settings.items() if value is not None}
    run = convert({key: settings.pop(key) for key in Run.__struct_fields__ if key in settings}, Run)
    if "target" not in settings:
        raise InputError("name the column to predict with --target")
    options = parse_options(settings)
    if "data" in context.params and not run.data:
        raise InputError(f"name the data: partree {context.info_name} DATA --target COLUMN")
    run.data = with_query(run.data, run.query)
    written = check_run(run)
    if config and config.resolve() in written:
        raise InputError(f"cannot write {config}: it is also an input")
    if config and (run.ranks or context.info_name == "sites") and not config.is_file():
        raise InputError(f"{config} is not a regular file, and each rank must read it")
    return run, options


def check_run(run: Run) -> list[Path]:
    """Refuse a model and a report with one path. Return the resolved paths of the run's outputs."""
    written = [Path(name).resolve() for name in (run.output, run.report) if name]
    if len(set(written)) < len(written):
        raise InputError(f"the model and the report would both be written to {run.output}")
    return [*written, Path(run.trace).resolve()] if run.trace else written


def _read_config(path: Path, keys: list[str], command: str) -> dict[str, Any]:
    """Read a config that may have only these `keys`. Its paths start from its own folder."""
    settings, known = read_toml(path), [name for name in keys if name != "config"]
    for key, value in settings.items():
        if key not in known and key in Options.__struct_fields__:
            raise InputError(
                f"{path} has the key {key!r}, which train takes and {command} does not"
            )
        if key not in known:
            raise InputError(f"{path} has the unknown key {key!r}. {suggest(key, known)}")
        if key in ("data", "validation"):
            settings[key] = patterns_from(path.parent, value)
        elif key in _PATH_KEYS and isinstance(value, str):
            settings[key] = str(path_from(path.parent, value))
    return settings
