import pytest

from partree.storage.cgroups import cgroup_room

V1, V2 = "4:cpu,memory:/job/step", "0::/job/step"
V1_NO_LIMIT = 2**63 - 4096


@pytest.fixture
def room(tmp_path):
    """The least room, for groups that are given as {folder: {file or counter: value}}."""

    def measure(membership, groups):
        (tmp_path / "membership").write_text(f"3:pids:/other\n{membership}\n")
        for name, values in groups.items():
            (folder := tmp_path / name).mkdir(parents=True, exist_ok=True)
            for key, value in values.items():
                is_file = key.startswith("memory.")
                with (folder / (key if is_file else "memory.stat")).open("a") as file:
                    print(value if is_file else f"{key} {value}", file=file)
        return min(cgroup_room(tmp_path / "membership", tmp_path), default=None)

    return measure


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ({"memory.max": 4000, "anon": 100, "file": 3500, "inactive_file": 3500}, 3900),
        ({"memory.max": 4000, "anon": 100, "file": 3500, "shmem": 3000}, 900),
        ({"memory.max": 4000, "anon": 100, "shmem": 3000, "inactive_anon": 3100}, 900),
        ({"memory.max": 4000, "anon": 100, "unevictable": 600}, 3400),
        ({"memory.max": 4000, "anon": 100, "pagetables": 20, "slab_reclaimable": 900}, 3880),
        ({"memory.max": "max", "memory.high": 2000, "anon": 100}, 1900),
        ({"memory.max": 4000, "memory.high": 2000, "anon": 100}, 1900),
        ({"memory.max": 4000, "memory.high": 9000, "anon": 100}, 3900),
        ({"memory.max": 4000, "memory.high": 2000, "anon": 2100}, 0),
        ({"memory.max": "max", "memory.high": "max", "anon": 100}, None),
        ({"memory.max": 4000}, 4000),
    ],
)
def test_room_in_version_2(room, group, expected):
    assert room(V2, {"job/step": group}) == expected


@pytest.mark.parametrize(
    ("counters", "expected"),
    [
        ({"rss": 10, "total_rss": 100, "total_cache": 3500}, 3900),
        ({"total_rss": 100, "total_cache": 3500, "shmem": 0, "total_shmem": 3000}, 900),
        ({"total_rss": 100, "total_active_anon": 1100, "total_inactive_anon": 2000}, 900),
    ],
    ids=["cached files", "shmem", "shmem on a kernel with no counter for it"],
)
def test_room_in_version_1(room, counters, expected):
    assert room(V1, {"memory/job/step": {"memory.limit_in_bytes": 4000} | counters}) == expected


@pytest.mark.parametrize(
    ("step_limit", "expected"), [(V1_NO_LIMIT, 1300), (2000, 1300), (900, 800)]
)
@pytest.mark.parametrize(
    ("membership", "job", "limit", "anon", "shmem"),
    [
        (V2, "job", "memory.max", "anon", "shmem"),
        (V2, "job", "memory.high", "anon", "shmem"),
        (V1, "memory/job", "memory.limit_in_bytes", "total_rss", "total_shmem"),
    ],
)
def test_the_fullest_of_nested_groups_decides(
    room, membership, job, limit, anon, shmem, step_limit, expected
):
    groups = {
        job: {limit: 5000, anon: 700, shmem: 3000},
        f"{job}/step": {limit: step_limit, anon: 100},
        f"{job}/another-step": {limit: 10, anon: 5},
    }
    assert room(membership, groups) == expected


def test_a_container_sees_its_own_group_as_the_root_and_none_above(room):
    own = {"memory.limit_in_bytes": V1_NO_LIMIT, "hierarchical_memory_limit": 4000, "total_rss": 9}
    assert room(V1, {"memory": own}) == 3991


def test_a_system_with_no_cgroups_has_no_limit(tmp_path):
    assert list(cgroup_room(tmp_path / "absent", tmp_path)) == []
