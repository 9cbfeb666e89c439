import pyarrow.parquet
import pytest

from launch.hosts import LOCAL
from tests.hosts.jobs import TRAIN, partree_on, read_report

ALGORITHMS = ["sliq-r", "sliq-d", "sprint", "auto"]


@pytest.mark.parametrize(
    ("mpi", "algorithm"),
    [
        ("mpich", "auto"),
        *(pytest.param("openmpi", each, marks=pytest.mark.thorough) for each in ALGORITHMS),
    ],
)
def test_three_hosts_grow_the_tree_of_one_process(start_hosts, data, model, mpi, algorithm):
    hosts = start_hosts(3, mpi)
    ended = partree_on(hosts[0], *TRAIN, data, "-n", 3, "--algorithm", algorithm)
    assert "compiling" not in ended.stderr
    report = read_report()
    assert report["tree"]["hash"] == model.hash
    # No byte took a short cut through the memory that the hosts really share.
    for host, rank in zip(hosts, report["per_rank"], strict=True):
        assert host.traffic()[0] > rank["bytes_sent"] > 0


@pytest.mark.thorough
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_so_do_hosts_with_their_own_rows(start_hosts, table, model, algorithm):
    hosts, path = start_hosts(3), LOCAL / "rows.parquet"
    for host, rows in zip(hosts, [table[:400], table[400:2990], table[2990:]], strict=True):
        pyarrow.parquet.write_table(rows, host.path(path))
    partree_on(hosts[0], *TRAIN, path, "-n", 3, "--algorithm", algorithm, "--local-files")
    report = read_report()
    assert [rank["rows"] for rank in report["per_rank"]] == [400, 2590, 10]
    assert report["tree"]["hash"] == model.hash
