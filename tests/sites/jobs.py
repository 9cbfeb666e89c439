import json
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet

from tests.commands import PARTREE, under_mpiexec


def saved(table, name):
    write = pyarrow.csv.write_csv if name.endswith(".csv") else pyarrow.parquet.write_table
    write(table, name)
    return name


def separate_commands(flags, *sites, program=PARTREE):
    """`coordinator : site : site`, each with its own arguments."""
    command = under_mpiexec(1, *program, "coordinator", "--target", "class", *flags)
    for arguments in sites:
        command += [":", "-n", "1", *program, "site", *arguments]
    return command


def read_audit(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
