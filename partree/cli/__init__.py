"""The command line: one small file for each command, which parses, calls and prints.

Commands import what they use when they run, so that `--help` stays quick.
"""

import os
import re
import signal
import sys
import time
import warnings
from typing import Annotated, Any, cast

import typer

from partree.cli import (
    agreement,
    cv,
    doctor,
    evaluate,
    experiment,
    export,
    generate,
    inspect,
    keygen,
    predict,
    prune,
    report,
    sample,
    show,
    simulate,
    sites,
    splits,
    train,
    update,
)
from partree.cli.console import say
from partree.cli.help import GroupedCommand
from partree.cli.streams import finish_output, let_output_go_unread, prepare_streams
from partree.comm.environment import is_first_process, others_may_be_waiting
from partree.comm.launching.remedies import MpiSetupError
from partree.errors import InputError, PartreeWarning, Rewording, without_passwords
from partree.startup import spare_full_collections
from partree.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    inspect.inspect,
    train.train,
    cv.cv,
    update.update,
    prune.prune,
    predict.predict,
    evaluate.evaluate,
    show.show,
    splits.splits,
    export.export,
    generate.generate,
    sample.sample,
    keygen.keygen,
    agreement.agreement,
    sites.sites,
    sites.coordinator,
    sites.site,
    experiment.experiment,
    simulate.simulate,
    report.report,
    doctor.doctor,
):
    app.command(cls=GroupedCommand)(command)

# Under a launcher, any other command runs on the first process alone.
_EVERY_RANK_RUNS = {"train", "cv", "update", "sites", "coordinator", "site", "doctor"}
_EVERY_RANK_RUNS_IF_ASKED = {"predict", "evaluate"}  # by -n
_RANKS_FLAG = re.compile(r"-n([^a-zA-Z].*)?|--ranks(=.*)?")
# The result of these is a file, so they succeed even if nothing reads their standard output.
_PRINT_ONLY_A_SUMMARY = {
    "train", "update", "sites", "coordinator", "site", "prune", "experiment", "simulate", "report",
}  # fmt: skip
# A launcher may kill the whole job when one rank fails, so the others wait for the first to print.
_SECONDS_FOR_FIRST_TO_PRINT = 0.5


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"partree {VERSION}")
        raise typer.Exit


@app.callback()
def _partree(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Exact decision trees, trained in parallel over MPI."""
    if not _every_rank_runs(context.invoked_subcommand) and not is_first_process():
        raise typer.Exit
    # Messages keep their flags, even where a command calls the Python API, which respells them.
    context.with_resource(Rewording(lambda message: message))


def _every_rank_runs(command: str | None) -> bool:
    """Return whether all of a launcher's ranks take part in this command.

    It looks for -n itself, since the answer is needed even if the flags cannot be parsed.
    """
    if command in _EVERY_RANK_RUNS_IF_ASKED:
        return any(map(_RANKS_FLAG.fullmatch, sys.argv[2:]))
    return command in _EVERY_RANK_RUNS


def main() -> None:
    """Run the command line. Bad usage or input gives exit status 2, and other failures 1."""
    spare_full_collections()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    prepare_streams()
    if _PRINT_ONLY_A_SUMMARY.intersection(sys.argv[1:2]):
        let_output_go_unread()
    # As an exception, so that drafts are removed and launched ranks are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    warnings.simplefilter("always", PartreeWarning)
    warnings.showwarning = _show_warning
    try:
        try:
            sys.exit(_run())
        finally:
            finish_output()
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        sys.exit(1)
    except MpiSetupError as error:  # to doctor this is a finding, not bad input
        _fail(error, 1 if sys.argv[1:2] == ["doctor"] else 2)
    except InputError as error:
        _fail(error, 2)
    except OSError as error:
        _fail(error, 1)
    except MemoryError as error:
        _fail(MemoryError(f"out of memory. {error}".strip()), 1)


def _run() -> int | None:
    """Run the command, and return its exit status. Bad usage on one rank ends the others too."""
    try:
        return cast(int | None, app(prog_name="partree", standalone_mode=False))
    except (InputError, typer.TyperException) as error:
        usage: Any = None if isinstance(error, InputError) else error
        if any(map(_every_rank_runs, sys.argv[1:2])) and others_may_be_waiting():
            from partree.comm.world import join_world

            with join_world().sharing_input_errors():  # the others' first collective
                raise InputError(usage.format_message() if usage else str(error)) from None
        if usage is None:
            raise
        if is_first_process():
            usage.message = without_passwords(usage.message)
            usage.show()
        return 2


def _fail(error: Exception, status: int) -> None:
    say(f"partree: error: {error}")
    if not is_first_process():
        time.sleep(_SECONDS_FOR_FIRST_TO_PRINT)
    sys.exit(status)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"partree: warning: {message}")
