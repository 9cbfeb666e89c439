"""What to tell a user whose launcher or MPI library is missing, or whose two do not match."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from partree.comm.environment import launched_by_srun
from partree.errors import InputError

_INSTALL = "Load your cluster's MPI module, or install one with: pip install mpich"
_SEARCH_PATH = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
_LIBRARY_FOLDERS = ("lib", "lib64", "lib/release", "lib/*-linux-gnu")
_LIBRARY_NAMES = ("libmpi.so.*", "libmpich.so.*", "libmpi.so", "libmpi.dylib")


class MpiSetupError(InputError):
    """Ranks cannot be started or joined, whatever their job is."""


def no_launcher() -> MpiSetupError:
    if shutil.which("srun"):
        return MpiSetupError(
            "no mpiexec or mpirun was found, but srun was. Start partree with srun, or set "
            "PARTREE_LAUNCHER='srun --mpi=pmix', with the type from `srun --mpi=list` that suits "
            "your MPI"
        )
    return MpiSetupError(
        f"no mpiexec or mpirun was found. {_INSTALL}. PARTREE_LAUNCHER can name another launcher"
    )


def no_library(host: str) -> MpiSetupError:
    cause = f"no MPI library was found on {host}"
    if chosen := os.environ.get("MPI4PY_LIBMPI"):
        return MpiSetupError(
            f"{cause}: MPI4PY_LIBMPI is {chosen}, which cannot be loaded. Correct it or unset it, "
            f"or add the folders of the libraries that it needs to {_SEARCH_PATH}"
        )
    if library := next(_libraries_of_launchers(), None):
        return MpiSetupError(
            f"{cause}, though a launcher on the PATH has one. Add {library.parent} to "
            f"{_SEARCH_PATH}, or set MPI4PY_LIBMPI={library}"
        )
    return MpiSetupError(
        f"{cause}. {_INSTALL}. If you have one, add its folder to {_SEARCH_PATH}, or set "
        "MPI4PY_LIBMPI to its libmpi file, for every rank"
    )


def wrong_launcher(vendor: str, processes: int | None) -> MpiSetupError:
    """Explain that the launcher and the MPI library that is loaded, `vendor`'s, do not match."""
    loaded = _loaded_library()
    launcher = (loaded and _launcher_of(loaded, vendor)) or f"the mpiexec of {vendor}"
    use_launcher = f"Start partree with {launcher}, which PARTREE_LAUNCHER can name for -n"
    cause = f"started {processes or 'several'} processes that {vendor} cannot join"
    if launched_by_srun():
        return MpiSetupError(
            f"srun {cause}. Give srun the type from `srun --mpi=list` that suits {vendor}, such as "
            f"--mpi={'pmix' if vendor == 'Open MPI' else 'pmi2'}. Or: {use_launcher}"
        )
    own_folder = loaded and loaded.parent
    others = (each for each in _libraries_of_launchers() if each.resolve().parent != own_folder)
    example = f", which may be {other}" if (other := next(others, None)) else ""
    return MpiSetupError(
        f"the launcher {cause}: the launcher and the library are from different MPIs. "
        f"{use_launcher}. To keep this launcher, set MPI4PY_LIBMPI to its own library{example}"
    )


def _libraries_of_launchers() -> Iterator[Path]:
    """Yield the libraries that were installed with the launchers on the PATH, in its order."""
    for folder in os.get_exec_path():
        if launcher := shutil.which("mpiexec", path=folder) or shutil.which("mpirun", path=folder):
            prefix = Path(launcher).resolve().parent.parent
            for libraries in _LIBRARY_FOLDERS:
                for name in _LIBRARY_NAMES:
                    yield from sorted(prefix.glob(f"{libraries}/{name}"))


def _loaded_library() -> Path | None:
    """Return the path of the MPI library that this process has loaded. Only Linux can tell."""
    with suppress(OSError):
        for mapping in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
            path = Path(mapping.split(maxsplit=5)[-1])
            if any(map(path.match, _LIBRARY_NAMES)):
                return path
    return None


def _launcher_of(library: Path, vendor: str) -> Path | None:
    """Return the mpiexec that was installed with this library, if there is one."""
    # Debian keeps the launchers of both MPIs in one folder, and tells them apart by a suffix.
    names = ("mpiexec.openmpi" if vendor == "Open MPI" else "mpiexec.mpich", "mpiexec")
    launchers = (prefix / "bin" / name for prefix in library.parents[1:3] for name in names)
    return next(filter(Path.exists, launchers), None)
