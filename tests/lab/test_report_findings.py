"""The top of the report: its findings, and how the sweep was run."""

import re

from tests.lab.made_up_sweeps import findings, report, run_of, simulate, text_of


def test_findings_come_first_and_ignore_times_of_ranks_that_took_turns(tmp_path):
    seconds = {"sliq-r": (8, 5, 9), "sliq-d": (9, 6, 0.1), "auto": (4, 3, 9)}
    runs = [
        run_of(name, ranks, time)
        for name, times in seconds.items()
        for ranks, time in zip((1, 2, 4), times, strict=True)
    ]
    page = report(tmp_path, runs)
    found = findings(page)
    assert found["Fastest"].startswith("auto takes 3 s on 2 ranks")
    assert found["Speed-up"].startswith("sliq-r has the best speed-up on 2 ranks: 1.60, where 2 is")
    assert found["Sends least"].startswith("auto sends 0.064 MB in all on 4 ranks")
    assert "on 2 ranks, SLIQ/R takes 5 s and SLIQ/D 6 s" in found["SLIQ/R against SLIQ/D"]
    assert "no failure" in found["Runs"]
    assert page.index('id="findings"') < page.index("<h2")
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall(' id="(.*?)"', page))


def test_a_faster_run_on_fewer_ranks_is_named_if_it_has_the_same_rows(tmp_path):
    def fastest(size):
        runs = [run_of("auto", ranks, ranks + 1, size={size: 100}) for ranks in (1, 2)]
        return findings(report(tmp_path, runs))["Fastest"]

    assert "But auto takes only 2 s on 1 rank" in fastest("rows")
    assert "But" not in fastest("rows_per_rank")


def test_failures_and_conflicts_lead(tmp_path):
    other_tree = run_of("auto", 2, tree={"hash": "other", "nodes": 3})
    failed = run_of("auto", 4, status="timeout", error="too slow")
    found = findings(report(tmp_path, [run_of("auto", 1), other_tree, failed]))
    assert list(found)[:2] == ["Hash conflicts", "Failed runs"]
    assert found["Failed runs"] == "1 of 3 runs did not finish."


def test_findings_stay_short_with_many_cases_and_platforms(tmp_path):
    runs = [
        run_of(name, ranks, size={"rows": rows})
        for name in ("sliq-r", "sliq-d")
        for ranks in (1, 2)
        for rows in range(100, 1300, 100)
    ]
    for number in range(10):
        simulate(tmp_path, f"platform-{number}", [(run, 1) for run in runs[1:]])
    page = report(tmp_path, runs)
    found = findings(page)
    assert len(" ".join(found.values())) < 2000
    assert "With rows = 1,200. The section has 11 more cases." in found["Fastest"]
    assert "With rows = 100: Simulated on platform-9" in page


def run_on_hosts(count):
    hosts = [
        {"name": f"<node{n}>", "ranks": 16, "cores": 16, "processor": "Fast & Co"}
        for n in range(count)
    ]
    binding = [f"{host['name']}:{core}" for host in hosts for core in range(16)]
    launcher = f"mpiexec -x '<b>' -n {16 * count}"
    provenance = {"launcher": launcher, "mpi": "Some MPI 1.0", "hosts": hosts, "binding": binding}
    provenance["more_ranks_than_cores"] = False
    return run_of("sprint", 16 * count, hosts=hosts, provenance=provenance)


def test_provenance_is_compact_and_stays_text(tmp_path):
    page = report(tmp_path, [run_on_hosts(1), run_on_hosts(16)])
    facts = text_of(page[page.index("<dl>") : page.index("</dl>")])
    assert "mpiexec -x '<b>' -n N, where N is 16 and 256" in facts
    assert "16 hosts (16 cores, Fast & Co): <node0>, <node1>," in facts
    assert "a host's 16 ranks are bound to cores [0], [1]," in facts
    assert "Some MPI 1.0" in facts
    assert len(facts) < 600
    assert "<node" not in page
