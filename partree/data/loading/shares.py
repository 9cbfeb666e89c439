"""Open this rank's *share* of the table: the rows that it reads, and the roles of the columns."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from partree.comm.communicator import Communicator
from partree.data.dialect import dialect_of
from partree.data.given import Data, Paths, named_paths, open_sources
from partree.data.inference.pieces import Piece, own_names
from partree.data.limits import check_row_count
from partree.data.loading.copies import TRAINING_ADVICE, all_agree, warn_of_repeated_files
from partree.data.loading.dealing import Run, deal_files, deal_rows
from partree.data.loading.fold_columns import FoldColumn
from partree.data.loading.roles import Roles, SourceColumns, assign_roles, source_columns
from partree.data.readers.changes import Stamp
from partree.data.readers.files import Location, open_file
from partree.data.schema import Target
from partree.data.source import Source
from partree.errors import without_passwords
from partree.options import Options


@dataclass(frozen=True)
class Share:
    """This rank's pieces of the table. Names are spelt as the table's first source has them."""

    pieces: list[Piece]
    attributes: list[str]
    target: Target  # with no classes yet
    marked_categorical: set[str]  # named by --categorical
    parsed: set[str]  # whose text is read as numbers or times, as with --parse
    header: list[str]  # all the columns of the first source
    fold_column: FoldColumn | None = None
    required: Collection[str] = ()  # attributes to use even if they only name the rows

    @property
    def group(self) -> str | None:
        """The column whose groups decide the folds, if there is one."""
        column = self.fold_column
        return column.name if column and column.role == "group" else None

    @cached_property
    def leading(self) -> list[str]:
        """The columns before the target: the attributes, then a fold column that is not one."""
        for_folds = [self.fold_column.name] if self.fold_column else []
        return list(dict.fromkeys([*self.attributes, *for_folds]))

    @cached_property
    def columns(self) -> list[str]:
        """A batch's columns: `leading`, the target's `numeric_columns`, and then any classes."""
        labels = [] if self.target.is_numeric else [self.target.name]
        return [*self.leading, *self.target.numeric_columns, *labels]

    @cached_property
    def attributes_and_numbers(self) -> list[str]:
        """The columns that are read, but for those that are always words: classes and groups."""
        names = [*self.leading, *self.target.numeric_columns]
        return [name for name in names if name != self.group]


def open_share(
    data: Data,
    options: Options,
    comm: Communicator,
    required: Collection[str] = (),
    fold_column: FoldColumn | None = None,
) -> Share:
    """Collective. Open this rank's rows, and agree on the roles of the columns.

    Paths or a source that all ranks pass are dealt out in blocks of equal size. Anything else, such
    as a frame or a site's data, is the passing rank's own. A coordinator has none. The `required`
    columns are attributes even if they only number the rows.
    """
    runs = None if comm.site else _dealt_runs(data, options, comm)

    def list_columns() -> list[SourceColumns]:
        nonlocal runs
        if runs is None:
            runs = [Run(source) for source in _own_sources(data, options, comm)]
        return [source_columns(run.source, comm.site) for run in runs]

    def decide(by_rank: list[list[SourceColumns]]) -> Roles:
        headers = [header for own in by_rank for header in own]
        return assign_roles(headers, options, required, fold_column)

    roles = comm.agree("columns", list_columns, decide, (list[SourceColumns], Roles))
    target = roles.unread_target(options)
    for_folds = [roles.fold_column.name] if roles.fold_column else []
    used = list(
        dict.fromkeys([*roles.attributes, *for_folds, target.name, *target.numeric_columns])
    )
    pieces = [
        Piece(source, own_names(source, used), start, stop, options.na)
        for source, start, stop in runs or ()
    ]
    return Share(
        pieces,
        roles.attributes,
        target,
        roles.marked_categorical,
        roles.parsed,
        roles.header,
        roles.fold_column,
        required,
    )


def _dealt_runs(data: Data, options: Options, comm: Communicator) -> list[Run] | None:
    """Collective. Deal out data that all ranks share, or return None if each has its own."""
    paths = named_paths(data)
    have_same_paths = all_agree(without_passwords(str(paths)), comm)

    def open_one(file: Location, stamp: Stamp | None) -> Source:
        return open_file(file, [options.target], dialect_of(options), stamp)

    match data:
        case Source():
            return deal_rows([data], comm)
        case Paths() if data.first_rows or (paths and have_same_paths and comm.size > 1):
            local = bool(options.local_files)
            return deal_files(data, open_one, comm, TRAINING_ADVICE, local=local)
    if comm.size > 1:
        warn_of_repeated_files(paths, comm)
    return None


def _own_sources(data: Data, options: Options, comm: Communicator) -> list[Source]:
    """Open data that this rank reads whole. The coordinator of sites has none."""
    if comm.site and comm.rank == 0:
        return []
    table_name = f"the table of rank {comm.rank}" if comm.size > 1 else "the table"
    sources = open_sources(data, [options.target], dialect_of(options), table_name)
    check_row_count(sum(source.count_rows() for source in sources if source.counts_quickly))
    return sources
