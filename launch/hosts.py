"""Test hosts: a small cluster on one Linux machine, made of namespaces. It needs root.

    python launch/hosts.py --hosts 3 --rate 100mbit -- partree train loans.csv --target class -n 3

    with Hosts(3, rate="100mbit") as hosts:
        hosts[0].run(["partree", "doctor"])

The hosts are named host1, host2 and so on. Each has one link to a switch, which is a bridge in a
namespace of its own, with no way out. They share the machine's files, except for /dev/shm and /run.
On each, PARTREE_LAUNCHER starts ranks across them all.

Nothing has a name on the machine, or is written to its disks. Each namespace lasts as long as a
process that reads a pipe from this one, so all of it goes when this process dies, even of SIGKILL.
"""

import argparse
import ctypes
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

import partree

# Each of these is a different folder on each host.
LOCAL = Path("/run/local")  # for the caller's own files
TEMPORARY = Path("/run/tmp")
KERNELS = Path("/run/kernels")

AGENT = Path(__file__).resolve().with_name("hosts_agent.py")
MPIS = ("openmpi", "mpich")  # Debian's openmpi-bin, and the mpich wheel
_SCRIPTS = sysconfig.get_path("scripts")
_PATH = os.pathsep.join([_SCRIPTS, os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
_LAUNCHERS = {"openmpi": "mpirun.openmpi", "mpich": "mpiexec.hydra"}
_MPI_SETTINGS = {
    "openmpi": {
        "MPI4PY_LIBMPI": "libmpi.so.40",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_plm_rsh_agent": str(AGENT),
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader,tcp",
        # The hosts share their cores, and each would bind its first rank to core 0.
        "OMPI_MCA_hwloc_base_binding_policy": "none",
    },
    "mpich": {
        "HYDRA_LAUNCHER": "rsh",
        "HYDRA_LAUNCHER_EXEC": str(AGENT),
        "HYDRA_IFACE": "eth0",
        "FI_TCP_IFACE": "eth0",
        "UCX_NET_DEVICES": "eth0",
        "UCX_TLS": "self,tcp",  # or UCX may find that the hosts are one machine
    },
}

# A host's first process. It waits for its link, starts the agent's server, and waits for the end
# of its input. When it exits, Linux kills every other process of the host.
_BOOT = f"""
set -e
hostname "$name"
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs -o mode=755 tmpfs /run
mkdir {LOCAL} {TEMPORARY} {KERNELS} /run/sys
printf %s "$names" >/run/hosts
mount --bind /run/hosts /etc/hosts
# A new sysfs lists this host's network devices. The rest of the old one stays, for its cgroups.
mount -t sysfs sysfs /run/sys
mount --bind /run/sys/class/net /sys/class/net
mount --bind /run/sys/devices/virtual/net /sys/devices/virtual/net
echo ready
read -r
ip link set lo up
ip address add "$address/24" dev eth0
ip link set eth0 up
"$python" -I -S "$agent" --serve "$address" &
read -r
"""


def why_unavailable(mpi="openmpi"):
    """Return what keeps this machine from making test hosts, or None."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "test hosts need root, on Linux"
    tools = ("unshare", "nsenter", "ip", "tc", "nft", _LAUNCHERS[mpi])
    if missing := [tool for tool in tools if not shutil.which(tool, path=_PATH)]:
        return (
            f"test hosts need {', '.join(missing)}: "
            "apt-get install iproute2 nftables openmpi-bin, and pip install mpich"
        )
    try:
        _administer("unshare", "--net", "--mount", "ip", "link", "add", "type", "bridge")
    except RuntimeError as error:
        return f"test hosts need namespaces and a bridge, but {error}"
    return None


class Host:
    """One test host. `first_process` is the id of the process that holds its namespaces."""

    def __init__(self, name, address, first_process, environment):
        self.name, self.address, self.environment = name, address, environment
        self._pid = first_process
        self._started = []
        self._own_pids = {first_process}

    def popen(self, command, env=None, cwd=None, **settings):
        """Start a command on the host, as subprocess.Popen does. `env` adds to its environment."""
        enter = ["nsenter", f"--target={self._pid}", "--net", "--uts", "--ipc", "--mount"]
        command = [*enter, "env", f"--chdir={Path(cwd or '.').absolute()}", *map(str, command)]

        def start():
            # `nsenter --pid` would fork, and keep signals from the command. So a short-lived
            # thread joins that namespace, which holds for the thread's children only.
            with Path(f"/proc/{self._pid}/ns/pid").open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                    raise OSError(ctypes.get_errno(), f"cannot enter {self.name}")
            job = subprocess.Popen(command, env=self.environment | (env or {}), **settings)
            self._started.append(job)
            return job

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(start).result()

    def run(self, command, timeout=None, **settings):
        """Run a command on the host, as subprocess.run does, and capture its output as text."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        job = self.popen(command, text=True, **pipes | settings)
        try:
            output, errors = job.communicate(timeout=timeout)
        finally:
            job.terminate()  # a launcher passes this on to its ranks
        return subprocess.CompletedProcess(command, job.returncode, output, errors)

    def path(self, path):
        """Return where this process finds the host's own `path`, such as LOCAL / "loans.csv"."""
        return Path(f"/proc/{self._pid}/root{path}")

    def processes(self):
        """Return a psutil.Process for all that was started on the host and is still running."""
        namespace = Path(f"/proc/{self._pid}/ns/net").readlink()
        found = []
        for pid in set(psutil.pids()) - self._own_pids:
            with suppress(OSError, psutil.Error):  # it has ended
                if Path(f"/proc/{pid}/ns/net").readlink() == namespace:
                    found.append(psutil.Process(pid))
        return found

    def traffic(self):
        """Return the bytes that the host's link has (sent, received), with packets' headers."""
        counters = self.path("/sys/class/net/eth0/statistics")
        return tuple(int((counters / name).read_text()) for name in ("tx_bytes", "rx_bytes"))

    def _shut_down(self, holder):
        holder.stdin.close()
        for job in self._started:  # the host lasts until its processes have been waited for
            job.wait()


class Hosts:
    """A context manager, and a sequence of Host.

    `slots` is the ranks that a host gets before the next gets any. `env` adds to every host's
    environment: as over ssh, Open MPI does not take a command's own to the other hosts.
    """

    def __init__(self, count, rate=None, slots=1, mpi="openmpi", env=None):
        self._addresses = {f"host{n}": f"10.0.0.{n}" for n in range(1, count + 1)}
        self._rate, self._slots, self._mpi, self._env = rate, slots, mpi, env or {}
        self._hosts = []

    def __enter__(self):
        if reason := why_unavailable(self._mpi):
            raise RuntimeError(reason)
        with ExitStack() as stack:
            self._switch = _start_holder(stack, ["--net"], "echo ready; read -r").pid
            self._on_switch("ip", "link", "add", "switch", "up", "type", "bridge")
            self._hosts = [self._boot(stack, name) for name in self._addresses]
            self.restore_links()
            if self._rate:
                self.set_rate(self._rate)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def __getitem__(self, index):
        return self._hosts[index]

    def __len__(self):
        return len(self._hosts)

    def launcher(self, hosts=None, slots=None):
        """Return the command, up to its -n, that fills these hosts in order: by default, all."""
        names = self._addresses if hosts is None else [host.name for host in hosts]
        places = ",".join(f"{name}:{slots or self._slots}" for name in names)
        return [shutil.which(_LAUNCHERS[self._mpi], path=_PATH), "-host", places]

    def set_rate(self, rate):
        """Limit every link, in each direction, to a rate such as "100mbit". None lifts it."""
        # A deep queue, so that a busy link delays packets and does not drop them.
        shape = ["pfifo", "limit", "10000"]
        if rate is not None:
            bits = bits_per_second(rate)
            # After a pause, a burst passes at once. Allow two frames, or 0.1 ms of a fast link.
            burst = max(3200, bits // 8 // 10_000)
            shape = ["tbf", "rate", f"{bits}bit", "burst", str(burst), "limit", "16mb"]
        for host in self:
            for pid, device in ((host._pid, "eth0"), (self._switch, host.name)):
                _in_network_of(pid, "tc", "qdisc", "replace", "dev", device, "root", *shape)

    def cut(self, host):
        """Drop all that the host sends or is sent, in silence, until `restore_links`."""
        self._filter(
            f"insert rule bridge links forward iifname {host.name} drop",
            f"insert rule bridge links forward oifname {host.name} drop",
        )

    def allow_only(self, routes):
        """Drop all traffic but that of these routes, until `restore_links`.

        A route (a, b) lets two hosts reach each other. (a, b, port) lets `a` connect to that TCP
        port of `b`.
        """
        matches = ["ether type arp"]
        for source, target, *port in routes:
            there = f"iifname {source.name} oifname {target.name}"
            back = f"iifname {target.name} oifname {source.name}"
            if port:
                there += f" tcp dport {port[0]}"
                back += f" tcp sport {port[0]} tcp flags & (syn | ack) != syn"
            matches += [there, back]
        self._filter(
            "flush chain bridge links forward",
            *(f"add rule bridge links forward {match} accept" for match in matches),
            "add rule bridge links forward drop",
        )

    def restore_links(self):
        self._filter(
            "flush ruleset",
            "add table bridge links",
            "add chain bridge links forward { type filter hook forward priority 0; }",
        )

    def _boot(self, stack, name):
        """Start one host, and link it to the switch. Closing `stack` shuts it down."""
        names = {"localhost": "127.0.0.1"} | self._addresses
        values = {
            "name": name,
            "address": names[name],
            "names": "".join(f"{address} {each}\n" for each, address in names.items()),
            "python": sys.executable,
            "agent": str(AGENT),
        }
        script = "".join(f"{key}={shlex.quote(text)}\n" for key, text in values.items()) + _BOOT
        namespaces = ["--net", "--uts", "--ipc", "--pid", "--fork", "--mount-proc"]
        environment = self._environment()
        holder = _start_holder(stack, namespaces, script, environment)
        [first_process] = psutil.Process(holder.pid).children()
        host = Host(name, names[name], first_process.pid, environment)
        stack.callback(host._shut_down, holder)
        peer = ["peer", "name", "eth0", "netns", str(holder.pid)]
        self._on_switch("ip", "link", "add", name, "up", "master", "switch", "type", "veth", *peer)
        holder.stdin.write(b"linked\n")
        _expect_ready(holder)
        host._own_pids |= {process.pid for process in host.processes()}
        _copy_kernels(host.path(KERNELS))
        return host

    def _environment(self):
        own = {
            "PATH": _PATH,
            "TMPDIR": str(TEMPORARY),
            "NUMBA_CACHE_DIR": str(KERNELS),
            "PARTREE_LAUNCHER": shlex.join(self.launcher()),
        }
        return os.environ | _MPI_SETTINGS[self._mpi] | own | self._env

    def _filter(self, *commands):
        """Run nftables commands on the switch."""
        self._on_switch("nft", "; ".join(commands))

    def _on_switch(self, *command):
        _in_network_of(self._switch, *command)


def bits_per_second(rate):
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kmg])bit", rate)
    if match is None:
        raise ValueError(f"{rate!r} is not a rate such as 500kbit, 100mbit or 1gbit")
    return round(float(match[1]) * {"k": 1e3, "m": 1e6, "g": 1e9}[match[2]])


def _start_holder(stack, namespaces, script, environment=None):
    """Start a script in new namespaces. It prints "ready", and ends when its input does."""
    holder = subprocess.Popen(
        ["unshare", *namespaces, "bash", "-c", script],
        env=environment,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the commands on the hosts
    )
    stack.enter_context(holder)
    _expect_ready(holder)
    return holder


def _expect_ready(holder):
    if holder.stdout.readline() != b"ready\n":
        raise RuntimeError("a test host did not start: see the error above")


def _copy_kernels(target):
    """Give a host the kernels that this machine has compiled."""
    own_folder = Path(partree.__file__).parent / "kernels" / "__pycache__"
    for kernel in Path(os.environ.get("NUMBA_CACHE_DIR") or own_folder).glob("kernels-*/*.nbc"):
        (target / kernel.parent.name).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # another process cleared an old folder
            shutil.copy(kernel, target / kernel.parent.name)


def _in_network_of(pid, *command):
    _administer("nsenter", f"--target={pid}", "--net", *command)


def _administer(*command):
    """Run a system tool, and raise its error output if it fails."""
    ended = subprocess.run(command, env={"PATH": _PATH}, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"`{shlex.join(command)}` failed: {ended.stderr.strip()}")


def main():
    parser = argparse.ArgumentParser(description="Run a command on the first of some test hosts.")
    parser.add_argument("--hosts", type=int, default=2)
    parser.add_argument("--rate", help="of each link, such as 100mbit; by default, no limit")
    parser.add_argument("--slots", type=int, default=1, help="ranks on each host")
    parser.add_argument("--mpi", choices=MPIS, default="openmpi")
    parser.add_argument("command", nargs="+")
    given = parser.parse_args()
    try:
        with Hosts(given.hosts, given.rate, given.slots, given.mpi) as hosts:
            job = hosts[0].popen(given.command)
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command gets Ctrl-C, and decides
            status = job.wait()
    except (RuntimeError, ValueError) as error:
        sys.exit(f"hosts.py: {error}")
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
