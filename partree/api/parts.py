"""Write one table from many ranks: as a folder with a part from each, or as one joined file.

Each rank writes its part into a hidden folder beside the output. Once all have, rank 0 renames the
folder or joins the parts, so the output appears whole or not at all.
"""

import os
import platform
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from partree.comm.communicator import Communicator
from partree.data.readers.files import local_files
from partree.data.source import Batch
from partree.data.writers.tables import names_text_file, write_rows
from partree.errors import InputError, PartreeWarning, warn
from partree.outputs import (
    check_writable,
    draft_folder,
    hidden_beside,
    is_stream,
    move_into_place,
    replacing,
)

# Such files get replaced, so the name must not be one that other programs give their parts.
_PART_NAME = re.compile(r"part-[0-9]{5,}-predictions\.(csv|parquet)")


class Parts:
    """The part files of one output, while they are drafts. `drafting_parts` makes it."""

    def __init__(self, output: Path, draft: Path, comm: Communicator) -> None:
        self._output, self._draft, self._comm = output, draft, comm
        self._is_joined = names_text_file(output)
        self._rows = 0

    def write(self, schema: pa.Schema, batches: Iterable[Batch], raw_text: bool) -> None:
        """Collective. Write this rank's rows. `batches` must not communicate."""
        comm, rows = self._comm, self._counted(batches)
        has_header = comm.rank == 0 or not self._is_joined
        with (
            _giving_first_warning(comm),
            comm.sharing_input_errors(),
            self._part(comm.rank).open("xb") as file,
        ):
            write_rows(file, self._output, schema, rows, has_header, raw_text)
            if not self._is_joined:
                file.flush()
                os.fsync(file.fileno())

    def publish(self) -> None:
        """Collective. Move the parts into place, or join them, after every rank's `write`."""
        rows_by_rank = self._comm.gather(np.array([self._rows]))[0].tolist()
        with self._comm.sharing_input_errors():
            if self._comm.rank == 0 and self._is_joined:
                self._join()
            elif self._comm.rank == 0:
                self._drop_empty_parts(rows_by_rank)
                _replace_folder(self._output, self._draft)

    def _counted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._rows += len(batch[0])
            yield batch

    def _part(self, rank: int) -> Path:
        digits = max(len(str(self._comm.size - 1)), 5)
        suffix = "parquet" if self._output.suffix.lower() == ".parquet" else "csv"
        return self._draft / f"part-{rank:0{digits}}-predictions.{suffix}"

    def _join(self) -> None:
        with replacing(self._output) as file:
            for path in map(self._part, range(self._comm.size)):
                with path.open("rb") as part:
                    shutil.copyfileobj(part, file, 2**20)
                path.unlink()

    def _drop_empty_parts(self, rows_by_rank: list[int]) -> None:
        """Remove the parts with no rows. If none has any, the first stays, to name the columns."""
        for rank, rows in enumerate(rows_by_rank):
            if not rows and (rank or any(rows_by_rank)):
                self._part(rank).unlink()


@contextmanager
def drafting_parts(output: Path, inputs: Sequence[str], comm: Communicator) -> Iterator[Parts]:
    """Collective. Make the hidden folder for the parts, and remove it after the block.

    An output that cannot be written is refused here, before any row is read.
    """
    with ExitStack() as stack:
        name = b""
        with comm.sharing_input_errors():
            if comm.rank == 0:
                _check_output(output, local_files(inputs))
                draft = stack.enter_context(draft_folder(output))
                if output.is_dir():  # first, so that a private folder's draft is private too
                    shutil.copymode(output, draft)
                elif output.exists():
                    draft.chmod(0o700)
                name = os.fsencode(draft)
        draft = Path(os.fsdecode(comm.broadcast_message(name, bytes)))
        with comm.sharing_input_errors():
            if not os.access(draft, os.W_OK):
                raise InputError(
                    f"cannot write {output}: rank {comm.rank}, on {platform.node()}, does not "
                    f"share the folder {draft.parent} with rank 0. Give -o a path on a file system "
                    "that all hosts share"
                )
        yield Parts(output, draft, comm)


def _check_output(output: Path, inputs: list[Path]) -> None:
    if is_stream(output):
        raise InputError(
            f"ranks cannot share {output}: give -o a folder or a file, or leave out -n"
        )
    if names_text_file(output):
        check_writable(output, inputs)
        return
    old_parts = {part.resolve() for part in _old_parts(output)}
    if any(file.resolve() in old_parts for file in inputs):
        raise InputError(f"cannot write {output}: it holds an input")
    if output.is_dir() and (output.resolve().is_mount() or output.samefile(".")):
        raise InputError(
            f"cannot write {output}: the working folder or a mount point cannot be replaced. Name "
            "a new folder inside it"
        )


def _old_parts(folder: Path) -> list[Path]:
    """Return the parts that an earlier run left in a folder. Refuse one with anything else."""
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(
            f"cannot write {folder}: it is a file, and with -n it would be a folder of parts. "
            "Remove it, or give -o another name"
        )
    try:
        files = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    for file in files:
        if not _PART_NAME.fullmatch(file.name) or file.is_symlink() or not file.is_file():
            raise InputError(
                f"cannot write {folder}: it holds {file.name}, which is not a part that predict "
                "wrote. Give -o a new or empty folder"
            )
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {folder}: Permission denied")
    return files


def _replace_folder(output: Path, draft: Path) -> None:
    """Rename the draft to `output`. A rename cannot replace old parts, so they first move aside."""
    old_parts = _old_parts(output)  # again, as files may have come since the start
    if not old_parts:
        move_into_place(draft, output)
        return
    folder = output.resolve()
    aside = folder.rename(hidden_beside(output, f"{draft.stem[-8:]}.old"))
    try:
        move_into_place(draft, folder)
    except BaseException:
        aside.rename(folder)
        raise
    for part in old_parts:
        (aside / part.name).unlink()
    aside.rmdir()


@contextmanager
def _giving_first_warning(comm: Communicator) -> Iterator[None]:
    """Collective. Of the warnings in a block, give only those of the first rank that has any.

    Each rank's writer warns of its own first formula, and one such warning is enough.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PartreeWarning)
        yield
    own = [str(each.message) for each in caught if each.category is PartreeWarning]
    for message in next(filter(None, comm.gather_messages(own, list[str])), ()):
        warn(message)
