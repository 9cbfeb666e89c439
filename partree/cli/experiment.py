"""`partree experiment`: run a sweep, or a study of sampling if the config has `draws`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Option

from partree.cli import flags
from partree.cli.console import say
from partree.cli.report import rebuild
from partree.configs import read_toml
from partree.errors import require_extra


def experiment(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A sweep, in TOML.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="For results.jsonl and report.html.")
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs that are left.")] = False,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Do the runs that failed or timed out again.")
    ] = False,
    launcher: Annotated[
        str | None,
        Option(metavar="COMMAND", help="In place of the config's, as 'srun --mpi=pmix'."),
    ] = None,
    raw_text: flags.RawText = False,
) -> None:
    """Run a sweep of trainings, and report on it. The same command resumes it.

    Examples:
      partree experiment configs/strong-scaling.toml -o out/strong
    """
    from partree.lab import driver, records
    from partree.lab.config import identity, read_sweep

    if "draws" in (given := read_toml(config)):
        from partree.lab.sampling import read_study, run_study

        study = read_study(given, config.parent)
        print(f"{study.draws} draws\n" if dry_run else run_study(study, output, say), end="")
        return
    require_extra("lab", "matplotlib", "jinja2")
    sweep = read_sweep(config, launcher)
    if dry_run:
        runs = driver.pending_runs(sweep, output, retry_failed)
        for case, repeat in runs:
            print(f"repeat {repeat + 1}: {sweep.name_of(case)}")
        say(f"{len(runs):,} runs to do, of at most {sweep.settings.timeout:g} s each")
        return
    driver.run_sweep(sweep, output, retry_failed, say)
    settings = msgspec.structs.asdict(sweep.settings)
    presentation = {key: settings[key] for key in records.Presentation.__struct_fields__}
    rebuild(output, presentation, raw_text)
    cases = {identity(case.parameters) for case in sweep.cases}
    latest = records.latest(records.read_records(output))
    if failed := sum(case in cases and bool(each.error) for (case, _), each in latest.items()):
        say(f"partree: error: {failed} of the runs did not finish. --retry-failed tries them again")
        raise typer.Exit(1)
