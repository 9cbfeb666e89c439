import json
import sys
from pathlib import Path

import pytest

import partree
from tests.commands import run
from tests.tables import large_mixed


def test_launched_ranks_give_the_same_model_with_its_report_and_warnings():
    table = large_mixed(1000) | {"id": [f"row{row}" for row in range(1000)]}
    with pytest.warns(partree.PartreeWarning, match="'id'"):
        launched = partree.train(table, "class", ranks=2, prune="none", max_depth=3)
    with pytest.warns(partree.PartreeWarning, match="'id'"):
        assert launched.hash == partree.train(table, "class", prune="none", max_depth=3).hash
    assert launched.report["ranks"] == 2
    assert launched.report["communication"]["bytes"] > 0


def test_bad_input_on_launched_ranks_is_an_input_error():
    with pytest.raises(partree.InputError, match="Did you mean 'class'"):
        partree.train(large_mixed(10), "clas", ranks=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_dept": 3}, "Did you mean 'max_depth'"),
        ({"algorithm": "SPRINTT"}, "Did you mean 'sprint'"),
        ({"min_samples_leaf": 0}, "min_samples_leaf"),
        ({"max_depth": "3"}, "max_depth"),
        ({"ranks": 0}, "ranks"),
        ({"comm": object()}, "mpi4py communicator"),
    ],
)
def test_bad_options_are_refused_by_name(options, cause):
    with pytest.raises(partree.InputError, match=cause):
        partree.train(large_mixed(10), "class", **options)


def test_training_on_one_process_does_not_start_mpi():
    program = (
        "import partree, sys; partree.train({'x': [1, 2], 'y': [0, 0]}, 'y');"
        "print('mpi4py.MPI' in sys.modules)"
    )
    assert run([sys.executable, "-c", program]).stdout == "False\n"


def test_training_leaves_the_callers_arrays_as_they_were():
    table, untouched = large_mixed(500), large_mixed(500)
    partree.train(table, "class")
    assert all(table[name].tobytes() == untouched[name].tobytes() for name in table)


def test_the_time_to_load_a_kernel_in_mid_fit_is_booked_as_compiling():
    program = """
import json, time
import partree
from partree.kernels.jit import CACHE
from tests.tables import large_mixed

hours, real_time, load = [], time.perf_counter, CACHE.load_or_compile
time.perf_counter = lambda: real_time() + 3600 * len(hours)
CACHE.load_or_compile = lambda *arguments: (hours.append(1), load(*arguments))
print(json.dumps(partree.train(large_mixed(2000), "class").report))
"""
    report = json.loads(run([sys.executable, "-c", program], cwd=Path(__file__).parents[2]).stdout)
    seconds, phases = report["seconds"], report["per_rank"][0]["by_phase"].values()
    assert seconds["compile"] > 3600
    assert max(seconds["load"], seconds["fit"], *(each["seconds"] for each in phases)) < 3600
