"""`partree agreement`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from partree.cli import flags
from partree.cli.console import say
from partree.cli.flags import flag
from partree.cli.keygen import SITES_MODULES
from partree.data.readers.locations import with_query
from partree.errors import InputError, require_extra
from partree.options import parse_options
from partree.outputs import check_writable, write_bytes

_OPTIONS = ("target", "categorical", "ignore", "parse", *flags.OF_SITES_TREE, *flags.READING)


@flags.shared("query", *_OPTIONS, described=flags.IN_AN_AGREEMENT)
def agreement(
    context: typer.Context,
    data: flags.Data,
    output: Annotated[Path, flag("The draft.", "-o", "--output", metavar="FILE")] = Path(
        "agreement.toml"
    ),
    address: Annotated[
        str, flag("Where the sites reach the coordinator.", metavar="HOST:PORT")
    ] = "127.0.0.1:7411",
    coordinator: Annotated[Path, flag("The coordinator's certificate.", metavar="FILE")] = Path(
        "hub.crt"
    ),
    site: Annotated[
        list[Path] | None,
        flag("A site's certificate. Repeat it.  [default: the other .crt files]", metavar="FILE"),
    ] = None,
) -> None:
    """Draft an agreement from a sample table, for all parties to read and edit.

    Examples:
      partree agreement sample.csv --target class --address hub.example.org:7411
    """
    require_extra("sites", *SITES_MODULES)
    from partree.api.sites.coordinating import options_for_sites
    from partree.comm.communicator import Communicator
    from partree.data.given import Paths
    from partree.data.loading.shards import read_share
    from partree.data.readers.files import local_files
    from partree.sites.agreement import LEAST_MASKED_SITES, parse_address
    from partree.sites.drafting import draft_agreement
    from partree.storage.store import Store

    if "target" not in (given := flags.given(context, *_OPTIONS)):
        raise InputError("name the column to predict with --target")
    options, names = parse_options(given), with_query(data, context.params["query"])
    parse_address(address)
    check_writable(output, local_files(names))
    if output.is_file():
        raise InputError(
            f"{output} exists, and may have been edited. Delete it, or pass another -o"
        )
    schema = read_share(Paths(names), options_for_sites(options), Communicator(), Store()).schema
    beside = sorted(
        each for each in output.parent.glob("*.crt") if each.resolve() != coordinator.resolve()
    )
    sites = {each.stem: os.path.relpath(each, output.parent) for each in site or beside}
    if len(sites) < len(site or ()):
        raise InputError("two certificates have the same name, which would be their site's")
    hub = os.path.relpath(coordinator, output.parent)
    write_bytes(output, draft_agreement(schema, options, address, hub, sites).encode())
    print(
        f"{output}: {len(schema.columns):,} columns, and the sites {', '.join(sites) or '(none)'}"
    )
    if not coordinator.is_file() or len(sites) < LEAST_MASKED_SITES:
        say(f"it still needs the certificates of a coordinator and {LEAST_MASKED_SITES} sites")
