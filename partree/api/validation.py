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
    """The held-out rows, and how their files are written."""

    data: Data
    dialect: Dialect

    @cached_property
    def stamps(self) -> list[Stamp]:
        """The files' marks at the first reading, to notice a change before a later one.

        The files are opened anew for each tree that is pruned.
        """
        if not isinstance(self.data, Paths):
            return []
        return list(stamp_files(find_files(self.data.names)).values())


def split_off_validation(settings: dict[str, Any]) -> tuple[dict[str, Any], Data]:
    """Return the settings, in a form that can be sent and stored, and the held-out rows.

    In those settings, a table of held-out rows is only the name "<table>".
    """
    given = settings.get("validation")
    data = Paths([]) if given is None else as_data(given)
    return settings | {"validation": data.names if isinstance(data, Paths) else ["<table>"]}, data


def check_validation(
    data: Validation, schema: Schema, columns: Sequence[Column], comm: Communicator
) -> None:
    """Collective. Read all the held-out rows, so that a fault shows before the tree is grown."""
    with comm.sharing_input_errors(), warnings.catch_warnings():
        warnings.simplefilter("ignore", PartreeWarning)  # they come when it is read again
        rows = sum(len(each.targets) for each in _batches(data, schema, columns, comm))
    if not comm.allreduce(np.array([rows]), "sum")[0]:
        known = "" if schema.target.is_numeric else " that training saw"
        raise InputError(f"no row of --validation has a {schema.target.name!r}{known}")


def validation_trials(tree: Tree, schema: Schema, data: Validation, comm: Communicator) -> Trials:
    """Collective. Count the held-out rows at each node, as the one trial that pruning is given."""
    predictor = Predictor(tree, schema)
    batches = _batches(data, schema, predictor.columns, comm)
    trial = Trial(tree, count_held_out(tree, predictor, batches, comm))
    return lambda _: [trial]


def _batches(
    data: Validation, schema: Schema, columns: Sequence[Column], comm: Communicator
) -> Iterator[Labelled]:
    """Yield this rank's held-out rows, but for those whose target is missing or is a new class."""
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
