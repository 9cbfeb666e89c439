"""Named arrays in a NumPy .npz file, with a checksum of them all."""

import hashlib
import io
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

CHECKSUM = "checksum"


def encode_arrays(arrays: Arrays) -> bytes:
    content = io.BytesIO()
    members: Any = arrays | {CHECKSUM: checksum_of(arrays)}
    np.savez(content, **members)
    return content.getvalue()


def checksum_of(arrays: Arrays) -> NDArray[np.uint8]:
    """Return the SHA-256 of the arrays' names, dtypes, shapes and contents."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
        digest.update(array.ravel().data)
    return np.frombuffer(digest.digest(), np.uint8)


def read_arrays(path: Path) -> Arrays:
    """Read all the arrays of an .npz file. Raises ValueError if it is damaged.

    `np.load` is not used: it allocates whatever size a header claims, and skips a member's CRC if
    that size is too small.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.compress_size for member in members) > path.stat().st_size or any(
                member.compress_type != zipfile.ZIP_STORED for member in members
            ):
                raise ValueError("its arrays claim more bytes than it has")
            return {
                member.filename.removesuffix(".npy"): _decode_array(archive.read(member))
                for member in members
            }
    except (
        zipfile.BadZipFile,
        EOFError,
        OverflowError,
        RuntimeError,  # zipfile's, for flags that it does not support
        SyntaxError,  # this and the next two: NumPy parses an array's header as Python
        TokenError,
        TypeError,
    ) as error:
        raise ValueError(str(error)) from None


def _decode_array(content: bytes) -> NDArray[Any]:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "iuf":
        raise ValueError("an array does not hold numbers")
    items = np.frombuffer(content, dtype, offset=stream.tell())
    return items.reshape(shape, order="F" if is_fortran else "C").copy()
