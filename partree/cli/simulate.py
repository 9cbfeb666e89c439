"""`partree simulate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from partree.cli import flags
from partree.cli.console import say
from partree.cli.report import rebuild
from partree.errors import require_extra


def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep with trace = true.")],
    platform: Annotated[
        Path, Option(metavar="FILE.xml", help="A SimGrid platform, as in configs/platforms.")
    ],
    ranks_per_host: Annotated[
        int | None,
        Option(
            min=1,
            max=2**16,
            metavar="N",
            help="Ranks on each host.  [default: as the run had them, or one on each core]",
        ),
    ] = None,
    raw_text: flags.RawText = False,
) -> None:
    """Replay a sweep's runs on a described cluster, and add the times to its report.

    Examples:
      partree simulate out/strong --platform configs/platforms/infiniband.xml
    """
    require_extra("lab", "matplotlib", "jinja2")
    from partree.lab.simulation.sweeps import simulate_sweep

    simulate_sweep(folder, platform, ranks_per_host, say)
    rebuild(folder, {}, raw_text)
