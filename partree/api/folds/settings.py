"""The settings of a cross-validation, which say how its rows are parted."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from partree.api.folds.by_group import by_group
from partree.api.folds.by_time import by_time
from partree.api.folds.partitions import Partition, by_row_number
from partree.api.folds.stratified import by_class
from partree.comm.communicator import Communicator
from partree.data.loading.fold_columns import FoldColumn
from partree.data.shard import Shard
from partree.errors import InputError
from partree.options import Seed, convert, flag_of


class Folding(msgspec.Struct, frozen=True):
    folds: Annotated[int, Meta(ge=2, le=1000)] = 10
    seed: Seed | None = None
    stratify: bool = False
    group: str | None = None
    time: str | None = None

    @property
    def column(self) -> FoldColumn | None:
        """The column that decides the folds, if `group` or `time` names one."""
        if self.group is not None:
            return FoldColumn("group", self.group)
        return None if self.time is None else FoldColumn("time", self.time)

    def partition(self, shard: Shard, comm: Communicator) -> Partition:
        """Collective. Put each row in a fold. The shard must have been loaded with `column`."""
        if self.folds > shard.total_rows:
            raise InputError(f"--folds is {self.folds}, and the data has {shard.total_rows} rows")
        if self.stratify:
            return by_class(shard, self.folds, self.seed, comm)
        if self.group is not None:
            return by_group(shard, self.group, self.folds, self.seed, comm)
        if self.time is not None:
            return by_time(shard, self.time, self.folds, comm)
        return by_row_number(self.folds, self.seed)


def parse_folding(given: Mapping[str, Any]) -> Folding:
    """Check and convert keyword arguments or flags. None stands for the default."""
    settings = {
        name: value.tolist() if hasattr(value, "tolist") else value  # NumPy's scalars
        for name, value in given.items()
        if value is not None
    }
    for name in sorted(settings.keys() & {"group", "time"}):
        if type(settings[name]) not in (str, int):  # a number is a position
            raise InputError(f"{name} is the name of a column. Put its values in the table")
        settings[name] = str(settings[name])
    folding = convert(settings, Folding)
    ways = [
        name for name in ("stratify", "group", "time") if settings.get(name, False) is not False
    ]
    if len(ways) > 1:
        raise InputError(f"{' and '.join(map(flag_of, ways))} exclude each other: pass one")
    if folding.time is not None and folding.seed is not None:
        raise InputError("--time puts the folds in order, so --seed has nothing to draw")
    return folding
