"""Which ranks a sweep measures its link on."""

import pytest

from partree.comm.checks.diagnosis import Link
from partree.errors import InputError, PartreeWarning
from partree.lab import driver
from tests.lab.test_config import sweep_of


def allow_ranks(monkeypatch, most):
    """The link's bandwidth tells the ranks that it was measured on."""

    def measure_link(ranks, launcher):
        if ranks > most:
            raise InputError("there are not enough slots")
        return Link("Some MPI", 1e-5, ranks, 1)

    monkeypatch.setattr(driver, "measure_link", measure_link)


@pytest.mark.parametrize(("ranks", "measured"), [([1, 2, 8, 16, 64], 8), ([1, 64], 2)])
def test_a_case_too_wide_to_start_does_not_stop_the_sweep(tmp_path, monkeypatch, ranks, measured):
    allow_ranks(monkeypatch, 8)
    sweep = sweep_of(f"rows = 99\nranks = {ranks}", tmp_path)
    with pytest.warns(PartreeWarning, match=f"the 64 ranks .* that of {measured} ranks"):
        assert driver._presentation(sweep, ["mpiexec"]).bandwidth == measured


def test_a_launcher_that_starts_nothing_stops_the_sweep(tmp_path, monkeypatch):
    allow_ranks(monkeypatch, 0)
    with pytest.raises(InputError, match="not enough slots"):
        driver._presentation(sweep_of("rows = 99\nranks = [2, 4]", tmp_path), ["mpiexec"])
