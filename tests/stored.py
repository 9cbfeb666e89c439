"""Read, edit and write states and checkpoints, with none of the code that loads them."""

import io
import json

import numpy as np


def arrays_of(state):
    with np.load(io.BytesIO(state)) as archive:
        return dict(archive)


def state_of(arrays):
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def without_checksum(state):
    """As the first release wrote it."""
    return state_of({k: v for k, v in arrays_of(state).items() if k != "checksum"})


def with_header(arrays, header):
    return arrays | {"header": np.frombuffer(header, np.uint8)}


def header_of(arrays):
    return json.loads(arrays["header"].tobytes())
