"""python -m benchmarks [PART ...]: print the tables of docs/benchmarks.md."""

import argparse
import os
import platform
import warnings
from functools import partial
from importlib import metadata
from pathlib import Path

import partree
from benchmarks import (
    classics,
    footprint,
    forests,
    id3,
    large_data,
    loading,
    one_core,
    regression,
    release,
    scaling,
    sites,
)
from benchmarks.one_host import confine_mpi
from benchmarks.programs import flag_name
from benchmarks.workloads import REGRESSIONS, WORKLOADS
from partree.comm.checks.diagnosis import available_cores


def _some_of(known):
    def parse(text):
        names = text.split(",")
        if unknown := set(names) - set(known):
            raise argparse.ArgumentTypeError(f"no {unknown.pop()}; there are {', '.join(known)}")
        return names

    return {"type": parse, "metavar": "A,B"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--repeats", type=int, default=3)
    programs = list(map(flag_name, one_core.OURS | one_core.ALSO_ON_A | one_core.PEERS))
    parser.add_argument(
        "--programs",
        help="only these, in the workloads, scaling, two-cores, small, memory and budget",
        **_some_of(programs),
    )
    parser.add_argument("--workloads", help="only these, in release", **_some_of(release.COMPARED))
    arguments = parser.parse_args()
    repeats, chosen = arguments.repeats, arguments.programs
    parts = {name: partial(one_core.run, name, repeats, chosen) for name in WORKLOADS | REGRESSIONS}
    parts |= {
        "release": partial(release.run, repeats, arguments.workloads or release.COMPARED),
        "release-disk": partial(large_data.against_release, repeats),
        "categories": partial(one_core.categories, repeats),
        "scaling": partial(scaling.run, repeats, chosen),
        "two-cores": partial(scaling.against_two_threads, repeats, chosen),
        "small": partial(one_core.small_tables, repeats, chosen),
        "prediction": partial(one_core.prediction, repeats),
        "one-record": partial(one_core.one_record, repeats),
        "loading": partial(loading.run, repeats),
        "memory": partial(footprint.memory, chosen),
        "budget": partial(large_data.budget, repeats, chosen),
        "traffic": large_data.traffic,
        "huge": large_data.huge,
        "kills": large_data.kills,
        "start-up": partial(footprint.start_up, repeats),
        "learners": classics.learners,
        "regression": regression.run,
        "j48": partial(classics.against_j48, repeats),
        "rpart": partial(classics.against_rpart, repeats),
        "public": partial(classics.public, repeats),
        "id3": partial(id3.run, repeats),
        "forests": partial(forests.speed, repeats),
        "forest-accuracy": forests.accuracy,
        "sites": partial(sites.run, repeats),
    }
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()}; the parts are {', '.join(parts)}")

    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # launched ranks import this package
    confine_mpi()
    warnings.simplefilter("ignore", partree.PartreeWarning)
    wanted = {"partree", "numba", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm"}
    wanted |= {"ydf", "scikit-learn-intelex", "scikit_learn_intelex"}
    versions = {f"{d.name} {d.version}" for d in metadata.distributions() if d.name in wanted}
    print(f"{platform.machine()}, {available_cores()} cores; {', '.join(sorted(versions))}")
    for name in arguments.parts or parts:
        parts[name]()


main()
