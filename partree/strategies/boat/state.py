"""What BOAT keeps so that rows can be added later: the scan, as it stood before any verification.

It is a zip of NumPy arrays, with no pickles, which docs/model-format.md describes. algorithm.py
defines the coarse tree, the tally and held rows.
"""

import hashlib
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.given import Data, Paths
from partree.data.readers.files import find_files
from partree.data.schema import Schema
from partree.errors import InputError, warn
from partree.kernels.boat import Coarse, Tally
from partree.storage.store import Store
from partree.strategies.boat.archive import (
    CHECKSUM,
    Arrays,
    checksum_of,
    encode_arrays,
    read_arrays,
)
from partree.strategies.boat.scan import Scan
from partree.strategies.boat.state_checks import Held, find_fault
from partree.versioned import Versioned, check_version

FORMAT_VERSION = 1
_HELD = ("held_table", "held_labels", "held_nodes")


class DataFile(msgspec.Struct):
    """A file that the model's rows came from, which an update may have to read again."""

    path: str
    sha256: str
    update: Annotated[int, Meta(ge=0, le=2**31)] = 0  # the number of the update that added it

    @classmethod
    def of(cls, path: Path) -> "DataFile":
        try:
            with path.open("rb") as file:
                return cls(str(path.resolve()), hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None


class Header(Versioned):
    model_hash: str
    files: Annotated[list[DataFile], Meta(min_length=1)]
    fingerprint: int  # of their rows
    spellings: dict[str, str]


class State(NamedTuple):
    """A state's header, and the arrays of its coarse tree, tally and held rows, by name."""

    header: Header
    arrays: Arrays
    has_checksum: bool = True  # older states have none

    def encode(self) -> bytes:
        header = np.frombuffer(msgspec.json.encode(self.header), np.uint8)
        return encode_arrays({"header": header, **self.arrays})

    @property
    def has_scan(self) -> bool:
        """False if the coarse tree is empty, as it is when the held rows were too many to keep."""
        return bool(self.arrays["column"].size)

    def find_fault(self, schema: Schema, class_counts: NDArray[Any]) -> str | None:
        """Describe the first thing wrong with the arrays, or return None.

        Call it before `restore_scan`. `class_counts` are those of the rows that were scanned.
        """
        coarse = Coarse._make(self.arrays[name] for name in Coarse._fields)
        tally = Tally._make(self.arrays[name] for name in Tally._fields)
        held = Held._make(self.arrays[name] for name in _HELD)
        return find_fault(coarse, tally, held, schema, class_counts)


def describe_files(data: Data, comm: Communicator) -> list[DataFile]:
    """Collective. Return each data file's path and checksum. The ranks share the reading."""
    with comm.sharing_input_errors():
        files = find_files(data.names) if isinstance(data, Paths) and data.names else []
        on_disk = [file for file in files if isinstance(file, Path)]
        if not files or len(on_disk) < len(files):
            raise InputError(
                "a state names the files of its rows, so it needs files that are not partitions"
            )
    if len(set(comm.allgather_messages(ascii(on_disk), str))) > 1:
        raise InputError("a state names the files of its rows, so all ranks must be given the same")
    with comm.sharing_input_errors():
        own = list(map(DataFile.of, on_disk[comm.rank :: comm.size]))
    by_rank = comm.allgather_messages(own, list[DataFile])
    return [by_rank[i % comm.size][i // comm.size] for i in range(len(files))]


def read_state(path: Path) -> State:
    """Read a state, and check its version and checksum. `State.find_fault` checks its arrays."""
    try:
        arrays = read_arrays(path)
        checksum = arrays.pop(CHECKSUM, None)
        header = arrays["header"].tobytes()
        check_version(header, FORMAT_VERSION, path)
        if checksum is not None and not np.array_equal(checksum, checksum_of(arrays)):
            raise damaged_state(path, "it does not match its checksum")
        scan = {name: arrays[name] for name in (*Coarse._fields, *Tally._fields, *_HELD)}
        return State(msgspec.json.decode(header, type=Header), scan, checksum is not None)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (OSError, ValueError, KeyError, RecursionError, msgspec.DecodeError):
        raise InputError(f"{path} is not the state of a model, or is damaged") from None


def damaged_state(path: Path, fault: str) -> InputError:
    return InputError(f"{path} is damaged: {fault}. Restore it from a copy, or train afresh")


def gather_scan(scan: Scan, comm: Communicator) -> Arrays:
    """Collective. Combine all ranks' scans into a state's arrays. Only rank 0 gets the held rows.

    The *held* rows are those inside a coarse node's interval. If they do not fit the budget, which
    is the same on all ranks, warn and keep an empty coarse tree: an update then reads all rows.
    """
    held_rows = comm.allreduce(np.array([scan.held_rows()]), "sum")[0]
    if held_rows > scan.store.room_for(item_bytes=4 * scan.columns):  # 4 bytes a cell
        if comm.rank == 0:
            warn(
                f"boat holds {held_rows:,} rows, too many to keep within --memory, so an update "
                "will read all the old files again"
            )
        no_nodes: Any = [array[:0] for array in scan.coarse]
        scan = Scan(Coarse(*no_nodes), scan.columns, scan.tally.counts.shape[1], scan.store)
    # Each part is (cells, labels, nodes). The first is empty, for a rank that holds no row.
    parts = [(np.empty((0, scan.columns)), np.empty(0, np.int32), np.empty(0, np.int32))]
    for node in range(len(scan.coarse.column)):
        parts += [
            (table, labels, np.full_like(labels, node)) for table, labels in scan.held_at(node)
        ]
    held = [comm.gather(np.concatenate(own))[0] for own in zip(*parts, strict=True)]
    # The counts of all ranks. A lone rank gets its own arrays back, which later steps change.
    tally = [array.copy() for array in scan.total(slice(None), comm)]
    return scan.coarse._asdict() | dict(zip((*Tally._fields, *_HELD), tally + held, strict=True))


def restore_scan(arrays: Arrays, schema: Schema, store: Store, comm: Communicator) -> Scan:
    """Rebuild a scan from a state. Rank 0 takes the tally, and each rank some of the held rows."""
    coarse = Coarse._make(arrays[name] for name in Coarse._fields)
    scan = Scan(coarse, len(schema.columns), len(schema.target.classes), store)
    if comm.rank == 0:
        scan.tally = Tally._make(arrays[name].copy() for name in Tally._fields)
    scan.hold(*(arrays[name][comm.rank :: comm.size].copy() for name in _HELD))
    return scan
