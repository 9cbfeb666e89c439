"""What partree must know of a SimGrid platform, to place ranks on it. SimGrid reads the rest.

A *platform* is SimGrid's XML description of a cluster's hosts and links.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from partree.errors import InputError

_MOST_HOSTS = 2**16  # that are read: no trace has more ranks
_SPEED = re.compile(r"([\d.]+(?:[eE][-+]?\d+)?)(?:([kMGTP]?)f|(kilo|mega|giga|tera|peta|)flops)?")
_PREFIXES = ("", "k", "M", "G", "T", "P")
_LONG_PREFIXES = ("", "kilo", "mega", "giga", "tera", "peta")


class SimulatedHost(NamedTuple):
    name: str
    cores: int
    flops: float  # of one core


class Platform(NamedTuple):
    name: str
    content: bytes
    hosts: list[SimulatedHost]
    settings: set[str]  # the names of those of SimGrid's settings that the file gives

    def place(self, ranks: int, ranks_per_host: int | None) -> list[SimulatedHost]:
        """Return each rank's host. Hosts fill in turn, by default with a rank on each core."""
        host_by_rank = (host for host in self.hosts for _ in range(ranks_per_host or host.cores))
        placed = list(islice(host_by_rank, ranks))
        if len(placed) < ranks:
            raise InputError(f"{self.name} has room for only {len(placed):,} ranks")
        if ranks_per_host and any(min(ranks_per_host, ranks) > host.cores for host in placed):
            raise InputError(f"the hosts of {self.name} have fewer than {ranks_per_host} cores")
        return placed

    def place_like(self, real_hosts: list[str]) -> list[SimulatedHost]:
        """Return each rank's host, so that ranks share one exactly if they did in `real_hosts`."""
        ranks_on = Counter(real_hosts)
        if len(ranks_on) > len(self.hosts):
            raise InputError(f"a run had {len(ranks_on):,} hosts, and {self.name} has fewer")
        standing_for = dict(zip(ranks_on, self.hosts, strict=False))
        for name, ranks in ranks_on.items():
            if ranks > standing_for[name].cores:
                raise InputError(
                    f"a run had {ranks} ranks on a host, and the hosts of {self.name} have fewer "
                    "cores. Give --ranks-per-host"
                )
        return [standing_for[name] for name in real_hosts]


def read_platform(path: Path) -> Platform:
    try:
        content = path.read_bytes()
        root = ElementTree.fromstring(content)
        hosts = list(islice(_hosts_in(root), _MOST_HOSTS))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{path} has a host or cluster with no {error.args[0]}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not a SimGrid platform: {error}") from None
    if not hosts:
        raise InputError(f"{path} is not a SimGrid platform: it has no <cluster> or <host>")
    settings = {each.get("id", "") for each in root.iterfind("config/prop")}
    return Platform(path.stem, content, hosts, settings)


def _hosts_in(root: ElementTree.Element) -> Iterator[SimulatedHost]:
    for element in root.iter():
        if element.tag not in ("host", "cluster"):
            continue
        given = element.attrib
        cores, flops = int(given.get("core", 1)), _flops(given["speed"])
        if cores < 1 or not flops:
            raise ValueError("a host needs a core, and a speed above 0")
        if element.tag == "host":
            yield SimulatedHost(given["id"], cores, flops)
            continue
        for run in given["radical"].split(","):
            first, _, last = run.partition("-")
            for number in range(int(first), int(last or first) + 1):
                yield SimulatedHost(f"{given['prefix']}{number}{given['suffix']}", cores, flops)


def _flops(speed: str) -> float:
    """Read a speed such as "1Gf". Of a list of power states, take the first."""
    found = _SPEED.fullmatch(speed.partition(",")[0].strip())
    if found is None:
        raise ValueError(f"cannot read the speed {speed!r}")
    power = _PREFIXES.index(found[2]) if found[2] else _LONG_PREFIXES.index(found[3] or "")
    return float(found[1]) * 1000.0**power
