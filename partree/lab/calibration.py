"""Describe the hosts that `doctor` measured as a SimGrid platform."""

import datetime
import re
import textwrap
from xml.sax.saxutils import escape

from partree.comm.checks.links import Speed, median_speed
from partree.comm.placement import hosts_of
from partree.lab.checkup import Checkup
from partree.lab.projection import MOST_RANKS

# For hosts that had one rank each. With no such link, SimGrid would send a host's own messages
# over its network link.
ASSUMED_WITHIN_HOST = Speed(latency=20e-6, bandwidth=5e9)
_MOST_HOSTS_NAMED = 16

_PLATFORM = """\
<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!--
{origin}
-->
<platform version="4.1">
  <!-- The figures are measured ones, so SimGrid's corrections for TCP are off. -->
  <config>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="network/TCP-gamma" value="0"/>
    <prop id="network/crosstraffic" value="0"/>
  </config>
  <!-- 1Gf stands for the processor that recorded the trace. bw and lat are those of a host's own
       link, and a message between hosts crosses two. -->
  <cluster id="measured" prefix="host-" suffix="" radical="0-{last_host}" speed="1Gf" core="{cores}"
           bw="{between.bandwidth:.0f}Bps" lat="{link_latency:.9f}s" sharing_policy="SPLITDUPLEX"
           loopback_bw="{within.bandwidth:.0f}Bps" loopback_lat="{within.latency:.9f}s"/>
</platform>
"""


def platform_xml(checkup: Checkup) -> str:
    """Write a platform whose hosts are all like the median one. It needs two or more ranks."""
    hosts, links = hosts_of(checkup.placements), checkup.links
    within = median_speed(links.within.values()) if links.within else ASSUMED_WITHIN_HOST
    # SimGrid wants a link even for a lone host, which never uses it.
    between = median_speed(links.between.values()) if links.between else within
    return _PLATFORM.format(
        origin="\n".join(map(_as_comment, _origin(checkup))),
        last_host=max(len(hosts), MOST_RANKS) - 1 if links.between else 0,
        cores=min(host.cores for host in hosts),
        within=within,
        between=between,
        link_latency=between.latency / 2,
    )


def _origin(checkup: Checkup) -> list[str]:
    """Return lines that say when, where and with what software the figures were measured."""
    hosts = hosts_of(checkup.placements)
    names = [host.name for host in hosts[:_MOST_HOSTS_NAMED]]
    if len(hosts) > len(names):
        names.append(f"and {len(hosts) - len(names)} more")
    versions = checkup.facts[hosts[0].name].versions
    lines = [
        f"Measured by partree doctor on {datetime.date.today()}, "
        f"with {len(checkup.placements)} ranks.",
        f"Hosts: {', '.join(names)}",
        f"Processor: {hosts[0].processor}",
        f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}",
    ]
    if not checkup.links.within:
        lines.append("No host had two ranks, so loopback_bw and loopback_lat are assumed.")
    return lines


def _as_comment(text: str) -> str:
    """Escape and wrap text for an XML comment, where `--` is forbidden and smpirun seeks tags."""
    printable = escape(text.encode("unicode_escape").decode())
    return textwrap.fill(
        re.sub("-(?=-)", "- ", printable),
        100,
        initial_indent="  ",
        subsequent_indent="    ",
        break_on_hyphens=False,
    )
