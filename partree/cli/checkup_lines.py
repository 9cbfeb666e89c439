"""What `doctor` prints of a *checkup*: the facts and measurements from a job's hosts.

Hosts that are alike share a line, so hundreds take no more room than ten.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from partree.comm.checks.links import Speed, median_speed
from partree.comm.checks.shared_folders import FolderView
from partree.comm.placement import Placement, hosts_of, shares_of_cores
from partree.lab.checkup import KERNEL_CACHE, TEMPORARY_FOLDER, WORKING_FOLDER, Checkup, DataView

Member = TypeVar("Member")
Value = TypeVar("Value", bound=Hashable)

_MOST_NAMES = 4  # of hosts, in one line
_MOST_GROUPS = 4  # of like hosts, on one topic
_MUST_MATCH = ("partree", "MPI")
_USUAL_FOLDERS = (WORKING_FOLDER, TEMPORARY_FOLDER, KERNEL_CACHE)
# A host is slow if it is this many times worse than the median. Latency varies more by chance.
_SLOW_BANDWIDTH_FACTOR = 2
_SLOW_LATENCY_FACTOR = 4


class Line(NamedTuple):
    topic: str  # such as "hosts", or "warning", or "fault" for what would break a job
    text: str


def describe(checkup: Checkup, local_files: bool) -> Iterator[Line]:
    """Yield a checkup's lines. With `local_files`, each host is meant to have its own data."""
    facts = checkup.facts
    first = next(iter(facts.values()))
    yield from _hosts(checkup.placements)
    yield from _versions({host: each.versions for host, each in facts.items()})
    for path in first.data:
        found = {host: each.data[path] for host, each in facts.items() if path in each.data}
        yield from _data(path, found, local_files)
    for name in dict.fromkeys(name for each in facts.values() for name in each.folders):
        unwritable = FolderView(None, "it has none")
        yield from _folder(
            name, {h: each.folders.get(name, unwritable) for h, each in facts.items()}
        )
    yield from _cores(checkup.placements)
    yield from _link("within a host", checkup.links.within, "rank")
    yield from _link("between hosts", checkup.links.between, "host")


def format_speed(latency: float, bandwidth: float) -> str:
    delay = f"{latency * 1e6:.1f} us" if latency < 1e-3 else f"{latency * 1e3:.1f} ms"
    unit, name = (
        (1e9, "GB") if bandwidth >= 1e9 else (1e6, "MB") if bandwidth >= 1e6 else (1e3, "kB")
    )
    return f"latency {delay}, bandwidth {bandwidth / unit:.2f} {name}/s"


def _hosts(placements: list[Placement]) -> Iterator[Line]:
    hosts = hosts_of(placements)
    yield Line("hosts", f"{_count(len(placements), 'rank')} on {_count(len(hosts), 'host')}")
    kinds = _group(
        (
            host.name,
            f"{_count(host.ranks, 'rank')} on {_count(host.cores, 'core')}, {host.processor}",
        )
        for host in hosts
    )
    for kind, names in _largest(kinds, "of other kinds"):
        yield Line("hosts", f"{_names(names)}: {kind}")


def _versions(by_host: dict[str, dict[str, str]]) -> Iterator[Line]:
    usual, differences = {}, []
    for name in next(iter(by_host.values())):
        groups = _group((host, each.get(name, "none")) for host, each in by_host.items())
        usual[name] = next(iter(groups))
        if len(groups) > 1:
            listed = (f"{what} on {_names(hosts)}" for what, hosts in _largest(groups, "others"))
            topic = "fault" if name in _MUST_MATCH else "warning"
            differences.append(Line(topic, f"{name} differs: {'; '.join(listed)}"))
    yield Line("partree", f"{usual.pop('partree')} on Python {usual.pop('Python')}")
    yield Line("MPI", usual.pop("MPI"))
    yield Line("libraries", ", ".join(f"{name} {version}" for name, version in usual.items()))
    yield from differences


