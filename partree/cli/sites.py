"""`sites`, and the `coordinator` and `site` that it is made of."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from partree.cli import flags
from partree.cli.console import DATA_HELP, relaunch
from partree.cli.flags import flag
from partree.cli.results import outputs_of, write_results
from partree.cli.settings import Run, read_settings
from partree.comm.environment import launched_as
from partree.comm.supervision import supervise, withhold
from partree.data.locations import refuse_passwords, with_query
from partree.errors import InputError
from partree.options import Options
from partree.outputs import check_writable, refuse_overwriting

_COORDINATOR = "the coordinator"


@flags.with_reading_flags
def sites(
    context: typer.Context,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="SOURCE...", help="Each is one site's data.")
    ] = None,
    target: flags.Target = None,
    output: flags.Output = None,
    report: flags.Report = None,
    criterion: flags.Criterion = None,
    bins: flags.Bins = None,
    max_depth: flags.MaxDepth = None,
    min_samples_split: flags.MinSamplesSplit = None,
    min_samples_leaf: flags.MinSamplesLeaf = None,
    categorical: flags.Categorical = None,
    ignore: flags.Ignore = None,
    query: flags.Query = None,
    timeout: flags.Timeout = None,
    audit: Annotated[
        str | None, flag("Each site lists what it sent, in site-N.jsonl here.", metavar="DIR")
    ] = None,
    config: flags.Config = None,
    quiet: flags.Quiet = False,
) -> None:
    """Train ID3 on rows that stay at their sites.

    \b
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
        _serve([run.data[rank - 1]], None, file, run.timeout, [run.output, run.report])


@flags.with_reading_flags
def coordinator(
    context: typer.Context,
    target: flags.Target = None,
    output: flags.Output = None,
    report: flags.Report = None,
    criterion: flags.Criterion = None,
    bins: flags.Bins = None,
    max_depth: flags.MaxDepth = None,
    min_samples_split: flags.MinSamplesSplit = None,
    min_samples_leaf: flags.MinSamplesLeaf = None,
    categorical: flags.Categorical = None,
    ignore: flags.Ignore = None,
    timeout: flags.Timeout = None,
    config: flags.Config = None,
    quiet: flags.Quiet = False,
) -> None:
    """Grow ID3 from the count tables of sites.

    \b
        mpirun -n 1 partree coordinator --target class \\
             : -n 1 partree site north.csv : -n 1 partree site south.csv
    """
    _coordinate(*read_settings(context, algorithm="id3"))


def site(
    data: Annotated[list[str], typer.Argument(metavar="SOURCE...", help=DATA_HELP)],
    query: flags.Query = None,
    name: Annotated[str | None, flag("What messages call this site.  [default: site RANK]")] = None,
    audit: Annotated[Path | None, flag("List every message that is sent.", metavar="FILE")] = None,
) -> None:
    """Count this site's rows for a coordinator."""
    _serve(with_query(data, query), name, audit, Run().timeout, [])


def _coordinate(run: Run, options: Options) -> None:
    supervise(_COORDINATOR)
    from partree.api.sites import Member, take_part
    from partree.cli.progress import ConsoleProgress

    for output in outputs_of(run):
        check_writable(output)
    with ConsoleProgress(options.max_depth, run.quiet) as progress:
        model = take_part(Member(_COORDINATOR, run.timeout, options), [], None, progress)
    assert model is not None
    write_results(model, run)


def _serve(
    data: list[str], name: str | None, audit: Path | None, timeout: float, outputs: list[str | None]
) -> None:
    name = name or f"site {(launched_as() or (1,))[0]}"
    supervise(name)
    from partree.api.sites import Member, take_part
    from partree.cli.progress import ConsoleProgress
    from partree.data.files import local_files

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
    take_part(Member(name, timeout), data, audit, ConsoleProgress(None, quiet=True))
