"""`sites`, and the `coordinator` and `site` that it is made of."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer

from partree.cli import flags
from partree.cli.flags import flag
from partree.cli.results import outputs_of, write_results
from partree.cli.running import relaunch
from partree.cli.settings import Run, read_settings
from partree.comm.environment import launched_as
from partree.comm.supervision import supervise, withhold
from partree.data.dialect import dialect_of
from partree.data.readers.locations import refuse_passwords, with_query
from partree.errors import InputError
from partree.options import Options, parse_options
from partree.outputs import check_writable, refuse_overwriting

_COORDINATOR = "the coordinator"
_PATIENCE = 600.0  # seconds
_OF_THE_JOB = (
    "target", "categorical", "ignore", "parse", "output", "report", "config", "quiet", "max_depth",
    *flags.READING,
)  # fmt: skip
_OF_ONE_SITE = ("delimiter", "skip_rows", "skip_footer", "na", "encoding", "sheet")
_Criterion = Annotated[Literal["entropy", "gain-ratio"] | None, flag("[default: entropy]")]
_Bins = Annotated[int | None, flag("In a numeric column.  [default: 10]", metavar="N")]
_Split = Annotated[int | None, flag("Least rows in a node that splits.", metavar="N")]
_Leaf = Annotated[int | None, flag("Least rows in a leaf.", metavar="N")]
_Timeout = Annotated[
    float | None, flag("How long a site may be silent.  [default: 600]", metavar="SECONDS")
]


@flags.shared("query", *_OF_THE_JOB)
def sites(
    context: typer.Context,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="SOURCE...", help="Each is one site's data.")
    ] = None,
    criterion: _Criterion = None,
    bins: _Bins = None,
    min_samples_split: _Split = None,
    min_samples_leaf: _Leaf = None,
    timeout: _Timeout = None,
    audit: Annotated[
        str | None, flag("Each site lists what it sent, in site-N.jsonl here.", metavar="DIR")
    ] = None,
) -> None:
    """Train ID3 on rows that stay at their sites.

    Examples:
      partree sites north.csv sqlite:///south.db#loans --target class
    """
    run, options = read_settings(context)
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
            [run.data[rank - 1]], None, file, run.timeout or _PATIENCE, [run.output, run.report], {}
        )


@flags.shared(*_OF_THE_JOB)
def coordinator(
    context: typer.Context,
    criterion: _Criterion = None,
    bins: _Bins = None,
    min_samples_split: _Split = None,
    min_samples_leaf: _Leaf = None,
    timeout: _Timeout = None,
) -> None:
    """Grow ID3 from the count tables of sites.

    Examples:
      mpirun -n 1 partree coordinator --target class \\
           : -n 1 partree site north.csv : -n 1 partree site south.csv
    """
    _coordinate(*read_settings(context))


@flags.shared("query", *_OF_ONE_SITE)
def site(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(metavar="SOURCE...", help=flags.DATA_HELP)],
    name: Annotated[
        str | None, flag("What messages call this site.  [default: site RANK]", metavar="NAME")
    ] = None,
    audit: Annotated[Path | None, flag("List every message that is sent.", metavar="FILE")] = None,
) -> None:
    """Count this site's rows for a coordinator.

    Its flags for reading override the coordinator's.
    """
    reading = flags.given(context, *_OF_ONE_SITE)
    own = parse_options({"target": ""} | reading)
    dialect_of(own)  # to refuse bad flags before the job starts
    data = with_query(data, context.params["query"])
    _serve(data, name, audit, _PATIENCE, [], {key: getattr(own, key) for key in reading})


def _coordinate(run: Run, options: Options) -> None:
    supervise(_COORDINATOR)
    options = msgspec.structs.replace(options, algorithm="id3")
    from partree.api.sites import Member, take_part
    from partree.cli.progress import ConsoleProgress
    from partree.data.given import Paths

    for output in outputs_of(run):
        check_writable(output)
    with ConsoleProgress(options.max_depth, run.quiet) as progress:
        model = take_part(
            Member(_COORDINATOR, run.timeout or _PATIENCE, options), Paths([]), None, progress, {}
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
    name = name or f"site {(launched_as() or (1,))[0]}"
    supervise(name)
    from partree.api.sites import Member, take_part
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