def _data(path: str, by_host: dict[str, DataView], local_files: bool) -> Iterator[Line]:
    errors = _group((host, view.error) for host, view in by_host.items() if view.error)
    for error, hosts in _largest(errors, f"other errors in reading {path}"):
        yield Line("fault", f"on {_names(hosts)}: {error}")
    if errors:
        return
    copies = _group(by_host.items())
    (usual, holders), *others = copies.items()
    if not usual.files:
        yield Line("data", f"{path}: on a server, and not checked")
    elif not others:
        where = ", the same on every host" if len(holders) > 1 else ""
        yield Line("data", f"{path}: {_count(usual.files, 'file')}{where}")
    elif local_files:
        yield Line("data", f"{path}: on every host")
    else:
        differing = _names([host for _, hosts in others for host in hosts])
        advice = "To train on each host's own rows, pass --local-files"
        yield Line(
            "fault", f"{path} on {differing} differs from that on {_names(holders)}. {advice}"
        )
    if local_files and usual.files and len(holders) > 1:
        yield Line("warning", f"{path} is the same on {_names(holders)}: copies count twice")


def _folder(name: str, by_host: dict[str, FolderView]) -> Iterator[Line]:
    errors = _group((host, view.write_error) for host, view in by_host.items() if view.write_error)
    for error, hosts in _largest(errors, "other errors"):
        topic = "warning" if name in _USUAL_FOLDERS else "fault"
        yield Line(topic, f"cannot write to {name} on {_names(hosts)}: {error}")
    seen = [(host, v.first_writer) for host, v in by_host.items() if v.first_writer is not None]
    if not seen:
        return
    sharers = next(iter(_group(seen).values()))
    if len(by_host) == 1:
        yield Line("folders", f"{name}: can be written")
    elif len(sharers) == len(by_host):
        yield Line("folders", f"{name}: shared by all hosts")
    elif len(sharers) == 1:
        yield Line("folders", f"{name}: not shared")
    else:
        rest = [host for host in by_host if host not in sharers]
        yield Line("folders", f"{name}: shared by {_names(sharers)}, but not with {_names(rest)}")


def _cores(placements: list[Placement]) -> Iterator[Line]:
    shares = zip(placements, shares_of_cores(placements), strict=True)
    crowded = [placement for placement, share in shares if share < 1]
    if not crowded:
        yield Line("cores", "every rank has a core to itself")
        return
    on_one_core = _group((rank, (p.machine, p.cores)) for rank, p in enumerate(placements))
    bound = [
        ranks for (_, cores), ranks in on_one_core.items() if len(cores) == 1 and len(ranks) > 1
    ]
    hosts = _names(list(dict.fromkeys(placement.host for placement in crowded)))
    text = f"{_count(len(crowded), 'rank')} on {hosts} must take turns on cores, which slows a job"
    if bound:
        text += f". Ranks {_names(bound[0])} are bound to the same core: try --bind-to none"
    yield Line("warning", text)


def _link(where: str, by_host: dict[str, Speed], sender: str) -> Iterator[Line]:
    """Describe the usual speed of a link, and warn of any hosts that are much slower."""
    if not by_host:
        return
    usual = median_speed(by_host.values())
    yield Line("link", f"{where}: {format_speed(usual.latency, usual.bandwidth)} for each {sender}")

    def slowness(host: str) -> float:
        return max(
            usual.bandwidth / by_host[host].bandwidth / _SLOW_BANDWIDTH_FACTOR,
            by_host[host].latency / usual.latency / _SLOW_LATENCY_FACTOR,
        )

    if slow := sorted((host for host in by_host if slowness(host) > 1), key=slowness, reverse=True):
        worst = format_speed(by_host[slow[0]].latency, by_host[slow[0]].bandwidth)
        yield Line("warning", f"the link {where} is slow on {_names(slow)}. {slow[0]} has {worst}")


def _group(values: Iterable[tuple[Member, Value]]) -> dict[Value, list[Member]]:
    """Return the hosts or ranks that have each value, with the commonest value first."""
    groups = defaultdict(list)
    for member, value in values:
        groups[value].append(member)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _largest(groups: dict[str, list[str]], others: str) -> list[tuple[str, list[str]]]:
    """Return the first few groups, and then the rest as one, under the name `others`."""
    listed = list(groups.items())
    rest = [host for _, hosts in listed[_MOST_GROUPS:] for host in hosts]
    return listed[:_MOST_GROUPS] + ([(others, rest)] if rest else [])


def _names(members: Sequence[object]) -> str:
    named = ", ".join(map(str, members[:_MOST_NAMES]))
    return f"{named} and {len(members) - _MOST_NAMES} more" if members[_MOST_NAMES:] else named


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
