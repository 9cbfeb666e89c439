"""The held-out rows of --validation. Rank 0 reads files, and each rank reads its own table."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.dialect import Dialect
from partree.data.given import Data, Paths, as_data
from partree.data.inference.categories import UNSEEN, Codebook
from partree.data.new_rows.features import read_features
from partree.data.readers.changes import Stamp
from partree.data.readers.files import find_files, stamp_files
from partree.data.schema import Column, Schema
from partree.errors import InputError, PartreeWarning, warn
from partree.pruning.cost_complexity import Trial, Trials
from partree.pruning.held_out import Labelled, count_held_out
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree


@dataclass(frozen=True)
class Validation:
    data: Data
    dialect: Dialect

    @cached_property
    def stamps(self) -> list[Stamp]:
        """Taken at the first reading. The files are opened anew for each tree that is pruned."""
        if not isinstance(self.data, Paths):
            return []
        return list(stamp_files(find_files(self.data.names)).values())


def split_off_validation(settings: dict[str, Any]) -> tuple[dict[str, Any], Data]:
    """Settings that can be sent and stored, in which a table has only a name, and the rows."""
    given = settings.get("validation")
    data = Paths([]) if given is None else as_data(given)
    return settings | {"validation": data.names if isinstance(data, Paths) else ["<table>"]}, data


def check_validation(
    data: Validation, schema: Schema, columns: Sequence[Column], comm: Communicator
) -> None:
    """Collective. Reads it all, so that a fault shows before the tree is grown."""
    with comm.sharing_input_errors(), warnings.catch_warnings():
        warnings.simplefilter("ignore", PartreeWarning)  # they come when it is read again
        rows = sum(len(each.targets) for each in _batches(data, schema, columns, comm))
    if not comm.allreduce(np.array([rows]), "sum")[0]:
        known = "" if schema.target.is_numeric else " that training saw"
        raise InputError(f"no row of --validation has a {schema.target.name!r}{known}")


def validation_trials(tree: Tree, schema: Schema, data: Validation, comm: Communicator) -> Trials:
    """Collective."""
    predictor = Predictor(tree, schema)
    batches = _batches(data, schema, predictor.columns, comm)
    trial = Trial(tree, count_held_out(tree, predictor, batches, comm))
    return lambda _: [trial]


def _batches(
    data: Validation, schema: Schema, columns: Sequence[Column], comm: Communicator
) -> Iterator[Labelled]:
    if comm.rank and isinstance(data.data, Paths):
        return
    for stamp in data.stamps:
        stamp.check()
    classes, left_out = schema.target.classes, 0
    for own in read_features(data.data, schema, columns, data.dialect, with_labels=True):
        left_out += own.left_out
        if own.numbers is not None:
            yield Labelled(own.values, own.numbers, own.weights)
            continue
        assert own.labels is not None
        labels = Codebook(classes).encode(own.labels)
        known = np.flatnonzero((labels != UNSEEN) & (labels < len(classes)))
        left_out += len(labels) - len(known)
        weights = None if own.weights is None else own.weights[known]
        yield Labelled(own.values.take(known, axis=1), labels[known], weights)
    if left_out:
        whose = "targets are missing" if schema.target.is_numeric else "labels are missing or new"
        warn(f"left out {left_out:,} of the validation rows, whose {whose}")
