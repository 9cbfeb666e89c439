from collections import Counter

import pytest

from partree.comm.checks.links import ring_rounds


@pytest.mark.parametrize("count", [3, 4, 5, 500, 501])
def test_every_host_meets_two_others_in_three_rounds_and_one_at_a_time(count):
    rounds = ring_rounds(list(range(count)))
    assert len(rounds) <= 3
    for pairs in rounds:
        assert len({host for pair in pairs for host in pair}) == 2 * len(pairs)
    distinct = {frozenset(pair) for pairs in rounds for pair in pairs}
    assert Counter(host for pair in distinct for host in pair) == dict.fromkeys(range(count), 2)


def test_two_hosts_meet_once_and_a_lone_host_never():
    assert ring_rounds(["a", "b"]) == [[("a", "b")]]
    assert ring_rounds(["a"]) == []
