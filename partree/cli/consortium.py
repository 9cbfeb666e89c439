"""`coordinator` and `site` with --agreement, where the parties talk over TLS and not MPI."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from partree.cli.console import print_columns, say
from partree.cli.keygen import SITES_MODULES
from partree.cli.results import outputs_of, write_results
from partree.cli.settings import Run, check_run
from partree.errors import STOPPED, InputError, require_extra
from partree.outputs import check_writable, refuse_sharing
from partree.startup import skip_unused_imports

if TYPE_CHECKING:
    from partree.sites.agreement import Agreement
    from partree.sites.tls.identity import Identity


def coordinate_by_agreement(
    path: Path, key: Path | None, listen: str | None, checkpoint: str | None, run: Run
) -> None:
    """Be the coordinator, and write the model. A signal after it is written is no failure."""
    agreement, identity = _open(path, key, is_coordinator=True)
    from partree.api.checkpoints import checkpoint_in
    from partree.api.sites.over_tls import run_coordinator
    from partree.cli.progress import ConsoleProgress
    from partree.sites.agreement import parse_address

    check_run(run)
    refuse_sharing(outputs_of(run) + ([checkpoint_in(checkpoint)] if checkpoint else []))
    for output in outputs_of(run):
        check_writable(output, _files_of(path, agreement, identity))
    address = parse_address(listen) if listen else None
    models = []
    assert run.timeout
    try:
        with ConsoleProgress(agreement.options.max_depth, run.quiet) as progress:

            def keep(model: Any) -> None:
                progress.close()
                write_results(model, run)
                models.append(model)

            tell = partial(_tell, is_quiet=run.quiet)
            run_coordinator(
                agreement, identity, address, run.timeout, checkpoint, progress, tell, keep
            )
    except KeyboardInterrupt:
        if not models:
            say(f"partree: {STOPPED}")
            raise typer.Exit(130) from None


def serve_by_agreement(
    path: Path,
    key: Path | None,
    data: list[str],
    reading: dict[str, Any],
    audit: Path | None,
    timeout: float,
    is_dry_run: bool,
) -> None:
    """Be a site. A dry run only reads the data, and says what a run would send."""
    agreement, identity = _open(path, key, is_coordinator=False)
    from partree.api.sites.over_tls import read_site, run_site
    from partree.cli.progress import ConsoleProgress
    from partree.data.given import Paths
    from partree.data.readers.files import local_files

    if audit:
        check_writable(audit, [*local_files(data), *_files_of(path, agreement, identity)])
    try:
        holdings = read_site(agreement, Paths(data), reading)
        if is_dry_run:
            _print_what_would_leave(agreement, identity.name, holdings.rows)
            return
        say(f"{identity.name} has read {holdings.rows:,} rows")
        progress = ConsoleProgress(None, quiet=False)
        print(run_site(agreement, identity, holdings, timeout, audit, progress, say))
    except KeyboardInterrupt:
        say("partree: stopped by a signal")
        raise typer.Exit(130) from None


def _open(path: Path, key: Path | None, is_coordinator: bool) -> tuple["Agreement", "Identity"]:
    """Read the agreement, and find this party in it by its key."""
    require_extra("sites", *SITES_MODULES)
    if key is None:
        raise InputError("--agreement needs --key, with the file that partree keygen wrote")
    skip_unused_imports()
    from partree.api.sites.over_tls import identity_in, open_agreement

    agreement = open_agreement(path)
    return agreement, identity_in(agreement, key, is_coordinator)


def _files_of(path: Path, agreement: "Agreement", identity: "Identity") -> list[Path]:
    """Return the agreement's file, the key and the certificates, which no output may replace."""
    certificates = [agreement.coordinator, *agreement.sites.values()]
    return [path, identity.key_path, *(each.path for each in certificates)]


def _tell(message: str, is_quiet: bool) -> None:
    """Print a line of the coordinator's log. A refused connection shows even under --quiet."""
    if message.startswith("refused") or not is_quiet:
        say(message)


def _print_what_would_leave(agreement: "Agreement", name: str, rows: int) -> None:
    from partree.export.conditions import quoted

    schema, depth = agreement.schema, agreement.options.max_depth
    print(f"{name} has {rows:,} rows that fit the agreement. Nothing was sent.")
    print(f"The agreement's digest is {agreement.digest.hex()}.\n")
    print(f"A run would connect to {agreement.address}. For each node of the tree, down to")
    print(f"{'any depth' if depth is None else f'depth {depth}'}, it would send these:\n")
    table = [["column", "what would leave"]]
    if not schema.target.is_numeric:
        table.append([quoted(schema.target.name), "every count below is broken down by class"])
    for column_name in schema.target.numeric_columns:
        table.append([quoted(column_name), "sums, and counts that tell the least and the greatest"])
    for place, column in enumerate(schema.columns):
        how = "in ranges that the coordinator chooses, down to single values"
        if column.is_categorical:
            how = f"by its {len(column.categories):,} agreed categories"
        elif place in agreement.edges:
            how = f"in its {len(agreement.edges[place]) + 1:,} agreed bins"
        table.append([quoted(column.name), f"counts {how}"])
    print_columns(table, "<<")
    if agreement.masks:
        others = ", ".join(each for each in agreement.sites if each != name)
        print(f"\nEvery number would be masked. Only its sum with {others} could be read.")
    else:
        print("\nWith masks = false, the coordinator would read this site's own counts.")
    print("No row, no other column, and no name of a column, category or class would be sent.")
