"""What the command line and the lab need of a model, beyond its public methods.

Only the api package uses the private members of `Model`. Other packages call these functions.
"""

from collections.abc import Iterable
from typing import Any

from partree.api.model import Model
from partree.comm.communicator import Communicator
from partree.data.given import Data
from partree.export.settings import ExportSettings


def describe_size(model: Model) -> str:
    """Return the model's nodes, depth and the like, as a phrase."""
    return model._size_in_words()


def file_content(model: Model) -> bytes:
    """Return the bytes that `Model.save` would write to the model's file."""
    return model._encoded()


def export_in_pieces(model: Model, format_name: str, settings: ExportSettings) -> Iterable[bytes]:
    """Export as `Model.export` does, but in pieces, so that a large one need not fit in memory."""
    return model._exported(format_name, settings)


def evaluate_on(
    comm: Communicator, model: Model, data: Data, reading: dict[str, Any], threads: int
) -> dict[str, Any]:
    """Collective. Evaluate on ranks that are already running. Rank 0 gets the measures."""
    return model._evaluate_on(comm, data, reading, threads)
