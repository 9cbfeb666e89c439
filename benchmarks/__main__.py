"""python -m benchmarks [PART ...]: print the tables of docs/benchmarks.md."""

import argparse
import os
import platform
import warnings
from functools import partial
from importlib import metadata
from pathlib import Path

import partree
from benchmarks import classics, footprint, id3, large_data, one_core, scaling
from benchmarks.one_host import confine_mpi
from benchmarks.workloads import WORKLOADS
from partree.comm.diagnosis import available_cores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    repeats = arguments.repeats
    parts = {name: partial(one_core.run, name, repeats) for name in WORKLOADS}
    parts |= {
        "scaling": partial(scaling.run, repeats),
        "two-cores": partial(scaling.against_two_threads, repeats),
        "small": partial(one_core.small_tables, repeats),
        "prediction": partial(one_core.prediction, repeats),
        "memory": footprint.memory,
        "budget": partial(large_data.budget, repeats),
        "kills": large_data.kills,
        "start-up": partial(footprint.start_up, repeats),
        "learners": classics.learners,
        "j48": partial(classics.against_j48, repeats),
        "rpart": partial(classics.against_rpart, repeats),
        "public": partial(classics.public, repeats),
        "id3": partial(id3.run, repeats),
    }
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()}; the parts are {', '.join(parts)}")

    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # launched ranks import this package
    confine_mpi()
    warnings.simplefilter("ignore", partree.PartreeWarning)
    wanted = {"partree", "numba", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm"}
    versions = {f"{d.name} {d.version}" for d in metadata.distributions() if d.name in wanted}
    print(f"{platform.machine()}, {available_cores()} cores; {', '.join(sorted(versions))}")
    for name in arguments.parts or parts:
        parts[name]()


main()
