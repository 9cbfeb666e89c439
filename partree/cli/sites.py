"""`partree sites`, `coordinator` and `site`: train on rows that stay where they are.

`sites` starts a coordinator and its sites as one MPI job. The other two each run one party, under
an MPI launcher, or with --agreement over TLS, which consortium.py carries out.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from partree.cli import flags
from partree.cli.consortium import coordinate_by_agreement, serve_by_agreement
from partree.cli.flags import flag
from partree.cli.results import outputs_of, write_results
from partree.cli.running import relaunch
from partree.cli.settings import Run, read_settings
from partree.comm.environment import launched_as
from partree.comm.launching.supervision import supervise, withhold
from partree.data.dialect import dialect_of
from partree.data.readers.locations import refuse_passwords, with_query
from partree.errors import InputError
from partree.options import Options, convert, flag_of, parse_options
from partree.outputs import check_writable, refuse_overwriting

_COORDINATOR = "the coordinator"
_DEFAULT_TIMEOUT = 600.0  # seconds
# The coordinator's flags. With an agreement, it takes only --checkpoint and those of _OF_THE_RUN.
_OF_THE_JOB = (
    "target", "categorical", "ignore", "parse", "output", "report", "config", "quiet", "checkpoint",
    *flags.OF_SITES_TREE, *flags.READING,
)  # fmt: skip
_OF_ONE_SITE = ("delimiter", "skip_rows", "skip_footer", "na", "encoding", "sheet")
# Over MPI the coordinator chooses how cells are spelt, so only an agreement's site has these.
_OF_AN_AGREEMENTS_SITE = ("decimal", "date_order", "parse")
_OF_THE_RUN = ("output", "report", "quiet", "timeout")
_Agreement = Annotated[
    Path | None, flag("Run over TLS, as this file provides, with no MPI.", metavar="FILE")
]
_Key = Annotated[Path | None, flag("This party's key, from partree keygen.", metavar="FILE")]
_Timeout = Annotated[
    float | None, flag("How long a site may be silent.  [default: 600]", metavar="SECONDS")
]


@flags.shared("query", *_OF_THE_JOB, described=flags.AT_SITES)
def sites(
    context: typer.Context,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="SOURCE...", help="Each is one site's data.")
    ] = None,
    timeout: _Timeout = None,
    audit: Annotated[
        str | None, flag("Each site lists what it sent, in site-N.jsonl here.", metavar="DIR")
    ] = None,
) -> None:
    """Train on rows that stay at their sites, in one MPI job.

    Examples:
      partree sites north.csv sqlite:///south.db#loans --target class
    """
    run, options = read_settings(context, algorithm="id3")
    refuse_passwords(run.data)
    if len(set(run.data)) < len(run.data):
        raise InputError("a source is named twice")
    rank, size = launched_as() or relaunch(len(run.data) + 1)
    if size not in (None, len(run.data) + 1) or rank > len(run.data):
        raise InputError(
            f"these sources need {len(run.data) + 1} ranks: one for each, and the coordinator"
        )
    if rank == 0:
        _coordinate(run, options)
    else:
        file = Path(run.audit, f"site-{rank}.jsonl") if run.audit else None
        _serve(
            [run.data[rank - 1]],
            name=None,
            audit=file,
            timeout=run.timeout or _DEFAULT_TIMEOUT,
            outputs=[run.output, run.report],
            reading={},
        )


@flags.shared(*_OF_THE_JOB, described=flags.AT_SITES)
def coordinator(
    context: typer.Context,
    agreement: _Agreement = None,
    key: _Key = None,
    listen: Annotated[
        str | None, flag("Listen here.  [default: the agreement's address]", metavar="HOST:PORT")
    ] = None,
    timeout: _Timeout = None,
) -> None:
    """Grow a tree from the counts of sites.

    With --agreement, that file has the target and the tree's options.

    Examples:
      partree coordinator --agreement agreement.toml --key hub.key -o model.json
      mpirun -n 1 partree coordinator --target class \\
           : -n 1 partree site north.csv : -n 1 partree site south.csv
    """
    if agreement is None:
        _refuse_given(context, ("key", "listen"), "goes with --agreement")
        for name in ("agreement", "key", "listen"):
            del context.params[name]
        _coordinate(*read_settings(context, algorithm="id3"))
        return
    own = {"agreement", "key", "listen", "checkpoint", *_OF_THE_RUN}
    others = [name for name in context.params if name not in own]
    _refuse_given(context, others, "does not go with --agreement, whose [train] has the options")
    run = convert({"timeout": _DEFAULT_TIMEOUT} | flags.given(context, *_OF_THE_RUN), Run)
    coordinate_by_agreement(agreement, key, listen, context.params["checkpoint"], run)


@flags.shared("query", *_OF_ONE_SITE, *_OF_AN_AGREEMENTS_SITE)
def site(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(metavar="SOURCE...", help=flags.DATA_HELP)],
    name: Annotated[
        str | None, flag("What messages call this site.  [default: site RANK]", metavar="NAME")
    ] = None,
    audit: Annotated[Path | None, flag("List every message that is sent.", metavar="FILE")] = None,
    agreement: _Agreement = None,
    key: _Key = None,
    dry_run: Annotated[
        bool, flag("Check the data, say what would leave, and send nothing.", "--dry-run")
    ] = False,
    timeout: Annotated[
        float | None,
        flag("How long the coordinator may be out of reach.  [default: 600]", metavar="SECONDS"),
    ] = None,
) -> None:
    """Count this site's rows for a coordinator.

    Its flags for reading override those of the agreement, or of the coordinator.
    Its --na and --parse add to an agreement's.

    Examples:
      partree site north.csv --agreement agreement.toml --key north.key --audit north.jsonl
    """
    reading = flags.given(context, *_OF_ONE_SITE, *_OF_AN_AGREEMENTS_SITE)
    own = parse_options({"target": ""} | reading)
    dialect_of(own)  # to refuse bad flags before the job starts
    data = with_query(data, context.params["query"])
    reading = {option: getattr(own, option) for option in reading}
    if agreement is None:
        names = ("key", "dry_run", "timeout", *_OF_AN_AGREEMENTS_SITE)
        _refuse_given(context, names, "goes with --agreement")
        _serve(data, name, audit, _DEFAULT_TIMEOUT, outputs=[], reading=reading)
        return
    _refuse_given(context, ["name"], "does not go with --agreement, which names the sites")
    timeout = convert({"timeout": timeout}, Run).timeout or _DEFAULT_TIMEOUT
    serve_by_agreement(agreement, key, data, reading, audit, timeout, dry_run)


def _refuse_given(context: typer.Context, names: Iterable[str], why: str) -> None:
    """Refuse the first of these flags that was given. `why` follows its name in the message."""
    for name in flags.given(context, *names):
        raise InputError(f"{flag_of(name)} {why}")


def _coordinate(run: Run, options: Options) -> None:
    """Be the coordinator of an MPI job, and write the model."""
    supervise(_COORDINATOR)
    from partree.api.sites.over_mpi import Member, take_part
    from partree.cli.progress import ConsoleProgress
    from partree.data.given import Paths

    for output in outputs_of(run):
        check_writable(output)
    with ConsoleProgress(options.max_depth, run.quiet) as progress:
        model = take_part(
            Member(_COORDINATOR, run.timeout or _DEFAULT_TIMEOUT, options),
            Paths([]),
            None,
            progress,
            {},
        )
    assert model is not None
    write_results(model, run)


def _serve(
    data: list[str],
    name: str | None,
    audit: Path | None,
    timeout: float,
    outputs: list[str | None],
    reading: dict[str, Any],
) -> None:
    """Be a site of an MPI job.

    `outputs` are the coordinator's files, which must not replace this site's data. `reading` has
    the site's own flags for reading its files.
    """
    name = name or f"site {(launched_as() or (1,))[0]}"
    supervise(name)
    from partree.api.sites.over_mpi import Member, take_part
    from partree.cli.progress import ConsoleProgress
    from partree.data.given import Paths
    from partree.data.readers.files import local_files

    try:
        own_files = local_files(data)
        if audit:
            with suppress(OSError):  # the check below says why
                audit.parent.mkdir(parents=True, exist_ok=True)
            check_writable(audit, own_files)
        for written in filter(None, outputs):
            refuse_overwriting(Path(written), own_files)
    except InputError as error:
        raise InputError(withhold(name, str(error))) from None
    take_part(Member(name, timeout), Paths(data), audit, ConsoleProgress(None, quiet=True), reading)
